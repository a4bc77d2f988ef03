"""The claims of a Gaussian process, made at a bounded number of points whatever its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import stats

from conjugant.checks.curves import RANKED, marginal_curves, worst_pairs
from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.quantities import against_distribution, already_scored
from conjugant.checks.exact.identity import COARSEST, MARGIN, TOO_NEAR, rounding_bound
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.comparison.inputs import (
    inputs_from_rows,
    left_out_rows,
    prediction_inputs,
    row_labels,
)
from conjugant.comparison.predictions import Predicting, prediction_claims
from conjugant.comparison.summaries import Summaries
from conjugant.core.arrays import Array, Points
from conjugant.core.data import Data
from conjugant.core.draws import Draws
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Status, number
from conjugant.core.settings import Flat
from conjugant.core.variables import Variable
from conjugant.densities.scores import LARGEST_SCORE
from conjugant.diagnosis.families import Parameter
from conjugant.diagnosis.wording import KnownNumbers, describe, describe_constant
from conjugant.models.likelihood import Likelihood
from conjugant.models.pymc.graphs import natural_log_joint
from conjugant.models.pymc.interpreter import interpreted
from conjugant.models.variants import flat, gaussian_process

_RESOLVED = 1e4
"""A direction is whitened only if its variance is this many times its rounding."""
_JITTER = 1e-3
"""Other programs add a jitter, which is all that a direction of less variance would show."""


class LatentValues(Predicting):
    """`pm.gp`'s model of the latent function "f": at some training `rows`, then at new inputs.

    With `every_row` it is at all the rows and nowhere else, as other samplers draw it.
    """

    def __init__(self, built: Any, data: Data, *, every_row: bool) -> None:
        self.inputs = inputs_from_rows(data, beyond=0) if every_row else prediction_inputs(data)
        self.rows = np.arange(data.rows) if every_row else left_out_rows(data)
        self.new = self.inputs.design[: 0 if every_row else None]
        self.design = np.vstack([data.design[self.rows], self.new])
        self._at_inputs: Any = self.inputs.rows if every_row else np.arange(-len(self.new), 0)
        self._built, self.data = built, {"t": data.targets}
        labels = row_labels(data, self.rows)
        self.coords = {"at": labels + [f"new: {at}" for at in self.inputs.labels[: len(self.new)]]}
        self.variables = [Variable("f", (len(self.design),), dims=("at",))]
        self._picks = np.eye(len(self.design))
        # Noise around f is a regression on the identity matrix.
        noise = Flat(noise_precision=built.settings.noise_precision)
        self._likelihood = Likelihood(
            flat.model(noise, Data(self._picks, self._picks[0], row_weights=1))
        )

    @cached_property
    def log_evidence(self) -> float:
        return float(interpreted([], natural_log_joint(self._built.pymc)[0])())

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean and covariance of f given the data."""
        return gaussian_process.predict(self._built.pymc, self._built.settings, self.design)

    def prior_sds(self, design: Array) -> Array:
        inputs = gaussian_process.kernel_inputs(self._built.settings.kernel, design)
        variances: Array = interpreted([], self._built.pymc.gp.cov_func(inputs, diag=True))()
        return np.sqrt(variances)

    def log_joint(self, points: Points) -> Array:
        given = stats.multivariate_normal(*self.moments, allow_singular=True)
        return np.array(self.log_evidence + given.logpdf(points["f"]), ndmin=1)

    def predictions(self, points: Points, seed: int) -> tuple[Array, Array]:
        return self._likelihood.predict(self._picks[self._at_inputs], {"w": points["f"]}, seed)

    def log_likelihoods(self, rows: Data, places: Sequence[int], points: Points) -> Array:
        at = [self._at_inputs[k] if k < 0 else np.searchsorted(self.rows, k) for k in places]
        return self._likelihood.log_likelihood(
            self._picks[at], rows.targets, {"w": points["f"]}, rows.row_weights
        )


def process_claims(fit: Any, data: Data, model: LatentValues) -> list[Claim]:
    """The latent values, then the claims that every fit makes."""
    # Each entry of the kernel matrix is rounded. That reaches the quadratic form through the
    # solved targets, and the determinant through the inverse's trace.
    noise, sds = (
        fit.variant.noise_precision * data.relative_precisions,
        model.prior_sds(data.design),
    )
    solved = noise * np.abs(data.targets - fit.mean)
    sizes = (sds @ solved) ** 2 + solved @ (np.abs(data.targets) + abs(fit.variant.prior_mean))
    logs = noise @ sds**2 + (4 + np.abs(np.log(noise))).sum()
    bound = float(rounding_bound(sizes, logs, model.log_evidence))
    return [
        _Latent(fit, model, bound),
        Summaries(fit, data, model.inputs, bound),
        *prediction_claims(fit, data, model, bound),
    ]


