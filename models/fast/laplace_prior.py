"""Laplace weights with known noise, whitened by a Gaussian prior of about the same pull."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.arrays import Array, Points
from conjugant.models.fast.form import FastForm, data, position
from conjugant.models.fast.system import System

_REWEIGHTINGS = 30


def _model() -> Any:
    with pm.Model() as model:
        sampled = position()
        # Both terms are taken relative to the centre, so that neither is large.
        moved, centre = data("design", 2) @ sampled, data("centre", 1)
        pm.Potential("rows", (moved * (data("residuals", 1) - moved / 2)).sum())
        pm.Potential("prior", (abs(centre) - abs(centre + data("axes", 2) @ sampled)).sum())
    return model


class LaplacePrior(FastForm):
    def __init__(self, system: System, rates: Array, noise_precision: float) -> None:
        self.size = self.weights = count = system.weights
        self._system, self._rates, self._noise = system, rates, noise_precision
        # c |w| is bounded by a parabola of precision c / size, tightest at w's own typical size.
        precisions = rates**2 / 2
        for _ in range(_REWEIGHTINGS):
            prior = np.column_stack([np.diag(np.sqrt(precisions)), np.zeros(count)])
            centre, self._axes, _ = replace(system, prior=prior).whiten(noise_precision)
            self._centre = centre[:, 0]
            precisions = rates / np.hypot(self._centre, np.linalg.norm(self._axes, axis=1))
        rows = np.sqrt(noise_precision) * system.data[:count]
        self.build = _model
        self.inputs = {
            "design": rows[:, :count] @ self._axes,
            "residuals": rows[:, count] - rows[:, :count] @ self._centre,
            "centre": rates * self._centre,
            "axes": rates[:, None] * self._axes,
        }

    def natural(self, positions: Array) -> dict[str, Array]:
        return {"w": self._centre + positions @ self._axes.T}

    def magnitude(self, points: Points) -> Array:
        w, rates = points["w"], self._rates
        prior = np.abs(w) @ rates + np.abs(np.log(rates[rates > 0])).sum()
        return np.asarray(self._system.magnitude(w, self._noise) + prior)
