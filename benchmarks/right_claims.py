"""Random models with a right claim about each, written as a textbook gives it.

Each function returns the arguments of `cj.verify`. Sizes run from 1 to 2,000 rows, and units over
eight orders of magnitude.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from numpy.random import Generator
from scipy import special, stats

type Case = dict[str, Any]

FAMILIES: dict[str, Callable[[Generator], Case]] = {}


def family(make: Callable[[Generator], Case]) -> Callable[[Generator], Case]:
    FAMILIES[make.__name__.replace("_", " ")] = make
    return make


def spread(rng: Generator, low: float, high: float) -> float:
    """A number that is uniform in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rows(rng: Generator, least: int = 1, most: int = 2000) -> int:
    return int(spread(rng, least, most + 1))


def unit(rng: Generator) -> float:
    return spread(rng, 1e-4, 1e4)


def covariance(rng: Generator, size: int) -> np.ndarray:
    root = rng.normal(size=(size, size + 2)) * np.exp(rng.normal(size=(size, 1)))
    return root @ root.T / size


def regression(rng: Generator, most: int = 12) -> tuple[np.ndarray, np.ndarray, float]:
    """A design with an intercept and correlated columns, its targets, and their noise's sd."""
    weights = rows(rng, 2, most)
    count, share = weights + rows(rng, 3), rng.uniform(0, 0.95)
    X = (1 - share) ** 0.5 * rng.normal(size=(count, weights))
    X += share**0.5 * rng.normal(size=(count, 1))
    X[:, 0] = 1
    scale, noise = unit(rng), spread(rng, 0.03, 3)
    y = scale * (X @ rng.normal(size=weights) + noise * rng.normal(size=count))
    return X * 10 ** rng.uniform(-1, 1, weights), y, scale * noise


@family
def normal_mean(rng: Generator) -> Case:
    n, sd = rows(rng), unit(rng)
    m0, s0 = sd * rng.normal() * spread(rng, 1, 1e4), sd * spread(rng, 0.1, 100)
    y = rng.normal(rng.normal(m0, s0), sd, n)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", m0, s0), sd, observed=y)
    variance = 1 / (1 / s0**2 + n / sd**2)
    mean = variance * (m0 / s0**2 + y.sum() / sd**2)
    claim = stats.norm(mean, variance**0.5)
    return {"model": model, "claim": {"mu": claim}, "mode": {"mu": mean}}


@family
def beta_binomial(rng: Generator) -> Case:
    n, a, b = rows(rng, 1, 10**6), spread(rng, 0.3, 30), spread(rng, 0.3, 30)
    k = rng.binomial(n, rng.beta(a, b))
    with pm.Model() as model:
        pm.Binomial("k", n, pm.Beta("p", a, b), observed=k)
    evidence = stats.betabinom(n, a, b).logpmf(k)
    return {"model": model, "claim": {"p": stats.beta(a + k, b + n - k)}, "log_evidence": evidence}


@family
def gamma_poisson(rng: Generator) -> Case:
    groups, a, b = rows(rng, 1, 200), spread(rng, 0.01, 10), unit(rng)
    exposure = b * rng.uniform(0.5, 2, groups) * spread(rng, 0.1, 1000)
    y = rng.poisson(exposure * rng.gamma(a + 1, 1 / b, groups))
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", a, b, shape=groups) * exposure, observed=y)
    return {"model": model, "claim": {"rate": stats.gamma(a + y, scale=1 / (b + exposure))}}


@family
def exponential_rate_by_pymc(rng: Generator) -> Case:
    n, a, b = rows(rng), spread(rng, 0.1, 10), unit(rng)
    y = rng.exponential(b, n)
    with pm.Model() as model:
        pm.Exponential("y", pm.Gamma("rate", a, b), observed=y)
    evidence = a * np.log(b) - (a + n) * np.log(b + y.sum())
    evidence += special.gammaln(a + n) - special.gammaln(a)
    claim = {"rate": pm.Gamma.dist(a + n, b + y.sum())}
    return {"model": model, "claim": claim, "log_evidence": evidence}


@family
def variance(rng: Generator) -> Case:
    n, sd, a = rows(rng), unit(rng), spread(rng, 0.001, 10)
    y, b = rng.normal(0, sd, n), a * sd**2
    with pm.Model() as model:
        pm.Normal("y", 0, pm.InverseGamma("v", a, b) ** 0.5, observed=y)
    a, b = a + n / 2, b + y @ y / 2
    return {"model": model, "claim": stats.invgamma(a, scale=b), "mode": {"v": b / (a + 1)}}


