"""What a model predicts: by ML, by MAP, in full, and before the data."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from conjugant.analytic.fit import Distribution
from conjugant.analytic.tools.predictives import at_design
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import number
from conjugant.core.settings import GaussianProcess, MultiOutput
from conjugant.ranking.candidate import Candidate, design_of
from conjugant.ranking.fit_check import MOST_POINTS, first_target, is_normal_or_student, spread
from conjugant.results.ranking import PROBABILITY, Curves, Prediction

type Note = Callable[[str], None]

QUANTILES = ((1 - PROBABILITY) / 2, 0.5, (1 + PROBABILITY) / 2)
_GRID, _COARSE_GRID, _SEPARATE_ROWS = 50, 15, 8
"""The coarse grid is for predictives whose quantiles have to be searched for."""
_BEYOND = 0.1
"""The curves run this share of the range past the data, where the three methods part."""


def summary(distribution: Distribution) -> list[Array]:
    """The mean, the sd and the `QUANTILES`."""
    return [distribution.mean(), distribution.std(), *(distribution.ppf(q) for q in QUANTILES)]


class NewRows(NamedTuple):
    """The Bayesian predictive at some rows, and their design if ML and MAP can predict there."""

    bayes: Distribution
    design: Array | None


def has_plug_ins(candidate: Candidate) -> bool:
    """Whether maximum likelihood is ordinary least squares, with one vector of weights."""
    data, exact = candidate.data, candidate.fit
    return (
        candidate.independent
        and data.row_weights is None
        and not data.groups
        and not isinstance(exact.variant, GaussianProcess | MultiOutput)
    )


def predictions(candidate: Candidate, rows: NewRows, note: Note) -> tuple[Prediction, ...]:
    """ML, MAP and Bayes at these rows, as far as each exists."""
    methods = {"Bayes": rows.bayes}
    try:
        if rows.design is None or not has_plug_ins(candidate):
            raise NoClosedFormError(
                "They need one vector of weights, and equal, independent noise."
            )
        ml, mode, _ = at_design(candidate.fit, candidate.data, rows.design)
        methods = {"ML": ml, "MAP": mode} | methods
    except (InputError, NoClosedFormError) as error:
        cause = str(error).partition(":")[0].rstrip(".")  # Its advice is for `three_predictives`.
        note(f"No ML or MAP predictions. {cause}.")
    return tuple(p for method, each in methods.items() for p in _recorded(method, each, candidate))


def curves(candidate: Candidate, note: Note) -> Curves:
    if not candidate.independent:
        raise NoClosedFormError("With correlated errors, only new rows are forecast.")
    data, targets = candidate.data, first_target(candidate.data.targets)
    axis, dates, design, weights = None, False, None, None
    # Between the rows there is no row weight, and no group.
    uniform = data.row_weights is None and not data.groups
    if data.predictor and data.coding and uniform:
        (axis, values), dates = data.predictor, data.coding.along_dates
        points = _GRID if is_normal_or_student(candidate) else _COARSE_GRID
        for beyond in (_BEYOND * np.ptp(values), 0):  # A log or a spline may end with the data.
            x = np.linspace(values.min() - beyond, values.max() + beyond, points)
            with suppress(InputError), np.errstate(all="ignore"):
                if np.isfinite(coded := data.coding.along(x)).all():
                    design = coded
                    break
        shown = spread(data.rows, MOST_POINTS)
        observed = values[shown]
    if design is None:
        axis, dates = None, False
        shown = np.argsort(targets, kind="stable")[spread(data.rows, _SEPARATE_ROWS)]
        rows = data.take(shown)
        design, weights = design_of(candidate.fit, rows), rows.row_weights
        x = observed = np.array([data.row_numbers[row] for row in shown.tolist()], dtype=float)
    every = [*predictions(candidate, NewRows(candidate.fit.noisy(design, weights), design), note)]
    every += _before_the_data(candidate, design, weights, note)
    return Curves(
        axis,
        dates,
        tuple(x.tolist()),
        tuple(observed.tolist()),
        tuple(targets[shown].tolist()),
        tuple(p for p in every if p.target == data.target_names[0]),
    )


def _before_the_data(
    candidate: Candidate, design: Array, weights: Array | None, note: Note
) -> list[Prediction]:
    """The prior predictive. Where one weight is flat, such as the intercept, one row fixes it."""
    data, exact = candidate.data, candidate.fit
    targets = first_target(data.targets)
    typical = int(np.abs(targets - np.median(targets)).argmin())
    rows = slice(typical, typical + (not exact.evidence_comparable))
    try:
        if data.groups:
            raise NoClosedFormError("The fixed effects are flat.")
        prior = fit(exact.model_settings, data.take(rows)).noisy(design, weights)
        recorded = list(_recorded("prior", prior, candidate))
    except (InputError, NoClosedFormError):
        cause = "It has no closed form" if exact.evidence_comparable else "The prior is improper"
        note(f"No prior predictive. {cause}.")
        return []
    if not exact.evidence_comparable:
        note(
            "The prior leaves one weight flat, so its predictive is given one row: row "
            f"{data.row_numbers[typical]}, whose target is nearest the median."
        )
    if exact.estimated:
        note(f"The prior has seen the targets, which chose {', '.join(exact.estimated)}.")
    return recorded


def _recorded(method: Any, predictive: Distribution, candidate: Candidate) -> Iterator[Prediction]:
    targets = candidate.data.target_names
    columns = [np.reshape(values, (-1, len(targets))) for values in summary(predictive)]
    for k, target in enumerate(targets):
        yield Prediction(method, target, *(tuple(map(number, c[:, k].tolist())) for c in columns))
