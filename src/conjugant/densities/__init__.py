"""Claimed densities: SciPy's distributions, plain functions and fits behind one interface."""
