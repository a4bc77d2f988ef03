"""The log joint averaged over some variables, as a model of the others.

A point of the whole model is here one row: its variables' entries, end to end.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from conjugant.checks.exact.identity import rounding_bound
from conjugant.core.arrays import EPS, Array, Point, Points, as_columns
from conjugant.core.base import Model
from conjugant.core.variables import Variable
from conjugant.densities.batching import each_point

PROBES = 256
"""How many rows `compress` may ask for. A rule that needs more nodes than this is left whole."""
_FIRST_PROBES, _SPARE_PROBES = 8, 3
"""The rank is taken as found once this many probes have added nothing to it."""
_NEGLIGIBLE = 1e-13
"""A node this light may have rounded onto the end of a support, and adds nothing to a sum."""
_TESTS = 4
"""Probes at which two rules must agree, besides those that the first was compressed on."""
AGREEMENT = 100
"""In rounding bounds, which signed weights and quantile functions multiply."""
_FEWEST_BATCHED = 30
"""With fewer points, preparing the model for a batch takes longer than the points do."""
_CELLS_AT_ONCE = 1_000_000
"""Rows times their length or the data's: each intermediate value then takes about 8 MB."""


def as_row(model: Model, point: Point) -> Array:
    return np.concatenate([point[name] for name in model.names], axis=None)


def as_points(model: Model, rows: Array) -> Point:
    """The reverse of `as_row`, for one row or for many."""
    parts = np.split(rows, np.cumsum([model.size(name) for name in model.names])[:-1], axis=-1)
    pairs = zip(model.names, parts, strict=True)
    return {name: part.reshape((*rows.shape[:-1], *model.shapes[name])) for name, part in pairs}


