"""A variable's full conditional, read off the terms of the log joint that hold it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from conjugant.derivation import families
from conjugant.derivation.calculus import degree, monomials
from conjugant.derivation.conditionals.base import (
    INFINITY,
    Conditional,
    NoFormula,
    Parameter,
    Shares,
)
from conjugant.derivation.conditionals.labels import label_conditional
from conjugant.derivation.conditionals.normal import normal_conditional
from conjugant.derivation.conditionals.statistics import by_statistics, statistics_of
from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    call,
    delta,
    indices,
    terms,
)
from conjugant.derivation.joint import Joint, prior_of
from conjugant.derivation.sums import assign, extreme, substitute, total

__all__ = ["Conditional", "NoFormula", "Parameter", "Shares", "conditional"]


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
    found = label_conditional(joint, x, held) if x.labels else _continuous(joint, x, held, apart)
    return replace(found, terms=held)


def _continuous(joint: Joint, x: Symbol, held: Shares, apart: int | None) -> Conditional:
    at = indices(x.axes)
    held, ends = _without_bounds(x, at, held)
    if x.support in ("real", "positive", "unit"):
        if max((degree(term, [x.name]) for term in held.values()), default=0) == 2:
            return normal_conditional(joint, x, held, at, ends, apart)
        logged = {t: assign(e, x, lambda *i: call("exp", x(*i))) for t, e in held.items()}
        if x.support == "positive" and not ends and degree(add(*logged.values()), [x.name]) == 2:
            own = prior_of(x.name)
            logged[own] = logged.get(own, ZERO) + total(x(*at), *at)
            found = normal_conditional(joint, x, logged, at, None)
            if found.family is families.NORMAL:
                return replace(found, family=families.LOGNORMAL)
    return by_statistics(x, at, statistics_of(joint, x, at, held), ends)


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
