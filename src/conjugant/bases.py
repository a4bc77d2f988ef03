"""Basis functions of one input.

A basis maps x, (rows,), to (rows, count), and has no constant column. `basis.fitted(x)` fixes
whatever was left to be chosen from the inputs, so that new inputs meet the same functions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from conjugant.core import limits
from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data
from conjugant.core.errors import InputError

__all__ = ["Basis", "Custom", "Gaussian", "Polynomial", "Sigmoid", "Tanh", "expand"]

INTERCEPT = "Intercept"


class Basis(ABC):
    """Frozen settings of a family of functions."""

    def fitted(self, x: ArrayLike) -> Self:
        """This basis, with centres and widths that were left out fixed from `x`."""
        return self

    @abstractmethod
    def __call__(self, x: ArrayLike) -> Array:
        """Every function at every x: (rows, count)."""


@dataclass(frozen=True)
class Polynomial(Basis):
    """x, x², ..., x^degree."""

    degree: int

    def __post_init__(self) -> None:
        _check_count(self.degree, "degree", least=0)

    def __call__(self, x: ArrayLike) -> Array:
        # Each power is rounded once. Repeated products would round `degree` times.
        with np.errstate(over="ignore"):
            return _column(x, self.degree) ** np.arange(1.0, self.degree + 1)


@dataclass(frozen=True)
class _Shifted(Basis):
    """One profile of (x - centre) / width, repeated at each centre.

    Centres default to `count` equally spaced points from the least to the greatest training input,
    and the width to the mean gap between centres.
    """

    count: int | None = None
    centres: ArrayLike | None = None
    width: float | None = None

    def __post_init__(self) -> None:
        if self.centres is not None:
            centres = np.atleast_1d(finite_array(self.centres, "centres"))
            if centres.ndim != 1 or self.count not in (None, len(centres)):
                wanted = "a list of numbers" if centres.ndim != 1 else f"{self.count} numbers"
                raise InputError(f"centres must be {wanted}, not of shape {centres.shape}.")
            object.__setattr__(self, "centres", tuple(centres.tolist()))
            object.__setattr__(self, "count", len(centres))
        if self.count is None:
            raise InputError(f"A {type(self).__name__} basis needs a count or centres.")
        _check_count(self.count, "count", least=1)
        if self.width is not None:
            width = finite_array(self.width, "width")
            if width.ndim or width <= 0:
                raise InputError(f"width must be one positive number, not {self.width}.")
            object.__setattr__(self, "width", float(width))

    def fitted(self, x: ArrayLike) -> Self:
        if self.centres is not None and self.width is not None:
            return self
        inputs, count = _column(x), self.count or 1
        low, high = (inputs.min(), inputs.max()) if inputs.size else (0.0, 0.0)
        spread = np.linspace(low, high, count) if count > 1 else [(low + high) / 2]
        centres = np.asarray(spread if self.centres is None else self.centres)
        gap = np.ptp(centres) / (count - 1) if count > 1 else (high - low) / 2
        if gap == 0 and (count > 1 or self.width is None):
            raise InputError("A basis cannot be spread over one point: give centres and a width.")
        return replace(self, centres=centres, width=self.width or float(gap))

    def __call__(self, x: ArrayLike) -> Array:
        fixed = self.fitted(x)
        distances = _column(x, self.count or 1) - np.asarray(fixed.centres)
        distances /= fixed.width
        with np.errstate(over="ignore"):  # Every profile has a finite limit far away.
            return self._profile(distances)

    @staticmethod
    @abstractmethod
    def _profile(distances: Array) -> Array: ...


class Gaussian(_Shifted):
    """exp(-a²/2), with a = (x - centre) / width."""

    @staticmethod
    def _profile(distances: Array) -> Array:
        return np.exp(-0.5 * distances**2)


class Sigmoid(_Shifted):
    """1 / (1 + exp(-a)), with a = (x - centre) / width."""

    @staticmethod
    def _profile(distances: Array) -> Array:
        return np.reciprocal(1 + np.exp(-distances))


class Tanh(_Shifted):
    """tanh(a) = 2 sigmoid(2a) - 1, with a = (x - centre) / width."""

    @staticmethod
    def _profile(distances: Array) -> Array:
        return np.tanh(distances)


@dataclass(frozen=True)
class Custom(Basis):
    """Your own function from x, (rows,), to (rows,) or (rows, count). It must act row by row."""

    function: Callable[[Array], ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"A basis must be callable, but {self.function!r} is not.")

    def __call__(self, x: ArrayLike) -> Array:
        inputs = _column(x)[:, 0]
        values = finite_array(self.function(inputs), "The values of the basis")
        if values.ndim not in (1, 2) or len(values) != len(inputs):
            raise InputError(
                f"The basis must give one row for each of the {len(inputs)} inputs, "
                f"not shape {values.shape}."
            )
        return values[:, None] if values.ndim == 1 else values


@dataclass(frozen=True)
class BasisCoding:
    """Turns raw x into design rows, with the training centres and widths."""

    basis: Basis
    intercept: bool
    along_dates = False

    def design(self, new_rows: Any) -> Array:
        """Raw x as a number, a vector or one column; a wider matrix is design rows already."""
        values = finite_array(new_rows, "The new inputs")
        return values if values.ndim == 2 and values.shape[1] > 1 else self.along(values)

    def along(self, values: Array) -> Array:
        columns = self.basis(values)
        return np.column_stack([np.ones(len(columns)), columns]) if self.intercept else columns


def expand(
    basis: Basis | Callable[[Array], ArrayLike],
    x: ArrayLike,
    targets: ArrayLike,
    intercept: bool = True,
) -> Data:
    """Data whose design is the basis at `x`, and whose fits predict from raw x."""
    inputs = _column(x)[:, 0]
    family = basis if isinstance(basis, Basis) else Custom(basis)
    coding = BasisCoding(family.fitted(inputs), intercept)
    design = coding.along(inputs)
    stem = type(family).__name__.lower()
    names = [f"{stem}(x)[{j + 1}]" for j in range(design.shape[1] - intercept)]
    return Data(
        design, targets, [INTERCEPT] * intercept + names, coding=coding, predictor=("x", inputs)
    )


def _column(x: ArrayLike, functions: int = 1) -> Array:
    """x as (rows, 1), refused if that many functions of it would be too large."""
    values = finite_array(x, "The inputs of a basis")
    if values.shape[1:] not in ((), (1,)):
        raise InputError(f"A basis takes one input, not an array of shape {values.shape}.")
    limits.DESIGN_CELLS.enforce(values.size * functions, "The basis")
    return values.reshape(-1, 1)


def _check_count(value: object, name: str, *, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    limits.WEIGHTS.enforce(int(value), "The basis")
