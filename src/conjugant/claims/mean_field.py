"""Mean-field variational Bayes: each factor against E_q[log joint], and the ELBO."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from conjugant.checks.exact.identity import MARGIN, Identity, check_identity, rounding_bound
from conjugant.checks.exact.log_densities import LogDensities, evaluate
from conjugant.checks.exact.points import Group, choose_points
from conjugant.checks.exact.tolerance import judge
from conjugant.checks.factorised import Factorised, Part
from conjugant.checks.replicates import DRAWS, REPLICATES, SKEW, chance
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.gap import gap_to_evidence
from conjugant.claims.reading import for_all_data
from conjugant.core.arrays import Array, Point, one_number
from conjugant.core.base import Model
from conjugant.core.errors import InputError
from conjugant.core.optimise import evenly_spaced
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Finding, Status, number
from conjugant.densities.factors import Density, listed, unknown_name
from conjugant.densities.parsing import read_density
from conjugant.diagnosis.identity import diagnose
from conjugant.diagnosis.wording import describe_constant, finding, noted, shown

CONVERGED, NEARLY_CONVERGED = 1e-5, 1e-3
"""Relative errors left by an iteration that stops when its bound gains 1e-10, and 1e-6."""
_ONE_UPDATE = 1e-9
"""A single update has nothing to converge: this is room for the algebra's rounding alone."""
_COARSEST = 0.25
"""Sampling that cannot see an error of this size, relative or in the ELBO, supports no verdict."""
_MOST_POINTS, _FEWEST_POINTS = 480, 30
"""Test points in all, and for each factor however many there are."""
_MOST_DIAGNOSED = 2
"""One slip often shows in two updates. More would only repeat it."""
_SAMPLED = f"{REPLICATES * DRAWS:,} draws of q"
_HEAVY = "The log joint has such heavy tails under q that its draws cannot settle the gap."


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
        model = context.model
        q = Factorised(model, _read(self.factors, model), context.rng)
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
            told = diagnose(update.found, update.identity, context.rng)
            findings += told.findings
            plots = PlotData(residuals=update.identity.residuals, slices=told.slices) + plots
        if findings:
            findings[-1] = noted(findings[-1], self._remarks(failed))
        elif check.status == Status.PASS:
            drawn = [diagnose(u.found, u.identity, context.rng) for u in updates[:_MOST_DIAGNOSED]]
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
                f" For {_labels(sampled)} this rests on {_SAMPLED}, which resolve a relative "
                f"error of about {size:.1g}."
            )
        return Check("mean field", Status.PASS, summary, figures)

    def _remarks(self, failed: list["Update"]) -> str:
        remarks = ["That is the mean-field update given the other factors as claimed."]
        if any(update.resolution for update in failed[:_MOST_DIAGNOSED]):
            remarks.append(f"Its figures are estimates from {_SAMPLED}.")
        if others := failed[_MOST_DIAGNOSED:]:
            remarks.append(f"It is off for {_labels(others)} too.")
        if self.updated is None:
            remarks.append("If the iteration has not converged, name its last update in updated=.")
        return " ".join(remarks)


@dataclass(frozen=True, eq=False)
class Update:
    """Bayes' identity for one factor, with E_q[log joint] as the model.

    Attributes:
        off: the largest gap for each unit of depth below the peak, which is about the relative
            error in a scale, or the error in a mean in sds.
        resolution: the same for the gaps that sampling could hide, and zero if nothing is sampled.
    """

    part: Part
    found: LogDensities
    identity: Identity
    off: float
    resolution: float

    @classmethod
    def of(cls, q: Factorised, part: Part, allowance: float, rng: np.random.Generator) -> "Update":
        expected, error = q.expected(part)
        (group,) = choose_points(expected, part.density, rng)
        most = max(_FEWEST_POINTS, _MOST_POINTS // len(q.parts))
        points = group.points[: group.typical] + evenly_spaced(group.points[group.typical :], most)
        # These move every label at once, rare values included, whichever the thinning has lost.
        points += q.typical(part)
        expected.replicates(points)  # One batch now spares a call for each point.
        found = evaluate(expected, part.density, [Group(points, group.typical)])
        scale, moves = 1 + found.depth, np.zeros((len(found.points), REPLICATES))
        if error is None:
            heights = expected.replicates(found.points)
            moves = np.where(found.finite[:, None], heights - heights[found.anchors], 0)
        allowance += MARGIN * (q.rounding if error is None else error)
        least, likely = found.least + allowance * scale, chance(moves, len(moves) * len(q.parts))
        identity = check_identity(found.joint, found.claimed, least + likely)
        # What is left may still be rounding in the user's algebra, as for any posterior.
        identity = judge(found, None) if identity.fault else identity
        resolution, doubt = float((likely / scale).max()), ""
        if identity.fault == "density" and resolution > allowance:
            if not check_identity(found.joint, found.claimed, least + SKEW * chance(moves)).fault:
                doubt = f"It seems off by about as much as {_SAMPLED} resolve: {resolution:.1g}."
            elif q.heavy_tailed(part):
                doubt = _HEAVY
        if doubt:
            identity = replace(identity, check=Check("identity", Status.INCONCLUSIVE, doubt))
        if resolution > allowance and not identity.fault and identity.smallest_error is not None:
            known = not np.isnan(found.joint + found.claimed).any()
            status = Status.PASS if known and resolution < _COARSEST else Status.INCONCLUSIVE
            rough = f"{_SAMPLED} resolve only a relative error of {resolution:.1g}."
            summary = rough if known else identity.check.summary
            identity = replace(identity, check=Check("identity", status, summary))
        off = np.inf if identity.fault == "support" else (found.excess(found.least) / scale).max()
        return cls(
            part, found, identity, max(float(off), 0.0), resolution * (resolution > allowance)
        )

    @property
    def status(self) -> Status:
        return self.identity.check.status

    @property
    def doubt(self) -> str:
        return self.identity.check.summary


def is_fixed_point(q: Factorised, rng: np.random.Generator) -> bool:
    """Whether every update holds exactly. A few values of a factor dismiss most that do not."""
    if q.forbidden or len(q.parts) < 2:
        return False
    for part in q.parts:
        if not all(q.exact(other) for other in q.parts if other is not part):
            return False
        points = q.typical(part)
        heights = q.expected(part)[0].replicates(points)[:, 0]
        gaps = heights - [part.density.log_density(point) for point in points]
        if not np.ptp(gaps) < NEARLY_CONVERGED * (1 + np.ptp(heights)):
            return False
    return all(Update.of(q, part, CONVERGED, rng).status == Status.PASS for part in q.parts)


def _read(factors: Any, model: Model) -> Density:
    density = read_density(factors, model)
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
        summary = f"{_SAMPLED} put the ELBO at {right:.6g}, to within {slack:.1g}."
    gap = abs(claimed - right)
    if gap > slack * (SKEW if error is None else MARGIN):
        if error is None and q.heavy_tailed():
            return Outcome([Check("ELBO", Status.INCONCLUSIVE, f"{summary} {_HEAVY}", figures)])
        fault = describe_constant(model, claimed, right, "ELBO")
        fault = noted(fault, summary) if error is None else fault
        return Outcome([Check("ELBO", Status.FAIL, fault.text, figures)], [fault])
    if not gap <= slack <= _COARSEST:
        summary = f"The ELBO is known only as {right:.10g}, to within {max(slack, gap):.1g}."
        return Outcome([Check("ELBO", Status.INCONCLUSIVE, summary, figures)])
    return Outcome([Check("ELBO", Status.PASS, summary, figures)])
