"""The posterior of a Gaussian process's latent values at its training rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.univariate import Normal
from conjugant.analytic.fit import Distribution, Fit, unknown_variable
from conjugant.core.arrays import Array, Points, Seed
from conjugant.core.errors import NoClosedFormError

_RESOLVED = 1e-4
"""An axis shorter than this part of the longest is too close to the kernel's rounding to judge."""


@dataclass(frozen=True, eq=False)
class LatentPosterior:
    """The normal posterior of "f", along the kernel matrix's eigenvectors.

    `find_axes` returns those as (rows, k) columns, and the prior's sd along each. With row
    weights, they are those of f times `roots`, which the rows observe with equal noise.
    """

    fit: Fit
    design: Array
    noise_precision: float
    find_axes: Callable[[], tuple[Array, Array]]
    roots: Array
    variables = ("f",)

    @cached_property
    def _axes(self) -> tuple[Array, Array, np.ndarray]:
        axes, prior = self.find_axes()
        lengths = prior / np.sqrt(1 + self.noise_precision * prior**2)
        return axes, lengths, prior > _RESOLVED * prior.max(initial=0)

    @cached_property
    def joint(self) -> Elliptical:
        axes, lengths, _ = self._axes
        return Elliptical(self.fit.mean, axes * lengths / self.roots[:, None])

    def scores(self, points: Points) -> Array:
        """Normal scores, one for each axis on which the prior varies beyond its rounding."""
        axes, lengths, resolved = self._axes
        deviations = (points["f"] - self.fit.mean) * self.roots
        scores: Array = deviations @ axes[:, resolved] / lengths[resolved]
        return scores

    def logpdf(self, points: Points) -> Array:
        _, lengths, resolved = self._axes
        if resolved.sum() < len(self.design):
            raise NoClosedFormError(
                "The kernel matrix is singular to rounding, so the latent values have no density."
            )
        standard = Normal(np.zeros(1), 1.0).logpdf(self.scores(points))
        density: Array = standard.sum(axis=-1) - np.log(lengths / self.roots).sum()
        return density

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        return {"f": self.joint.rvs(size, random_state)}

    def marginal(self, name: str) -> Distribution:
        if name != "f":
            raise unknown_variable(name, self.variables)
        return self.fit.pointwise(self.design, noise=False)

    def pair(self, first: int, second: int) -> Elliptical:
        joint = self.fit.jointly(self.design[[first, second]], noise=False)
        assert isinstance(joint, Elliptical)
        return joint
