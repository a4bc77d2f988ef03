"""Integrating variables out: the joint posterior, the evidence, and Student marginals."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.errors import FAILURES
from conjugant.derivation import families
from conjugant.derivation.blocks import normal_blocks, place, size_of, stacked
from conjugant.derivation.calculus import monomials
from conjugant.derivation.conditionals import Conditional, NoFormula, Parameter, conditional
from conjugant.derivation.expressions import (
    ONE,
    Expr,
    Symbol,
    add,
    delta,
    factored,
    indices,
    log,
    mul,
    terms,
)
from conjugant.derivation.joint import Joint
from conjugant.derivation.log_densities import LOG_2PI
from conjugant.derivation.notation import lowered
from conjugant.derivation.runtime import solve
from conjugant.derivation.sums import assign, inverse, logdet, on_diagonal, substitute, total

_SAME = 1e-4
"""Means this close are taken for equal, in sds or relatively. The engine checks what follows."""
_SIGNS = {families.GAMMA: 1, families.INVERSE_GAMMA: -1, families.WISHART: 1}
"""The power of such a variable that a precision must go by."""
_LETTERS = {
    "shape": "a",
    "rate": "b",
    "scale": "b",
    "alpha": "a",
    "beta": "b",
    "concentration": "a",
    "dof": "nu",
    "inverse scale": "S",
}
"""What a posterior's parameters are called."""


@dataclass(frozen=True)
class Step:
    """One factor of the posterior.

    Attributes:
        mean, unit_precision: of a normal one, over its variables' entries
            or their stack. The precision is that with its `scales` at one.
        scales: the variables that the precision is proportional to a power of, and those powers.
    """

    factor: Conditional
    mean: Symbol | None = None
    unit_precision: Symbol | None = None
    scales: Mapping[Symbol, Fraction] = field(default_factory=dict)


def collapse(joint: Joint, names: Sequence[str]) -> tuple[list[Step], Joint]:
    """These variables' factors in the order of integration, and the log joint that is left."""
    steps, left = list[Step](), list(names)
    while left:
        found = {}
        for name in left:
            with suppress(NoFormula):
                found[name] = conditional(joint, name)
        normal = [name for name, each in found.items() if each.family in families.GAUSSIAN]
        others = [each for name, each in reversed(found.items()) if name not in normal]
        attempts = [partial(_normal, joint, block) for block in normal_blocks(joint, normal)]
        others.sort(key=lambda each: each.family is families.CATEGORICAL)
        for attempt in attempts + [partial(_named, joint, each) for each in others]:
            with suppress(NoFormula):
                step, joint = attempt()
                break
        else:
            raise NoFormula(f"No closed form integrates out {' or '.join(left)}.")
        steps.append(step)
        left = [name for name in left if name not in step.factor.names]
    return steps, joint


def _without(joint: Joint, found: Conditional, held: Mapping[str, Expr], integral: Expr) -> Joint:
    variables = {name: x for name, x in joint.variables.items() if name not in found.names}
    label = f"integrating out {' and '.join(found.names)}"
    return replace(joint, variables=variables, terms={**joint.terms, **held, label: integral})


def _named(joint: Joint, found: Conditional) -> tuple[Step, Joint]:
    (x,), family = found.variables, found.family
    if (
        not family.log_normaliser
        or found.one_at_a_time
        or len(found.parameters) > len(family.parameters)
    ):
        raise NoFormula
    parameters = dict(found.parameters)
    for label, p in parameters.items():
        if label in _LETTERS and not p.value.needs:
            about, at = f"the posterior {label} of {x.name}", found.at + p.event
            names = (f"{_LETTERS[label]}_N", f"{_LETTERS[label]}_N_{x.name}")
            symbol = joint.define(
                names, found.formulas[label], [i.size for i in at], about, "positive"
            )
            parameters[label] = Parameter.of(symbol(*at), p.event)
    event = max((p.event for p in parameters.values()), key=len)
    integral = family.log_normaliser(*(p.value for p in parameters.values()), *event)
    integral = total(integral - log(ONE * abs(found.power)), *found.at)
    held = {label: _free_of(term, x) for label, term in found.terms.items()}
    if family is families.CATEGORICAL:
        # What the log weights leave out is the same at every value.
        lowest = ONE * (x.offset or 0)
        held = {t: assign(e, x, lambda *_: lowest) for t, e in found.terms.items()}
        first = substitute(parameters["log weight"].value, {event[0]: ONE * 0})
        integral -= total(first, *found.at)
    return Step(replace(found, parameters=parameters)), _without(joint, found, held, integral)


def _free_of(term: Expr, x: Symbol) -> Expr:
    parts = monomials(term, x.name)
    return add(
        *(total(m.weight * m.statistic, *m.bound) for m in parts if x.name not in m.statistic.needs)
    )


