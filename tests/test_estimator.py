import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import conjugant as cj
from conjugant.catalogue import VARIANTS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 2)) + 3
Y = X @ [1.0, -2.0] + 4 + RNG.normal(size=30)
SINGLE = [name for name in VARIANTS if name != "multi-output"]
UNORDERED = [name for name in SINGLE if name != "autoregressive"]
KNOWN = {"prior_precision": 2.0, "noise_precision": 4.0}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "name", [None, *(pytest.param(n, marks=pytest.mark.slow) for n in UNORDERED)]
)
def test_passes_scikit_learns_checks(name):
    reason = {"check_sample_weight_equivalence_on_dense_data": "A weight is no count of rows."}
    check_estimator(cj.Regressor(name and VARIANTS[name]()), expected_failed_checks=reason)


@pytest.mark.parametrize("name", [name for name in SINGLE if name != "lasso"])
def test_every_single_output_variant_predicts_as_its_fit_does(name):
    variant = VARIANTS[name]()
    design = X if name == "gp" else sm.add_constant(X)
    expected = cj.fit(variant, cj.Data(design, Y)).predict(design[:3])
    model = cj.Regressor(variant).fit(X, Y)
    np.testing.assert_allclose(model.predict(X[:3]), expected.mean(), rtol=1e-9)
    np.testing.assert_allclose(model.predict(X[:3], return_std=True)[1], expected.std(), rtol=1e-9)


def test_a_lasso_without_an_exact_mean_predicts_from_its_mode():
    variant = cj.Lasso(prior_rate=15.0, noise_precision=1.0, flat_intercept=True)
    wide = np.column_stack([X, X**2])
    peer = Lasso(alpha=15.0 / 30, tol=1e-14, max_iter=10**6).fit(wide, Y)
    model = cj.Regressor(variant).fit(wide, Y)
    np.testing.assert_allclose(model.predict(wide), peer.predict(wide), atol=1e-7)
    with pytest.raises(cj.NoClosedFormError):
        model.predict(wide, return_std=True)


def test_reference_matches_least_squares_with_the_intercepts_uncertainty():
    model, ols = cj.Regressor(cj.Reference()).fit(X, Y), sm.OLS(Y, sm.add_constant(X)).fit()
    np.testing.assert_allclose([model.intercept_, *model.coef_], ols.params, rtol=1e-11)
    mean, std = model.predict(X, return_std=True)
    student_sd = ols.get_prediction().se_obs * np.sqrt(ols.df_resid / (ols.df_resid - 2))
    np.testing.assert_allclose([mean, std], [ols.fittedvalues, student_sd], rtol=1e-11)


def test_partial_fit_gives_the_batch_answer():
    whole, parts = (cj.Regressor(cj.Gaussian(**KNOWN)) for _ in range(2))
    for rows in np.array_split(np.arange(30), [1, 12]):
        parts.partial_fit(X[rows], Y[rows])
    np.testing.assert_allclose(
        parts.predict(X, return_std=True), whole.fit(X, Y).predict(X, return_std=True), rtol=1e-11
    )


def test_a_grid_search_over_a_setting_scores_as_ridge_does():
    variant, grid = cj.Gaussian(noise_precision=1.0, flat_intercept=True), [0.1, 3.0, 100.0]
    pipelines = (make_pipeline(StandardScaler(), m) for m in (cj.Regressor(variant), Ridge()))
    keys = ("regressor__variant__prior_precision", "ridge__alpha")
    ours, theirs = (
        GridSearchCV(pipeline, {key: grid}, cv=3).fit(X, Y).cv_results_["mean_test_score"]
        for pipeline, key in zip(pipelines, keys, strict=True)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-10)
    assert variant.prior_precision is None


def test_nested_settings_are_parameters():
    model = cj.Regressor().set_params(
        variant__kernel__lengthscale=2.0,
        variant__kernel=cj.kernels.Matern(),
        variant=cj.GaussianProcess(),
    )
    assert clone(model).variant == cj.GaussianProcess(kernel=cj.kernels.Matern(lengthscale=2.0))
    assert model.get_params()["variant__kernel__lengthscale"] == 2
    with pytest.raises(ValueError, match="no setting 'alpha'"):
        model.set_params(variant__alpha=1)


def test_column_names_reach_the_fit():
    model = cj.Regressor().fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    assert model.fit_.names == ("Intercept", "a", "b")


def test_several_outputs_are_refused():
    with pytest.raises(cj.InputError, match="one target"):
        cj.Regressor(cj.MultiOutput()).fit(X, Y)
