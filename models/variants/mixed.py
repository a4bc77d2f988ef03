"""Flat fixed effects and normal group effects, and a search for variances of greater evidence."""

from typing import Any

import numpy as np
import pymc as pm
from scipy import linalg, optimize

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.groups import scale_blocks
from conjugant.core.settings import Mixed
from conjugant.core.validation import settled
from conjugant.models.variants.observations import Observe, observe_rows, triangle


def model(settings: Mixed, data: Data, observe: Observe = observe_rows) -> Any:
    rows = data.expanded()  # The fixed columns, then one for each effect of each group.
    with pm.Model(coords={"coef": rows.names}) as built:
        noise_precision: Any = settings.noise_precision
        if settings.variances == "integrated":
            effects = [pm.Normal.dist(0, pm.HalfFlat("group_sd"))]
            if noise_precision is None:
                noise_precision = pm.HalfFlat("noise_precision")
                pm.Potential("noise_prior", -pm.math.log(noise_precision))
        else:
            effects = [
                pm.MvNormal.dist(np.zeros(len(L)), chol=L) if L[1:].size else pm.Normal.dist(0, L)
                for L in (scale_blocks(settings.group_scale, data.groups) if data.groups else ())
            ]
        w, start = pm.Flat("w", dims="coef"), data.weights
        for k, (term, prior) in enumerate(zip(data.groups, effects, strict=True)):
            each = w[start : start + term.size].reshape((len(term.levels), term.width))
            pm.Potential(f"group_prior_{k}", pm.logp(prior, each).sum())
            start += term.size
        observe(rows, w, noise_precision)
    return built


def evidence_gains(settings: Mixed, data: Data, *, known_noise: bool) -> Array:
    """How much higher the log evidence gets at the best other variances that searches find."""
    rows, weights = data.expanded(), np.sqrt(data.relative_precisions)
    reduced = triangle(rows.design * weights[:, None], rows.targets * weights)
    reduced *= np.sqrt(settled(settings.noise_precision))
    claimed, terms = scale_blocks(settings.group_scale, data.groups), data.groups
    # Steps are measured in what one row can see, so that they can leave a variance of zero.
    seen = [triangle(t.values * weights[:, None]) / np.sqrt(data.rows) for t in terms]
    units = [np.linalg.inv(r) / np.sqrt(settled(settings.noise_precision)) for r in seen]
    cuts, effects = np.cumsum([t.width**2 for t in terms]), rows.weights - data.weights
    prior = np.eye(effects, rows.weights + 1, data.weights)

    def log_evidence(step: Array, refit_noise: bool = not known_noise) -> float:
        """Up to a constant, with each effect written as its root times a standard normal."""
        moves = zip(terms, claimed, units, np.split(step, cuts[:-1]), strict=True)
        roots = [np.kron(np.eye(len(t.levels)), L + u @ s.reshape(L.shape)) for t, L, u, s in moves]
        scaled = reduced @ linalg.block_diag(np.eye(data.weights), *roots, 1)
        diagonal = np.abs(np.diag(triangle(np.vstack([scaled, prior]))))
        squares, count = diagonal[-1] ** 2, data.rows - data.weights
        fitted = count * (np.log(squares / count) + 1) if refit_noise else squares
        return float(-fitted / 2 - np.log(diagonal[:-1]).sum())

    wider = np.concatenate([np.eye(t.width).ravel() for t in terms])
    found = [-optimize.minimize(lambda x: -log_evidence(x), by * wider).fun for by in (0.0, 0.5)]
    return np.asarray(np.subtract(found, log_evidence(0 * wider, refit_noise=False)))
