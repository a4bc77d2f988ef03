"""The identity for a user's claim: which differences are its own, and which the arithmetic's."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import compress

import numpy as np

from conjugant.checks.exact.condition_number import NEARLY_SINGULAR
from conjugant.checks.exact.identity import (
    COARSEST,
    MARGIN,
    TOO_NEAR,
    Identity,
    check_identity,
    rounding_bound,
)
from conjugant.checks.exact.log_densities import LogDensities
from conjugant.checks.exact.overflow import FAR_TAIL, between, weighs_labels
from conjugant.core.arrays import EPS, Array, Point
from conjugant.core.records import Status, number
from conjugant.densities.distributions import SingularNormal

NEGLIGIBLE = 1e-6
"""A relative difference this small passes, if the user's own rounding can account for it."""
_GAIN_FORM = (
    "That could be rounding in a covariance that is subtracted from the prior's: add precisions "
    "instead, and verify again."
)
_LONGEST_ODDS = 36.0
"""In logs: odds of one to the rounding of one, past which a probability has no digits left."""
_THIN = 1e4
"""One draw in 200 lies this much deeper than its entries' own spreads would say."""
_FAR = 10
"""In typical distances from the peak, which no draw reaches in every entry at once."""
_STEPS = 1e-6 * np.arange(1, 17)
"""Shares of the way to the peak: they stir every rounding, and their fourth power is nothing."""
_NO_DIGITS = 1e-3
"""A log density that jitters by this share of its fall comes from a result with no digits left."""


def judge(
    found: LogDensities,
    log_evidence: float | None,
    declared: Callable[[Point], float] | None = None,
) -> Identity:
    """Bayes' identity at the points that were evaluated, allowing for rounding on both sides.

    `declared` bounds the claim's own rounding at a point, if it knows that.
    """
    if declared:
        return _judge_stable(found, log_evidence, declared)
    return _judge_textbook(found, log_evidence)


def _check(found: LogDensities, log_evidence: float | None, tolerance: Array) -> Identity:
    identity = check_identity(
        found.joint,
        found.claimed,
        tolerance,
        log_evidence=log_evidence,
        groups=found.groups if found.claim.given else None,
        dimensions=_dimensions(found),
    )
    return _summarised(identity, found, tolerance, log_evidence is not None)


def _dimensions(found: LogDensities) -> int:
    return int(np.isin(found.model.owners, found.claim.names).sum())


def _judge_stable(
    found: LogDensities, log_evidence: float | None, declared: Callable[[Point], float]
) -> Identity:
    """A gap within the bound passes, one of `MARGIN` times it fails, and between is left open."""
    own = [
        declared(p) if finite else 0 for p, finite in zip(found.points, found.finite, strict=True)
    ]
    least = np.fmax(rounding_bound(found.joint, found.claimed), np.nan_to_num(own, posinf=0))

    @cache
    def of_model(i: int) -> float:
        """What the model's rounding adds. The declared bound has room for as much again."""
        return float(np.fmax(EPS * found.model.rounding(found.points[i]) - least[i], 0))

    identity = _check(found, log_evidence, least)
    if identity.fault in ("density", "constant"):
        identity = _check(found, log_evidence, _widened(found, of_model, least))
    if identity.fault in ("density", "constant"):
        widest = _widened(found, lambda i: MARGIN * of_model(i), MARGIN * least)
        if not _check(found, log_evidence, widest).fault:
            identity = _left_open(identity, TOO_NEAR)
    if identity.smallest_error is None:
        return identity
    # Only moves along the posterior's own draws show every direction of a long, thin posterior.
    anchor, name = found.peaks[0], found.claim.names[0]
    moves = np.array([(p[name] - found.points[anchor][name]).ravel() for p in found.points])
    typical = np.median(np.abs(moves[found.typical]), axis=0)
    far = found.finite & (np.abs(moves) > _FAR * typical).all(axis=1)
    far &= found.depth < _THIN * _dimensions(found) * np.square(moves / typical).mean(axis=1)
    shares = np.where(far, (least + least[anchor]) / found.depth, np.inf)
    best = int(shares.argmin())
    share = shares[best] + (of_model(best) + of_model(anchor)) / found.depth[best]
    smallest = 2 * _dimensions(found) * share
    if identity.check.status == Status.PASS and smallest > COARSEST:
        identity = _left_open(identity, "But double precision is too coarse here for a verdict.")
    return replace(identity, smallest_error=number(MARGIN * smallest))


