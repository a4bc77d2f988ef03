"""The ends of a variable's conditional, from the indicators among its terms."""

from collections.abc import Sequence
from functools import partial, reduce

from conjugant.derivation.calculus import monomials
from conjugant.derivation.conditionals.base import INFINITY, Parameter, Shares
from conjugant.derivation.expressions import ZERO, Expr, Symbol, call, delta, partition, terms
from conjugant.derivation.sums import extreme, substitute

_ENDS = {"lower": (-INFINITY, "max", "maximum"), "upper": (INFINITY, "min", "minimum")}
"""Each end where there is none, and how the tightest is found over an index and of two."""


def without_bounds(
    x: Symbol, at: Sequence[Expr], held: Shares
) -> tuple[dict[str, Expr], dict[str, Parameter]]:
    """The terms without their indicators of x ≥ lower and x ≤ upper, and the tightest of each."""
    found, rest = list[dict[str, Expr]](), dict[str, Expr]()
    for label, term in held.items():
        rest[label] = ZERO
        for part in terms(term):
            found.append(_bounds(x, at, part))
            rest[label] += ZERO if found[-1] else part
    return rest, {
        end: Parameter.of(reduce(partial(call, tighter), limits))
        for end, (_, _, tighter) in _ENDS.items()
        if (limits := [each[end] for each in found if end in each])
    }


def _bounds(x: Symbol, at: Sequence[Expr], part: Expr) -> dict[str, Expr]:
    """If the term only asks on which side of one value an entry lies, the ends that it sets."""
    if x.name not in part.needs or not any(e.op == "require" for e in part.walk()):
        return {}
    monomial, *others = monomials(part, x.name)
    if others or monomial.statistic.op != "require":
        return {}
    (test,), cuts = monomial.statistic.args, set[tuple[Expr, Expr]]()
    sides: dict[str, dict[Expr, Expr]] = {"lower": {}, "upper": {}}
    for e in (e for e in test.walk() if e.op in ("less", "at_most") and x.name in e.needs):
        on_the_right = x.name in e.args[1].needs
        entry, scale = partition(e.args[on_the_right], lambda factor: x.name in factor.needs)
        cuts.add((entry, e.args[not on_the_right] / scale))
        rising = call("less", ZERO, scale) if on_the_right else call("less", scale, ZERO)
        sides["lower"][e], sides["upper"][e] = 1 - rising, rising
    allowed = {end: substitute(test, beyond) for end, beyond in sides.items()}
    if len(cuts) != 1:
        return {}
    ((entry, cut),) = cuts
    if entry.op != "entry" or any(x.name in e.needs for e in (cut, *allowed.values(), *entry.args)):
        return {}
    ends = {}
    for end, (endless, tightest, _) in _ENDS.items():
        limit, over = call("where", allowed[end], endless, cut), list(monomial.bound)
        if limit != endless:
            for place, j in zip(entry.args, at, strict=True):
                if place in over:
                    limit = substitute(limit, {place: j})
                    over.remove(place)
                else:
                    limit = call("where", delta(place, j), limit, endless)
            ends[end] = extreme(tightest, limit, *over)
    return ends
