"""Draws set against their exact distributions.

Each draw becomes a normal score, the standard normal quantile of its exact CDF value. If the draws
are right the scores are N(0, 1), whatever the units and even if the quantity has no moments.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import ndtr, ndtri

from conjugant.core.arrays import Array
from conjugant.densities.scores import LARGEST_SCORE, break_ties_at_ends, normal_scores

LEVELS = np.array([0.05, 0.5, 0.95])
_KNOTS = (73, 289, 1153)
"""Each count is tried in turn, before the CDF is taken at every draw."""
_SPLINE_ERROR = 1e-3
"""In scores, on average: a thirtieth of the smallest shift that a run can see."""
_NORMAL_AT, _NORMAL_ERROR = np.linspace(-7, 7, 29)[:, None], 1e-9
"""A distribution with a normal's scores at all these sds is normal, and needs no spline."""
_CELLS_AT_ONCE = 200_000
"""Temporary arrays of this size stay in the processor's cache."""
_LIGHT = 4
"""Tails are light if they end within this many 90% ranges, as a Student's do from 7 dof on."""


@dataclass(frozen=True, eq=False)
class Quantities:
    """Scalar quantities with their draws.

    Attributes:
        values, scores: (quantities, chain, draw).
        mean, sd: exact, (quantities,); NaN where tails are too heavy for draws to estimate them.
        quantiles: exact, at `LEVELS`, (3, quantities); NaN for discrete quantities.
        reference_size: the size of the sample that stands in for the exact distribution, if any.
    """

    labels: tuple[str, ...]
    values: Array
    scores: Array
    mean: Array
    sd: Array
    quantiles: Array
    reference_size: float = np.inf

    def take(self, keep: Any) -> "Quantities":
        return Quantities(
            tuple(np.array(self.labels, dtype=object)[keep]),
            self.values[keep],
            self.scores[keep],
            self.mean[keep],
            self.sd[keep],
            self.quantiles[:, keep],
            self.reference_size,
        )


def against_distribution(labels: Sequence[str], draws: Array, exact: Any) -> Quantities:
    """Score `draws`, (chain, draw, *batch), by a continuous SciPy-style batch of distributions."""
    batch = draws.shape[2:]
    values = _quantity_first(draws)

    def evaluate(method: Any, at: Array) -> Array:
        return np.asarray(method(at.reshape(len(at), *batch))).reshape(len(at), -1)

    def score(at: Array) -> Array:
        return normal_scores(evaluate(exact.cdf, at), evaluate(exact.sf, at))

    quantiles = evaluate(exact.ppf, np.repeat(LEVELS[:, None], len(values), axis=1))
    span = _LIGHT * (quantiles[2] - quantiles[0])
    far = score(np.stack([quantiles[1] - span, quantiles[1] + span]))
    light = np.abs(far).min(axis=0) > -ndtri(1e-5)
    mean, sd = (np.where(light, np.ravel(moment()), np.nan) for moment in (exact.mean, exact.std))
    flat = values.reshape(len(values), -1)
    if light.all() and np.allclose(score(mean + sd * _NORMAL_AT), _NORMAL_AT, 0, _NORMAL_ERROR):
        scores = flat - mean[:, None]
        scores /= sd[:, None]
        scores.clip(-LARGEST_SCORE, LARGEST_SCORE, out=scores)
    else:
        scores = _interpolated(flat, score)
        if (ends := (np.abs(scores) >= LARGEST_SCORE).any(axis=0)).any():
            # The stream must be independent of the draws, whose seed may well be 0.
            rng = np.random.default_rng(flat.shape)
            scores.T[ends] = break_ties_at_ends(scores.T[ends], flat.T[ends], score, rng)
    return Quantities(tuple(labels), values, scores.reshape(values.shape), mean, sd, quantiles)


