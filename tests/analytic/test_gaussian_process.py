from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from analytic_support import MATRIX, regression
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peers

import conjugant as cj
from conjugant import kernels

SCALES = [1.0, 2.0, 0.7]
GIVEN = {"lengthscale": SCALES, "variance": 3.0}


@pytest.mark.parametrize(
    ("kernel", "peer"),
    [
        (kernels.SquaredExponential(**GIVEN), 3 * peers.RBF(SCALES)),
        *[
            (kernels.Matern(smoothness=nu, **GIVEN), 3 * peers.Matern(SCALES, nu=nu))
            for nu in (0.5, 1.5, 2.5)
        ],
        (kernels.Linear(lengthscale=2, variance=4, offset=1), peers.DotProduct(2.0)),
    ],
    ids=repr,
)
def test_against_scikit_learn(kernel, peer):
    data, rows = regression(15), regression(4, seed=1).design
    fit = cj.fit(cj.GaussianProcess(kernel=kernel, noise_precision=4), data)
    model = GaussianProcessRegressor(peer, alpha=0.25, optimizer=None).fit(
        data.design, data.targets
    )
    mean, cov = model.predict(rows, return_cov=True)
    assert_allclose(fit.log_evidence, model.log_marginal_likelihood_value_, rtol=1e-11)
    assert_allclose(fit.predict(rows).mean(), mean, rtol=1e-10)
    assert_allclose(fit.predict(rows, noise=False).var(), np.diag(cov), rtol=1e-10)
    assert_allclose(fit.predict(rows, noise=False, joint=True).cov(), cov, atol=1e-11)
    assert_allclose(fit.cov, model.predict(data.design, return_cov=True)[1], atol=1e-11)


def test_the_induced_kernel_is_the_gaussian_variant():
    def basis(x):
        return x ** np.arange(3)

    data = regression(10, 1, intercept=None)
    kernel = kernels.Induced(prior_precision=MATRIX, basis=basis)
    process = cj.fit(cj.GaussianProcess(kernel=kernel, noise_precision=2), data)
    variant = cj.Gaussian(prior_precision=MATRIX, noise_precision=2)
    linear = cj.fit(variant, cj.Data(basis(data.design), data.targets))
    assert_allclose(process.log_evidence, linear.log_evidence, rtol=1e-14)
    assert_allclose(process.sd, linear.predict(basis(data.design), noise=False).std(), rtol=1e-13)
    assert_allclose(process.loo(), linear.loo(), rtol=1e-13)


@pytest.mark.parametrize("rows", [40, 600])
def test_defaults_follow_a_curve_in_any_units(rows):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=rows)
    truth = np.sin(4 * np.pi * x)
    design = np.column_stack([np.ones(rows), 1.7e9 + 1e4 * x])
    fit = cj.fit(cj.GaussianProcess(), cj.Data(design, 1e9 + truth + 0.1 * rng.normal(size=rows)))
    assert np.std(fit.mean - 1e9 - truth) < 0.1
    assert 0.05 < fit.variant.noise_precision**-0.5 < 0.2


@pytest.mark.parametrize("rows", [150, pytest.param(700, marks=pytest.mark.slow)])
def test_the_search_finds_a_short_scale_beneath_a_trend(rows):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(size=(rows, 1)), axis=0)
    targets = 20 * x[:, 0] + np.sin(rows / 2 * x[:, 0]) + 0.05 * rng.normal(size=rows)
    fit = cj.fit(cj.GaussianProcess(), cj.Data(x, targets))
    start = 30 * peers.RBF(4 / rows) + peers.WhiteKernel(0.003)
    peer = GaussianProcessRegressor(start).fit(x, targets - targets.mean())
    assert_allclose(fit.log_evidence, peer.log_marginal_likelihood_value_, atol=1e-2)
    assert not fit.at_limits


@pytest.mark.slow
def test_mauna_loa(shared_data):
    data = cj.read(shared_data / "regression" / "co2.csv", "co2 ~ 0 + year")
    assert cj.fit(cj.GaussianProcess(), data).log_evidence > -710.7


@pytest.mark.parametrize("given", [{}, {"lengthscale": 3.0}, {"variance": 2.0}], ids=repr)
@pytest.mark.parametrize("noise", [None, 2.0])
def test_what_is_given_is_kept_and_the_rest_is_a_maximum(given, noise):
    data = regression(25, 2, intercept=None)
    variant = cj.GaussianProcess(kernel=kernels.Matern(**given), noise_precision=noise)
    fit = cj.fit(variant, data)
    best = fit.variant
    assert given.items() <= best.kernel.as_dict().items()
    assert noise in (None, best.noise_precision)
    for name, by in product(variant.estimated, (0.98, 1.02)):
        if name == "noise_precision":
            near = replace(best, noise_precision=by * best.noise_precision)
        else:
            kernel = replace(best.kernel, **{name: by * getattr(best.kernel, name)})
            near = replace(best, kernel=kernel)
        assert cj.fit(near, data).log_evidence < fit.log_evidence


def test_a_copy_of_a_row_does_not_pass_for_no_noise():
    data = regression(20, 2, intercept=None)
    plain, copied = (cj.fit(cj.GaussianProcess(), data.take(np.r_[:20, :k])) for k in (0, 20))
    assert_allclose(copied.variant.noise_precision, plain.variant.noise_precision, rtol=0.01)


def test_a_maximum_at_the_end_of_a_range_is_named():
    x = np.linspace(0, 6, 30)
    fit = cj.fit(cj.GaussianProcess(), cj.Data(x[:, None], np.sin(x)))
    assert "noise_precision" in fit.at_limits
    assert "at a boundary" in repr(fit)


def test_no_jitter_hides_a_singular_matrix():
    kernel = kernels.SquaredExponential(lengthscale=10, variance=1)
    with pytest.raises(cj.InputError, match="no jitter"):
        cj.fit(cj.GaussianProcess(kernel=kernel, noise_precision=1e15), regression(30))
    fit = cj.fit(cj.GaussianProcess(kernel=kernel, noise_precision=1), regression(30))
    with pytest.raises(cj.NoClosedFormError, match="no density"):
        fit.posterior.logpdf(fit.posterior.rvs(1, 0))
