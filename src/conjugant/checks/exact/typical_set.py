"""Where the model itself puts its mass, found without the claim."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice, product

import numpy as np

from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.optimise import (
    LogDensity,
    Mask,
    coordinate_ascent,
    near_peak,
    near_peak_by_blocks,
)

type Located = tuple[Array, Array]
"""An unconstrained point, and the width of the density along each of its coordinates."""

_FOUND = ContextVar[dict[Model, Located]]("found")
_FEWEST_BATCHED, _MOST_CELLS = 50, 5_000_000
"""A batch is 400 test points or two for each coordinate: an intermediate value is up to 80 MB."""
_PRIOR_DRAWS = 8
"""One for each value that a full conditional is given, besides the typical one."""
_FALLBACK_DRAWS = 1000
"""These find a support that holds 1% of the prior, but for one time in 20,000."""
_RESTARTS = 24
"""A budget of coordinates to optimise, so that a small model gets more restarts."""
_REPAIRS = (1, -1, 4, -4, 30, -30, 1e3, -1e3)
"""Steps in either direction, from a unit to far beyond any bound in standard units."""
_MOST_REPAIRS = 20_000
"""A budget of evaluations: some seconds, spent only on a model that would be refused."""
_NEAR_VALUES, _PRIOR_VALUES = 5, 3
"""How many values to condition on: near the posterior, and from the prior. Each is a search."""
_RANDOM_SCALES, _RANDOM_TRIES = (1, 3, 10, 30, 1e3), 20
"""The last resort: normal draws around the initial point, from near to far."""
_FARTHEST_UNBOUNDED = 1e3
"""In widths: far outside the posterior, yet a square of it costs only six digits."""
_WHOLE_KEPT = 0.7
"""Most whole numbers stay as they are, since each one that moves may leave its range."""
_FARTHEST_GIVEN = (2.0, 5.0, 12.0)
"""In logs: vague priors draw values like 1e-300, which no conditional is written to be given."""


def own_points(model: Model, rng: np.random.Generator) -> list[Point]:
    """The model's initial point, and a few draws of its prior."""
    return [model.start, *model.prior_draws(_PRIOR_DRAWS, int(rng.integers(2**32)))]


def peak_coordinates(
    model: Model, candidates: Sequence[Point], rng: np.random.Generator
) -> Located:
    """An unconstrained point near a peak of the model's density."""
    return coordinate_ascent(
        partial(unconstrained_density, model), _possible(model, candidates, rng), model.whole
    )


def typical_coordinates(
    model: Model, candidates: Iterable[Point], rng: np.random.Generator
) -> Located:
    """An unconstrained point at which a draw of the posterior might be."""
    found = _FOUND.get({})
    if model not in found:
        found[model] = _search(model, candidates, rng)
    centre, widths = found[model]
    return centre.copy(), widths.copy()


@contextmanager
def one_search() -> Iterator[None]:
    """Within it, claims about one model share their `typical_coordinates`, which are costly."""
    token = _FOUND.set({})
    try:
        yield
    finally:
        _FOUND.reset(token)


def _search(model: Model, candidates: Iterable[Point], rng: np.random.Generator) -> Located:
    whole = model.whole
    # Scales come last: at the start, what they govern has no spread at all.
    order = np.argsort(np.isin(model.owners, list(model.transformed)), kind="stable")
    if suits_batches(model):
        blocks = [np.flatnonzero(model.owners == n) for n in dict.fromkeys(model.owners[order])]
        start = _possible(model, candidates, rng)
        return near_peak_by_blocks(partial(_densities, model), start, blocks, rng)
    return near_peak(
        partial(unconstrained_density, model), _possible(model, candidates, rng), whole, order, rng
    )


def suits_batches(model: Model) -> bool:
    """Whether it has so many coordinates that batches repay their setting up, and fit in memory."""
    size, rows = len(model.owners), sum(values.size for values in model.data.values())
    plain = not (model.discrete or model.constrained)
    return plain and size > _FEWEST_BATCHED and max(size, 200) * (size + rows) < _MOST_CELLS


def _densities(model: Model, free: Array) -> Array:
    points, log_jacobians = model.constrain_each(free)
    return model.log_joint(points) + log_jacobians


