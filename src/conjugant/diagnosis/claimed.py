"""The parameters that a claim has in a derived family, read from its log density."""

from collections.abc import Callable

import numpy as np

from conjugant.core.arrays import Array, Point
from conjugant.core.optimise import quadratic
from conjugant.densities.distributions import Independent, MultivariateNormal
from conjugant.densities.factors import Factor
from conjugant.derivation import families
from conjugant.derivation.conditionals import Conditional

_MOST_ENTRIES = 60
"""Of a claim that is evaluated only whole. A normal takes half the square of this many calls."""
_EXACT = 1e-8
"""What a claim of the family may miss its form by, as a share of its range: half the digits."""
_PLACES = np.array([0.15, 0.3, 0.5, 0.65, 0.8, 0.9])
"""Where a claim is evaluated: a probability, or the odds by which a positive value is scaled."""


def claimed_parameters(factor: Factor, right: Conditional, point: Point) -> list[Array] | None:
    """In the order and shapes of the right ones. None if the claim is of no such form."""
    family, value, q = right.family, factor.get(point), float(right.power)
    if len(right.parameters) > len(family.parameters):
        return None
    if family in families.GAUSSIAN:
        return _normal(factor, right, point)
    if family in (families.DIRICHLET, families.WISHART):
        return _on_surface(factor, right, point)

    def heights(values: Array) -> Array:
        if factor.plain or not (dist := factor.distribution(point)).entrywise:
            return np.array([_entry_heights(factor, point, each) for each in values])
        return np.array([dist.density_of(each) + np.zeros(value.shape) for each in values])

    ones = np.ones(value.shape)
    if family is families.CATEGORICAL:
        (x,) = right.variables
        assert x.labels is not None
        labels = (x.offset or 0) + np.arange(x.labels.value)
        return [np.moveaxis(heights(np.multiply.outer(labels, ones)), 0, -1)]
    if family is families.BETA:
        features = np.c_[np.log(_PLACES), np.log1p(-_PLACES)]
        found = _fitted(features, heights(np.multiply.outer(_PLACES, ones)))
        return None if found is None else list(found + 1)
    if family in (families.GAMMA, families.INVERSE_GAMMA):
        odds, p = _PLACES / (1 - _PLACES), q if family is families.GAMMA else -q
        found = _fitted(np.c_[np.log(odds), odds**p], heights(np.multiply.outer(odds, value)))
        return None if found is None else [(found[0] + 1) / p, -found[1] / value**p]
    return None


def _entry_heights(factor: Factor, point: Point, values: Array) -> Array:
    """The log density as each entry alone moves to its value."""
    if values.size > _MOST_ENTRIES:
        return np.full(values.shape, np.nan)
    moved = np.where(np.eye(values.size), values.ravel(), factor.get(point).ravel())
    return np.reshape([factor.log_density(factor.put(point, row)) for row in moved], values.shape)


def _fitted(features: Array, heights: Array) -> Array | None:
    """The coefficients of the features, if with a constant they give the heights."""
    if not np.isfinite(heights).all():
        return None
    centred, flat = features - features.mean(axis=0), heights.reshape(len(heights), -1)
    flat = flat - flat.mean(axis=0)
    found = np.linalg.lstsq(centred, flat)[0]
    fits = (np.abs(centred @ found - flat) <= _EXACT * (1 + np.ptp(flat, axis=0))).all()
    return found.reshape(-1, *heights.shape[1:]) if fits else None


def _density(factor: Factor, point: Point) -> Callable[[Array], float]:
    return lambda value: factor.log_density(factor.put(point, value))


def _normal(factor: Factor, right: Conditional, point: Point) -> list[Array] | None:
    precision, shift = right.values(point).values()
    dist = None if factor.plain else factor.distribution(point)
    entrywise, size = right.family is families.NORMAL, shift.size
    if isinstance(dist, Independent) and dist.gaussian:
        mean, weights = (np.ravel(v) for v in (dist.batch().mean(), dist.batch().std() ** -2.0))
        if entrywise:
            return [weights.reshape(shift.shape), (weights * mean).reshape(shift.shape)]
        whole = np.diag(weights)
    elif isinstance(dist, MultivariateNormal):
        mean, whole = dist.mean, np.linalg.inv(dist.root @ dist.root.T)
    elif size <= _MOST_ENTRIES and (entrywise or not right.at):
        sds = np.ravel(precision if entrywise else precision.reshape(size, size).diagonal()) ** -0.5
        centre, density = factor.get(point).ravel(), _density(factor, point)
        slope, curvature = quadratic(density, centre, np.diag(sds))
        step = np.sin(1.0 + np.arange(size)) * 2
        change = density(centre + sds * step) - density(centre)
        if not abs(change - slope @ step + step @ curvature @ step / 2) < _EXACT * (
            1 + abs(change)
        ):
            return None
        mean, whole = (
            centre + sds * np.linalg.solve(curvature, slope),
            curvature / np.outer(sds, sds),
        )
    else:
        return None
    if not entrywise and right.at:
        return None
    own = whole.diagonal() if entrywise else whole
    return [own.reshape(precision.shape), (whole @ mean).reshape(shift.shape)]


def _on_surface(factor: Factor, right: Conditional, point: Point) -> list[Array] | None:
    shape, rng, density = factor.shape, np.random.default_rng(0), _density(factor, point)
    size, count = shape[-1], int(np.prod(shape)) + 6
    if count > _MOST_ENTRIES:
        return None
    if right.family is families.DIRICHLET:
        values = rng.dirichlet(np.full(size, 3.0), (count, *shape[:-1]))
        found = _fitted(np.log(values).reshape(count, -1), np.array(list(map(density, values))))
        return None if found is None else [found.reshape(shape) + 1]
    if right.at:
        return None
    roots = np.linalg.cholesky(factor.get(point)) @ rng.normal(size=(count, size, 2 * size))
    values = roots @ roots.mT / (2 * size)
    # Least squares shares a coefficient equally between an entry and its mirror image.
    features = np.c_[np.linalg.slogdet(values)[1], values.reshape(count, -1)]
    found = _fitted(features, np.array(list(map(density, values))))
    return None if found is None else [2 * found[0] + size + 1, -2 * found[1:].reshape(shape)]
