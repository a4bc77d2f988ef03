import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from tools_support import regression

import conjugant as cj
from conjugant.analytic.tools import bias_variance, simulate_bias_variance

TRUTH = np.array([1.0, -2.0, 0.5, 0.3, 1.0])


def noiseless(rows, seed):
    design = regression(rows, 5, seed).design
    return cj.Data(design, design @ TRUTH)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("rows", [4, 12])
def test_exact_values_follow_from_scikit_learns_smoother(flat, rows):
    sets, test = [noiseless(rows, seed) for seed in range(3)], noiseless(20, 9)
    smoothers = np.array(
        [
            Ridge(2, fit_intercept=flat).fit(d.design, np.eye(rows)).predict(test.design)
            for d in sets
        ]
    )
    means = np.array([k @ data.targets for k, data in zip(smoothers, sets, strict=True)])
    exact = bias_variance(sets, test, [2], noise_sd=0.5, flat_intercept=flat)
    assert_allclose(exact.squared_bias, np.mean((means.mean(axis=0) - test.targets) ** 2))
    error = np.mean((means - test.targets) ** 2 + 0.25 * (smoothers**2).sum(axis=2))
    assert_allclose(exact.test_error, error + 0.25)


def test_simulation_agrees_within_its_own_error():
    data, test, penalties = noiseless(12, 0), noiseless(20, 9), [0.1, 10]
    exact = bias_variance(data, test, penalties, noise_sd=0.5)
    drawn = simulate_bias_variance(data, test, penalties, noise_sd=0.5, repeats=2000, seed=0)
    for centre, mine, theirs in (
        (test.targets, drawn.total, exact.total),
        (exact.curves, drawn.variance, exact.variance),
    ):
        each = np.mean((drawn.curves - centre) ** 2, axis=2)
        assert (np.abs(mine - theirs) < 4 * each.std(axis=1) / np.sqrt(2000)).all()


def test_refuses_other_columns():
    with pytest.raises(cj.InputError, match="columns"):
        bias_variance(regression(), noiseless(5, 0), [1], noise_sd=1)
