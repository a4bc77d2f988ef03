"""The posterior predictive of one more observation at each row, where the model collapses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from conjugant.derivation import families
from conjugant.derivation.calculus import degree
from conjugant.derivation.collapse import Step, entry_of, mixing, places
from conjugant.derivation.conditionals import Conditional, Parameter
from conjugant.derivation.conditionals.normal import slopes
from conjugant.derivation.expressions import (
    ONE,
    Expr,
    Symbol,
    add,
    delta,
    indices,
    mul,
    partition,
    terms,
)
from conjugant.derivation.families import Family
from conjugant.derivation.joint import Joint
from conjugant.derivation.log_densities import LAWS
from conjugant.derivation.sums import assign, inverse, substitute, total

type Found = tuple[Family, Sequence[Expr]] | None


def predictive(joint: Joint, steps: Sequence[Step], name: str) -> Conditional | None:
    """Each entry's own distribution. The entries are not independent of one another."""
    observed = joint.observed[name]
    law, at, given = observed.law, observed.at, observed.parameters
    found = _normal(joint, steps, at, *given) if law == "normal" else _counts(steps, law, given)
    if not found or any(value.needs for value in found[1]):
        return None
    family, values = found
    fresh = Symbol(f"{name}_new", "variable", tuple(i.size for i in at))
    parameters = dict(zip(family.parameters, map(Parameter.of, values), strict=True))
    return Conditional((fresh,), family, parameters, tuple(at))


def seen_again(joint: Joint, name: str, place: Sequence[int]) -> Joint:
    """The log joint if one entry of an observed variable were observed a second time."""
    observed = joint.observed[name]
    sizes = tuple(i.size for i in observed.at)
    again = Symbol("again", "data", sizes, np.zeros([size.value for size in sizes]))
    again.value[tuple(place)] = 1
    density = LAWS[observed.law].log_density(observed.value, *observed.parameters)
    extra = add(*(total(again(*observed.at) * term, *observed.at) for term in terms(density)))
    return replace(joint.scratch(), terms={**joint.terms, "the second observation": extra})


def _posterior_of(entry: Expr, steps: Sequence[Step], family: Family) -> list[Expr] | None:
    """The two parameters of the posterior of one entry of a variable, if it is of this family."""
    for found in (step.factor for step in steps if entry.op == "entry"):
        plain = found.family is family and found.power == 1 and len(found.parameters) == 2
        if entry.tag in found.variables and plain:
            same = dict(zip(found.at, entry.args, strict=True))
            return [substitute(parameter.value, same) for parameter in found.parameters.values()]
    return None


def _counts(steps: Sequence[Step], law: str, given: Sequence[Expr]) -> Found:
    if law in ("bernoulli", "binomial") and (
        beta := _posterior_of(given[-1], steps, families.BETA)
    ):
        return families.BETA_BINOMIAL, [given[0] if law == "binomial" else ONE, *beta]
    if law in ("poisson", "exponential"):
        rate, exposure = partition(given[0] ** (1 if law == "poisson" else -1), lambda f: f.needs)
        if gamma := _posterior_of(rate, steps, families.GAMMA):
            a, b = gamma
            if law == "poisson":
                return families.NEGATIVE_BINOMIAL, [a, b / (b + exposure)]
            return families.LOMAX, [a, b / exposure]
    return None


def _normal(joint: Joint, steps: Sequence[Step], at: Sequence[Expr], mean: Expr, sd: Expr) -> Found:
    step = next((step for step in steps if step.mean and mean.needs & {*step.factor.names}), None)
    if step is None:
        variance, weight = partition(sd**2, lambda factor: factor.needs)
        if not (
            gamma := _posterior_of(variance**-1, steps, families.GAMMA)
            or _posterior_of(variance, steps, families.INVERSE_GAMMA)
        ):
            return None
        return families.STUDENT, [gamma[0] * 2, mean, weight * gamma[1] / gamma[0]]
    assert step.mean is not None
    if degree(mean, step.factor.names) != 1:
        return None
    centre, spread = mean, _variance(joint, step, mean, at)
    for x in step.factor.variables:
        centre = assign(centre, x, partial(entry_of, joint, step.factor, step.mean, x))
    if not step.scales:
        return families.NORMAL_BY_MEAN, [centre, (sd**2 + spread) ** -1]
    if not (mixed := mixing(step, steps)):
        return None
    (scale, shape, rate), ((v, p),) = mixed, step.scales.items()
    entry = next((e for e in sd.walk() if e.op == "entry" and e.tag is v), None)
    if entry is None or scale.family is families.WISHART:
        return None
    shape, rate = (
        substitute(e, dict(zip(scale.at, entry.args, strict=True))) for e in (shape, rate)
    )
    return families.STUDENT, [shape * 2, centre, rate / shape * (sd**2 * entry**p + spread)]


def _variance(joint: Joint, step: Step, mean: Expr, at: Sequence[Expr]) -> Expr:
    """Of a linear function of a normal factor, with that factor's scales at one."""
    assert step.unit_precision is not None
    factor = step.factor
    event = factor.parameters["mean"].event

    def slope(*place: Expr) -> Expr:
        parts = []
        for x in factor.variables:
            own = indices(x.axes)
            here = map(delta, places(joint, factor, x, own), place)
            parts.append(total(mul(slopes(joint, {"": mean}, x, own)[""], *here), *own))
        if len(parts) == 1:
            return parts[0]
        about = "how much each entry of the stacked vector adds to each row"
        return joint.name(("Phi", "F"), add(*parts), (*at, *place), about)

    rows = indices(i.size for i in factor.at)
    if not event:
        return total(slope(*rows) ** 2 / step.unit_precision(*rows), *rows)
    j, k, a, b = indices([event[0].size] * 4)
    covariance = inverse(step.unit_precision(*rows, a, b), a, b, j, k)
    return total(slope(*rows, j) * covariance * slope(*rows, k), *rows, j, k)
