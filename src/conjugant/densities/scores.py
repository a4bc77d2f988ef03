"""Normal scores: the standard normal quantile of a value's CDF."""

import numpy as np
from scipy.special import ndtri

from conjugant.core.arrays import Array

LARGEST_SCORE = 8.0
"""A CDF within one rounding of 1 has about this score, so none larger can be told apart."""


def normal_scores(below: Array, above: Array) -> Array:
    """Scores from the probabilities on each side; the smaller one is the accurate one."""
    with np.errstate(invalid="ignore"):
        scores = np.where(below < above, ndtri(below), -ndtri(above))
    return np.asarray(np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE))
