"""Normal scores: the standard normal quantile of a value's CDF."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from conjugant.core.arrays import Array

LARGEST_SCORE = 8.0
"""A CDF within one rounding of 1 has about this score, so none larger can be told apart."""


def normal_scores(below: Array, above: Array) -> Array:
    """Scores from the probabilities on each side; the smaller one is the accurate one."""
    with np.errstate(invalid="ignore"):
        scores = np.where(below < above, ndtri(below), -ndtri(above))
    return np.asarray(np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE))


def break_ties_at_ends(
    scores: Array, values: Array, score: Callable[[Array], Array], rng: np.random.Generator
) -> Array:
    """The scores, with each value that rounded to an end of its support placed at random there.

    One Beta(5, 0.15) draw in 200 is exactly 1. It stands for all the mass beyond the next double,
    which is none for a value that is truly far out.
    """
    if not (ends := np.abs(scores) >= LARGEST_SCORE).any():
        return scores
    side = np.copysign(1, scores)
    beyond = ndtr(-side * score(np.nextafter(values, -side * np.inf))) * rng.random(scores.shape)
    return np.where(ends, side * normal_scores(1 - beyond, beyond), scores)
