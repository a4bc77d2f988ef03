"""The variables that one rule integrates, and the density that it integrates over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Model

_CELLS_AT_ONCE = 2_000_000
"""Points times `cells`: each intermediate value of the model then takes about 16 MB."""


class Estimate(NamedTuple):
    """Log densities, and a bound on the error of each. NaN stands for one that was not found."""

    value: Array
    error: Array


type Integrand = Callable[[Points], Estimate]
"""Its points hold every variable of the model. Those already integrated out are ignored."""


@dataclass(frozen=True, eq=False)
class Block:
    """Some of a model's variables.

    Attributes:
        inner: the log joint, with the variables of earlier rules integrated out.
        typical: a point of the model at which a draw of its posterior might be.
        others: more points, near and far, whose values of the block are worth a look.
    """

    model: Model
    inner: Integrand
    names: Sequence[str]
    typical: Point
    widths: Array
    others: Sequence[Point]

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        """The places of the block's unconstrained coordinates among the model's."""
        return np.concatenate([np.flatnonzero(self.model.owners == name) for name in self.names])

    @cached_property
    def centre(self) -> Array:
        return np.nan_to_num(self.model.unconstrain(self.typical)[self.columns], posinf=0, neginf=0)

    @cached_property
    def landmarks(self) -> Array:
        """The coordinates of `others`."""
        free = self.model.unconstrain_each(self.model.stack(self.others))[:, self.columns]
        return free[np.isfinite(free).all(axis=1)]

    def start(self, count: int) -> tuple[Array, Array]:
        """A first guess at the peak and its axes, for each of `count` points."""
        axes = np.diag(self.widths[self.columns])
        return np.tile(self.centre, (count, 1)), np.tile(axes, (count, 1, 1))

    def values(self, free: Array) -> Points:
        """The block's values at these coordinates, beside the typical values of the rest."""
        rest = repeated(self.model.stack([self.typical]), len(free))
        return self.model.place(rest, self.names, free)[0]

    def at_values(self, points: Points, values: Points) -> Estimate:
        """The density, (points, values), where each point takes each of the values in turn."""
        size = length(values)

        def evaluate(rows: slice) -> Estimate:
            part = taken(points, rows)
            tiled = {n: np.concatenate([values[n]] * length(part)) for n in self.names}
            return self.inner(repeated(part, size) | tiled)

        return self._in_batches(evaluate, length(points), size)

    def at_coordinates(self, points: Points, free: Array) -> Estimate:
        """The same with the Jacobian, at each point's own (points, nodes, size) coordinates."""

        def evaluate(rows: slice) -> Estimate:
            rest = repeated(taken(points, rows), free.shape[1])
            values, jacobians = self.model.place(rest, self.names, np.concatenate(free[rows]))
            value, error = self.inner(rest | dict(values))
            return Estimate(np.where(value == -np.inf, value, value + jacobians), error)

        return self._in_batches(evaluate, *free.shape[:2])

    def _in_batches(self, evaluate: Callable[[slice], Estimate], count: int, size: int) -> Estimate:
        value, error = in_batches(evaluate, count, size * cells(self.model))
        return Estimate(value.reshape(count, size), error.reshape(count, size))


def in_batches(evaluate: Callable[[slice], Estimate], count: int, each: int) -> Estimate:
    """`evaluate` on `count` rows of `each` cells, a few rows at a time."""
    step = max(1, _CELLS_AT_ONCE // each)
    parts = [evaluate(slice(first, first + step)) for first in range(0, count, step)]
    return Estimate(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def cells(model: Model) -> int:
    """About how many numbers one evaluation of the model works through."""
    return len(model.owners) + sum(values.size for values in model.data.values())


def length(points: Points) -> int:
    return len(next(iter(points.values())))


def taken(points: Points, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> Point:
    return {name: values[rows] for name, values in points.items()}


def repeated(points: Points, times: int) -> Point:
    return {name: np.repeat(values, times, axis=0) for name, values in points.items()}
