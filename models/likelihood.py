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
        replacements = {**single, model["design"]: design}
        latent, *rest = clone_replace(list(node.op.dist_params(node)), replacements)
        # Without the training rows' size, so that the shape follows the parameters.
        _, noisy = node.op.make_node(
            pytensor.shared(np.random.default_rng()), None, latent, *rest
        ).outputs
        batched = {value: pt.tensor(shape=(None, *value.type.shape)) for value in single.values()}
        outputs = vectorize_graph([latent, noisy, pm.logp(noisy, targets)], batched)
        self._generators = list(collect_default_updates(outputs[:2]))
        self._predict = interpreted([design, *batched.values()], outputs[:2])
        self._score = interpreted([design, targets, *batched.values()], outputs[2])
        self._outputs = model["targets"].get_value(borrow=True).shape[1:]

    def predict(self, design: Array, points: Points, seed: int) -> tuple[Array, Array]:
        """Latent and noisy predictions, (points, rows) or (points, rows, outputs)."""
        reseed_rngs(self._generators, seed)
        with np.errstate(all="ignore"):
            latent, noisy = self._predict(design, *(points[name] for name in self._names))
        return latent, noisy

    def log_likelihood(self, design: Array, targets: Array, points: Points) -> Array:
        """(points, rows)."""
        targets = targets.reshape(len(design), *self._outputs)
        with np.errstate(all="ignore"):
            return np.asarray(self._score(design, targets, *(points[name] for name in self._names)))
