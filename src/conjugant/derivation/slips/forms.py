"""Other ways in which textbooks write a derived formula. A slip is made in one of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from conjugant.derivation import families
from conjugant.derivation.calculus import monomials
from conjugant.derivation.collapse import Step, collapse
from conjugant.derivation.conditionals import Conditional, NoFormula, Parameter, conditional
from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    call,
    delta,
    factors,
    in_order,
    indices,
    partition,
    terms,
)
from conjugant.derivation.joint import Joint, prior_of
from conjugant.derivation.notation import lowered
from conjugant.derivation.sums import assign, inverse, on_diagonal, substitute, total

type Shares = Mapping[str, Expr]

_SQUARE, _GAP = "completing the square", "the gap between the estimate and the prior mean"


@dataclass(frozen=True)
class Estimate:
    """A normal variable's least-squares value, as a sample mean is.

    Attributes:
        weight: the data's share of the precision, if that is one number.
    """

    value: Symbol
    weight: Expr | None


def least_squares(joint: Joint, name: str) -> Estimate | None:
    """From every term but the variable's own prior."""
    try:
        found = conditional(joint, name)
    except NoFormula:
        return None
    if found.family not in families.GAUSSIAN or len(found.parameters["shift"].event) > 1:
        return None

    unit = partial(_at_unit_scale, joint)
    precision, shift = found.parameters.values()
    (data, linear), prior = (
        [unit(p.value - p.shares.get(prior_of(name), ZERO)) for p in (precision, shift)],
        unit(precision.shares.get(prior_of(name), ZERO)),
    )
    if data == ZERO:
        return None
    pair = precision.event
    if pair and on_diagonal(data, *pair) and on_diagonal(prior, *pair):
        data, prior, pair = *(substitute(e, {pair[1]: pair[0]}) for e in (data, prior)), ()
    if pair:
        (k,) = indices([pair[0].size])
        value = total(
            inverse(data, pair[0], pair[1], pair[0], k) * substitute(linear, {pair[0]: k}), k
        )
    else:
        value = linear / data
    at, about = found.at + shift.event, f"the least-squares estimate of {name}"
    formula = lowered(value, at, matrix=not found.at)
    symbol = joint.define([f"{name}_ls"], formula, [i.size for i in at], about)
    weight = data / (data + prior)
    return Estimate(symbol, None if pair or weight.free else weight)


def _at_unit_scale(joint: Joint, e: Expr) -> Expr:
    for v in joint.variables.values():
        if v.support == "matrix" or (v.support == "positive" and not v.axes):
            e = assign(e, v, lambda *at: delta(*at[-2:]) if at else ONE)
    return e


def other_forms(
    joint: Joint, parameters: Mapping[str, Parameter], steps: Sequence[Step]
) -> Iterator[dict[str, Parameter]]:
    """Where `steps` have integrated one normal variable out of `joint`, and left its squares."""
    if len(steps) != 1 or not (mean := steps[0].mean) or len(steps[0].factor.names) > 1:
        return
    for name, parameter in parameters.items():
        if _holds(parameter.value, mean) and "" not in parameter.shares:
            for shares in _squares(joint, parameter, steps[0], mean):
                yield {**parameters, name: Parameter(shares, parameter.event)}


def _squares(joint: Joint, parameter: Parameter, step: Step, mean: Symbol) -> Iterator[Shares]:
    (name,), precision = step.factor.names, step.unit_precision
    assert precision is not None
    shares, own = parameter.shares, prior_of(name)
    if estimate := least_squares(joint, name):
        moved = {source: assign(e, mean, estimate.value) for source, e in shares.items()}
        prior = add(*(t for t in terms(moved.get(own, ZERO)) if _holds(t, estimate.value)))
        moved[own] = moved.get(own, ZERO) - prior
        if estimate.weight:
            gap = prior * estimate.weight
        else:
            rest = parameter.value - add(*moved.values())
            gap = joint.name(["gap"], rest, in_order(rest.free), _GAP)
        yield moved | {_GAP: gap}
    plain = {source: assign(e, mean, lambda *_: ZERO) for source, e in shares.items()}
    if parameter.event:
        j, k = parameter.event
        yield plain | {_SQUARE: -precision(j, j) * mean(j) * mean(k)}
    elif not parameter.value.free:
        rows = indices(mean.axes)
        columns = indices(precision.axes[len(rows) :])
        other = rows[: len(rows) - len(columns)] + columns
        square = mean(*rows) * precision(*rows, *columns) * mean(*other)
        yield plain | {_SQUARE: -total(square, *rows, *columns) / 2}


