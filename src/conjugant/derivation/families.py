"""The families that a conditional can belong to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from conjugant.core.arrays import Array
from conjugant.derivation.distributions import Arguments
from conjugant.derivation.expressions import Expr, call, log, number
from conjugant.derivation.log_densities import lgamma, log_multigamma
from conjugant.derivation.runtime import solve
from conjugant.derivation.sums import extreme, logdet, total


@dataclass(frozen=True)
class Family:
    """A distribution in the parameters that add up, term by term.

    Attributes:
        scipy, arguments: SciPy's family, and its keywords from these parameters.
        draw: code for one draw, with the parameters by position.
        meaning: what a reader needs to know of the parameters.
        log_normaliser: of the density without its constant, from the parameters and their indices.
    """

    name: str
    parameters: tuple[str, ...]
    scipy: Any = None
    arguments: Arguments = dict
    draw: str = ""
    meaning: str = ""
    log_normaliser: Callable[..., Expr] | None = None


def _called(*keywords: str) -> Arguments:
    """For parameters that SciPy takes as they are."""
    return lambda *values: dict(zip(keywords, values, strict=True))


def _by_precision(mean: Array, precision: Array) -> dict[str, Any]:
    return {"loc": mean, "scale": precision**-0.5}


def _by_precision_matrix(mean: Array, precision: Array) -> dict[str, Any]:
    square = precision.reshape(mean.size, mean.size)
    return {"mean": mean.ravel(), "cov": stats.Covariance.from_precision(square)}


def _multivariate_normal(precision: Array, shift: Array) -> dict[str, Any]:
    square = precision.reshape(shift.size, shift.size)
    return _by_precision_matrix(solve(square, shift.ravel()), square)


def _inverse(precision: Array) -> Array:
    covariance = solve(precision, np.eye(len(precision)))
    return np.asarray(covariance + covariance.T) / 2


def _truncated_normal(precision: Array, shift: Array, lower: Array, upper: Array) -> dict[str, Any]:
    mean, sd = shift / precision, precision**-0.5
    return {"a": (lower - mean) / sd, "b": (upper - mean) / sd, "loc": mean, "scale": sd}


def _dirichlet_normaliser(a: Expr, k: Expr) -> Expr:
    return total(lgamma(a), k) - lgamma(total(a, k))


def _wishart_normaliser(nu: Expr, inverse_scale: Expr, i: Expr, j: Expr) -> Expr:
    volume = i.size() * log(number(2)) - logdet(inverse_scale, i, j)
    return nu * volume / 2 + log_multigamma(nu / 2, i.size)


_GAUSSIAN = ("precision", "shift")
NORMAL = Family(
    "Normal",
    _GAUSSIAN,
    stats.norm,
    lambda precision, shift: _by_precision(shift / precision, precision),
    "rng.normal({1} / {0}, {0} ** -0.5)",
)
MULTIVARIATE_NORMAL = Family(
    "Normal", _GAUSSIAN, stats.multivariate_normal, _multivariate_normal, "normal(rng, {0}, {1})"
)
NORMAL_BY_MEAN = Family("Normal", ("mean", "precision"), stats.norm, _by_precision)
MULTIVARIATE_BY_MEAN = Family(
    "Normal", ("mean", "precision"), stats.multivariate_normal, _by_precision_matrix
)
NORMAL_BY_VARIANCE = Family(
    "Normal", ("mean", "variance"), stats.norm, lambda mean, v: _by_precision(mean, 1 / v)
)
MULTIVARIATE_BY_COVARIANCE = Family(
    "Normal", ("mean", "covariance"), stats.multivariate_normal, _called("mean", "cov")
)
STUDENT = Family(
    "StudentT",
    ("dof", "location", "squared scale"),
    stats.t,
    lambda dof, location, square: {"df": dof, "loc": location, "scale": np.sqrt(square)},
)
MULTIVARIATE_STUDENT = Family(
    "StudentT",
    ("dof", "location", "scale matrix"),
    stats.multivariate_t,
    lambda dof, location, scale: {"df": float(dof), "loc": location, "shape": scale},
)
MATRIX_NORMAL = Family(
    "MatrixNormal",
    ("mean", "row precision", "column precision"),
    stats.matrix_normal,
    lambda mean, rows, columns: {
        "mean": mean,
        "rowcov": _inverse(rows),
        "colcov": _inverse(columns),
    },
)
MATRIX_STUDENT = Family(
    "MatrixT",
    ("dof", "location", "row spread", "column spread"),
    getattr(stats, "matrix_t", None),
    lambda dof, mean, rows, columns: {
        "df": float(dof),
        "mean": mean,
        "row_spread": rows,
        "col_spread": columns,
    },
    meaning="A matrix t has the parameters of SciPy's matrix_t.",
)
BETA_BINOMIAL = Family(
    "BetaBinomial",
    ("trials", "alpha", "beta"),
    stats.betabinom,
    lambda n, a, b: {"n": n.astype(int), "a": a, "b": b},
)
NEGATIVE_BINOMIAL = Family(
    "NegativeBinomial",
    ("n", "p"),
    stats.nbinom,
    _called("n", "p"),
    meaning="A negative binomial counts the failures before n successes, each of probability p.",
)
LOMAX = Family("Lomax", ("shape", "scale"), stats.lomax, _called("c", "scale"))
TRUNCATED_NORMAL = Family(
    "TruncatedNormal",
    (*_GAUSSIAN, "lower", "upper"),
    stats.truncnorm,
    _truncated_normal,
    "truncated_normal(rng, {0}, {1}, {2}, {3})",
)
LOGNORMAL = Family(
    "LogNormal",
    _GAUSSIAN,
    stats.lognorm,
    lambda precision, shift: {"s": precision**-0.5, "scale": np.exp(shift / precision)},
    "rng.lognormal({1} / {0}, {0} ** -0.5)",
    "A lognormal's mean and variance are those of the log.",
)
GAMMA = Family(
    "Gamma",
    ("shape", "rate"),
    stats.gamma,
    lambda shape, rate: {"a": shape, "scale": 1 / rate},
    "rng.gamma({0}, 1 / {1})",
    log_normaliser=lambda shape, rate: lgamma(shape) - shape * log(rate),
)
INVERSE_GAMMA = Family(
    "InverseGamma",
    ("shape", "scale"),
    stats.invgamma,
    _called("a", "scale"),
    "1 / rng.gamma({0}, 1 / {1})",
    log_normaliser=GAMMA.log_normaliser,
)
GIG = Family(
    "GIG",
    ("p", "a", "b"),
    stats.geninvgauss,
    lambda p, a, b: {"p": p, "b": np.sqrt(a * b), "scale": np.sqrt(b / a)},
    "generalised_inverse_gaussian(rng, {0}, {1}, {2})",
    "GIG is the generalised inverse Gaussian, with density ∝ x^(p - 1) exp(-(a x + b/x)/2).",
    lambda p, a, b: log(number(2)) + call("log_bessel", p, a * b) + p * (log(b) - log(a)) / 2,
)
INVERSE_GAUSSIAN = Family(
    "InverseGaussian",
    ("mean", "shape"),
    stats.invgauss,
    lambda mean, shape: {"mu": mean / shape, "scale": shape},
    "rng.wald({0}, {1})",
)
BETA = Family(
    "Beta",
    ("alpha", "beta"),
    stats.beta,
    _called("a", "b"),
    "rng.beta({0}, {1})",
    log_normaliser=lambda a, b: lgamma(a) + lgamma(b) - lgamma(a + b),
)
PARETO = Family(
    "Pareto",
    ("shape", "lower"),
    stats.pareto,
    _called("b", "scale"),
    "{1} * (1 + rng.pareto({0}))",
    log_normaliser=lambda shape, lower: -log(shape) - shape * log(lower),
)
UNIFORM = Family(
    "Uniform",
    ("lower", "upper"),
    stats.uniform,
    lambda lower, upper: {"loc": lower, "scale": upper - lower},
    "rng.uniform({0}, {1})",
    log_normaliser=lambda lower, upper: log(upper - lower),
)
POISSON = Family(
    "Poisson",
    ("rate",),
    stats.poisson,
    _called("mu"),
    "rng.poisson({0})",
    log_normaliser=lambda rate: rate,
)
DIRICHLET = Family(
    "Dirichlet",
    ("concentration",),
    stats.dirichlet,
    _called("alpha"),
    "dirichlet(rng, {0})",
    log_normaliser=_dirichlet_normaliser,
)
WISHART = Family(
    "Wishart",
    ("dof", "inverse scale"),
    stats.wishart,
    lambda dof, inverse: {"df": float(dof), "scale": np.linalg.inv(inverse)},
    "wishart(rng, {0}, {1})",
    "A Wishart's mean is its dof times the inverse of its inverse scale.",
    _wishart_normaliser,
)
CATEGORICAL = Family(
    "Categorical",
    ("log weight",),
    draw="categorical(rng, {0})",
    meaning="The probability of each value of a label is proportional to exp(log weight).",
    log_normaliser=lambda weight, k: extreme("logsumexp", weight, k),
)
GAUSSIAN = (NORMAL, MULTIVARIATE_NORMAL)
