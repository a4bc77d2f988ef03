"""The model's and the claim's log densities, wherever double precision can hold both."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from conjugant.arrays import EPS, Array
from conjugant.checks.identity import rounding_bound
from conjugant.errors import InputError
from conjugant.models.user_model import FAILURES, Point, UserModel
from conjugant.verification.claims import Claim
from conjugant.verification.conditioning import Conditioning, conditioning
from conjugant.verification.laws import Entrywise
from conjugant.verification.rounding import Rounding
from conjugant.verification.search import Mask, edge, spread_out
from conjugant.verification.survey import Group

_UNDERFLOW = -690.0
"""Below this, a log density that was computed as the log of a density is unreliable."""
_SATURATION = 20.0
_TAIL = 7.0
"""A formula may fail by rounding this far below the peak, where little of the mass lies."""
_NUDGE = 1e-11
_MOST_PATHS = 8
_FEW_DIGITS = 1e-6


@dataclass(frozen=True, eq=False)
class Densities:
    """Both log densities at every point that double precision can judge."""

    model: UserModel
    claim: Claim
    rounding: Rounding
    points: list[Point]
    groups: Array
    typical: Mask
    joint: Array
    claimed: Array
    _conditionings: dict[int, Conditioning] = field(default_factory=dict, init=False)

    @cached_property
    def finite(self) -> Mask:
        return np.asarray(np.isfinite(self.joint) & np.isfinite(self.claimed))

    @cached_property
    def depth(self) -> Array:
        """How far each point lies below the model's highest of its group."""
        return np.where(self.finite, self.joint[self.anchors] - self.joint, 0)

    @cached_property
    def anchors(self) -> NDArray[np.intp]:
        """For each point, the model's highest in its group that both sides allow."""
        heights = np.where(self.finite, self.joint, -np.inf)
        return np.where(self.groups == self.groups[:, None], heights, -np.inf).argmax(axis=1)

    def excess(self, tolerance: Array) -> Array:
        """How far each point's gap departs from its anchor's, beyond `tolerance`."""
        gap = self.joint - self.claimed
        return np.where(self.finite, np.abs(gap - gap[self.anchors]) - tolerance, -np.inf)

    @cached_property
    def least(self) -> Array:
        """The rounding that follows from the two log densities' sizes alone."""
        # Among the smallest doubles a density has few digits, and its log may be off by one.
        coarse = (self.claimed < _UNDERFLOW) & (self.depth > _SATURATION)
        return np.asarray(rounding_bound(self.joint, self.claimed) + coarse)

    @cached_property
    def peaks(self) -> list[int]:
        """The anchor of each group."""
        return [int(i) for i in np.unique(self.anchors[self.finite])]

    @cached_property
    def bases(self) -> list[Point]:
        return [self.points[i] for i in self.peaks]

    def without_rounded_zeros(self) -> "Densities":
        """Without the points at which the model is zero, and a value has rounded to its limit."""
        kept = np.ones(len(self.points), dtype=bool)
        for i in np.flatnonzero((self.joint == -np.inf) & np.isfinite(self.claimed)):
            kept[i] = not self.rounding.saturates(self.points[i])
        if kept.all() or not self.finite.any():
            return self
        columns = self.groups[kept], self.typical[kept], self.joint[kept], self.claimed[kept]
        points = list(compress(self.points, kept))
        return Densities(self.model, self.claim, self.rounding, points, *columns)

    def conditioning(self, i: int) -> Conditioning:
        """At what point `i` is conditioned on."""
        if (anchor := int(self.anchors[i])) not in self._conditionings:
            base = self.points[anchor]
            self._conditionings[anchor] = conditioning(self.model, self.claim.names, base)
        return self._conditionings[anchor]


def evaluate(model: UserModel, claim: Claim, groups: list[Group]) -> Densities:
    rounding = Rounding(model)
    rows = [
        (point, label, any(point is p for p in group.points[: group.typical]), joint, claimed)
        for label, group in enumerate(groups)
        for point, joint, claimed in _resolved(model, claim, rounding, group)
    ]
    if not any(np.isfinite(row[3]) for row in rows):
        raise InputError(
            "The model's log density is not finite at any point tried: look for NaN in its data."
        )
    if np.isnan([row[4] for row in rows if np.isfinite(row[3])]).all():
        _explain_refusal(claim, next(row[0] for row in rows if np.isfinite(row[3])))
    points, *columns = zip(*rows, strict=True)
    return Densities(model, claim, rounding, list(points), *map(np.array, columns))


def _explain_refusal(claim: Claim, point: Point) -> None:
    for factor in claim.factors:
        try:
            factor.log_density(point)
        except FAILURES as error:
            raise InputError(
                f"The claim for {factor.label} cannot be evaluated ({error})."
            ) from error