def _normal(joint: Joint, names: Sequence[str]) -> tuple[Step, Joint]:
    """The mean takes the variable's place, so that a rate stays a sum of squares."""
    block = [joint.variables[name] for name in names]
    found = _together(joint, block, scratch=True)
    scales = _scales(joint, found)
    plain = dict(joint.terms)
    for v in scales:
        plain = {label: at_one(term, v) for label, term in plain.items()}
    unscaled = replace(joint, terms=plain)
    label = " and ".join(names)
    about = f"the posterior precision of {label}"
    about += f" when {' and '.join(v.name for v in scales)} is one" * bool(scales)
    base = _by_columns(unscaled, block, scales) or _together(unscaled, block, apart=len(found.at))
    at, event, pair = base.at, base.parameters["shift"].event, base.parameters["precision"].event
    precision = _symbol(joint, base, "precision", ("Lambda_N", f"Lambda_N_{names[0]}"), about)
    linear = base.parameters["shift"].value
    if event:
        k, a, b = indices([event[0].size] * 3)
        covariance = inverse(precision(*at, a, b), a, b, event[0], k)
        centre = total(covariance * substitute(linear, {event[0]: k}), k)
        volume = total(logdet(precision(*at, a, b), a, b), *event[1:])
    else:
        centre, volume = linear / precision(*at), log(precision(*at))
    formula, sizes = lowered(centre, at + event, matrix=not at), [i.size for i in at + event]
    mean = joint.define(
        ("m_N", f"m_N_{names[0]}"), formula, sizes, f"the posterior mean of {label}"
    )

    count = add(*(mul(*(axis() for axis in x.axes)) for x in block))
    integral = add(*(part * LOG_2PI for part in terms(count)), -total(volume, *at)) / 2
    integral -= add(*(count * _log_volume(v) * p / 2 for v, p in scales.items()))
    held = joint.holding(*names)
    for x in block:
        held = {t: assign(e, x, partial(entry_of, joint, base, mean, x)) for t, e in held.items()}

    values = [Parameter.of(mean(*at, *event), event)]
    family = families.MULTIVARIATE_BY_MEAN if event else families.NORMAL_BY_MEAN
    if len(event) == 2:
        family, columns = families.MATRIX_NORMAL, indices([event[1].size] * 2)
        values += [
            Parameter.of(precision(*pair), pair),
            Parameter.of(mul(*(v(*columns) for v in scales)), columns),
        ]
    elif all(not v.axes for v in scales):
        values.append(
            Parameter.of(mul(*(v() ** p for v, p in scales.items()), precision(*at, *pair)), pair)
        )
    else:
        again = _together(joint, block)
        own = again.parameters["precision"]
        if len(own.event) != len(pair):
            raise NoFormula
        scaled = substitute(own.value, dict(zip(again.at + own.event, at + pair, strict=True)))
        values.append(Parameter.of(factored(scaled), pair))
    factor = Conditional(
        tuple(block), family, dict(zip(family.parameters, values, strict=True)), at
    )
    return Step(factor, mean, precision, scales), _without(joint, factor, held, integral)


def _by_columns(
    joint: Joint, block: Sequence[Symbol], scales: Mapping[Symbol, Fraction]
) -> Conditional | None:
    """A matrix whose columns share one precision, once that between them is the identity."""
    x, *others = block
    if (
        others
        or len(x.axes) != 2
        or [(v.support, v.shape, p) for v, p in scales.items()]
        != [("matrix", x.shape[1:] * 2, Fraction(1))]
    ):
        return None
    found = conditional(joint, x.name, apart=0)
    whole = found.parameters["precision"]
    row, column, other_row, other_column = whole.event
    shared = substitute(whole.value, {other_column: column})
    if not on_diagonal(whole.value, column, other_column) or column in shared.free:
        return None
    return replace(
        found, parameters={**found.parameters, "precision": Parameter.of(shared, (row, other_row))}
    )


def at_one(e: Expr, scale: Symbol) -> Expr:
    """With a variable's entries at one, or its matrices at the identity."""
    return assign(e, scale, lambda *at: delta(*at[-2:]) if scale.support == "matrix" else ONE)


def entry_of(joint: Joint, found: Conditional, array: Symbol, x: Symbol, *at: Expr) -> Expr:
    """The entry of an array over a block that belongs to an entry of x."""
    own = indices(x.axes)
    if (where := places(joint, found, x, own)) == own:
        return array(*at)
    about, formula = f"the part of {array.name} for {x.name}", lowered(array(*where), own)
    return joint.define([f"{array.name}_{x.name}"], formula, x.axes, about)(*at)


def places(joint: Joint, found: Conditional, x: Symbol, at: Sequence[Expr]) -> tuple[Expr, ...]:
    flat = len(found.variables) > 1 or len(found.at) + len(_event(found)) != len(x.axes)
    return (place(joint, found.variables, x, at),) if flat else tuple(at)


def _event(found: Conditional) -> tuple[Expr, ...]:
    return min((p.event for p in found.parameters.values()), key=len)


def _together(
    joint: Joint, block: Sequence[Symbol], *, scratch: bool = False, apart: int | None = None
) -> Conditional:
    """The block's conditional, with at most one axis of coupled entries.

    Args:
        scratch: it uses up no names.
        apart: as in `conditional`.
    """
    joint = joint.scratch() if scratch else joint
    if len(block) == 1:
        found = conditional(joint, block[0].name, apart)
        if len(_event(found)) <= 1:
            return found
    return stacked(joint, block, joint.holding(*(x.name for x in block)))


