"""The one penalty convention, and its translations to priors and to scikit-learn."""

import numpy as np
from numpy.typing import ArrayLike

from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.tools.arguments import positive, require_data
from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import Gaussian, Lasso


def cost(data: Data, weights: ArrayLike, penalty: float = 0.0, *, q: float = 2.0) -> Array:
    """|t - Xw|² / 2 + (penalty / 2) sum |w|^q, for weights of shape (..., weights)."""
    require_data(data, weighted=True)
    w = finite_array(weights, "The weights")
    if w.shape[-1:] != (data.weights,):
        raise InputError(f"The weights need a last axis of {data.weights}, not shape {w.shape}.")
    factor = TriangularFactor.of(data)
    residuals = factor.targets[:, 0] - w @ factor.design.T
    size = (np.abs(w) ** positive(q, "q")).sum(axis=-1)
    total: Array = (
        np.vecdot(residuals, residuals) + positive(penalty, "penalty", or_zero=True) * size
    )
    return total / 2


def to_prior(penalty: float, noise_precision: float, *, q: float = 2) -> Gaussian | Lasso:
    """The variant whose posterior mode minimises the cost."""
    strength = positive(penalty, "penalty", or_zero=True)
    strength *= positive(noise_precision, "noise_precision")
    if _is_ridge(q):
        return Gaussian(prior_precision=strength, noise_precision=noise_precision)
    return Lasso(prior_rate=strength / 2, noise_precision=noise_precision)


def from_prior(variant: Gaussian | Lasso) -> float:
    """The penalty whose minimiser is the variant's mode: q is 2 for Gaussian and 1 for Lasso."""
    if getattr(variant, "by_name", None):
        raise InputError("A penalty needs one number as the prior's strength, not one by name.")
    if isinstance(variant, Gaussian) and not np.asarray(variant.prior_mean).any():
        strength, multiple = variant.prior_precision, 1
    elif isinstance(variant, Lasso):
        strength, multiple = variant.prior_rate, 2
    else:
        raise InputError("Only a Lasso prior, or a Gaussian prior of mean zero, is a penalty.")
    if not isinstance(strength, float) or variant.noise_precision is None:
        raise InputError("A penalty needs noise_precision, and one number as the prior's strength.")
    return multiple * strength / variant.noise_precision


def to_sklearn(penalty: float, rows: int, *, q: float = 2) -> float:
    """The `alpha` of scikit-learn's Ridge (q = 2) or Lasso (q = 1), for data of `rows` rows."""
    return positive(penalty, "penalty", or_zero=True) / _sklearn_unit(rows, q)


def from_sklearn(strength: float, rows: int, *, q: float = 2) -> float:
    """The penalty for the `alpha` of scikit-learn's Ridge (q = 2) or Lasso (q = 1)."""
    return positive(strength, "strength", or_zero=True) * _sklearn_unit(rows, q)


def _sklearn_unit(rows: int, q: float) -> float:
    return 1.0 if _is_ridge(q) else 2 * positive(rows, "rows")


def _is_ridge(q: float) -> bool:
    if q not in (1, 2):
        raise InputError(f"Only q = 1 and q = 2 have a counterpart, not q = {q}.")
    return q == 2
