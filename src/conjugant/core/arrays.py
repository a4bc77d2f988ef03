"""Array types, and the one conversion that every user-supplied array goes through."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conjugant.core.errors import InputError

type Array = NDArray[np.float64]
type Point = dict[str, Array]
"""One value of each of a model's variables."""

type Points = Mapping[str, Array]
"""Values of a model's variables by name. The first axis of each runs over the points."""
type Seed = int | np.random.Generator | None

EPS = float(np.finfo(np.float64).eps)
_WHOLE, _EDGE = 16, 2
"""Text shows an array of so many numbers whole, and otherwise so many at each end."""


def as_columns(arrays: Iterable[Array]) -> Array:
    """Arrays whose first axis runs over the same points, side by side as (points, entries)."""
    return np.concatenate([a.reshape(len(a), -1) for a in arrays], axis=1, dtype=np.float64)


def finite_array(values: ArrayLike, what: str) -> Array:
    """`values` as doubles, without a copy if they already are; `what` names them in errors."""
    ready = type(values) is np.ndarray and values.dtype == np.float64
    array = cast("Array", values) if ready else _doubles(values, what)
    # A finite sum proves every entry finite without a mask, and einsum does not warn of overflow.
    if not math.isfinite(np.einsum("i->", array.ravel("K"))) and not np.isfinite(array).all():
        first = tuple(int(i) for i in np.argwhere(~np.isfinite(np.atleast_1d(array)))[0])
        place = f" at index {list(first)}" if array.ndim else ""
        raise InputError(f"{what} must be finite, but {np.atleast_1d(array)[first]} stands{place}.")
    return array


def one_number(value: ArrayLike, what: str) -> float:
    array = finite_array(value, what)
    if array.size != 1:
        raise InputError(f"{what} must be one number, not of shape {array.shape}.")
    return float(array.item())


def _doubles(values: ArrayLike, what: str) -> Array:
    if np.ma.is_masked(values):
        raise InputError(f"{what} must not have masked entries.")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"their type is {array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be real numbers in a regular array ({error}).") from None


def numbers(value: Any) -> str:
    """A number or an array on one line. A long array shows its ends and its shape."""
    array = np.asarray(value)
    # Enough digits to find a slip by eye, and few enough to read.
    style: Any = {"float_kind": "{:.6g}".format, "int_kind": str}
    text = np.array2string(
        array, separator=", ", formatter=style, threshold=_WHOLE, edgeitems=_EDGE
    )
    return " ".join(text.split()) + f" (shape {array.shape})" * (array.size > _WHOLE)
