"""A model's variables, and their layout as one unconstrained vector."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.plot_data import Entry, entries_of

type Support = Literal["real", "integer", "positive", "unit", "bounded", "circular", "surface"]
"""Where a variable lives. "unit" is (0, 1), and "surface" is a simplex or a set of matrices.

A model with one of the last three supplies its own `unconstrain` and `constrain`.
"""


@dataclass(frozen=True)
class Variable:
    """One unknown of a model.

    Attributes:
        dims: the names of its axes, if they have any.
        categories: how many labels it chooses from, if it is categorical.
        dimension: on a surface, how many unconstrained coordinates it has.
    """

    name: str
    shape: tuple[int, ...] = ()
    support: Support = "real"
    dims: tuple[str, ...] = ()
    categories: int | None = None
    dimension: int | None = None


class Space:
    """The product of some variables. `coords` holds the labels along each named axis."""

    variables: Sequence[Variable]
    coords: Mapping[str, Sequence[Any]] = {}

    @cached_property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {variable.name: variable.shape for variable in self.variables}

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {variable.name: variable.dims for variable in self.variables if variable.dims}

    @cached_property
    def label_counts(self) -> dict[str, int]:
        return {v.name: v.categories for v in self.variables if v.categories}

    @cached_property
    def discrete(self) -> set[str]:
        return self._on("integer")

    @cached_property
    def transformed(self) -> set[str]:
        return set(self.names) - self._on("real", "integer")

    @cached_property
    def circular(self) -> set[str]:
        return self._on("circular")

    @cached_property
    def constrained(self) -> set[str]:
        """The variables whose entries cannot move one at a time."""
        return self._on("surface")

    @cached_property
    def owners(self) -> NDArray[np.str_]:
        """The variable that each unconstrained coordinate belongs to."""
        sizes = [self.size(v.name) if v.dimension is None else v.dimension for v in self.variables]
        return np.repeat(self.names, sizes)

    @cached_property
    def whole(self) -> NDArray[np.bool_]:
        """The unconstrained coordinates that take only whole numbers."""
        return np.isin(self.owners, list(self.discrete))

    @cached_property
    def start(self) -> Point:
        """The point that searches begin from."""
        return self.constrain(np.zeros(len(self.owners)))[0]

    def size(self, name: str) -> int:
        return math.prod(self.shapes[name])

    def axes(self, name: str) -> list[Sequence[Any]]:
        """The labels along each axis of a variable, or its indices where it has none."""
        shape = self.shapes[name]
        dims = self.dims.get(name) or ("",) * len(shape)
        return [self.coords.get(dim) or range(n) for dim, n in zip(dims, shape, strict=True)]

    def entries(self, name: str) -> list[Entry]:
        return entries_of(name, *self.axes(name))

    def stack(self, points: Sequence[Point]) -> Points:
        return {name: np.array([point[name] for point in points]) for name in self.names}

    def unconstrain(self, point: Point) -> Array:
        """The point's unconstrained coordinates: NaN for a variable that is outside its support."""
        parts = []
        for variable in self.variables:
            value = np.ravel(point[variable.name])
            if variable.support == "integer":
                value = np.where(value % 1, np.nan, value)
            elif variable.support != "real":
                value = np.log(value) - (np.log1p(-value) if variable.support == "unit" else 0)
            parts.append(value)
        return np.concatenate(parts, dtype=np.float64)

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        """The point at these unconstrained coordinates, and the log Jacobian there."""
        point, log_jacobian = {}, 0.0
        for variable in self.variables:
            value = coordinates[self.owners == variable.name].reshape(variable.shape)
            if variable.support == "positive":
                value, log_jacobian = np.exp(value), log_jacobian + value.sum()
            elif variable.support == "unit":
                logs = -np.logaddexp(0, [-value, value])
                value, log_jacobian = np.exp(logs[0]), log_jacobian + logs.sum()
            point[variable.name] = np.array(
                np.rint(value) if variable.support == "integer" else value
            )
        return point, float(log_jacobian)

    def unconstrain_each(self, points: Points) -> Array:
        """`unconstrain` of many points, (points, size). One off its surface may be put on it."""
        rows = zip(*(points[name] for name in self.names), strict=True)
        return np.array([self.unconstrain(dict(zip(self.names, r, strict=True))) for r in rows])

    def constrain_each(self, coordinates: Array) -> tuple[Points, Array]:
        """`constrain` of each row of (points, size)."""
        points, log_jacobians = zip(*map(self.constrain, coordinates), strict=True)
        return self.stack(points), np.array(log_jacobians)

    def _on(self, *supports: Support) -> set[str]:
        return {variable.name for variable in self.variables if variable.support in supports}
