"""Each rule of integration against an answer from elsewhere, and its stated error."""

import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from conjugant.integration.integrated import Integrated
from conjugant.integration.plan import NoIntegralError, Region
from conjugant.integration.view import estimate
from conjugant.models.pymc.adapter import PyMCModel

Y = np.array([0.9, -0.4, 1.7, 0.2, 2.6])
COUNTS = np.array([3, 0, 5, 2, 9])


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def integrated(declare, over=None):
    with pm.Model() as model:
        declare()
    model, rng = PyMCModel(model), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        return Integrated(model, over or model.names, Region.of(model, rng), rng)


def by_quad(density, low=-np.inf, high=np.inf):
    return np.log(integrate.quad(density, low, high, epsabs=0, epsrel=1e-12)[0])


def normal_gamma():
    beta = pm.Gamma("beta", 2, 3)
    pm.Normal("y", pm.Normal("mu", 0, tau=beta), tau=beta, observed=Y)


def mixture():
    z = pm.Categorical("z", pm.Dirichlet("p", [1.0, 2.0]), shape=5)
    pm.Normal("y", pm.Normal("mu", 0, 2, shape=2)[z], observed=Y)


def mixture_evidence():
    terms = []
    for z in map(np.array, itertools.product([0, 1], repeat=5)):
        prior = special.betaln(1 + 5 - z.sum(), 2 + z.sum()) - special.betaln(1, 2)
        terms.append(
            prior + stats.multivariate_normal(cov=np.eye(5) + 4 * (z == z[:, None])).logpdf(Y)
        )
    return special.logsumexp(terms)


def student_on_a_grid():
    mu, log_sd = np.meshgrid(np.linspace(-12, 12, 601), np.linspace(-8, 4, 601))
    sd = np.exp(log_sd)
    heights = stats.t.logpdf(Y, 4, mu[..., None], sd[..., None]).sum(axis=-1) + log_sd
    heights += stats.norm.logpdf(mu, 0, 2) + stats.expon.logpdf(sd)
    return special.logsumexp(heights) + np.log(0.04 * 0.02)


def logistic(k):
    return by_quad(lambda x: stats.norm.pdf(x) * stats.binom.pmf(k, 10, special.expit(x)), -12, 12)


