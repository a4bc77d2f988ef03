"""The likelihood that every regression variant shares, row by row or reduced to a few rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from scipy.linalg import lapack

from conjugant.core.arrays import Array
from conjugant.core.data import Data

type Observe = Callable[[Data, Any, Any], None]
"""Adds the likelihood of the data, given the weights and the noise precision, to the open model."""


def observe_rows(data: Data, w: Any, noise_precision: Any) -> None:
    """Each target is normal around its design row times the weights."""
    design = pm.Data("design", data.design)
    targets = pm.Data("targets", data.targets.reshape(data.rows, *(data.outputs,) * (w.ndim - 1)))
    normal = pm.Normal if w.ndim == 1 else pm.MvNormal
    shape = design.shape[0], *(data.outputs,) * (w.ndim - 1)
    if data.row_weights is not None:
        row_weights = pm.Data("row_weights", data.row_weights)
        noise_precision *= row_weights if w.ndim == 1 else row_weights[:, None, None]
    normal("t", mu=design @ w, tau=noise_precision, observed=targets, shape=shape)


def observe_factor(data: Data, w: Any, noise_precision: Any) -> None:
    """The same likelihood, after the rotation of the rows that makes them triangular.

    Rotating independent normal rows leaves their density as it is. Below the triangle, every
    rotated row is zero. Weighted rows are first scaled to equal noise, which has a Jacobian.
    """
    rotated = triangle(data.design, data.targets, row_weights=data.row_weights)
    design = pm.Data("design", rotated[:, : data.weights])
    targets = pm.Data("targets", rotated[:, -1] if w.ndim == 1 else rotated[:, data.weights :])
    normal = pm.Normal if w.ndim == 1 else pm.MvNormal
    normal("t", mu=design @ w, tau=noise_precision, observed=targets)
    zero = np.zeros(targets.get_value().shape[1:])
    zero_row = pm.logp(normal.dist(zero, tau=noise_precision), zero)
    rest = pm.Data("zeros", float(data.rows - len(rotated))) * zero_row
    if data.row_weights is not None:
        rest += pm.Data("log_jacobian", data.outputs * np.log(data.row_weights).sum() / 2)
    pm.Potential("zero_rows", rest)


def triangle(*columns: Array, row_weights: Array | None = None) -> Array:
    """The square triangular factor of these arrays side by side, a block of rows at a time."""
    parts = [part if part.ndim == 2 else part[:, None] for part in columns]
    width = sum(part.shape[1] for part in parts)
    factor = np.zeros((width, width), order="F")
    # A block of 40,000 doubles stays in the processor's cache while it is factored.
    step = max(40_000 // width, 4 * width)
    for start in range(0, len(parts[0]), step):
        block = np.hstack([part[start : start + step] for part in parts])
        if row_weights is not None:
            block *= np.sqrt(row_weights[start : start + step, None])
        factor, *_ = lapack.dtpqrt(0, min(width, 4 + width // 16), factor, block, overwrite_a=True)
    return factor
