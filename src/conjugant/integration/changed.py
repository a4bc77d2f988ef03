"""A model in which a Deterministic takes the place of the variable that it is a function of."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Change, Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.densities.factors import listed
from conjugant.integration.block import Estimate, taken
from conjugant.integration.view import View, estimate

_TRIED = 8
"""Pairs of opposite points at which a function must prove one-to-one."""
_RETURNS = 1e-6
"""There and back may lose digits, but another root is no such near miss."""


class Changed(View):
    """The density of `name` is that of the variable it replaces, times the Jacobian."""

    def __init__(self, base: Model, name: str, change: Change) -> None:
        self.new, self.old, self._change = name, change.replaced, change
        (old,) = (variable for variable in base.variables if variable.name == self.old)
        # exp(x) has a bound although x has none, and "bounded" assumes nothing of it.
        values = change.forward(_spread(base))
        one_sign = ((values > 0).all(axis=0) | (values < 0).all(axis=0)).all()
        real = old.support == "real" and not one_sign
        support = old.support if real or old.support == "surface" else "bounded"
        new = replace(old, name=name, support=support)
        super().__init__(
            base, [new if variable is old else variable for variable in base.variables]
        )
        self.start = self.reduced(base.start)

    def estimate(self, points: Points) -> Estimate:
        try:
            old, log_jacobians = self._change.backward(points)
        except FAILURES:
            # One singular matrix stops a whole batch.
            if (count := len(points[self.new])) == 1:
                return Estimate(np.array([-np.inf]), np.zeros(1))
            rows = [self.estimate(taken(points, slice(k, k + 1))) for k in range(count)]
            return Estimate(*np.concatenate(rows, axis=1))
        value, error = estimate(self.base, {**points, self.old: old})
        reached = np.isfinite(log_jacobians + old.reshape(len(old), -1).sum(axis=1))
        return Estimate(np.where(reached, value + log_jacobians, -np.inf), error)

    def expanded(self, point: Point) -> Point:
        try:
            old = self._change.backward(self.stack([point]))[0][0]
        except FAILURES:
            old = np.full(self.shapes[self.new], np.nan)
        return {name: point.get(name, np.asarray(old)) for name in self.base.names}

    def reduced(self, point: Point) -> Point:
        new = np.array(self._change.forward(self.base.stack([point]))[0])
        return super().reduced(point | {self.new: new})

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        point, log_jacobian = super().constrain(coordinates)
        return point, log_jacobian - float(np.sum(self._change.backward(self.stack([point]))[1]))

    def place(self, points: Points, names: Sequence[str], free: Array) -> tuple[Points, Array]:
        points = {**points, self.old: self._change.backward(points)[0]}
        below = [self.old if name == self.new else name for name in names]
        values, log_jacobians = self.base.place(points, below, free)
        if self.new in names:
            values = {**values, self.new: self._change.forward({**points, **values})}
            log_jacobians = log_jacobians - self._change.backward({**points, **values})[1]
        return {name: values[name] for name in names}, log_jacobians


def in_terms_of(model: Model, names: Sequence[str], spared: Collection[str]) -> Model:
    """The model with these Deterministics as variables. None replaces a variable in `spared`."""
    view = model
    for name in names:
        usable = [
            change
            for change in model.changes(name)
            if change.replaced in view.names
            and change.replaced not in spared
            and _one_to_one(model, name, change)
        ]
        formula = view.formula(name)
        if not usable or not formula:
            raise InputError(
                f"The claim names {name!r}, which is not a free variable of the model, nor a "
                f"one-to-one function of one that can be undone: write it in terms of "
                f"{listed(model.names)}."
            )
        # In mu + tau * z, the last to be declared is the one that is meant.
        view = Changed(view, name, usable[-1])
    return view


def _spread(model: Model) -> Points:
    """Points on both sides of the origin, in which whole numbers are as at the start."""
    free = np.random.default_rng(0).normal(size=(_TRIED, len(model.owners)))
    free = np.where(model.whole, model.unconstrain(model.start), np.concatenate([free, -free]))
    return model.constrain_each(free)[0]


@np.errstate(all="ignore")
def _one_to_one(model: Model, name: str, change: Change) -> bool:
    points = _spread(model)
    old, new = points[change.replaced], change.forward(points)
    if new.shape != old.shape:
        return False
    return np.allclose(change.backward({**points, name: new})[0], old, _RETURNS, _RETURNS)
