"""The group covariances of greatest restricted likelihood (REML).

That likelihood is the evidence under a flat prior on the fixed effects.
"""

from __future__ import annotations

import numpy as np
from scipy import optimize

from conjugant.analytic.distributions.univariate import LOG_TWO_PI
from conjugant.analytic.variants.mixed.blocks import Elimination, Reduction
from conjugant.core.arrays import EPS, Array
from conjugant.core.errors import InputError

_STARTS = (0.03, 0.3, 3.0, 100.0)
"""Group sds over the noise sd. The search starts from the best, and so on the right hill."""
_LEAST = 1e-6
"""A relative sd this small stands in for zero: it gives that limit's fit to about twelve digits."""
_MOST = 1e6
"""Past this relative sd, the noise variance keeps under four digits beside the group's."""
_EXACT = "The effects fit the targets exactly, which leaves no noise to estimate."


def criterion(solved: Elimination, noise_precision: float) -> float:
    """-2 ln p(targets), which is lme4's REML criterion."""
    rows = solved.rows
    constant = rows.dof * (LOG_TWO_PI - np.log(noise_precision)) - 2 * rows.log_jacobian
    return float(solved.log_determinant + noise_precision * solved.squares + constant)


def best_roots(
    rows: Reduction, noise_precision: float | None
) -> tuple[list[Array], float, list[bool]]:
    """A root of each term's relative covariance, the noise precision, and which are singular.

    The search is over the arcsinh of Cholesky factors: linear near zero, which is then no edge,
    and logarithmic far from it. An unknown noise precision has its best value at each step.
    """
    _require_informed(rows, noise_precision)
    lower = [np.tri(term.width, dtype=bool) for term in rows.terms]
    cuts = np.cumsum([mask.sum() for mask in lower])[:-1]
    groups = max(len(term.levels) for term in rows.terms)

    def roots_at(point: Array) -> list[Array]:
        roots = [np.zeros(mask.shape) for mask in lower]
        for root, mask, entries in zip(roots, lower, np.split(np.sinh(point), cuts), strict=True):
            root[mask] = entries
        return roots

    def packed(matrices: list[Array]) -> Array:
        return np.concatenate([m[mask] for m, mask in zip(matrices, lower, strict=True)])

    def objective(point: Array, *, slope: bool = True) -> tuple[float, Array]:
        """For each group, so that the curvature is about one."""
        try:
            solved = Elimination(rows, roots := roots_at(point))
        except np.linalg.LinAlgError:  # Only far beyond the maximum, so this turns the search back.
            return np.inf, point
        beta = noise_precision or rows.dof / solved.squares
        if not slope:
            return criterion(solved, beta) / groups, point
        slopes = [2 * s @ root for s, root in zip(solved.slopes(beta), roots, strict=True)]
        return criterion(solved, beta) / groups, packed(slopes) * np.cosh(point) / groups

    diagonal = packed([np.eye(len(mask)) for mask in lower])
    point = min(
        (np.arcsinh(s * diagonal) for s in _STARTS), key=lambda p: objective(p, slope=False)[0]
    )
    with np.errstate(all="ignore"):
        found = optimize.minimize(objective, point, jac=True, method="BFGS", options={"gtol": 1e-6})
        point, slope = found.x, found.jac
        # Values stop telling points apart at eight digits. Newton's steps need only the slope.
        steps = 1e-5 * np.eye(len(point))
        curvature = np.array([objective(point + step)[1] - slope for step in steps]) / 1e-5
        for _ in range(4):
            trial = point - np.linalg.lstsq(curvature, slope, rcond=1e-8)[0]
            value, later = objective(trial)
            if not (np.abs(later).max() < np.abs(slope).max() and value < found.fun + 1e-9):
                break
            point, slope = trial, later
    roots, singular = [], []
    for root in roots_at(point):
        axes, sds, _ = np.linalg.svd(root)
        if not (noise_precision or sds[0] < _MOST):
            raise InputError(_EXACT)
        least = _LEAST * max(sds[0], 1)
        roots.append(axes * np.maximum(sds, least))
        singular.append(bool(sds[-1] < 100 * least))
    return roots, noise_precision or rows.dof / Elimination(rows, roots).squares, singular


def _require_informed(rows: Reduction, noise_precision: float | None) -> None:
    """Refuse a term with a column that the fixed effects span, group by group."""
    if rows.exact and not noise_precision:
        raise InputError(_EXACT)
    pooled = Elimination(rows, [np.zeros((term.width,) * 2) for term in rows.terms])
    # Without the targets, a slope is the sum of squares that the fixed effects leave of a term.
    for term, left in zip(rows.terms, pooled.slopes(0.0), strict=True):
        if np.linalg.eigvalsh(left)[0] < np.sqrt(EPS) * len(term.codes):
            raise InputError(
                f"The fixed effects already fit each group of {term.label}, so its variance "
                "cannot be learnt: leave out one or the other."
            )
