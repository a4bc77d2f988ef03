"""What the tests of the default sampler share."""

import numpy as np
from arviz_stats.base import array_stats

AXES = {"chain_axis": 0, "draw_axis": 1}


def assert_standard_normal(scores):
    """Each entry of (chain, draw, ...) has the right mean and variance, to five standard errors."""
    for errors in (scores, scores**2 - 1):
        assert (np.abs(errors.mean(axis=(0, 1))) < 5 * array_stats.mcse(errors, **AXES)).all()