def _left_open(identity: Identity, why: str) -> Identity:
    summary = f"{identity.check.summary} {why}"
    doubt = replace(identity.check, status=Status.INCONCLUSIVE, summary=summary)
    return replace(identity, check=doubt)


def _judge_textbook(found: LogDensities, log_evidence: float | None) -> Identity:
    """The identity under the tightest bound that it meets, of three.

    The first follows from the two log densities' sizes. The second adds what cancels within the
    model's. The third adds what the user's algebra may have lost in forming X'X, inverting it and
    subtracting sums of squares: a difference within it is no evidence against the formula.
    """
    dimensions, check = _dimensions(found), partial(_check, found, log_evidence)

    noise = cache(partial(_measured_rounding, found))

    @cache
    def wide(i: int, evidence: bool) -> float:
        return algebra_bound(found, i, evidence) + noise(i)

    def blunted(identity: Identity, evidence: bool) -> Identity:
        """An error that the wider bounds would have excused is no error that would have shown."""
        if identity.smallest_error is None:
            return identity
        excused = 2 * dimensions * min(wide(found.peaks[0], evidence), NEGLIGIBLE)
        return replace(identity, smallest_error=max(identity.smallest_error, excused))

    first = check(found.least)
    if first.fault == "support":
        return _doubted(first, found) if _collapsed(found) else first
    if not first.fault:
        return blunted(first, False)

    widest = check(_widened(found, lambda i: wide(i, False), found.least))
    if evidence := widest.fault == "constant":
        widest = check(_widened(found, lambda i: wide(i, True), found.least))
    if widest.fault and (lost := _gain_form_loss(found)):
        wider = _widened(
            found, lambda i: wide(i, evidence) + lost * (1 + found.depth[i]), found.least
        )
        if widest.fault == "density" and not check(wider).fault and not _drops_prior(found):
            widest = _left_open(widest, _GAIN_FORM)
    if widest.fault:
        return blunted(widest, evidence)

    def tight(i: int) -> float:
        own = float(rounding_bound(found.model.rounding(found.points[i])))
        return own + noise(i) + min(wide(i, evidence), NEGLIGIBLE * (1 + found.depth[i]))

    outcome = check(_widened(found, tight, found.least))
    return blunted(_doubted(outcome, found) if outcome.fault else outcome, evidence)


def _measured_rounding(found: LogDensities, i: int) -> float:
    """How much the claim jitters over tiny steps from a far point, as in Moré and Wild's ECNoise.

    A claim's algebra can cancel out there in ways that no bound foresees. A wrong formula is as
    smooth as a right one, so this excuses none of its error.
    """
    whole = not found.model.discrete.isdisjoint(found.claim.names)
    if whole or found.typical[i] or found.depth[i] < FAR_TAIL:
        return 0.0
    anchor = found.anchors[i]
    line = (between(found.model, found.points[i], found.points[anchor], step) for step in _STEPS)
    heights = np.array([found.claim.log_density(point) for point in line])
    fall = abs(found.claimed[i] - found.claimed[anchor])
    # Fourth differences remove what is smooth, and their median a single jump.
    jitter = np.median(np.abs(np.diff(heights, 4)))
    if np.isnan(heights).any() or _NO_DIGITS * fall < jitter < np.inf:
        return float(found.depth[i] + fall)
    return float(MARGIN * jitter) if np.isfinite(jitter) else 0.0


def _gain_form_loss(found: LogDensities) -> float:
    """The relative error of a covariance that is found by subtraction from the prior's.

    Kalman's P - K S K' loses as many digits as the data shrink the variance, and inverting S can
    lose as many again. Past `NEGLIGIBLE`, a loss is a fault of the formula's whatever its cause.
    """
    factor, base = found.claim.factors[0], found.points[anchor := found.peaks[0]]
    if len(found.claim.factors) > 1 or factor.plain:
        return 0.0
    if not factor.distribution(base).gaussian or not (drawn := found.model.prior_draws(32, 0)):
        return 0.0
    typical = [found.points[i] for i in np.flatnonzero(found.typical)]
    before, after = (np.var(list(map(factor.get, points)), axis=0) for points in (drawn, typical))
    loss = 4 * EPS * (np.max(before) / np.min(after)) ** 2 * found.condition_number(anchor).number
    return float(np.fmin(loss, NEGLIGIBLE))


