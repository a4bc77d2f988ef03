"""The claims of a model average, whose weights have a point mass at zero and no joint density."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.quantities import against_distribution
from conjugant.checks.exact.consistency import differ
from conjugant.checks.exact.identity import MARGIN, rounding_bound
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.likelihood import HeldOut
from conjugant.comparison.inputs import prediction_inputs
from conjugant.comparison.predictions import NoExactValue, prediction_claims
from conjugant.comparison.regression import Regression
from conjugant.core.arrays import Array, Points
from conjugant.core.base import Model
from conjugant.core.data import Data
from conjugant.core.draws import Draws
from conjugant.core.records import Check, Row, Status, number
from conjugant.diagnosis.wording import finding
from conjugant.models.variants.model_average import membership, unit_root

_POINTS = 200
"""Every term is then tested in and out, beside many different others."""
_MOST_COMPONENTS = 16
"""A larger mixture's CDF costs too much at every draw, so its own draws stand in for it."""
_REFERENCE = 400_000
"""Twenty times a default run, so that they add a fortieth to its error."""
_COARSEST = 1e-2
"""In the log density. Where rounding may exceed this, agreement would show little."""


def average_claims(fit: Any, data: Data, built: Any) -> tuple[Model, list[Claim]]:
    """`built` holds the variant's PyMC model."""
    model = Regression(built, prediction_inputs(data), compiled=False)
    average = _Average(fit, data)
    mode = NoExactValue("mode", "Models of different sizes have no joint mode.")
    rest = prediction_claims(fit, data, model, average.rounding)
    return model, [average, mode, *(c for c in rest if _is_small(fit) or isinstance(c, HeldOut))]


