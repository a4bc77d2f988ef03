"""A claimed gradient and Hessian of the log joint, in the variables as declared."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.exact.differences import along, quadratic_form
from conjugant.checks.exact.typical_set import own_points, typical_coordinates
from conjugant.checks.expectation import Block, as_row, log_joints
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.reading import for_all_data
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError, cause_of
from conjugant.core.records import Check, Finding, Status, number
from conjugant.densities.factors import Factor, listed
from conjugant.densities.parsing import by_name, require_free
from conjugant.diagnosis.derivatives import explain
from conjugant.diagnosis.wording import finding, shown

_RADII = (1, 1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 16)
"""How far each test point lies from a typical one, in widths: a slip may hide near the mode."""
_PRIOR_POINTS = 4
"""These reach other regimes, such as a Huber loss's straight part."""
_LONGEST_BOUNDED, _FARTHEST_BOUNDED = 0.3, 3.0
"""In logs, for a bounded variable: a step of the differences, and the way to a test point."""
_ALGEBRA = 1e-8
"""The share of a derivative that rounding in the user's formula may cost: half the digits."""
_COARSEST = 1e-3
"""Differences that cannot see this relative error at any point support no verdict."""
_DIRECTIONS = 4000
"""A budget for the Hessian, so that a large one is tested at fewer points, and at three or more."""
MOST_CURVED = 200
"""Entries. A Hessian of this size takes a million values of the log joint at each point."""


@dataclass(frozen=True)
class Derivatives(Claim):
    """The gradient and the Hessian of the log joint, with no Jacobian.

    Each is a function that takes variables by name, and is the derivative by all that it takes, in
    that order. For the derivative by only some, give a dict from a name, or a tuple of names, to
    such a function. A gradient's function may also return a dict by name.
    """

    gradient: Any = None
    hessian: Any = None

    def check(self, context: Context) -> Outcome:
        if self.gradient is None and self.hessian is None:
            raise InputError("Derivatives needs a gradient, a hessian or both.")
        return for_all_data(context, vars(self), self._check)

    def _check(self, context: Context) -> Outcome:
        model = context.model
        places = list(_places(model, context.rng))
        judged = [
            _judge(model, derivative, places)
            for order, claim in enumerate((self.gradient, self.hessian), start=1)
            for derivative in (() if claim is None else _read(claim, order, model, places[0][0]))
        ]
        checks = [check for check, _ in judged]
        findings = [fault for _, faults in judged for fault in faults]
        said = " ".join(check.summary for check in checks)
        return Outcome(
            sorted(checks, key=lambda c: c.status != Status.FAIL), findings, statement=said
        )


@dataclass(frozen=True)
class _Derivative:
    order: int
    names: list[str]
    function: Callable[[Point], Any]

    @property
    def kind(self) -> str:
        return ("gradient", "Hessian")[self.order - 1]

    def at(self, point: Point) -> Array:
        """As a vector or a square matrix."""
        value, size = self.function(point), sum(point[name].size for name in self.names)
        if self.order == 1 and isinstance(value, Mapping | tuple | list):
            parts = [value[n] for n in self.names] if isinstance(value, Mapping) else value
            value = np.concatenate(parts, axis=None)
        value = np.asarray(value)
        if value.dtype.kind not in "fiu" or value.size != size**self.order:
            raise InputError(
                f"The {self.kind} by {listed(self.names)} must be numbers of shape "
                f"{(size,) * self.order}, not {value.dtype} of shape {value.shape}: for one by "
                f"only some variables, give a dict such as {{{self.names[0]!r}: function}}."
            )
        return value.astype(np.float64).reshape((size,) * self.order)


