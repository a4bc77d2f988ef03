"""One update of mean-field variational Bayes: a factor against E_q[log joint]."""

from dataclasses import dataclass, replace

import numpy as np

from conjugant.checks.exact.identity import MARGIN, Identity, check_identity
from conjugant.checks.exact.log_densities import LogDensities, evaluate
from conjugant.checks.exact.points import Group, choose_points
from conjugant.checks.exact.tolerance import judge
from conjugant.checks.factorised import Factorised, Part
from conjugant.checks.replicates import DRAWS, REPLICATES, SKEW, chance
from conjugant.core.optimise import evenly_spaced
from conjugant.core.records import Check, Status

CONVERGED, NEARLY_CONVERGED = 1e-5, 1e-3
"""Relative errors left by an iteration that stops when its bound gains 1e-10, and 1e-6."""
COARSEST = 0.25
"""Sampling that cannot see an error of this size, relative or in the ELBO, supports no verdict."""
_MOST_POINTS, _FEWEST_POINTS = 480, 30
"""Test points in all, and for each factor however many there are."""
SAMPLED = f"{REPLICATES * DRAWS:,} draws of q"
HEAVY = "The log joint has such heavy tails under q that its draws cannot settle the gap."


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
                doubt = f"It seems off by about as much as {SAMPLED} resolve: {resolution:.1g}."
            elif q.heavy_tailed(part):
                doubt = HEAVY
        if doubt:
            identity = replace(identity, check=Check("identity", Status.INCONCLUSIVE, doubt))
        if resolution > allowance and not identity.fault and identity.smallest_error is not None:
            known = not np.isnan(found.joint + found.claimed).any()
            status = Status.PASS if known and resolution < COARSEST else Status.INCONCLUSIVE
            rough = f"{SAMPLED} resolve only a relative error of {resolution:.1g}."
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
