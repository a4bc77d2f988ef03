"""Inputs that the tests of the tools share."""

import mpmath
import numpy as np

import conjugant as cj


def regression(rows=30, weights=4, seed=0, intercept=True):
    """Correlated columns that are not centred; the constant one, if any, is second."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(rows, weights)) + rng.normal(0.5, 0.7, (rows, 1))
    if intercept:
        design[:, 1] = 1
    return cj.Data(design, design @ rng.normal(size=weights) + rng.normal(0, 0.5, rows))


def precise_ridge(design, targets, penalties):
    """Ridge from the normal equations in 60 digits, with one penalty for each weight."""
    with mpmath.workdps(60):
        matrix = mpmath.matrix(design.tolist())
        normal = matrix.T * matrix + mpmath.diag(list(penalties))
        return mpmath.lu_solve(normal, matrix.T * mpmath.matrix(targets.tolist()))
