"""The points that double precision cannot judge, where a side is -inf or NaN for lack of range.

Each excuse is one rule of `_Excuses`. An excused point may hide a true end of either support, so
the way to it is searched for one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conjugant.checks.exact.typical_set import suits_batches
from conjugant.core.arrays import EPS, Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES
from conjugant.core.optimise import edge, evenly_spaced
from conjugant.densities.distributions import COMPLEMENT, Independent
from conjugant.densities.factors import Density

UNDERFLOW = -690.0
"""The log of 1e-300. Below it, the log of a computed density is unreliable."""
LEAST_LOG = -746.0
"""No double has a lower logarithm: a lower log density is a sum, whose terms underflow singly."""
_LOW_TERM = -400.0
"""How low one such term may be at the peak, if it is itself the log of a product."""
FAR_TAIL = 20.0
"""A depth below the peak, in logs. Beyond it lies a billionth of a normal's mass."""
_TAIL = 7.0
"""The depth beyond which lie two draws of a normal in ten thousand."""
_NUDGE = 1e-11
"""The share of the way to the peak that clears a bound's rounding, yet crosses no visible mass."""
_MOST_PATHS = 8
"""Each search for an end of a support costs some forty evaluations."""
_FEW_DIGITS = 1e-6
"""A relative rounding this large is no ordinary arithmetic's: ten digits have cancelled."""
_JUST_INSIDE = 0.98
"""This share of the way to where a link rounds to one, its complement has only a few bits left."""
_ACROSS = (0.999, 1.001)
"""Shares of the way to an end: near enough to each other that little else changes between them."""

MODEL_OVERFLOWS = "the model overflows"
_MODEL_CANCELS = "the model loses its digits"
_CLAIM_UNDERFLOWS = "the claim underflows"


class Row(NamedTuple):
    """Both log densities at a point.

    Attributes:
        outside: no transform of the model reaches the point.
        at_limit: a transform reaches it only at infinity.
        coarseness: what `claimed` may have lost to probabilities near zero or one.
    """

    point: Point
    joint: float
    claimed: float
    outside: bool = False
    at_limit: bool = False
    coarseness: float = 0.0


def judgeable(
    model: Model, claim: Density, points: Sequence[Point]
) -> tuple[list[Row], Counter[str]]:
    """The rows that no rule excuses, and how many points each rule did excuse."""
    located: Iterable[tuple[float, Array]] = map(model.locate, points)
    if claim.given and points and suits_batches(model):
        # The search for values to condition on has already prepared the model for batches.
        joints, free = model.log_joint(each := model.stack(points)), model.unconstrain_each(each)
        located = zip(joints.tolist(), free, strict=True)
    rows = [_row(model, claim, *pair) for pair in zip(points, located, strict=True)]
    both = [row for row in rows if np.isfinite(row.joint + row.claimed) and not row.at_limit]
    base = max(both, key=lambda row: row.joint, default=Row({}, np.nan, np.nan))
    excuses = _Excuses(model, claim, base)
    named = [(excuses.first(row), row) for row in rows]
    kept = [row for name, row in named if not name]
    kept += excuses.claim_cut_off([row for name, row in named if name == _CLAIM_UNDERFLOWS])
    kept += excuses.model_cut_off([r for n, r in named if n in (MODEL_OVERFLOWS, _MODEL_CANCELS)])
    counts = Counter(name for name, _ in named if name)
    judged = [row for row in map(excuses.allow_for_odds, kept) if row]
    return judged, counts + Counter({"a probability rounds to 0 or 1": len(kept) - len(judged)})


def weighs_labels(model: Model, claim: Density) -> bool:
    """Whether the claim is a function of labels alone, which may work with probabilities."""
    return not claim.drawable and set(claim.names) <= set(model.label_counts)


def between(model: Model, start: Point, end: Point, fraction: float) -> Point:
    """The point this share of the way from `start` to `end`, with discrete variables rounded."""
    point = {name: start[name] + fraction * (end[name] - start[name]) for name in start}
    return {n: np.asarray(np.rint(v) if n in model.discrete else v) for n, v in point.items()}


