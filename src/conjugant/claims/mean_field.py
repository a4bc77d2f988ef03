"""Mean-field variational Bayes: each factor against E_q[log joint], and the ELBO."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from conjugant.checks.exact.identity import MARGIN, rounding_bound
from conjugant.checks.factorised import Factorised, Part
from conjugant.checks.replicates import SKEW, chance
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.gap import gap_to_evidence
from conjugant.claims.marginal import marginals_of_each
from conjugant.claims.reading import Reading, for_all_data
from conjugant.claims.settings import of_update
from conjugant.claims.several_keys import as_lists
from conjugant.claims.update import COARSEST, CONVERGED, HEAVY, NEARLY_CONVERGED, SAMPLED, Update
from conjugant.core.arrays import Array, Point, one_number
from conjugant.core.base import Model
from conjugant.core.errors import InputError
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Finding, Status, number
from conjugant.densities.factors import Density, listed, unknown_name
from conjugant.diagnosis.identity import Diagnosis, diagnose
from conjugant.diagnosis.wording import describe_constant, finding, noted, shown

_ONE_UPDATE = 1e-9
"""A single update has nothing to converge: this is room for the algebra's rounding alone."""
_MOST_DIAGNOSED = 2
"""One slip often shows in two updates. More would only repeat it."""


@dataclass(frozen=True)
class MeanField(Claim):
    """A fixed point of coordinate-ascent variational Bayes, or one of its updates.

    Attributes:
        factors: a distribution for every variable, as `verify` takes them. Those that are functions
            of one another make one factor, as in a normal-Wishart.
        elbo: the claimed bound at these factors, with all its constants.
        updated: the variable whose factor was updated last. Only that update is then judged.
    """

    factors: Any
    elbo: float | None = None
    updated: str | None = None

    def check(self, context: Context) -> Outcome:
        elbo = None if self.elbo is None else one_number(self.elbo, "elbo")
        # An ELBO is a number for the model's own data.
        return for_all_data(
            context, self.factors, lambda each: self._check(each, elbo if each is context else None)
        )

    def _check(self, context: Context, elbo: float | None) -> Outcome:
        reading = Reading.of(as_lists(self.factors, context.model, always=True), context.model)
        q = Factorised(model := reading.model, _complete(reading.density), context.rng)
        if q.forbidden:
            return _unsupported(model, q.forbidden)
        context.say("checking the updates")
        allowance = CONVERGED if self.updated is None else _ONE_UPDATE
        updates = [Update.of(q, part, allowance, context.rng) for part in self._judged(q)]
        failed = [update for update in updates if update.status == Status.FAIL]
        check, bound = self._summary(updates, failed), cache(q.elbo)
        judged = _check_elbo(q, elbo, *bound()) if elbo is not None else Outcome()
        findings, plots = list[Finding](), PlotData()
        for update in failed[:_MOST_DIAGNOSED] if check.status == Status.FAIL else ():
            told = _diagnosis(q, update, context.rng)
            findings += told.findings
            plots = PlotData(residuals=update.identity.residuals, slices=told.slices) + plots
        if findings:
            findings[-1] = noted(findings[-1], self._remarks(failed))
            if self.updated is None and (kind := marginals_of_each(context, reading)):
                findings.append(kind)
        elif check.status == Status.PASS:
            drawn = [_diagnosis(q, u, context.rng) for u in updates[:_MOST_DIAGNOSED]]
            plots = PlotData(slices=tuple(line for told in drawn for line in told.slices))
        sentences = [check.summary, *(each.summary for each in judged.checks)]
        # A sampled ELBO would need an error of its own.
        exact = all(each.status == Status.PASS for each in (check, *judged.checks))
        if exact and all(map(q.exact, q.parts)):
            sentences += gap_to_evidence(context, lambda: bound()[0].mean(), "The ELBO", most=1)
        return Outcome(
            [check, *judged.checks],
            [*findings, *judged.findings],
            plots,
            statement=" ".join(sentences),
        )

    def _judged(self, q: Factorised) -> list[Part]:
        if self.updated is None:
            return q.parts
        parts = [p for p in q.parts if self.updated in (*p.density.names, *p.block.owners)]
        if not parts:
            raise unknown_name(self.updated, q.model.names, "updated")
        if len(parts) > 1:
            raise InputError(
                f"The model couples the entries of {self.updated}, so each has its own update: "
                f"name the one that was updated last, as in updated={parts[-1].label!r}."
            )
        return parts

    def _summary(self, updates: list["Update"], failed: list["Update"]) -> Check:
        off = max((update.off for update in failed or updates), default=0.0)
        figures = {"factors": float(len(updates)), "off": number(off)}
        if failed and self.updated is None and off < NEARLY_CONVERGED:
            summary = (
                f"The factors are off a fixed point by a relative {off:.1g}, most in "
                f"{max(failed, key=lambda update: update.off).part.label}. Stopping early could "
                "explain that: iterate further, or name the last update in updated=."
            )
            return Check("mean field", Status.INCONCLUSIVE, summary, figures)
        if failed:
            summary = f"E_q[log joint] minus log q is not constant for {_labels(failed)}."
            return Check("mean field", Status.FAIL, summary, figures)
        for update in updates:
            if update.status == Status.INCONCLUSIVE:
                summary = f"The update of {update.part.label} is in doubt. {update.doubt}"
                return Check("mean field", Status.INCONCLUSIVE, summary, figures)
        summary = f"The factors for {_labels(updates)} are a mean-field fixed point."
        if len(updates) == 1:
            summary = f"The factor for {_labels(updates)} is its mean-field update."
        if sampled := [update for update in updates if update.resolution]:
            figures["resolution"] = size = max(update.resolution for update in sampled)
            summary += (
                f" For {_labels(sampled)} this rests on {SAMPLED}, which resolve a relative "
                f"error of about {size:.1g}."
            )
        return Check("mean field", Status.PASS, summary, figures)

    def _remarks(self, failed: list["Update"]) -> str:
        remarks = ["That is the mean-field update given the other factors as claimed."]
        if any(update.resolution for update in failed[:_MOST_DIAGNOSED]):
            remarks.append(f"Its figures are estimates from {SAMPLED}.")
        if others := failed[_MOST_DIAGNOSED:]:
            remarks.append(f"It is off for {_labels(others)} too.")
        if self.updated is None:
            remarks.append("If the iteration has not converged, name its last update in updated=.")
        return " ".join(remarks)


