"""A built-in variant's fit, restated as claims about its PyMC model."""
