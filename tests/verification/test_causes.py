"""Slips of textbook derivations are named by their cause, and their near misses are not."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats
from verification_support import check, normal_mean, y

import conjugant as cj


def diagnosis(model, claim=None, **options):
    result = check(model, claim, **options)
    assert result.verdict == "disagree"
    return result.diagnosis


@pytest.fixture(scope="module")
def variance():
    """The posterior is inverse gamma with shape 4.5 and scale 4.625."""
    with pm.Model() as model:
        pm.Normal("y", 0, pm.InverseGamma("v", 3, 2) ** 0.5, observed=[1.0, -2.0, 0.5])
    return model


@pytest.fixture(scope="module")
def waiting_times():
    """The posterior is Beta(2 + 24, 3 + 18), and 24 - 18 happens to be the number of rows."""
    with pm.Model() as model:
        pm.NegativeBinomial("y", n=4, p=pm.Beta("p", 2, 3), observed=[3, 0, 5, 2, 7, 1])
    return model


@pytest.mark.parametrize(
    ("other", "dist"),
    [
        ("1 / v", lambda shape: stats.gamma(shape, scale=1 / 4.625)),
        ("the square root of v", lambda shape: stats.gengamma(shape, -2, scale=4.625**0.5)),
    ],
)
def test_the_distribution_of_another_variable(variance, other, dist):
    assert f"the distribution of {other}, not of v." in diagnosis(variance, dist(4.5))
    assert "the distribution of" not in diagnosis(variance, dist(4.6))


def test_a_covariance_given_the_distribution_of_its_inverse():
    scale = np.array([[2.0, 0.5], [0.5, 1.0]])
    with pm.Model() as model:
        pm.Wishart("P", nu=6, V=scale)
    text = diagnosis(model, stats.invwishart(6, np.linalg.inv(scale)))
    assert "the distribution of the inverse of P" in text


def test_the_right_family_is_named_when_the_claim_has_another(variance):
    text = diagnosis(variance, stats.gamma(3))
    assert "wrong family: SciPy's gamma, where invgamma belongs" in text


def test_a_factor_lost_from_the_datas_part_of_a_parameter(variance, waiting_times):
    text = diagnosis(variance, stats.invgamma(4.5, scale=2 + 5.25))
    assert "it has twice ‖y‖²/2, from the likelihood of y" in text
    assert "equals" not in diagnosis(variance, stats.invgamma(4.5, scale=7))
    assert "has n_y in place of N n_y" in diagnosis(waiting_times, stats.beta(6, 21))


def test_successes_and_failures_exchanged(waiting_times):
    text = diagnosis(waiting_times, stats.beta(2 + 18, 3 + 24))
    assert "has exchanged what the likelihood of y adds" in text
    assert "number of observations" not in text
    assert "the distribution of 1 - p" in diagnosis(waiting_times, stats.beta(21, 26))


def test_a_symmetric_claim_that_is_barely_off_is_no_reflection():
    with pm.Model() as model:
        pm.Beta("p", 3, 3)
    assert "1 - p" not in diagnosis(model, stats.beta(3 + 1e-8, 3 + 1e-8))


def test_the_bounds_of_truncnorm():
    with pm.Model() as model:
        pm.TruncatedNormal("z", 1.2, 1.5, lower=2)
    for bound, named in ((2, True), (2 - 1.2, True), (0.9, False)):
        assert ("in sds" in diagnosis(model, stats.truncnorm(bound, np.inf, 1.2, 1.5))) == named


def test_the_scale_of_lognorm():
    with pm.Model() as model:
        pm.LogNormal("x", 1.3, 0.4)
    assert "pass exp of" in diagnosis(model, stats.lognorm(0.4, scale=1.3))


def test_a_link_that_rounds_to_zero_is_not_given_as_the_cause():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("w", 0, 2) * y, observed=y > 0.5)
    signs = np.where(y > 0.5, 1, -1)
    text = diagnosis(model, lambda w: special.log_expit(signs * w * y).sum() + w**2 / 8)
    assert "wrong sign on the log of the prior of w" in text
    assert "support" not in text


def test_a_miscounted_precision_is_not_put_down_to_the_prior():
    text = diagnosis(normal_mean(), stats.norm(y.sum() / 11.5, 11.5**-0.5))
    assert "from the prior" not in text


def test_figures_that_depend_on_a_parent_come_with_its_value():
    with pm.Model() as model:
        pm.Poisson("y", 5 * pm.Gamma("lam", 2, pm.Exponential("b", 1)), observed=3)
    assert diagnosis(model, {"lam": lambda b: stats.gamma(5, scale=1 / (b + 1))}).startswith("At b")


def test_constants_of_a_likelihood_in_the_evidence():
    with pm.Model() as counts:
        pm.Poisson("y", pm.Exponential("lam", 1), observed=[3, 4])
    text = diagnosis(counts, stats.gamma(8, scale=1 / 3), log_evidence=np.log(5040 / 3**8))
    assert "the log factorials of y" in text
    with pm.Model() as coin:
        pm.Bernoulli("y", pm.Beta("p", 1, 1), observed=[1, 1, 0, 1, 0])
    assert "number of orders" in diagnosis(coin, stats.beta(4, 3), log_evidence=np.log(1 / 6))


def test_maximum_likelihood_given_as_the_mode():
    assert "likelihood alone" in diagnosis(normal_mean(), mode={"mu": y.mean()})
    assert "likelihood alone" not in diagnosis(normal_mean(), mode={"mu": y.mean() + 0.1})


def test_independent_entries_are_described_by_their_sds():
    with pm.Model() as model:
        pm.Normal("x", 0, tau=np.array([2.0, 5.0]))
    assert "an sd and a precision are confused" in diagnosis(model, stats.norm(0, [2, 5]))


def test_an_error_that_changes_with_labels_is_not_taken_for_a_size():
    with pm.Model() as model:
        on = pm.Bernoulli("on", 0.5, shape=2)
        pm.Poisson("y", pm.Exponential("lam", 1) * on, observed=[0, 0])
    assert "number of" not in diagnosis(model, {"lam": stats.expon(scale=1 / 3)})


def test_a_probability_that_is_not_normalised():
    with pm.Model() as model:
        pm.Normal("y", 2 * pm.Bernoulli("z", 0.3, shape=len(y)), observed=y)
    text = diagnosis(model, stats.bernoulli(0.3 * stats.norm.pdf(y, 2)))
    assert "not divided by their sum" in text


def test_counts_given_to_the_wrong_categories_are_diagnosed():
    alpha, labels = np.array([0.7, 1.9, 2.6, 1.2]), np.array([0, 1, 1, 3, 2, 1, 0, 3, 3, 3, 3, 1])
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("p", alpha), observed=labels)
    claim = {"p": stats.dirichlet(alpha + np.roll(np.bincount(labels), 1))}
    result = cj.verify(model, claim, mcmc=False, seed=1)
    assert "The concentration of p should be [2.7, 5.9, 3.6, 6.2]" in result.diagnosis


def test_an_offset_left_in_correlated_measurements():
    rng = np.random.default_rng(0)
    seen, offset, measured = rng.normal(size=(4, 2)), rng.normal(size=4), rng.normal(size=4)
    noise = np.eye(4) + 0.3
    with pm.Model() as model:
        pm.MvNormal("y", seen @ pm.Normal("x", shape=2) + offset, noise, observed=measured)
    weighted = seen.T @ np.linalg.inv(noise)
    covariance = np.linalg.inv(np.eye(2) + weighted @ seen)
    text = diagnosis(model, stats.multivariate_normal(covariance @ weighted @ measured, covariance))
    assert "a term is missing inside" in text
    assert "wrong sign" not in text
