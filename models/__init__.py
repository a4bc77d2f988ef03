"""PyMC models, one file a variant. Nothing here imports a closed form."""
