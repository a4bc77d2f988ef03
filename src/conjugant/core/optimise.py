"""Finding where a log density is high, how wide it is there, and where it ends.

Nothing here needs a gradient or assumes a unit.
"""

from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from conjugant.core.arrays import Array

type Mask = NDArray[np.bool_]
type LogDensity = Callable[[Array], float]

_MOST_SWEEPS = 8
_MOST_UPDATES = 600
_MOST_TRIALS = 40
_FLAT_BEYOND = 1e12
_PENALTY = 1e30
_STRAY = 5.0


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
        if not height - before > np.sqrt(len(here)):
            break
    return here, widths


def _sweeps(size: int) -> int:
    return min(_MOST_SWEEPS, max(1, _MOST_UPDATES // size))


def _ascend_axis(
    density: LogDensity, here: Array, height: float, axis: int, step: float, discrete: bool
) -> tuple[float, float]:
    """Moves `here` in place, and returns the new height and the width."""

    def at(offset: float) -> float:
        moved = here.copy()
        moved[axis] += offset
        value = density(moved)
        return value if np.isfinite(value) else -np.inf

    flat_beyond = _FLAT_BEYOND * max(step, abs(here[axis]))
    for _ in range(_MOST_TRIALS):
        step = max(1, round(step)) if discrete else step
        low, high = at(-step), at(step)
        best, side = max((low, -1), (high, 1))
        drop = height - (low + high) / 2 if min(low, high) > -np.inf else height - best
        if np.isfinite(low + high) and drop > 0.02:
            offset = step * (high - low) / (4 * drop)
            offset = round(offset) if discrete else offset
            if (peak := at(offset)) > max(height, best):
                here[axis], height = here[axis] + offset, peak
                step = step / np.sqrt(2 * drop)
                if 0.1 < drop < 8 and abs(offset) < 3 * step:
                    break
                continue
        if best > height + 0.02:
            here[axis], height, step = here[axis] + side * step, best, 2.5 * step
        elif drop > 4 and not (discrete and step == 1):
            step /= np.sqrt(2 * min(drop, 50))
        elif drop < 0.02 and step < flat_beyond and min(low, high) > -np.inf:
            step *= 8
        else:
            break
    return height, step


def maximise(density: LogDensity, start: Array, widths: Array) -> Array:
    """The highest point that a quasi-Newton search meets."""
    highest, best, base = -np.inf, start, density(start)

    def cost(scaled: Array) -> float:
        nonlocal highest, best
        place = start + scaled * widths
        if not np.isfinite(height := density(place)):
            return _PENALTY
        if height > highest:
            highest, best = height, place
        return base - height

    def slope(scaled: Array) -> Array:
        steps = 1e-4 * np.eye(len(start))
        slopes = np.array([cost(scaled + step) - cost(scaled - step) for step in steps]) / 2e-4
        return np.where(np.abs(slopes) < _PENALTY, slopes, 0)

    options = {"gtol": 1e-7, "maxiter": 50 + 5 * len(start)}
    minimize(cost, np.zeros(len(start)), jac=slope, method="BFGS", options=options)
    return best


def quadratic(density: LogDensity, centre: Array, axes: Array) -> tuple[Array, Array]:
    """The slope and minus the curvature along the columns of `axes`; exact for a Gaussian."""
    middle = density(centre)
    up = np.array([density(centre + axis) for axis in axes.T])
    down = np.array([density(centre - axis) for axis in axes.T])
    precision = np.diag(2 * middle - up - down)
    for i, j in combinations(range(len(up)), 2):
        both = density(centre + axes[:, i] + axes[:, j])
        precision[i, j] = precision[j, i] = up[i] + up[j] - both - middle
    return (up - down) / 2, precision


def edge(inside: Callable[[float], bool], steps: int = 50) -> float:
    """The least fraction of the way at which `inside` fails, given that it holds at 0 only."""
    low, high = 0.0, 1.0
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = (middle, high) if inside(middle) else (low, middle)
    return high


def evenly_spaced[T](items: Iterable[T], most: int) -> list[T]:
    """At most `most` items, evenly spaced, with the first and the last."""
    every = list(items)
    picks = np.unique(np.linspace(0, len(every) - 1, min(most, len(every))).astype(int))
    return [every[i] for i in picks]
