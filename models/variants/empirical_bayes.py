"""The Gaussian model at the precisions that the closed form chose, and a search for better ones."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.settings import EmpiricalBayes, Gaussian
from conjugant.core.validation import settled
from conjugant.models.variants.gaussian import model
from conjugant.models.variants.observations import triangle
from conjugant.models.variants.priors import mean_and_precision, precision_root

__all__ = ["evidence_gains", "model", "model_settings"]

_LOG_FACTORS = np.linspace(-40, 40, 161)
"""Past e^±40, the prior or the data are lost in the other's rounding."""


def model_settings(variant: EmpiricalBayes, fit: Any, data: Data) -> Gaussian:
    """The user's choices, at the two precisions that the fit chose."""
    pattern = 1.0 if variant.standardise is False else column_variances(data)
    flat = data.intercept is not None if variant.flat_intercept is None else variant.flat_intercept
    return Gaussian(
        prior_precision=fit.prior_precision * pattern,
        noise_precision=fit.noise_precision,
        flat_intercept=flat,
    )


def column_variances(data: Data) -> Array:
    """Each column's mean square: about its mean if there is an intercept, unless it is constant."""
    each = data.relative_precisions
    squares = np.einsum("i,ij,ij->j", each, data.design, data.design) / data.rows
    if data.intercept is not None:
        centred = (column - np.average(column, weights=each) for column in data.design.T)
        variances = np.array([each @ column**2 for column in centred]) / data.rows
        # A column that varies only in its last two or three digits is constant.
        squares = np.where(variances > (256 * EPS) ** 2 * squares, variances, squares)
    return np.where(squares > 0, squares, 1.0)


def copies(data: Data) -> int:
    """Rows that are taken for copies of others, which would let the noise vanish.

    They are those beyond the design's rank, if they leave no residual and are few.
    """
    if data.rows > 2 * data.weights:
        return 0
    rows, centred = np.column_stack([data.design, data.targets]), data.intercept is not None
    if centred:
        rows = rows - rows[0]
        rows -= rows.mean(axis=0)
    sizes = np.linalg.norm(rows, axis=0)
    rows /= np.where(sizes > 0, sizes, 1)
    left, values, _ = np.linalg.svd(rows[:, :-1], full_matrices=False)
    seen = left[:, values > 256 * EPS]
    misfit = np.linalg.norm(rows[:, -1] - seen @ (rows[:, -1] @ seen))
    rank = seen.shape[1] + centred
    few = data.rows - rank <= (rank if rank < data.weights else rank / 4)
    return int(data.rows - rank) if few and sizes[-1] and misfit <= np.sqrt(EPS) else 0


@np.errstate(divide="ignore", invalid="ignore")  # An exact fit has no maximum.
def evidence_gains(settings: Gaussian, data: Data) -> Array:
    """How much higher the log evidence gets at the best other precisions that a search finds."""
    mean, precision = mean_and_precision(settings, data)
    rows = triangle(data.design, data.targets, row_weights=data.row_weights)
    rows *= np.sqrt(settled(settings.noise_precision))
    root = precision_root(precision)
    prior = np.column_stack([root, root @ mean])
    count = data.rows - copies(data) + len(prior) - data.weights

    def log_evidence(log_factor: float, refit_noise: bool = True) -> float:
        """With the prior precision times exp(log_factor), then both rescaled to fit best."""
        diagonal = np.abs(np.diag(triangle(np.vstack([rows, np.exp(log_factor / 2) * prior]))))
        squares = diagonal[-1] ** 2
        fitted = count * (np.log(squares / count) + 1) if refit_noise else squares
        return float((len(prior) * log_factor - fitted) / 2 - np.log(diagonal[:-1]).sum())

    best = _LOG_FACTORS[np.argmax([log_evidence(factor) for factor in _LOG_FACTORS])]
    found = [
        -minimize_scalar(lambda x: -log_evidence(x), bounds=(near - 0.5, near + 0.5)).fun
        for near in (best, 0.0)
    ]
    return np.asarray(np.subtract(found, log_evidence(0.0, refit_noise=False)))
