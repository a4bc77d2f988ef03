"""The points at which a claim is tested: from the claim, from far beyond it, and from the model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from conjugant.checks.exact.condition_number import NEARLY_SINGULAR, condition_number
from conjugant.checks.exact.typical_set import conditioning_values, own_points, typical_coordinates
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.optimise import evenly_spaced
from conjugant.densities.distributions import Independent
from conjugant.densities.factors import Density, Factor
from conjugant.densities.parameters import at, describe_failure, describe_invalid

_BULK = 12
"""Typical points: enough to estimate each entry's spread to about a fifth."""
_MORE_DRAWS, _MORE_PRIOR_DRAWS, _SCAN = 128, 64, 120
"""These look for faults that are confined to a small region."""
_SCAN_SDS = 12.0
"""With `_SCAN` steps, one number is tested every fifth of an sd, out to a density of 1e-31."""
_POOL = 4000
"""Thirty draws for each one kept, so that those kept lie near even quantiles."""
_SMALL_MODEL = 30
"""With more coordinates than this, the three counts shrink in proportion."""
_STRETCHES = (4.0, 15.0, 100.0, 1e4, 1e8)
"""In spreads: from the near tail to where a square's rounding swamps the bulk's log density."""
_JOINT_STRETCHES = (-3, 3, -8, 8)
"""All variables move together only this far, since any that leaves its support hides the rest."""
_ENTRY_STRETCHES, _FAR_WHOLE = (20, 1e6), (200, 1e4)
"""One near and one far move of a single entry: in its spreads, and in whole numbers."""
_LOG_STEPS = (3, 12)
"""Moves towards a bound, in logs, that even a narrow posterior makes: by 20 and by 160,000."""
_BESIDE_END = 1e-4
"""How near an end of the support to go, as a share of the way: well clear of its rounding."""
_MOST_ENTRIES = 100
"""How many entries move singly, at four or more evaluations each."""
_MOST_ENDS = 25
"""How many entries are tried at the ends of their support. More than this also move together."""
_FARTHEST_TOGETHER = 8
"""In sds or whole numbers: beyond it a normal entry is deeper than `_DEEPEST_ENTRY`."""
_DEEPEST_ENTRY = 20.0
"""A probability this far below one, in logs, keeps six digits even as one minus another."""
_NEIGHBOURS = 60
"""How many whole numbers around a claim's centre are all tried."""
_LARGEST_WHOLE = 2.0**40
"""Below this, a whole number times a count in the thousands is still exact in a double."""
_WORST_MATRIX = 1e7
"""The condition number up to which a matrix's inverse and determinant keep half their digits."""
_TINIEST = 1e-250
"""Vague gammas draw zeros and subnormal numbers, whose few digits no density can work with."""


@dataclass(frozen=True, eq=False)
class Group:
    """Points that share whatever is conditioned on. The first `typical` are not far out."""

    points: list[Point]
    typical: int


def choose_points(model: Model, claim: Density, rng: np.random.Generator) -> list[Group]:
    """The test points: one group for a joint claim, and several for a full conditional."""
    own = own_points(model, rng)
    more = model.prior_draws(_share(model, _MORE_PRIOR_DRAWS), int(rng.integers(2**32)))
    if claim.drawable and not claim.given:
        bulk = _drawn(model, claim, model.start, _BULK, rng)
        return [_explore(model, claim, bulk, own + more, rng)]

    centres = [typical_coordinates(model, chain(own, claimed_points(claim, own, rng)), rng)]
    if claim.given:
        centres += conditioning_values(model, claim.given, centres[0], own, rng)
    groups: list[Group] = []
    for centre, widths in centres:
        typical = model.constrain(centre)[0]
        held = {name: typical[name] for name in claim.given}
        count = _BULK // 2 if groups else _BULK
        nearby = [centre + widths * rng.standard_normal(len(centre)) for _ in range(count)]
        points = [model.constrain(free)[0] | held for free in [centre, *nearby]]
        if not groups:
            bulk = points if not claim.drawable else _drawn(model, claim, typical, count, rng)
            others = [point | held for point in own + more + points[:4]]
            groups.append(_explore(model, claim, bulk, others, rng))
            continue
        if claim.drawable:
            try:
                points[2:] = [claim.draw(points[0], rng) for _ in range(count)]
            except FAILURES:
                if _beyond_precision(model, claim, points[0], rng):
                    continue
        far = model.constrain(centre + _STRETCHES[0] * widths * rng.standard_normal(len(centre)))[0]
        groups.append(Group(usable(model, [*points, far | held]), count))
    return groups


