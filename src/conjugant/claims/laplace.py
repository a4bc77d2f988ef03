"""A Laplace approximation: a peak of the log joint, its curvature, and the evidence they imply."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg

from conjugant.checks.exact.differences import quadratic_form
from conjugant.checks.exact.identity import COARSEST, MARGIN, rounding_bound
from conjugant.checks.exact.points import require_drawable
from conjugant.checks.expectation import Block, as_points, log_joints
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.derivatives import MOST_CURVED
from conjugant.claims.gap import gap_to_evidence
from conjugant.claims.mode import LOOSELY_CONVERGED, check_peak
from conjugant.claims.update import CONVERGED
from conjugant.core.arrays import EPS, Array, one_number
from conjugant.core.base import Model
from conjugant.core.errors import InputError
from conjugant.core.records import Check, Finding, Status, number
from conjugant.densities.cubature import mean_and_root
from conjugant.densities.factors import Density, listed
from conjugant.densities.parsing import read_density
from conjugant.diagnosis.derivatives import explain
from conjugant.diagnosis.families import Parameter
from conjugant.diagnosis.wording import KnownNumbers, describe, describe_constant, finding, noted

_MOST_SAMPLED = 10
"""Dimensions in which the true evidence of one variable is quick to find."""
_STALE = 10
"""A curvature that was taken one step before the end differs by a few times that step, in sds."""


@dataclass(frozen=True)
class Laplace(Claim):
    """The normal at a mode of the log joint, in the variables as declared and with no Jacobian.

    Attributes:
        density: normal distributions for all the variables, as `verify` takes them.
        log_evidence: Laplace's approximation to the log evidence.
    """

    density: Any
    log_evidence: float | None = None

    def check(self, context: Context) -> Outcome:
        model, density = context.model, read_density(self.density, context.model)
        claimed = (
            None if self.log_evidence is None else one_number(self.log_evidence, "log_evidence")
        )
        context.say("checking the mode and the curvature")
        expansion = Expansion.of(model, density, context.rng)
        mode = expansion.mode(context)
        if mode.checks[0].status == Status.FAIL and not np.isfinite(expansion.distance):
            return mode
        outcomes = [mode, expansion.curvature()]
        if claimed is not None and all(o.checks[0].status == Status.PASS for o in outcomes):
            outcomes.append(expansion.evidence(claimed))
        sentences = [f"The claim is the Laplace approximation for {listed(density.names)}."]
        if all(outcome.checks[0].status == Status.PASS for outcome in outcomes):
            most = _MOST_SAMPLED if len(model.names) == 1 else 1
            sentences += gap_to_evidence(
                context, lambda: expansion.log_evidence, "Laplace's value", most
            )
        return Outcome(
            [check for outcome in outcomes for check in outcome.checks],
            [fault for outcome in outcomes for fault in outcome.findings],
            statement=" ".join(sentences),
        )


class Expansion:
    """The log joint to second order at a normal's mean, in the coordinates that whiten it."""

    def __init__(self, model: Model, names: tuple[str, ...], mean: Array, root: Array) -> None:
        self.model, self.label, self.root = model, listed(names), root
        order = np.argsort(Block.of(model, names).columns)
        self.row, self.moves = mean[order], root.T[:, order]
        self.point = as_points(model, self.row)
        self.height, self.size = model.logp(self.point), model.rounding(self.point)
        self.slope, self.bend = quadratic_form(
            partial(log_joints, model), self.row, self.moves, self.size
        )

    @classmethod
    def of(cls, model: Model, density: Density, rng: np.random.Generator) -> "Expansion":
        if density.given:
            raise InputError(
                f"A Laplace approximation is of all variables, but lacks {listed(density.given)}: "
                "hold that fixed with pm.do, or claim one normal under a tuple of names."
            )
        if others := sorted(model.discrete | model.constrained):
            raise InputError(
                f"A normal cannot approximate {listed(others)}, which is not free to move."
            )
        if len(model.owners) > MOST_CURVED:
            raise InputError(f"A curvature can be checked for at most {MOST_CURVED} entries.")
        normals = []
        for factor in density.factors:
            alone = not (factor.plain or factor.parents) and require_drawable(
                factor, [model.start], rng
            )
            if not (normal := alone and mean_and_root(factor.distribution({}))):
                raise InputError(
                    f"The Laplace approximation for {factor.label} must be a normal of full rank."
                )
            normals.append(normal)
        means, roots = zip(*normals, strict=True)
        return cls(model, density.names, np.concatenate(means), linalg.block_diag(*roots))

    @cached_property
    def distance(self) -> float:
        """Of the mean from the peak, in sds. It is infinite unless the log joint curves down."""
        if not np.isfinite(self.height) or np.linalg.eigvalsh(-self.bend.value)[0] <= 0:
            return np.inf
        return self._in_sds(self.slope.value)

    @cached_property
    def algebra(self) -> float:
        """The relative error that inverting the curvature may cost a right formula."""
        unit = self.root / np.linalg.norm(self.root, axis=1, keepdims=True)
        lost = MARGIN * self.model.precision * np.linalg.cond(unit) ** 2
        # A claim may not plead a conditioning that the model's own curvature does not share.
        return float(lost if self.misfit < 0.5 else MARGIN * EPS)

    @cached_property
    def misfit(self) -> float:
        """The largest relative error of the claimed precision, in any direction."""
        return float(np.linalg.norm(self.bend.value + np.eye(len(self.row)), 2))

    @property
    def at_peak(self) -> bool:
        return self.distance < np.inf and self.distance <= 2 * CONVERGED + self._in_sds(
            self.slope.error
        )

    @property
    def curved_alike(self) -> bool:
        return self.misfit <= self._slack < COARSEST

    def mode(self, context: Context) -> Outcome:
        """Any peak will do. Only a mean that is on none is held against the highest."""
        figures = {"distance": number(self.distance)}
        if self.at_peak and self._in_sds(self.slope.error) < LOOSELY_CONVERGED:
            summary = (
                f"The mean lies {self.distance:.1g} sd from a peak of the model's log density."
            )
            return Outcome([Check("mode", Status.PASS, summary, figures)])
        return check_peak(context, self.point)

    def curvature(self) -> Outcome:
        figures = {"misfit": number(self.misfit), "slack": number(self._slack)}
        if self.curved_alike:
            summary = f"The precision is minus the Hessian, to a relative {self._slack:.0e}."
            return Outcome([Check("curvature", Status.PASS, summary, figures)])
        summary = f"The precision differs from minus the Hessian by a relative {self.misfit:.2g}."
        if self.misfit > self._slack + self.algebra:
            return Outcome(
                [Check("curvature", Status.FAIL, summary, figures)], self._faults(summary)
            )
        summary += " Rounding or a kink at the mean could explain that much."
        return Outcome([Check("curvature", Status.INCONCLUSIVE, summary, figures)])

    @property
    def log_evidence(self) -> float:
        volume = np.log(self.root.diagonal()).sum() - np.linalg.slogdet(-self.bend.value)[1] / 2
        return float(self.height + volume + len(self.row) * np.log(2 * np.pi) / 2)

    def evidence(self, claimed: float) -> Outcome:
        right = self.log_evidence
        slack = len(self.row) * self.misfit + self.bend.error.trace() + self.distance
        slack += rounding_bound(self.size) + 4 * self.model.precision * self.model.rounding(
            self.point, expanded=True
        )
        figures = {"claimed": claimed, "laplace": number(right), "slack": number(slack)}
        summary = f"Laplace's log evidence is {right:.8g}, to within {slack:.0e}."
        check = Check("Laplace evidence", Status.PASS, summary, figures)
        if abs(claimed - right) > MARGIN * slack:
            fault = describe_constant(self.model, claimed, right, "Laplace log evidence")
            return Outcome([replace(check, status=Status.FAIL, summary=fault.text)], [fault])
        if abs(claimed - right) > 2 * slack:
            summary += f" The claimed {claimed:.10g} is too near that to judge."
            return Outcome([replace(check, status=Status.INCONCLUSIVE, summary=summary)])
        return Outcome([check])

    @cached_property
    def _slack(self) -> float:
        error = float(np.linalg.norm(np.nan_to_num(self.bend.error, posinf=1e100), 2))
        return error + CONVERGED + _STALE * min(self.distance, LOOSELY_CONVERGED)

    def _in_sds(self, slope: Array) -> float:
        return float(np.sqrt(slope @ np.linalg.solve(-self.bend.value, slope)))

    def _faults(self, summary: str) -> list[Finding]:
        if not np.isfinite(self.distance):
            text = f"{summary} The log joint does not curve down in every direction there."
            return [finding(self.label, "scale", self.misfit, text)]
        claimed = self.root @ self.root.T
        right = self.root @ np.linalg.solve(-self.bend.value, self.root.T)
        parameter = Parameter("covariance", claimed, right)
        if len(claimed) == 1:
            parameter = Parameter("sd", np.sqrt(claimed[0, 0]), np.sqrt(right[0, 0]))
        faults = describe(parameter, self.label, self.label, KnownNumbers.of(self.model))
        extremes = np.linalg.eigh(self.bend.value)[1].T[[0, -1][: len(claimed)]]
        cause = explain(self.model, self.row, extremes @ self.moves, -np.ones(len(extremes)), 2)
        return [*faults[:-1], noted(faults[-1], cause)]
