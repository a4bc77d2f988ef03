"""What a model predicts: by ML, by MAP, in full, and before the data."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conjugant.analytic.fit import Distribution
from conjugant.analytic.tools.predictives import at_design
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import number
from conjugant.core.settings import GaussianProcess, MultiOutput
from conjugant.ranking.candidate import Candidate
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


def predictions(candidate: Candidate, design: Array, note: Note) -> tuple[Prediction, ...]:
    """ML, MAP and Bayes at these rows, as far as each exists."""
    exact = candidate.fit
    methods = {"Bayes": exact.pointwise(design, noise=True)}
    try:
        if isinstance(exact.variant, GaussianProcess | MultiOutput):
            raise NoClosedFormError("They need one vector of weights.")
        ml, mode, _ = at_design(exact, candidate.data, design)
        methods = {"ML": ml, "MAP": mode} | methods
    except (InputError, NoClosedFormError) as error:
        cause = str(error).partition(":")[0].rstrip(".")  # Its advice is for `three_predictives`.
        note(f"No ML or MAP predictions. {cause}.")
    return tuple(p for method, each in methods.items() for p in _recorded(method, each, candidate))


def curves(candidate: Candidate, note: Note) -> Curves:
    data, targets = candidate.data, first_target(candidate.data.targets)
    axis, dates, design = None, False, None
    if data.predictor and data.coding:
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
        design = data.design[shown]
        x = observed = np.array([data.row_numbers[row] for row in shown.tolist()], dtype=float)
    every = (*predictions(candidate, design, note), *_before_the_data(candidate, design, note))
    return Curves(
        axis,
        dates,
        tuple(x.tolist()),
        tuple(observed.tolist()),
        tuple(targets[shown].tolist()),
        tuple(p for p in every if p.target == data.target_names[0]),
    )


def _before_the_data(candidate: Candidate, design: Array, note: Note) -> list[Prediction]:
    """The prior predictive. Where one weight is flat, such as the intercept, one row fixes it."""
    data, exact = candidate.data, candidate.fit
    targets = first_target(data.targets)
    typical = int(np.abs(targets - np.median(targets)).argmin())
    rows = slice(typical, typical + (not exact.evidence_comparable))
    try:
        prior = fit(exact.model_settings, data.take(rows)).pointwise(design, noise=True)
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
