"""One interface over SciPy's three kinds of distribution, for a variable of a known shape."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg.lapack import dtrtrs

from conjugant.core.arrays import EPS, Array
from conjugant.core.errors import InputError
from conjugant.densities.scores import normal_scores

type Shape = tuple[int, ...]

_OFF_SUBSPACE = 1e-9
COMPLEMENT = 16 * EPS
"""What rounding can do to a probability that is one minus another."""
_RIVALS = 19
"""A value with no CDF is ranked among this many draws."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """Any object with `rvs` and `logpdf` or `logpmf`. Subclasses know more about theirs."""

    source: Any
    shape: Shape

    @property
    def family(self) -> str:
        return type(self.source).__name__.removesuffix("_frozen")

    @property
    def normalised(self) -> bool:
        """Only SciPy's own densities are trusted to integrate to one."""
        return type(self.source).__module__.startswith("scipy.")

    def log_density(self, value: Array) -> float:
        density = getattr(self.source, "logpdf", None) or self.source.logpmf
        if self.family == "normal_inverse_gamma":
            return float(density(*value))
        if self.family in ("multivariate_normal", "multivariate_t"):
            value = value.ravel()
        return float(np.sum(density(value)))

    def density_of(self, values: Array) -> Array:
        """The log density of each independent part."""
        return np.asarray(self.log_density(values))

    def highest(self, value: Array) -> float:
        """The log density, if every probability that rounding has coarsened is given its due."""
        return self.log_density(value)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._draw(count, rng).reshape(count, *self.shape)

    def scores(self, value: Array, rng: np.random.Generator) -> Array:
        """For each entry a number that is N(0, 1) if `value` comes from this dist."""
        rivals = self.draw(_RIVALS, rng)
        below, ties = (rivals < value).sum(axis=0), (rivals == value).sum(axis=0)
        level = (below + (ties + 1) * rng.random(self.shape)) / (_RIVALS + 1)
        return normal_scores(level, 1 - level)

    def own_shape(self) -> Shape:
        return self._draw(2, np.random.default_rng(0)).shape[1:]

    def fits(self) -> bool:
        own = self.own_shape()
        if len(own) == 1:
            return own[0] == math.prod(self.shape)
        return [n for n in own if n > 1] == [n for n in self.shape if n > 1]

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        drawn = self.source.rvs(size=count, random_state=rng)
        return np.asarray(np.transpose(drawn) if isinstance(drawn, tuple) else drawn, dtype=float)


