"""Whether fractional ranks are uniform, and how small an error that would show.

The normal scores of uniform ranks are exactly standard normal, so their sum, their sum of squares
and the Kolmogorov distance all have exact null distributions, however far into the tails.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from conjugant.core.arrays import EPS, Array

ASPECTS = ("location", "scale", "shape")
_POWER = 0.95
_GRID = np.linspace(-7, 7, 561)
_LARGEST_SHIFT, _LARGEST_STRETCH = 5.0, 0.95


def scores_of(ranks: Array) -> Array:
    return np.asarray(ndtri(np.clip(ranks, EPS, 1 - EPS)))


def p_values(ranks: Array, slack: float) -> Array:
    """(aspects, quantities), from ranks of shape (simulations, quantities).

    `slack` is how far the scores' variance may exceed 1 without counting as evidence.
    """
    count, scores = len(ranks), scores_of(ranks)
    location = 2 * ndtr(-np.abs(scores.sum(axis=0)) / np.sqrt(count * (1 + slack)))
    squares = (scores**2).sum(axis=0)
    scale = 2 * np.minimum(
        stats.chi2.cdf(squares, count), stats.chi2.sf(squares / (1 + slack), count)
    )
    middles = (np.arange(count)[:, None] + 0.5) / count
    distance = np.abs(np.sort(ranks, axis=0) - middles).max(axis=0) + 0.5 / count
    # Such a variance moves the normal CDF by under an eighth of it. Massart's bound does the rest.
    shape = 2 * np.exp(-2 * count * np.maximum(distance - slack / 8, 0) ** 2)
    return np.minimum([location, scale, shape], 1)


def smallest_errors(
    count: int, kept: int, level: float, slack: float
) -> tuple[float | None, float | None]:
    """The shift, in sds, and the relative error in the sd, that are caught 95 times in 100.

    They hold for a Gaussian posterior that is off by as much in every simulation.
    """
    sum_limit = -ndtri(level / 2) * np.sqrt(count * (1 + slack))
    few, many = stats.chi2.ppf(level / 2, count), stats.chi2.isf(level / 2, count) * (1 + slack)

    def margin(shift: float, stretch: float, power: int, limit: float, sign: int) -> float:
        moments = _score_moments(shift, stretch, kept)
        mean, variance = moments[power], moments[2 * power] - moments[power] ** 2
        return float(sign * (count * mean - limit) - ndtri(_POWER) * np.sqrt(count * variance))

    searches: tuple[tuple[Callable[[float], float], float], ...] = (
        (lambda size: margin(-size, 1, 1, sum_limit, 1), _LARGEST_SHIFT),
        (lambda size: margin(0, 1 - size, 2, many, 1), _LARGEST_STRETCH),
        (lambda size: margin(0, 1 + size, 2, few, -1), _LARGEST_SHIFT),
    )
    shift, narrow, wide = (brentq(f, 0, most) if f(most) > 0 else None for f, most in searches)
    return shift, None if narrow is None or wide is None else max(narrow, wide)


def _score_moments(shift: float, stretch: float, kept: int) -> Array:
    """Moments 0 to 4 of the score of a standard normal truth among N(shift, stretch²) draws."""
    weights = stats.norm.pdf(_GRID) / stats.norm.pdf(_GRID).sum()
    places = np.arange(kept + 1)[:, None]
    chances = (
        stats.binom.pmf(places, kept, ndtr(np.clip((_GRID - shift) / stretch, -9, 9))) @ weights
    )
    scores = ndtri((places + (np.arange(200) + 0.5) / 200) / (kept + 1))
    return np.array([chances @ (scores**power).mean(axis=1) for power in range(5)])
