"""Finding where a log density is high, how wide it is there, and where it ends.

Nothing here needs a gradient or assumes a unit.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from conjugant.core.arrays import Array

type Mask = NDArray[np.bool_]
type LogDensity = Callable[[Array], float]
type Climb = Generator[list[float], list[float], tuple[float, float, float]]
"""A search on a line. It asks for heights at some places, and gives its end, height and width."""

_SHARES = np.append(0.5 ** np.arange(12), 0)
"""Of a block's move. A thousand coordinates that all correct one error need a thousandth."""
_MOST_SWEEPS = 8
"""Callers need only the neighbourhood of a peak, which a few sweeps reach."""
_MOST_UPDATES = 600
"""A budget of coordinate updates, so that a large model gets fewer sweeps."""
_MOST_TRIALS = 40
"""Enough rescalings of a step, by up to 8 or 10 each, to cross thirty orders of magnitude."""
_FLAT_BEYOND = 1e12
"""A density that has not changed after this many first steps is taken to be flat."""
_PENALTY = 1e30
"""The cost outside the support: finite, since BFGS cannot subtract infinities."""
_STRAY = 5.0
"""How far a step away from the peak may lower the log density: about three sds of a normal."""
_LEVEL = 0.02
"""A change in the log density that is too small to measure a width by: a fifth of an sd."""
_DIFFERENCE = 1e-4
"""A central difference's step, in widths. It balances 1e-8 of truncation against rounding."""
_BISECTIONS = 40
"""These find an edge to 1e-12 of the way, which is finer than any message prints it."""


def coordinate_ascent(
    density: LogDensity, start: Array, whole: Mask | None = None, steps: Array | None = None
) -> tuple[Array, Array]:
    """Go uphill one coordinate at a time. Returns the end, and each coordinate's width there.

    Args:
        whole: marks the coordinates that take only whole numbers.
        steps: first guesses at the widths.
    """
    here, height = start.astype(np.float64), density(start)
    widths = np.ones(len(here)) if steps is None else steps.astype(np.float64)
    for _ in range(_sweeps(len(here))):
        before = height
        for axis in range(len(here)):
            discrete = whole is not None and bool(whole[axis])
            height, widths[axis] = _ascend_axis(density, here, height, axis, widths[axis], discrete)
        # Half a unit is what a move of one sd gains.
        if len(here) == 1 or not height - before > 0.5:
            break
    return here, widths


