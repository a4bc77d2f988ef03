"""A variable's full conditional, read off the terms of the log joint that hold it."""

from dataclasses import replace

from conjugant.derivation import families
from conjugant.derivation.calculus import degree
from conjugant.derivation.conditionals.base import Conditional, NoFormula, Parameter, Shares
from conjugant.derivation.conditionals.bounds import without_bounds
from conjugant.derivation.conditionals.labels import label_conditional
from conjugant.derivation.conditionals.normal import normal_conditional
from conjugant.derivation.conditionals.statistics import by_statistics, statistics_of
from conjugant.derivation.expressions import ZERO, Symbol, add, call, indices
from conjugant.derivation.joint import Joint, prior_of
from conjugant.derivation.sums import assign, total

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
    held, ends = without_bounds(x, at, held)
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
