"""Unknown noise, with a prior on the weights that is flat or scales with it.

The weights are sampled in units of the noise sd. That removes the funnel which few rows give.
"""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.arrays import Array, Points
from conjugant.models.fast.form import FastForm, data, position
from conjugant.models.fast.system import System, gamma_magnitude


def _model() -> Any:
    with pm.Model() as model:
        sampled, power = position(), data("power")
        log_noise = sampled[-1] / pm.math.sqrt(power)
        pm.Potential("noise", power * (log_noise - pm.math.expm1(log_noise)))
        pm.Potential("squares", -0.5 * (sampled[:-1] ** 2).sum())
    return model


class ScaledPrior(FastForm):
    """The noise precision has prior density precision^(shape - 1) exp(-rate precision)."""

    def __init__(self, system: System, shape: float, rate: float) -> None:
        self.weights, self.size = system.weights, system.weights + 1
        self._system, self._shape, self._rate = system, shape, rate
        self._centre, self._axes, rest = system.whiten()
        # The precision's power: from its prior, the rows, the weights' prior and the Jacobian.
        self._power = shape + (system.rows + len(system.prior) - system.weights) / 2
        self._typical = self._power / (rate + rest.item() ** 2 / 2)
        self.build, self.inputs = _model, {"power": self._power}

    def natural(self, positions: Array) -> dict[str, Array]:
        noise = self._typical * np.exp(positions[:, -1] / np.sqrt(self._power))
        steps = positions[:, :-1] @ self._axes.T / np.sqrt(noise)[:, None]
        return {"w": self._centre[:, 0] + steps, "noise_precision": noise}

    def log_jacobian(self, positions: Array) -> Array:
        return np.asarray((1 - self.weights / 2) * positions[:, -1] / np.sqrt(self._power))

    def magnitude(self, points: Points) -> Array:
        noise = points["noise_precision"]
        prior = gamma_magnitude(noise, abs(self._shape), self._rate)
        return self._system.magnitude(points["w"], noise, noise) + prior
