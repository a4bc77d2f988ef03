"""A wrong claim is set beside the right formula."""

import numpy as np
import pytest
from derivation_support import MODELS, X, Y, counts, exposure, g, y
from scipy import stats

import conjugant as cj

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
        ["wrong sign on", "has 1 in place of beta throughout"],
    ),
    "a residual": ("random_intercepts", {"u": group_means}, ["a term is missing inside"]),
    "a matrix": (
        "normal_wishart",
        {"Lambda": lambda mu: stats.wishart(5 + N + 1, np.linalg.inv(scatter(mu)))},
        ["leaves out c_mu (mu - m_mu) (mu - m_mu)ᵀ, from the prior of mu"],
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
    result = cj.verify(MODELS[model](), claim, mcmc=False, seed=1)
    assert result.verdict == "disagree"
    said = " ".join(finding.text for finding in result.findings)
    for phrase in phrases:
        assert phrase in said


def test_an_error_that_no_slip_explains_gets_the_formula_alone():
    claim = {"rate": gamma(2 + counts.sum(), 3.371 + exposure.sum())}
    said = cj.verify(MODELS["gamma_poisson"](), claim, mcmc=False, seed=1).diagnosis
    assert "rate = b_rate + Σ_i exposure[i]" in said
    assert "equals" not in said
