"""The rows at which predictions and leave-one-out are compared. Their number is bounded."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError

_MOST_LEFT_OUT = 20
_ALONG, _CURVE = 13, 121
_INSIDE, _OUTSIDE = 8, 4
_DATE_UNITS: Final = ("D", "m", "s", "ms")


@dataclass(frozen=True, eq=False)
class Probes:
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


def spread_rows(count: int, most: int = _MOST_LEFT_OUT) -> NDArray[np.intp]:
    """Row numbers from first to last, evenly."""
    return np.unique(np.linspace(0, count - 1, min(most, count)).round().astype(np.intp))


def choose_probes(data: Data) -> Probes:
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
                    return Probes(labels, design, x, outside, curve, curve_x, dates=dates)
    return probes_from_rows(data)


def probes_from_rows(data: Data, beyond: int = _OUTSIDE) -> Probes:
    sample = spread_rows(data.rows, 1000)
    ordered = sample[np.argsort(data.targets.reshape(data.rows, -1)[sample, 0], kind="stable")]
    inside, ends = (ordered[spread_rows(len(sample), most)] for most in (_INSIDE, beyond))
    centre = data.design[sample].mean(axis=0)
    design = np.vstack([data.design[inside], centre + 2 * (data.design[ends] - centre)])
    labels = [f"row {row + 1}" for row in inside] + [f"beyond row {row + 1}" for row in ends]
    x = np.arange(1.0, len(design) + 1)
    return Probes(labels, design, x, x > len(inside), design, x, inside)


def _distinct(values: Array, dates: bool) -> list[str]:
    """With as few digits as tell the values apart."""
    spellings = [[f"{value:.{digits}g}" for value in values] for digits in range(4, 18)]
    if dates:
        moments = np.round(values * 86_400_000).astype("datetime64[ms]")
        spellings[:0] = [np.datetime_as_string(moments, unit).tolist() for unit in _DATE_UNITS]
    return next((texts for texts in spellings if len(set(texts)) == len(texts)), spellings[-1])