def _row(
    model: Model, claim: Density, point: Point, located: tuple[float, Array] | None = None
) -> Row:
    joint, coordinates = located or model.locate(point)
    at_limit = bool(np.isinf(coordinates).any())
    claimed = np.nan if at_limit else claim.log_density(point)
    claimed = np.nan if claimed == np.inf else claimed
    if not joint > -np.inf and not claimed > -np.inf:
        # Where neither side has a density, NaN is only another way to say so.
        joint = claimed = -np.inf
    return Row(point, joint, claimed, bool(np.isnan(coordinates).any()), at_limit)


@dataclass(eq=False)
class _Excuses:
    """The rules that excuse a point.

    Attributes:
        base: the model's highest row of those that both sides allow. Paths start there.
        model_ends: a true end of the model's support has been found. That settles the verdict, so
            the costly searches stop.
    """

    model: Model
    claim: Density
    base: Row
    model_ends: bool = False

    def first(self, row: Row) -> str | None:
        """The name of the first rule that excuses the row."""
        rules = {
            "a pole or a limit of a transform": self._at_limit,
            MODEL_OVERFLOWS: self._model_overflows,
            _MODEL_CANCELS: self._model_cancels,
            _CLAIM_UNDERFLOWS: self._claim_underflows,
            "the claim overflows": self._claim_overflows,
            "a bound that only one side includes": self._on_bound,
        }
        return next((name for name, rule in rules.items() if rule(row)), None)

    def _at_limit(self, row: Row) -> bool:
        """The very end of a support has no mass, and conventions for its density differ."""
        return row.at_limit or row.joint == np.inf

    def _model_overflows(self, row: Row) -> bool:
        """Far out, a value in the model's graph has rounded to its limit, as a link does to one."""
        return self._model_fails_far_out(row) and self.model.overflows(row.point) > 0

    def _model_cancels(self, row: Row) -> bool:
        """The same has happened in a link that is written out, which shows only in its rounding."""
        if self.model_ends or not self._model_fails_far_out(row):
            return False
        self.model_ends = not self._loses_digits(row.point)
        return not self.model_ends

    def _claim_underflows(self, row: Row) -> bool:
        """The right density is too small for a double, and a claim may take its log last."""
        far = self.base.joint - row.joint > FAR_TAIL
        return far and self._right_claim(row.joint) < UNDERFLOW and self._claim_fails(row)

    def _claim_overflows(self, row: Row) -> bool:
        """A value that rounds to its limit in the model will do so in the claim's formula too."""
        depth, overflows = self.base.joint - row.joint, self.model.overflows
        if not (depth > _TAIL and self._claim_fails(row) and overflows(row.point)):
            return False
        # Nearer in, the formula must hold all the way out to where the value rounds.
        return depth > FAR_TAIL or bool(np.isnan(row.claimed) and overflows(self._claim_end(row)))

    def _on_bound(self, row: Row) -> bool:
        """The sides part here but not a nudge inwards, as `x > 0` and `x >= 0` do."""
        point, base = row.point, self.base.point
        if not base or (row.joint > -np.inf) == (row.claimed > -np.inf):
            return False
        moving = [name for name in self.claim.names if name not in self.model.discrete]
        point = point | {n: np.asarray(point[n] + _NUDGE * (base[n] - point[n])) for n in moving}
        return bool(np.isfinite(self.model.logp(point) + self.claim.log_density(point)))

    def allow_for_odds(self, row: Row) -> Row | None:
        """The row with its `coarseness`, or None if its odds are too long for a probability."""
        discrete = not self.model.discrete.isdisjoint(self.claim.names)
        if not discrete or not np.isfinite(row.joint) or np.isnan(row.claimed):
            return row
        depth = self.base.joint - row.joint
        unresolved = row.claimed == -np.inf and depth > -np.log(COMPLEMENT)
        if unresolved and weighs_labels(self.model, self.claim):
            # What a function has rounded cannot be seen, so its zero is no evidence either way.
            return row._replace(claimed=np.nan)
        # A probability that is known to within a factor of e still has a digit to test.
        if (lost := (highest := self.claim.highest(row.point)) - row.claimed) < 1:
            return row._replace(coarseness=2 * abs(lost))
        return None if self.base.claimed - depth <= highest else row

    def claim_cut_off(self, excused: list[Row]) -> Iterator[Row]:
        """Rows at which the claim ends before it could have underflowed.

        SciPy's univariate distributions need no search, since they state their supports.
        """
        zeros = [row for row in excused if row.claimed == -np.inf]
        if zeros and not all(
            not factor.plain and isinstance(factor.distribution(self.base.point), Independent)
            for factor in self.claim.factors
        ):
            for row in evenly_spaced(zeros, _MOST_PATHS):
                last = _row(self.model, self.claim, self._claim_end(row))
                representable = self._right_claim(last.joint) > UNDERFLOW
                if representable and not self.model.overflows(last.point):
                    yield last

    def model_cut_off(self, excused: list[Row]) -> list[Row]:
        """A row at a true end of the model's support, if one stands before an excused point."""
        overflows = self.model.overflows
        for row in [] if self.model_ends else evenly_spaced(excused, _MOST_PATHS):
            end = self._model_end(row.point)
            inside, outside = (self._towards(row.point, min(k * end, 1)) for k in _ACROSS)
            stray = self.model.logp(outside) == -np.inf
            stray = stray and np.isfinite(self.claim.log_density(outside))
            # Values that had rounded to their limits already are not what ends the density.
            stray = stray and overflows(outside) <= overflows(inside) < np.inf
            if stray and not self._loses_digits(outside):
                return [_row(self.model, self.claim, outside)]
        return []

    def _model_fails_far_out(self, row: Row) -> bool:
        far = FAR_TAIL < self.base.claimed - row.claimed < np.inf
        return far and not row.joint > -np.inf and not row.outside

    def _claim_fails(self, row: Row) -> bool:
        """Whether only the claim has no density, although no distribution's support ends here."""
        if not row.joint > -np.inf or np.isfinite(row.claimed):
            return False
        for factor in self.claim.factors:
            try:
                dist = None if factor.plain else factor.distribution(row.point)
                if isinstance(dist, Independent):
                    (low, high), value = dist.ends(), factor.get(row.point)
                    if ((value < low) | (value > high)).any():
                        return False
            except FAILURES:
                break
        return True

    def _right_claim(self, joint: float) -> float:
        """The log of the number that a right claim has to hold, where the log joint is this."""
        held = _LOW_TERM if self.base.claimed < LEAST_LOG else min(self.base.claimed, 0)
        return held + joint - self.base.joint

    def _loses_digits(self, point: Point) -> bool:
        """Whether the model's density is mostly rounding just before it ends, on the way here.

        A step inside a true end of the support, it is as exact as anywhere.
        """
        near = self._towards(point, _JUST_INSIDE * self._model_end(point))
        if not np.isfinite(joint := self.model.logp(near)):
            return False
        lost = self.model.rounding(near) / (1 + abs(joint))
        # Data far from zero round coarsely everywhere, the peak included.
        return EPS * lost > _FEW_DIGITS and _FEW_DIGITS * lost > self.model.rounding(
            self.base.point
        )

    def _towards(self, point: Point, fraction: float) -> Point:
        return between(self.model, self.base.point, point, fraction)

    def _model_end(self, point: Point) -> float:
        return edge(lambda t: self.model.logp(self._towards(point, t)) > -np.inf)

    def _claim_end(self, row: Row) -> Point:
        fraction = edge(lambda t: self.claim.log_density(self._towards(row.point, t)) > -np.inf)
        return self._towards(row.point, fraction)
