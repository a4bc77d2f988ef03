"""The posterior predictive of one more observation at each row, where the model collapses."""

from collections.abc import Sequence
from functools import partial

from conjugant.derivation import families
from conjugant.derivation.calculus import degree
from conjugant.derivation.collapse import Step, at_one, entry_of, places
from conjugant.derivation.conditionals import Conditional, NoFormula, Parameter
from conjugant.derivation.conditionals.normal import slopes
from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    delta,
    factored,
    index,
    indices,
    log,
    mul,
    partition,
)
from conjugant.derivation.families import Family
from conjugant.derivation.joint import Joint, Observed
from conjugant.derivation.sums import assign, inverse, substitute, total

type Found = tuple[Family, Sequence[Expr]]


def predictive(joint: Joint, steps: Sequence[Step], name: str, rows: Observed) -> Conditional:
    """Each row's own distribution. The rows are not independent of one another."""
    normal = rows.law in ("normal", "multivariate_normal")
    family, values = _normal(joint, steps, rows) if normal else _one_parameter(steps, rows)
    if any(value.needs for value in values):
        raise NoFormula
    parameters = {
        label: Parameter.of(value, rows.event[: _RANKS.get(label, 0)])
        for label, value in zip(family.parameters, values, strict=True)
    }
    at = rows.at + rows.event[: int(normal)]
    fresh = Symbol(f"{name}_new", "variable", tuple(i.size for i in at))
    return Conditional((fresh,), family, parameters, rows.at)


_RANKS = {"mean": 1, "location": 1, "log weight": 1, "covariance": 2, "scale matrix": 2}
"""How many indices a parameter has, where an observation is a vector or a label."""


def _posterior_of(entry: Expr, steps: Sequence[Step], *kinds: Family) -> list[Expr]:
    """The parameters of the posterior of one entry of a variable, which is of such a family."""
    for found in (step.factor for step in steps if entry.op == "entry"):
        plain = len(found.parameters) == len(found.family.parameters)
        if entry.tag in found.variables and found.family in kinds and plain:
            return [
                substitute(p.value, dict(zip(found.at + p.event, entry.args, strict=False)))
                for p in found.parameters.values()
            ]
    raise NoFormula


def _one_parameter(steps: Sequence[Step], rows: Observed) -> Found:
    law, given = rows.law, rows.parameters
    if law in ("bernoulli", "binomial"):
        beta = _posterior_of(given[-1], steps, families.BETA)
        return families.BETA_BINOMIAL, [given[0] if law == "binomial" else ONE, *beta]
    if law == "categorical":
        return families.CATEGORICAL, [*map(log, _posterior_of(given[0], steps, families.DIRICHLET))]
    if law not in ("poisson", "exponential"):
        raise NoFormula
    rate, exposure = partition(given[0] ** (1 if law == "poisson" else -1), lambda f: f.needs)
    inverted = rate.op == "pow"
    kind = families.INVERSE_GAMMA if inverted else families.GAMMA
    a, b = _posterior_of(rate**-1 if inverted else rate, steps, kind)
    if law == "poisson":
        return families.NEGATIVE_BINOMIAL, [a, b / (b + exposure)]
    return families.LOMAX, [a, b / exposure]


def _normal(joint: Joint, steps: Sequence[Step], rows: Observed) -> Found:
    """The noise's variance plus the mean's, each with the noise's scale at one, times that."""
    (mean, noise), pair = rows.parameters, rows.event
    noise, centre, spread = noise if pair else noise**2, mean, ZERO
    for step in (step for step in steps if mean.needs & {*step.factor.names}):
        if not step.mean or degree(mean, step.factor.names) != 1:
            raise NoFormula
        spread += _covariance(joint, step, mean, rows)
        for x in step.factor.variables:
            centre = assign(centre, x, partial(entry_of, joint, step.factor, step.mean, x))
    entry = next((e for e in noise.walk() if e.op == "entry" and e.tag.kind == "variable"), None)
    if entry is None:
        family = families.MULTIVARIATE_BY_COVARIANCE if pair else families.NORMAL_BY_VARIANCE
        return family, [centre, noise + spread]
    spread += at_one(noise, entry.tag)
    if entry.tag.support != "matrix":
        shape, rate = _posterior_of(entry, steps, families.GAMMA, families.INVERSE_GAMMA)
        family = families.MULTIVARIATE_STUDENT if pair else families.STUDENT
        return family, [shape * 2, centre, rate / shape * spread]
    if not pair:
        raise NoFormula
    j, m = pair[0], index(pair[0].size)
    dof, scatter = _posterior_of(entry.tag(*entry.args[:-2], j, m), steps, families.WISHART)
    dof += 1 - j.size()
    scale = total(scatter * factored(substitute(spread, {j: m})), m) / dof
    return families.MULTIVARIATE_STUDENT, [dof, centre, scale]


def _covariance(joint: Joint, step: Step, mean: Expr, rows: Observed) -> Expr:
    """Of a linear function of a normal factor, with that factor's scales at one."""
    assert step.unit_precision is not None
    factor, pair = step.factor, rows.event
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
        return joint.name(("Phi", "F"), add(*parts), (*rows.at, *pair[:1], *place), about)

    def other(e: Expr) -> Expr:
        return substitute(e, {pair[0]: pair[1]}) if pair else e

    apart = indices(i.size for i in factor.at)
    if not event:
        return total(slope(*apart) * other(slope(*apart)) / step.unit_precision(*apart), *apart)
    (j, k, a, b), column = indices([event[0].size] * 4), indices(i.size for i in event[1:])
    covariance = inverse(step.unit_precision(*apart, a, b), a, b, j, k)
    left, right = slope(*apart, j, *column), other(slope(*apart, k, *column))
    return total(left * covariance * right, *apart, j, k, *column)
