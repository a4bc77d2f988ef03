"""A model in which some entries of a variable are variables of their own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Formula, Model
from conjugant.densities.keys import Index, entry_label
from conjugant.integration.block import Estimate
from conjugant.integration.view import View, estimate


class Split(View):
    """The entries or rows at `indices` go by their `labels`, and any others by `rest`."""

    def __init__(self, base: Model, name: str, indices: Sequence[Index]) -> None:
        (whole,) = (variable for variable in base.variables if variable.name == name)
        self.whole_name, self.indices, self.rest = name, indices, f"the rest of {name}"
        self.labels = [entry_label(base, name, index) for index in indices]
        depth = len(indices[0])
        self._grid, self._row = whole.shape[:depth], whole.shape[depth:]
        own = [int(np.ravel_multi_index(index, self._grid)) for index in indices]
        rest = np.setdiff1d(np.arange(math.prod(self._grid)), own)
        self._places: dict[str, Any] = dict(zip(self.labels, own, strict=True))
        self._places |= {self.rest: rest} if len(rest) else {}
        columns = np.flatnonzero(base.owners == name).reshape(math.prod(self._grid), -1)
        parts = [
            replace(
                whole, name=n, shape=np.shape(p) + self._row, dims=(), dimension=columns[p].size
            )
            for n, p in self._places.items()
        ]
        at = base.names.index(name)
        super().__init__(base, [*base.variables[:at], *parts, *base.variables[at + 1 :]])
        self._order = np.arange(len(base.owners))
        self._order[columns.ravel()] = columns[np.r_[own, rest]].ravel()
        self.start = self.reduced(base.start)

    def joined(self, values: Points, lead: tuple[int, ...] = ()) -> Array:
        """The whole variable. A part that `values` lacks is as at the start."""
        start = self.base.start[self.whole_name].reshape(-1, *self._row)
        whole = np.tile(start, (*lead, *(1,) * start.ndim))
        for name in self._places.keys() & values.keys():
            whole[*(slice(None),) * len(lead), self._places[name]] = values[name]
        return whole.reshape(*lead, *self._grid, *self._row)

    def estimate(self, points: Points) -> Estimate:
        return estimate(self.base, self._expanded(points))

    def expanded(self, point: Point) -> Point:
        return self._expanded(point)

    def reduced(self, point: Points) -> Point:
        """Of one point or of many."""
        whole = point[self.whole_name]
        lead = whole.shape[: whole.ndim - len(self._grid + self._row)]
        rows = whole.reshape(*lead, -1, *self._row)
        parts = {name: np.asarray(rows.take(p, len(lead))) for name, p in self._places.items()}
        return super().reduced({**point, **parts})

    def unconstrain(self, point: Point) -> Array:
        return super().unconstrain(point)[self._order]

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        return super().constrain(coordinates[self._order.argsort()])

    def unconstrain_each(self, points: Points) -> Array:
        return self.base.unconstrain_each(self._expanded(points))[:, self._order]

    def constrain_each(self, coordinates: Array) -> tuple[Points, Array]:
        points, log_jacobians = self.base.constrain_each(coordinates[:, self._order.argsort()])
        return self.reduced(points), log_jacobians

    def place(self, points: Points, names: Sequence[str], free: Array) -> tuple[Points, Array]:
        """A bounded variable adds the Jacobians of all its parts, so none integrates alone."""
        if self._places.keys().isdisjoint(names):
            return self.base.place(self._expanded(points), names, free)
        every = self.unconstrain_each(points)
        every[:, np.concatenate([np.flatnonzero(self.owners == n) for n in names])] = free
        below = list(dict.fromkeys(self.whole_name if n in self._places else n for n in names))
        columns = np.concatenate([np.flatnonzero(self.base.owners == n) for n in below])
        given = self._expanded(points)
        values, jacobians = self.base.place(given, below, every[:, self._order.argsort()[columns]])
        placed = self.reduced({**given, **values})
        return {name: placed[name] for name in names}, jacobians

    def formula(self, name: str) -> Formula | None:
        """The whole variable is one, as far as it is no key's: the others are as at the start."""
        if name == self.whole_name:
            rest = (self.rest,) * (self.rest in self.names)
            return Formula(rest, lambda point: self.joined({n: point[n] for n in rest}))
        found = self.base.formula(name)
        return None if found and self.whole_name in found.parents else found

    def _expanded(self, points: Points) -> Point:
        lead = (first := points[self.labels[0]]).shape[: first.ndim - len(self._row)]
        others = {name: points[name] for name in self.base.names if name != self.whole_name}
        return others | {self.whole_name: self.joined(points, lead)}


def splits(model: Model) -> list[Split]:
    """Those among the views that `model` is made of."""
    if not isinstance(model, View):
        return []
    return splits(model.base) + ([model] if isinstance(model, Split) else [])
