"""The PyMC model of each variant."""
