"""A Gaussian process, compared at a bounded number of rows whatever its size."""

from functools import cached_property
from typing import Any

import numpy as np

from conjugant.analytic.fit import Fit, JointDistribution
from conjugant.catalogue import variant_model
from conjugant.checks.draws.assessment import Observation
from conjugant.checks.draws.quantities import already_scored
from conjugant.checks.exact.identity import (
    COARSEST,
    MARGIN,
    ROUNDINGS,
    TOO_NEAR,
    Identity,
    rounding_bound,
)
from conjugant.comparison.pairing import ExactChecks, Pairing, fast_form_check, spoilt
from conjugant.comparison.probes import probes_from_rows
from conjugant.core import limits
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.draws import Draws, Request
from conjugant.core.plot_data import entries_of
from conjugant.core.records import Check, Status, number
from conjugant.core.settings import Flat
from conjugant.models.fast import variants as fast_forms
from conjugant.models.likelihood import Likelihood
from conjugant.models.pymc.graphs import natural_log_joint
from conjugant.models.pymc.interpreter import interpreted
from conjugant.models.variants import flat

_RESOLVED = 1e4
"""A direction is whitened only if its variance is this many times its rounding."""


class GaussianProcessPairing(Pairing):
    """The variable "f" is the latent function at the rows left out in turn, then at the probes."""

    fit: Any
    faintest = 0.0
    """Directions with a smaller share of the largest variance are not tested."""

    def __init__(self, fit: Fit, data: Data) -> None:
        super().__init__(fit, data)
        self.arrange()
        self.latent = self.fit.jointly(self.design, noise=False)

    @staticmethod
    def check_size(data: Data) -> None:
        Pairing.check_size(data)
        limits.GP_COMPARED_ROWS.enforce(data.rows, "This comparison")

    def arrange(self) -> None:
        """The training `rows` that lead f, its `design`, and the places in it of what is tested."""
        self.rows = self.left_out
        self.design = np.vstack([self.data.design[self.rows], self.probes.design])
        self.left_out_at, self.probes_at = np.split(np.arange(len(self.design)), [len(self.rows)])

    @cached_property
    def form(self) -> Any:
        return fast_forms.gaussian_process(
            self.fit.variant, self.data, self.rows, self.design[len(self.rows) :]
        )

    @cached_property
    def likelihood(self) -> Likelihood:
        """Noise around f is a regression on the identity matrix."""
        known = Flat(noise_precision=self.fit.variant.noise_precision)
        return Likelihood(flat.model(known, Data(np.eye(len(self.design)), self.latent.mean())))

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {"f": ("at",)}

    @property
    def coords(self) -> dict[str, Any]:
        rows = [f"row {row + 1}" for row in self.rows]
        probes = [f"probe: {label}" for label in self.probes.labels]
        return {"at": (rows + probes)[: len(self.design)]}

    @cached_property
    def entries(self) -> dict[str, Any]:
        every = entries_of("f", self.coords["at"])
        varying = self.fit.pointwise(self.design[: len(self.rows)], noise=False).std() > 0
        return {"f": [every[j] for j in np.flatnonzero(varying)]}

    @property
    def _tested(self) -> list[int]:
        return [entry.index[0] for entry in self.entries["f"]]

    def marginal(self, name: str) -> Any:
        return self.fit.pointwise(self.design[self._tested], noise=False)

    def pair(self, first: int, second: int) -> JointDistribution:
        rows = self.design[[self._tested[first], self._tested[second]]]
        joint: JointDistribution = self.fit.jointly(rows, noise=False)
        return joint

    def exact_checks(self, rng: np.random.Generator) -> ExactChecks:
        literal = float(interpreted([], natural_log_joint(self.model)[0])())
        bound = float(rounding_bound(self.form.magnitude({}), literal)[0])
        mean, cov = self.side.predict(self.model, self.fit.variant, self.design)
        # Rounding moves a prediction by at most this much of the larger of its sd and the noise's.
        sds = np.sqrt(np.diag(self.latent.cov()) + 1 / self.fit.variant.noise_precision)
        allowed = 2 * bound + float(
            np.max(4 * self._variance_rounding / sds**2 + rounding_bound(mean / sds))
        )
        shift = np.abs(mean - self.latent.mean()) / sds
        stretch = np.abs(cov - self.latent.cov()) / np.outer(sds, sds)
        evidence = abs(literal - self.fit.log_evidence)
        identity = _equal(
            "identity", "log evidence and latent covariance", max(evidence, stretch.max()), allowed
        )
        mode = _equal("mode", "latent mean, which is its mode,", shift.max(), allowed)
        gap = abs(literal - self.form.log_evidence)
        fast_form = fast_form_check(gap <= 2 * bound, {"spread": number(gap)})
        outcome = Identity(identity, constant=literal, smallest_error=number(2 * MARGIN * allowed))
        return ExactChecks(outcome, fast_form, [mode], self.moment_faults())

    @property
    def _variance_rounding(self) -> Array:
        """A posterior variance is what is left of the prior's."""
        return np.asarray(ROUNDINGS * EPS * self.form.prior_variance * self.data.rows**0.5)

    def observe(self, draws: Draws, rng: np.random.Generator) -> Observation:
        tested = Draws({"f": draws.values["f"][..., self._tested]}, draws.sampler)
        posterior = [self.scored("f", tested)]
        if not np.isfinite(draws.values["f"]).all():
            return spoilt(draws, posterior)
        variances, directions = np.linalg.eigh(self.latent.cov())
        floor = max(_RESOLVED * self._variance_rounding.max(), self.faintest * variances[-1])
        kept = variances > floor
        offsets = draws.values["f"] - self.latent.mean()
        scores = np.clip(offsets @ (directions[:, kept] / np.sqrt(variances[kept])), -8, 8)
        labels = [f"principal direction {j}" for j in range(kept.sum(), 0, -1)]
        return Observation(
            draws,
            posterior,
            already_scored(labels, scores) if labels else None,
            self.predictive(draws, rng),
            self.loo(draws),
        )

    def predictions(self, draws: Draws, rng: np.random.Generator) -> tuple[Array, Array]:
        picks = np.eye(len(self.design))[self.probes_at]
        return self.likelihood.predict(picks, {"w": draws.points["f"]}, int(rng.integers(2**31)))

    def log_likelihood(self, rows: Data, draws: Draws) -> Array:
        picks = np.eye(len(self.design))[self.left_out_at]
        return self.likelihood.log_likelihood(picks, rows.targets, {"w": draws.points["f"]})


class LatentRowsPairing(GaussianProcessPairing):
    """Other samplers' draws: "f" is the latent function at every training row, and nowhere else."""

    faintest = 1e-3  # Most programs add a jitter, which is all that such directions would show.

    @staticmethod
    def check_size(data: Data) -> None:
        Pairing.check_size(data)
        limits.GP_SAMPLED_ROWS.enforce(data.rows, "This comparison")

    def arrange(self) -> None:
        self.probes = probes_from_rows(self.data, beyond=0)
        self.rows, self.design = np.arange(self.data.rows), self.data.design
        self.left_out_at, self.probes_at = self.left_out, np.asarray(self.probes.rows)

    def sample(self, sampler: str, **options: Any) -> Draws:
        return variant_model(self.fit.variant, self.fit, self.data).sampler(sampler)(
            Request(**options)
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
