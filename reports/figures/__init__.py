"""A report's figures: draws through ArviZ, with the exact answer drawn over them."""
