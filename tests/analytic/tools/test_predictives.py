import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from tools_support import regression

import conjugant as cj
from conjugant.analytic.tools import three_predictives

DATA, NEW = regression(), regression(5, seed=1).design
OLS = sm.OLS(DATA.targets, DATA.design).fit()


def test_known_noise_is_known_to_all_three():
    fit = cj.fit(cj.Gaussian(prior_precision=1, noise_precision=4), DATA)
    three = three_predictives(fit, DATA, NEW)
    process = GaussianProcessRegressor(kernels.DotProduct(0, "fixed"), alpha=0.25, optimizer=None)
    mean, sd = process.fit(DATA.design, DATA.targets).predict(NEW, return_std=True)
    assert_allclose([each.mean() for each in three], [OLS.predict(NEW), mean, mean], rtol=1e-10)
    assert_allclose([three.ml.std(), three.map.std()], 0.5)
    assert_allclose(three.bayes.var(), 0.25 + sd**2, rtol=1e-10)


def test_unknown_noise_is_estimated_by_each_in_its_own_way():
    three = three_predictives(cj.fit(cj.Reference(), DATA), DATA, NEW)
    assert_allclose(three.ml.var(), OLS.ssr / 30)
    assert_allclose(three.map.var(), OLS.ssr / 28)  # The mode of x^(N/2 - 1) exp(-x RSS/2).
    expected = OLS.get_prediction(NEW).conf_int(obs=True, alpha=0.1)
    assert_allclose(np.transpose(three.bayes.interval(0.9)), expected, rtol=1e-9)


def test_refuses_what_maximum_likelihood_cannot_do():
    few = DATA.take(slice(3))
    fit = cj.fit(cj.NormalGamma(), few)
    with pytest.raises(cj.InputError, match="minimum_norm"):
        three_predictives(fit, few, NEW)
    with pytest.raises(cj.InputError, match="exact"):
        three_predictives(fit, few, NEW, minimum_norm=True)
    with pytest.raises(cj.InputError, match="3 rows"):
        three_predictives(fit, DATA, NEW)


def test_refuses_what_the_joint_mode_cannot_do():
    two = cj.Data([[1.0], [1.0]], [0.0, 1.0])
    with pytest.raises(cj.InputError, match="precision of zero"):
        three_predictives(cj.fit(cj.Reference(), two), two, [[1.0]])
    with pytest.raises(cj.InputError, match="one vector of weights"):
        three_predictives(cj.fit(cj.MultiOutput(), DATA), DATA, NEW)
