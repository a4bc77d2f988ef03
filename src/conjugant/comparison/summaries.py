"""The claim that everything public on a fit follows from the parts that the model has checked.

The identity checks `logpdf`, and the draws check the CDFs. Moments, quantiles, random generators,
joint distributions and updates are tied to those here.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugant.checks.exact.consistency import (
    batch_faults,
    differ,
    generator_faults,
    joint_faults,
    score_faults,
)
from conjugant.checks.exact.identity import MARGIN
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.comparison.inputs import Inputs, row_labels
from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import Check, Finding, Status
from conjugant.core.settings import Autoregressive, ChosenByEvidence, GPrior

_DRAWS = 20_000
"""As many as a default run of MCMC, so that `rvs` is held to about the same sensitivity."""
_CELLS = 2_000_000
"""Fewer draws are taken of many weights, where they would cost more than the other checks."""
_DIRECTIONS = 4
"""A wrong entry of a covariance changes the variance along nearly every random direction."""
_MOST_MERGED = 1000
"""Merging is checked by a second pass over the rows, which only short data get."""


@dataclass(frozen=True)
class Summaries(Claim):
    """`rounding` bounds the error of the fit's log densities."""

    fit: Any
    data: Data
    inputs: Inputs
    rounding: float

    def check(self, context: Context) -> Outcome:
        if context.findings:
            return Outcome()  # What follows from a wrong density would only repeat its fault.
        found = {"posterior": self._posterior(context), "predictive": self._predictive(context.rng)}
        faults = {name: fault for name, each in found.items() if (fault := next(each, None))}
        checks = [Check(name, Status.FAIL, fault.text) for name, fault in faults.items()]
        return Outcome(checks, list(faults.values()))

    def _posterior(self, context: Context) -> Iterator[Finding]:
        # The latent values' own distribution takes an eigendecomposition of all the rows.
        if not self._latent or self.fit.rows <= limits.GP_SAMPLED_ROWS.most:
            yield from self._distribution(context)
        yield from self._moments(context.rng)

    @property
    def _latent(self) -> bool:
        return "f" in self.fit.posterior.variables

    def _distribution(self, context: Context) -> Iterator[Finding]:
        """`posterior`'s draws, marginals and pairs, and the fit's own means and sds."""
        fit, rng, posterior = self.fit, context.rng, self.fit.posterior
        first = posterior.variables[0]
        drawn = posterior.rvs(min(_DRAWS, _CELLS // fit.mean.size), rng)
        yield from score_faults("posterior.rvs", posterior.scores(drawn))
        for name, values in drawn.items():
            exact = posterior.marginal(name)
            if name == "f":
                labels = [f"f[{row}]" for row in row_labels(self.data, range(fit.rows))]
            else:
                labels = [entry.label for entry in context.model.entries(name)]
            if name != first and values.ndim == 3:
                labels, values = labels[:: values.shape[1] + 1], np.einsum("nkk->nk", values)
            yield from batch_faults(labels, exact, rng)
            yield from generator_faults("posterior.rvs", labels, exact, values)
            if name == first:
                yield from differ("mean", labels, fit.mean, exact.mean(), exact.std())
                yield from differ("sd", labels, fit.sd, exact.std())
                variances = np.diag(fit.cov).reshape(fit.mean.shape)
                yield from differ("sd", labels, np.sqrt(variances), exact.std())
        if fit.mean.size > 1:
            with suppress(NoClosedFormError):
                pair, label = posterior.pair(0, 1), "posterior.pair"
                yield from self._same(label, pair, fit.mean.ravel()[:2], fit.cov[:2, :2])
                yield from joint_faults(label, pair, rng)

    def _moments(self, rng: np.random.Generator) -> Iterator[Finding]:
        """`mean` and `cov` against the latent function along random directions, or at some rows."""
        fit = self.fit
        if self._latent:
            rows = rng.permutation(fit.rows)[: _DIRECTIONS**2]
            latent = fit.jointly(self.data.design[rows], noise=False)
            sds = np.sqrt(np.diag(latent.cov()) + 1 / fit.variant.noise_precision)
            yield from self._same("f", latent, fit.mean[rows], fit.cov[np.ix_(rows, rows)], sds)
        elif len(design := self._directions(rng)):
            image = np.kron(design, np.eye(len(fit.target_names)))
            mean, cov = image @ fit.mean.ravel(), image @ fit.cov @ image.T
            sizes = (np.abs(image) @ np.abs(part).ravel() for part in (fit.sd, fit.mean))
            latent = fit.jointly(design, noise=False)
            yield from self._same("w along random directions", latent, mean, cov, *sizes)

    def _directions(self, rng: np.random.Generator) -> Array:
        """Design rows in which every weight counts about alike, if the weights have variances."""
        sds = self.fit.sd.reshape(self.fit.columns, -1)
        return np.asarray(
            rng.standard_normal((_DIRECTIONS * np.isfinite(sds).all(), len(sds))) / sds[:, 0]
        )

    @staticmethod
    def _same(
        label: str, joint: Any, mean: Array, cov: Array, sds: Any = None, size: Any = 0.0
    ) -> Iterator[Finding]:
        """Whether a joint distribution has these moments, to rounding on the scale of `sds`."""
        sds = np.sqrt(np.diag(cov)) if sds is None else sds
        yield from differ("mean", [label], mean, joint.mean(), sds + size)
        yield from differ("covariance", [label], cov, joint.cov(), np.outer(sds, sds))

    def _predictive(self, rng: np.random.Generator) -> Iterator[Finding]:
        fit, inputs, targets = self.fit, self.inputs, self.data.target_names
        labels = inputs.names("noisy", targets, range(len(inputs.x)))
        yield from batch_faults(labels, fit.pointwise(inputs.design, noise=True), rng)
        if not self._latent and len(design := self._directions(rng)):
            joint, alone = fit.jointly(design, noise=False), fit.pointwise(design, noise=False)
            variances = np.diag(joint.cov()), alone.var().ravel()
            yield from differ("joint variance", ["the latent function"], *variances)
        design = inputs.design[inputs.together]
        joints = {noise: fit.jointly(design, noise=noise) for noise in (False, True)}
        sds = np.sqrt(np.diag(joints[True].cov()))
        for noise, joint in joints.items():
            kind, alone = "noisy" if noise else "latent", fit.pointwise(design, noise=noise)
            label, labels = (
                f"the joint {kind} predictive",
                inputs.names(kind, targets, inputs.together),
            )
            yield from differ("joint mean", labels, joint.mean(), alone.mean().ravel(), sds)
            variances = np.diag(joint.cov()), alone.var().ravel()
            yield from differ("joint variance", labels, *variances, sds**2)
            yield from joint_faults(label, joint, rng, alone, density=not noise)
        # Noise is independent from row to row, unless it is autoregressive.
        between = 1 - np.kron(np.eye(len(design)), np.ones((len(targets),) * 2))
        between *= not isinstance(fit.variant, Autoregressive)
        noisy, latent = (joints[noise].cov() * between for noise in (True, False))
        yield from differ("covariance", ["the joint predictive"], noisy, latent, np.outer(sds, sds))
        with suppress(NoClosedFormError, InputError):
            yield from self._updates(
                Data(design, joints[True].rvs(1, rng).reshape(len(design), -1))
            )

    def _updates(self, new: Data) -> Iterator[Finding]:
        """The evidence of more rows is the evidence so far times their predictive density."""
        fit = self.fit

        def differs(method: str, later: Any, right: float) -> Iterator[Finding]:
            allowed = MARGIN * (self.rounding + later.quadrature_error)
            return differ("log evidence", [method], later.log_evidence, right, slack=allowed)

        # These choose their prior from the rows, and so choose it afresh.
        if not isinstance(fit.variant, ChosenByEvidence | GPrior):
            gain = fit.jointly(new.design, noise=True).logpdf(new.targets.ravel())
            yield from differs("fit.update", fit.update(new), fit.log_evidence + gain)
        if fit.rows <= _MOST_MERGED:
            twice = fit.merge(fit)
            # With every row twice, empirical Bayes may leave only rounding for the noise.
            if getattr(twice, "boundary", None) != "no noise":
                yield from differs("fit.merge", twice, fit.update(self.data).log_evidence)
