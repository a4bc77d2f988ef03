"""A function's slopes and curvatures by extrapolated differences, each with a bound on its error.

These need only values of the log joint, so they hold in the variables as declared, for any model.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjugant.core.arrays import EPS, Array

_STEPS = 0.5 ** np.arange(18.0)
"""From a whole move to 1e-5 of it, so that some clear a kink or a bound that lies near."""
_ORDERS = 3
"""Rounds of Richardson's extrapolation, which leave an error of the step's eighth power."""
_SAFETY = 8
"""The difference of two extrapolations estimates an error, and does not bound it."""
_CELLS_AT_ONCE = 1_000_000
"""Entries of the points in one call: about 8 MB."""


class Estimate(NamedTuple):
    """The error is infinite where no step gave a value."""

    value: Array
    error: Array


def along(
    function: Callable[[Array], Array], centre: Array, moves: Array, size: float
) -> tuple[Estimate, Estimate]:
    """The first and second derivatives along each of `moves`, (count, len(centre)).

    Args:
        function: from rows to one value for each.
        size: of the function's terms before they cancel, which bounds its rounding.
    """
    steps = np.r_[0, _STEPS, -_STEPS][:, None, None]
    groups = min(len(moves), 1 + moves.size * len(steps) // _CELLS_AT_ONCE)
    heights = np.hstack(
        [
            function((centre + steps * part).reshape(-1, len(centre))).reshape(len(steps), -1)
            for part in np.array_split(moves, groups)
        ]
    )
    (middle,), up, down = np.split(heights, [1, 1 + len(_STEPS)])
    noise, step = 2 * EPS * (size + np.abs(up) + np.abs(down)), _STEPS[:, None]
    slope = _extrapolated((up - down) / (2 * step), noise / step)
    return slope, _extrapolated((up + down - 2 * middle) / step**2, 4 * noise / step**2)


def quadratic_form(
    function: Callable[[Array], Array], centre: Array, moves: Array, size: float
) -> tuple[Estimate, Estimate]:
    """The slopes, and the whole Hessian, in the coordinates of which `moves` are the axes."""
    i, j = np.triu_indices(len(moves))
    slopes, bends = along(function, centre, (moves[i] + moves[j]) / 2, size)
    matrices = []
    for values, sign in zip(bends, (-1, 1), strict=True):
        own, matrix = values[i == j], np.zeros((len(moves),) * 2)
        matrix[i, j] = matrix[j, i] = np.where(
            i == j, values, 2 * values + sign * (own[i] + own[j]) / 2
        )
        matrices.append(matrix)
    return Estimate(*(values[i == j] for values in slopes)), Estimate(*matrices)


def _extrapolated(table: Array, noise: Array) -> Estimate:
    """The best of each column's estimates, whose steps halve from row to row."""
    for order in range(1, _ORDERS + 1):
        change = np.diff(table, axis=0)
        table, noise = table[1:] + change / (4**order - 1), noise[1:]
    errors = np.nan_to_num(_SAFETY * np.abs(change) + noise, nan=np.inf, posinf=np.inf)
    # Long steps can agree with one another and all straddle a kink. Shorter ones then differ.
    apart = np.abs(table[:, None] - table[None]) - errors[None]
    shorter = np.triu(np.ones((len(table),) * 2, dtype=bool))[..., None]
    errors = errors + _SAFETY * np.where(shorter & (apart > 0), apart, 0).max(axis=1)
    best = errors.argmin(axis=0), np.arange(table.shape[1])
    return Estimate(np.nan_to_num(table[best], posinf=0, neginf=0), errors[best])