def _holds(e: Expr, symbol: Symbol) -> bool:
    return any(part.tag is symbol for part in e.walk())


def as_written(parameter: Parameter) -> Parameter:
    """With terms that read alike made one, as the two halves of a quadratic form's slope do."""

    def merged(share: Expr) -> Expr:
        first: dict[Expr, Expr] = {}
        return add(*(first.setdefault(lowered(t, parameter.event), t) for t in terms(share)))

    return Parameter({source: merged(e) for source, e in parameter.shares.items()}, parameter.event)


def as_ridge(parameters: Mapping[str, Parameter], name: str) -> Iterator[dict[str, Parameter]]:
    """A normal's precision with the noise taken out, so that the prior's part is a ratio."""
    precision, own = parameters["precision"], prior_of(name)
    data = precision.value - precision.shares.get(own, ZERO)
    noise = partition(data, lambda f: not f.free and f.op != "sum" and f.tag not in _sizes(data))[0]
    if data.op == "mul" and noise != ONE and own in precision.shares:
        inside = data / noise + precision.shares[own] / noise
        yield {**parameters, "precision": Parameter({"": noise * inside}, precision.event)}


def _sizes(e: Expr) -> list[Symbol]:
    return [part.tag for part in factors(e) if part.op == "entry" and part.tag.kind == "size"]


def multiplied_out(shares: Shares, name: str) -> Iterator[dict[str, Expr]]:
    """A log density as a sum of the variable's statistics, each times its coefficient."""
    expanded = {}
    for source, e in shares.items():
        varying = (m for m in monomials(e, name) if m.statistic != ONE)
        expanded[source] = add(*(total(m.weight * m.statistic, *m.bound) for m in varying))
    if expanded != shares:
        yield expanded


def by_log_odds(joint: Joint, shares: Shares) -> Iterator[dict[str, Expr]]:
    """A log density with each logistic likelihood written as y η - n softplus(η)."""
    changed = dict(shares)
    for name, seen in joint.observed.items():
        source = f"the likelihood of {name}"
        if seen.law in ("bernoulli", "binomial") and source in shares:
            *trials, p = seen.parameters
            if p.op == "sigmoid":
                normaliser = add(*trials or [ONE]) * call("softplus", *p.args)
                parts = (seen.values(*seen.at) * p.args[0], -normaliser)
                changed[source] = add(*(total(part, *seen.at) for part in parts))
    if changed != shares:
        yield changed


def spelt_out(joint: Joint, student: Conditional) -> Iterator[dict[str, Parameter]]:
    """A Student marginal's parameters, with the posterior shape and rate in it written out."""
    steps, rest = collapse(joint, student.names)
    (scale,) = steps[0].scales
    found = conditional(rest, scale.name)
    if found.at:
        return
    plain = {name: p.value for name, p in student.parameters.items()}
    mean, precision = steps[0].mean, steps[0].unit_precision
    if mean and precision and not mean.axes:
        own = conditional(joint, student.names[0]).parameters.values()
        weight, shift = (_at_unit_scale(joint, p.value) for p in own)
        plain = {name: substitute(e, {precision(): weight}) for name, e in plain.items()}
        plain["location"] = shift / weight
    named = [p.value.tag for p in collapse(rest, [scale.name])[0][0].factor.parameters.values()]
    for form in (found.parameters, *other_forms(joint, found.parameters, steps)):
        values = plain
        for symbol, p in zip(named, form.values(), strict=True):
            if isinstance(symbol, Symbol) and not p.event:
                values = {n: substitute(e, {symbol(): p.value}) for n, e in values.items()}
        yield {n: Parameter.of(add(e), student.parameters[n].event) for n, e in values.items()}
