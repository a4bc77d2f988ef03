"""Least squares by triangular factors, accurate on ill-conditioned designs."""