def against_sample(
    labels: Sequence[str], draws: Array, reference: Array, rng: np.random.Generator
) -> Quantities:
    """Score `draws`, (chain, draw, *batch), by their ranks among exact independent draws.

    Ties are broken at random, so discrete quantities work too.
    """
    values = _quantity_first(draws)
    ordered = np.sort(reference.reshape(len(reference), -1).T, axis=1)
    size = ordered.shape[1]
    scores = np.empty_like(values)
    for score, value, exact in zip(scores, values, ordered, strict=True):
        low, high = np.searchsorted(exact, value, "left"), np.searchsorted(exact, value, "right")
        level = (low + (high - low + 1) * rng.random(value.shape)) / (size + 1)
        score[...] = normal_scores(level, 1 - level)
    quantiles = ordered[:, (LEVELS * size).astype(int)].T
    discrete = (np.diff(ordered, axis=1) == 0).mean(axis=1) > 0.5
    light = discrete | light_tailed(ordered.T)
    mean, sd = (np.where(light, moment(axis=1), np.nan) for moment in (ordered.mean, ordered.std))
    quantiles = np.where(discrete, np.nan, quantiles)
    return Quantities(tuple(labels), values, scores, mean, sd, quantiles, size)


def light_tailed(sample: Array, ranges: float = _LIGHT) -> Any:
    """For each column of (draws, quantities), whether draws can estimate its variance."""
    low, centre, high = np.quantile(sample, LEVELS, axis=0)
    return np.abs(sample - centre).max(axis=0) < ranges * (high - low)


def already_scored(labels: Sequence[str], scores: Array) -> Quantities:
    """Quantities that are scores themselves, (chain, draw, quantities)."""
    values, count = _quantity_first(scores), len(labels)
    quantiles = np.repeat(ndtri(LEVELS)[:, None], count, axis=1)
    return Quantities(tuple(labels), values, values, np.zeros(count), np.ones(count), quantiles)


def in_parts(rows: Any) -> Iterator[Array]:
    """A few rows at a time, so that what is computed from them takes little memory."""
    step = max(1, _CELLS_AT_ONCE // np.size(rows[0])) if len(rows) else 1
    return (np.asarray(rows[start : start + step]) for start in range(0, max(len(rows), 1), step))


def joined(arrays: Sequence[Array], axis: int = -1) -> Array:
    """As `np.concatenate`, but a lone array is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)


def _quantity_first(draws: Array) -> Array:
    flat = draws.reshape(*draws.shape[:2], -1)
    return np.ascontiguousarray(np.moveaxis(flat, -1, 0), dtype=np.float64)


def _interpolated(values: Array, score: Any) -> Array:
    """Scores of (quantities, draws) from the CDF at a few knots, since exact CDFs can be slow."""
    scores, last = np.empty_like(values), values.shape[1] - 1
    for knots in _KNOTS if np.isfinite(values).all() else ():
        levels = np.r_[0, ndtr(np.linspace(-4.5, 4.5, knots)), 1]
        ranks = np.unique(np.round(levels * last).astype(int))
        at = np.concatenate([np.sort(part)[:, ranks] for part in in_parts(values)])
        for row, at_knots in enumerate(score(at.T).T):
            order = np.argsort(values[row])
            if (curve := _spline(values[row, order], ranks, at_knots)) is None:
                break
            scores[row, order] = curve
        else:
            return scores
    return np.asarray(score(values.T).T)


def _spline(ordered: Array, ranks: Any, scores: Array) -> Array | None:
    """The scores of all the ordered draws from those at `ranks`, or None if that is too rough."""
    if not (np.isfinite(scores).all() and ordered[-1] > ordered[0]):
        return None
    unit = (ordered - ordered[len(ordered) // 2]) / (ordered[-1] - ordered[0])
    x, first = np.unique(unit[ranks], return_index=True)
    # Centring merges draws that are tiny beside the median, though their scores differ.
    if len(x) < max(8, len(np.unique(ordered[ranks]))):
        return None
    y, mass = scores[first], np.gradient(ranks[first] / len(ordered))
    # Every other knot must predict the rest.
    if np.abs(CubicSpline(x[::2], y[::2])(x[1::2]) - y[1::2]) @ mass[1::2] > _SPLINE_ERROR:
        return None
    return np.asarray(np.clip(CubicSpline(x, y)(unit), y[0], y[-1]))
