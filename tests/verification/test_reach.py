"""Claims that are right in the bulk, and wrong somewhere that their own draws seldom go."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import expit
from verification_support import MEAN, POSTERIOR, SD, check, fault, normal_mean, verdicts


@pytest.fixture(scope="module")
def model():
    return normal_mean()


@pytest.mark.parametrize("sds", [3, 8, 100])
def test_the_right_shape_on_too_small_a_support(model, sds):
    found = fault(model, stats.truncnorm(-np.inf, sds, MEAN, SD))
    assert (found.variable, found.aspect) == ("mu", "support")
    assert found.size == pytest.approx(MEAN + sds * SD)
    assert "too small" in found.text


def test_a_function_that_is_cut_off(model):
    found = fault(model, lambda mu: POSTERIOR.logpdf(mu) if mu > -8 else -np.inf)
    assert (found.aspect, found.size) == ("support", pytest.approx(-8))


@pytest.mark.parametrize("bound", [0, -10])
def test_a_truncation_that_the_claim_forgets(bound):
    found = fault(normal_mean(pm.TruncatedNormal, mu=0, sigma=1, lower=bound), POSTERIOR)
    assert (found.aspect, found.size) == ("support", pytest.approx(bound))
    assert "too large" in found.text


@pytest.mark.parametrize(
    "error",
    [
        lambda z: max(z - 8, 0) ** 2 / 2,
        lambda z: max(z**2 / 2 - 600, 0),
        lambda z: float(3 < z < 3.4),
        lambda z: float(-5.4 < z < -5),
    ],
    ids=["exponential tail", "floor", "step", "step further out"],
)
def test_a_fault_in_one_stretch_of_a_tail(model, error):
    found = fault(model, lambda mu: POSTERIOR.logpdf(mu) + error((mu - MEAN) / SD))
    assert "holds near its centre but not at mu" in found.text


def test_a_second_mode_that_the_claim_lacks():
    with pm.Model() as model:
        pm.Normal("y", pt.abs(pm.Normal("mu", 0, 10)), 0.01, observed=5.0)
    precision = 1e4 + 0.01
    assert "mu = -" in fault(model, stats.norm(5e4 / precision, precision**-0.5)).text


def test_a_narrow_spike_in_the_claim(model):
    parts = [stats.Normal(mu=MEAN, sigma=SD), stats.Normal(mu=5, sigma=1e-4)]
    assert check(model, stats.Mixture(parts, weights=[0.98, 0.02])).verdict == "disagree"


def test_a_narrow_spike_in_the_prior():
    with pm.Model() as model:
        pm.NormalMixture("mu", [0.8, 0.2], [0, 3], sigma=[1, 1e-4])
    assert check(model, stats.norm()).verdict == "disagree"


def test_a_conditional_that_is_right_only_at_likely_values():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.LogNormal("scale"))
    claim = {"x": lambda scale: stats.norm(0, min(scale, 1.5))}
    assert check(model, claim).verdict == "disagree"


@pytest.mark.parametrize("plain", [False, True])
def test_a_conditional_that_is_right_only_in_the_neck_of_a_funnel(plain):
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Gamma("variance", 1, 1) ** 0.5, shape=6)

    def claim(weight):
        def density(variance, x):
            return -3 * np.log(variance) - variance - weight * (x @ x) / variance / 2

        def dist(x):
            return stats.geninvgauss(
                -2, np.sqrt(2 * weight * x @ x), 0, np.sqrt(weight * x @ x / 2)
            )

        return {"variance": density if plain else dist}

    assert verdicts(model, claim(1), claim(2)) == ["agree", "disagree"]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_function_that_fails_where_the_model_does_not_never_agrees(model, value):
    result = check(model, lambda mu: POSTERIOR.logpdf(mu) if mu > 0 else value)
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(
    "dist",
    [lambda sd: stats.norm(0, sd), lambda sd: stats.multivariate_normal([0, 0], sd * abs(sd))],
    ids=["sd", "covariance"],
)
def test_a_conditional_that_is_invalid_at_some_values_never_agrees(dist):
    with pm.Model() as model:
        a = pm.Normal("a", 0, 2)
        pm.Normal("x", 0, abs(a), shape=2)
        pm.Normal("y", a, 0.3, observed=2.0)
    claims = {"x": lambda a: dist(abs(a))}, {"x": lambda a: dist(a)}
    assert verdicts(model, *claims) == ["agree", "inconclusive"]


def test_a_conditional_that_loses_an_entry_at_some_values_never_agrees():
    with pm.Model() as model:
        z = pm.Categorical("z", [0.45, 0.45, 0.1], shape=6)
        pm.Normal("y", pm.Normal("mu", shape=3)[z], 1, observed=np.zeros(6))

    def step(length):
        def dist(z):
            counts = np.bincount(z, minlength=length if z.any() else 3)
            return stats.norm(0, (1 + counts) ** -0.5)

        return {"mu": dist}

    assert verdicts(model, step(3), step(0)) == ["agree", "inconclusive"]


def test_odds_that_underflow_at_unlikely_values_are_excused():
    y = np.array([-0.4, 0.1, 0.9, 1.3])
    with pm.Model() as model:
        mu, z = pm.Normal("mu", 0, 100), pm.Bernoulli("z", 0.5, shape=4)
        pm.Normal("y", mu + z, 1, observed=y)

    def step(mu):
        a, b = stats.norm.pdf(y, mu + 1), stats.norm.pdf(y, mu)
        return stats.bernoulli(a / (a + b))

    assert check(model, {"z": step}).verdict == "agree"


@pytest.mark.parametrize(("size", "gap"), [(2000, 0.5), (500, 8)], ids=["vague", "all but certain"])
def test_one_wrong_label_of_many(size, gap):
    rng = np.random.default_rng(0)
    y = rng.normal(size=size) + gap * (rng.random(size) < 0.5)
    y[7] = gap / 2 + 1
    with pm.Model() as model:
        pm.Normal("y", gap * pm.Bernoulli("z", 0.5, shape=size), 1, observed=y)
    odds = gap * y - gap**2 / 2
    right, wrong = (stats.bernoulli(expit(odds + s * (np.arange(size) == 7))) for s in (0, 0.4))
    assert check(model, right).verdict == "agree"
    assert "z[7]" in fault(model, wrong).text


def test_one_wrong_entry_in_a_function_of_thousands():
    wins = np.random.default_rng(0).binomial(5, 0.4, 2000)
    with pm.Model() as model:
        pm.Binomial("wins", 5, pm.Beta("p", 1, 1, shape=2000), observed=wins)

    def claim(slip):
        return lambda p: wins @ np.log(p) + (5 - wins) @ np.log1p(-p) + slip * np.log(p[7])

    assert check(model, claim(0)).verdict == "agree"
    assert "p[7]" in fault(model, claim(0.03)).text


def test_one_bound_of_many_that_the_claim_forgets():
    with pm.Model() as model:
        pm.TruncatedNormal("x", 3.5, 1, lower=0, shape=300)
    ends = (np.where(np.arange(300) == 7, end, -3.5) for end in (-3.5, -np.inf))
    claims = (stats.truncnorm(end, np.inf, 3.5) for end in ends)
    assert verdicts(model, *claims) == ["agree", "disagree"]


def test_a_function_of_many_entries_that_is_cut_off():
    with pm.Model() as model:
        pm.Normal("x", shape=1000)

    def claim(end):
        return lambda x: np.log(stats.norm.pdf(x)).sum() if (x > end).all() else -np.inf

    assert verdicts(model, claim(-np.inf), claim(-5)) == ["agree", "disagree"]
