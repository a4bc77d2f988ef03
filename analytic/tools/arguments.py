"""Checks of the arguments that several tools take."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.fit import require_data_object
from conjugant.core import limits
from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.groups import refuse_groups

STORED = replace(limits.DRAW_CELLS, what="stored values", remedy="ask for fewer at a time")


def require_data(data: Data, *, one_output: bool = True, weighted: bool = False) -> None:
    require_data_object(data)
    refuse_groups(data.groups, "This tool")
    if not data.rows:
        raise InputError("The data have no rows.")
    if data.row_weights is not None and not weighted:
        raise InputError("This tool takes no row weights: conjugant.fit does.")
    if one_output and data.outputs > 1:
        raise InputError(f"This tool takes one target, not {data.outputs}.")


def positive(value: float, name: str, *, or_zero: bool = False) -> float:
    number = finite_array(value, name)
    if number.ndim or number < 0 or (number == 0 and not or_zero):
        wanted = "one number, zero or more" if or_zero else "one positive number"
        raise InputError(f"{name} must be {wanted}, not {value}.")
    return float(number)


def penalty_list(penalties: ArrayLike) -> Array:
    values = np.atleast_1d(finite_array(penalties, "penalties"))
    if values.ndim != 1 or not len(values) or (values <= 0).any():
        raise InputError("penalties must be a list of positive numbers.")
    return values.copy()
