"""The Laplace approximation: a Gaussian at the peak of the unconstrained density."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from conjugant.core.arrays import Array
from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.models.samplers.space import Density, Space

_ROUNDS = 20
_SETTLED = 1e-3


@dataclass(frozen=True, eq=False)
class Normal:
    """`centre + factor @ z` for standard normal z."""

    centre: Array
    factor: Array

    def draws(self, sampler: str, space: Space, run: Request, start: float) -> Draws:
        shape = run.chains, run.draws, len(self.centre)
        vectors = self.centre + np.random.default_rng(run.seed).normal(size=shape) @ self.factor.T
        seconds = time.perf_counter() - start
        return Draws(space.natural(vectors), sampler, "independent", seconds)


def prepare(model: Any) -> Sampler:
    return partial(_sample, Space(model))


def _sample(space: Space, run: Request) -> Draws:
    density, start = space.density, time.perf_counter()
    normal, settled = fit_peak(density, space.start, reach=0.01)
    if not settled:
        raise InputError("The laplace sampler needs a smooth peak, and found none in this model.")
    return normal.draws("laplace", space, run, start)


def fit_peak(density: Density, start: Array, reach: float) -> tuple[Normal, bool]:
    """The mode with the curvature `reach` sds around it, and whether the search settled.

    Each round works in the last round's standard coordinates, so that units do not matter.
    """
    size = len(start)
    normal = Normal(start, np.eye(size))

    def loss(z: Array) -> tuple[float, Array]:
        value, gradient = density(normal.centre + normal.factor @ z)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return np.inf, np.zeros(size)
        return -float(value), -gradient @ normal.factor

    for _ in range(_ROUNDS):
        with np.errstate(all="ignore"):
            found = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B")
            steps = reach * np.eye(size)
            slopes = np.array([loss(found.x + s)[1] - loss(found.x - s)[1] for s in steps])
        curvatures, axes = np.linalg.eigh((slopes + slopes.T) / (4 * reach))
        # Rescale by a bounded amount, since far from the peak the curvature can be anything.
        widths = np.clip(np.abs(curvatures), 1e-6, 1e6) ** -0.5
        # L-BFGS stops early where the density is almost level; Newton's step goes the rest.
        newton = found.x - axes @ (widths**2 * (found.jac @ axes))
        best = newton if loss(newton)[0] < found.fun else found.x
        normal = Normal(normal.centre + normal.factor @ best, normal.factor @ axes * widths)
        if max(np.abs(curvatures - 1).max(), np.abs(found.jac).max()) < _SETTLED:
            return normal, True
    return normal, False