def _beyond_precision(model: Model, claim: Density, point: Point, rng: np.random.Generator) -> bool:
    """Whether a right claim could fail here, by overflow or a nearly singular covariance."""
    try:
        with np.errstate(over="raise", under="raise"):
            for factor in claim.factors:
                # A copy forms its distribution afresh.
                point = factor.put(point, replace(factor).distribution(point).draw(1, rng))
    except (FloatingPointError, OverflowError, np.linalg.LinAlgError):
        return True
    except FAILURES:
        return condition_number(model, claim.names, point).in_units > NEARLY_SINGULAR
    return False


def claimed_points(claim: Density, given: list[Point], rng: np.random.Generator) -> Iterator[Point]:
    """Draws of the claim, which may know a support that no draw of the prior enters."""
    for point in given:
        with suppress(*FAILURES):
            yield claim.draw(point, rng)


def _share(model: Model, count: int) -> int:
    return count * _SMALL_MODEL // max(len(model.owners), _SMALL_MODEL)


def _drawn(
    model: Model, claim: Density, point: Point, count: int, rng: np.random.Generator
) -> list[Point]:
    points = [point] * count
    for factor in claim.factors:
        points = require_drawable(factor, points, rng)
    return points


def require_drawable(factor: Factor, points: list[Point], rng: np.random.Generator) -> list[Point]:
    """The points with this factor drawn, once its shape and its parameters prove sound."""
    drawn: list[Point] = []
    for point in points:
        try:
            if not drawn:
                factor.check_shape(point)
            drawn.append(factor.put(point, factor.distribution(point).draw(1, rng)))
        except InputError:
            raise
        except FAILURES as error:
            cause = describe_invalid(factor, point) or describe_failure(factor, point, error)
            raise InputError(cause) from error
    if np.isnan(factor.get(drawn[0])).any():
        vague = (
            f"The claim for {factor.label} has NaN or invalid parameters{at(factor, points[0])}."
        )
        raise InputError(describe_invalid(factor, points[0]) or vague)
    return drawn