def _resolved(
    model: UserModel, claim: Claim, rounding: Rounding, group: Group
) -> list[tuple[Point, float, float]]:
    """Leave out the points where one side is -inf or NaN only because it ran out of range."""
    rows = []
    for point in group.points:
        joint, free = model.locate(point)
        # On the very edge of a support, which has no mass, conventions differ.
        if not np.isinf(free).any() and joint != np.inf:
            claimed = claim.log_density(point)
            claimed = np.nan if claimed == np.inf else claimed
            rows.append((point, joint, claimed, bool(np.isnan(free).any())))
    both = [row for row in rows if np.isfinite(row[1]) and np.isfinite(row[2])]
    base, peak, top, _ = max(both, key=lambda row: row[1], default=({}, np.nan, np.nan, False))
    kept, sunk, beyond, walled = [], [], [], False
    for point, joint, claimed, outside in rows:
        if not joint > -np.inf and not claimed > -np.inf:
            joint = claimed = -np.inf
        elif not joint > -np.inf:
            if not outside and top - claimed > _SATURATION:
                # One true wall settles the verdict, so the costly search ends with it.
                if rounding.saturates(point) or (
                    not walled and _fades(model, rounding, base, point)
                ):
                    beyond.append(point)
                    continue
                walled = True
        elif not np.isfinite(claimed) and not _declared_zero(claim, point):
            if min(top, 0) + joint - peak < _UNDERFLOW and peak - joint > _SATURATION:
                sunk += [point] if claimed == -np.inf else []
                continue
            if peak - joint > _SATURATION and rounding.saturates(point):
                continue
            in_tail = np.isnan(claimed) and peak - joint > _TAIL and rounding.saturates(point)
            # The formula must hold all the way out to where a value rounds to its limit.
            if in_tail and rounding.saturates(_first_zero(model, claim, base, point)):
                continue
        if (
            base
            and (joint > -np.inf) != (claimed > -np.inf)
            and _on_edge(model, claim, base, point)
        ):
            continue
        kept.append((point, joint, claimed))
    # A function that underflows is zero only from about -745 on. One that is cut off ends sooner.
    for point in sunk[:: max(1, len(sunk) // 8)] if not claim.drawable else []:
        last = _first_zero(model, claim, base, point)
        joint = model.log_joint(last)
        if min(top, 0) + joint - peak > _UNDERFLOW and not rounding.saturates(last):
            kept.append((last, joint, claim.log_density(last)))
    # Likewise, a true wall may stand between the bulk and a point that rounding excuses.
    for point in spread_out(beyond, _MOST_PATHS) if not walled else []:
        end = _model_ends(model, base, point)
        inside, last = (between(model, base, point, min(k * end, 1)) for k in (0.999, 1.001))
        joint, claimed = model.log_joint(last), claim.log_density(last)
        # Values that had rounded to their limits already are not what ends the density.
        stray = joint == -np.inf and np.isfinite(claimed)
        stray = stray and rounding.saturated(last) <= rounding.saturated(inside) < np.inf
        if stray and not _fades(model, rounding, base, last):
            return [*kept, (last, joint, claimed)]
    return kept


def _fades(model: UserModel, rounding: Rounding, base: Point, point: Point) -> bool:
    """Whether the model's density has lost its digits well before it ends, on the way to `point`.

    So it is when a link rounds to one, however it is written. A step inside a true end of the
    support, the density is as exact as anywhere.
    """
    near = between(model, base, point, 0.98 * _model_ends(model, base, point))
    if not np.isfinite(model.log_joint(near)):
        return False
    lost = rounding.magnitude(near) / (1 + abs(model.log_joint(near)))
    return EPS * lost > _FEW_DIGITS and lost > 1e6 * rounding.magnitude(base)


def _model_ends(model: UserModel, base: Point, point: Point) -> float:
    return edge(lambda t: model.log_joint(between(model, base, point, t)) > -np.inf, 40)


def _on_edge(model: UserModel, claim: Claim, base: Point, point: Point) -> bool:
    """Whether both sides allow the point once it is nudged inwards, as `x > 0` and `x >= 0` do."""
    moving = [name for name in claim.names if name not in model.discrete]
    nudged = point | {n: np.asarray(point[n] + _NUDGE * (base[n] - point[n])) for n in moving}
    return bool(np.isfinite(model.log_joint(nudged) + claim.log_density(nudged)))


def _declared_zero(claim: Claim, point: Point) -> bool:
    """Whether the point lies beyond the support that a distribution states for itself."""
    for factor in claim.factors:
        try:
            law = None if factor.plain else factor.law(point)
        except FAILURES:
            return False
        if isinstance(law, Entrywise):
            (low, high), value = law.ends(), factor.get(point)
            if ((value < low) | (value > high)).any():
                return True
    return False


def between(model: UserModel, start: Point, end: Point, fraction: float) -> Point:
    point = {name: start[name] + fraction * (end[name] - start[name]) for name in start}
    return {n: np.asarray(np.rint(v) if n in model.discrete else v) for n, v in point.items()}


def _first_zero(model: UserModel, claim: Claim, base: Point, point: Point) -> Point:
    fraction = edge(lambda t: claim.log_density(between(model, base, point, t)) > -np.inf, 36)
    return between(model, base, point, fraction)
