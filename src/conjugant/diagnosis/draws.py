"""What a miss by healthy draws says of the sampler, or of a claimed predictive."""

from dataclasses import replace

import numpy as np

from conjugant.checks.draws.assessment import Assessment
from conjugant.checks.draws.quantities import Quantities
from conjugant.checks.draws.scoring import TOGETHER
from conjugant.checks.draws.table import errors
from conjugant.core.base import Model
from conjugant.core.draws import Draws
from conjugant.core.optimise import evenly_spaced
from conjugant.core.records import Finding, Status
from conjugant.densities.factors import listed
from conjugant.diagnosis.flux import with_model_alone
from conjugant.diagnosis.wording import finding

_INSPECTED = 200
"""Enough draws to see one in fifty stray, and few enough to evaluate one at a time."""


def reworded(model: Model, judged: Assessment) -> Assessment:
    """The assessment, with each finding told from the side that is at fault."""
    if judged.run.observation.fluxes:
        judged = with_model_alone(model, judged)
        if any(c.name == "draws" and c.status == Status.FAIL for c in judged.checks):
            return judged
    if any(c.name == "posterior" and c.status == Status.FAIL for c in judged.checks):
        findings = [_outside(model, judged.draws) or _joint(model, f) for f in judged.findings]
    else:
        findings = [_of_predictive(f, judged.run.observation.predictive) for f in judged.findings]
    return replace(judged, findings=findings)


def _outside(model: Model, draws: Draws) -> Finding | None:
    """Draws that the model forbids, which explain a miss better than any shift or stretch."""
    points = draws.points
    rows = evenly_spaced(range(np.prod(draws.shape)), _INSPECTED)
    stray = np.isnan([model.unconstrain({n: points[n][k, ...] for n in points}) for k in rows])
    if not stray.any():
        return None
    name = str(model.owners[stray.sum(axis=0).argmax()])
    share = stray[:, model.owners == name].any(axis=1).mean()
    text = f"About {share:.0%} of the draws of {name} lie outside its support."
    return Finding("sampler", name, "support", float(share), text)


def _joint(model: Model, fault: Finding) -> Finding:
    return replace(fault, variable=listed(model.names)) if fault.aspect == "correlation" else fault


def _of_predictive(fault: Finding, groups: list[Quantities]) -> Finding:
    """The same miss seen from the other side: here the draws are right, and the claim is not."""
    if fault.variable.endswith(TOGETHER):
        text = f"The claimed predictive has the wrong correlations: it misses {fault.variable}."
        return finding(fault.variable, "correlation", fault.size, text)
    for group in groups:
        if fault.variable in group.labels and fault.aspect in ("location", "scale"):
            subject = f"The claimed predictive of {fault.variable}"
            offset, width = np.array(errors(group, group.labels.index(fault.variable)))
            shift, ratio = -offset / width, 1 / width
            if abs(shift) > abs(np.log(ratio)):
                side = "high" if shift > 0 else "low"
                text = f"{subject} lies about {abs(shift):.2g} sd too {side}."
                return finding(fault.variable, "location", shift, text)
            how = "wide" if ratio > 1 else "narrow"
            text = f"{subject} is too {how}: about {ratio:.2f} times the model's spread."
            return finding(fault.variable, "scale", ratio, text)
    return replace(fault, side="formula or model")
