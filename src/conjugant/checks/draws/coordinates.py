"""Many draws in a model's unconstrained coordinates, and the density there."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from conjugant.core.arrays import Array, Points
from conjugant.core.base import Model
from conjugant.core.draws import Draws
from conjugant.core.errors import FAILURES
from conjugant.core.optimise import Mask, evenly_spaced

_CELLS_AT_ONCE = 250_000
"""Points times the numbers in each: intermediate values then stay in the processor's cache."""
_ROUNDED = 1e-3
"""A draw this near the support, relative to its size, may only have been written in few digits."""
_FARTHEST_NUDGE = 0.1
"""As a share of the way to the centre. A draw that is farther out is no rounded one."""
_INSPECTED = 20
"""Impossible draws that are evaluated one at a time, to find which variable rules them out."""
_QUARTILE_RANGE = 1.349
"""Of a standard normal."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A run's chains, end to end.

    Attributes:
        free: (draws, size). A draw that has rounded onto a bound is put at the median.
        heights: the log density with the Jacobian; -inf for those draws.
        signs: -1 for a coordinate that falls as its entry rises, as under an upper bound.
        outside: by variable, the share of the draws that the model rules out.
    """

    free: Array
    heights: Array
    labels: list[str]
    signs: Array
    outside: dict[str, float]

    @classmethod
    def of(cls, model: Model, draws: Draws) -> "Coordinates":
        points, slack = draws.points, _slack(draws)
        free, heights = locate_each(model, points, slack)
        lost = ~np.isfinite(heights)
        outside = _outside(model, points, lost, slack) if lost.any() else {}
        free[lost] = 0 if lost.all() else np.quantile(free[~lost], 0.5, axis=0, method="lower")
        signs = np.ones(len(model.owners))
        for name in model.transformed - model.constrained:
            own, values = model.owners == name, points[name].reshape(len(free), -1)
            together = (values - np.median(values, axis=0)) * (free[:, own] - free[:, own].mean(0))
            signs[own] = np.where(np.sign(together).sum(axis=0) < 0, -1, 1)
        return cls(free, heights, coordinate_labels(model), signs, outside)


def coordinate_labels(model: Model) -> list[str]:
    """The entry that each coordinate stands for. On a surface none stands for one."""
    labels = []
    for name in model.names:
        if name in model.constrained:
            labels += [f"coordinate {j + 1} of {name}" for j in range(sum(model.owners == name))]
        else:
            labels += [entry.label for entry in model.entries(name)]
    return labels


def log_density(model: Model, free: Array) -> Array:
    """The log joint with the Jacobian, at each row: -inf wherever it is not finite."""
    cells = len(model.owners) + sum(map(np.size, model.data.values()))
    step, heights = max(1, _CELLS_AT_ONCE // cells), np.empty(len(free))
    for start in range(0, len(free), step):
        points, log_jacobians = model.constrain_each(free[start : start + step])
        heights[start : start + step] = model.log_joint(points) + log_jacobians
    # An angle's coordinate goes round for ever, and one turn holds all of its probability.
    angles = free[:, np.isin(model.owners, list(model.circular))]
    return np.where(np.isfinite(heights) & (np.abs(angles) <= np.pi).all(axis=1), heights, -np.inf)


def locate_each(model: Model, points: Points, slack: float = _ROUNDED) -> tuple[Array, Array]:
    """The points' coordinates, which are NaN for a variable outside its support, and heights."""
    free = model.unconstrain_each(points)
    if model.constrained:
        back = model.constrain_each(np.nan_to_num(free, posinf=0, neginf=0))[0]
        finite = np.isfinite(free).all(axis=1)
        for name in model.constrained:
            given, again = (p[name].reshape(len(free), -1) for p in (points, back))
            off = np.abs(given - again).max(axis=1) > slack * np.abs(given).max(axis=1)
            free[np.ix_(off & finite, model.owners == name)] = np.nan
    heights, finite = np.full(len(free), -np.inf), np.isfinite(free).all(axis=1)
    heights[finite] = log_density(model, free[finite])
    return free, heights


def robust_scale(values: Array) -> tuple[Array, Array]:
    """Each column's median and spread: by its quartiles, or its sd if those are equal, or one."""
    low, centre, high = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    scale = np.where(high > low, (high - low) / _QUARTILE_RANGE, values.std(axis=0))
    return centre, np.where(scale > 0, scale, 1.0)


def squashed(z: Array) -> Array:
    """Near zero the same, and never beyond one, so that its mean is near normal under any tails."""
    return np.asarray(z / np.hypot(1, z))


def _slack(draws: Draws) -> float:
    """How far rounding may have moved a variable, relative to its size."""
    moved = draws.rounding.moved if draws.rounding else {}
    steps = [
        2 * np.abs(values - draws.values[name]).max(axis=(0, 1)).sum() / np.abs(values).max()
        for name, values in moved.items()
    ]
    return float(np.nanmax([_ROUNDED, *steps]).clip(max=_FARTHEST_NUDGE))


def _outside(model: Model, points: Points, lost: Mask, slack: float) -> dict[str, float]:
    """The variable that most often rules a draw out, and the share of the draws that are."""
    nudged = {name: values[lost] for name, values in points.items()}
    if not lost.all():
        # Rounding can put a draw on a bound or just past it. A step inwards undoes that.
        for name in set(model.names) - model.discrete:
            inner, values = points[name][~lost].mean(axis=0), nudged[name]
            gap = np.abs(inner - values)
            share = slack * np.abs(values) / np.where(gap > 0, gap, 1)
            nudged[name] = values + share.clip(slack, _FARTHEST_NUDGE) * (inner - values)
    free, heights = locate_each(model, nudged, slack)
    if not (rows := np.flatnonzero(~np.isfinite(heights))).size:
        return {}
    blamed = Counter(
        _culprit(model, {name: values[k, ...] for name, values in nudged.items()}, free[k])
        for k in evenly_spaced(rows, _INSPECTED)
    )
    return {blamed.most_common(1)[0][0]: len(rows) / len(lost)}


def _culprit(model: Model, point: dict[str, Array], free: Array) -> str:
    """The variable that is outside its own support, or else the term that forbids the point."""
    if not np.isfinite(free).all():
        return str(model.owners[np.isfinite(free).argmin()])
    try:
        broken = [not np.isfinite(term).all() for term in model.terms(point)]
    except FAILURES:
        broken = []
    names = [*model.names, *model.term_names[len(model.names) :]]
    return names[broken.index(True)] if any(broken) else "the model"
