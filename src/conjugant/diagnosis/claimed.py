"""The parameters that a claim has in a derived family."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import stats

from conjugant.core.arrays import Array, Point
from conjugant.densities.distributions import Distribution, Independent, MultivariateNormal, Stacked
from conjugant.densities.factors import Factor
from conjugant.derivation import families
from conjugant.derivation.conditionals import Conditional

_EXACT = 1e-8
"""What a claim of the family may miss its form by, as a share of its range: half the digits."""
_PLACES = np.array([0.15, 0.3, 0.5, 0.65, 0.8, 0.9])
"""Where a claim is evaluated: a probability, or the odds by which a positive value is scaled."""

_UNIVARIATE: dict[families.Family, Callable[..., tuple[Any, ...]]] = {
    families.TRUNCATED_NORMAL: lambda a, b, loc, scale: (
        *(scale**-2.0 * each for each in (1, loc)),
        *(loc + scale * end for end in (a, b)),
    ),
    families.LOGNORMAL: lambda s, scale: (s**-2.0, np.log(scale) / s**2),
    families.STUDENT: lambda df, loc, scale: (df, loc, scale**2),
    families.PARETO: lambda b, scale: (b, scale),
    families.UNIFORM: lambda loc, scale: (loc, loc + scale),
    families.POISSON: lambda mu: (mu,),
    families.GIG: lambda p, b, scale: (p, b / scale, b * scale),
    families.INVERSE_GAUSSIAN: lambda mu, scale: (mu * scale, scale),
}
"""From SciPy's arguments."""
_MULTIVARIATE: dict[families.Family, Callable[[Any], tuple[Any, ...]]] = {
    families.DIRICHLET: lambda frozen: (frozen.alpha,),
    families.WISHART: lambda frozen: (frozen.df, np.linalg.inv(frozen.scale)),
    families.MULTIVARIATE_STUDENT: lambda frozen: (frozen.df, frozen.loc, frozen.shape),
}


def claimed_parameters(
    factor: Factor, right: Conditional, values: Mapping[str, Array], point: Point
) -> dict[str, Array] | None:
    """In the shapes of the right `values`. None if the claim is no distribution of that family."""
    if factor.plain or len(values) > len(right.family.parameters):
        return None
    found = _read(factor.distribution(point), right, factor.get(point))
    if found is None:
        return None
    return {
        name: np.reshape(own, value.shape)
        if np.size(own) == value.size
        else own + np.zeros(value.shape)
        for (name, value), own in zip(values.items(), map(_array, found), strict=True)
    }


def _array(value: Any) -> Array:
    return np.asarray(value, dtype=float)


def _read(dist: Distribution, right: Conditional, value: Array) -> tuple[Any, ...] | None:
    family, q = right.family, float(right.power)
    if isinstance(dist, Stacked) and right.at:
        rows = [_read(row, right, own) for row, own in zip(dist.source, value, strict=True)]
        return None if None in rows else tuple(map(np.array, zip(*rows, strict=True)))
    if family in families.GAUSSIAN:
        return _normal(dist, entrywise=family is families.NORMAL)
    if family in _MULTIVARIATE:
        own = type(dist.source).__name__ == type(family.scipy).__name__.replace("_gen", "_frozen")
        return _MULTIVARIATE[family](dist.source) if own else None
    if not dist.entrywise:
        return None

    def heights(values: Array) -> Array:
        return np.array([dist.density_of(each) + np.zeros(value.shape) for each in values])

    ones = np.ones(value.shape)
    if family is families.CATEGORICAL:
        (x,) = right.variables
        assert x.labels is not None
        labels = (x.offset or 0) + np.arange(x.labels.value)
        return (np.moveaxis(heights(np.multiply.outer(labels, ones)), 0, -1),)
    # These are read from the density, since SciPy has several families for each.
    if family is families.BETA:
        features = np.c_[np.log(_PLACES), np.log1p(-_PLACES)]
        found = _fitted(features, heights(np.multiply.outer(_PLACES, ones)))
        return None if found is None else tuple(found + 1)
    if family in (families.GAMMA, families.INVERSE_GAMMA):
        odds, p = _PLACES / (1 - _PLACES), q if family is families.GAMMA else -q
        # Far enough out for the rate to matter, however small the shape is.
        if isinstance(dist, Independent):
            value = dist.batch().ppf(0.9 if p > 0 else 0.1)
        found = _fitted(np.c_[np.log(odds), odds**p], heights(np.multiply.outer(odds, value)))
        return None if found is None else ((found[0] + 1) / p, -found[1] / value**p)
    if not (isinstance(dist, Independent) and dist.parameters and dist.is_a(family.scipy)):
        return None
    given = {name: _array(each) for name, each in dist.parameters.items()}
    if family not in (families.TRUNCATED_NORMAL, families.STUDENT, families.UNIFORM):
        q = np.nan if given.pop("loc").any() else q
    return _UNIVARIATE[family](**given) if q == 1 and family in _UNIVARIATE else None


def _fitted(features: Array, heights: Array) -> Array | None:
    """The coefficients of the features, if with a constant they give the heights."""
    if not np.isfinite(heights).all():
        return None
    centred, flat = features - features.mean(axis=0), heights.reshape(len(heights), -1)
    flat = flat - flat.mean(axis=0)
    found = np.linalg.lstsq(centred, flat)[0]
    fits = (np.abs(centred @ found - flat) <= _EXACT * (1 + np.ptp(flat, axis=0))).all()
    return found.reshape(-1, *heights.shape[1:]) if fits else None


def _normal(dist: Distribution, *, entrywise: bool) -> tuple[Array, Array] | None:
    if isinstance(dist, Independent) and dist.is_a(stats.norm):
        mean, weights = dist.batch().mean().ravel(), dist.batch().std().ravel() ** -2.0
        return weights if entrywise else np.diag(weights), weights * mean
    if not isinstance(dist, MultivariateNormal) or (entrywise and np.tril(dist.root, -1).any()):
        return None
    whole = np.linalg.inv(dist.root @ dist.root.T)
    return whole.diagonal() if entrywise else whole, whole @ dist.mean
