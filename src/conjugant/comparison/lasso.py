"""The lasso, whose mode sits on kinks and whose posterior is mostly known one weight at a time."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from conjugant.checks.draws.assessment import Observation
from conjugant.checks.draws.quantities import already_scored
from conjugant.checks.draws.statistics import Balances
from conjugant.checks.exact.identity import MARGIN, Identity, check_identity
from conjugant.comparison.pairing import Pairing
from conjugant.core.arrays import Array, Points
from conjugant.core.draws import Draws
from conjugant.core.errors import NoClosedFormError
from conjugant.core.records import Check, Finding, Status
from conjugant.core.validation import settled
from conjugant.densities.scores import normal_scores


class LassoPairing(Pairing):
    fit: Any

    @cached_property
    def tractable(self) -> bool:
        try:
            return self.fit.posterior is not None
        except NoClosedFormError:
            return False

    @cached_property
    def steps(self) -> Array:
        """About one sd of each weight given the others."""
        columns = np.sqrt(np.einsum("ij,ij->j", self.data.design, self.data.design))
        noise = settled(self.fit.variant.noise_precision)
        return np.asarray(1 / (np.sqrt(noise) * columns + self.fit.variant.prior_rate))

    def identity(self, points: Points, literal: Array, rng: np.random.Generator) -> Identity:
        """Along each weight's own axis: near a typical point, far from it, and across zero."""
        count, base = self.data.weights, points["w"][0]
        moved = np.stack([base, base + 30 * self.steps, base - 3 * self.steps, -base / 2], axis=1)
        groups = np.repeat(np.arange(count), moved.shape[1])
        w = np.tile(base, (len(groups), 1))
        w[np.arange(len(groups)), groups] = moved.ravel()
        claimed = self.fit.full_conditional(w).logpdf(w)[np.arange(len(groups)), groups]
        at = {"w": w}
        conditional = check_identity(
            self.log_joint(at), claimed, self.tolerance(at), groups=groups, margin=MARGIN
        )
        if self.tractable and conditional.check.status == Status.PASS:
            return super().identity(points, literal, rng)
        summary = f"For each weight given the others: {conditional.check.summary}"
        return replace(conditional, check=replace(conditional.check, summary=summary))

    def optima(self) -> list[Check]:
        note = " A smooth optimiser cannot find it, so each weight was moved both ways instead."
        return [replace(check, summary=check.summary + note) for check in super().optima()]

    def mode_rivals(self, mode: Points) -> Points:
        # The density is concave with kinks along the axes only, so a point that no single weight
        # can improve is the global maximum.
        size = max(1e-4, 4 * np.sqrt(self.tolerance(mode)[0]))
        moves = size * np.diag(self.steps)
        return {"w": mode["w"] + np.vstack([moves, -moves, 0 * self.steps])}

    def moment_faults(self) -> dict[str, list[Finding]]:
        return super().moment_faults() if self.tractable else {}

    def observe(self, draws: Draws, rng: np.random.Generator) -> Observation:
        w, labels = draws.points["w"], [entry.label for entry in self.entries["w"]]
        conditional = self.fit.full_conditional(np.nan_to_num(w, posinf=0, neginf=0))
        scores = normal_scores(conditional.cdf(w), conditional.sf(w)).reshape(*draws.shape, -1)
        given = already_scored([f"score of {label} given the others" for label in labels], scores)
        if self.tractable:
            seen = super().observe(draws, rng)
            return replace(seen, posterior=[*seen.posterior, given], monitored=seen.posterior)
        monitored = [already_scored(labels, draws.values["w"])]
        balances = self.balances(labels, conditional, draws)
        return Observation(draws, [given], monitored=monitored, balances=balances)

    @np.errstate(all="ignore")
    def balances(self, labels: list[str], conditional: Any, draws: Draws) -> Balances:
        """Stein's identities along each weight's regression on the others.

        Correlated weights can drift together far before any one conditional shows it. The
        identities hold along any fixed direction, so a rough covariance is enough.
        """
        w = draws.points["w"]
        ahead, behind = w + 1e-3 * self.steps, w - 1e-3 * self.steps
        slopes = (conditional.logpdf(ahead) - conditional.logpdf(behind)) / (ahead - behind)
        places = self.form.natural(np.eye(self.form.size + 1, self.form.size))["w"]
        centre, axes = places[-1], places[:-1] - places[-1]
        sds = np.linalg.norm(axes, axis=0)
        shifts = -(slopes @ axes.T) @ axes / sds
        series = shifts, shifts * (w - centre) / sds - 1
        return Balances(labels, *(part.T.reshape(-1, *draws.shape) for part in series))
