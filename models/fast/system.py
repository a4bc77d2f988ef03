"""A regression's rows and its Gaussian prior, each reduced to a few rows of least squares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.models.variants.priors import precision_root

_BLOCK_CELLS = 40_000
"""A block of this many doubles stays in the processor's cache while it is factored."""


def triangle(*columns: Array) -> Array:
    """The square triangular factor of these arrays side by side, a block of rows at a time."""
    parts = [part if part.ndim == 2 else part[:, None] for part in columns]
    width = sum(part.shape[1] for part in parts)
    factor = np.zeros((width, width), order="F")
    step = max(_BLOCK_CELLS // width, 4 * width)
    for start in range(0, len(parts[0]), step):
        block = np.hstack([part[start : start + step] for part in parts])
        factor, *_ = lapack.dtpqrt(0, min(width, 4 + width // 16), factor, block, overwrite_a=True)
    return factor


@dataclass(frozen=True)
class System:
    """|targets - design w|² = |data (w, -1)|², and the prior's exponent is |prior (w, -1)|².

    Attributes:
        data, prior: `weights` columns, then one for each output.
        prior_sizes: where the prior was factored from a precision, the roots of its diagonal.
    """

    rows: int
    weights: int
    data: Array
    prior: Array
    prior_sizes: Array

    @classmethod
    def of(cls, data: Data, precision: Array | None = None, mean: Array | None = None) -> System:
        """`precision` is (weights, weights), and flat if left out."""
        precision = np.zeros((data.weights,) * 2) if precision is None else precision
        mean = np.zeros((data.weights, data.outputs)) if mean is None else mean
        root = precision_root(precision)
        prior = np.column_stack([root, root @ mean])
        factor = triangle(data.design, data.targets)
        return cls(data.rows, data.weights, factor, prior, np.sqrt(np.diag(precision)))

    def stacked(self, noise: float = 1.0, prior: float = 1.0) -> Array:
        """Both sets of rows, weighted by these precisions."""
        return np.vstack([np.sqrt(noise) * self.data, np.sqrt(prior) * self.prior])

    def whiten(self, noise: float = 1.0, prior: float = 1.0) -> tuple[Array, Array, Array]:
        """With w = centre + axes z, the weighted squares add up to |z|² + |rest|².

        Returns centre (weights, outputs), axes (weights, weights) and rest (outputs, outputs).
        """
        factor, count = triangle(self.stacked(noise, prior)), self.weights
        square = factor[:count, :count]
        centre = solve_triangular(square, factor[:count, count:])
        return centre, solve_triangular(square, np.eye(count)), factor[count:, count:]

    def magnitude(self, w: Array, noise: Array | float, prior: Array | float = 1.0) -> Array:
        """The size of the log joint's terms at each point, before they cancel.

        Stable code on either side is exact for columns that are wrong in their last digit. That
        moves a sum of squares by the residuals' size times the size of what they are left from.

        Args:
            w: (points, weights) or (points, weights, outputs).
            noise, prior: the precisions, or their diagonals, that weight the two sets of rows.
        """
        w = w.reshape(len(w), self.weights, -1)
        minus_one = np.broadcast_to(-np.eye(w.shape[2]), (len(w), w.shape[2], w.shape[2]))
        full = np.concatenate([w, minus_one], axis=1)
        sizes, residuals, logs = np.zeros((3, len(w)))
        blocks = ((self.data, noise, self.rows), (self.prior, prior, len(self.prior)))
        for block, precision, count in blocks:
            scale = np.sqrt(
                np.reshape(precision, (len(w), -1)) if np.ndim(precision) else precision
            )
            scale = np.broadcast_to(scale, w.shape[::2])
            norms = np.linalg.norm(block, axis=0)
            sizes += (scale * (norms @ np.abs(full))).sum(axis=1)
            residuals += (scale * np.linalg.norm(block @ full, axis=1)).sum(axis=1)
            logs += (count + self.weights) * (np.log(count + 8) + np.abs(np.log(scale))).sum(axis=1)
            logs += w.shape[2] * np.abs(np.log(norms[norms > 0])).sum()
        return np.asarray(
            sizes * (residuals + np.sqrt(w[0].size)) + logs + self._prior_magnitude(w, scale)
        )

    def _prior_magnitude(self, w: Array, scale: Array) -> Array:
        """A full precision matrix is known to each side only through a rounded factor."""
        used = self.prior_sizes > 0
        unit = self.prior[:, : self.weights][:, used] / self.prior_sizes[used]
        if np.count_nonzero(unit) == used.sum():
            return np.zeros(len(w))
        inverse = np.linalg.pinv(unit)
        offsets = (
            self.prior_sizes[used, None] * w[:, used] - inverse @ self.prior[:, self.weights :]
        )
        squares = (scale * np.abs(offsets).sum(axis=1)).sum(axis=1) ** 2
        return np.asarray(squares + w.shape[2] * np.square(inverse).sum())


def gamma_magnitude(precision: Array, shape: float, rate: float) -> Array:
    """The size of the terms in a Gamma log density, prior or posterior."""
    logs = np.abs(np.log(precision)) + np.log(shape + 8) + (abs(np.log(rate)) if rate else 0)
    return np.asarray((shape + 1) * logs + rate * precision)