def _read(claim: Any, order: int, model: Model, point: Point) -> Iterator[_Derivative]:
    who = ("The gradient", "The Hessian")[order - 1]
    for key, source in claim.items() if isinstance(claim, Mapping) and claim else [((), claim)]:
        if not callable(source):
            raise InputError(f"{who} must be a function, not {type(source).__name__}.")
        function, taken = by_name(source, model, who, model.names)
        try:
            value = function(point)
        except InputError:
            raise
        except FAILURES as error:
            raise InputError(f"{who} cannot be evaluated ({cause_of(error)}).") from error
        names = list(key) if isinstance(key, tuple) else [key]
        names = names or (list(value) if order == 1 and isinstance(value, Mapping) else [])
        names = names or [name for name in taken or model.names if name not in model.discrete]
        for name in names or model.names:
            require_free(name, model, who)
            if name in model.discrete:
                raise InputError(f"{who} is by {name}, which is discrete and has no derivative.")
        if order == 2 and sum(map(model.size, names)) > MOST_CURVED:
            raise InputError(f"{who} can be checked for at most {MOST_CURVED} entries at once.")
        yield _Derivative(order, names, function)


def _places(model: Model, rng: np.random.Generator) -> Iterator[tuple[Point, Array]]:
    """Points that the model allows, each with its unconstrained coordinates' widths."""
    own = own_points(model, rng)
    centre, widths = typical_coordinates(model, own, rng)
    bounded = np.isin(model.owners, list(model.transformed))
    drawn = [model.unconstrain(point) for point in own[1 : 1 + _PRIOR_POINTS]]
    # Whole numbers stay or come from the prior, since a jitter takes labels out of their range.
    moves = [radius * widths * ~model.whole * rng.normal(size=len(centre)) for radius in _RADII]
    for move in [0 * centre, *moves, *(free - centre for free in drawn)]:
        move = np.where(bounded, np.clip(move, -_FARTHEST_BOUNDED, _FARTHEST_BOUNDED), move)
        if np.isfinite(move).all() and np.isfinite(
            model.logp(point := model.constrain(centre + move)[0])
        ):
            yield point, np.where(bounded, np.minimum(widths, _LONGEST_BOUNDED), widths)


def _moves(model: Model, block: Block, point: Point, widths: Array) -> Array:
    """A step for each coordinate. They keep a simplex's sum and a matrix's symmetry."""
    free, moves = (
        model.unconstrain(point),
        np.zeros((len(block.coordinates), len(as_row(model, point)))),
    )
    start = as_row(model, model.constrain(free)[0])
    for move, k in zip(moves, block.coordinates, strict=True):
        moved = model.constrain(free + widths[k] * (np.arange(len(free)) == k))[0]
        move[block.columns] = (as_row(model, moved) - start)[block.columns]
    return moves


@dataclass(frozen=True, eq=False)
class _Trial:
    """Both derivatives at one point, along `moves`, and what may lie between them by rounding."""

    point: Point
    moves: Array
    claimed: Array
    right: Array
    allowed: Array

    @property
    def excess(self) -> Array:
        return np.asarray(np.abs(self.claimed - self.right) / self.allowed)

    @property
    def resolution(self) -> float:
        """Relative to the derivative, or to the log joint's change over a width, which is one."""
        return float(self.allowed.max() / (1 + np.abs(self.right).max()))


def _trial(model: Model, derivative: _Derivative, point: Point, widths: Array) -> _Trial:
    block, order = Block.of(model, derivative.names), derivative.order
    moves, size = _moves(model, block, point, widths), model.rounding(point)
    differences = (along, quadratic_form)[order - 1]
    right = differences(partial(log_joints, model), as_row(model, point), moves, size)[order - 1]
    try:
        claimed = derivative.at(point)
    except InputError:
        raise
    except FAILURES:
        claimed = np.full((len(block.columns),) * order, np.nan)
    axes, scale = moves[:, block.columns], np.abs(claimed)
    for _ in range(order):
        claimed, scale = (axes @ claimed).T, (np.abs(axes) @ scale).T
    lost = 4 * model.precision * model.rounding(point, expanded=True)
    return _Trial(point, moves, claimed, right.value, right.error + _ALGEBRA * (1 + scale) + lost)


