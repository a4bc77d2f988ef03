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


def test_no_jitter_hides_a_singular_matrix():
    kernel = kernels.SquaredExponential(lengthscale=10, variance=1)
    with pytest.raises(cj.InputError, match="no jitter"):
        cj.fit(cj.GaussianProcess(kernel=kernel, noise_precision=1e15), regression(30))
    fit = cj.fit(cj.GaussianProcess(kernel=kernel, noise_precision=1), regression(30))
    with pytest.raises(cj.NoClosedFormError, match="no density"):
        fit.posterior.logpdf(fit.posterior.rvs(1, 0))