def _symbol(
    joint: Joint, found: Conditional, name: str, names: Sequence[str], about: str
) -> Symbol:
    formula, at = found.formulas[name], found.at + found.parameters[name].event
    if formula.op == "entry" and formula.tag.kind == "defined":
        return formula.tag  # type: ignore[no-any-return]
    support = "matrix" if len(at) > len(found.at) else "positive"
    return joint.define(names, formula, [i.size for i in at], about, support)  # type: ignore[arg-type]


def _scales(joint: Joint, found: Conditional) -> dict[Symbol, Fraction]:
    """The power of each other variable that the precision goes by, if none moves the mean."""
    others = [x for name, x in joint.variables.items() if name in found.given]
    if any(v.support not in ("positive", "matrix") for v in others):
        raise NoFormula
    rng = np.random.default_rng(0)
    point = {v.name: _some_value(v, rng) for v in others}
    size = sum(map(size_of, found.variables))

    def moments(changed: Mapping[str, Array]) -> tuple[Array, Array]:
        precision, shift = found.values(point | dict(changed)).values()
        if not _event(found):
            return shift / precision, precision
        length = shift.shape[-1]
        rows = zip(precision.reshape(-1, length, length), shift.reshape(-1, length), strict=True)
        return np.array([solve(*row) for row in rows]), precision.diagonal(0, -2, -1)

    try:
        (mean, diagonal), scales = moments({}), {}
        for v in others:
            moved = np.abs(moments({v.name: _some_value(v, rng)})[0] - mean).ravel()
            ratios = np.log2(moments({v.name: 2 * point[v.name]})[1] / diagonal).ravel()
            slack = _SAME * (np.abs(mean).ravel() + diagonal.ravel() ** -0.5)
            if (moved > slack).any() or np.ptp(ratios) > _SAME or len(ratios) != size:
                raise NoFormula
            scales[v] = Fraction(ratios[0]).limit_denominator(4)
    except FAILURES:
        raise NoFormula from None
    return scales


def _some_value(v: Symbol, rng: np.random.Generator) -> Array:
    values = rng.uniform(0.5, 2, v.shape)
    return np.asarray(values @ values.mT + np.eye(v.shape[-1]) if v.support == "matrix" else values)


def _log_volume(v: Symbol) -> Expr:
    """The mean of the logs of its entries, or of its eigenvalues."""
    at = indices(v.axes)
    if v.support != "matrix":
        return total(log(v(*at)), *at) / mul(*(axis() for axis in v.axes))
    return total(logdet(v(*at), *at[-2:]), *at[:-2]) / mul(*(axis() for axis in v.axes[:-1]))


def student_marginal(step: Step, steps: Sequence[Step]) -> Conditional | None:
    if len(step.scales) != 1:
        return None
    assert step.mean is not None
    assert step.unit_precision is not None
    ((v, p),), factor, precision = step.scales.items(), step.factor, step.unit_precision
    scale = next(each.factor for each in steps if v in each.factor.variables)
    if _SIGNS.get(scale.family, 0) * scale.power != p or scale.given or len(scale.parameters) > 2:
        return None
    shape, rate = (parameter.value for parameter in scale.parameters.values())
    at = factor.at + _event(factor)

    def made(family: families.Family, *values: tuple[Expr, Sequence[Expr]]) -> Conditional:
        parameters = dict(zip(family.parameters, (Parameter.of(*e) for e in values), strict=True))
        return Conditional(factor.variables, family, parameters, at * (family is families.STUDENT))

    if v.shape == tuple(i.size.value for i in factor.at) and not _event(factor):
        shape, rate = (substitute(e, dict(zip(scale.at, at, strict=True))) for e in (shape, rate))
        values = shape * 2, step.mean(*at), rate / shape / precision(*at)
        return made(families.STUDENT, *((value, ()) for value in values))
    if scale.at or len(at) != 1 + (factor.family is families.MATRIX_NORMAL):
        return None
    j, (k, m, a, b), location = at[0], indices([at[0].size] * 4), (step.mean(*at), at)
    whole = precision(a, b) if _event(factor) else delta(a, b) * precision(a)
    if scale.family is not families.WISHART:
        dof, matrix = shape * 2, rate / shape * inverse(whole, a, b, j, k)
        return made(families.MULTIVARIATE_STUDENT, (dof, ()), location, (matrix, (j, k)))
    dof, pair = shape - v.axes[-1]() + 1, scale.parameters["inverse scale"].event
    if len(at) == 2:
        spreads = (inverse(whole, a, b, j, k), (j, k)), (rate, pair)
        family = families.MATRIX_STUDENT
        return made(family, (dof, ()), location, *spreads) if family.scipy else None
    if j.size.value != v.shape[-1]:
        return None
    spread = substitute(rate, dict(zip(pair, (m, k), strict=True)))
    matrix = total(inverse(whole, a, b, j, m) * spread, m) / dof
    return made(families.MULTIVARIATE_STUDENT, (dof, ()), location, (matrix, (j, k)))
