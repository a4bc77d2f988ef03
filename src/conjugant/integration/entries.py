"""Views of one entry of a variable: given the other entries, or with them integrated out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Model
from conjugant.core.variables import Variable
from conjugant.densities.keys import Index, entry_label, of_each
from conjugant.integration import gaussian
from conjugant.integration.block import Estimate, length
from conjugant.integration.integrated import Integrated, Projection, remembered
from conjugant.integration.plan import CLOSED, NoIntegralError, Plan, Region
from conjugant.integration.view import View, estimate

_FEW = 12
"""Where only a quick answer is wanted, so many entries may each have an integral of their own."""


class OneEntry(View):
    """`base` with one more variable, `label`, that takes the place of an entry or a row.

    The whole variable stays, with the entry's old value, which the density ignores. So a claim
    that reads it, as a count that still includes the entry does, shows as wrong.
    """

    def __init__(self, base: Model, name: str, index: Index) -> None:
        (whole,) = (variable for variable in base.variables if variable.name == name)
        self.whole_name, self.index, self.label = name, index, entry_label(base, name, index)
        places = np.flatnonzero(base.owners == name).reshape(*whole.shape[: len(index)], -1)
        self.columns = places[index]
        shape, size = whole.shape[len(index) :], len(self.columns)
        entry = Variable(self.label, shape, whole.support, (), whole.categories, size)
        super().__init__(base, [*base.variables, entry])
        self.start = self.reduced(base.start)

    def estimate(self, points: Points) -> Estimate:
        whole = np.array(points[self.whole_name], dtype=float)
        whole[of_each(self.index)] = points[self.label]
        return estimate(self.base, {**points, self.whole_name: whole})

    def expanded(self, point: Point) -> Point:
        whole = np.array(point[self.whole_name], dtype=float)
        whole[self.index] = point[self.label]
        return {name: point[name] for name in self.base.names} | {self.whole_name: whole}

    def reduced(self, point: Point) -> Point:
        return point | {self.label: np.array(point[self.whole_name][self.index])}

    def unconstrain(self, point: Point) -> Array:
        free = super().unconstrain(point)
        return np.concatenate([free, free[self.columns]])

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        old = coordinates[: -len(self.columns)]
        new = old.copy()
        new[self.columns] = coordinates[len(old) :]
        point, log_jacobian = super().constrain(new)
        return point | {self.whole_name: self.base.constrain(old)[0][self.whole_name]}, log_jacobian

    def place(self, points: Points, names: Sequence[str], free: Array) -> tuple[Points, Array]:
        if self.label not in names:
            return self.base.place(points, names, free)
        points, log_jacobians = self.constrain_each(self._with(points, names, free))
        return {name: points[name] for name in names}, log_jacobians

    def _with(self, points: Points, names: Sequence[str], free: Array) -> Array:
        every = self.unconstrain_each(points)
        every[:, np.isin(self.owners, list(names))] = free
        return every


class _Apart(OneEntry):
    """The same with a normal density for the old value, so that the whole can be integrated out."""

    def __init__(self, base: Model, name: str, index: Index, region: Region) -> None:
        super().__init__(base, name, index)
        self._mean, self._sd = region.centre[self.columns], region.widths[self.columns]
        self.region = replace(
            region,
            centre=np.concatenate([region.centre, self._mean]),
            widths=np.concatenate([region.widths, self._sd]),
            trials=list(map(self.reduced, region.trials)),
            own=list(map(self.reduced, region.own)),
        )

    def estimate(self, points: Points) -> Estimate:
        value, error = super().estimate(points)
        if self.whole_name in self.label_counts:
            return Estimate(value, error)
        old = points[self.whole_name][of_each(self.index)].reshape(len(value), -1)
        return Estimate(value - (((old - self._mean) / self._sd) ** 2).sum(axis=1) / 2, error)


def only_unbounded(name: str) -> NoIntegralError:
    return NoIntegralError(
        f"The entries of {name} can be integrated out one by one only if they are unbounded or "
        "labels."
    )


class Marginals(Projection):
    """The product of some entries' own marginals, up to a constant, given what is not `over`."""

    def __init__(
        self,
        base: Model,
        name: str,
        indices: Sequence[Index],
        over: Sequence[str],
        region: Region,
        rng: np.random.Generator,
        most: int | None = None,
    ) -> None:
        super().__init__(base, over, region)
        self._name, self._indices, every = name, indices, [name, *over]
        self._block = Plan(base, region, every).block(every)
        self._fits: dict[bytes, tuple[Array, Array, float]] = {}
        self._each: list[Integrated] = []
        if self._is_gaussian:
            self.methods.append("the rest in closed form")
            return
        if name in base.transformed | (base.discrete - set(base.label_counts)):
            raise only_unbounded(name)
        if most is not None and len(indices) > _FEW:
            raise NoIntegralError(f"The marginals of {name} take an integral for each entry.")
        for index in indices:
            apart = _Apart(base, name, index, region)
            self._each.append(Integrated(apart, every, apart.region, rng, most))
        self.methods, self.sampled = self._each[0].methods, any(e.sampled for e in self._each)
        self.cost = sum(each.cost for each in self._each)

    @cached_property
    def _is_gaussian(self) -> bool:
        others = self.base.transformed | self.base.discrete
        if others & set(self._block.names) or len(self._block.centre) > gaussian.MOST_COORDINATES:
            return False
        return all(
            error < CLOSED for *_, error in self._fitted(self.base.stack(self.region.trials))
        )

    def estimate(self, points: Points) -> Estimate:
        values = np.asarray(points[self._name], dtype=float)
        if self._each:
            parts = [
                estimate(each, {**points, each.names[-1]: values[of_each(index)]})
                for each, index in zip(self._each, self._indices, strict=True)
            ]
            return Estimate(*np.sum(parts, axis=0))
        means, roots, errors = map(np.array, zip(*self._fitted(self.filled(points)), strict=True))
        chosen = np.stack(
            [values[of_each(index)].reshape(length(points), -1) for index in self._indices], 1
        )
        squares = (np.matvec(roots, chosen - means) ** 2).sum(axis=(1, 2))
        return Estimate(-squares / 2, np.nan_to_num(errors) * (len(self._indices) + squares))

    def _fitted(self, points: Points) -> list[tuple[Array, Array, float]]:
        """At each point: the entries' means, what whitens each entry, and the fit's error."""
        shape = self.shapes[self._name]
        places = np.arange(self.size(self._name)).reshape(shape)
        places = np.array([places[index].ravel() for index in self._indices])

        def fit(new: Points) -> Iterable[tuple[Array, Array, float]]:
            centre, axes, (value, error) = gaussian.fit_gaussian(self._block, new)
            failed = np.where(np.isfinite(value), 0, np.nan)
            roots = np.linalg.qr(np.nan_to_num(axes[:, places]).mT, mode="r").mT
            whitening = np.linalg.pinv(roots, rtol=0) + failed[:, None, None, None]
            return zip(centre[:, places], whitening, error + failed, strict=True)

        given = [name for name in self.names if name != self._name]
        return remembered(self._fits, points, given, fit)