@family
def uniform_bound(rng: Generator) -> Case:
    n, least, a = rows(rng, 1, 300), unit(rng), spread(rng, 1, 5)
    y = rng.uniform(0, least * spread(rng, 0.5, 10), n)
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("top", a, least), observed=y)
    return {"model": model, "claim": stats.pareto(a + n, scale=max(least, y.max()))}


@family
def truncated_mean(rng: Generator) -> Case:
    n, sd = rows(rng), unit(rng)
    y = rng.normal(sd * abs(rng.normal()) * rng.choice([0, 1]), sd, n)
    with pm.Model() as model:
        pm.Normal("y", pm.HalfNormal("mu", sd), sd, observed=y)
    mean, scale = y.sum() / (n + 1), sd / (n + 1) ** 0.5
    return {"model": model, "claim": stats.truncnorm(-mean / scale, np.inf, mean, scale)}


@family
def simplex(rng: Generator) -> Case:
    prior = rng.uniform(0.5, 2, rows(rng, 2, 30)) * spread(rng, 0.5, 10)
    counts = rng.multinomial(n := rows(rng, 1, 10**5), rng.dirichlet(prior))
    with pm.Model() as model:
        pm.Multinomial("counts", n, pm.Dirichlet("p", prior), observed=counts)
    write = stats.dirichlet if rng.random() < 0.5 else pm.Dirichlet.dist
    evidence = stats.dirichlet_multinomial(prior, n).logpmf(counts)
    return {"model": model, "claim": {"p": write(prior + counts)}, "log_evidence": evidence}


@family
def transition_matrix(rng: Generator) -> Case:
    states = rows(rng, 2, 6)
    moves = rng.poisson(spread(rng, 1, 300), (states, states)) + np.eye(states, dtype=int)
    with pm.Model() as model:
        pm.Multinomial("n", moves.sum(1), pm.Dirichlet("p", np.ones(moves.shape)), observed=moves)
    return {"model": model, "claim": {"p": [stats.dirichlet(1 + row) for row in moves]}}


@family
def ridge_regression(rng: Generator) -> Case:
    X, y, sd = regression(rng, 40)
    prior, size = y.std() * spread(rng, 0.3, 100), X.shape[1]
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("w", 0, prior, shape=size), sd, observed=y)
    S = np.linalg.inv(np.eye(size) / prior**2 + X.T @ X / sd**2)
    m = S @ X.T @ y / sd**2
    evidence = stats.norm(X @ m, sd).logpdf(y).sum() + stats.norm(0, prior).logpdf(m).sum()
    evidence += np.linalg.slogdet(2 * np.pi * S)[1] / 2
    claim = {"w": stats.multivariate_normal(m, S)}
    return {"model": model, "claim": claim, "log_evidence": evidence, "mode": {"w": m}}


def _normal_gamma(rng: Generator) -> tuple[Any, np.ndarray, np.ndarray, float, float, float]:
    X, y, sd = regression(rng)
    a, k = spread(rng, 0.01, 5), spread(rng, 1e-3, 1)
    with pm.Model() as model:
        tau = pm.Gamma("tau", a, a * sd**2)
        w = pm.Normal("w", 0, tau=k * tau, shape=X.shape[1])
        pm.Normal("y", X @ w, tau=tau, observed=y)
    return model, X, y, a, a * sd**2, k


@family
def normal_gamma_regression(rng: Generator) -> Case:
    model, X, y, a, b, k = _normal_gamma(rng)
    precision = k * np.eye(X.shape[1]) + X.T @ X
    V = np.linalg.inv(precision)
    m = V @ X.T @ y
    a, b = a + len(y) / 2, b + (y @ y - m @ precision @ m) / 2
    claim = {
        "tau": stats.gamma(a, scale=1 / b),
        "w": lambda tau: stats.multivariate_normal(m, V / tau),
    }
    return {"model": model, "claim": claim}


@family
def regression_predictive(rng: Generator) -> Case:
    model, X, y, a, b, k = _normal_gamma(rng)
    new = X[:3] * rng.uniform(0.5, 2)
    with model:
        pm.Normal("new", new @ model["w"], tau=model["tau"])
    V = np.linalg.inv(k * np.eye(X.shape[1]) + X.T @ X)
    m = V @ X.T @ y
    a, b = a + len(y) / 2, b + (np.sum((y - X @ m) ** 2) + k * m @ m) / 2
    claim = {
        "w": stats.multivariate_t(m, V * b / a, df=2 * a),
        "tau": lambda w: stats.gamma(
            a + len(m) / 2, scale=1 / (b + (w - m) @ np.linalg.solve(V, w - m) / 2)
        ),
    }
    scale = np.sqrt(b / a * (1 + np.sum(new @ V * new, axis=1)))
    return {"model": model, "claim": claim, "predictive": {"new": stats.t(2 * a, new @ m, scale)}}


