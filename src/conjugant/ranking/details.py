"""All that a ranking's page shows besides the scores."""

import platform
from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np
import scipy

from conjugant import __version__
from conjugant.analytic.fit import Fit
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import number
from conjugant.core.settings import GaussianProcess
from conjugant.ranking import fit_check
from conjugant.ranking.candidate import Candidate
from conjugant.ranking.predictions import QUANTILES, NewRows, curves, predictions, summary
from conjugant.ranking.scores import comparable, evidence_scores
from conjugant.results.ranking import NOISE_SD, Details, Estimate, ModelSummary, SweepPoint


def details(
    candidates: Sequence[Candidate], new_rows: Mapping[str, NewRows], sweep: Sequence[SweepPoint]
) -> Details:
    """`new_rows` holds each model's predictive at the rows to predict, if there are any."""
    return Details(
        tuple(_model(one, new_rows.get(one.name)) for one in candidates),
        tuple(evidence_scores(group) for group in comparable(candidates) if len(group) > 1),
        tuple(sweep),
        {
            "conjugant": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "scipy": scipy.__version__,
        },
    )


def _model(candidate: Candidate, new_rows: NewRows | None) -> ModelSummary:
    exact, notes = candidate.fit, list(candidate.fit.notes)
    note = notes.append

    def part[T](what: str, make: Callable[[], T]) -> T | None:
        try:
            return make()
        except (InputError, NoClosedFormError) as error:
            note(f"No {what}. {error}")
            return None

    if not candidate.independent:
        note("Its noise sd is of the innovations, and a row left out keeps both its neighbours.")
    if candidate.data.outputs > 1:
        note(f"The figures of predictions and of fit show {exact.target_names[0]} alone.")
    return ModelSummary(
        name=str(candidate.name),
        variant=candidate.variant.name,
        settings=exact.model_settings.as_dict() | exact.variant.as_dict(),
        subject=candidate.data.subject,
        coefficients=part("coefficients", lambda: coefficients(candidate)) or (),
        noise_sd=part("noise sd", lambda: noise_sd(exact)),
        curves=part("figure of predictions", lambda: curves(candidate, note)),
        predictions=()
        if new_rows is None
        else part("predictions", lambda: predictions(candidate, new_rows, note)) or (),
        pit=part("leave-one-out PIT", lambda: fit_check.pit(candidate)),
        residuals=part("residuals", lambda: fit_check.residuals(candidate)),
        notes=tuple(dict.fromkeys(notes)),
    )


def coefficients(candidate: Candidate) -> tuple[Estimate, ...]:
    """Those of the design's columns, which leaves out each group's own effects."""
    exact, data = candidate.fit, candidate.data
    if isinstance(exact.variant, GaussianProcess):
        raise NoClosedFormError("A Gaussian process has no weights.")
    columns = [
        np.ravel(values[: data.weights]).tolist()
        for values in summary(exact.posterior.marginal("w"))
    ]
    several = len(exact.target_names) > 1
    labels = (f"{n} ({t})" if several else n for n, t in product(data.names, exact.target_names))
    return tuple(
        Estimate(label, *map(number, values))
        for label, *values in zip(labels, *columns, strict=True)
    )


def noise_sd(exact: Fit) -> Estimate:
    """Quantiles carry over from the precision exactly. Its moments do not, and are left out."""
    if len(exact.target_names) > 1:
        raise NoClosedFormError("The noise of several targets is a matrix.")
    if known := getattr(exact.model_settings, "noise_precision", None):
        sd = float(known) ** -0.5
        return Estimate(NOISE_SD, sd, 0.0, sd, sd, sd)
    if "noise_precision" not in exact.posterior.variables:
        raise NoClosedFormError("The model has no single noise precision.")
    precision = exact.posterior.marginal("noise_precision")
    with np.errstate(divide="ignore"):
        ends = [np.ravel(precision.ppf(q))[0] ** -0.5 for q in reversed(QUANTILES)]
    return Estimate(NOISE_SD, None, None, *map(number, ends))
