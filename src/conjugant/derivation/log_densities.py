"""Each distribution's log density as an expression, under PyTensor's name and in its parameters."""

from collections.abc import Callable
from dataclasses import dataclass

from conjugant.derivation.expressions import (
    PI,
    ZERO,
    Expr,
    Support,
    Symbol,
    add,
    call,
    index,
    indices,
    log,
    number,
)
from conjugant.derivation.sums import inverse, logdet, total

type Entries = Callable[..., Expr]
"""An array as a function of its indices."""

LOG_2PI = Expr("log", (PI() * 2,))


@dataclass(frozen=True)
class Law:
    """A distribution.

    Attributes:
        letters: what each parameter is called if it is a bare number. In "s/b" the second is for
            a number that was given as its reciprocal, as a rate or a precision is.
        ranks: of the value and of each parameter, if any is an array. `log_density` then takes
            the length of the last axis first, and arrays as `Entries`.
    """

    support: Support
    letters: str
    log_density: Callable[..., Expr]
    ranks: tuple[int, ...] = ()


def lgamma(e: Expr) -> Expr:
    return call("lgamma", e)


def log_multigamma(a: Expr, size: Symbol) -> Expr:
    return call("log_multigamma", a, size())


def at_most(low: Expr | None, high: Expr | None) -> Expr:
    """The log of an indicator. None stands for an infinite bound."""
    return ZERO if low is None or high is None else call("require", call("at_most", low, high))


def _normal(x: Expr, mean: Expr, sd: Expr) -> Expr:
    return -log(sd) - (x - mean) ** 2 / sd**2 / 2 - LOG_2PI / 2


def _truncated_normal(x: Expr, mean: Expr, sd: Expr, low: Expr | None, high: Expr | None) -> Expr:
    below = [call("normal_cdf", (mean - end) / sd) if end else None for end in (low, high)]
    mass = (below[0] or number(1)) - (below[1] or ZERO)
    return _normal(x, mean, sd) - log(mass) + at_most(low, x) + at_most(x, high)


def _gamma(x: Expr, shape: Expr, scale: Expr) -> Expr:
    return (shape - 1) * log(x) - x / scale - shape * log(scale) - lgamma(shape)


def _beta(x: Expr, a: Expr, b: Expr) -> Expr:
    return (a - 1) * log(x) + (b - 1) * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b)


def _binomial(x: Expr, n: Expr, p: Expr) -> Expr:
    ways = lgamma(n + 1) - lgamma(x + 1) - lgamma(n - x + 1)
    return x * log(p) + (n - x) * log(1 - p) + ways + at_most(x, n) * bool(n.needs)


def _negative_binomial(x: Expr, n: Expr, p: Expr) -> Expr:
    return n * log(p) + x * log(1 - p) + lgamma(x + n) - lgamma(n) - lgamma(x + 1)


def _student(x: Expr, nu: Expr, mean: Expr, sd: Expr) -> Expr:
    constant = lgamma((nu + 1) / 2) - lgamma(nu / 2) - log(nu * PI()) / 2
    return constant - log(sd) - (nu + 1) / 2 * log((x - mean) ** 2 / (nu * sd**2) + 1)


def _cauchy(x: Expr, centre: Expr, scale: Expr) -> Expr:
    return -log(PI() * scale) - log((x - centre) ** 2 / scale**2 + 1)


def _weibull(x: Expr, k: Expr, scale: Expr) -> Expr:
    return log(k) + (k - 1) * log(x) - k * log(scale) - call("power", x / scale, k)


def _wald(x: Expr, mean: Expr, shape: Expr, shift: Expr) -> Expr:
    x = x - shift
    return (log(shape) - LOG_2PI - log(x) * 3 - shape * (x - mean) ** 2 / (mean**2 * x)) / 2


def _multivariate_normal(size: Symbol, x: Entries, mean: Entries, covariance: Entries) -> Expr:
    i, j, a, b = indices([size] * 4)
    form = (x(i) - mean(i)) * inverse(covariance(a, b), a, b, i, j) * (x(j) - mean(j))
    return add(-logdet(covariance(a, b), a, b), -total(form, i, j), -size() * LOG_2PI) / 2


