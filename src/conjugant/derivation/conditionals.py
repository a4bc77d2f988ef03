"""A variable's full conditional, read off the statistics of it that the log joint holds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

import numpy as np

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.derivation import families
from conjugant.derivation.calculus import Monomial, degree, derivative, monomials
from conjugant.derivation.code import compiled
from conjugant.derivation.distributions import Categorical, restricted
from conjugant.derivation.expressions import (
    HALF,
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    assign,
    call,
    delta,
    extreme,
    factored,
    in_order,
    index,
    indices,
    log,
    mul,
    on_diagonal,
    opened,
    partition,
    substitute,
    terms,
    total,
)
from conjugant.derivation.families import Family
from conjugant.derivation.joint import Joint, prior_of
from conjugant.derivation.notation import lowered
from conjugant.derivation.printing import Printer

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
            cut = restricted(family.scipy, family.arguments, len(own))
            return cut(*own, float(self.power), *ends)
        entrywise = not any(parameter.event for parameter in self.parameters.values())
        return _rows(family, own, 0 if entrywise else len(self.at))


def _rows(family: Family, values: Sequence[Array], depth: int) -> Any:
    if depth:
        return [_rows(family, row, depth - 1) for row in zip(*values, strict=True)]
    return family.scipy(**family.arguments(*values))


def conditional(joint: Joint, name: str, apart: int | None = None) -> Conditional:
    """`apart` is the most leading axes of a normal variable to treat as independent."""
    x, held = joint.variables[name], joint.holding(name)
    for label, term in held.items():
        for part in term.walk():
            if part.op == "entry" and part.tag.kind == "opaque" and name in part.tag.needs:
                raise NoFormula(f"Conjugant cannot read {part.tag.about}, in {label}.")
            if part.op == "entry" and part.tag.kind == "defined" and name in part.tag.needs:
                raise NoFormula(f"It is inside {part.tag.about}.")
    if x.support == "other":
        raise NoFormula(f"No family is known on its support: {x.about}.")
    found = _labels(joint, x, held) if x.labels else _continuous(joint, x, held, apart)
    return replace(found, terms=held)


def _continuous(joint: Joint, x: Symbol, held: Shares, apart: int | None) -> Conditional:
    at = indices(x.axes)
    held, ends = _without_bounds(x, at, held)
    if x.support in ("real", "positive", "unit"):
        if max((degree(term, [x.name]) for term in held.values()), default=0) == 2:
            return _normal(joint, x, held, at, ends, apart)
        logged = {t: assign(e, x, lambda *i: call("exp", x(*i))) for t, e in held.items()}
        if x.support == "positive" and not ends and degree(add(*logged.values()), [x.name]) == 2:
            own = prior_of(x.name)
            logged[own] = logged.get(own, ZERO) + total(x(*at), *at)
            found = _normal(joint, x, logged, at, None)
            if found.family is families.NORMAL:
                return replace(found, family=families.LOGNORMAL)
    return _by_statistics(x, at, _statistics(joint, x, at, held), ends)


def _without_bounds(
    x: Symbol, at: Sequence[Expr], held: Shares
) -> tuple[dict[str, Expr], dict[str, Parameter]]:
    """The terms without their indicators of x ≥ lower and x ≤ upper, and the tightest of each."""
    found, rest = dict[str, list[Expr]](), dict[str, Expr]()
    for label, term in held.items():
        rest[label] = ZERO
        for part in terms(term):
            bound = _bound(x, at, part)
            if bound:
                found.setdefault(bound[0], []).append(bound[1])
            else:
                rest[label] += part
    tightest = {"lower": "maximum", "upper": "minimum"}
    return rest, {
        end: Parameter.of(reduce(lambda a, b, f=function: call(f, a, b), found[end]))  # type: ignore[misc]
        for end, function in tightest.items()
        if end in found
    }


def _bound(x: Symbol, at: Sequence[Expr], part: Expr) -> tuple[str, Expr] | None:
    if x.name not in part.needs or not any(e.op == "require" for e in part.walk()):
        return None
    (monomial, *others), ends = monomials(part, x.name), ("upper", "lower")
    test = monomial.statistic.args[0] if monomial.statistic.op == "require" else ONE
    if others or test.op not in ("less", "at_most"):
        return None
    for end, own, other in zip(ends, test.args, test.args[::-1], strict=True):
        if own.op == "entry" and own.tag is x and x.name not in other.needs:
            limit, over = other, list(monomial.bound)
            for place, j in zip(own.args, at, strict=True):
                if place in over:
                    limit = substitute(limit, {place: j})
                    over.remove(place)
                else:
                    limit = call(
                        "where", delta(place, j), limit, INFINITY * (1 - 2 * ends.index(end))
                    )
            return end, extreme("max" if end == "lower" else "min", limit, *over)
    return None


def slopes(
    joint: Joint, held: Shares, x: Symbol, at: Sequence[Expr], earlier: Sequence[Expr] = ()
) -> dict[str, Expr]:
    """Each term's derivative. A sum of several columns is gathered into a design matrix.

    Args:
        earlier: the indices of a derivative that has been taken already.
    """

    def gather(slope: Expr) -> Expr:
        sums, rest = partition(factored(slope), lambda f: f.op == "add" and f.free & set(at))
        rows = [i for i in in_order(sums.free) if i not in at]
        if not rows or sums.free.intersection(earlier):
            return slope
        columns = [i for i in at if i in sums.free]
        about = f"how much each entry of {x.name} adds to each row"
        return rest * joint.name(("Z", "A", "B"), sums, rows + columns, about)

    return {label: derivative(term, x, at, gather) for label, term in held.items()}


def precision_shares(
    joint: Joint, held: Shares, x: Symbol, rows: Sequence[Expr], y: Symbol, columns: Sequence[Expr]
) -> dict[str, Expr]:
    second = slopes(joint, slopes(joint, held, x, rows), y, columns, rows)
    return {label: -share for label, share in second.items()}


def at_zero(held: Shares, variables: Sequence[Symbol]) -> dict[str, Expr]:
    for x in variables:
        held = {label: assign(e, x, lambda *_: ZERO) for label, e in held.items()}
    return dict(held)


def _normal(
    joint: Joint,
    x: Symbol,
    held: Shares,
    at: tuple[Expr, ...],
    ends: Mapping[str, Parameter] | None,
    most: int | None = None,
) -> Conditional:
    """`ends` is None for the log of a positive variable, which has none."""
    other = indices(x.axes)
    precision = precision_shares(joint, held, x, at, x, other)
    apart = 0
    while apart < len(at[:most]) and all(
        on_diagonal(e, at[apart], other[apart]) for e in precision.values()
    ):
        apart += 1
    same = dict(zip(other[:apart], at, strict=False))
    event = at[apart:]
    parameters = {
        "precision": Parameter(
            {label: substitute(e, same) for label, e in precision.items()}, event + other[apart:]
        ),
        "shift": Parameter(at_zero(slopes(joint, held, x, at), [x]), event),
    }
    family = families.MULTIVARIATE_NORMAL if event else families.NORMAL
    if (size := math.prod(x.shape[apart:])) > limits.DERIVED_ENTRIES.most:
        raise NoFormula(
            f"It is normal in {size:,} coupled entries, over the limit of "
            f"{limits.DERIVED_ENTRIES.most:,}."
        )
    if ends is not None and (ends or x.support != "real"):
        if event:
            raise NoFormula("It is a normal with coupled entries, cut off at a bound.")
        family = families.TRUNCATED_NORMAL
        parameters["lower"] = Parameter.of(-INFINITY if x.support == "real" else ZERO)
        parameters["upper"] = Parameter.of(ONE if x.support == "unit" else INFINITY)
        parameters |= ends
    return Conditional((x,), family, parameters, at[:apart])


def statistic_of(monomial: Monomial, x: Symbol) -> tuple[str | Fraction, Sequence[Expr]] | None:
    """Its name, or its exponent if it is a power, and the entry of x that it is a function of."""
    statistic = monomial.statistic
    if statistic.op == "logdet":
        body, pair = opened(statistic)
        whole = body.op == "entry" and body.tag is x and body.args[-2:] == pair
        return ("logdet", body.args[:-2]) if whole else None
    entry = next(e for e in statistic.walk() if e.op == "entry" and x.name in e.needs)
    known: dict[Expr, str | Fraction] = {
        entry: Fraction(1),
        log(entry): "log",
        log(1 - entry): "log1m",
        call("lgamma", entry + 1): "factorial",
    }
    if statistic.op == "pow" and statistic.args[0] == entry:
        known[statistic] = statistic.tag
    plain = entry.tag is x and not any(x.name in i.needs for i in entry.args)
    return (known[statistic], entry.args) if plain and statistic in known else None


def _statistics(
    joint: Joint, x: Symbol, at: Sequence[Expr], held: Shares
) -> dict[str | Fraction, dict[str, Expr]]:
    """What each statistic of the entry `at` is multiplied by, term by term."""
    found: dict[str | Fraction, dict[str, Expr]] = {}
    for label, term in held.items():
        for monomial in monomials(term, x.name):
            if x.name not in monomial.statistic.needs:
                continue
            if not (known := statistic_of(monomial, x)):
                text = Printer(taken=joint.names.used)(lowered(monomial.statistic))
                raise NoFormula(f"No named family has the term {text}, which comes from {label}.")
            shares = found.setdefault(known[0], {})
            shares[label] = shares.get(label, ZERO) + monomial.share(known[1], at)
    return {key: shares for key, shares in found.items() if add(*shares.values()) != ZERO}


def _by_statistics(
    x: Symbol,
    at: tuple[Expr, ...],
    found: Mapping[str | Fraction, Shares],
    ends: Mapping[str, Parameter],
) -> Conditional:
    def parameter(key: Any, times: Any, plus: Expr = ZERO, event: Sequence[Expr] = ()) -> Parameter:
        """(coefficient + plus) times a number. What is added undoes the prior's own -1."""
        own = prior_of(x.name)
        shares = {own: ZERO} | dict(found.get(key, {}))
        shares[own] += plus
        return Parameter({t: add(e * times) for t, e in shares.items()}, tuple(event))

    def made(family: Family, *own: Parameter, rank: int = 0, power: Any = 1) -> Conditional:
        parameters = dict(zip(family.parameters, own, strict=False)) | dict(ends)
        if x.support == "unit" and family is not families.BETA:
            parameters.setdefault("upper", Parameter.of(ONE))
        return Conditional((x,), family, parameters, at[: len(at) - rank], Fraction(power))

    keys = set(found)
    powers = sorted(key for key in keys if isinstance(key, Fraction))
    if x.support == "simplex" and keys <= {"log"} and not ends:
        return made(families.DIRICHLET, parameter("log", 1, ONE, at[-1:]), rank=1)
    if x.support == "matrix" and keys <= {"logdet", 1} and not ends:
        dof = parameter("logdet", 2, (x.axes[-1]() + 1) / 2)
        return made(families.WISHART, dof, parameter(1, -2, event=at[-2:]), rank=2)
    counted = parameter("factorial", -1).value == ONE
    if x.support == "integer" and counted and keys <= {"factorial", 1} and not ends:
        return made(families.POISSON, Parameter.of(call("exp", parameter(1, 1).value)))
    if x.support == "unit" and keys <= {"log", "log1m"}:
        return made(families.BETA, parameter("log", 1, ONE), parameter("log1m", 1, ONE))
    if x.support in ("real", "positive") and not keys and len(ends) == 2:
        return made(families.UNIFORM)
    if x.support == "positive" and keys == {"log"} and set(ends) == {"lower"}:
        return made(families.PARETO, parameter("log", -1, ONE))
    if x.support in ("positive", "unit") and keys <= {"log", *powers}:
        if len(powers) == 1:
            (q,) = powers
            family = families.GAMMA if q > 0 else families.INVERSE_GAMMA
            return made(family, parameter("log", 1 / q, ONE), parameter(q, -1), power=abs(q))
        if len(powers) == 2 and not sum(powers):
            q = powers[1]
            p, a, b = parameter("log", 1 / q, ONE), parameter(q, -2), parameter(-q, -2)
            if p.value.is_number and abs(p.value.tag) == HALF:
                a, b, q = (b, a, -q) if p.value.tag > 0 else (a, b, q)
                mean = Parameter.of(Expr("pow", (b.value / a.value,), HALF))
                return made(families.INVERSE_GAUSSIAN, mean, b, power=q)
            return made(families.GIG, p, a, b, power=q)
    raise NoFormula(_together(x, found))