def _judge(
    model: Model, derivative: _Derivative, places: list[tuple[Point, Array]]
) -> tuple[Check, list[Finding]]:
    kind, size = derivative.kind, sum(map(model.size, derivative.names))
    subject = f"The {kind} by {listed(derivative.names)}"
    count = max(3, 2 * _DIRECTIONS // size**derivative.order)
    chosen = places if count >= len(places) else places[:: len(places) // count][:count]
    tried = [_trial(model, derivative, *place) for place in chosen]
    # A right formula may overflow in a saturated tail, so only most points must give a number.
    trials = [trial for trial in tried if np.isfinite(trial.claimed).all()]
    failed = [trial for trial in trials if trial.excess.max() > 1]
    sharp = sorted(trial.resolution for trial in trials if trial.resolution < _COARSEST)
    figures = {"points": number(len(trials)), "failed": number(len(failed))}
    if failed:
        fault = _describe(model, derivative, failed[0])
        # One point may lie within the shortest step of a kink.
        if len(failed) > 1 or failed[0].excess.max() > 1 / _COARSEST:
            summary = f"{subject} is off at {len(failed)} of {len(trials)} points."
            return Check(kind, Status.FAIL, summary, figures), [fault]
        summary = f"{fault.text} That is at one point only, and may be a kink or rounding."
    elif 2 * len(trials) <= len(tried):
        summary = f"{subject} is not finite at {len(tried) - len(trials)} of {len(tried)} points."
    elif 2 * len(sharp) <= len(trials):
        summary = f"{subject} cannot be judged: differences of the log joint are too coarse here."
    else:
        figures["resolution"] = resolution = sharp[len(sharp) // 2]
        summary = (
            f"{subject} is right at {len(sharp)} points, to about {resolution:.0e} of its size."
        )
        return Check(kind, Status.PASS, summary, figures), []
    return Check(kind, Status.INCONCLUSIVE, summary, figures), []


def _describe(model: Model, derivative: _Derivative, trial: _Trial) -> Finding:
    columns = Block.of(model, derivative.names).columns
    gaps = np.where(trial.excess > 1, np.abs(trial.claimed - trial.right), 0)
    worst, axes = np.unravel_index(gaps.argmax(), gaps.shape), trial.moves[:, columns]
    entries = [
        Factor.over(model, derivative.names).entries[np.abs(axes[k]).argmax()] for k in worst
    ]
    unit = np.prod([axes[k, np.abs(axes[k]).argmax()] for k in worst])
    should, given = shown(trial.right[worst] / unit, trial.claimed[worst] / unit)
    where = listed(dict.fromkeys(entry.label for entry in entries))
    by = "along a move of" if any(e.variable in model.constrained for e in entries) else "by"
    place = listed([f"{name} = {shown(trial.point[name])[0]}" for name in model.names[:3]])
    text = f"At {place}, the {derivative.kind} {by} {where} should be {should}, not {given}."
    # Two mixtures of the worst directions, since a slip must explain more than one number.
    mixtures = np.zeros((2, len(axes)))
    mixtures[:, [worst[-1] - 1, worst[-1], worst[0]]] = [[0.1, 0.3, 0.4], [0.5, -0.2, 0.3]]
    mixtures = mixtures[: len(axes)]
    claimed = mixtures @ trial.claimed
    claimed = claimed if derivative.order == 1 else (claimed * mixtures).sum(axis=1)
    row = as_row(model, trial.point)
    cause = explain(model, row, mixtures @ trial.moves, claimed, derivative.order)
    aspect = "location" if derivative.order == 1 else "scale"
    size = float((trial.claimed - trial.right)[worst] / unit)
    return finding(entries[0].variable, aspect, size, f"{text} {cause}".rstrip())  # type: ignore[arg-type]