def _wishart(size: Symbol, x: Entries, nu: Expr, scale: Entries) -> Expr:
    i, j, a, b = indices([size] * 4)
    return add(
        (nu - size() - 1) * logdet(x(a, b), a, b) / 2,
        -total(inverse(scale(a, b), a, b, i, j) * x(i, j), i, j) / 2,
        -nu * (size() * log(number(2)) + logdet(scale(a, b), a, b)) / 2,
        -log_multigamma(nu / 2, size),
    )


def matrix_normal(
    sizes: tuple[Symbol, ...], x: Entries, mean: Entries, rows: Entries, columns: Entries
) -> Expr:
    i, j, a, b = indices([sizes[0]] * 4)
    k, m, c, d = indices([sizes[1]] * 4)
    weight = inverse(rows(a, b), a, b, i, j) * inverse(columns(c, d), c, d, k, m)
    form = total((x(i, k) - mean(i, k)) * weight * (x(j, m) - mean(j, m)), k, m, i, j)
    volume = sizes[1]() * logdet(rows(a, b), a, b) + sizes[0]() * logdet(columns(c, d), c, d)
    return add(-form, -volume, -sizes[0]() * sizes[1]() * LOG_2PI) / 2


def _dirichlet(size: Symbol, x: Entries, a: Entries) -> Expr:
    k = index(size)
    return total((a(k) - 1) * log(x(k)), k) + lgamma(total(a(k), k)) - total(lgamma(a(k)), k)


def _multinomial(size: Symbol, x: Entries, n: Expr, p: Entries) -> Expr:
    k = index(size)
    return total(x(k) * log(p(k)), k) + lgamma(n + 1) - total(lgamma(x(k) + 1), k)


_LOG_2 = log(number(2))
LAWS = {
    "flat": Law("real", "", lambda x: ZERO),
    "half_flat": Law("positive", "", lambda x: ZERO),
    "normal": Law("real", "m s/lambda", _normal),
    "halfnormal": Law("positive", "m s/lambda", lambda x, m, s: _normal(x, m, s) + _LOG_2),
    "truncated_normal": Law("real", "m s/lambda l u", _truncated_normal),
    "lognormal": Law("positive", "m s/lambda", lambda x, m, s: _normal(log(x), m, s) - log(x)),
    "gamma": Law("positive", "a s/b", _gamma),
    "exponential": Law("positive", "s/b", lambda x, scale: -log(scale) - x / scale),
    "invgamma": Law("positive", "a b", lambda x, a, b: _gamma(x**-1, a, b**-1) - log(x) * 2),
    "beta": Law("unit", "a b", _beta),
    "uniform": Law("real", "l u", lambda x, a, b: at_most(a, x) + at_most(x, b) - log(b - a)),
    "pareto": Law(
        "positive", "a m", lambda x, a, m: log(a) + a * log(m) - (a + 1) * log(x) + at_most(m, x)
    ),
    "laplace": Law("real", "m b", lambda x, m, b: -log(b * 2) - call("abs", x - m) / b),
    "t": Law("real", "nu m s/lambda", _student),
    "cauchy": Law("real", "m s", _cauchy),
    "halfcauchy": Law("positive", "s", lambda x, s: _cauchy(x, ZERO, s) + _LOG_2),
    "weibull": Law("positive", "k s", _weibull),
    "wald": Law("positive", "mu lambda c", _wald),
    "bernoulli": Law("integer", "p", lambda x, p: x * log(p) + (1 - x) * log(1 - p)),
    "binomial": Law("integer", "n p", _binomial),
    "poisson": Law("integer", "mu", lambda x, rate: x * log(rate) - rate - lgamma(x + 1)),
    "geometric": Law("integer", "p", lambda x, p: log(p) + (x - 1) * log(1 - p)),
    "negative_binomial": Law("integer", "n p", _negative_binomial),
    "discrete_uniform": Law(
        "integer", "l u", lambda x, a, b: at_most(a, x) + at_most(x, b) - log(b - a + 1)
    ),
    "categorical": Law("integer", "p", lambda _, x, p: log(p(x)), (0, 1)),
    "multinomial": Law("other", "n p", _multinomial, (1, 0, 1)),
    "dirichlet": Law("simplex", "a", _dirichlet, (1, 1)),
    "multivariate_normal": Law("real", "m S/Lambda", _multivariate_normal, (1, 1, 2)),
    "wishart": Law("matrix", "nu V", _wishart, (2, 0, 2)),
    "matrixnormal": Law("real", "M U V", matrix_normal, (2, 2, 2, 2)),
}