def _possible(model: Model, candidates: Iterable[Point], rng: np.random.Generator) -> Array:
    """An unconstrained point at which the density is finite, by ever more costly means."""
    whole, origin = model.whole, np.nan_to_num(model.locate(model.start)[1], posinf=0, neginf=0)

    def starts() -> Iterator[Array]:
        yield from (model.locate(point)[1] for point in candidates)
        yield _repaired(model, origin)
        drawn = model.prior_draws(_FALLBACK_DRAWS, int(rng.integers(2**32)))
        yield from (model.locate(point)[1] for point in drawn)
        for scale in np.repeat(_RANDOM_SCALES, _RANDOM_TRIES):
            yield origin + scale * rng.standard_normal(len(whole))

    for start in starts():
        start = np.where(whole, np.rint(start), start)
        if np.isfinite(start).all() and np.isfinite(unconstrained_density(model, start)):
            return start
    raise InputError(
        "The model's log density is not finite at its initial point or anywhere tried: look for "
        "NaN in its data, or give its variables an initval."
    )


def _repaired(model: Model, free: Array) -> Array:
    """Meet the constraints one at a time: no random point has the right sign in thirty rows."""

    def broken(moved: Array) -> float:
        try:
            terms = model.terms(model.constrain(moved)[0])
        except FAILURES:
            return np.inf
        return float(sum((~np.isfinite(term)).sum() for term in terms))

    left, before, budget = broken(free), np.inf, _MOST_REPAIRS
    while 0 < left < before:
        before = left
        for axis, step in islice(product(range(len(free)), _REPAIRS), budget):
            moved, budget = free + step * np.eye(1, len(free), axis)[0], budget - 1
            if left and (count := broken(moved)) < left:
                free, left = moved, count
    return free


def other_peaks(
    model: Model, density: LogDensity, centre: Array, widths: Array, rng: np.random.Generator
) -> list[Array]:
    """The peaks reached from draws of the prior, and from the mirror image of `centre`."""
    whole = model.whole
    drawn = model.prior_draws(max(2, _RESTARTS // len(centre)), int(rng.integers(2**32)))
    starts = [-centre, *(model.locate(point)[1] for point in drawn)]
    starts = [start for start in starts if np.isfinite(start).all() and np.isfinite(density(start))]
    return [coordinate_ascent(density, start, whole, widths)[0] for start in starts]


def unconstrained_density(model: Model, free: Array) -> float:
    """The log joint of an unconstrained point, with the Jacobian."""
    point, log_jacobian = model.constrain(free)
    return model.logp(point) + log_jacobian


def conditioning_values(
    model: Model,
    given_names: Sequence[str],
    typical: Located,
    own: list[Point],
    rng: np.random.Generator,
) -> list[Located]:
    """Other values to condition on, each of which the model allows. `own` begins with its start."""
    given, bounded = (np.isin(model.owners, list(n)) for n in (given_names, model.transformed))
    whole = model.whole
    (centre, widths), drawn = typical, [model.locate(point)[1] for point in own]

    def allowed(free: Array) -> bool:
        return bool(np.isfinite(free).all() and np.isfinite(unconstrained_density(model, free)))

    def near() -> Iterator[Located]:
        for k, prior in enumerate(drawn[::-1] * 3):
            radius = np.where(bounded, _FARTHEST_GIVEN[k % 3], _FARTHEST_UNBOUNDED * widths)
            jitter = rng.standard_normal(len(centre)) * widths * (1 + k % 4)
            moved = np.where(
                whole & (rng.random(len(centre)) < _WHOLE_KEPT), centre, centre + jitter
            )
            # Whole numbers from the prior are in range, which a jitter of many labels never is.
            for free in (prior, np.where(whole, prior, moved), moved)[k % 2 :]:
                free = np.where(given, np.clip(free, centre - radius, centre + radius), centre)
                if allowed(free):
                    yield free, widths
                    break

    def from_prior() -> Iterator[Located]:
        for free in drawn[1:]:
            if allowed(free) and not (np.abs(free - drawn[0])[bounded] > _FARTHEST_GIVEN[1]).any():
                yield _conditional_peak(model, free, ~given, whole, rng)

    return [*islice(from_prior(), _PRIOR_VALUES), *islice(near(), _NEAR_VALUES)]


def _conditional_peak(
    model: Model, free: Array, moving: Mask, whole: Mask, rng: np.random.Generator
) -> Located:
    def filled(values: Array, rest: Array = free) -> Array:
        full = rest.copy()
        full[moving] = values
        return full

    if suits_batches(model):
        blocks = [np.flatnonzero(model.owners == n) for n in dict.fromkeys(model.owners[moving])]
        near, widths = near_peak_by_blocks(partial(_densities, model), free, blocks, rng)
        return near, widths * moving
    peak, widths = coordinate_ascent(
        lambda v: unconstrained_density(model, filled(v)), free[moving], whole[moving]
    )
    return filled(peak), filled(widths, np.zeros(len(free)))