def log_joints(model: Model, rows: Array) -> Array:
    widest = max([rows.shape[1], *(values.size for values in model.data.values())])
    step = max(1, _CELLS_AT_ONCE // widest)
    chunks = (rows[i : i + step] for i in range(0, len(rows), step))
    return np.concatenate([model.log_joint(as_points(model, chunk)) for chunk in chunks])


@dataclass(frozen=True, eq=False)
class Block:
    """Some of a model's variables, or a part of one under a name of its own.

    Attributes:
        columns, coordinates: its places in a row, and among the unconstrained coordinates.
        owners: the model's variable that each of `variables` is, or is a part of.
    """

    variables: Sequence[Variable]
    columns: NDArray[np.intp]
    coordinates: NDArray[np.intp]
    owners: Sequence[str]

    @classmethod
    def of(cls, model: Model, names: Sequence[str]) -> Self:
        entries = np.repeat(model.names, [model.size(name) for name in model.names])
        columns, coordinates = (
            np.concatenate([np.flatnonzero(owners == name) for name in names])
            for owners in (entries, model.owners)
        )
        return cls(
            [model.variables[model.names.index(n)] for n in names], columns, coordinates, names
        )

    def parts(self, labels: Sequence[str], shape: tuple[int, ...]) -> list["Block"]:
        """A lone variable cut into equal parts of this shape."""
        columns, free = (np.split(a, len(labels)) for a in (self.columns, self.coordinates))
        part = replace(self.variables[0], shape=shape, dims=(), dimension=len(free[0]))
        places = zip(labels, columns, free, strict=True)
        return [Block([replace(part, name=n)], c, f, self.owners) for n, c, f in places]


@dataclass(frozen=True, eq=False)
class Rule:
    """Weighted values of some `columns`, whose sum stands for an expectation over them.

    Attributes:
        weights: (nodes, replicates). An exact rule has one replicate, and a sampled one several.
    """

    columns: NDArray[np.intp]
    nodes: Array
    weights: Array

    def __mul__(self, other: "Rule") -> "Rule":
        """The rule for both, if they are independent."""
        mine, its = np.indices((len(self.nodes), len(other.nodes))).reshape(2, -1)
        nodes = np.c_[self.nodes[mine], other.nodes[its]]
        weights = self.weights[mine] * other.weights[its]
        return Rule(np.r_[self.columns, other.columns], nodes, weights)

    def only(self, kept: NDArray[np.intp] | NDArray[np.bool_]) -> "Rule":
        return Rule(self.columns, self.nodes[kept], self.weights[kept])

    def around(self, row: Array) -> Array:
        """The row with each node in its place."""
        rows = np.tile(row, (len(self.nodes), 1))
        rows[:, self.columns] = self.nodes
        return rows

    def heights(self, model: Model, rows: Array) -> Array:
        """The log joint, (rows, nodes)."""
        groups = math.ceil(rows.size * len(self.nodes) / _CELLS_AT_ONCE)
        parts = np.array_split(rows, min(groups, len(rows)))
        found = [log_joints(model, np.concatenate([*map(self.around, part)])) for part in parts]
        return np.concatenate(found).reshape(len(rows), -1)

    def total(self, heights: Array) -> Array:
        """The weighted sums, (..., replicates), which are -inf if a node that counts is."""
        lost = ~np.isfinite(heights)
        sums = np.where(lost, 0, heights) @ self.weights
        counts = np.abs(self.weights).max(axis=1) > _NEGLIGIBLE
        return np.asarray(sums + np.where(lost & counts, heights, 0).sum(axis=-1, keepdims=True))


NOTHING = Rule(np.zeros(0, dtype=np.intp), np.zeros((1, 0)), np.ones((1, 1)))
"""The expectation over no variable."""


def compress(model: Model, rule: Rule, probes: Array) -> Rule:
    """A few of the nodes, weighted to give the same expectation of this model's log joint.

    As the other variables range over `probes`, the log joints of a conjugate model span only as
    many functions as it has sufficient statistics. A pivoted QR finds a node for each.
    """
    size = float(np.nan_to_num(model.rounding(as_points(model, probes[0])), posinf=0))
    heights = np.zeros((0, len(rule.nodes)))
    while len(rule.nodes) > 2 and len(heights) < len(probes):
        more = probes[len(heights) : max(_FIRST_PROBES, 2 * len(heights))]
        heights = np.vstack([heights, rule.heights(model, more)])
        if not np.isfinite(rule.total(heights)).all():
            break
        counted = np.isfinite(heights).all(axis=0) & rule.weights.any(axis=1)
        rule, heights = rule.only(counted), heights[:, counted]
        scale = np.sqrt(np.abs(rule.weights).mean(axis=1))
        anchor = int(scale.argmax())
        triangle, order = linalg.qr(
            (heights - heights[:, [anchor]]) * scale, mode="r", pivoting=True
        )
        noise = (
            8 * EPS * np.sqrt(len(heights)) * max(size * scale.max(), np.abs(heights * scale).max())
        )
        rank = int((np.abs(triangle.diagonal()) > noise).sum())
        if rank >= len(rule.nodes) - 1:
            break
        if rank <= len(heights) - _SPARE_PROBES:
            sums = triangle[:rank] @ (rule.weights / scale[:, None])[order]
            weights = (
                linalg.solve_triangular(triangle[:rank, :rank], sums) * scale[order[:rank], None]
            )
            nodes = rule.nodes[np.r_[anchor, order[:rank]]]
            return Rule(rule.columns, nodes, np.vstack([1 - weights.sum(axis=0), weights]))
    return rule


def confirmed(
    model: Model, first: Rule, second: Rule, probes: Array, rounding: float
) -> tuple[Rule, float] | None:
    """The first rule compressed, and its distance from the second, if that is only rounding."""
    if len(probes) <= _TESTS:
        return None
    short = compress(model, first, probes[:-_TESTS])
    found = [rule.total(rule.heights(model, probes[-_TESTS:])) for rule in (short, second)]
    error = float(np.abs(found[0] - found[1]).max())
    room = AGREEMENT * (rounding + rounding_bound(np.abs(found).max()))
    return (short, error) if error <= room * np.abs(second.weights).sum() < np.inf else None


def product(model: Model, rules: Iterable[Rule], probes: Array) -> Rule:
    """One rule for independent blocks, compressed as each joins so that it stays small."""
    whole = NOTHING
    for rule in rules:
        whole = whole * rule
        if len(whole.nodes) > _FIRST_PROBES:
            whole = compress(model, whole, probes)
    return whole


class Expected(Model):
    """E[log joint] over a rule, as a function of one block. `centre` is a typical row."""

    def __init__(self, model: Model, block: Block, rule: Rule, centre: Array) -> None:
        self._model, self._block, self._rule, self._centre = model, block, rule, centre
        self._free = np.nan_to_num(model.unconstrain(as_points(model, centre)))
        self._known: dict[bytes, tuple[Array, Array]] = {}
        self.variables, self.coords = block.variables, model.coords
        self.precision, self.data = model.precision, model.data
        # A diagnosis looks among all the model's sizes for the one that a slip has brought in.
        self.shapes = model.shapes | {variable.name: variable.shape for variable in self.variables}
        self.start = self._own(centre)
        own = [model.names.index(name) for name in block.owners]
        priors, every = range(len(model.names)), range(len(model.term_names))
        order = [*own, *every[len(priors) :], *(k for k in priors if k not in own)]
        self._order = order if every else []
        self.term_names = [model.term_names[k] for k in self._order]

    def rows_at(self, coordinates: Array) -> Array:
        """The typical row with the block at each of these unconstrained coordinates."""
        free, rows = (np.tile(row, (len(coordinates), 1)) for row in (self._free, self._centre))
        free[:, self._block.coordinates] = coordinates
        points, columns = self._model.constrain_each(free)[0], self._block.columns
        rows[:, columns] = as_columns(points[name] for name in self._model.names)[:, columns]
        return rows

    def average(self, rows: Array) -> Array:
        """`replicates` for rows whose labels all exist."""
        return self._rule.total(self._rule.heights(self._model, rows))

    def replicates(self, points: Sequence[Point]) -> Array:
        """The expectation by each replicate of the rule, (points, replicates)."""
        rows = {row.tobytes(): row for row in map(self._row, points)}
        new, allowed = [key for key in rows if key not in self._known], {}
        for key, (height, free) in zip(new, self._located([rows[k] for k in new]), strict=True):
            self._known[key] = np.full(self._rule.weights.shape[1], height), free
            # One label that indexes nothing would stop the whole batch.
            if np.isfinite(height):
                allowed[key] = rows[key]
        if allowed:
            sums = self.average(np.array([*allowed.values()]))
            for key, found in zip(allowed, sums, strict=True):
                self._known[key][0][:] = found
        return np.array([self._known[self._row(point).tobytes()][0] for point in points])

    def log_joint(self, points: Points) -> Array:
        return np.asarray(self.replicates(each_point(points)).mean(axis=1))

    def unconstrain(self, point: Point) -> Array:
        self.replicates([point])
        return self._known[self._row(point).tobytes()][1][self._block.coordinates]

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        """The log Jacobian is off by a constant, which is that of the other variables."""
        free = self._free.copy()
        free[self._block.coordinates] = coordinates
        point, log_jacobian = self._model.constrain(free)
        return self._own(as_row(self._model, point)), log_jacobian

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        size = self._model.rounding(as_points(self._model, self._row(point)), expanded=expanded)
        return float(np.abs(self._rule.weights.mean(axis=1)).sum() * size)

    def overflows(self, point: Point) -> float:
        return self._model.overflows(as_points(self._model, self._row(point)))

    def terms(self, point: Point) -> list[Array]:
        rows, weights = self._rule.around(self._row(point)), self._rule.weights.mean(axis=1)
        terms = [self._model.terms(as_points(self._model, row)) for row in rows]
        return [np.tensordot(weights, [each[k] for each in terms], 1) for k in self._order]

    def _located(self, rows: list[Array]) -> list[tuple[float, Array]]:
        """The whole model's `locate` of each row. A batch serves for those that it allows."""
        model, heights = self._model, np.full(len(rows), np.nan)
        if len(rows) > _FEWEST_BATCHED:
            free = model.unconstrain_each(as_points(model, np.array(rows)))
            heights = np.where(
                np.isnan(free).any(axis=1), np.nan, log_joints(model, np.array(rows))
            )
        return [
            (height, free[k]) if np.isfinite(height) else model.locate(as_points(model, rows[k]))
            for k, height in enumerate(heights)
        ]

    def _row(self, point: Point) -> Array:
        row = self._centre.copy()
        row[self._block.columns] = as_row(self, point)
        return row

    def _own(self, row: Array) -> Point:
        return as_points(self, row[self._block.columns])
