"""A wrong claim is set beside the right formula."""

from functools import cache

import numpy as np
import pymc as pm
import pytest
from derivation_support import MODELS, X, Y, counts, exposure, g, y
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import conjugant as cj
from conjugant import claims

N, D = X.shape
LAMBDA = 0.3 * np.eye(4) + X.T @ X
M = np.linalg.solve(LAMBDA, X.T @ y)


def gamma(shape, rate):
    return stats.gamma(shape, scale=1 / rate)


def normal(precision, shift):
    return stats.multivariate_normal(np.linalg.solve(precision, shift), np.linalg.inv(precision))


def group_means(mu, tau, beta, w):
    sums, sizes = np.bincount(g, y), np.bincount(g)
    return stats.norm((tau * mu + beta * sums) / (tau + beta * sizes), (tau + beta * sizes) ** -0.5)


def scatter(mu):
    return np.linalg.inv([[2, 0.3], [0.3, 1]]) + (Y - mu).T @ (Y - mu)


def variance():
    with pm.Model() as model:
        tau = pm.Gamma("tau", 2.2, 1.3)
        pm.Deterministic("v", 1 / tau)
        pm.Normal("t", 0, tau=tau, observed=y)
    return model


def logistic():
    with pm.Model() as model:
        pm.Bernoulli("t", logit_p=X @ pm.Normal("w", 0, 1.7, shape=4), observed=y > 0)
    return model


@cache
def built(name):
    return (MODELS | {"variance": variance, "logistic": logistic})[name]()


def one_weight(j, w, beta):
    """The residual still holds the weight's own part."""
    precision = LAMBDA[j, j]
    return stats.norm(X[:, j] @ (y - X @ w) / precision, (beta * precision) ** -0.5)


def mean_field():
    """The update of beta, with the squares taken at the mean of w alone."""
    rate = 3 + (0.3 * M @ M + ((y - X @ M) ** 2).sum()) / 2
    factors = {"w": normal(0.83 * LAMBDA, 0.83 * X.T @ y), "beta": gamma(2 + (N + D) / 2, rate)}
    return claims.MeanField(factors, updated="beta")


PRIOR = np.linalg.inv(np.eye(4) + 0.3)
COVARIANCE = np.linalg.inv(PRIOR + 2.5 * X.T @ X)
SQUARES = ((y - y.mean()) ** 2).sum()
GAP = 3 * N / (3 + N) * (y.mean() - 0.5) ** 2

SLIPS = {
    "a count for a sum": (
        "gamma_poisson",
        {"rate": gamma(2 + counts.sum(), 3 + N)},
        ["rate equals b_rate + N, but should be b_rate + Σ_i exposure[i]"],
    ),
    "two wrong parameters": (
        "gamma_poisson",
        {"rate": gamma(2 + counts.mean(), exposure.sum())},
        ["a mean for a sum", "leaves out b_rate, from the prior of rate"],
    ),
    "the prior's share of the shape": (
        "normal_gamma",
        {"beta": lambda w: gamma(2 + N / 2, 3 + (0.3 * w @ w + ((y - X @ w) ** 2).sum()) / 2)},
        ["leaves out D/2, from the prior of w"],
    ),
    "both factors of a posterior": (
        "normal_gamma",
        {
            "beta": gamma(2 + N / 2, 3 + (y @ y + M @ LAMBDA @ M) / 2),
            "w": lambda beta: stats.multivariate_normal(M, np.linalg.inv(LAMBDA)),
        },
        ["wrong sign on", "The claim's precision equals"],
    ),
    "a residual": ("random_intercepts", {"u": group_means}, ["a term is missing inside"]),
    "a matrix": (
        "normal_wishart",
        {"Lambda": lambda mu: stats.wishart(5 + N + 1, np.linalg.inv(scatter(mu)))},
        ["leaves out c_mu (mu - m_mu) (mu - m_mu)ᵀ, from the prior of mu"],
    ),
    "two slips in one parameter": (
        "normal_gamma",
        {"beta": lambda w: gamma(2 + (N + D) / 2, 3 + 0.3 * w @ w + ((y - X @ w) ** 2).sum())},
        ["twice c_w ‖w‖²/2", "twice ‖y - X w‖²/2"],
    ),
    "a gain": (
        "bishop",
        stats.multivariate_normal(np.arange(4) + 2.5 * COVARIANCE @ X.T @ y, COVARIANCE),
        ["the gain is applied to the data"],
    ),
    "a log density": (
        "logistic",
        lambda w: (y > 0) @ X @ w - w @ w / 1.7**2 / 2,
        ["leaves out -Σ_i softplus"],
    ),
    "an entry": ("normal_gamma", {"w[j]": one_weight}, ["leaves out beta w[", "By derivation, w["]),
    "a Deterministic": (
        "variance",
        {"v": stats.invgamma(0.2 + N / 2, scale=1.3 + y @ y / 2)},
        ["from the Jacobian from tau to v", "v | data ~ InverseGamma"],
    ),
    "a marginal": (
        "normal_inverse_gamma",
        claims.Marginal({"s2": stats.invgamma(3 + N / 2, scale=2 + SQUARES / 2)}),
        ["leaves out", "the gap between the estimate and the prior mean"],
    ),
    "a Student marginal": (
        "normal_inverse_gamma",
        claims.Marginal(
            {
                "mu": stats.t(
                    6 + N, (1.5 + y.sum()) / (3 + N), ((4 + SQUARES + GAP) / (6 + N) / N) ** 0.5
                )
            }
        ),
        ["leaves out the term c_mu", "mu | data ~ StudentT"],
    ),
    "a step of a sweep": (
        "gamma_poisson",
        claims.Sweep([{"rate": gamma(2 + counts.sum(), 3 + N)}]),
        ["a count for a sum"],
    ),
    "a mean-field update": (
        "normal_gamma",
        mean_field(),
        ["has 0 in place of Cov", "q(beta) = Gamma"],
    ),
    "a plain function": (
        "ard",
        lambda w: normal(np.eye(4) + X.T @ X, X.T @ y).logpdf(w),
        ["By derivation, w | alpha, beta, data ~ Normal"],
    ),
}


@pytest.mark.parametrize(
    "slip",
    [pytest.param(s, marks=[pytest.mark.slow] * (k > 2)) for k, s in enumerate(SLIPS)],
)
def test_the_slip_is_named(slip):
    model, claim, phrases = SLIPS[slip]
    result = cj.verify(built(model), claim, mcmc=False, seed=1)
    assert result.verdict == "disagree"
    said = " ".join(finding.text for finding in result.findings)
    for phrase in phrases:
        assert phrase in said


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_an_error_that_no_slip_explains_gets_the_formula_alone(seed):
    claim = {"rate": gamma(2 + counts.sum(), np.random.default_rng(seed).uniform(5, 60))}
    said = cj.verify(built("gamma_poisson"), claim, mcmc=False, seed=1).diagnosis
    assert "rate = b_rate + Σ_i exposure[i]" in said
    assert "The claim" not in said