def _together(x: Symbol, found: Mapping[str | Fraction, Shares]) -> str:
    forms = {"log": "log({})", "log1m": "log(1 - {})", "factorial": "log({}!)", "logdet": "log|{}|"}
    parts = [
        (forms[key].format(x.name) if isinstance(key, str) else Printer()(x() ** key))
        + f" (from {' and '.join(shares)})"
        for key, shares in found.items()
    ]
    if not parts:
        return "Nothing in the model depends on it, so its conditional is flat and improper."
    return f"No named family on its support has just these terms: {'; '.join(parts)}."


def _labels(joint: Joint, x: Symbol, held: Shares) -> Conditional:
    assert x.labels is not None
    at, k = indices(x.axes), index(x.labels)
    value = k + (x.offset or 0)
    try:
        shares = {label: label_weight(term, x, at, value) for label, term in held.items()}
        coupled = False
    except NoFormula:
        if math.prod(x.shape) > limits.COUPLED_LABELS.most:
            raise NoFormula(
                f"Its entries are coupled, and there are over {limits.COUPLED_LABELS.most} of them."
            ) from None
        place = indices(x.axes)
        entry = call("where", mul(*map(delta, place, at)), value, x(*place))
        about = f"{x.name} with one entry set to each value in turn"
        formula = lowered(entry, (*at, k, *place), matrix=False)
        trial = joint.define([f"{x.name}_new"], formula, (*x.axes, x.labels, *x.axes), about)
        shares = {t: assign(e, x, lambda *i: trial(*at, k, *i)) for t, e in held.items()}
        coupled = True
    varying = {t: add(*(part for part in terms(e) if k in part.free)) for t, e in shares.items()}
    parameters = {"log weight": Parameter(varying, (k,))}
    return Conditional((x,), families.CATEGORICAL, parameters, at, one_at_a_time=coupled)


def label_weight(e: Expr, x: Symbol, at: Sequence[Expr], value: Expr) -> Expr:
    """The part of `e` that holds the entry `at` of x, with that entry set to `value`."""
    if x.name not in e.needs:
        return ZERO
    if e.op == "add":
        return add(*(label_weight(term, x, at, value) for term in e.args))
    entry, *others = {part for part in e.walk() if part.op == "entry" and part.tag is x}
    if not others and entry.free <= e.free:
        return mul(substitute(e, {entry: value}), *map(delta, entry.args, at))
    if e.op == "sum":
        body, bound = opened(e)
        return total(label_weight(body, x, at, value), *bound)
    holding, rest = partition(e, lambda factor: x.name in factor.needs)
    if rest == ONE:
        raise NoFormula("Its entries are coupled.")
    return rest * label_weight(holding, x, at, value)
