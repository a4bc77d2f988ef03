"""The claims of a fit with weights, and the model that they are checked against."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from conjugant.analytic.fit import Fit
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.entries import EachEntry
from conjugant.claims.mode import Mode
from conjugant.claims.posterior import Posterior
from conjugant.comparison.autoregressive import SeriesModel
from conjugant.comparison.inputs import Inputs, prediction_inputs
from conjugant.comparison.optimum import EvidenceMaximum
from conjugant.comparison.predictions import NoExactValue, Predicting, prediction_claims
from conjugant.comparison.reduced import ReducedLikelihood
from conjugant.comparison.rounding import factor_rounding
from conjugant.comparison.summaries import Summaries
from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Gradient, Model
from conjugant.core.data import Data
from conjugant.core.errors import NoClosedFormError
from conjugant.core.records import Row
from conjugant.core.settings import Autoregressive, ChosenByEvidence, Lasso
from conjugant.models.likelihood import Likelihood
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.compiled import compiled_gradient
from conjugant.models.variants import mixed

_REML_GAIN = 1e-8
"""What a variance's stand-in for zero may lose. It is a move of 1e-4 of its standard error."""
_REWEIGHTINGS = 30
"""Enough for the widths of a lasso's weights to settle to a few percent, which is all they need."""


class Regression(Predicting, PyMCModel):
    """A variant's PyMC model, which predicts at other rows of its design."""

    def __init__(self, built: Any, inputs: Inputs, *, compiled: bool) -> None:
        """`compiled` says that the default sampler will compile this model in any case."""
        self._compiled = compiled
        PyMCModel.__init__(self, built.reduced or built.pymc)
        self.source = built.source
        self.inputs, self._likelihood = inputs, Likelihood(built.pymc)

    def gradient(self, *, jacobian: bool) -> Gradient | None:
        if self._compiled:
            return compiled_gradient(self.pymc, jacobian)
        return super().gradient(jacobian=jacobian)

    def predictions(self, points: Points, seed: int) -> tuple[Array, Array]:
        return self._likelihood.predict(self.inputs.design, points, seed)

    def log_likelihoods(self, rows: Data, places: Sequence[int], points: Points) -> Array:
        return self._likelihood.log_likelihood(rows.design, rows.targets, points, rows.row_weights)


def regression_claims(
    fit: Any, data: Data, built: Any, *, compiled: bool
) -> tuple[Model, list[Claim]]:
    """`built` holds the variant's PyMC model."""
    model: Predicting
    if isinstance(fit.variant, Autoregressive):
        model = SeriesModel(built, data)
    else:
        model = Regression(built, prediction_inputs(data), compiled=compiled)
    rounding = factor_rounding(fit)
    claims: list[Claim] = []
    if isinstance(fit.variant, Lasso):
        centre, root = fit.mode["w"], _rough_root(fit)
        claims.append(EachEntry(fit.full_conditional, centre, root, rounding))
        typical = [{"w": centre + step} for step in (0 * centre, root.sum(axis=1))]
    try:
        claims.append(Posterior(fit.posterior, fit.log_evidence, rounding))
        drawn = fit.posterior.rvs(2, 0)
        typical = [{name: np.asarray(drawn[name][k]) for name in drawn} for k in range(2)]
        bound = rounding(typical[0])
        rest = [
            Summaries(fit, data, model.inputs, bound),
            *prediction_claims(fit, data, model, bound),
        ]
    except NoClosedFormError:
        rest = [NoExactValue("predictive"), NoExactValue("leave-one-out"), _Coefficients(fit.mode)]
    if built.reduced:
        claims.insert(
            0, ReducedLikelihood(partial(model.log_likelihoods, data, ()), typical, rounding)
        )
    claims.append(_mode(fit, rounding))
    if isinstance(fit.variant, ChosenByEvidence):
        gains = partial(built.module.evidence_gains, built.settings, data)
        claims.append(EvidenceMaximum(gains, rounding({"w": fit.mean})))
    if "group_scale" in fit.estimated and built.data.groups:
        known = "noise_precision" not in fit.estimated
        gains = partial(mixed.evidence_gains, built.settings, built.data, known_noise=known)
        allowed = max(rounding({"w": fit.mean}), _REML_GAIN)
        claims.append(EvidenceMaximum(gains, allowed, "maximum over the variances"))
    return model, [*claims, *rest]


@dataclass(frozen=True)
class _Coefficients(Claim):
    """The mode as lines of the table, for a fit that has no exact means to put there."""

    mode: Point

    def check(self, context: Context) -> Outcome:
        weights = zip(context.model.entries("w"), self.mode["w"].tolist(), strict=True)
        return Outcome(
            rows=[Row("posterior", e.label, "mode", w, None, None, None) for e, w in weights]
        )


def _mode(fit: Fit, rounding: Any) -> Claim:
    try:
        mode: Point = fit.mode
    except NoClosedFormError as error:
        return NoExactValue("mode", str(error))
    if any(not np.ndim(value) and value == 0 for value in mode.values()):
        return NoExactValue("mode", "The mode lies at a precision of zero.")
    return Mode(mode, rounding)


def _rough_root(fit: Any) -> Array:
    """The root of a lasso's covariance, roughly: under normal priors of about the same pull.

    c |w| is bounded by a parabola of precision c / size, tightest at w's own typical size.
    """
    rates, mode = fit.variant.prior_rate * np.ones(fit.columns), fit.mode["w"]
    rows, precisions = np.sqrt(fit.variant.noise_precision) * fit.factor.design, rates**2 / 2
    for _ in range(_REWEIGHTINGS):
        root = np.linalg.inv(np.linalg.qr(np.vstack([rows, np.diag(precisions**0.5)]), mode="r"))
        precisions = rates / np.hypot(mode, np.linalg.norm(root, axis=1))
    return np.asarray(root)