@dataclass(frozen=True)
class _Average(Claim):
    """Bayes' identity across models, and then the draws of the indicators, weights and noise."""

    fit: Any
    data: Data

    @cached_property
    def _terms(self) -> Array:
        return membership(self.data)

    @cached_property
    def rounding(self) -> float:
        """At typical points. The model takes the determinant of a Gram matrix."""
        fit, root = self.fit, unit_root(self.data)[0][:, self._terms.any(axis=0)]
        drawn = fit.posterior.rvs(_POINTS, 0)
        return float(np.median(self._bounds(drawn["w"], drawn["noise_precision"], root)))

    def _bounds(self, w: Array, precision: Array, root: Array) -> Array:
        design, targets = self.fit.factor.design, self.fit.factor.targets[:, 0]
        sizes = np.abs(w) @ np.linalg.norm(design, axis=0) + np.linalg.norm(targets)
        residuals = np.linalg.norm(targets - w @ design.T, axis=1)
        residuals += np.sqrt(self.data.rows / precision)
        logs = self.data.rows * (np.log(self.data.rows + 8) + np.abs(np.log(precision)))
        gram = np.square(np.linalg.pinv(root, rcond=0)).sum() * root.shape[1]
        return np.asarray(rounding_bound(precision * sizes * residuals, logs + gram))

    def check(self, context: Context) -> Outcome:
        fit, rng, terms = self.fit, context.rng, self._terms
        context.say("checking the identity")
        # Half the points are typical. The rest are in any model, however unlikely.
        drawn, (root, sizes) = fit.posterior.rvs(_POINTS, rng), unit_root(self.data)
        included = ((drawn["w"] != 0) @ terms.T > 0).astype(float)
        included[::2] = rng.integers(2, size=included[::2].shape)
        out, precision = (1 - included) @ terms > 0, drawn["noise_precision"]
        g = fit.rows * np.exp(3 * rng.standard_normal(_POINTS))
        g = g if fit.variant.hyper_g else np.full(_POINTS, fit.variant.g)
        spare = stats.norm(0, np.sqrt(g / precision)[:, None] / sizes)
        slab = np.where(out, spare.rvs(out.shape, rng), drawn["w"])
        slab[::2] += fit.mean * rng.standard_normal(slab[::2].shape) / 10
        points = {"included": included, "noise_precision": precision, "slab": slab, "g": g}
        joint = context.model.log_joint({name: points[name] for name in context.model.names})
        claimed = fit.log_density(included, slab * ~out, precision, g) + fit.log_evidence
        gaps = np.abs(joint - (spare.logpdf(slab) * out).sum(axis=1) - claimed)
        bounds = self._bounds(slab * ~out, precision, root[:, terms.any(axis=0)])
        bounds = MARGIN * (bounds + rounding_bound(np.abs(joint), 0.0))
        share = float(np.max(gaps / bounds))
        figures = {"spread": number(np.median(gaps)), "share_of_bound": number(share)}
        if MARGIN * self.rounding > _COARSEST or np.isnan(share):
            summary = "The columns are too nearly dependent for rounding to leave a verdict."
            check = Check("identity", Status.INCONCLUSIVE, summary, figures)
            return Outcome([check], doubt="The identity is in doubt.")
        summary = "PyMC's log joint minus the posterior of a model and its weights "
        if share > 1:
            summary += f"is not the log evidence: it is off by up to {gaps.max():.3g}."
            check = Check("identity", Status.FAIL, summary, figures)
            return Outcome([check], [finding("w", "location", None, summary)])
        summary += f"is the log evidence, to rounding, at {_POINTS} points across the models."
        labels = [f"w[{name}]" for name in fit.names]
        faults = list(self._moments(labels)) if fit.exact_mixture else []
        checks = [Check("posterior", Status.FAIL, fault.text) for fault in faults[:1]]
        columns = {"mean": fit.mean, "sd": fit.sd, "inclusion": fit.inclusion}
        return Outcome(
            [Check("identity", Status.PASS, summary, figures), *checks],
            faults[:1],
            smallest_error=4 * MARGIN * self.rounding,
            observe=lambda draws: self._observe(context.model, draws, rng),
            rows=[
                Row("posterior", label, statistic, number(values[j]), None, None, None)
                for j, label in enumerate(labels)
                for statistic, values in columns.items()
            ],
        )

    def _moments(self, labels: list[str]) -> Any:
        """The fit sums its moments apart from the mixture that the draws judge."""
        fit, marginal = self.fit, self.fit.posterior.marginal("w")
        parts = [marginal.part(slice(j, j + 1)) for j in range(fit.columns)]
        means, sds = np.hstack([np.array([part.mean(), part.std()]) for part in parts])
        shares = np.array([getattr(part, "p", 1.0) for part in parts])
        yield from differ("mean", labels, fit.mean, means, sds)
        yield from differ("sd", labels, fit.sd, sds)
        yield from differ("inclusion", labels, fit.inclusion, shares, np.ones(fit.columns))

    def _levels(self, model: Any, points: Points, rng: np.random.Generator) -> dict[str, Array]:
        """Uniform under the fit. A point mass is spread evenly over its share of the levels."""
        fit, terms = self.fit, self._terms
        included, p = points["included"] > 0, fit.inclusion[terms.argmax(axis=1)]
        out, spread = ~included @ terms > 0, rng.random(included.shape)
        values = {"w": points["slab"] * ~out, "noise_precision": points["noise_precision"][:, None]}
        if _is_small(fit):
            levels = {name: fit.posterior.marginal(name).cdf(v) for name, v in values.items()}
        else:
            exact = fit.posterior.rvs(_REFERENCE, rng)
            at = model.inputs.together
            values["noisy"] = model.predictions(points, int(rng.integers(2**31)))[1][:, at]
            exact["noisy"] = fit.jointly(model.inputs.design[at], noise=True).rvs(_REFERENCE, rng)
            levels = {name: _share_below(exact[name], v) for name, v in values.items()}
        levels["w"] -= out * (1 - fit.inclusion) * rng.random(out.shape)
        return levels | {"included": np.where(included, 1 - p * spread, (1 - p) * spread)}

    def _observe(self, model: Any, draws: Draws, rng: np.random.Generator) -> Observation:
        fit, seen = self.fit, Observation(draws)
        labels = {
            "w": [f"w[{name}]" for name in fit.names],
            "included": [f"included[{fit.names[row.argmax()]}]" for row in self._terms],
            "noise_precision": ["noise_precision"],
            "noisy": model.inputs.names("noisy", fit.target_names, model.inputs.together),
        }
        for name, levels in self._levels(model, draws.points, rng).items():
            if levels.size:
                edge = 0.5 / _REFERENCE
                scores = special.ndtri(np.clip(levels, edge, 1 - edge)).reshape(*draws.shape, -1)
                named = [f"normal score of {label}" for label in labels[name]]
                group = against_distribution(named, scores, stats.norm(np.zeros(len(named))))
                (seen.predictive if name == "noisy" else seen.posterior).append(group)
        return seen


def _is_small(fit: Any) -> bool:
    """Whether the CDFs serve. Without an intercept, a latent value has a point mass too."""
    return len(fit.components.masses) <= _MOST_COMPONENTS and fit.factor.intercept is not None


def _share_below(reference: Array, values: Array) -> Array:
    """Each column's empirical CDF."""
    pairs = zip(reference.reshape(len(reference), -1).T, values.T, strict=True)
    counts = [np.searchsorted(np.sort(column), own, side="right") for column, own in pairs]
    return np.asarray(np.transpose(counts) / len(reference))
