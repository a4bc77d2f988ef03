"""The closed form of each variant: its update equations, and their LaTeX."""
