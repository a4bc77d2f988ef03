"""PyMC's own predictions and pointwise log likelihood, for all the draws at once."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import collect_default_updates, reseed_rngs
from pytensor.graph.replace import clone_replace, vectorize_graph

from conjugant.core.arrays import Array, Points
from conjugant.models.pymc.interpreter import interpreted


class Likelihood:
    """The observed variable "t" of a variant's model, at other rows of its "design"."""

    def __init__(self, model: Any) -> None:
        self._names = [rv.name for rv in model.free_RVs]
        single = {rv: rv.type() for rv in model.free_RVs}
        design, targets = pt.dmatrix(), model["targets"].type()
        node = model["t"].owner
        replacements, row_weights = {**single, model["design"]: design}, pt.dvector()
        if "row_weights" in model.named_vars:
            replacements[model["row_weights"]] = row_weights
        latent, *rest = clone_replace(list(node.op.dist_params(node)), replacements)
        # Without the training rows' size, so that the shape follows the parameters.
        _, noisy = node.op.make_node(
            pytensor.shared(np.random.default_rng()), None, latent, *rest
        ).outputs
        batched = {value: pt.tensor(shape=(None, *value.type.shape)) for value in single.values()}
        outputs = vectorize_graph([latent, noisy, pm.logp(noisy, targets)], batched)
        self._generators = list(collect_default_updates(outputs[:2]))
        self._predict = interpreted([design, row_weights, *batched.values()], outputs[:2])
        self._score = interpreted([design, row_weights, targets, *batched.values()], outputs[2])
        self._outputs = model["targets"].get_value(borrow=True).shape[1:]

    def predict(self, design: Array, points: Points, seed: int) -> tuple[Array, Array]:
        """Latent and noisy predictions at rows of weight 1, (points, rows, ...)."""
        reseed_rngs(self._generators, seed)
        with np.errstate(all="ignore"):
            values = (points[name] for name in self._names)
            latent, noisy = self._predict(design, np.ones(len(design)), *values)
        return latent, noisy

    def log_likelihood(
        self, design: Array, targets: Array, points: Points, row_weights: Array | None = None
    ) -> Array:
        """(points, rows)."""
        targets = targets.reshape(len(design), *self._outputs)
        row_weights = np.ones(len(design)) if row_weights is None else row_weights
        values = (points[name] for name in self._names)
        with np.errstate(all="ignore"):
            return np.asarray(self._score(design, row_weights, targets, *values))
