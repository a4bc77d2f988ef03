"""Derived predictives against the closed forms, the textbook and quadrature."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from derivation_support import MODELS, X, Y, counts, exposure, g, y
from scipy import stats

import conjugant as cj
from conjugant.derivation import families

NEW = np.random.default_rng(5).normal(size=(40, 4))


@pytest.fixture(scope="module")
def regression():
    with pm.Model(coords={"row": range(23)}) as model:
        beta = pm.Gamma("beta", 2.5, 0.7)
        w = pm.Normal("w", 0, tau=0.3 * beta, shape=4)
        mean = pm.Data("X", X, dims=("row", "column")) @ w
        pm.Normal("t", mean, tau=beta, observed=pm.Data("y", y, dims="row"), dims="row")
    return cj.derive(model, names={}, seed=1)


@pytest.mark.parametrize("count", [1, 40])
def test_new_rows_of_a_regression(regression, count):
    fit = cj.fit(cj.NormalGamma(prior_precision=0.3, shape=2.5, rate=0.7), cj.Data(X, y))
    ours, theirs = regression.predictive("t", {"X": NEW[:count]}), fit.predict(NEW[:count])
    np.testing.assert_allclose(ours.logpdf(NEW[:count, 0]), theirs.logpdf(NEW[:count, 0]))
    np.testing.assert_array_equal(regression.model.pymc["X"].get_value(), X)


def test_the_formula_is_for_new_rows(regression):
    assert "X_new[i]ᵀLambda_N⁻¹X_new[i]" in repr(regression)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"X": NEW[:, :3]}, r"shape \(rows, 4\)"),
        ({"X": NEW[0]}, r"shape \(rows, 4\)"),
        ({"Z": NEW}, "need X, but data has Z"),
        ({"X": NEW * np.nan}, "The new X"),
        (NEW, "must be a dict"),
    ],
)
def test_bad_rows_are_refused(regression, data, message):
    with pytest.raises(cj.InputError, match=message):
        regression.predictive("t", data)


def test_a_wrong_predictive_is_not_given(regression, monkeypatch):
    def arguments(dof, location, square):
        return {"df": dof, "loc": location, "scale": 1.001 * np.sqrt(square)}

    wrong = families.Family("StudentT", families.STUDENT.parameters, stats.t, arguments)
    monkeypatch.setattr(families, "STUDENT", wrong)
    with pytest.raises(cj.NoClosedFormError, match="failed its check"):
        regression.predictive("t", {"X": NEW})


def test_counts_in_groups_at_new_exposures():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 3, shape=5)[pm.Data("g", g)]
        pm.Poisson("k", rate * pm.Data("days", exposure), observed=counts)
    derivation = cj.derive(model, seed=1)
    posterior = stats.gamma(2 + counts[g == 3].sum(), scale=1 / (3 + exposure[g == 3].sum()))
    expected = posterior.expect(lambda rate: stats.poisson.pmf(4, 2.5 * rate))
    found = derivation.predictive("k", {"g": [0, 3], "days": [1, 2.5]})
    assert found.pmf(4)[1] == pytest.approx(expected)
    with pytest.raises(cj.InputError, match="a group that the model lacks"):
        derivation.predictive("k", {"g": [5], "days": [1]})


@pytest.mark.slow
def test_a_design_that_is_computed_from_the_data():
    with pm.Model() as model:
        x = pm.Data("x", exposure)
        design = pt.stack([pt.ones_like(x), x, x**2], axis=1)
        pm.Normal("t", design @ pm.Normal("w", 0, 2, shape=3), 0.5, observed=y)
    fit = cj.fit(
        cj.Gaussian(prior_precision=0.25, noise_precision=4.0),
        cj.Data(np.vander(exposure, 3, True), y),
    )
    ours = cj.derive(model, seed=1).predictive("t", {"x": [-1, 3]})
    theirs = fit.predict(np.vander([-1.0, 3], 3, True))
    np.testing.assert_allclose(ours.logpdf([0, 1]), theirs.logpdf(np.array([0.0, 1])))


@pytest.mark.slow
def test_labels_and_vectors():
    labels = cj.derive(MODELS["dirichlet_multinomial"](), seed=1)
    total = np.arange(1, 6) + np.bincount(g)
    np.testing.assert_allclose(labels.predictive("c").p[0], total / total.sum())
    with pytest.raises(cj.InputError, match="the same at every row"):
        labels.predictive("c", {})

    found = cj.derive(MODELS["normal_wishart"](), seed=1).predictive("t")[0]
    weight, dof, away = 0.7 + 23, 5 + 23 - 2 + 1, Y.mean(axis=0) - [0.5, 0]
    scatter = np.linalg.inv([[2.0, 0.3], [0.3, 1.0]]) + 22 * np.cov(Y.T)
    scatter += 0.7 * 23 / weight * np.outer(away, away)
    assert found.df == dof
    np.testing.assert_allclose(found.shape, scatter * (1 + 1 / weight) / dof)
