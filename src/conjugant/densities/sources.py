"""What users give as a distribution, recognised by its type or by the capabilities it declares."""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import stats

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.densities.distributions import (
    COMPLEMENT,
    Distribution,
    Independent,
    Shape,
    SingularNormal,
    Stacked,
    cholesky_normal,
    probability_rounding,
)

# SciPy exports no class for its frozen distributions, so each is taken from an instance.
FROZEN_NORMAL = type(stats.multivariate_normal())
_MATRIX_NORMAL = type(stats.matrix_normal())
_FAMILY = stats.rv_continuous | stats.rv_discrete
_CONTINUOUS, _DISCRETE = stats.Normal.__base__, stats.Binomial.__base__


@runtime_checkable
class Declaring(Protocol):
    """Another library's distribution, which says what it can do.

    Attributes:
        shape: of one draw.
        normalised, entrywise: as in `Distribution`.
        tabulated: its masses are probabilities that the user computed, and may have rounded.
    """

    shape: Shape
    normalised: bool
    entrywise: bool
    tabulated: bool

    def log_densities(self, value: Array) -> Array:
        """The log density of each independent part."""

    def draws(self, size: Shape, rng: np.random.Generator) -> Array:
        """Draws of shape `size` if it is entrywise, and otherwise (*size, *shape)."""


@dataclass(frozen=True, eq=False)
class Declared(Distribution):
    """A `Declaring` source."""

    @property
    def normalised(self) -> bool:
        return bool(self.source.normalised)

    @property
    def entrywise(self) -> bool:
        return bool(self.source.entrywise)

    def density_of(self, values: Array) -> Array:
        shaped = values if self.entrywise else values.reshape(self.own_shape())
        return np.asarray(self.source.log_densities(shaped))

    def log_density(self, value: Array) -> float:
        return float(self.density_of(value).sum())

    def highest(self, value: Array) -> float:
        if not self.source.tabulated:
            return self.log_density(value)
        mass = np.exp(self.density_of(value))
        # The trip through a log has disturbed the last bits, which show a mass to be 1 - p.
        return float(np.log(mass + probability_rounding(mass, rtol=4 * COMPLEMENT)).sum())

    def own_shape(self) -> Shape:
        return tuple(self.source.shape)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        size = (count, *self.shape) if self.entrywise else (count,)
        return np.asarray(self.source.draws(size, rng), dtype=np.float64)


class Multivariate(Distribution):
    """One of SciPy's multivariate distributions."""

    @property
    def normalised(self) -> bool:
        return True


class MultivariateStudent(Multivariate):
    """SciPy's multivariate t, which takes its value as one vector."""

    def log_density(self, value: Array) -> float:
        return super().log_density(value.ravel())


class MatrixStudent(Multivariate):
    """SciPy's matrix t, whose determinant of I + X'X cancels far out if X is wide."""

    def log_density(self, value: Array) -> float:
        source = self.source
        offset = value.reshape(source.mean.shape) - source.mean
        rows, columns = map(np.linalg.cholesky, (source.row_spread, source.col_spread))
        white = np.linalg.solve(columns, np.linalg.solve(rows, offset).T)
        log_det = np.log1p(np.linalg.svdvals(white) ** 2).sum()
        return float(source.logpdf(source.mean) - (source.df + sum(offset.shape) - 1) * log_det / 2)


class NormalInverseGamma(Multivariate):
    """SciPy's normal-inverse-gamma, which takes the mean and the variance as two arguments."""

    def log_density(self, value: Array) -> float:
        return float(self.source.logpdf(*value))


class Hypergeometric(Multivariate):
    """SciPy's multivariate hypergeometric, which takes only an array of integers."""

    def log_density(self, value: Array) -> float:
        return -np.inf if (value % 1).any() else float(self.source.logpmf(value.astype(int)).sum())


class DirichletMultinomial(Multivariate):
    """SciPy's Dirichlet-multinomial, which has no draws and raises outside its support."""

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