def near_peak(
    density: LogDensity,
    start: Array,
    whole: Mask,
    order: NDArray[np.intp],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Go uphill, but leave each coordinate about one width from its peak, as a draw would be.

    Peaks are often degenerate: a weight of exactly zero, or the neck of a funnel.
    """
    here, height, widths = start.astype(np.float64), density(start), np.ones(len(start))
    for _ in range(_sweeps(len(here))):
        before = height
        for axis in order:
            height, widths[axis] = _ascend_axis(
                density, here, height, axis, widths[axis], whole[axis]
            )
            for share in () if whole[axis] else (1, 0.3, 0.1):
                moved = here.copy()
                moved[axis] += share * widths[axis] * rng.uniform(0.3, 1.3) * rng.choice([-1, 1])
                if height - _STRAY < (lower := density(moved)) < np.inf:
                    here, height = moved, lower
                    break
        # The log density of draws varies by about this much.
        if not height - before > np.sqrt(len(here)):
            break
    return here, widths


def near_peak_by_blocks(
    densities: Callable[[Array], Array],
    start: Array,
    blocks: Sequence[NDArray[np.intp]],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """`near_peak` for many continuous coordinates, with a density that takes rows of them.

    Each coordinate of a block is searched from the same point, so their trials share a batch.
    """
    here, widths = start.astype(np.float64), np.ones(len(start))

    def at(moves: Array) -> Array:
        heights = densities(here + moves)
        return np.where(np.isfinite(heights), heights, -np.inf)

    def alone(axes: NDArray[np.intp], offsets: Array) -> Array:
        return at((axes[:, None] == np.arange(len(here))) * offsets[:, None])

    def placed(block: NDArray[np.intp], whose: NDArray[np.intp], places: Array) -> Array:
        return alone(block[whose], places - here[block[whose]])

    def along(block: NDArray[np.intp], move: Array) -> Array:
        moves = np.zeros((len(_SHARES), len(here)))
        moves[:, block] = _SHARES[:, None] * move
        return at(moves)

    height = at(np.zeros((1, len(here))))[0]
    for _ in range(_MOST_SWEEPS // 2):
        before = height
        for block in blocks:
            climbs = [_climb(here[axis], height, widths[axis], False) for axis in block]
            peaks, widths[block] = _in_step(climbs, partial(placed, block))
            # Coordinates that depend on one another overshoot if all move the whole way.
            heights = along(block, peaks - here[block])
            here[block] += _SHARES[heights.argmax()] * (peaks - here[block])
            jitter = (
                widths[block] * rng.uniform(0.3, 1.3, len(block)) * rng.choice([-1, 1], len(block))
            )
            for _ in range(2):
                jitter[alone(block, jitter) < heights.max() - _STRAY] *= -0.3
            lower = along(block, jitter)
            chosen = np.argmax(lower >= heights.max() - _STRAY - len(block))
            here[block], height = here[block] + _SHARES[chosen] * jitter, lower[chosen]
        if not height - before > np.sqrt(len(here)):
            break
    return here, widths


def _in_step(
    climbs: list[Climb], density: Callable[[NDArray[np.intp], Array], Array]
) -> tuple[Array, Array]:
    """The ends and the widths of searches that run side by side. `density` is told whose it is."""
    asked = {k: next(climb) for k, climb in enumerate(climbs)}
    ends, widths = np.empty((2, len(climbs)))
    while asked:
        owners = np.repeat(list(asked), [len(places) for places in asked.values()])
        heights = density(owners, np.concatenate(list(asked.values())))
        for k in list(asked):
            try:
                asked[k] = climbs[k].send(heights[owners == k].tolist())
            except StopIteration as done:
                ends[k], _, widths[k] = done.value
                del asked[k]
    return ends, widths


def _sweeps(size: int) -> int:
    return min(_MOST_SWEEPS, max(1, _MOST_UPDATES // size))


def _ascend_axis(
    density: LogDensity, here: Array, height: float, axis: int, step: float, discrete: bool
) -> tuple[float, float]:
    """Move `here` uphill along one axis, in place, and return the new height and the width."""

    def at(place: float) -> float:
        moved = here.copy()
        moved[axis] = place
        value = density(moved)
        return value if np.isfinite(value) else -np.inf

    climb = _climb(here[axis], height, step, discrete)
    try:
        places = next(climb)
        while True:
            places = climb.send([at(place) for place in places])
    except StopIteration as done:
        here[axis], height, step = done.value
    return height, step


def _climb(here: float, height: float, step: float, discrete: bool) -> Climb:
    """Uphill along one line.

    It jumps to the peak of the parabola through three points. Failing that, it rescales the step
    until a step costs about what one sd of a normal would. The factors affect only its speed.
    """
    flat_beyond = _FLAT_BEYOND * max(step, abs(here))
    for _ in range(_MOST_TRIALS):
        step = max(1, round(step)) if discrete else step
        low, high = yield [here - step, here + step]
        best, side = max((low, -1), (high, 1))
        drop = height - (low + high) / 2 if min(low, high) > -np.inf else height - best
        if np.isfinite(low + high) and drop > _LEVEL:
            offset = step * (high - low) / (4 * drop)
            offset = round(offset) if discrete else offset
            (peak,) = yield [here + offset]
            if peak > max(height, best):
                here, height = here + offset, peak
                step = step / np.sqrt(2 * drop)
                if 0.1 < drop < 8 and abs(offset) < 3 * step:
                    break
                continue
        if best > height + _LEVEL:
            here, height, step = here + side * step, best, 2.5 * step
        elif drop > 4 and not (discrete and step == 1):
            step /= np.sqrt(2 * min(drop, 50))
        elif drop < _LEVEL and step < flat_beyond and min(low, high) > -np.inf:
            step *= 8
        else:
            break
    return here, height, step


def maximise(density: LogDensity, start: Array, widths: Array) -> Array:
    """The highest point that a quasi-Newton search meets."""
    highest, best, base = -np.inf, start, density(start)

    def cost(scaled: Array) -> float:
        nonlocal highest, best
        point = start + scaled * widths
        if not np.isfinite(height := density(point)):
            return _PENALTY
        if height > highest:
            highest, best = height, point
        return base - height

    def slope(scaled: Array) -> Array:
        steps = _DIFFERENCE * np.eye(len(start))
        slopes = np.array([cost(scaled + step) - cost(scaled - step) for step in steps])
        slopes /= 2 * _DIFFERENCE
        return np.where(np.abs(slopes) < _PENALTY, slopes, 0)

    options = {"gtol": 1e-7, "maxiter": 50 + 5 * len(start)}
    minimize(cost, np.zeros(len(start)), jac=slope, method="BFGS", options=options)
    return best


def quadratic(
    density: LogDensity,
    centre: Array,
    axes: Array,
    together: Callable[[Array], Array] | None = None,
) -> tuple[Array, Array]:
    """The slope and minus the curvature along the columns of `axes`; exact for a Gaussian.

    `together` is the same density at each row of an array, if that is faster.
    """
    each = together or (lambda rows: np.array([density(row) for row in rows]))
    middle, up, down = density(centre), each(centre + axes.T), each(centre - axes.T)
    precision = np.diag(2 * middle - up - down)
    for i in range(1, len(up)):
        both = each(centre + axes[:, i] + axes.T[:i])
        precision[i, :i] = precision[:i, i] = up[i] + up[:i] - both - middle
    return (up - down) / 2, precision


def edge(inside: Callable[[float], bool]) -> float:
    """The least fraction of the way at which `inside` fails, given that it holds at 0 only."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if inside(middle) else (low, middle)
    return high


def evenly_spaced[T](items: Iterable[T], most: int) -> list[T]:
    """At most `most` items, evenly spaced, with the first and the last."""
    every = items if isinstance(items, Sequence) else list(items)
    picks = np.unique(np.linspace(0, len(every) - 1, min(most, len(every))).astype(int))
    return [every[i] for i in picks]
