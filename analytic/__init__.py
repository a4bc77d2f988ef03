"""Closed forms, one file a variant. Nothing here imports PyMC."""