def _diagnosis(q: Factorised, update: Update, rng: np.random.Generator) -> Diagnosis:
    return diagnose(update.found, update.identity, rng, partial(of_update, q, update.found.model))


def _complete(density: Density | None) -> Density:
    assert density is not None
    if density.given:
        raise InputError(
            f"A mean field has a factor for every variable, but lacks {listed(density.given)}."
        )
    if not density.drawable:
        raise InputError("Each factor of a mean field must be a distribution, not a log density.")
    return density


def _labels(updates: list[Update]) -> str:
    labels = [
        u.part.label if len(u.part.block.owners) == 1 else f"({u.part.label})" for u in updates
    ]
    return listed(labels if len(labels) <= 6 else [*labels[:4], f"{len(labels) - 4} more"])


def _unsupported(model: Model, point: Point) -> Outcome:
    names = list(dict.fromkeys(model.owners[np.isnan(model.unconstrain(point))])) or model.names
    place = listed([f"{name} = {shown(point[name])[0]}" for name in names[:3]])
    text = f"The factors allow {place}, which the model rules out, so their ELBO is minus infinity."
    fault = finding(listed(names), "support", None, text)
    return Outcome([Check("mean field", Status.FAIL, text)], [fault])


def _check_elbo(q: Factorised, claimed: float, bound: Array, error: float | None) -> Outcome:
    model, right = q.model, float(bound.mean())
    slack = float(chance(bound)) if error is None else MARGIN * error
    slack += _ONE_UPDATE + MARGIN * float(rounding_bound(right))
    slack += model.precision * abs(right)
    figures = {"claimed": claimed, "elbo": number(right), "slack": number(slack)}
    summary = f"The ELBO is {right:.10g}, as claimed."
    if error is None:
        summary = f"{SAMPLED} put the ELBO at {right:.6g}, to within {slack:.1g}."
    gap = abs(claimed - right)
    if gap > slack * (SKEW if error is None else MARGIN):
        if error is None and q.heavy_tailed():
            return Outcome([Check("ELBO", Status.INCONCLUSIVE, f"{summary} {HEAVY}", figures)])
        fault = describe_constant(model, claimed, right, "ELBO")
        fault = noted(fault, summary) if error is None else fault
        return Outcome([Check("ELBO", Status.FAIL, fault.text, figures)], [fault])
    if not gap <= slack <= COARSEST:
        summary = f"The ELBO is known only as {right:.10g}, to within {max(slack, gap):.1g}."
        return Outcome([Check("ELBO", Status.INCONCLUSIVE, summary, figures)])
    return Outcome([Check("ELBO", Status.PASS, summary, figures)])