@family
def gibbs_step_of_a_regression(rng: Generator) -> Case:
    model, X, y, a, b, k = _normal_gamma(rng)

    def noise(w: np.ndarray) -> Any:
        squares = np.sum((y - X @ w) ** 2) + k * w @ w
        return stats.gamma(a + sum(X.shape) / 2, scale=1 / (b + squares / 2))

    def weights(tau: float) -> Any:
        S = np.linalg.inv(tau * (k * np.eye(X.shape[1]) + X.T @ X))
        return stats.multivariate_normal(tau * S @ X.T @ y, S)

    return {"model": model, "claim": {"tau": noise} if rng.random() < 0.5 else {"w": weights}}


@family
def gibbs_step_of_a_hierarchy(rng: Generator) -> Case:
    groups, scale, a = rows(rng, 3, 100), unit(rng), spread(rng, 0.001, 3)
    se = scale * rng.uniform(0.3, 2, groups)
    y, b, s0 = rng.normal(rng.normal(scale, scale, groups), se), a * scale**2, 100 * scale
    with pm.Model() as model:
        mu, v = pm.Normal("mu", 0, s0), pm.InverseGamma("v", a, b)
        pm.Normal("y", pm.Normal("theta", mu, v**0.5, shape=groups), se, observed=y)

    def theta(mu: float, v: float) -> Any:
        precision = 1 / se**2 + 1 / v
        return stats.norm((y / se**2 + mu / v) / precision, precision**-0.5)

    def mean(theta: np.ndarray, v: float) -> Any:
        precision = groups / v + 1 / s0**2
        return pm.Normal.dist(theta.sum() / v / precision, tau=precision)

    def between(theta: np.ndarray, mu: float) -> Any:
        return stats.invgamma(a + groups / 2, scale=b + np.sum((theta - mu) ** 2) / 2)

    return {
        "model": model,
        "claim": [{"theta": theta}, {"mu": mean}, {"v": between}][rng.integers(3)],
    }


@family
def normal_wishart(rng: Generator) -> Case:
    size, n, kappa = rows(rng, 2, 5), rows(rng, 2, 500), spread(rng, 0.01, 3)
    truth, nu = covariance(rng, size) * unit(rng) ** 2, size + int(rng.integers(1, 6))
    Y = rng.multivariate_normal(np.sqrt(np.diag(truth)), truth, n)
    scatter = np.diag(np.diag(truth)) * nu
    with pm.Model() as model:
        P = pm.Wishart("P", nu=nu, V=np.linalg.inv(scatter))
        pm.MvNormal("Y", pm.MvNormal("mu", np.zeros(size), tau=kappa * P), tau=P, observed=Y)
    mean = Y.mean(axis=0)
    scatter = scatter + (Y - mean).T @ (Y - mean) + kappa * n / (kappa + n) * np.outer(mean, mean)
    claim = {
        "P": stats.wishart(nu + n, np.linalg.inv(scatter)),
        "mu": lambda P: stats.multivariate_normal(
            n * mean / (kappa + n), np.linalg.inv((kappa + n) * P)
        ),
    }
    return {"model": model, "claim": claim}


@family
def matrix_of_weights(rng: Generator) -> Case:
    X, _, sd = regression(rng, 5)
    outputs, size = rows(rng, 2, 4), X.shape[1]
    noise = covariance(rng, outputs) * sd**2
    Y = X @ rng.normal(0, sd, (size, outputs))
    Y += rng.multivariate_normal(np.zeros(outputs), noise, len(X))
    with pm.Model() as model:
        W = pm.MatrixNormal("W", np.zeros((size, outputs)), rowcov=np.eye(size), colcov=noise)
        pm.MvNormal("Y", X @ W, noise, observed=Y)
    V = np.linalg.inv(np.eye(size) + X.T @ X)
    return {"model": model, "claim": {"W": stats.matrix_normal(V @ X.T @ Y, V, noise)}}


@family
def kalman_update(rng: Generator) -> Case:
    size, seen, scale = rows(rng, 2, 8), rows(rng, 1, 5), unit(rng)
    P, R = covariance(rng, size) * scale**2, covariance(rng, seen) * scale**2
    m, H = rng.normal(0, 10 * scale, size), rng.normal(size=(seen, size))
    S = H @ P @ H.T + R
    y = rng.multivariate_normal(H @ m, S)
    with pm.Model() as model:
        pm.MvNormal("y", H @ pm.MvNormal("x", m, P), R, observed=y)
    K = P @ H.T @ np.linalg.inv(S)
    write = stats.multivariate_normal if rng.random() < 0.5 else pm.MvNormal.dist
    claim = {"x": write(m + K @ (y - H @ m), P - K @ S @ K.T)}
    evidence = stats.multivariate_normal(H @ m, S).logpdf(y)
    return {"model": model, "claim": claim, "log_evidence": evidence}


