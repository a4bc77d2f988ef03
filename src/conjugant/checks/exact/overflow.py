"""Which points double precision can judge: a side may be -inf or NaN only for lack of range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conjugant.core.arrays import EPS, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES
from conjugant.core.optimise import edge, evenly_spaced
from conjugant.densities.distributions import COMPLEMENT, Independent
from conjugant.densities.factors import Density

UNDERFLOW = -690.0
"""Below this, a log density that was computed as the log of a density is unreliable."""
LEAST_LOG = -746.0
"""No double has a lower logarithm: a lower log density is a sum, whose terms underflow singly."""
_LOW_TERM = -400.0
"""How low one such term may be at the peak, if it is itself the log of a product."""
SATURATION = 20.0
_TAIL = 7.0
"""A formula may fail by rounding this far below the peak, where little of the mass lies."""
_NUDGE = 1e-11
_MOST_PATHS = 8
_FEW_DIGITS = 1e-6


class Row(NamedTuple):
    """Both log densities at a point.

    Attributes:
        outside: no transform of the model reaches the point.
        coarseness: what `claimed` may have lost to probabilities near zero or one.
    """

    point: Point
    joint: float
    claimed: float
    outside: bool = False
    coarseness: float = 0.0


def judgeable(model: Model, claim: Density, points: Sequence[Point]) -> list[Row]:
    """The rows of these points, less those that rounding excuses, and any fault that those hid."""
    rows = []
    for point in points:
        joint, free = model.locate(point)
        # On the very edge of a support, which has no mass, conventions differ.
        if not np.isinf(free).any() and joint != np.inf:
            claimed = claim.log_density(point)
            claimed = np.nan if claimed == np.inf else claimed
            rows.append(Row(point, joint, claimed, bool(np.isnan(free).any())))
    both = [row for row in rows if np.isfinite(row.joint) and np.isfinite(row.claimed)]
    base = max(both, key=lambda row: row.joint, default=Row({}, np.nan, np.nan))
    limits = _Limits(model, claim, base)
    return list(limits.allow_for_odds(limits.sift(rows)))


def weighs_labels(model: Model, claim: Density) -> bool:
    """Whether the claim is a function of labels alone, which may work with probabilities."""
    return not claim.drawable and set(claim.names) <= set(model.label_counts)


def between(model: Model, start: Point, end: Point, fraction: float) -> Point:
    point = {name: start[name] + fraction * (end[name] - start[name]) for name in start}
    return {n: np.asarray(np.rint(v) if n in model.discrete else v) for n, v in point.items()}


@dataclass(frozen=True, eq=False)
class _Limits:
    """`base` is the model's highest row of those that both sides allow. Paths start there."""

    model: Model
    claim: Density
    base: Row

    def sift(self, rows: list[Row]) -> list[Row]:
        kept, sunk, beyond, walled = [], [], [], False
        for row in rows:
            point, joint, claimed = row[:3]
            if not joint > -np.inf and not claimed > -np.inf:
                row = Row(point, -np.inf, -np.inf)
            elif not joint > -np.inf:
                if not row.outside and self.base.claimed - claimed > SATURATION:
                    # One true wall settles the verdict, so the costly search ends with it.
                    if self.model.overflows(point) > 0 or (not walled and self._fades(point)):
                        beyond.append(point)
                        continue
                    walled = True
            elif not np.isfinite(claimed) and not self._declared_zero(point):
                if self._expected(joint) < UNDERFLOW and self.base.joint - joint > SATURATION:
                    sunk += [point] if claimed == -np.inf else []
                    continue
                if self._claim_saturates(row):
                    continue
            if not self._on_edge(row):
                kept.append(row)
        return [*kept, *self._cut_off(sunk), *self._wall([] if walled else beyond)]

    def allow_for_odds(self, rows: list[Row]) -> Iterator[Row]:
        """Without the rows whose odds both sides put beyond what a probability can resolve."""
        discrete = not self.model.discrete.isdisjoint(self.claim.names)
        for row in rows:
            depth = self.base.joint - row.joint
            if not discrete or not np.isfinite(row.joint) or np.isnan(row.claimed):
                yield row
            elif (
                row.claimed == -np.inf
                and depth > -np.log(COMPLEMENT)
                and weighs_labels(self.model, self.claim)
            ):
                # What a function has rounded cannot be seen, so its zero is no evidence either way.
                yield row._replace(claimed=np.nan)
            elif (lost := (highest := self.claim.highest(row.point)) - row.claimed) < 1:
                yield row._replace(coarseness=2 * abs(lost))
            elif not self.base.claimed - depth <= highest:
                yield row

    def _expected(self, joint: float) -> float:
        """The log of the number that a right claim has to hold, where the log joint is this."""
        held = _LOW_TERM if self.base.claimed < LEAST_LOG else min(self.base.claimed, 0)
        return held + joint - self.base.joint

    def _claim_saturates(self, row: Row) -> bool:
        depth, saturates = self.base.joint - row.joint, self.model.overflows
        if depth > SATURATION:
            return saturates(row.point) > 0
        # The formula must hold all the way out to where a value rounds to its limit.
        in_tail = np.isnan(row.claimed) and depth > _TAIL and saturates(row.point)
        return bool(in_tail and saturates(self._claim_ends(row.point)))

    def _cut_off(self, sunk: list[Point]) -> Iterator[Row]:
        """A function that underflows is zero only from about -745 on. A cut one ends sooner."""
        for point in [] if self.claim.drawable else sunk[:: max(1, len(sunk) // _MOST_PATHS)]:
            last = self._row(self._claim_ends(point))
            if self._expected(last.joint) > UNDERFLOW and not self.model.overflows(last.point):
                yield last

    def _wall(self, beyond: list[Point]) -> list[Row]:
        """A true end of the model may stand between the bulk and a point that rounding excuses."""
        saturated = self.model.overflows
        for point in evenly_spaced(beyond, _MOST_PATHS):
            end = self._model_ends(point)
            inside, outside = (self._towards(point, min(k * end, 1)) for k in (0.999, 1.001))
            last = self._row(outside)
            # Values that had rounded to their limits already are not what ends the density.
            stray = last.joint == -np.inf and np.isfinite(last.claimed)
            stray = stray and saturated(outside) <= saturated(inside) < np.inf
            if stray and not self._fades(outside):
                return [last]
        return []

    def _fades(self, point: Point) -> bool:
        """Whether the model's density has lost its digits well before it ends, on the way here.

        So it is when a link rounds to one, however it is written. A step inside a true end of the
        support, the density is as exact as anywhere.
        """
        near = self._towards(point, 0.98 * self._model_ends(point))
        if not np.isfinite(joint := self.model.logp(near)):
            return False
        lost = self.model.rounding(near) / (1 + abs(joint))
        return EPS * lost > _FEW_DIGITS and lost > 1e6 * self.model.rounding(self.base.point)

    def _on_edge(self, row: Row) -> bool:
        """Whether the sides part here but not a nudge inwards, as `x > 0` and `x >= 0` do."""
        point, base = row.point, self.base.point
        if not base or (row.joint > -np.inf) == (row.claimed > -np.inf):
            return False
        moving = [name for name in self.claim.names if name not in self.model.discrete]
        moved = {n: np.asarray(point[n] + _NUDGE * (base[n] - point[n])) for n in moving}
        nudged = self._row(point | moved)
        return bool(np.isfinite(nudged.joint + nudged.claimed))

    def _declared_zero(self, point: Point) -> bool:
        """Whether the point lies beyond the support that a distribution states for itself."""
        for factor in self.claim.factors:
            try:
                if not factor.plain and isinstance(dist := factor.distribution(point), Independent):
                    (low, high), value = dist.ends(), factor.get(point)
                    if ((value < low) | (value > high)).any():
                        return True
            except FAILURES:
                return False
        return False

    def _row(self, point: Point) -> Row:
        return Row(point, self.model.logp(point), self.claim.log_density(point))

    def _towards(self, point: Point, fraction: float) -> Point:
        return between(self.model, self.base.point, point, fraction)

    def _model_ends(self, point: Point) -> float:
        return edge(lambda t: self.model.logp(self._towards(point, t)) > -np.inf, 40)

    def _claim_ends(self, point: Point) -> Point:
        fraction = edge(lambda t: self.claim.log_density(self._towards(point, t)) > -np.inf, 36)
        return self._towards(point, fraction)