@cache
def _multivariate_types() -> dict[type, type[Distribution]]:
    """The class that handles each of SciPy's own. A user's subclass may change the density."""
    plain = [
        stats.dirichlet([1, 1]),
        stats.invwishart(1, 1),
        stats.matrix_normal(),
        stats.multinomial(1, [1]),
        stats.random_table([1], [1]),
        stats.vonmises_fisher([0, 1]),
        stats.wishart(1, 1),
    ]
    return dict.fromkeys(map(type, plain), Multivariate) | {
        type(stats.dirichlet_multinomial([1, 1], 1)): DirichletMultinomial,
        type(stats.multivariate_hypergeom([1], 1)): Hypergeometric,
        type(stats.multivariate_t()): MultivariateStudent,
        type(stats.normal_inverse_gamma()): NormalInverseGamma,
        **({type(stats.matrix_t(df=1)): MatrixStudent} if hasattr(stats, "matrix_t") else {}),
    }


@cache
def _univariate_types() -> set[type]:
    """SciPy's own families. A user's subclass need not integrate to one."""
    families = [*vars(stats).values(), stats.rv_discrete(values=([0], [1]))]
    return {stats.rv_histogram, *(type(each) for each in families if isinstance(each, _FAMILY))}


def is_distribution(source: Any) -> bool:
    """Whether `source` has a density and can be drawn from, or is a list of such rows."""
    if isinstance(source, list):
        return bool(source) and all(map(is_distribution, source))
    if hasattr(source, "logpdf") or hasattr(source, "logpmf"):
        drawable = hasattr(source, "rvs") or hasattr(source, "sample")
        if drawable or type(source) in _multivariate_types():
            return True
    return isinstance(source, Distribution | Declaring)


def as_distribution(source: Any, shape: Shape, label: str) -> Distribution:
    """`source` as the distribution of a variable of this shape. `label` names it in errors."""
    if not is_distribution(source):
        raise InputError(
            f"The claim for {label} must be a SciPy distribution, a pm.X.dist(...) or a function "
            f"that returns one, not {type(source).__name__}."
        )
    if isinstance(source, Distribution):
        return source
    if isinstance(source, list):
        return Stacked([as_distribution(row, shape[1:], label) for row in source], shape)
    if isinstance(source, _FAMILY) and not source.numargs:
        source = source()
    if isinstance(source, stats.Binomial):
        # The older one shows its probability, whose rounding `highest` allows for.
        source = stats.binom(source.n, source.p)
    if callable(source):
        raise InputError(f"The distribution claimed for {label} has not been given its parameters.")
    if isinstance(family := getattr(source, "dist", None), _FAMILY):
        discrete = isinstance(family, stats.rv_discrete)
        return Independent(source, shape, discrete, type(family) in _univariate_types())
    if hasattr(source, "icdf"):
        return _random_variable(source, shape)
    if type(source) is FROZEN_NORMAL:
        normal = cholesky_normal(source, shape, source.mean, source.cov)
        return normal or SingularNormal(source, shape)
    if type(source) is _MATRIX_NORMAL:
        covariance = np.kron(source.rowcov, source.colcov)
        if normal := cholesky_normal(source, shape, source.mean.ravel(), covariance):
            return normal
    if isinstance(source, Declaring):
        return Declared(source, shape)
    return _multivariate_types().get(type(source), Distribution)(source, shape)


def _random_variable(source: Any, shape: Shape) -> Independent:
    """One of SciPy's newer random variables, under the method names of a frozen distribution."""
    own = np.shape(source.support()[0])

    def rvs(size: Shape, random_state: np.random.Generator) -> Any:
        if own == size[len(size) - len(own) :]:
            return source.sample(size[: len(size) - len(own)], rng=random_state)
        return source.icdf(random_state.random(size))

    same = ("logpdf", "logpmf", "cdf", "support", "mean")
    methods = SimpleNamespace(
        **{name: getattr(source, name, None) for name in same},
        dist=stats.norm if isinstance(source, stats.Normal) else None,
        sf=source.ccdf,
        ppf=source.icdf,
        std=source.standard_deviation,
        rvs=rvs,
    )
    trusted = isinstance(source, _CONTINUOUS | _DISCRETE | stats.Mixture)
    return Independent(methods, shape, isinstance(source, _DISCRETE), trusted)
