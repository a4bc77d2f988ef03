"""A claim, read into factors in an order in which each can be drawn."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.plot_data import Entry, entries_of
from conjugant.densities.distributions import Distribution, Shape
from conjugant.densities.sources import as_distribution, is_distribution

_EVERYTHING = "point"
"""A parameter of this name is given all the variables, whose names need not be identifiers."""


@dataclass(frozen=True, eq=False)
class Factor:
    """The claimed density of some variables given `parents`. Several are joined into one vector.

    Attributes:
        source: a distribution, or a function of a point that returns one.
        plain: the function returns a log density instead.
    """

    shapes: Mapping[str, Shape]
    source: Any
    parents: tuple[str, ...] = ()
    plain: bool = False
    _latest: dict[bytes, Distribution] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def over(cls, model: Model, names: Iterable[str]) -> "Factor":
        """These variables as one vector, with nothing claimed of them."""
        return cls({name: model.shapes[name] for name in names}, None)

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
        return [
            entry
            for name, shape in self.shapes.items()
            for entry in entries_of(name, *map(range, shape))
        ]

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
    """`given` are the variables left out: the claim is their full conditional."""

    factors: tuple[Factor, ...]
    given: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for factor in self.factors for name in factor.names)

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


def read_density(claim: Any, model: Model) -> Density:
    if len(model.names) == 1 and is_distribution(_owner(claim)):
        claim = {model.names[0]: claim}
    if callable(claim) and not is_distribution(claim):
        function, names = _by_name(claim, model, "The claim's function", model.names)
        factors = [_plain(model, names, function)]
    elif isinstance(claim, Mapping):
        factors = _read_factors(claim, model)
    else:
        raise InputError(
            "claim must be a dict from variable names to distributions, or a log-density "
            f"function, not {type(claim).__name__}."
        )
    owners = {name: factor for factor in factors for name in factor.names}
    if not owners:
        raise InputError(f"The claim names no variable: the model has {listed(model.names)}.")
    needs = {factor: [owners[p] for p in factor.parents if p in owners] for factor in factors}
    try:
        order = tuple(TopologicalSorter(needs).static_order())
    except CycleError as error:
        loop = " needs ".join(factor.label for factor in reversed(error.args[1]))
        raise InputError(
            f"The claim is circular: {loop}; verify the steps of a Gibbs sampler one at a time."
        ) from None
    return Density(order, tuple(name for name in model.names if name not in owners))


def _owner(source: Any) -> Any:
    """A distribution in place of its own `logpdf`, whose argument is not named for a variable."""
    owner = getattr(source, "__self__", None)
    return owner if is_distribution(owner) and source.__name__ in ("logpdf", "logpmf") else source


def _read_factors(claim: Mapping[Any, Any], model: Model) -> list[Factor]:
    blocks = [key if isinstance(key, tuple) else (key,) for key in claim]
    later = [name for block in blocks for name in block]
    for name in later:
        require_free(name, model, "The claim")
        if later.count(name) > 1:
            raise InputError(f"The claim gives {name!r} more than one distribution.")
    factors = []
    for block, source in zip(blocks, map(_owner, claim.values()), strict=True):
        shapes, label = {name: model.shapes[name] for name in block}, listed(block)
        if is_distribution(source) or not callable(source):
            as_distribution(source, (), label)
            factors.append(Factor(shapes, source))
        else:
            earlier = [name for name in model.names if name not in later]
            function, names = _by_name(source, model, f"The claim for {label}", earlier)
            parents = tuple(name for name in names if name not in block)
            if len(parents) < len(names):
                factors.append(_plain(model, block, function, parents))
            else:
                factors.append(Factor(shapes, function, parents))
        later = later[len(block) :]
    return factors


def _plain(
    model: Model,
    names: Sequence[str],
    function: Callable[[Point], Any],
    parents: tuple[str, ...] = (),
) -> Factor:
    """A function is not asked about labels that do not exist: NumPy reads -1 as the last one."""
    counts = {name: count for name, count in model.label_counts.items() if name in names}

    def log_density(point: Point) -> Any:
        if any(((point[n] < 0) | (point[n] >= count)).any() for n, count in counts.items()):
            return -np.inf
        return function(point)

    return replace(Factor.over(model, names), source=log_density, parents=parents, plain=True)


def _by_name(
    function: Callable[..., Any], model: Model, who: str, everything: Sequence[str]
) -> tuple[Callable[[Point], Any], list[str]]:
    """`function` as one of a point, and the variables it takes. Defaults are left as they are."""
    parameters = inspect.signature(function).parameters.values()
    wanted = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_POSITIONAL]
    keywords = any(p.kind == p.VAR_KEYWORD for p in wanted)
    named = [p.name for p in wanted if p.kind != p.VAR_KEYWORD]
    whole = _EVERYTHING in named and _EVERYTHING not in model.names
    if whole:
        named.remove(_EVERYTHING)
    for name in named:
        require_free(name, model, who)
    names = list(dict.fromkeys([*named, *everything])) if whole or keywords else named

    def call(point: Point) -> Any:
        # Copies, since the function may write to its arguments.
        values: dict[str, Any] = {
            n: point[n].astype(int if n in model.discrete else float)[()] for n in names
        }
        if whole:
            values = {_EVERYTHING: values} | {name: values[name] for name in named}
        try:
            return function(**values)
        except FAILURES:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{who} raised {type(error).__name__}: {cause}") from error

    return call, names


def require_free(name: Any, model: Model, who: str) -> None:
    if name in model.names:
        return
    if name in model.other_names:
        raise InputError(
            f"{who} names {name!r}, which is not a free variable of the model: write it in "
            f"terms of {listed(model.names)}."
        )
    raise unknown_name(name, model.names, who)


def unknown_name(name: Any, known: Sequence[str], who: str) -> InputError:
    close = get_close_matches(str(name), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(known)}."
    return InputError(f"{who} names {name!r}, which is not in the model: {hint}")


def listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last
