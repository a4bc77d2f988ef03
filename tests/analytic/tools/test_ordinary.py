import numpy as np
import pytest
import statsmodels.api as sm
from analytic_support import hard_case
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tools_support import regression

import conjugant as cj
from conjugant.analytic.tools import least_squares


def test_matches_statsmodels():
    data = regression()
    fit, theirs = least_squares(data), sm.OLS(data.targets, data.design).fit()
    assert_allclose(fit.weights, theirs.params, rtol=1e-12)
    assert_allclose(fit.residuals, theirs.resid, atol=1e-12)
    assert_allclose(fit.leverages, theirs.get_influence().hat_matrix_diag, rtol=1e-12)
    assert fit.noise_sd**2 == pytest.approx(theirs.ssr / data.rows, rel=1e-12)


def test_predicts_through_the_training_coding():
    fit = least_squares(cj.datasets.manatees())
    assert_allclose(fit.predict({"powerboats_thousands": [0, 1000]}), [-41.430439, 83.4313], 1e-6)


def test_many_outputs_follow_the_covariance_formula():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
    fit = least_squares(cj.Data(np.column_stack([x, np.full(20, 2.0)]), y))
    joint = np.cov(x.T, y.T)
    slopes = joint[3:, :3] @ np.linalg.inv(joint[:3, :3])
    assert_allclose(fit.slopes, slopes, rtol=1e-11)
    assert_allclose(fit.intercept, y.mean(axis=0) - slopes @ x.mean(axis=0), rtol=1e-11)
    assert_allclose(fit.noise_covariance, np.cov(fit.residuals.T, ddof=0), rtol=1e-12)


def test_shared_noise_divides_by_rows_and_outputs():
    fit = least_squares(cj.Data(np.ones((2, 1)), [[1, -1], [-1, 1]]))
    assert fit.noise_sd == pytest.approx(1)


def test_an_exact_fit_far_from_the_origin_keeps_its_weights():
    fit = least_squares(cj.bases.expand(cj.bases.Polynomial(1), 1e9 + np.arange(3), [1, 3, 5]))
    assert_allclose(fit.weights, [1 - 2e9, 2], rtol=1e-13)
    assert fit.noise_sd < 1e-13


@pytest.mark.parametrize("name", ["mixed_units_cutoff", "timestamp_predictor"])
@pytest.mark.parametrize("minimum_norm", [False, True])
def test_rank_does_not_depend_on_units(shared_data, name, minimum_norm):
    given, expected = hard_case(shared_data, name)
    design = np.insert(given["X"], 0, 1, axis=1) if given.get("intercept") else given["X"]
    fit = least_squares(cj.Data(design, given["y"]), minimum_norm=minimum_norm)
    assert_allclose(fit.weights, np.array(expected["coef"], float), rtol=1e-13)


def test_dummy_trap_gives_the_minimum_norm_only_on_request(shared_data):
    given, expected = hard_case(shared_data, "dummy_trap")
    data = cj.Data(given["X"], given["y"], ["one", "x", "a", "b"])
    with pytest.raises(cj.InputError, match=r"one, a, b are linearly dependent.*minimum_norm"):
        least_squares(data)
    fit = least_squares(data, minimum_norm=True)
    assert_allclose(fit.weights, np.array(expected["minimum_norm_coef"], float), rtol=1e-13)
    assert fit.rank == expected["rank"] == pytest.approx(fit.leverages.sum())


@given(st.integers(1, 9), st.integers(2, 7), st.integers(0, 999))
def test_projection_and_minimum_norm_match_the_pseudoinverse(rows, weights, seed):
    data = regression(rows, weights, seed)
    fit, inverse = least_squares(data, minimum_norm=True), np.linalg.pinv(data.design)
    rounding = 1e-14 * np.linalg.cond(data.design) ** 2
    assert_allclose(fit.weights, inverse @ data.targets, atol=rounding)
    assert_allclose(fit.project(np.eye(rows)), data.design @ inverse, atol=rounding)
    assert_allclose(fit.leverages, np.diag(data.design @ inverse), atol=rounding)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.eye(2), "must come from"),
        (cj.Data(np.empty((0, 2)), []), "no rows"),
        (cj.Data(np.zeros((3, 2)), [1, 2, 3]), "zero"),
    ],
)
def test_refuses(data, message):
    with pytest.raises(cj.InputError, match=message):
        least_squares(data, minimum_norm=True)