@dataclass(frozen=True, eq=False)
class Independent(Distribution):
    """Independent entries. `source` has the methods of a frozen univariate distribution."""

    discrete: bool
    trusted: bool

    @property
    def family(self) -> str:
        return str(self.source.dist.name)

    @property
    def normalised(self) -> bool:
        return self.trusted

    @property
    def parameters(self) -> dict[str, Any]:
        """By name, with their defaults. SciPy's newer random variables give none."""
        if not hasattr(self.source, "kwds"):
            return {}
        names = [*(self.source.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": 0.0} | ({} if self.discrete else {"scale": 1.0})
        return given | dict(zip(names, self.source.args, strict=False)) | dict(self.source.kwds)

    def density_of(self, values: Array) -> Array:
        """The log density of each entry of (..., *shape)."""
        return np.asarray((self.source.logpmf if self.discrete else self.source.logpdf)(values))

    def log_density(self, value: Array) -> float:
        return float(self.density_of(value).sum())

    def highest(self, value: Array) -> float:
        family, given = self.source.dist, self.parameters
        if hasattr(family, "pk"):
            mass, listed = self.source.pmf(value), np.isin(value - given["loc"], family.xk)
            return float(np.log(mass + listed * _coarseness(mass)).sum())
        if not self.discrete or "p" not in given:
            return self.log_density(value)
        p = np.asarray(given["p"], dtype=float)
        moved = (np.clip(p + sign * _coarseness(p), 0, 1) for sign in (1, -1))
        return float(np.fmax(*(family.logpmf(value, **given | {"p": q}) for q in moved)).sum())

    def scores(self, value: Array, rng: np.random.Generator) -> Array:
        below = self.source.cdf(value)
        if self.discrete:
            below = below - np.exp(self.density_of(value)) * rng.random(value.shape)
        return normal_scores(below, 1 - below)

    def batch(self) -> Any:
        """`source`, with results that have one member for each entry."""
        source, zeros = self.source, np.zeros(self.shape)
        return SimpleNamespace(
            cdf=source.cdf,
            sf=source.sf,
            pdf=lambda values: np.exp(self.density_of(values)),
            ppf=lambda levels: source.ppf(levels + zeros),
            mean=lambda: source.mean() + zeros,
            std=lambda: source.std() + zeros,
        )

    def ends(self) -> Array:
        """The declared support, (2, *shape)."""
        return np.array([np.broadcast_to(end, self.shape) for end in self.source.support()], float)

    def own_shape(self) -> Shape:
        return tuple(np.shape(self.source.cdf(0.0)))

    def fits(self) -> bool:
        own = self.own_shape()
        pairs = zip(own[::-1], self.shape[::-1], strict=False)
        return len(own) <= len(self.shape) and all(mine in (1, theirs) for mine, theirs in pairs)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.source.rvs(size=(count, *self.shape), random_state=rng), dtype=float)


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Distribution):
    """Evaluated by Cholesky, which unlike SciPy's eigenvalues does not depend on the units.

    To be scored or drawn, `mean` may have a leading axis of rows, and `root` may share it.
    """

    mean: Array
    root: Array

    @cached_property
    def _log_normaliser(self) -> float:
        return float(np.log(np.diag(self.root)).sum() + len(self.mean) * np.log(2 * np.pi) / 2)

    def log_density(self, value: Array) -> float:
        white = self.whiten(value.ravel())
        return float(-white @ white / 2 - self._log_normaliser)

    def scores(self, value: Array, rng: np.random.Generator) -> Array:
        return ((value.reshape(self.mean.shape) - self.mean) / self.sd).reshape(self.shape)

    @property
    def sd(self) -> Array:
        return np.broadcast_to(np.linalg.norm(self.root, axis=-1), self.mean.shape)

    def batch(self) -> Any:
        """The entries' marginals."""
        return stats.norm(self.mean.reshape(self.shape), self.sd.reshape(self.shape))

    def own_shape(self) -> Shape:
        return tuple(np.shape(self.source.mean))

    def whiten(self, values: Array) -> Array:
        """Independent N(0, 1) coordinates of one vector, or of each row."""
        if self.root.ndim > 2:
            return np.linalg.solve(self.root, (values - self.mean)[..., None])[..., 0]
        return np.asarray(dtrtrs(self.root, (values - self.mean).T, lower=True)[0].T)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        white = rng.standard_normal((count, *self.mean.shape))
        return np.asarray(self.mean + np.einsum("...ij,...j->...i", self.root, white))


@dataclass(frozen=True, eq=False)
class SingularNormal(Distribution):
    """SciPy's draws stray from the subspace by 1e-8, and its density denies far points on it."""

    def log_density(self, value: Array) -> float:
        sds, axes = self._axes
        offset = value.ravel() - self.source.mean
        along = offset @ axes
        reach = np.abs(value).max() + np.abs(self.source.mean).max()
        if np.abs(offset - axes @ along).max() > _OFF_SUBSPACE * reach:
            return -np.inf
        return float(stats.norm.logpdf(along, scale=sds).sum())

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        variances, axes = np.linalg.eigh(self.source.cov)
        kept = slice(len(variances) - self.source.cov_object.rank, None)
        return np.sqrt(variances[kept]), axes[:, kept]

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        sds, axes = self._axes
        return np.asarray(self.source.mean + sds * rng.standard_normal((count, len(sds))) @ axes.T)


