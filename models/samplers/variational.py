"""ADVI, run to its optimum.

Stochastic gradient steps stop wherever the learning rate and the model's units leave them. Fixing
the draws that estimate the ELBO (Giordano, Ingram and Broderick, 2024) lets L-BFGS converge, so
that the error that remains is the approximation's own.
"""

import time
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from conjugant.core.arrays import Array
from conjugant.core.base import Gradient, Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.core.newton import normal_draws
from conjugant.models.pymc.compiled import CompiledModel
from conjugant.models.samplers.funnel import rough_peak
from conjugant.models.samplers.laplace import Normal
from conjugant.models.samplers.space import Space

_PAIRS = 256
_ROUNDS = 8
_SETTLED = 0.01
"""The largest slope of the ELBO at convergence, per sd of the approximation."""


def mean_field(model: Any) -> Sampler:
    return partial(_sample, "advi", Space(model), CompiledModel(model), correlated=False)


def full_rank(model: Any) -> Sampler:
    return partial(_sample, "fullrank-advi", Space(model), CompiledModel(model), correlated=True)


def _sample(
    sampler: str, space: Space, compiled: CompiledModel, run: Request, *, correlated: bool
) -> Draws:
    density, start = compiled.bind(space.shapes), time.perf_counter()
    size = len(space.start)
    base = normal_draws(max(_PAIRS, 2 * size) * (4 if run.retries else 1), size, run.seed)
    found = rough_peak(density, space.start)
    peak = Normal(found.centre, found.matrix)
    with np.errstate(all="ignore"):
        widths = np.diag(1 / np.linalg.norm(np.linalg.pinv(peak.factor, rtol=0), axis=0))
        guess = peak if correlated else Normal(peak.centre, widths)
        # A funnel has no useful peak, and is better begun at the model's own initial point.
        plain = Normal(space.start, np.eye(size))
        for normal, axes in ((guess, peak.factor), (plain, plain.factor)):
            for _ in range(_ROUNDS):
                normal, slope = _improve(density, normal, axes, base, correlated)
                if slope < _SETTLED:
                    return normal.draws(sampler, space, run, start)
    raise InputError(f"The {sampler} sampler did not converge on this model.")


def _improve(
    density: Gradient, normal: Normal, axes: Array, base: Array, correlated: bool
) -> tuple[Normal, float]:
    """Raise the ELBO by a shift along `axes` and a triangular stretch. Returns the slope left."""
    size = len(normal.centre)
    below = np.tril_indices(size if correlated else 0, -1)

    def moved(x: Array) -> Normal:
        stretch = np.diag(np.exp(x[size : 2 * size]))
        stretch[below] = x[2 * size :]
        return Normal(normal.centre + axes @ x[:size], normal.factor @ stretch)

    def loss(x: Array) -> tuple[float, Array]:
        trial, log_widths = moved(x), x[size : 2 * size]
        values, slopes = density(trial.centre + base @ trial.factor.T)
        by_stretch = (slopes @ normal.factor).T @ base / len(base)
        by_width = np.diag(by_stretch) * np.exp(log_widths) + 1
        slope = np.r_[slopes.mean(axis=0) @ axes, by_width, by_stretch[below]]
        elbo = np.mean(values) + log_widths.sum()
        return (-elbo if np.isfinite(elbo) and np.isfinite(slope).all() else np.inf), -slope

    options = {"maxiter": 100, "ftol": 0, "gtol": _SETTLED / 100}
    zeros = np.zeros(2 * size + len(below[0]))
    found = minimize(loss, zeros, jac=True, method="L-BFGS-B", options=options)
    return moved(found.x), float(np.abs(found.jac).max()) if np.isfinite(found.fun) else np.inf
