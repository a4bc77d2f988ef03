"""The rows at which predictions and leave-one-out are compared. Their number is bounded."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.optimise import evenly_spaced

_MOST_LEFT_OUT = 20
_ALONG, _INSIDE, _OUTSIDE = 13, 8, 4
"""Rows of each sort. A wrong formula is wrong at nearly every one, and each costs power."""
_CURVE = 121
"""Points on a figure's exact curves."""
_DATE_UNITS: Final = ("D", "m", "s", "ms")


@dataclass(frozen=True, eq=False)
class Inputs:
    """Design rows inside and beyond the data, at positions `x` of a figure.

    `rows` are the training rows that they are, or lie beyond, unless they run along a predictor.
    """

    labels: list[str]
    design: Array
    x: Array
    outside: NDArray[np.bool_]
    curve_design: Array
    curve_x: Array
    rows: NDArray[np.intp] | None = None
    dates: bool = False

    @property
    def together(self) -> NDArray[np.intp]:
        """Two inputs for the joint predictive: at the edge of the data, where it is correlated."""
        return np.flatnonzero(~self.outside)[:2]

    def names(self, kind: str, targets: Sequence[str], which: Iterable[Any]) -> list[str]:
        """What is predicted at some of the inputs, for each target."""
        return [f"{kind} {target} at {self.labels[j]}" for j in which for target in targets]


def spread_rows(count: int, most: int) -> NDArray[np.intp]:
    """Row numbers from first to last, evenly."""
    return np.array(evenly_spaced(range(count), most), dtype=np.intp)


def row_labels(data: Data, rows: Iterable[Any]) -> list[str]:
    """These rows of the design, by the numbers that they have in the user's file."""
    return [f"row {data.row_numbers[row]}" for row in rows]


def left_out_rows(data: Data) -> NDArray[np.intp]:
    return spread_rows(data.rows, _MOST_LEFT_OUT)


def prediction_inputs(data: Data) -> Inputs:
    if data.predictor and data.coding:
        name, values = data.predictor
        low, high = values.min(), values.max()
        margin = (high - low) / 4
        # A formula such as log(x) may be undefined on one side of the data, or on both.
        for start, stop in ((low - margin, high + margin), (low, high + margin)):
            with suppress(InputError), np.errstate(all="ignore"):
                x, curve_x = np.linspace(start, stop, _ALONG), np.linspace(start, stop, _CURVE)
                design, curve = data.coding.along(x), data.coding.along(curve_x)
                if margin and np.isfinite(curve).all() and np.isfinite(design).all():
                    dates, outside = data.coding.along_dates, (x < low) | (x > high)
                    labels = [f"{name} = {value}" for value in _distinct(x, dates)]
                    return Inputs(labels, design, x, outside, curve, curve_x, dates=dates)
    return inputs_from_rows(data)


def inputs_from_rows(data: Data, beyond: int = _OUTSIDE) -> Inputs:
    sample = spread_rows(data.rows, 1000)
    ordered = sample[np.argsort(data.targets.reshape(data.rows, -1)[sample, 0], kind="stable")]
    inside, ends = (ordered[spread_rows(len(sample), most)] for most in (_INSIDE, beyond))
    centre = data.design[sample].mean(axis=0)
    design = np.vstack([data.design[inside], centre + 2 * (data.design[ends] - centre)])
    labels = row_labels(data, inside) + [f"beyond {row}" for row in row_labels(data, ends)]
    x = np.arange(1.0, len(design) + 1)
    return Inputs(labels, design, x, x > len(inside), design, x, inside)


def _distinct(values: Array, dates: bool) -> list[str]:
    """With as few digits as tell the values apart."""
    spellings = [[f"{value:.{digits}g}" for value in values] for digits in range(4, 18)]
    if dates:
        moments = np.round(values * 86_400_000).astype("datetime64[ms]")
        spellings[:0] = [np.datetime_as_string(moments, unit).tolist() for unit in _DATE_UNITS]
    return next((texts for texts in spellings if len(set(texts)) == len(texts)), spellings[-1])
