"""How well a model fits its first target: the leave-one-out PIT, and the residuals."""

import numpy as np

from conjugant.analytic.distributions.univariate import Normal, student_or_normal
from conjugant.analytic.fit import Distribution, Fit
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import NoClosedFormError
from conjugant.ranking.candidate import Candidate, Rows, design_of
from conjugant.results.ranking import PROBABILITY, Pit, Residuals

MOST_POINTS = 300
"""More dots than this hide each other in a panel."""
_LEVELS = np.linspace(0, 1, 41)
_MOST_REFITS = 100
"""So many rows show a PIT that is off by 0.2, and their refits take about a second."""
_SAME = 1e-5
"""Two routes to one log density are this close, despite quadrature and a leverage near one."""


def spread(count: int, most: int) -> Rows:
    """Up to `most` evenly spaced indices."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def first_target(values: Array) -> Array:
    return values if values.ndim == 1 else values[:, 0]


def is_normal_or_student(candidate: Candidate) -> bool:
    return isinstance(
        candidate.fit.pointwise(
            design_of(candidate.fit, candidate.data.take(slice(1))), noise=True
        ),
        Normal,
    )


def pit_values(candidate: Candidate) -> Array:
    """Each row's CDF given the others, or evenly spaced rows' if many need a refit.

    A value counts only if its predictive has the density that the ranking gave that row.
    """
    if not candidate.independent:
        raise NoClosedFormError("It needs independent errors.")
    data, exact, loo = candidate.data, candidate.fit, candidate.loo
    folds = candidate.folds if exact.estimated else [(np.arange(data.rows), exact.model_settings)]
    values = np.full(data.rows, np.nan)

    def keep(rows: Rows, predictive: Distribution) -> None:
        targets = data.targets[rows]
        # Several targets have one joint density, which says nothing of the first alone.
        same = data.outputs > 1 or np.isclose(predictive.logpdf(targets), loo[rows], _SAME, _SAME)
        values[rows] = np.where(same, first_target(predictive.cdf(targets)), np.nan)

    if is_normal_or_student(candidate):
        for held, chosen in folds:
            with np.errstate(all="ignore"):
                keep(
                    held,
                    _left_out(fit(chosen, data) if exact.estimated else exact, data.take(held)),
                )
    many = np.isnan(values).sum() > _MOST_REFITS
    wanted = spread(data.rows, _MOST_REFITS if many else data.rows)
    for held, chosen in folds:
        for row in held[np.isin(held, wanted) & np.isnan(values[held])][:, None]:
            left, others = data.take(row), fit(chosen, candidate.without(row))
            keep(row, others.noisy(design_of(others, left), left.row_weights))
            if np.isnan(values[row]):
                raise NoClosedFormError("A row's predictive given the others has no exact CDF.")
    if np.isnan(values[wanted]).any():
        raise NoClosedFormError("The posterior is improper without one of the rows.")
    return values[wanted]


def _left_out(exact: Fit, rows: Data) -> Normal:
    """A normal or Student predictive at fitted rows, with each row's own part taken back out."""
    noisy, latent = (
        exact.pointwise(design_of(exact, rows), noise=noise) for noise in (True, False)
    )
    assert isinstance(noisy, Normal) and isinstance(latent, Normal)
    weights = rows.relative_precisions.reshape(-1, *[1] * (rows.outputs > 1))
    variance = (np.square(noisy.scale) - np.square(latent.scale)) / weights
    one_minus_h, dof = 1 - np.square(latent.scale) / variance, getattr(noisy, "dof", np.inf)
    residuals = rows.targets - noisy.location
    if dof < np.inf:
        variance = (dof * variance - residuals**2 / one_minus_h) / (dof - 1)
    centres = rows.targets - residuals / one_minus_h
    return student_or_normal(centres, np.sqrt(variance / one_minus_h), dof - 1)


def pit(candidate: Candidate) -> Pit:
    values = np.sort(pit_values(candidate))
    ecdf = np.append(0, np.searchsorted(values, _LEVELS[1:], "right") / len(values))
    covered = np.mean(np.abs(values - 0.5) <= PROBABILITY / 2)
    return Pit(len(values), tuple(ecdf.tolist()), float(covered))


def residuals(candidate: Candidate) -> Residuals:
    """The targets less the posterior mean of the regression function."""
    data = candidate.data
    fitted = first_target(
        candidate.fit.pointwise(design_of(candidate.fit, data), noise=False).mean()
    )
    if not np.isfinite(fitted).all():
        raise NoClosedFormError("The posterior has no mean.")
    left = first_target(data.targets) - fitted
    furthest = int(np.abs(left).argmax())
    rows = np.union1d(spread(data.rows, MOST_POINTS - 1), [furthest])
    return Residuals(
        tuple(fitted[rows].tolist()), tuple(left[rows].tolist()), int(data.row_numbers[furthest])
    )
