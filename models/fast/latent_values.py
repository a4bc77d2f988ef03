"""A Gaussian process at a few rows, with its value at every other row integrated out."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, qr, solve_triangular

from conjugant.core.arrays import Array, Points
from conjugant.models.fast.form import FastForm
from conjugant.models.fast.known_noise import standard_normal
from conjugant.models.fast.system import triangle


def square_root(gram: Array) -> Array:
    """Features whose inner products are `gram`. Pivoting finds the rank, so no jitter is needed."""
    sds = np.sqrt(np.diag(gram))
    units = np.where(sds > 0, sds, 1)
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(units, units), lower=True)
    return np.asarray(np.tril(factor)[np.argsort(pivots), :rank] * sds[:, None])


class LatentValues(FastForm):
    """`gram` covers the training rows and then any new ones; `kept` picks the rows to sample.

    Attributes:
        log_evidence: the integral of this form, to check against the literal model's density.
        prior_variance: of the kept rows.
    """

    def __init__(
        self, gram: Array, targets: Array, mean: float, noise: float, kept: NDArray[np.intp]
    ) -> None:
        # f = mean + features v with v ~ N(0, I).
        features, sds = square_root(gram), np.sqrt(np.diag(gram))
        rank = features.shape[1]
        # Rotate v so that the kept rows depend on its last few coordinates alone.
        features = features @ qr(features[kept].T)[0][:, ::-1]
        self.size = self.weights = min(rank, len(kept))
        rows = np.sqrt(noise) * np.column_stack([features[: len(targets)], targets - mean])
        whole = triangle(np.vstack([rows, np.eye(rank, rank + 1)]))
        last = whole[-self.size - 1 : -1, -self.size - 1 :]
        self._axes = features[kept, -self.size :] @ solve_triangular(
            last[:, :-1], np.eye(self.size)
        )
        self._centre = mean + self._axes @ last[:, -1]
        self.build, self.inputs = standard_normal, {}
        self.prior_variance = sds[kept] ** 2
        self.log_evidence = float(
            len(targets) * np.log(noise / (2 * np.pi)) / 2
            - np.log(np.abs(np.diag(whole)[:-1])).sum()
            - whole[-1, -1] ** 2 / 2
        )
        # Each entry of the Gram matrix is rounded. That reaches the quadratic form through the
        # solved targets, and the determinant through the inverse's trace.
        v = solve_triangular(whole[:-1, :-1], whole[:-1, -1])
        solved = np.abs(np.sqrt(noise) * (rows[:, -1] - rows[:, :-1] @ v))
        sds = sds[: len(targets)]

        self._magnitude = (
            (sds @ solved) ** 2
            + solved @ (np.abs(targets) + abs(mean))
            + noise * (sds @ sds)
            + len(targets) * (4 + abs(np.log(noise)))
        )

    def natural(self, positions: Array) -> dict[str, Array]:
        return {"f": self._centre + positions @ self._axes.T}

    def magnitude(self, points: Points) -> Array:
        return np.array([self._magnitude])
