"""Unknown noise, with a prior precision that does not scale with it: fixed, or unknown too.

One rotation makes the weights independent at every ratio of the two precisions, so they can be
sampled as standard normal steps from their centre at that ratio. Only the ratio is left, and it
can have several peaks.
"""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.optimize import minimize_scalar

from conjugant.core.arrays import Array, Points
from conjugant.models.fast.form import FastForm, data, position
from conjugant.models.fast.system import System, gamma_magnitude

_VECTORS = ("data_left", "prior_left", "data_share", "prior_share", "data_pull", "prior_pull")
_NUMBERS = ("noise_power", "noise_rate", "prior_power", "prior_rate", "width", "spread")
_LOG_RATIOS = np.linspace(-60, 60, 961)
_FAINTEST_PEAK = np.log(1e-4)


def _unfold(xp: Any, sampled: Any, c: Mapping[str, Any], free: bool) -> tuple[Any, ...]:
    """Rotated weights, both log precisions, the log density and the log Jacobian.

    `xp` is NumPy or PyTensor. Precisions are relative to their typical values, and the prior's is
    a variable only if `free`.
    """
    steps = sampled[..., : -1 - free]
    log_ratio = c["width"] * sampled[..., -1 - free]
    ratio = xp.exp(log_ratio)

    def squares(rotated: Any) -> Any:
        rows = ((c["data_left"] - rotated @ c["data_rows"]) ** 2).sum(axis=-1)
        return rows + ratio * ((c["prior_left"] - rotated @ c["prior_rows"]) ** 2).sum(axis=-1)

    precisions = c["data_share"] + ratio[..., None] * c["prior_share"]
    centre = (c["data_pull"] + ratio[..., None] * c["prior_pull"]) / precisions
    rate = c["noise_rate"] + ratio * c["prior_rate"]
    if free:
        typical = -xp.log(c["spread"] ** 2 * (rate + squares(centre) / 2))
        log_noise = typical + c["spread"] * sampled[..., -1]
    else:
        log_noise = -log_ratio
    log_prior = log_noise + log_ratio
    log_sds = -(log_noise[..., None] + xp.log(precisions)) / 2
    rotated = centre + steps * xp.exp(log_sds)
    log_jacobian = log_sds.sum(axis=-1) + log_noise + log_prior
    powers = (c["noise_power"] - 1) * log_noise + (c["prior_power"] - 1) * log_prior
    log_joint = powers - xp.exp(log_noise) * (rate + squares(rotated) / 2)
    return rotated, log_noise, log_prior, log_joint + log_jacobian, log_jacobian


def _model(free: bool) -> Any:
    with pm.Model() as model:
        inputs = {name: data(name, 2) for name in ("data_rows", "prior_rows")}
        inputs |= {name: data(name, 1) for name in _VECTORS} | {n: data(n) for n in _NUMBERS}
        pm.Potential("density", _unfold(pt, position(), inputs, free)[3])
    return model


@cache
def _builder(free: bool) -> Any:
    return partial(_model, free)


