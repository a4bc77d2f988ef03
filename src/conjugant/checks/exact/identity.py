"""Bayes' identity: log joint minus log posterior is the same everywhere, and is the evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import EPS, Array
from conjugant.core.plot_data import Residuals
from conjugant.core.records import Check, Status, number

ROUNDINGS = 32
"""Each side rounds a few times for every unit of magnitude; this covers both, with room."""
COARSEST = 0.01
"""Arithmetic that cannot see a variance off by this fraction supports no verdict."""
MARGIN = 16
"""Rounding bounds are first-order estimates: a gap within this factor of one is left open."""
TOO_NEAR = "That is too near rounding to judge."
_FEWEST_POINTS = 2


@dataclass(frozen=True)
class Identity:
    """The check, and what others need of it.

    Attributes:
        fault: "support", "density" or "constant" when the check failed.
        constant: log joint minus claim, the log evidence if the claim is normalised.
        smallest_error: the least relative error in a variance that would have shown.
    """

    check: Check
    fault: str | None = None
    constant: float | None = None
    smallest_error: float | None = None
    residuals: Residuals | None = None


def rounding_bound(*magnitudes: Array | float) -> Array:
    """What rounding can do to a sum whose terms, before they cancel, have these sizes."""
    return np.asarray(ROUNDINGS * EPS * (1 + sum(np.abs(size) for size in magnitudes)))


def check_identity(
    log_joint: Array,
    log_claim: Array,
    tolerance: Array,
    *,
    log_evidence: float | None = None,
    groups: NDArray[Any] | None = None,
    dimensions: int = 1,
    margin: float = 1,
) -> Identity:
    """Compare two log densities, given at the same points with a rounding bound for each point.

    Args:
        log_evidence: the claimed constant. Without it, any constant will do.
        groups: for a full conditional, labels of the points that share what is conditioned on.
            Each group may have its own constant.
        dimensions: how many scalars the claim covers.
        margin: how many times its bound a gap must be to fail. Short of that it is inconclusive.
    """
    inside, claimed = log_joint > -np.inf, log_claim > -np.inf
    known = ~np.isnan(log_joint) & ~np.isnan(log_claim)
    if (stray := known & (inside != claimed)).any():
        return _support_fault(int((stray & inside).sum()), int((stray & claimed).sum()), len(stray))
    usable = np.isfinite(log_joint) & np.isfinite(log_claim) & np.isfinite(tolerance)
    if usable.sum() < _FEWEST_POINTS:
        return Identity(_check(Status.INCONCLUSIVE, "The densities are finite at too few points."))

    labels = np.zeros(usable.sum()) if groups is None else groups[usable]
    log_claim, tolerance = log_claim[usable], tolerance[usable]
    gap = log_joint[usable] - log_claim
    # Each point is compared with the best-resolved point of its group.
    order = np.lexsort((tolerance, labels))
    firsts = order[np.unique(labels[order], return_index=True)[1]]
    anchor = firsts[np.searchsorted(labels[firsts], labels)]
    residual, allowed = gap - gap[anchor], tolerance + tolerance[anchor]
    contrast = np.abs(log_claim - log_claim[anchor])
    # A relative error e in one variance moves the residual by about e * contrast / dimensions.
    # Doubled, because rounding may pull the other way.
    with np.errstate(divide="ignore"):
        smallest = 2 * dimensions * float(np.min(allowed / contrast))
    constant = float(gap[firsts[0]]) if groups is None else None
    spread = float(np.abs(residual).max())
    worst = int(np.argmax(np.abs(residual) / allowed))
    figures = {
        "points": float(len(gap)),
        "spread": number(spread),
        "share_of_bound": number(abs(residual[worst]) / allowed[worst]),
        "constant": constant,
    }
    depth = log_claim.max() - log_claim
    trace = Residuals(depth.tolist(), residual.tolist(), allowed.tolist())

    def outcome(status: Status, summary: str, fault: str | None = None) -> Identity:
        check = Check("identity", status, summary, figures)
        return Identity(check, fault, constant, number(margin * smallest), trace)

    gaps = [
        (
            abs(residual[worst]) / allowed[worst],
            f"Log joint minus log posterior is not constant: it moves by {abs(residual[worst]):.2g}"
            f" where rounding allows {allowed[worst]:.1g}.",
            "density",
        )
    ]
    if log_evidence is not None and constant is not None:
        slack = float(tolerance[firsts[0]] + rounding_bound(log_evidence))
        gaps.append(
            (
                abs(constant - log_evidence) / slack if np.isfinite(log_evidence) else np.inf,
                f"The posterior has the right form, but the constant is {constant:.10g} where the "
                f"log evidence is given as {log_evidence:.10g}.",
                "constant",
            )
        )
    for excess, summary, fault in gaps:
        if excess > margin:
            return outcome(Status.FAIL, summary, fault)
    for excess, summary, _ in gaps:
        if excess > 1:
            return outcome(Status.INCONCLUSIVE, f"{summary} {TOO_NEAR}")
    if not known.all():
        return outcome(
            Status.INCONCLUSIVE, f"A log density is NaN at {(~known).sum()} of {len(known)} points."
        )
    # A flat density has no contrast and no variance to be wrong: its bound speaks for itself.
    # However sharp the far points are, near the peak a gap of 1 is a mean that is off by an sd.
    if min(smallest, float(allowed.max())) > COARSEST or allowed.min() > 1:
        return outcome(
            Status.INCONCLUSIVE,
            f"Double precision resolves these log densities only to {allowed.min():.1g}: the "
            "problem is too ill-conditioned for a verdict.",
        )
    ending = ", and equals the log evidence." if log_evidence is not None else "."
    within = f"{spread:.1g}" if spread < COARSEST else "rounding"
    return outcome(
        Status.PASS,
        f"Log joint minus log posterior is constant to {within} at {len(gap)} points{ending}",
    )


def _support_fault(missed: int, invented: int, points: int) -> Identity:
    if missed:
        summary = f"The claim is zero at {missed} of {points} points that the model allows."
    else:
        summary = f"The claim is positive at {invented} of {points} points that the model forbids."
    return Identity(_check(Status.FAIL, summary), "support")


def _check(status: Status, summary: str) -> Check:
    return Check("identity", status, summary)
