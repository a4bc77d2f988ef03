"""The normaliser of a log-density factor, which may depend on the factor's parents."""

from dataclasses import replace

import numpy as np

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Model
from conjugant.densities.batching import each_point
from conjugant.densities.factors import Density, Factor, attempt
from conjugant.integration.block import Estimate
from conjugant.integration.integrated import Integrated, Projection
from conjugant.integration.plan import NoIntegralError, Region

_CALL = 20
"""A call of a user's function takes about as long as this many rows of a model's batch."""


class _Kernel(Projection):
    """The factor as a model, in its own variables and its parents."""

    def __init__(self, model: Model, factor: Factor, region: Region) -> None:
        used = {*factor.names, *factor.parents}
        super().__init__(model, [name for name in model.names if name not in used], region)
        self._factor, self.cost, self.methods, self.sampled = factor, _CALL, [], False

    def estimate(self, points: Points) -> Estimate:
        rows = each_point({name: points[name] for name in self.names})
        heights = np.array([attempt(self._factor.log_density, row) for row in rows])
        # NaN is one of the ways in which a claim may say that it is outside its support.
        return Estimate(np.where(np.isnan(heights), -np.inf, heights), np.zeros(len(rows)))

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        return abs(self.logp(point))

    def own_region(self) -> Region:
        region, kept = self.region, np.isin(self.base.owners, self.names)
        trials, own = ([self.reduced(p) for p in points] for points in (region.trials, region.own))
        return Region(region.centre[kept], region.widths[kept], trials, own)


def normalised(
    model: Model, claim: Density, rng: np.random.Generator
) -> tuple[Density, list[Integrated]]:
    """The claim with each kernel divided by its integral, and those integrals.

    A constant that a kernel drops would otherwise pass into its parents' factors. Only parents
    that the claim itself covers matter, since a conditional's constant is free.
    """
    factors, integrals, region = list(claim.factors), [], None
    for k, factor in enumerate(factors):
        if factor.plain and not set(factor.parents).isdisjoint(claim.names):
            kernel = _Kernel(model, factor, region := region or Region.of(model, rng))
            try:
                integrals.append(Integrated(kernel, factor.names, kernel.own_region(), rng))
            except NoIntegralError as error:
                raise NoIntegralError(
                    f"The log density of {factor.label} must be normalised before the other "
                    f"factors can be judged. {error} Give it as a distribution, or give one log "
                    "density of all the variables."
                ) from None
            factors[k] = _divided(factor, integrals[-1])
    return (replace(claim, factors=tuple(factors)) if integrals else claim), integrals


def _divided(factor: Factor, integral: Integrated) -> Factor:
    def log_density(point: Point) -> Array | float:
        height = factor.log_density(point)
        return height - integral.logp(point) if height > -np.inf else height

    return replace(factor, source=log_density)
