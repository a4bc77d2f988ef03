"""Mean-field updates: each conditional, with the others' statistics replaced by their moments."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.special import digamma, softmax

from conjugant.core.arrays import Array, Point
from conjugant.derivation import families, gig
from conjugant.derivation.calculus import degree, monomials
from conjugant.derivation.conditionals import Conditional, NoFormula, Parameter
from conjugant.derivation.conditionals.normal import precision_shares
from conjugant.derivation.conditionals.statistics import statistic_of
from conjugant.derivation.expressions import (
    HALF,
    Expr,
    Support,
    Symbol,
    add,
    index,
    indices,
    log,
    partition,
    terms,
)
from conjugant.derivation.joint import Joint
from conjugant.derivation.notation import lowered
from conjugant.derivation.sums import assign, logdet, opened, substitute, total

_CONVERGED, _MOST_SWEEPS = 1e-10, 20_000
"""The relative change at which the iteration stops, well inside what its check allows."""


def _expected_logdet(dof: Array, inverse_scale: Array) -> Array:
    size = inverse_scale.shape[-1]
    halves = digamma((dof[..., None] - np.arange(size)) / 2).sum(axis=-1)
    return np.asarray(halves + size * np.log(2) - np.linalg.slogdet(inverse_scale)[1])


def _gig_moment(power: int, p: Array, a: Array, b: Array) -> Array:
    return np.asarray((b / a) ** (power / 2) * gig.moment(power, p, np.sqrt(a * b)))


def _truncated_moment(power: int, *parameters: Array) -> Array:
    family = families.TRUNCATED_NORMAL
    mean, variance = family.scipy.stats(**family.arguments(*parameters))
    return np.asarray(mean if power == 1 else variance + mean**2)


_MOMENTS: dict[families.Family, dict[Any, Callable[..., Any]]] = {
    families.NORMAL: {1: lambda p, h: h / p, "Var": lambda p, h: 1 / p},
    families.MULTIVARIATE_NORMAL: {
        1: lambda p, h: np.linalg.solve(p, h[..., None])[..., 0],
        "Cov": lambda p, h: np.linalg.inv(p),
    },
    families.GAMMA: {1: np.divide, "log": lambda a, b: digamma(a) - np.log(b)},
    families.INVERSE_GAMMA: {-1: np.divide, "log": lambda a, b: np.log(b) - digamma(a)},
    families.GIG: {power: partial(_gig_moment, power) for power in (1, -1)},
    families.INVERSE_GAUSSIAN: {
        1: lambda mean, _: mean,
        -1: lambda mean, shape: 1 / mean + 1 / shape,
    },
    families.TRUNCATED_NORMAL: {power: partial(_truncated_moment, power) for power in (1, 2)},
    families.BETA: {
        "log": lambda a, b: digamma(a) - digamma(a + b),
        "log1m": lambda a, b: digamma(b) - digamma(a + b),
    },
    families.DIRICHLET: {"log": lambda a: digamma(a) - digamma(a.sum(axis=-1, keepdims=True))},
    families.WISHART: {
        1: lambda dof, inverse: dof[..., None, None] * np.linalg.inv(inverse),
        "logdet": _expected_logdet,
    },
    families.CATEGORICAL: {"q": partial(softmax, axis=-1)},
}
"""The moments of each family, by their statistics as `statistic_of` names them."""


class Updates:
    """Coordinate ascent with one factor for each variable.

    Attributes:
        updates: each factor's parameters, as formulas in the moments of the others.
    """

    def __init__(self, joint: Joint, conditionals: Mapping[str, Conditional]) -> None:
        self.joint, self.conditionals = joint, conditionals
        self._moments: dict[tuple[str, Any], Symbol] = {}
        for name, found in conditionals.items():
            plain = len(found.parameters) == len(found.family.parameters)
            flat = found.family in families.GAUSSIAN and len(found.parameters["shift"].event) > 1
            if found.family not in _MOMENTS or not plain or flat or found.one_at_a_time:
                raise NoFormula(f"The moments of the factor of {name} are not known.")
        self.updates = {name: self._update(found) for name, found in conditionals.items()}

    def _update(self, found: Conditional) -> Conditional:
        # Labels first, since they choose among the entries of the others.
        order = sorted(
            (other for other in self.conditionals.values() if other is not found),
            key=lambda other: (not other.variables[0].labels, other.family in families.GAUSSIAN),
        )

        def expected(value: Expr) -> Expr:
            return reduce(self._expected, order, value)

        parameters = dict(found.parameters)
        # The log density of an inverse Gaussian is linear in shape / mean², not in the mean.
        if found.family is families.INVERSE_GAUSSIAN:
            mean, shape = (parameter.value for parameter in parameters.values())
            ratio = expected(shape) / expected(shape / mean.args[0])
            values = {"mean": Expr("pow", (ratio,), HALF), "shape": expected(shape)}
        else:
            values = {name: expected(parameter.value) for name, parameter in parameters.items()}
        parameters = {name: Parameter.of(values[name], p.event) for name, p in parameters.items()}
        return replace(found, parameters=parameters, terms={})

    def _moment(self, found: Conditional, key: Any, *extra: Symbol) -> Symbol:
        (x,), q = found.variables, found.power
        if (key if isinstance(key, str) else key / q) not in _MOMENTS[found.family]:
            raise NoFormula(f"A moment of {x.name} is needed that its family does not have.")

        def of(*at: Expr) -> Expr:
            if key == "logdet":
                pair = indices(x.axes[-2:])
                return (
                    lowered(logdet(x(*at, *pair), *pair))
                    if len(at) + 2 == len(x.axes)
                    else Expr("det", (x(),))
                )
            forms = {"log": log(x(*at)), "log1m": log(1 - x(*at))}
            return forms.get(key, x(*at)) if isinstance(key, str) else x(*at) ** key

        if (x.name, key) not in self._moments:
            name, axes = f"{x.name} {key}", x.axes[: -2 if key == "logdet" else None]
            symmetric = key == "Cov" or (x.support == "matrix" and key == 1)
            support: Support = "matrix" if symmetric else "real"
            operator = key if key in ("Var", "Cov", "q") else "E"
            self._moments[x.name, key] = Symbol(
                name, "variable", axes + extra, (operator, of), "", support, frozenset([name])
            )
        return self._moments[x.name, key]

    def _expected(self, e: Expr, found: Conditional) -> Expr:
        (x,) = found.variables
        if x.name not in e.needs:
            return e
        if x.labels:
            return self._over_labels(e, found)
        if found.family in families.GAUSSIAN:
            return self._over_normal(e, found)
        parts = []
        for monomial in monomials(e, x.name):
            moment = monomial.statistic
            if x.name in moment.needs:
                if not (known := statistic_of(monomial, x)):
                    raise NoFormula(f"A moment of {x.name} is needed that has no closed form.")
                moment = self._moment(found, known[0])(*known[1])
            parts.append(total(monomial.weight * moment, *monomial.bound))
        return add(*parts)

    def _over_normal(self, e: Expr, found: Conditional) -> Expr:
        """A quadratic's value at the mean, plus half its curvature times the covariance."""
        (x,), apart = found.variables, len(found.at)
        if degree(e, [x.name]) > 2:
            raise NoFormula(f"A moment of {x.name} is needed that has no closed form.")
        at, other = indices(x.axes), indices(x.axes)
        curvature = -precision_shares(self.joint, {"": e}, x, at, x, other)[""]
        curvature = substitute(curvature, dict(zip(other[:apart], at, strict=False)))
        spread = self._moment(found, "Var" if apart == len(at) else "Cov", *x.axes[apart:])
        parts = (
            total(part * spread(*at, *other[apart:]), *at, *other[apart:])
            for part in terms(curvature)
        )
        return assign(e, x, self._moment(found, 1)) + add(*parts) / 2

    def _over_labels(self, e: Expr, found: Conditional) -> Expr:
        (x,) = found.variables
        assert x.labels is not None
        if x.name not in e.needs:
            return e
        if e.op == "add":
            return add(*(self._over_labels(term, found) for term in e.args))
        entries = {part for part in e.walk() if part.op == "entry" and part.tag is x}
        if len(entries) == 1 and (entry := entries.pop()).free <= e.free:
            k = index(x.labels)
            weight = self._moment(found, "q", x.labels)(*entry.args, k)
            return total(weight * substitute(e, {entry: k + (x.offset or 0)}), k)
        if e.op == "sum":
            body, bound = opened(e)
            return total(self._over_labels(body, found), *bound)
        holding, rest = partition(e, lambda factor: x.name in factor.needs)
        if holding == e:
            raise NoFormula(f"The labels {x.name} meet in one term.")
        return rest * self._over_labels(holding, found)

    def moments(self, found: Conditional, values: Mapping[str, Array]) -> dict[str, Array]:
        """Those that the updates need of one factor, at these values of its parameters."""
        moments = {}
        for (name, key), symbol in self._moments.items():
            if name == found.names[0]:
                own = key if isinstance(key, str) else key / found.power
                new = _MOMENTS[found.family][own](*values.values())
                moments[symbol.name] = new / float(found.power) if key == "log" else new
        return moments

    def converged(self, start: Point) -> dict[str, Any]:
        """Each factor at a fixed point, which is reached from the conditionals at `start`."""
        moments: dict[str, Array] = {}

        def store(found: Conditional, values: Mapping[str, Array]) -> float:
            change = 0.0
            for name, new in self.moments(found, values).items():
                step = np.abs(new - moments.get(name, np.inf)).max()
                change = max(change, step / (np.abs(new).max() + _CONVERGED))
                moments[name] = new
            return change

        for found in self.conditionals.values():
            store(found, found.values(start))
        for _ in range(_MOST_SWEEPS):
            if max([store(u, u.values(moments)) for u in self.updates.values()]) < _CONVERGED:
                break
        return {name: update.distribution(moments) for name, update in self.updates.items()}
