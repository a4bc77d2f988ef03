"""What a PyMC model of each row given the one before says of forecasts and of rows left out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import stats

from conjugant.comparison.inputs import inputs_from_rows
from conjugant.comparison.predictions import Predicting
from conjugant.core.arrays import Array, Points
from conjugant.core.data import Data
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.interpreter import batched
from conjugant.models.variants.autoregressive import lag_scales


class SeriesModel(Predicting, PyMCModel):
    """Its inputs are the steps after the data, in order."""

    def __init__(self, built: Any, data: Data) -> None:
        PyMCModel.__init__(self, built.reduced or built.pymc)
        self.source, self._built, self._rows = built.source, built, data
        inputs = inputs_from_rows(data)
        labels = [f"step {k + 1}, with the inputs of {at}" for k, at in enumerate(inputs.labels)]
        self.inputs = replace(inputs, labels=labels)

    def _conditionals(self, rows: Data, points: Points) -> Array:
        """(3, points, rows): each row's mean and sd, and the mean's slope in the target before."""
        model = self._built.module.model(self._built.settings, rows)
        first, later = (
            pt.broadcast_arrays(*rv.owner.op.dist_params(rv.owner))
            for rv in (model["first"], model["t"])
        )
        # Each mean is linear in the last lagged column, with the same slope.
        slope = pt.grad(pt.sum(later[0][:1]), model["design"])[0, -1]
        function = batched(model.free_RVs, [*first, *later, slope])
        *parts, slopes = function(*(points[rv.name] for rv in model.free_RVs))
        mean, sd = np.concatenate([parts[:2], parts[2:]], axis=-1)
        return np.array([mean, sd, np.outer(slopes, np.r_[0, lag_scales(rows)])])

    def predictions(self, points: Points, seed: int) -> tuple[Array, Array]:
        design, rng = self.inputs.design, np.random.default_rng(seed)
        # Zeros stand in for the targets, which are then drawn one step at a time.
        rows = self._rows.take([-1]).followed_by(Data(design, np.zeros(len(design))))
        mean, sd, slope = self._conditionals(rows, points)[..., 1:]
        noisy = mean + sd * rng.standard_normal(mean.shape)
        for step in range(1, len(design)):
            noisy[:, step] += slope[:, step] * noisy[:, step - 1]
        return points["w"] @ design.T, noisy

    def log_likelihoods(self, rows: Data, places: Sequence[int], points: Points) -> Array:
        if not len(places):  # The terms that a reduced likelihood stands for.
            return np.asarray(
                stats.norm.logpdf(rows.targets, *self._conditionals(rows, points)[:2])[:, 1:]
            )
        if places[0] >= 0:
            return self._given_neighbours(np.array(places), points)
        # Several forecasts, each of which starts again from the last fitted row.
        starts = np.flatnonzero(np.equal(places, places[0]))
        order = np.insert(np.arange(1, rows.rows + 1), starts, 0)
        mean, sd, _ = self._conditionals(
            self._rows.take([-1]).followed_by(rows).take(order), points
        )
        return np.asarray(stats.norm.logpdf(rows.targets, mean[:, order > 0], sd[:, order > 0]))

    def _given_neighbours(self, places: np.ndarray, points: Points) -> Array:
        """ln p(tᵢ | the other targets), by completing the square in its own term and the next."""
        last = self._rows.rows - 1
        near = np.unique(np.clip([places - 1, places, places + 1], 0, last))
        rows, own = self._rows.take(near), np.searchsorted(near, places)
        mean, sd, slope = self._conditionals(rows, points)
        after, pull = np.minimum(own + 1, rows.rows - 1), (rows.targets - mean) / sd**2
        tie = slope[:, after] * (places < last)
        precision = sd[:, own] ** -2 + (tie / sd[:, after]) ** 2
        distance = (pull[:, own] - tie * pull[:, after]) / precision
        return np.asarray(stats.norm.logpdf(distance, scale=precision**-0.5))
