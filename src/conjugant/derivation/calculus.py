"""Derivatives, and expansion into the sufficient statistics of one variable."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    delta,
    factored,
    is_binary,
    mul,
    partition,
    terms,
)
from conjugant.derivation.sums import opened, rebuilt, substitute, total


def degree(e: Expr, names: Collection[str]) -> float:
    """As a polynomial in these variables together. Infinite if it is no polynomial."""
    if e.needs.isdisjoint(names):
        return 0
    degrees = [degree(arg, names) for arg in e.args]
    match e.op:
        case "entry" if e.tag.kind == "variable" and not any(degrees):
            return 1
        case "add" | "sum":
            return max(degrees)
        case "mul":
            return sum(degrees)
        case "pow" if e.tag > 0 and e.tag.denominator == 1:
            return degrees[0] * int(e.tag)
    return math.inf


def derivative(
    e: Expr, x: Symbol, at: Sequence[Expr], gather: Callable[[Expr], Expr] = lambda slope: slope
) -> Expr:
    """Of a polynomial in `x`, by its entry `at`. No product is multiplied out.

    `gather` may give a name to the slope of a linear factor.
    """

    def of_factor(factor: Expr) -> Expr:
        slope = derivative(factor, x, at, gather)
        return slope if x.name in slope.needs else gather(slope)

    if x.name not in e.needs:
        return ZERO
    match e.op:
        case "entry":
            return mul(*map(delta, e.args, at))
        case "add":
            return add(*(derivative(term, x, at, gather) for term in e.args))
        case "sum":
            body, bound = opened(e)
            slope = derivative(body, x, at, gather)
            # The halves of a quadratic form's slope are kept apart, to be seen to be equal.
            if body.op == "mul" and sum(x.name in factor.needs for factor in body.args) > 1:
                return add(*(total(half, *bound) for half in terms(slope)))
            return total(slope, *bound)
        case "pow":
            return of_factor(e.args[0]) * e.args[0] ** (int(e.tag) - 1) * int(e.tag)
    return add(*(mul(*e.args[:k], of_factor(f), *e.args[k + 1 :]) for k, f in enumerate(e.args)))


@dataclass(frozen=True)
class Monomial:
    """The sum over `bound` of `weight`, which is free of a variable, times a `statistic` of it."""

    bound: tuple[Expr, ...]
    weight: Expr
    statistic: Expr

    def share(self, entry: Sequence[Expr], at: Sequence[Expr]) -> Expr:
        """What the statistic of the entry `at` is multiplied by, if this one is of `entry`."""
        return total(mul(self.weight, *map(delta, entry, at)), *self.bound)


def monomials(e: Expr, name: str) -> list[Monomial]:
    """Only what holds the variable is expanded, so (y - X w)² stays whole beside a precision."""
    if name not in e.needs:
        return [] if e == ZERO else [Monomial((), e, ONE)]
    if e.op == "add":
        rest = add(*(term for term in e.args if name not in term.needs))
        parts = [*(term for term in e.args if name in term.needs), rest]
        return [monomial for part in parts for monomial in monomials(part, name)]
    if e.op == "sum":
        body, bound = opened(e)
        return [Monomial(bound + m.bound, m.weight, m.statistic) for m in monomials(body, name)]
    if e.op == "mul" or (e.op == "pow" and e.tag == 2 and e.args[0].op in ("add", "sum")):
        held = e.args if e.op == "mul" else e.args * 2
        return [
            Monomial(
                sum((m.bound for m in chosen), ()),
                mul(*(m.weight for m in chosen)),
                mul(*(m.statistic for m in chosen)),
            )
            for chosen in product(*(monomials(factor, name) for factor in held))
        ]
    if e.op in ("log", "pow"):
        if (simpler := rebuilt(e, lambda arg: _shared_out(arg, name))) != e:
            return monomials(simpler, name)
        if cases := _cases(e, name):
            return monomials(add(*cases), name)
    return [Monomial((), ONE, e)]


def _shared_out(e: Expr, name: str) -> Expr:
    """a x + b x as (a + b) x."""
    holding = partition(simpler := factored(e), lambda factor: name in factor.needs)[0]
    return e if any(part.op == "add" for part in holding.walk()) else simpler


def _cases(e: Expr, name: str) -> list[Expr]:
    """f(c a + (1 - c) b) as c f(a) and (1 - c) f(b), where c is a switch."""
    switches = [part for part in _switches(e) if name not in part.needs]
    if not switches:
        return []
    first = switches[0]
    if first.op == "delta" and first.args[1].is_number:
        label = first.args[0]
        choices = dict.fromkeys(s for s in switches if s.op == "delta" and s.args[0] == label)
        if len(choices) > 1:
            return [choice * substitute(e, {label: choice.args[1]}) for choice in choices]
    return [first * substitute(e, {first: ONE}), (1 - first) * substitute(e, {first: ZERO})]


def _switches(e: Expr) -> Iterator[Expr]:
    if e.op != "add" and is_binary(e):
        yield e
    elif e.op in ("add", "mul", "pow", "log"):
        for arg in e.args:
            yield from _switches(arg)
