"""What a fit claims of new rows and of rows left out, and the model's side of that."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from conjugant.analytic.fit import Fit
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.likelihood import HeldOut
from conjugant.claims.predictive import Predictive
from conjugant.comparison.inputs import Inputs, left_out_rows, row_labels
from conjugant.comparison.plots import predictive_bands
from conjugant.core.arrays import EPS, Array, Points
from conjugant.core.base import Model
from conjugant.core.data import Data
from conjugant.core.draws import Draws
from conjugant.core.errors import NoClosedFormError
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Status

_JOINT_DRAWS = 4
"""New targets at which the joint predictive density is checked. An error shows at nearly any."""


class Predicting(Model):
    """A regression that predicts "latent" and "noisy" values at its `inputs`.

    Attributes:
        kept: for each of those two, the inputs at which it varies.
    """

    inputs: Inputs
    kept: dict[str, Any]

    @abstractmethod
    def predictions(self, points: Points, seed: int) -> tuple[Array, Array]:
        """Latent and noisy values at every input, (points, inputs, ...)."""

    @abstractmethod
    def log_likelihoods(self, rows: Data, places: Sequence[int], points: Points) -> Array:
        """(points, rows). `places` numbers the rows: the data's from 0, the inputs from the end."""

    def predict(self, names: Sequence[str], points: Points, seed: int) -> list[Array]:
        values = dict(zip(("latent", "noisy"), self.predictions(points, seed), strict=True))
        return [values[name][:, self.kept[name]] for name in names]


@dataclass(frozen=True)
class NoExactValue(Claim):
    """A check that this fit gives nothing for."""

    name: str
    reason: str = "This variant has no exact value for it on these data."

    def check(self, context: Context) -> Outcome:
        return Outcome([Check(self.name, Status.NOT_APPLICABLE, self.reason)])


def prediction_claims(fit: Fit, data: Data, model: Predicting, rounding: float) -> list[Claim]:
    """The predictive at each input and at several together, and leave-one-out."""
    inputs, claimed, labels = model.inputs, {}, {}
    latent = fit.pointwise(inputs.design, noise=False)
    # Where every basis function is zero, the latent value is a constant.
    varies = ~(latent.std() <= 1e4 * EPS * np.abs(latent.mean())).reshape(len(inputs.x), -1)
    model.kept = {"latent": np.flatnonzero(varies.all(axis=1)), "noisy": np.arange(len(varies))}
    model.other_names = [name for name, kept in model.kept.items() if len(kept)]
    for name in model.other_names:
        claimed[name] = fit.pointwise(inputs.design[model.kept[name]], noise=name == "noisy")
        labels[name] = inputs.names(name, data.target_names, model.kept[name])
    left_out = left_out_rows(data)
    rows = data.take(left_out)
    likelihood = partial(model.log_likelihoods, rows, list(left_out))
    named = row_labels(data, left_out)
    claims = [
        Predictive(claimed, labels),
        _Bands(fit, data, model),
        HeldOut("leave-one-out", named, fit.loo(rows), likelihood, rounding),
    ]
    with suppress(NoClosedFormError):
        claims.append(_joint_density(fit, data, model, rounding))
    return claims


def _joint_density(fit: Fit, data: Data, model: Predicting, rounding: float) -> Claim:
    places = model.inputs.together
    design = model.inputs.design[places]
    # The new rows take the data's extreme weights, so that weighted predictions are checked too.
    given = data.row_weights
    weights = None if given is None else np.linspace(given.min(), given.max(), len(places))
    joint = fit.noisy(design, weights, joint=True)
    targets = joint.rvs(_JOINT_DRAWS, 0)
    rows = Data(
        np.tile(design, (_JOINT_DRAWS, 1)),
        targets.reshape(_JOINT_DRAWS * len(places), -1),
        row_weights=None if weights is None else np.tile(weights, _JOINT_DRAWS),
    )
    from_end = list(np.tile(places - len(model.inputs.x), _JOINT_DRAWS))

    def log_likelihood(points: Points) -> Array:
        each = model.log_likelihoods(rows, from_end, points)
        return np.asarray(each.reshape(len(each), _JOINT_DRAWS, -1).sum(axis=2))

    labels = [f"joint draw {k + 1} of {len(places)} new rows" for k in range(_JOINT_DRAWS)]
    return HeldOut("predictive", labels, joint.logpdf(targets), log_likelihood, rounding)


@dataclass(frozen=True)
class _Bands(Claim):
    """The predictive intervals of both sides, for the report."""

    fit: Fit
    data: Data
    model: Predicting

    def check(self, context: Context) -> Outcome:
        def plot(draws: Draws) -> PlotData:
            sampled = self.model.predictions(draws.points, int(context.rng.integers(2**31)))
            bands = predictive_bands(self.fit, self.data, self.model.inputs, sampled)
            return PlotData(predictives=bands)

        return Outcome(plot=plot)