CASES = {
    "gaussian in awkward units": (
        lambda: pm.Normal("y", pm.Normal("mu", 3e6, 1e5), 1e5, observed=3e6 + 1e5 * Y),
        lambda: stats.multivariate_normal(cov=1e10 * (np.eye(5) + 1)).logpdf(1e5 * Y),
        "closed form",
        1e-9,
    ),
    "gaussian within gamma": (
        normal_gamma,
        lambda: stats.multivariate_t(shape=1.5 * (np.eye(5) + 1), df=4).logpdf(Y),
        "beta in closed form",
        1e-9,
    ),
    "inverse gamma": (
        lambda: pm.Normal("y", 0, pt.sqrt(pm.InverseGamma("v", 2, 3)), observed=Y),
        lambda: stats.multivariate_t(shape=1.5 * np.eye(5), df=4).logpdf(Y),
        "closed form",
        1e-10,
    ),
    "many betas": (
        lambda: pm.Binomial("y", 10, pm.Beta("p", 0.5, 2, shape=5), observed=COUNTS),
        lambda: stats.betabinom.logpmf(COUNTS, 10, 0.5, 2).sum(),
        "closed form",
        1e-9,
    ),
    "independent labels": (
        lambda: pm.Normal("y", pm.Bernoulli("z", 0.3, shape=40), observed=np.tile(Y, 8)),
        lambda: 8 * np.log(0.7 * stats.norm.pdf(Y) + 0.3 * stats.norm.pdf(Y, 1)).sum(),
        "closed form",
        1e-9,
    ),
    "labels around closed forms": (mixture, mixture_evidence, "z by enumeration", 1e-9),
    "a count": (
        lambda: pm.Binomial("y", pm.Poisson("n", 200), 0.1, observed=30),
        lambda: stats.poisson.logpmf(30, 20),
        "enumeration",
        1e-11,
    ),
    "heavy tails": (
        lambda: pm.Cauchy("y", pm.Cauchy("mu", 0, 1), 1, observed=3.0),
        lambda: stats.cauchy.logpdf(3, scale=2),
        "quadrature",
        1e-8,
    ),
    "a kink": (
        lambda: pm.Normal("y", pm.Laplace("mu", 0, 1), observed=0.7),
        lambda: np.logaddexp(
            *(
                by_quad(lambda x, s=s: stats.norm.pdf(s * x, 0.7) / 2 / np.exp(x), 0, 40)
                for s in (1, -1)
            )
        ),
        "quadrature",
        0.05,
    ),
    "two dimensions": (
        lambda: pm.StudentT(
            "y", 4, mu=pm.Normal("mu", 0, 2), sigma=pm.Exponential("sd", 1), observed=Y
        ),
        student_on_a_grid,
        "quadrature",
        1e-6,
    ),
    "five dimensions": (
        lambda: pm.Binomial("y", 10, logit_p=pm.Normal("x", shape=5), observed=COUNTS),
        lambda: sum(map(logistic, COUNTS)),
        "importance sampling",
        0.02,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_integral_is_within_its_stated_error(name):
    declare, exact, method, coarsest = CASES[name]
    integral = integrated(declare)
    value, error = integral.total()
    assert integral.methods[-1].endswith(method)
    # The references have rounding of their own.
    assert abs(value - exact()) <= error + 1e-12
    assert error < coarsest


@pytest.fixture(scope="module")
def spread():
    def declare():
        pm.Normal("y", pm.Normal("theta", pm.Normal("mu"), pm.HalfFlat("tau"), shape=5), observed=Y)

    return integrated(declare, ["mu", "theta"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(-14, 14))
def test_a_gaussian_integral_holds_far_from_where_it_was_planned(spread, log_tau):
    tau = np.exp(log_tau)
    with np.errstate(all="ignore"):
        (value,), (error,) = estimate(spread, {"tau": np.array([tau])})
    root = np.linalg.cholesky((1 + tau**2) * np.eye(5) + 1)
    exact = stats.norm.logpdf(np.linalg.solve(root, Y)).sum() - np.log(np.diag(root)).sum()
    assert abs(value - exact) <= error < 1e-6


def test_a_block_that_is_only_nearly_gaussian_gets_no_closed_form():
    integral = integrated(lambda: pm.Bernoulli("y", logit_p=pm.Normal("x", 1, 0.1), observed=1))
    assert integral.methods == ["x by quadrature"]


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: pm.Flat("x"), "may be infinite"),
        (lambda: pm.Normal("y", abs(pm.Normal("x", 0, 10)), 0.01, observed=5.0), "peaks far apart"),
        (lambda: pm.StudentT("x", 4, shape=31), "31 dimensions"),
        (
            lambda: pm.Normal("y", pm.Bernoulli("z", 0.5, shape=20).sum(), observed=3),
            "65,536 terms",
        ),
    ],
)
def test_an_integral_that_cannot_be_found_says_why(declare, message):
    with pytest.raises(NoIntegralError, match=message):
        integrated(declare)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_mass_beyond_a_link_that_rounds_to_one_is_not_lost_in_silence(size):
    def declare():
        x = pm.Normal("x", pm.Flat("mu"), shape=size)
        pm.Binomial("y", 10, logit_p=x, observed=np.zeros(size, int))

    means = np.arange(30.0, 62.0)
    value, error = estimate(integrated(declare, ["x"]), {"mu": means})
    # So far out, (1 - p) ** 10 is exp(-10 x) to within 1e-7, and its mean is a lognormal's.
    miss = np.abs(value - size * (50 - 10 * means))
    assert np.isfinite(value[0])
    assert not (miss > error + 1e-6).any()
