"""Bridges to scikit-learn, ArviZ and executors."""