@dataclass(frozen=True, eq=False)
class DirichletMultinomial(Distribution):
    """SciPy's cannot be drawn from, and raises an error outside its support."""

    def log_density(self, value: Array) -> float:
        value = value.reshape(self.own_shape())
        if (value < 0).any() or (value % 1).any() or (value.sum(axis=-1) != self.source.n).any():
            return -np.inf
        return float(np.sum(self.source.logpmf(value)))

    def own_shape(self) -> Shape:
        return tuple(np.shape(self.source.mean()))

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        shape = self.own_shape()
        rows = np.broadcast_to(self.source.alpha, shape).reshape(-1, shape[-1])
        shares = np.stack([rng.dirichlet(row, count) for row in rows], axis=1)
        totals = np.asarray(self.source.n, dtype=int)
        return rng.multinomial(totals, shares.reshape(count, *shape)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Stacked(Distribution):
    """`source` is a list of independent dists, one for each row."""

    @property
    def normalised(self) -> bool:
        return all(row.normalised for row in self.source)

    def density_of(self, values: Array) -> Array:
        parts = [row.density_of(v) for row, v in zip(self.source, values, strict=True)]
        alike = len({part.shape for part in parts}) == 1
        return np.array(parts if alike else [part.sum() for part in parts])

    def log_density(self, value: Array) -> float:
        return float(self.density_of(value).sum())

    def highest(self, value: Array) -> float:
        return float(sum(row.highest(v) for row, v in zip(self.source, value, strict=True)))

    def own_shape(self) -> Shape:
        return len(self.source), *self.source[0].own_shape()

    def fits(self) -> bool:
        return self.shape[:1] == (len(self.source),) and all(row.fits() for row in self.source)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.stack([row.draw(count, rng) for row in self.source], axis=1)


def _coarseness(p: Array) -> Array:
    """A probability that may be one minus another has no digits below those of one."""
    return np.asarray(COMPLEMENT * (1 - (1 - p) == p))


def is_distribution(source: Any) -> bool:
    if isinstance(source, list):
        return bool(source) and all(map(is_distribution, source))
    has_density = hasattr(source, "logpdf") or hasattr(source, "logpmf")
    drawn_here = type(source).__name__.startswith("dirichlet_multinomial_")
    return has_density and (hasattr(source, "rvs") or hasattr(source, "sample") or drawn_here)


def as_distribution(source: Any, shape: Shape, label: str) -> Distribution:
    if not is_distribution(source):
        raise InputError(
            f"The claim for {label} must be a SciPy distribution or a function that returns one, "
            f"not {type(source).__name__}."
        )
    if isinstance(source, list):
        return Stacked([as_distribution(row, shape[1:], label) for row in source], shape)
    if isinstance(source, stats.rv_continuous | stats.rv_discrete) and not source.numargs:
        source = source()
    if type(source).__name__ == "Binomial" and hasattr(source, "icdf"):
        source = stats.binom(source.n, source.p)
    if callable(source):
        raise InputError(f"The distribution claimed for {label} has not been given its parameters.")
    if isinstance(getattr(source, "dist", None), stats.rv_continuous | stats.rv_discrete):
        trusted = type(source.dist).__module__.startswith("scipy.")
        return Independent(source, shape, isinstance(source.dist, stats.rv_discrete), trusted)
    if hasattr(source, "icdf"):
        return _random_variable(source, shape)
    dist = Distribution(source, shape)
    if dist.family == "multivariate_normal":
        return gaussian(dist, source.mean, source.cov) or SingularNormal(source, shape)
    if dist.family == "dirichlet_multinomial":
        return DirichletMultinomial(source, shape)
    if dist.family == "matrix_normal":
        return gaussian(dist, source.mean.ravel(), np.kron(source.rowcov, source.colcov)) or dist
    return dist


def gaussian(dist: Distribution, mean: Array, covariance: Array) -> MultivariateNormal | None:
    """None for a covariance that is singular in any units."""
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return None
    pivots, variances = root.diagonal(0, -2, -1) ** 2, covariance.diagonal(0, -2, -1)
    if (pivots <= 8 * root.shape[-1] * EPS * variances).any():
        return None
    return MultivariateNormal(dist.source, dist.shape, mean, root)


def _random_variable(source: Any, shape: Shape) -> Independent:
    """SciPy's newer random variables, under the older names."""
    own = np.shape(source.support()[0])

    def rvs(size: Shape, random_state: np.random.Generator) -> Any:
        if own == size[len(size) - len(own) :]:
            return source.sample(size[: len(size) - len(own)], rng=random_state)
        return source.icdf(random_state.random(size))

    same = ("logpdf", "logpmf", "cdf", "support", "mean")
    methods = SimpleNamespace(
        **{name: getattr(source, name, None) for name in same},
        dist=SimpleNamespace(
            name="norm" if isinstance(source, stats.Normal) else "random variable"
        ),
        sf=source.ccdf,
        ppf=source.icdf,
        std=source.standard_deviation,
        rvs=rvs,
    )
    discrete = any(kind.__name__ == "DiscreteDistribution" for kind in type(source).__mro__)
    return Independent(methods, shape, discrete, trusted=True)
