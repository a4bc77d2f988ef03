"""What every fast form offers: a log density over one vector, and the way back from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from scipy.optimize import minimize

from conjugant.core.arrays import Array, Points
from conjugant.models.fast.compiled import Compiled, compiled


def position() -> Any:
    """The sampled vector, of a length that is left open."""
    return pm.Flat("position", shape=data("size").astype("int64"))


def data(name: str, axes: int = 0) -> Any:
    """A place for one of a form's `inputs`."""
    return pm.Data(name, np.ones((1,) * axes))


class FastForm(ABC):
    """Positions are (points, size): whitened weights first, then any precisions.

    Attributes:
        build: makes the PyMC model, which is the same for every data set.
        inputs: this data set's values of its data variables.
        weights: how many leading coordinates belong to the weights.
    """

    build: Callable[[], Any]
    inputs: Mapping[str, Any]
    size: int
    weights: int

    @abstractmethod
    def natural(self, positions: Array) -> dict[str, Array]:
        """The literal model's variables."""

    @abstractmethod
    def magnitude(self, points: Points) -> Array:
        """The size of the log joint's terms before they cancel, which bounds its rounding."""

    def log_jacobian(self, positions: Array) -> Array:
        """ln |d natural / d position|, up to a constant."""
        return np.zeros(len(positions))

    @property
    def peaks(self) -> Array:
        """A position in each separate lump of the posterior. Every one gets chains."""
        return np.zeros((1, self.size))

    @property
    def search_starts(self) -> Array:
        return self.peaks + 0.5

    @cached_property
    def compiled(self) -> Compiled:
        return compiled(self.build)

    @cached_property
    def memory(self) -> Array:
        return self.compiled.pack({"size": self.size, **self.inputs})

    def log_joint(self, positions: Array) -> Array:
        """The literal model's log density at `natural(positions)`, up to a constant."""
        sampled = [self.compiled.evaluate(self.memory, point)[0] for point in positions]
        return np.asarray(sampled - self.log_jacobian(positions))

    def scatter(self, count: int, rng: np.random.Generator) -> Array:
        """Test positions: typical ones, and ones up to 30 sds out in the weights."""
        reach = np.resize([1.0, 30.0, 3.0, 10.0], count)[:, None]
        steps = rng.standard_normal((count, self.size))
        steps[:, : self.weights] *= reach
        steps[:, self.weights :] *= np.minimum(reach, 2)
        return np.resize(self.peaks, steps.shape) + steps

    def find_modes(self) -> dict[str, Array]:
        """Local maxima in the literal model's variables: no Jacobian, as in `pm.find_MAP`."""
        step = 1e-5 * np.eye(self.size)[self.weights :]

        def objective(point: Array) -> tuple[float, Array]:
            value, gradient = self.compiled.evaluate(self.memory, point)
            jacobians = self.log_jacobian(np.vstack([point, point + step, point - step]))
            ahead, behind = np.split(jacobians[1:], 2)
            gradient[self.weights :] -= (ahead - behind) / 2e-5
            return jacobians[0] - value, -gradient

        options = {"ftol": 0, "gtol": 1e-8, "maxiter": 500}
        with np.errstate(all="ignore"):
            found = [
                minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
                for start in self.search_starts
            ]
            return self.natural(np.array(found))
