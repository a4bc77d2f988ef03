"""Priors on the weights that several variants share."""

from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.validation import as_matrix, as_vector


def gaussian_weights(mean: Array, precision: Array, times: Any = 1.0) -> Any:
    """w ~ Normal(mean, inverse(times * precision)), flat wherever the precision is zero."""
    root = precision_root(precision)
    if len(root) < len(mean):
        return partly_flat_weights(mean, root, times)
    if np.count_nonzero(precision) == len(mean):
        return pm.Normal("w", mu=mean, tau=times * np.diag(precision), dims="coef")
    return pm.MvNormal("w", mu=mean, tau=times * precision, dims="coef")


def partly_flat_weights(mean: Array, root: Array, times: Any) -> Any:
    """root (w - mean) ~ Normal(0, 1 / times), with density 1 in the directions it leaves out."""
    w = pm.Flat("w", initval=mean, dims="coef")
    if len(root):
        prior = pm.Normal.dist(0, tau=times * np.ones(len(root)))
        pm.Potential("w_prior", pm.logp(prior, root @ (w - mean)).sum() + log_volume(root))
    return w


def precision_root(precision: Array) -> Array:
    """A matrix with root' root = precision, and one row for each direction that is not flat."""
    sizes = np.sqrt(np.diag(precision))
    if np.count_nonzero(precision) == np.count_nonzero(sizes):
        return np.asarray(np.diag(sizes)[sizes > 0])
    # At unit diagonal, so that the weights' units do not decide what counts as flat.
    divisors = np.where(sizes > 0, sizes, 1)
    values, vectors = np.linalg.eigh(precision / np.outer(divisors, divisors))
    kept = values > 16 * len(values) * np.finfo(float).eps
    return np.asarray((vectors[:, kept] * np.sqrt(values[kept])).T * sizes)


def log_volume(root: Array) -> Array:
    """Half the log of the product of the nonzero eigenvalues of root' root."""
    used = root[:, root.any(axis=0)]
    if used.shape[0] == used.shape[1]:
        return np.asarray(np.linalg.slogdet(used)[1])
    largest_first = np.argsort(-np.linalg.norm(used, axis=0))
    factor = np.linalg.qr(used.T[largest_first], mode="r")
    return np.asarray(np.log(np.abs(np.diag(factor))).sum())


def mean_and_precision(settings: Any, data: Data) -> tuple[Array, Array]:
    """The weights' prior settings as a full vector and a full matrix."""
    return (
        as_vector(settings.prior_mean, data.weights, "prior_mean"),
        precision_matrix(settings, data),
    )


def precision_matrix(settings: Any, data: Data) -> Array:
    """The weights' prior precision, with no entry for an intercept that is to stay flat."""
    matrix = as_matrix(settings.prior_precision, data.weights, "prior_precision")
    held = penalties(np.diag(matrix), settings, data) > 0
    return np.asarray(matrix * held * held[:, None])


def penalties(penalty: Any, settings: Any, data: Data) -> Array:
    """A penalty for each weight: zero for the constant column's, if `flat_intercept` asks."""
    each = as_vector(penalty, data.weights, "The penalty")
    if not settings.flat_intercept:
        return each
    flat = data.design[:, each == 0]
    if data.intercept is None:
        if not flat.shape[1]:
            raise InputError("flat_intercept needs a constant column, and the design has none.")
    elif not ((flat == flat[0]) & (flat != 0)).all(axis=0).any():  # Else one is flat already.
        each[data.intercept] = 0
    return each
