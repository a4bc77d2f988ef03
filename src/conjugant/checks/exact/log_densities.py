"""The model's and the claim's log densities, wherever double precision can hold both."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from conjugant.checks.exact.condition_number import ConditionNumber, condition_number
from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.exact.overflow import (
    FAR_TAIL,
    LEAST_LOG,
    MODEL_OVERFLOWS,
    UNDERFLOW,
    judgeable,
)
from conjugant.checks.exact.points import Group
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.optimise import Mask
from conjugant.densities.factors import Density
from conjugant.densities.parameters import describe_failure


@dataclass(frozen=True, eq=False)
class LogDensities:
    """Both log densities at every point that double precision can judge.

    Attributes:
        groups: for each point, a label for what it is conditioned on.
        typical: the points that are not far out.
        coarseness: what the claim's may have lost to probabilities near zero or one.
        excused: how many points each rule of `overflow` left out, by the rule's name.
    """

    model: Model
    claim: Density
    points: list[Point]
    groups: Array
    typical: Mask
    joint: Array
    claimed: Array
    coarseness: Array
    excused: dict[str, int]
    _condition_numbers: dict[int, ConditionNumber] = field(default_factory=dict, init=False)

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
        coarse = (self.claimed < UNDERFLOW) & (self.depth > FAR_TAIL)
        for i in np.flatnonzero(coarse):
            coarse[i] = self._may_underflow(int(i))
        return np.asarray(rounding_bound(self.joint, self.claimed) + coarse + self.coarseness)

    def _may_underflow(self, i: int) -> bool:
        """Whether one term is low enough to underflow, and not only the sum of many."""
        if not self.claim.drawable:
            return bool(self.claimed[i] > LEAST_LOG or not self.typical[i])
        point = self.points[i]
        parts = (
            factor.distribution(point).density_of(factor.get(point))
            for factor in self.claim.factors
        )
        return not self.typical[i] and any(part.min() < UNDERFLOW for part in parts)

    @cached_property
    def peaks(self) -> list[int]:
        """The anchor of each group."""
        return [int(i) for i in np.unique(self.anchors[self.finite])]

    @cached_property
    def bases(self) -> list[Point]:
        return [self.points[i] for i in self.peaks]

    def without_rounded_zeros(self) -> "LogDensities":
        """These, less the points at which the model is zero and a value in it overflows."""
        kept = np.ones(len(self.points), dtype=bool)
        for i in np.flatnonzero((self.joint == -np.inf) & np.isfinite(self.claimed)):
            kept[i] = not self.model.overflows(self.points[i])
        if kept.all() or not self.finite.any():
            return self
        excused = dict(Counter(self.excused) + Counter({MODEL_OVERFLOWS: int((~kept).sum())}))
        return replace(self.take(kept), excused=excused)

    def take(self, kept: Mask) -> "LogDensities":
        columns = ("groups", "typical", "joint", "claimed", "coarseness")
        rest = {name: getattr(self, name)[kept] for name in columns}
        return replace(self, points=list(compress(self.points, kept)), **rest)

    def condition_number(self, i: int) -> ConditionNumber:
        """The condition number, given what point `i` is conditioned on."""
        if (anchor := int(self.anchors[i])) not in self._condition_numbers:
            base = self.points[anchor]
            self._condition_numbers[anchor] = condition_number(self.model, self.claim.names, base)
        return self._condition_numbers[anchor]


def evaluate(model: Model, claim: Density, groups: list[Group]) -> LogDensities:
    """Both log densities at the groups' points."""
    rows, labels, typical, excused = [], [], [], Counter[str]()
    for label, group in enumerate(groups):
        judged, counts = judgeable(model, claim, group.points)
        excused += counts
        for row in judged:
            rows.append(row)
            labels.append(label)
            typical.append(any(row.point is point for point in group.points[: group.typical]))
    if not (allowed := [row for row in rows if np.isfinite(row.joint)]):
        raise InputError(
            "The model's log density is not finite at any point tried: look for NaN in its data."
        )
    if all(np.isnan(row.claimed) for row in allowed):
        _explain_refusal(claim, allowed[0].point)
    joint, claimed, coarseness = np.array([(r.joint, r.claimed, r.coarseness) for r in rows]).T
    columns = np.array(labels), np.array(typical), joint, claimed, coarseness
    return LogDensities(model, claim, [row.point for row in rows], *columns, dict(excused))


def _explain_refusal(claim: Density, point: Point) -> None:
    for factor in claim.factors:
        try:
            factor.log_density(point)
        except FAILURES as error:
            raise InputError(describe_failure(factor, point, error)) from error
