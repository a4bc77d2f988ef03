"""Nodes or draws for the posterior of some variables given the rest, which is EM's E step."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.replicates import DRAWS, REPLICATES
from conjugant.core.arrays import Array, Points
from conjugant.densities.cubature import Nodes, one_at_a_time, sigma_points
from conjugant.integration import enumeration, gaussian
from conjugant.integration.block import Block

_STEPS, _REACH = (0.05, 0.07), 5.0
"""Of the trapezoid rule in t, where a coordinate moves 2 sinh(t) widths: out to 150 of them."""
_LIGHTEST = 1e-18
"""A node with less of its entry's mass adds nothing to a sum."""
_GAUSSIAN = 1e-6
"""A quadratic that misses the log density by more than this is not its form."""
_TRIALS = 8
"""Joint draws at which the log joint must be the sum of its entries' parts."""
_MOST_SUMMED = 200
"""Continuous coordinates. Each takes some 200 values of the log joint."""


def posterior_nodes(block: Block, rng: np.random.Generator) -> Iterator[tuple[Nodes, Nodes]]:
    """Pairs of rules in the block's unconstrained coordinates, given the rest of its typical point.

    Each pair suits the posterior. Its two rules agree on a function only if they are exact for it.
    """
    given, whole = block.model.stack([block.typical]), block.model.whole[block.columns]
    if not whole.any() and len(whole) <= gaussian.MOST_COORDINATES:
        (centre,), (axes,), integral = gaussian.fit_gaussian(block, given)
        if integral.error[0] < _GAUSSIAN and np.isfinite(integral.value[0]):
            yield sigma_points(centre, axes, rng), sigma_points(centre, axes, rng)
    if (first := _independent(block, given, rng)) and (second := _independent(block, given, rng)):
        yield one_at_a_time(first, rng), one_at_a_time(second, rng)
    ranges = enumeration.ranges(block, given) if whole.all() else []
    if ranges and math.prod(map(len, ranges)) <= enumeration.MOST_STATES:
        free = np.stack(np.meshgrid(*ranges, copy=False), axis=-1).reshape(-1, len(ranges))
        weights = softmax(_heights(block, given, free))
        every = free[weights > _LIGHTEST], weights[weights > _LIGHTEST]
        yield every, every


def independent_draws(block: Block, rng: np.random.Generator, times: int) -> Array | None:
    """Sets of draws, end to end, if the coordinates are independent. `times` makes them finer.

    Each set is of its own randomly shifted grids, so their spread shows a grid's error at a wall.
    """
    given, each, drawn = block.model.stack([block.typical]), times * DRAWS, []
    for _ in range(REPLICATES):
        if not (parts := _independent(block, given, rng, times)):
            return None
        drawn.append(np.hstack([values[rng.choice(len(w), each, p=w)] for values, w in parts]))
    return np.concatenate(drawn)


def _independent(
    block: Block, given: Points, rng: np.random.Generator, finer: int = 1
) -> list[Nodes] | None:
    """Each coordinate's own sum or quadrature, if they are independent."""
    if (~block.model.whole[block.columns]).sum() > _MOST_SUMMED:
        return None
    model, centre, parts, rises = block.model, block.centre, [], []
    step = rng.uniform(*_STEPS) / finer
    t = np.arange(-_REACH - step * rng.random(), _REACH, step)
    top = _heights(block, given, centre[None])[0]
    for k, column in enumerate(block.columns):
        values = centre[k] + 2 * block.widths[column] * np.sinh(t)
        log_weights = np.log(np.cosh(t))
        if count := model.label_counts.get(model.owners[column]):
            values, log_weights = np.arange(float(count)), np.zeros(count)
        elif model.whole[column]:
            return None
        rise = _heights(
            block, given, np.where(np.arange(len(centre)) == k, values[:, None], centre)
        )
        weights = softmax(rise + log_weights)
        kept = weights > _LIGHTEST
        if not kept.any():
            return None
        parts.append((values[kept, None], weights[kept]))
        rises.append(rise[kept] - top)
    # Flatter than the posterior, so that a coupling of rare labels shows too.
    picks = [rng.choice(len(w), _TRIALS, p=softmax(np.log(w) / 4)) for _, w in parts]
    drawn = np.hstack([values[pick] for (values, _), pick in zip(parts, picks, strict=True)])
    summed = top + sum(rise[pick] for rise, pick in zip(rises, picks, strict=True))
    room = len(parts) * rounding_bound(model.rounding(block.typical), summed)
    independent = (np.abs(_heights(block, given, drawn) - summed) <= room).all()
    return parts if independent else None


def _heights(block: Block, given: Points, free: Array) -> Array:
    heights = block.at_coordinates(given, free[None]).value[0]
    return np.where(heights < np.inf, heights, -np.inf)