def _explore(
    model: Model, claim: Density, bulk: list[Point], own: list[Point], rng: np.random.Generator
) -> Group:
    """The bulk, and points far from it.

    Each variable moves alone, since one that leaves its support would hide the others.
    """
    # Kept as drawn, so that a continuous claim for a discrete variable shows.
    drawn = [
        p for p in bulk[:1] if claim.drawable and any((p[n] % 1).any() for n in model.discrete)
    ]
    bulk = usable(model, bulk) or bulk
    located = [model.locate(point) for point in bulk]
    heights = np.nan_to_num([height for height, _ in located], nan=-np.inf)
    base, centre = bulk[int(heights.argmax())], located[int(heights.argmax())][1]
    held = {name: base[name] for name in claim.given}
    points = []
    for name in claim.names:
        values = np.array([point[name] for point in bulk])
        away = values - base[name]
        direction = away[np.abs(away).reshape(len(bulk), -1).sum(axis=1).argsort()[len(bulk) // 2]]
        # PyMC holds a variable to its surface by an absolute margin, which far points miss.
        stretches = _STRETCHES[:-1] if name in model.constrained else _STRETCHES
        moves = [sign * stretch * direction for stretch in stretches for sign in (1, -1)]
        if name not in model.constrained:
            moves += _entry_moves(np.abs(away).mean(axis=0), name in model.discrete)
        points += [base | {name: base[name] + move} for move in moves]
        if name in model.transformed and np.isfinite(centre).all():
            mine = model.owners == name
            spread = np.nan_to_num([free - centre for _, free in located], posinf=0, neginf=0)
            step = mine * np.abs(spread).mean(axis=0) * rng.choice([-1, 1], len(centre))
            steps = [k * step for k in _STRETCHES[:2]] + [k * np.sign(step) for k in _LOG_STEPS]
            moved = [model.constrain(centre + sign * step)[0] for step in steps for sign in (1, -1)]
            points += [point | held for point in moved]
    for factor in claim.factors:
        if not factor.plain and isinstance(dist := factor.distribution(base), Independent):
            points += [factor.put(base, value) for value in around_ends(dist, factor.get(base))]
        if not factor.plain and len(factor.entries) > _MOST_ENDS:
            points += _moved_together(model, factor, base, bulk)
    for point, stretch in zip(bulk, _JOINT_STRETCHES, strict=False):
        points.append({name: base[name] + stretch * (point[name] - base[name]) for name in base})
    points += _scan(model, claim, base, bulk, rng) + _more_draws(model, claim, base, rng)
    return Group(bulk + drawn + usable(model, points + own), len(bulk))


def _scan(
    model: Model, claim: Density, base: Point, bulk: list[Point], rng: np.random.Generator
) -> list[Point]:
    """Even steps through the bulk and both tails, shared out among the continuous entries."""
    shapes = {name: model.shapes[name] for name in claim.names}
    names = [name for name in shapes if name not in model.constrained | model.discrete]
    entries = [(name, index) for name in names for index in np.ndindex(shapes[name])]
    count, points = _share(model, _SCAN), []
    sds = {name: np.std([point[name] for point in bulk], axis=0) for name in names}
    for k, step in enumerate(np.linspace(-_SCAN_SDS, _SCAN_SDS, count if entries else 0)):
        name, index = entries[k % len(entries)]
        value = np.array(base[name])
        value[index] += (step + rng.random() * _SCAN_SDS / count) * sds[name][index]
        points.append(base | {name: value})
    return sorted(points, key=lambda point: [point[name] is base[name] for name in names])


def _more_draws(model: Model, claim: Density, base: Point, rng: np.random.Generator) -> list[Point]:
    """Draws of the claim, spread evenly over its first factor's quantiles to miss no mass."""
    first, *rest = claim.factors
    # A distribution of the user's own may draw by slow numerical inversion.
    if not claim.normalised(base) or not (count := _share(model, _MORE_DRAWS)):
        return []
    pool = first.distribution(base).draw(_POOL if len(first.entries) == 1 else count, rng)
    values = evenly_spaced(pool[pool.reshape(len(pool), -1)[:, 0].argsort()], count)
    later, points = Density(tuple(rest), ()), []
    for value in values[:: 2 if rest else 1]:
        with suppress(*FAILURES):
            points.append(later.draw(first.put(base, value), rng))
    return points


def _entry_moves(spread: Array, discrete: bool) -> list[Array]:
    """Moves of one entry at a time."""
    moves = []
    entries = evenly_spaced(np.ndindex(spread.shape), _MOST_ENTRIES)
    for index in entries:
        sizes = [*(spread[index] * np.array(_ENTRY_STRETCHES))] if len(entries) > 1 else []
        if discrete:
            sizes += [*range(1, 2 + _NEIGHBOURS // 2 // len(entries)), *_FAR_WHOLE]
        for size in sizes:
            move = np.zeros(spread.shape)
            move[index] = size
            moves += [move, -move]
    return moves


def _moved_together(
    model: Model, factor: Factor, base: Point, bulk: list[Point]
) -> Iterator[Point]:
    """Points at which all entries move at once, less those whose fall would hide the others."""
    dist, value = factor.distribution(base), factor.get(base)
    whole = model.discrete.issuperset(factor.names)
    step = 1 if whole else np.std([factor.get(point) for point in bulk], axis=0)
    with suppress(*FAILURES):
        if (heights := dist.density_of(value)).shape == value.shape:
            for steps in range(-_FARTHEST_TOGETHER, _FARTHEST_TOGETHER + 1):
                moved = value + steps * step
                likely = dist.density_of(moved) > heights - _DEEPEST_ENTRY
                yield factor.put(base, np.where(likely, moved, value))


def around_ends(dist: Independent, value: Array) -> Iterator[Array]:
    """Values on each side of every end of the support that the claim declares."""
    for ends in dist.ends():
        for index in evenly_spaced(np.ndindex(value.shape), _MOST_ENDS):
            if np.isfinite(end := ends[index]):
                gap = 1 if dist.discrete else _BESIDE_END * abs(end - value[index])
                for offset in (-gap, 0, gap) if dist.discrete else (-gap, gap):
                    moved = value.copy()
                    moved[index] = end + offset
                    yield moved


def usable(model: Model, points: Sequence[Point]) -> list[Point]:
    """The points without repeats, and without values that neither side could evaluate."""
    kept = {}
    for point in points:
        point = {name: np.asarray(value) for name, value in point.items()}
        for name in model.discrete:
            point[name] = np.asarray(np.rint(point[name]))
        for name in model.transformed:
            # The zeros of a triangular or diagonal matrix are meant.
            if name not in model.constrained or point[name].ndim < 2:
                value = point[name]
                point[name] = np.asarray(np.copysign(np.maximum(np.abs(value), _TINIEST), value))
        for name in model.circular:
            if (np.abs(point[name]) > np.pi).any():
                point[name] = np.asarray(np.angle(np.exp(1j * point[name])))
        if all(_evaluable(model, name, value) for name, value in point.items()):
            kept[b"".join(point[name].tobytes() for name in model.names)] = point
    return list(kept.values())


def _evaluable(model: Model, name: str, value: Array) -> bool:
    if not (np.abs(value) < (_LARGEST_WHOLE if name in model.discrete else np.inf)).all():
        return False
    if name in model.constrained and value.ndim > 1 and value.shape[-1] == value.shape[-2]:
        scale = np.sqrt(np.abs(np.diagonal(value, axis1=-2, axis2=-1)))
        unit = value / (scale[..., None] * scale[..., None, :])
        symmetric = np.allclose(unit, unit.swapaxes(-1, -2))
        return not symmetric or bool(np.all(np.linalg.cond(unit) < _WORST_MATRIX))
    return True
