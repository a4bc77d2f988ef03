"""Gaussian or flat weights with known noise: whitened, they are standard normal."""

from typing import Any

import pymc as pm

from conjugant.core.arrays import Array, Points
from conjugant.models.fast.form import FastForm, position
from conjugant.models.fast.system import System


def standard_normal() -> Any:
    with pm.Model() as model:
        pm.Potential("squares", -0.5 * (position() ** 2).sum())
    return model


class KnownNoise(FastForm):
    def __init__(self, system: System, noise_precision: float) -> None:
        self.build, self.inputs = standard_normal, {}
        self.size = self.weights = system.weights
        self._system, self._noise = system, noise_precision
        self._centre, self._axes, _ = system.whiten(noise_precision)

    def natural(self, positions: Array) -> dict[str, Array]:
        return {"w": self._centre[:, 0] + positions @ self._axes.T}

    def magnitude(self, points: Points) -> Array:
        return self._system.magnitude(points["w"], self._noise)
