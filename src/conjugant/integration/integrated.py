"""The model of the variables that are kept, when the others are integrated out."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from conjugant.checks.exact.identity import ROUNDINGS
from conjugant.core.arrays import EPS, Array, Point, Points, as_columns
from conjugant.core.base import Model
from conjugant.core.optimise import Mask
from conjugant.integration.block import Estimate, length, repeated, taken
from conjugant.integration.plan import Plan, Region
from conjugant.integration.view import View, estimate


class Projection(View):
    """A view without the variables `over`. Where `base` needs them, they have typical values."""

    def __init__(self, base: Model, over: Sequence[str], region: Region) -> None:
        super().__init__(base, [v for v in base.variables if v.name not in over])
        self.region = region
        self.start = self.reduced(region.trials[0])

    def expanded(self, point: Point) -> Point:
        return self.region.trials[0] | point

    def unconstrain(self, point: Point) -> Array:
        return np.asarray(super().unconstrain(point)[self._kept])

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        values, jacobians = self.place(self.stack([self.start]), self.names, coordinates[None])
        return {name: np.array(values[name][0], float) for name in self.names}, float(jacobians[0])

    def place(self, points: Points, names: Sequence[str], free: Array) -> tuple[Points, Array]:
        return self.base.place(self.filled(points), names, free)

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        """That of `base` at a typical point, grown with the log density, and the integral's error.

        Typical values of what is integrated out need not suit this point, so `base` is not asked.
        """
        (height, usual), (error, _) = estimate(self, self.stack([point, self.start]))
        growth = np.fmax(1, abs(height) / (1 + abs(usual)))
        typical = self.base.rounding(self.region.trials[0], expanded=expanded)
        return float(growth * typical + error / (ROUNDINGS * EPS))

    def filled(self, points: Points) -> Points:
        """`expanded`, for many points."""
        typical = repeated(self.base.stack(self.region.trials[:1]), length(points))
        return typical | {name: np.asarray(points[name], dtype=float) for name in self.names}

    @cached_property
    def _kept(self) -> Mask:
        return np.isin(self.base.owners, self.names)


class Integrated(Projection):
    """`base` with the variables `over` integrated out. Raises `NoIntegralError` if it cannot be.

    Args:
        most: how many dimensions may be left to quadrature or importance sampling.
    """

    def __init__(
        self,
        base: Model,
        over: Sequence[str],
        region: Region,
        rng: np.random.Generator,
        most: int | None = None,
    ) -> None:
        super().__init__(base, over, region)
        self._plan = Plan(base, region, list(over)).complete(rng, most)
        self.cost *= self._plan.cost
        self.methods += self._plan.methods
        self.sampled |= self._plan.sampled
        self._known: dict[bytes, tuple[float, float]] = {}

    def total(self) -> tuple[float, float]:
        """The log of the integral and its error, if no variable is kept."""
        (value,), (error,) = self._plan.integrand(self.base.stack(self.region.trials[:1]))
        return float(value), float(error)

    def estimate(self, points: Points) -> Estimate:
        def integrals(new: Points) -> Iterable[tuple[float, float]]:
            return zip(*self._plan.integrand(new), strict=True)

        found = remembered(self._known, self.filled(points), self.names, integrals)
        return Estimate(*np.array(found).T)


def remembered[T](
    known: dict[bytes, T],
    points: Points,
    names: Sequence[str],
    function: Callable[[Points], Iterable[T]],
) -> list[T]:
    """A function of these variables at each point, called for the values that are new.

    One batch ahead of time then serves a check that asks for its points one by one.
    """
    table = as_columns([np.zeros(length(points)), *(points[name] for name in names)])
    keys = [row.tobytes() for row in table]
    if new := {key: k for k, key in enumerate(keys) if key not in known}:
        known.update(zip(new, function(taken(points, np.array(list(new.values())))), strict=True))
    return [known[key] for key in keys]
