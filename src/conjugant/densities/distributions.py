"""The distribution claimed for a variable of a known shape, and what each kind of it can do."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg.lapack import dtrtrs

from conjugant.core.arrays import EPS, Array
from conjugant.densities.scores import break_ties_at_ends, normal_scores

type Shape = tuple[int, ...]

_OFF_SUBSPACE = 1e-9
"""The relative distance at which a point has left a subspace: far more than rounding moves it."""
COMPLEMENT = 16 * EPS
"""What rounding can do to a probability that is one minus another."""
_SUBNORMAL = 16 * float(np.finfo(np.float64).smallest_subnormal)
"""What it can do to any probability. Below 1e-308, that is more than a relative `EPS`."""
_RIVALS = 19
"""A value with no CDF is ranked among this many draws: twenty ranks show a shift almost in full."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """A density that can be evaluated and drawn from. `source` has `rvs`, and `logpdf` or `logpmf`.

    A subclass declares more by overriding a member. Each default is the cautious one.
    """

    source: Any
    shape: Shape

    @property
    def normalised(self) -> bool:
        """Whether the density is known to integrate to one."""
        return False

    @property
    def gaussian(self) -> bool:
        """Whether it is a normal distribution of full rank."""
        return False

    @property
    def entrywise(self) -> bool:
        """Whether it is one univariate distribution for each entry."""
        return False

    @property
    def separable(self) -> bool:
        """Whether each entry, or each row, has a distribution of its own."""
        return self.entrywise or isinstance(self, Stacked)

    def log_density(self, value: Array) -> float:
        density = getattr(self.source, "logpdf", None) or self.source.logpmf
        return float(np.sum(density(value)))

    def density_of(self, values: Array) -> Array:
        """The log density of each independent part."""
        return np.asarray(self.log_density(values))

    def highest(self, value: Array) -> float:
        """An upper bound on the log density, allowing for probabilities rounded to 0 or 1."""
        return self.log_density(value)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._draw(count, rng).reshape(count, *self.shape)

    def scores(self, value: Array, rng: np.random.Generator) -> Array:
        """For each entry a number that is N(0, 1) if `value` comes from this distribution."""
        rivals = self.draw(_RIVALS, rng)
        below, ties = (rivals < value).sum(axis=0), (rivals == value).sum(axis=0)
        level = (below + (ties + 1) * rng.random(self.shape)) / (_RIVALS + 1)
        return normal_scores(level, 1 - level)

    def own_shape(self) -> Shape:
        """The shape of one draw of `source`."""
        return self._draw(2, np.random.default_rng(0)).shape[1:]

    def fits(self) -> bool:
        """Whether `source` can be the distribution of a variable of this shape."""
        own = self.own_shape()
        if self.entrywise:
            pairs = zip(own[::-1], self.shape[::-1], strict=False)
            return len(own) <= len(self.shape) and all(mine in (1, its) for mine, its in pairs)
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

    def is_a(self, *families: Any) -> bool:
        """Whether it belongs to one of these families of SciPy's, such as `stats.gamma`."""
        return isinstance(self.source.dist, tuple(map(type, families)))

    @property
    def gaussian(self) -> bool:
        return self.is_a(stats.norm)

    @property
    def entrywise(self) -> bool:
        return True

    @property
    def normalised(self) -> bool:
        return self.trusted

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters by name, with their defaults. SciPy's newer random variables give none."""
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
            return float(np.log(mass + listed * probability_rounding(mass)).sum())
        if not self.discrete or "p" not in given:
            return self.log_density(value)
        p = np.asarray(given["p"], dtype=float)
        moved = (np.clip(p + sign * probability_rounding(p), 0, 1) for sign in (1, -1))
        return float(np.fmax(*(family.logpmf(value, **given | {"p": q}) for q in moved)).sum())

    def scores(self, value: Array, rng: np.random.Generator) -> Array:
        def score(at: Array, less: Array | float = 0.0) -> Array:
            below = self.source.cdf(at) - less
            return normal_scores(below, 1 - below)

        if self.discrete:
            return score(value, np.exp(self.density_of(value)) * rng.random(value.shape))
        return break_ties_at_ends(score(value), value, score, rng)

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

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.source.rvs(size=(count, *self.shape), random_state=rng), dtype=float)


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Distribution):
    """A normal of full rank, with `root` the Cholesky factor of its covariance.

    Unlike SciPy's eigenvalues, that does not depend on the units.
    To be scored or drawn, `mean` may have a leading axis of rows, and `root` may share it.
    """

    mean: Array
    root: Array

    @property
    def normalised(self) -> bool:
        return True

    @property
    def gaussian(self) -> bool:
        return True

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
    """A normal on a subspace.

    SciPy's own draws stray from the subspace by 1e-8, and its density denies far points on it.
    """

    @property
    def normalised(self) -> bool:
        return True

    def log_density(self, value: Array) -> float:
        sds, axes = self._axes
        offset = value.ravel() - self.source.mean
        along = offset @ axes
        size = np.abs(value).max() + np.abs(self.source.mean).max()
        if np.abs(offset - axes @ along).max() > _OFF_SUBSPACE * size:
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
class Stacked(Distribution):
    """Independent rows. `source` is the list of their distributions."""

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


def probability_rounding(p: Array, rtol: float = 0.0) -> Array:
    """The absolute rounding in each probability: most if it is one minus another, to `rtol`."""
    return np.asarray(COMPLEMENT * (np.abs(1 - (1 - p) - p) <= rtol * p) + _SUBNORMAL)


def cholesky_normal(
    source: Any, shape: Shape, mean: Array, covariance: Array
) -> MultivariateNormal | None:
    """The normal with these moments, or None if the covariance is singular in any units."""
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return None
    pivots, variances = root.diagonal(0, -2, -1) ** 2, covariance.diagonal(0, -2, -1)
    # A pivot is a variance less one rounded term for each column, so this small it is noise.
    if (pivots <= 8 * root.shape[-1] * EPS * variances).any():
        return None
    return MultivariateNormal(source, shape, mean, root)
