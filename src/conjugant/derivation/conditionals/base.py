"""A derived distribution: its family, and its parameters as formulas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.derivation import families, gig
from conjugant.derivation.code import compiled
from conjugant.derivation.distributions import Categorical, restricted
from conjugant.derivation.expressions import Expr, Symbol, add
from conjugant.derivation.families import Family
from conjugant.derivation.notation import lowered

type Shares = Mapping[str, Expr]
"""What each of the model's terms adds to a parameter."""

INFINITY = Expr("infinity")


class NoFormula(Exception):
    """Why a variable has no named conditional, as a sentence."""


@dataclass(frozen=True)
class Parameter:
    """The sum of `shares`, with `event` indices besides those of independent entries."""

    shares: Shares
    event: tuple[Expr, ...] = ()

    @classmethod
    def of(cls, value: Expr, event: Sequence[Expr] = ()) -> "Parameter":
        """One that is no sum over terms."""
        return cls({"": value}, tuple(event))

    @cached_property
    def value(self) -> Expr:
        return add(*self.shares.values())


@dataclass(frozen=True, eq=False)
class Conditional:
    """The distribution of `variables` given the rest. More than one is a stacked normal vector.

    Attributes:
        at: the indices of independent entries or rows.
        power: it is this power of the variable that belongs to the family.
        one_at_a_time: it is that of each entry given the others.
    """

    variables: tuple[Symbol, ...]
    family: Family
    parameters: Mapping[str, Parameter]
    at: tuple[Expr, ...] = ()
    power: Fraction = Fraction(1)
    one_at_a_time: bool = False
    terms: Shares = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(x.name for x in self.variables)

    @cached_property
    def given(self) -> set[str]:
        return set().union(*(formula.needs for formula in self.formulas.values()))

    @cached_property
    def formulas(self) -> dict[str, Expr]:
        """Each parameter as it is typeset and evaluated."""
        return {name: self.formula(p.value, p.event) for name, p in self.parameters.items()}

    def formula(self, value: Expr, event: tuple[Expr, ...]) -> Expr:
        whole = not self.at and self.family is not families.CATEGORICAL
        return lowered(value, self.at + event, matrix=whole)

    @cached_property
    def _evaluate(self) -> Callable[[Mapping[str, Any]], list[Array]]:
        return compiled(list(self.formulas.values()))

    def values(self, point: Mapping[str, Any]) -> dict[str, Array]:
        return dict(zip(self.formulas, self._evaluate(point), strict=True))

    def distribution(self, point: Mapping[str, Any]) -> Any:
        """SciPy's, or a list of them for independent rows."""
        values, family = self.values(point), self.family
        own = [values.pop(name) for name in family.parameters]
        if family is families.CATEGORICAL:
            return Categorical(own[0], self.variables[0].offset or 0)
        if values or self.power != 1:
            ends = values.get("lower", 0.0), values.get("upper", np.inf)
            cut = restricted(_maker(family), family.arguments, len(own))
            return cut(*own, float(self.power), *ends)
        entrywise = not any(parameter.event for parameter in self.parameters.values())
        return _rows(family, own, 0 if entrywise else len(self.at))


def _maker(family: Family) -> Any:
    return gig.geninvgauss if family is families.GIG else family.scipy


def _rows(family: Family, values: Sequence[Array], depth: int) -> Any:
    if depth:
        return [_rows(family, row, depth - 1) for row in zip(*values, strict=True)]
    return _maker(family)(**family.arguments(*values))
