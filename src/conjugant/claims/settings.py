"""The log joint behind a view of a model, from which a diagnosis derives the right formula."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import numpy as np

from conjugant.checks.factorised import Factorised
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES
from conjugant.derivation.code import compiled
from conjugant.derivation.conditionals import NoFormula, conditional
from conjugant.derivation.expressions import (
    HALF,
    ONE,
    ZERO,
    Expr,
    Support,
    Symbol,
    call,
    indices,
    log,
)
from conjugant.derivation.joint import Joint, Names, prior_of
from conjugant.derivation.mean_field import Updates
from conjugant.derivation.printing import symbols_in
from conjugant.derivation.slips.problem import Setting
from conjugant.derivation.sums import assign, inverse, logdet, substitute, total
from conjugant.diagnosis.claimed import claimed_parameters
from conjugant.integration.changed import Changed
from conjugant.integration.entries import OneEntry
from conjugant.integration.integrated import Integrated

_POWERS = [
    Fraction(sign * top, bottom) for sign in (1, -1) for top, bottom in ((1, 1), (2, 1), (1, 2))
]


def setting_of(model: Model) -> Setting | None:
    """None if not even the model's terms are known."""
    if not isinstance(model, Changed | Integrated | OneEntry):
        return Setting(joint) if (joint := model.joint or _unread(model)) else None
    if (below := setting_of(model.base)) is None or below.entry:
        return None
    if isinstance(model, OneEntry):
        return replace(below, entry=(model.whole_name, tuple(model.index)), seen=model.expanded)
    if isinstance(model, Integrated):
        over = (name for name in model.base.names if name not in model.names)
        return replace(below, over=(*below.over, *over))
    return next((replace(below, joint=joint) for joint in _changed(model, below.joint)), None)


def of_update(q: Factorised, expected: Model) -> Setting | None:
    """For one factor of a mean field, whose model is the `expected` log joint."""
    model, factors = q.model, [factor for part in q.parts for factor in part.density.factors]
    apart = [factor.label for factor in factors if not factor.parents]
    if model.joint and sorted(apart) == sorted(model.names):
        with suppress(NoFormula, *FAILURES):
            joint, moments = model.joint.scratch(), dict[str, Array]()
            ascent = Updates(joint, {name: conditional(joint, name) for name in model.names})
            for factor in factors:
                right = ascent.conditionals[factor.label]
                values = claimed_parameters(factor, right, right.values(model.start), model.start)
                if values is None:
                    raise NoFormula
                moments |= ascent.moments(right, values)
            return Setting(joint, updates=ascent.updates, moments=moments)
    return setting_of(expected)


@dataclass(frozen=True)
class _Term:
    model: Model
    number: int
    variables: list[Symbol]

    def __call__(self, point: Point) -> Array:
        return np.asarray(self.model.terms(point)[self.number].sum())


def _unread(model: Model) -> Joint | None:
    """The model's terms as functions, so that one can still be found missing or doubled."""
    variables = {}
    for name in model.names:
        axes = tuple(Symbol(str(n), "size", value=n) for n in model.shapes[name])
        support: Support = "positive" if name in model.transformed else "other"
        variables[name] = Symbol(name, "variable", axes, support=support, needs=frozenset([name]))
    every, needs = list(variables.values()), frozenset(variables)
    terms = {
        label: Symbol(f"f{k}", "opaque", (), _Term(model, k, every), needs=needs)()
        for k, label in enumerate(model.term_names)
    }
    return Joint(variables, terms, Names(variables)) if terms else None


def _changed(model: Changed, joint: Joint) -> Iterator[Joint]:
    """The log joint in the Deterministic, by each usual way back that gives the old variable."""
    old = joint.variables[model.old]
    at = indices(old.axes)
    point = model.constrain(np.sin(np.arange(1.0, len(model.owners) + 1)))[0]
    wanted = model.expanded(point)[model.old]
    for new, entry, jacobian in _ways_back(joint, old, model.new, at):
        with suppress(*FAILURES):
            value = compiled([Expr("over", (entry, *at)) if at else entry])(point)[0]
            if np.allclose(value, wanted, rtol=1e-9, atol=0):

                def back(*place: Expr, entry: Expr = entry) -> Expr:
                    return substitute(entry, dict(zip(at, place, strict=True)))

                renamed = {prior_of(old.name): prior_of(new.name)}
                terms = {renamed.get(t, t): assign(e, old, back) for t, e in joint.terms.items()}
                terms[f"the Jacobian from {old.name} to {new.name}"] = jacobian
                variables = {x.name: x for x in (new, *joint.variables.values()) if x is not old}
                yield replace(joint, variables=variables, terms=terms, observed={})


def _ways_back(
    joint: Joint, old: Symbol, name: str, at: tuple[Expr, ...]
) -> Iterator[tuple[Symbol, Expr, Expr]]:
    """The new variable, an entry of the old one in terms of it, and the log Jacobian."""

    def variable(support: Support) -> Symbol:
        return replace(old, name=name, support=support, needs=frozenset([name]))

    if old.support == "matrix":
        new, pair = variable("matrix"), indices(old.axes[-2:])
        whole = new(*at[:-2], *pair)
        volume = total(logdet(whole, *pair), *at[:-2])
        yield new, inverse(whole, *pair, *at[-2:]), -(old.axes[-1]() + 1) * volume
        return
    positive, real, unit = variable("positive"), variable("real"), variable("unit")
    x, r, p = positive(*at), real(*at), unit(*at)
    ways = [(positive, x**q, log(x) * (q - 1)) for q in _POWERS]
    ways += [(real, call("exp", r), r), (positive, log(x), -log(x)), (unit, 1 - p, ZERO)]
    ways += [(unit, log(p) - log(1 - p), -log(p) - log(1 - p))]
    ways += [(real, call("sigmoid", r), -call("softplus", r) - call("softplus", -r))]
    # A variable that is not centred.
    scalars = [s for s in symbols_in(joint.terms.values()) if not s.axes and s.kind != "size"]
    scales = [
        ONE,
        *(s() ** q for s in scalars if s.support == "positive" for q in (1, HALF, -HALF)),
    ]
    for centre, scale in product([ZERO, *(s() for s in scalars)], scales):
        ways.append((real, (r - centre) / scale, -log(scale)))
    yield from ((new, entry, total(slope, *at)) for new, entry, slope in ways)
