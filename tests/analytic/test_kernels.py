"""Periodic and rational quadratic kernels, sums and products, against scikit-learn and PyMC."""

import numpy as np
import pytest
from agreement_support import exact_checks
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import conjugant as cj
from conjugant.analytic.variants.gaussian_process import covariance
from conjugant.cli.flags import variants
from conjugant.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from conjugant.results.provenance import spelled

RNG = np.random.default_rng(0)
X = np.sort(RNG.uniform(0, 10, (60, 1)), axis=0)
DATA = cj.Data(X, X[:, 0] / 3 + np.sin(2 * np.pi * X[:, 0] / 1.3) + RNG.normal(0, 0.2, 60))
GIVEN = cj.GaussianProcess(
    kernel=RationalQuadratic(lengthscale=2, variance=3, alpha=0.7)
    + Periodic(lengthscale=0.8, variance=2, period=1.3) * Matern(lengthscale=9, variance=0.5),
    noise_precision=25,
)


def test_given_settings_match_scikit_learn():
    kernel = 3 * peer.RationalQuadratic(2, 0.7)
    kernel += peer.ExpSineSquared(0.8, 1.3) * peer.Matern(9, nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=0.04, optimizer=None).fit(X, DATA.targets)
    fit = cj.fit(GIVEN, DATA)
    latent = fit.predict(X + 3, noise=False)
    assert_allclose(fit.log_evidence, theirs.log_marginal_likelihood_value_, rtol=1e-10)
    assert_allclose([latent.mean(), latent.std()], theirs.predict(X + 3, return_std=True), 1e-8)
    assert eval(spelled(GIVEN), {"cj": cj}) == GIVEN
    assert "Periodic(" in repr(fit)


def test_the_pymc_model_agrees():
    assert exact_checks(GIVEN, DATA).verdict == "agree"


@pytest.mark.parametrize("units", [1, 1e6])
def test_the_search_finds_a_period_beside_a_trend(units):
    variant = cj.GaussianProcess(kernel=SquaredExponential() + Periodic())
    fit = cj.fit(variant, cj.Data(X * units, DATA.targets / units))
    assert_allclose(fit.variant.kernel.right.period, 1.3 * units, rtol=0.02)


def test_each_settings_slope_matches_scikit_learns():
    asked = RationalQuadratic() + Periodic() * Matern(variance=0.5)
    kernel = 3 * peer.RationalQuadratic(2, 0.7)
    kernel += 2 * peer.ExpSineSquared(0.8, 1.3) * (0.5 * peer.Matern(9, nu=2.5))
    weights = np.random.default_rng(1).normal(size=(len(X), len(X)))
    theirs = np.tensordot(weights, kernel(X, eval_gradient=True)[1])
    ours = list(covariance.slopes(asked, GIVEN.kernel, X, X, weights))
    # Theirs has the variance first, alpha before the lengthscale, and the given variance too.
    assert_allclose(ours, theirs[[2, 0, 1, 4, 3, 5, 7]], rtol=1e-6)


def test_a_product_has_one_free_variance():
    fit = cj.fit(cj.GaussianProcess(kernel=Matern() * Periodic(period=1.3)), DATA)
    assert fit.variant.kernel.right.variance == 1
    assert fit.log_evidence > cj.fit(cj.GaussianProcess(kernel=Matern()), DATA).log_evidence


def test_the_command_line_reads_a_formula():
    flags = {"kernel": "rational-quadratic + matern(variance=1e-2) * periodic", "period": "2"}
    expected = RationalQuadratic() + Matern(variance=0.01) * Periodic(period=2)
    assert variants(["gp"], flags) == [cj.GaussianProcess(kernel=expected)]


@pytest.mark.parametrize("text", ["matern +", "matern(period=1)", "matern + linear", "matern(1)"])
def test_a_bad_formula_is_refused(text):
    with pytest.raises(cj.InputError):
        variants(["gp"], {"kernel": text})


def test_only_stationary_kernels_combine():
    with pytest.raises(cj.InputError, match="stationary"):
        Matern() + Linear()
