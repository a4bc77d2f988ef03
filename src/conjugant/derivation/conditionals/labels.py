"""Conditionals of variables with finitely many values, by putting in each value."""

import math
from collections.abc import Sequence

from conjugant.core import limits
from conjugant.derivation import families
from conjugant.derivation.conditionals.base import (
    Conditional,
    NoFormula,
    Parameter,
    Shares,
)
from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    call,
    delta,
    index,
    indices,
    mul,
    partition,
    terms,
)
from conjugant.derivation.joint import Joint
from conjugant.derivation.notation import lowered
from conjugant.derivation.sums import assign, opened, substitute, total


def label_conditional(joint: Joint, x: Symbol, held: Shares) -> Conditional:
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
