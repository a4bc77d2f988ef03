"""A claimed density: a product of factors, each over some variables given others."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.plot_data import Entry, entries_of
from conjugant.densities.distributions import Distribution, Shape
from conjugant.densities.sources import as_distribution, is_distribution


@dataclass(frozen=True, eq=False)
class Factor:
    """The claimed density of some variables given `parents`. Several are joined into one vector.

    Attributes:
        source: a distribution, or a function of a point that returns one.
        plain: the function returns a log density instead.
        labels: the name of each entry, if not its indices.
    """

    shapes: Mapping[str, Shape]
    source: Any
    parents: tuple[str, ...] = ()
    plain: bool = False
    labels: Sequence[str] | None = None
    _latest: dict[bytes, Distribution] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def over(cls, model: Model, names: Iterable[str]) -> "Factor":
        """These variables as one vector, with nothing claimed of them."""
        shapes = {name: model.shapes[name] for name in names}
        return cls(shapes, None, labels=[e.label for name in shapes for e in model.entries(name)])

    def part(
        self, names: Sequence[str], function: Callable[[Point], Any], parents: tuple[str, ...] = ()
    ) -> "Factor":
        """A factor over some of these variables, whose log density is `function`."""
        labels = [entry.label for entry in self.entries if entry.variable in names]
        return Factor({name: self.shapes[name] for name in names}, function, parents, True, labels)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.shapes)

    @property
    def label(self) -> str:
        return listed(self.names)

    @cached_property
    def shape(self) -> Shape:
        return self.shapes[self.names[0]] if len(self.names) == 1 else (len(self.entries),)

    @cached_property
    def entries(self) -> list[Entry]:
        every = [
            entry
            for name, shape in self.shapes.items()
            for entry in entries_of(name, *map(range, shape))
        ]
        labels = self.labels or [entry.label for entry in every]
        return [replace(entry, label=label) for entry, label in zip(every, labels, strict=True)]

    def get(self, point: Mapping[str, Array], lead: Shape = ()) -> Array:
        """This factor's value. `lead` is the shape of any axes that run over points."""
        parts = [point[name].reshape((*lead, -1)) for name in self.names]
        return np.concatenate(parts, axis=-1).reshape((*lead, *self.shape))

    def put(self, point: Point, value: Array) -> Point:
        return point | self.split(value)

    def split(self, value: Array, lead: Shape = ()) -> Point:
        """The reverse of `get`."""
        parts, flat, start = {}, np.reshape(value, (*lead, -1)), 0
        for name, shape in self.shapes.items():
            stop = start + math.prod(shape)
            parts[name], start = flat[..., start:stop].reshape((*lead, *shape)), stop
        return parts

    def distribution(self, point: Point) -> Distribution:
        """Kept while the parents stand still, since SciPy is slow to make a distribution."""
        if isinstance(self.source, Distribution):
            return self.source
        key = b"".join(point[name].tobytes() for name in self.parents)
        if (dist := self._latest.get(key)) is None:
            source = self.source if is_distribution(self.source) else self.source(point)
            self._latest.clear()
            dist = self._latest[key] = as_distribution(source, self.shape, self.label)
        return dist

    def log_density(self, point: Point) -> float:
        if not self.plain:
            return self.distribution(point).log_density(self.get(point))
        value = self.source(point)
        if is_distribution(value):
            raise InputError(f"The claim is circular: {self.label} depends on itself.")
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "fiu":
            found = f"shape {np.shape(value)}" if np.size(value) != 1 else type(value).__name__
            raise InputError(f"The log density of {self.label} must be one number, not {found}.")
        return float(np.asarray(value).item())

    def highest(self, point: Point) -> float:
        return (
            self.log_density(point)
            if self.plain
            else self.distribution(point).highest(self.get(point))
        )

    def check_shape(self, point: Point) -> None:
        if not (dist := self.distribution(point)).fits():
            raise InputError(
                f"The claim for {self.label} has shape {dist.own_shape()}, but in the model the "
                f"shape is {self.shape}."
            )


@dataclass(frozen=True, eq=False)
class Density:
    """The product of `factors`, each after its parents: the full conditional given the rest."""

    factors: tuple[Factor, ...]
    given: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for factor in self.factors for name in factor.names)

    @property
    def parts(self) -> "Density":
        """The same density in the factors that a diagnosis should look at one by one."""
        return self

    @property
    def drawable(self) -> bool:
        return not any(factor.plain for factor in self.factors)

    def normalised(self, point: Point) -> bool:
        return self.drawable and all(
            factor.distribution(point).normalised for factor in self.factors
        )

    def log_density(self, point: Point) -> float:
        """NaN where the claim cannot be evaluated."""
        total = 0.0
        for factor in self.factors:
            if total != -np.inf:
                total += attempt(factor.log_density, point)
        return total

    def highest(self, point: Point) -> float:
        """As `Distribution.highest`."""
        return sum(attempt(factor.highest, point) for factor in self.factors)

    def draw(self, point: Point, rng: np.random.Generator) -> Point:
        """`point` with every factor that has a distribution drawn afresh."""
        for factor in self.factors:
            if not factor.plain:
                point = factor.put(point, factor.distribution(point).draw(1, rng))
        return point


def attempt(density: Callable[[Point], float], point: Point) -> float:
    try:
        return density(point)
    except InputError:
        raise
    except FAILURES:
        return np.nan


def unknown_name(name: Any, known: Sequence[str], who: str) -> InputError:
    close = get_close_matches(str(name), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(known)}."
    return InputError(f"{who} names {name!r}, which is not in the model: {hint}")


def listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last
