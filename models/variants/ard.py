"""The Gaussian model at the precisions that the closed form chose, and a search for better ones."""

from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import ARD, Gaussian
from conjugant.core.validation import settled
from conjugant.models.variants.empirical_bayes import copies
from conjugant.models.variants.gaussian import model
from conjugant.models.variants.observations import triangle
from conjugant.models.variants.priors import penalties

__all__ = ["evidence_gains", "model", "model_settings"]

_LOG_FACTORS = np.outer([-1, 1], np.geomspace(1e-6, 60, 400)).ravel()
"""From a change whose gain is lost in rounding to one that brings a pruned weight back."""
_LEAST_NOISE = 1e-6
"""The noise variance's stated floor, over the targets', where the columns can interpolate."""


def model_settings(variant: ARD, fit: Any, data: Data) -> Gaussian:
    """The user's choice of intercept, at the precisions that the fit chose."""
    flat = data.intercept is not None if variant.flat_intercept is None else variant.flat_intercept
    return Gaussian(
        prior_precision=fit.prior_precision,
        noise_precision=fit.noise_precision,
        flat_intercept=flat,
    )


@np.errstate(divide="ignore", invalid="ignore")  # An exact fit has no maximum.
def evidence_gains(settings: Gaussian, data: Data) -> Array:
    """How much higher the log evidence gets if one precision moves alone, or all in proportion.

    A change of prior multiplies the evidence by the posterior mean of the priors' ratio.
    """
    precisions = penalties(settings.prior_precision, settings, data)
    held = precisions > 0
    rows = triangle(data.design, data.targets, row_weights=data.row_weights)
    rows *= np.sqrt(settled(settings.noise_precision))
    prior = np.column_stack([np.diag(np.sqrt(precisions)), np.zeros(data.weights)])
    both = triangle(np.vstack([rows, prior]))
    root = np.linalg.inv(both[:-1, :-1])
    mean, cov = root @ both[:-1, -1], root @ root.T
    # The data's share of each precision is 1 - precision * variance, summed without cancelling.
    others = precisions[:, None] * cov**2 * (1 - np.eye(data.weights))
    shares = (np.square(rows[:, :-1] @ cov).sum(axis=0) + others.sum(axis=0)) / cov.diagonal()
    factors = np.exp(_LOG_FACTORS)[:, None]
    narrowing = shares + factors * (1 - np.minimum(shares, 1))
    narrowing = np.where(shares < 0.5, narrowing, shares + factors * precisions * cov.diagonal())
    each = np.log(factors / narrowing) - (factors - 1) * precisions * mean**2 / narrowing

    count, squares = data.rows - copies(data) - np.count_nonzero(~held), both[-1, -1] ** 2
    scale = count / squares
    if count <= held.sum():
        spread = triangle(rows[:, np.append(~held, True)])[-1, -1] ** 2 / count
        scale = min(scale, 1 / (_LEAST_NOISE * spread))
    together = count * np.log(scale) - (scale - 1) * squares
    return np.asarray(np.append(each[:, held].max(axis=0), together) / 2)