def _drops_prior(found: LogDensities) -> bool:
    """Whether the gap is the prior's term. If that is vague, it is as small as a rounding error."""
    own = [name in found.claim.names for name in found.model.names]
    prior = [sum(term.sum() for term in compress(found.model.terms(p), own)) for p in found.points]
    without = replace(found, claimed=found.claimed + prior)
    before, after = (each.excess(found.least)[found.typical].max() for each in (found, without))
    return bool(MARGIN * max(after, 0) < before)


def _collapsed(found: LogDensities) -> bool:
    """Whether a claimed covariance is singular where the model's is only nearly so."""
    dists = [
        f.distribution(base) for base in found.bases[:1] for f in found.claim.factors if not f.plain
    ]
    singular = any(isinstance(dist, SingularNormal) for dist in dists)
    return singular and found.condition_number(found.peaks[0]).number > NEARLY_SINGULAR


def _doubted(identity: Identity, found: LogDensities) -> Identity:
    cause = found.condition_number(found.peaks[0]).cause
    if weighs_labels(found.model, found.claim):
        cause = "some labels are all but certain: give a SciPy distribution, or work in logs"
    return _left_open(
        identity, f"That could be rounding in the claim's own algebra, since {cause}."
    )


def _widened(found: LogDensities, bound: Callable[[int], float], least: Array) -> Array:
    """Each point's tolerance: `least` plus `bound`, which is costly, and asked only if need be.

    That is at each anchor, and at the points that depart from theirs until one does so beyond it.
    """

    def finite_bound(i: int, otherwise: float) -> float:
        return value if np.isfinite(value := bound(i)) else otherwise

    anchors = found.anchors
    floors = {i: finite_bound(i, 0.0) for i in found.peaks}
    at_anchor = np.array([floors.get(i, 0.0) for i in anchors]) + least[anchors]
    # Strictly above the anchor's, so that the check compares each point with that one.
    own = anchors == np.arange(len(anchors))
    tolerance = np.where(own, at_anchor, np.nextafter(at_anchor, np.inf) + least)
    excess = found.excess(tolerance + at_anchor)
    for i in np.argsort(-excess / (10 + found.depth)):
        if excess[i] > 0:
            # A bound that overflows may not excuse everything. Rounding grows with the depth.
            room = finite_bound(i, floors[anchors[i]] * found.depth[i])
            tolerance[i] += room
            if excess[i] > room:
                break
    return np.asarray(tolerance)


def _summarised(
    identity: Identity, found: LogDensities, tolerance: Array, evidence: bool
) -> Identity:
    """Quote the typical points: 1e8 sds out, rounding alone moves a log density by whole units."""
    passed = identity.check.status == Status.PASS
    if not passed and identity.fault != "density":
        return identity
    departure = found.excess(np.zeros(len(tolerance)))
    allowed = tolerance + tolerance[found.anchors]
    shown = found.finite if passed else departure > allowed
    shown = shown & found.typical if (shown & found.typical).any() else shown
    if not shown.any():
        return identity
    worst = np.flatnonzero(shown)[(departure / (1 + found.depth))[shown].argmax()]
    if passed:
        summary = (
            f"Log joint minus log posterior is constant to {departure[shown].max():.1g} in the "
            f"bulk, and within rounding at all {found.finite.sum()} points"
            + ("; it equals the log evidence." if evidence else ".")
        )
    else:
        summary = (
            f"Log joint minus log posterior is not constant: it moves by {departure[worst]:.2g} "
            f"where rounding allows {allowed[worst]:.1g}."
        )
    figures = identity.check.figures | {"spread": number(departure[shown].max())}
    return replace(identity, check=replace(identity.check, summary=summary, figures=figures))


def algebra_bound(found: LogDensities, i: int, evidence: bool = False) -> float:
    """What rounding in the usual textbook formulas can do to the claim at point `i`."""
    point, depth = found.points[i], float(found.depth[i])
    factor, *others = found.claim.factors
    # A Gaussian alone needs no sum of squares.
    lone = not (evidence or others or factor.plain)
    lone = lone and factor.distribution(point).gaussian
    inverse = found.condition_number(i).inverse(1 + depth, squared=not lone)
    expanded = found.model.rounding(point, expanded=not lone)
    # The log of 1 - p loses as many digits as the odds have.
    odds = float(np.exp(min(depth, _LONGEST_ODDS))) * weighs_labels(found.model, found.claim)
    return 4 * found.model.precision * (2 * expanded + inverse + odds) + 1e-12 * (1 + depth)
