import numpy as np
import pytest
from analytic_support import hard_case
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from sklearn.linear_model import Lasso
from tools_support import regression

import conjugant as cj
from conjugant.analytic import tools


@pytest.mark.parametrize("shape", [(30, 6), (8, 14)])
@pytest.mark.parametrize("flat", [False, True])
def test_lasso_path_matches_scikit_learn(shape, flat):
    data = regression(*shape)
    design = np.delete(data.design, 1, axis=1) if flat else data.design
    path = tools.lasso_path(data, [4.0, 0.5, 30.0], flat_intercept=flat)
    for penalty, weights in zip(path.penalties, path.weights, strict=True):
        strength = tools.to_sklearn(penalty, data.rows, q=1)
        theirs = Lasso(strength, fit_intercept=flat, tol=1e-14, max_iter=10**6)
        theirs.fit(design, data.targets)
        expected = np.insert(theirs.coef_, 1, theirs.intercept_) if flat else theirs.coef_
        assert_allclose(weights, expected, rtol=1e-8)


def test_the_default_path_starts_where_the_first_weight_leaves_zero():
    weights = tools.lasso_path(regression()).weights
    assert_allclose(weights[0], 0, atol=1e-14)
    assert weights[1].any()


def test_lasso_convention(shared_data):
    given, expected = hard_case(shared_data, "lasso_convention")
    fit = tools.penalised(cj.Data(given["X"], given["y"]), 1.0, q=1)
    assert_allclose(fit.weights, np.array(expected["coef"], float), rtol=1e-13)
    assert fit.optimum == "global"


@given(
    st.sampled_from([1.02, 1.2, 1.5, 1.9, 2, 2.5, 4, 10]),
    st.sampled_from([1e-3, 1.0, 30.0, 1e4]),
    st.sampled_from([(30, 4), (4, 7)]),
    st.booleans(),
    st.integers(0, 999),
)
def test_convex_penalties_reach_zero_gradient(q, penalty, shape, flat, seed):
    data = regression(*shape, seed)
    w = tools.penalised(data, penalty, q=q, flat_intercept=flat).weights
    push = penalty * q / 2 * np.sign(w) * np.abs(w) ** (q - 1)
    push[1] *= not flat
    pull = (data.targets - data.design @ w) @ data.design
    assert_allclose(push, pull, atol=1e-9 * np.abs(data.targets @ data.design).max())


@pytest.mark.parametrize("penalty", [0.2, 3.0, 20.0, 300.0])
def test_a_concave_penalty_is_local_and_no_worse_than_a_grid_search(penalty):
    data = regression(12, 2, intercept=False)
    fit = tools.penalised(data, penalty, q=0.5)

    def cost(w):
        squares = np.sum((data.targets - w @ data.design.T) ** 2, axis=-1)
        return (squares + penalty * np.sqrt(np.abs(w)).sum(axis=-1)) / 2

    axis = np.arange(-150, 151) / 50
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    polished = optimize.minimize(cost, grid[cost(grid).argmin()], method="Nelder-Mead")
    assert fit.optimum == "local"
    assert (
        fit.cost
        == pytest.approx(cost(fit.weights))
        == tools.cost(data, fit.weights, penalty, q=0.5)
    )
    assert fit.cost <= polished.fun * (1 + 1e-12)


@pytest.mark.parametrize(("penalty", "q"), [(1, 0), (-1, 1), (1, np.inf)])
def test_refuses(penalty, q):
    with pytest.raises(cj.InputError):
        tools.penalised(regression(), penalty, q=q)


@pytest.mark.parametrize("q", [1.05, 1.5, 4])
def test_a_negligible_penalty_gives_least_squares(q):
    data = regression(30, 6)
    expected = np.linalg.lstsq(data.design, data.targets)[0]
    assert_allclose(tools.penalised(data, 1e-18, q=q).weights, expected, rtol=1e-10)


@pytest.mark.parametrize("q", [1.5, 4, 10])
def test_a_weak_penalty_still_chooses_among_exact_fits(q):
    data = regression(6, 15)
    w = tools.penalised(data, 1e-14, q=q).weights
    push = np.sign(w) * np.abs(w) ** (q - 1)
    # At the optimum the penalty's gradient is a combination of the rows.
    assert_allclose(push @ linalg.null_space(data.design), 0, atol=1e-6 * np.abs(push).max())
