"""A few rows that stand in for the data, with an unpenalised intercept taken out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conjugant.analytic.fits.defaults import intercept_of
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.tools.arguments import require_data
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Reduced:
    """A least squares problem in the penalised weights alone.

    Attributes:
        design: (k, penalised weights), centred if the intercept is flat.
        targets: (k,).
        flat: the column that is not penalised, if any.
        means: of the penalised columns and then the targets; zero without `flat`.
        level: the value in the flat column.
    """

    design: Array
    targets: Array
    flat: int | None
    means: Array
    level: float

    @classmethod
    def of(cls, data: Data, flat_intercept: bool) -> Reduced:
        require_data(data)
        factor = TriangularFactor.of(data)
        if not flat_intercept:
            return cls(*factor.fewest_rows(data), None, np.zeros(data.weights + 1), 1.0)
        flat, triangle = intercept_of(factor), factor.triangle
        if data.weights == 1:
            raise InputError("With a flat intercept and no other column, nothing is penalised.")
        level = float(factor.levels[flat])
        means = triangle[0, 1:] / triangle[0, 0] * level
        reduced = cls(triangle[1:, 1:-1], triangle[1:, -1], flat, means, level)
        if data.rows >= data.weights:
            return reduced
        return cls(reduced.centred(data.design), data.targets - means[-1], flat, means, level)

    def centred(self, design: Array) -> Array:
        """Design rows as the penalised weights see them."""
        if self.flat is None:
            return design
        return np.delete(design, self.flat, axis=1) - self.means[:-1]

    def restore(self, weights: Array) -> Array:
        """(..., penalised weights) with the best intercept for each put in its place."""
        if self.flat is None:
            return weights
        intercept = (self.means[-1] - weights @ self.means[:-1]) / self.level
        return np.insert(weights, self.flat, intercept, axis=-1)