@dataclass(frozen=True)
class _Latent(Claim):
    """The normal distribution of f. It is often singular, so its moments stand in for a density."""

    fit: Any
    model: LatentValues
    bound: float

    def check(self, context: Context) -> Outcome:
        fit, model, (mean, cov) = self.fit, self.model, self.model.moments
        claimed = fit.jointly(model.design, noise=False)
        # A posterior variance is what is left of the prior's.
        lost = rounding_bound(0) * model.prior_sds(model.design) ** 2 * fit.rows**0.5
        # Rounding moves a prediction by at most this much of the larger of its sd and the noise's.
        noise = 1 / fit.variant.noise_precision / fit.data.relative_precisions.max()
        sds = np.sqrt(np.abs(np.diag(cov)) + noise)
        allowed = 2 * self.bound + float(np.max(4 * lost / sds**2 + rounding_bound(mean / sds)))
        shift = np.max(np.abs(mean - claimed.mean()) / sds)
        stretch = np.max(np.abs(cov - claimed.cov()) / np.outer(sds, sds))
        gap = max(abs(model.log_evidence - fit.log_evidence), stretch)
        identity = _equal("identity", "log evidence and latent covariance", gap, allowed)
        mode = _equal("mode", "latent mean, which is its mode,", shift, allowed)
        off = [Parameter("mean", claimed.mean(), mean, np.diag(sds))] * (mode.status == Status.FAIL)
        if stretch > MARGIN * allowed:
            noisy = np.eye(len(cov)) * noise
            off.append(Parameter("covariance", claimed.cov() + noisy, cov + noisy))
        scales = KnownNumbers.of(model)
        findings = [f for p in off for f in describe(p, "a new target", "f", scales)]
        if identity.status == Status.FAIL and not findings:
            findings = [describe_constant(model, fit.log_evidence, model.log_evidence)]
        tested = np.flatnonzero(fit.pointwise(model.design[: len(model.rows)], noise=False).std())
        return Outcome(
            [identity, mode],
            findings,
            doubt="The identity is in doubt." * (identity.status == Status.INCONCLUSIVE),
            smallest_error=number(2 * MARGIN * allowed),
            observe=partial(self._observe, claimed, tested, lost.max()),
            plot=partial(self._plot, tested, context.rng),
        )

    def _observe(self, claimed: Any, tested: Any, lost: float, draws: Draws) -> Observation:
        model, values = self.model, draws.values["f"]
        labels = [model.entries("f")[j].label for j in tested]
        exact = self.fit.pointwise(model.design[tested], noise=False)
        # A draw that is no number anywhere must spoil the run, even at a point that is not tested.
        alone = values[..., tested] + 0 * values.sum(axis=-1, keepdims=True)
        variances, directions = np.linalg.eigh(claimed.cov())
        kept = variances > max(_RESOLVED * lost, _JITTER * variances[-1] * (not len(model.new)))
        scores = (values - claimed.mean()) @ (directions[:, kept] / np.sqrt(variances[kept]))
        names = [f"principal direction {j}" for j in range(kept.sum(), 0, -1)]
        joint = [already_scored(names, scores.clip(-LARGEST_SCORE, LARGEST_SCORE))] if names else []
        return Observation(draws, [against_distribution(labels, alone, exact)], joint)

    def _plot(self, tested: Any, rng: np.random.Generator, draws: Draws) -> PlotData:
        design, every = self.model.design[tested], self.model.entries("f")
        entries = [every[j] for j in tested]

        def pair(*both: int) -> Any:
            return self.fit.jointly(design[list(both)], noise=False)

        exact = pair(*range(len(design))).rvs(RANKED, rng) if entries else np.empty(0)
        return PlotData(
            tuple(entries),
            tuple(marginal_curves(entries, self.fit.pointwise(design, noise=False))),
            worst_pairs(entries, draws, exact, pair, rng),
        )


def _equal(name: str, what: str, gap: float, allowed: float) -> Check:
    figures = {"spread": number(gap), "share_of_bound": number(gap / allowed)}
    if allowed > COARSEST or np.isnan(gap):
        summary = "The kernel matrix is too ill-conditioned for pm.gp to support a verdict."
        return Check(name, Status.INCONCLUSIVE, summary, figures)
    if gap > allowed:
        summary = f"pm.gp differs in the {what} by {gap:.2g}, where rounding allows {allowed:.1g}."
        if gap > MARGIN * allowed:
            return Check(name, Status.FAIL, summary, figures)
        return Check(name, Status.INCONCLUSIVE, f"{summary} {TOO_NEAR}", figures)
    return Check(name, Status.PASS, f"pm.gp gives the same {what} to {gap:.1g}.", figures)
