"""Read what a user gives as a claim into a `Density`."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from conjugant.core.arrays import Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.densities.factors import Density, Factor, listed, unknown_name
from conjugant.densities.fit import FitDensity, Joint, is_posterior
from conjugant.densities.sources import as_distribution, is_distribution

_EVERYTHING = "point"
"""A parameter of this name is given all the variables, whose names need not be identifiers."""


def read_density(claim: Any, model: Model) -> Density:
    """The claim as factors, in an order in which each can be drawn."""
    claim = model.adopt(claim)
    if is_posterior(claim):
        for name in claim.variables:
            require_free(name, model, "The fit")
        block = Factor.over(model, claim.variables)
        factor = replace(block, source=Joint(claim, block.shape, block))
        return FitDensity((factor,), tuple(n for n in model.names if n not in block.names))
    if len(model.names) == 1 and is_distribution(_owner(claim)):
        claim = {model.names[0]: claim}
    if callable(claim) and not is_distribution(claim):
        function, names = by_name(claim, model, "The claim's function", model.names)
        for name in set(arguments(claim)) - set(model.data_names) - {_EVERYTHING}:
            # A density of a Deterministic or of its parent? Only a key can say.
            require_free(name, model, "The claim's function")
        if not names and arguments(claim):
            return read_density(function({}), model)
        factors = [plain_factor(model, names, function)]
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
            f"The claim is circular: {loop}; give the steps of a Gibbs sampler to claims.Sweep."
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
        bare, label = Factor.over(model, block), listed(block)
        if is_distribution(source) or not callable(source):
            as_distribution(source, (), label)
            factors.append(replace(bare, source=source))
        else:
            earlier = [name for name in model.names if name not in later]
            function, names = by_name(source, model, f"The claim for {label}", earlier)
            parents = tuple(name for name in names if name not in block)
            if len(parents) < len(names):
                factors.append(plain_factor(model, block, function, parents))
            else:
                factors.append(replace(bare, source=function, parents=parents))
        later = later[len(block) :]
    return factors


def plain_factor(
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

    return Factor.over(model, names).part(names, log_density, parents)


def by_name(
    function: Callable[..., Any],
    model: Model,
    who: str,
    everything: Sequence[str],
    letters: Collection[str] = (),
) -> tuple[Callable[..., Any], list[str]]:
    """`function` as one of a point, and the variables it reads. Defaults are left as they are.

    It may also take data and Deterministics, and the `letters` of a key, which are passed on.
    """
    keywords = any(p.kind == p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())
    named = [name for name in arguments(function) if name not in letters]
    whole = _EVERYTHING in named and _EVERYTHING not in model.names
    if whole:
        named.remove(_EVERYTHING)
    formulas = {n: found for n in named if n not in model.names and (found := model.formula(n))}
    named = [name for name in named if name not in formulas]
    for name in named:
        require_free(name, model, who)
    names = list(dict.fromkeys([*named, *everything])) if whole or keywords else named

    data = {name: found.value({}) for name, found in formulas.items() if not found.parents}
    taken = set(letters) if keywords else set(letters) & set(arguments(function))

    def call(point: Point, **subscripts: int) -> Any:
        # Copies, since the function may write to its arguments.
        values: dict[str, Any] = {
            n: point[n].astype(int if n in model.discrete else float)[()] for n in names
        }
        if whole:
            values = {_EVERYTHING: values} | {name: values[name] for name in named}
        for name, found in formulas.items():
            values[name] = (data[name] if name in data else found.value(point)).copy()[()]
        try:
            return function(**values, **{letter: subscripts[letter] for letter in taken})
        except FAILURES:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{who} raised {type(error).__name__}: {cause}") from error

    parents = [parent for found in formulas.values() for parent in found.parents]
    return call, list(dict.fromkeys([*names, *parents]))


def arguments(claim: Any) -> list[str]:
    """The names that a function takes, or that any function in a dict does."""
    if isinstance(claim, Mapping):
        return list(dict.fromkeys(name for source in claim.values() for name in arguments(source)))
    if not callable(claim) or is_distribution(_owner(claim)):
        return []
    every = inspect.signature(claim).parameters.values()
    many = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [p.name for p in every if p.default is p.empty and p.kind not in many]


def require_free(name: Any, model: Model, who: str) -> None:
    if name in model.names:
        return
    if name in model.other_names:
        raise InputError(
            f"{who} names {name!r}, which is not a free variable of the model: write it in "
            f"terms of {listed(model.names)}."
        )
    raise unknown_name(name, model.names, who)