@family
def unseen_count(rng: Generator) -> Case:
    rate, p = spread(rng, 1, 1000), rng.uniform(0.05, 0.95)
    seen = rng.poisson(rate * p)
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("total", rate), p, observed=seen)
    claim = stats.poisson(rate * (1 - p), loc=seen)
    return {"model": model, "claim": claim, "log_evidence": stats.poisson(rate * p).logpmf(seen)}


@family
def mixture_labels(rng: Generator) -> Case:
    n, sd, gap, share = rows(rng, 2, 100), unit(rng), spread(rng, 0.5, 8), rng.uniform(0.1, 0.9)
    y = rng.normal(sd * gap * (rng.random(n) < share), sd)
    with pm.Model() as model:
        centres = pm.Normal("centres", [0, sd * gap], sd)
        pm.Normal("y", centres[pm.Bernoulli("z", share, shape=n)], sd, observed=y)

    def labels(centres: np.ndarray) -> Any:
        first, second = stats.norm.pdf(y, centres[:, None], sd) * [[1 - share], [share]]
        return stats.bernoulli(second / (first + second))

    return {"model": model, "claim": {"z": labels}}


@family
def change_point(rng: Generator) -> Case:
    n, rate = rows(rng, 5, 120), spread(rng, 0.5, 30)
    y = rng.poisson(np.where(np.arange(n) < n // 3, rate, rate * spread(rng, 0.3, 3)))
    with pm.Model() as model:
        k, rates = pm.DiscreteUniform("k", 0, n - 1), pm.Gamma("rates", 2, 2 / rate, shape=2)
        pm.Poisson("y", pm.math.switch(np.arange(n) < k, rates[0], rates[1]), observed=y)

    def switch(rates: np.ndarray) -> Any:
        gain = y * np.log(rates[0] / rates[1]) - rates[0] + rates[1]
        return stats.rv_discrete(values=(range(n), special.softmax(np.cumsum(gain) - gain)))

    return {"model": model, "claim": {"k": switch}}


@family
def logistic_log_density(rng: Generator) -> Case:
    X, _, _ = regression(rng, 6)
    X, prior = X / np.abs(X).mean(axis=0), spread(rng, 1, 10)
    y = rng.binomial(1, special.expit(X @ rng.normal(0, 0.5, X.shape[1])))
    with pm.Model() as model:
        eta = X @ pm.Normal("b", 0, prior, shape=X.shape[1])
        link = {"logit_p": eta} if rng.random() < 0.5 else {"p": pm.math.sigmoid(eta)}
        pm.Bernoulli("y", **link, observed=y)

    def log_density(b: np.ndarray) -> float:
        return y @ X @ b - np.logaddexp(0, X @ b).sum() - b @ b / prior**2 / 2

    return {"model": model, "claim": log_density}


@family
def student_log_density(rng: Generator) -> Case:
    scale, nu = unit(rng), spread(rng, 1, 30)
    y = scale * (3 + rng.standard_t(nu, rows(rng, 3)))
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 10 * scale), pm.HalfCauchy("sigma", scale)
        pm.StudentT("y", nu=nu, mu=mu, sigma=sigma, observed=y)

    def log_density(mu: float, sigma: float) -> float:
        prior = stats.norm.logpdf(mu, 0, 10 * scale) + stats.halfcauchy.logpdf(sigma, scale=scale)
        return prior + stats.t.logpdf(y, nu, mu, sigma).sum()

    return {"model": model, "claim": log_density}


@family
def evidence_alone(rng: Generator) -> Case:
    case = [beta_binomial, exponential_rate_by_pymc, kalman_update][rng.integers(3)](rng)
    return {"model": case["model"], "log_evidence": case["log_evidence"]}


@family
def mode_alone(rng: Generator) -> Case:
    model, X, y, a, b, k = _normal_gamma(rng)
    w = np.linalg.solve(k * np.eye(X.shape[1]) + X.T @ X, X.T @ y)
    rate = b + (np.sum((y - X @ w) ** 2) + k * w @ w) / 2
    return {"model": model, "mode": {"w": w, "tau": (a - 1 + sum(X.shape) / 2) / rate}}
