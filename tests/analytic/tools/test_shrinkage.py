import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge, RidgeCV
from tools_support import precise_ridge, regression

import conjugant as cj
from conjugant.analytic.tools import ridge, ridge_path

PENALTIES = np.array([3.0, 0.01, 200.0])


@pytest.mark.parametrize("shape", [(30, 4), (3000, 12), (6, 15), (5, 5)])
@pytest.mark.parametrize("flat", [False, True])
def test_matches_scikit_learn(shape, flat):
    data = regression(*shape)
    design = np.delete(data.design, 1, axis=1) if flat else data.design
    path = ridge_path(data, PENALTIES, flat_intercept=flat)
    search = RidgeCV(PENALTIES, fit_intercept=flat, store_cv_results=True).fit(design, data.targets)
    assert_allclose(path.loo_error, search.cv_results_.mean(axis=0), rtol=1e-9)
    assert path.best_penalty == search.alpha_
    for penalty, weights in zip(PENALTIES, path.weights, strict=True):
        theirs = Ridge(penalty, fit_intercept=flat).fit(design, data.targets)
        expected = np.insert(theirs.coef_, 1, theirs.intercept_) if flat else theirs.coef_
        assert_allclose(weights, expected, rtol=1e-9)
        assert_allclose(ridge(data, penalty, flat_intercept=flat), expected, rtol=1e-9)


def _awkward(kind):
    data = regression(*{"wide": (5, 8), "wide units": (5, 8)}.get(kind, (9, 4)))
    design = data.design.copy()
    if "units" in kind:
        design[:, [0, 2]] *= [1e-7, 1e8]
    elif kind == "lone row":
        design[:, 3] = np.arange(9) == 4
    elif kind == "repeated column":
        design[:, 3] = design[:, 0]
    elif kind == "timestamp":
        design[:, 3] = 1.7e9 + 60 * np.arange(9)
    return cj.Data(design, data.targets)


@pytest.mark.parametrize(
    "kind", ["wide", "wide units", "units", "lone row", "repeated column", "timestamp"]
)
@pytest.mark.parametrize("flat", [False, True])
def test_leave_one_out_matches_precise_refits(kind, flat):
    data, penalties = _awkward(kind), [1e-12, 1.0]
    expected = np.zeros(2)
    for k, penalty in enumerate(penalties):
        each = np.where(flat & (np.arange(data.weights) == 1), 0, penalty)
        for row in range(data.rows):
            rest = data.take(np.arange(data.rows) != row)
            weights = precise_ridge(rest.design, rest.targets, each)
            with mpmath.workdps(60):
                expected[k] += (data.targets[row] - mpmath.fdot(data.design[row], weights)) ** 2
    path = ridge_path(data, penalties, flat_intercept=flat)
    assert_allclose(path.loo_error, expected / data.rows, rtol=1e-7)


def test_the_default_path_runs_from_least_squares_to_nothing():
    data = regression()
    path = ridge_path(data)
    assert_allclose(path.effective_parameters[[0, -1]], [4, 0], atol=0.04)
    assert_allclose(path.best_weights, ridge(data, path.best_penalty), rtol=1e-11)


def test_ridge_takes_several_outputs():
    data = cj.datasets.two_outputs()
    theirs = Ridge(2.0, fit_intercept=False).fit(data.design, data.targets)
    assert_allclose(ridge(data, 2.0), theirs.coef_.T, rtol=1e-12)


@pytest.mark.parametrize("penalties", [[], [0.0], [[1.0]], [np.nan]])
def test_refuses_bad_penalties(penalties):
    with pytest.raises(cj.InputError, match="penalties"):
        ridge_path(regression(), penalties)
