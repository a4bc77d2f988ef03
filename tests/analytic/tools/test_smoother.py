import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from tools_support import regression

import conjugant as cj
from conjugant.analytic.tools import equivalent_kernel

DATA, NEW = regression(), regression(5, seed=1).design


def test_each_weight_is_the_response_to_one_target():
    kernel = equivalent_kernel(cj.fit(cj.Gaussian(prior_precision=8, noise_precision=4), DATA))
    responses = Ridge(2, fit_intercept=False).fit(DATA.design, np.eye(30)).predict(NEW)
    assert_allclose(kernel(NEW, DATA.design), responses, atol=1e-14)
    assert_allclose(kernel.features(NEW) @ kernel.features(DATA.design).T, responses, atol=1e-14)
    covariance = np.linalg.inv(8 * np.eye(4) + 4 * DATA.design.T @ DATA.design)
    assert_allclose(kernel.covariance(NEW, NEW), NEW @ covariance @ NEW.T, rtol=1e-11)


def test_covariance_allows_for_unknown_noise():
    kernel = equivalent_kernel(cj.fit(cj.Reference(), DATA))
    scale = sm.OLS(DATA.targets, DATA.design).fit().cov_params()
    assert_allclose(kernel.covariance(NEW, NEW), NEW @ scale @ NEW.T * 26 / 24, rtol=1e-11)


def test_the_sum_is_one_only_with_a_free_constant():
    one = cj.fit(cj.Gaussian(prior_precision=1, noise_precision=1), cj.Data([[1.0]], [0.0]))
    assert equivalent_kernel(one)([1.0], [1.0]) == pytest.approx(0.5)
    free = cj.fit(cj.Gaussian(prior_precision=99, noise_precision=1, flat_intercept=True), DATA)
    assert_allclose(equivalent_kernel(free)(NEW, DATA.design).sum(axis=1), 1, rtol=1e-13)


def test_refuses_a_fit_that_is_not_linear_in_the_targets():
    with pytest.raises(cj.InputError, match="conjugate"):
        equivalent_kernel(cj.fit(cj.SemiConjugate(), DATA))