class SeparatePrecisions(FastForm):
    """`noise` and `hyper` are Gamma priors' (shape, rate); without `hyper` the prior is fixed."""

    def __init__(
        self, system: System, noise: tuple[float, float], hyper: tuple[float, float] | None = None
    ) -> None:
        self._system, self._noise, self._hyper = system, noise, hyper
        self._free = hyper is not None
        self.weights, self.size = system.weights, system.weights + 1 + self._free
        self.build = _builder(self._free)
        rest = system.data[-1, -1] ** 2
        self._typical = np.array(
            [(noise[0] + system.rows / 2) / (noise[1] + rest / 2), np.divide(*hyper or (1, 1))]
        )
        # The rotation is most accurate near the ratio it was made for, so move that to the peak.
        for _ in range(2):
            self._rotate()
            _, *logs, _, _ = self._at(self._line(self._find_peaks()[0][:1]))
            self._typical = self._typical * np.exp(np.ravel(logs))
        self._rotate()
        places, widths = self._find_peaks()
        self.inputs = {**self.inputs, "width": widths[0]}
        self._peaks = self._line(places / widths[0])

    @property
    def peaks(self) -> Array:
        return self._peaks

    @property
    def search_starts(self) -> Array:
        # The joint mode can lie far from all the mass, where the weights are squeezed to nothing.
        line = self._line(_LOG_RATIOS / self.inputs["width"])
        *_, density, log_jacobian = self._at(line)
        return np.vstack([self.peaks, line[np.nanargmax(density - log_jacobian)]])

    def natural(self, positions: Array) -> dict[str, Array]:
        rotated, log_noise, log_prior, _, _ = self._at(positions)
        values = {"w": self._centre + rotated @ self._axes.T}
        if self._free:
            values["prior_precision"] = self._typical[1] * np.exp(log_prior)
        return values | {"noise_precision": self._typical[0] * np.exp(log_noise)}

    def log_jacobian(self, positions: Array) -> Array:
        return np.asarray(self._at(positions)[4])

    def magnitude(self, points: Points) -> Array:
        noise, prior = points["noise_precision"], points.get("prior_precision", np.array(1.0))
        total = self._system.magnitude(points["w"], noise, prior)
        total += gamma_magnitude(noise, *self._noise)
        return total + gamma_magnitude(prior, *self._hyper or (0, 0))

    def _at(self, positions: Array) -> tuple[Any, ...]:
        with np.errstate(all="ignore"):
            return _unfold(np, positions, self.inputs, self._free)

    def _line(self, ratios: Array) -> Array:
        """Positions that are zero but for the ratio."""
        return np.outer(ratios, np.arange(self.size) == self.weights)

    def _rotate(self) -> None:
        system, count = self._system, self.weights
        centre, axes, _ = system.whiten(*self._typical)
        stacked = system.stacked(*self._typical)
        whitened = stacked[:, :count] @ axes
        # The two blocks' squares add up to the identity, so one rotation diagonalises both.
        # The lighter block is the one that shows it accurately.
        blocks = np.split(whitened, [len(system.data)])
        rotation = np.linalg.svd(min(blocks, key=lambda b: np.square(b).sum()))[2].T
        self._centre, self._axes = centre[:, 0], axes @ rotation
        left = np.split(stacked[:, count] - stacked[:, :count] @ self._centre, [len(system.data)])
        hyper_shape, hyper_rate = self._hyper or (0, 0)
        inputs: dict[str, Any] = {
            "noise_power": self._noise[0] + system.rows / 2,
            "noise_rate": self._noise[1] * self._typical[0],
            "prior_power": hyper_shape + len(system.prior) / 2,
            "prior_rate": hyper_rate * self._typical[1],
            "width": 1.0,
        }
        inputs["spread"] = (inputs["noise_power"] + inputs["prior_power"] - count / 2) ** -0.5
        for name, block, residuals in zip(("data", "prior"), blocks, left, strict=True):
            rows = (block @ rotation).T
            inputs[f"{name}_rows"], inputs[f"{name}_left"] = rows, residuals
            inputs[f"{name}_share"] = np.square(rows).sum(axis=1)
            inputs[f"{name}_pull"] = rows @ residuals
        self.inputs = inputs

    def _find_peaks(self) -> tuple[Array, Array]:
        """Places and widths of the log ratio's peaks that hold any mass, the heaviest first."""

        def height(log_ratios: Any) -> Array:
            density = self._at(self._line(np.atleast_1d(log_ratios)))[3]
            return np.where(np.isnan(density), -np.inf, density)

        scan = np.pad(height(_LOG_RATIOS), 1, constant_values=-np.inf)
        tops = np.flatnonzero((scan[1:-1] > scan[:-2]) & (scan[1:-1] >= scan[2:]))
        found, step = [], _LOG_RATIOS[1] - _LOG_RATIOS[0]
        for near in _LOG_RATIOS[tops[np.argsort(-scan[tops + 1])[:4]]]:
            best = minimize_scalar(lambda x: -height(x)[0], bounds=(near - step, near + step))
            bend = -np.diff(height(best.x + np.array([-0.05, 0, 0.05])), 2)[0] / 0.05**2
            width = max(bend, 0.1) ** -0.5
            found.append((np.log(width) - best.fun, best.x, width))
        mass, places, widths = np.array(sorted(found, reverse=True)).T
        kept = mass > mass[0] + _FAINTEST_PEAK
        return places[kept], widths[kept]
