"""Student marginals: a normal factor of the posterior, with its scale integrated out."""

from collections.abc import Sequence

from conjugant.derivation import families
from conjugant.derivation.collapse import Step, event_of
from conjugant.derivation.conditionals import Conditional, Parameter
from conjugant.derivation.expressions import Expr, delta, indices
from conjugant.derivation.sums import inverse, substitute, total

_SIGNS = {families.GAMMA: 1, families.INVERSE_GAMMA: -1, families.WISHART: 1}
"""The power of such a variable that a precision must go by."""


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
    at = factor.at + event_of(factor)

    def made(family: families.Family, *values: tuple[Expr, Sequence[Expr]]) -> Conditional:
        parameters = dict(zip(family.parameters, (Parameter.of(*e) for e in values), strict=True))
        return Conditional(factor.variables, family, parameters, at * (family is families.STUDENT))

    if v.shape == tuple(i.size.value for i in factor.at) and not event_of(factor):
        shape, rate = (substitute(e, dict(zip(scale.at, at, strict=True))) for e in (shape, rate))
        values = shape * 2, step.mean(*at), rate / shape / precision(*at)
        return made(families.STUDENT, *((value, ()) for value in values))
    if scale.at or len(at) != 1 + (factor.family is families.MATRIX_NORMAL):
        return None
    j, (k, m, a, b), location = at[0], indices([at[0].size] * 4), (step.mean(*at), at)
    whole = precision(a, b) if event_of(factor) else delta(a, b) * precision(a)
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
