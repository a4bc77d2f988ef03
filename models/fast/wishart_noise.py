"""Several outputs. The noise precision is sampled as a triangular factor, as Bartlett wrote it."""

from typing import Any

import numpy as np
import pymc as pm
from scipy.linalg import solve_triangular

from conjugant.core.arrays import Array, Points
from conjugant.models.fast.form import FastForm, data, position
from conjugant.models.fast.system import System, triangle


def _model() -> Any:
    with pm.Model() as model:
        sampled, powers = position(), data("powers", 1)
        first = sampled.shape[0] - powers.shape[0]
        log_squares = sampled[first:] / pm.math.sqrt(powers)
        pm.Potential("diagonal", (powers * (log_squares - pm.math.expm1(log_squares))).sum())
        pm.Potential("squares", -0.5 * (sampled[:first] ** 2).sum())
    return model


class WishartNoise(FastForm):
    """Positions hold the weights, the factor's lower entries, then the logs of its diagonal."""

    def __init__(self, system: System, dof: float, scale: Array) -> None:
        outputs = len(scale)
        self.weights = system.weights * outputs
        self.size = self.weights + outputs * (outputs + 1) // 2
        self._system, self._dof, self._scale = system, dof, scale
        self._centre, self._axes, rest = system.whiten()
        # With precision = frame L L' frame', every sum of squares in the noise adds up to |L|².
        squares = triangle(np.vstack([rest, np.linalg.cholesky(scale).T]))
        self._frame = solve_triangular(squares, np.eye(outputs))
        self._squares = squares
        free = dof + system.rows + len(system.prior) - system.weights
        self._powers = (free - np.arange(outputs)) / 2
        self.build, self.inputs = _model, {"powers": self._powers}

    def natural(self, positions: Array) -> dict[str, Array]:
        outputs = len(self._powers)
        factor = np.zeros((len(positions), outputs, outputs))
        factor[:, *np.tril_indices(outputs, -1)] = positions[:, self.weights : -outputs]
        diagonal = np.sqrt(2 * self._powers * np.exp(self._log_squares(positions)))
        factor[:, *np.diag_indices(outputs)] = diagonal
        steps = self._axes @ positions[:, : self.weights].reshape(len(positions), -1, outputs)
        root = self._frame @ factor
        return {
            "w": self._centre + steps @ np.linalg.inv(factor) @ self._squares,
            "noise_precision": root @ root.swapaxes(1, 2),
        }

    def log_jacobian(self, positions: Array) -> Array:
        outputs = len(self._powers)
        exponents = outputs + 1 - np.arange(outputs) - self._system.weights
        return self._log_squares(positions) @ exponents / 2

    def magnitude(self, points: Points) -> Array:
        noise = points["noise_precision"]
        diagonal = np.einsum("nkk->nk", noise)
        prior = np.sqrt(diagonal * np.diag(self._scale)).sum(axis=1) ** 2
        logs = np.abs(np.log(diagonal)).sum(axis=1) + np.abs(np.log(np.diag(self._scale))).sum()
        logs += len(self._scale) * np.log(self._dof + 8)
        # A log determinant loses as many digits as its matrix is ill-conditioned, and so does a
        # quadratic form in that matrix.
        determinants = _condition(noise) + _condition(self._scale)
        moved = self._system.stacked()[:, : self._system.weights] @ (points["w"] - self._centre)
        squares = np.abs((moved @ noise * moved).sum(axis=(1, 2)))
        count = self._dof + self._system.rows + self._system.weights + squares
        rows = self._system.magnitude(points["w"], diagonal, diagonal)
        return np.asarray(rows + prior + self._dof * logs + count * determinants)

    def _log_squares(self, positions: Array) -> Array:
        return np.asarray(positions[:, -len(self._powers) :] / np.sqrt(self._powers))


def _condition(matrices: Array) -> Array:
    sizes = np.sqrt(np.einsum("...kk->...k", matrices))
    unit = np.nan_to_num(matrices / sizes[..., None] / sizes[..., None, :])
    return np.asarray(np.linalg.cond(unit))
