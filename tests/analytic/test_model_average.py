"""Model averaging, against BMS, a loop over the g-prior, quadrature and its PyMC model."""

import itertools
import json
from dataclasses import replace

import mpmath
import numpy as np
import pandas as pd
import pytest
from analytic_support import regression
from numpy.testing import assert_allclose
from scipy import special

import conjugant as cj
from conjugant.analytic.variants import model_average
from conjugant.analytic.variants.model_average import subsets
from conjugant.analytic.variants.model_average.shrinkage import Shrinkage
from conjugant.core.plot_data import PlotData
from conjugant.reports.report import report_page


@pytest.mark.parametrize(
    ("key", "variant"),
    [("g=47", cj.ModelAverage(g=47)), ("hyper-g, a=3", cj.ModelAverage(hyper_g=3))],
)
def test_inclusion_matches_bms(shared_data, key, variant):
    folder = shared_data / "regression"
    expected = json.loads((folder / "reference.json").read_text())["uscrime"]["inclusion"][key]
    table = pd.read_csv(folder / "uscrime.csv")
    logs = np.log(table.drop(columns="So")).assign(So=table["So"])
    fit = cj.fit(variant, cj.Data(np.c_[np.ones(47), logs[list(expected)]], logs["y"]))
    assert_allclose(fit.inclusion, [1, *expected.values()], atol=5e-5)  # Four digits.


@pytest.mark.parametrize("at_once", [1, 15])
def test_the_average_is_that_of_a_loop_over_weighted_g_priors(monkeypatch, at_once):
    monkeypatch.setattr(subsets, "_AT_ONCE", at_once)
    monkeypatch.setattr(subsets, "_FEW_NODES", 1)
    plain, weights = regression(20, 5, intercept=1), np.linspace(1, 3, 20)
    design, new = plain.design, plain.design[:3] + 0.5
    masks = [np.insert(m, 1, True) for m in itertools.product([False, True], repeat=4)]
    each = [cj.Data(design[:, m], plain.targets, row_weights=weights) for m in masks]
    fits = [cj.fit(cj.GPrior(g=9), data) for data in each]
    logs = np.log([0.3 ** (m.sum() - 1) * 0.7 ** (~m).sum() for m in masks])
    logs += [one.log_evidence for one in fits]
    p, fit = special.softmax(logs), cj.fit(cj.ModelAverage(g=9, prior_inclusion=0.3), each[-1])
    assert_allclose(fit.log_evidence, special.logsumexp(logs))
    assert_allclose(fit.inclusion, p @ masks)
    assert_allclose([m.probability for m in fit.best_models(3)], np.sort(p)[:-4:-1])
    assert_allclose(fit.loo(), -np.log(p @ np.exp([-one.loo() for one in fits])))
    joints = [one.predict(new[:, m], joint=True) for one, m in zip(fits, masks, strict=True)]
    joint, means = fit.predict(new, joint=True), np.array([one.mean() for one in joints])
    within = np.tensordot(p, [one.cov() for one in joints], 1)
    assert_allclose(joint.mean(), p @ means)
    assert_allclose(joint.cov(), within + np.cov(means.T, aweights=p, ddof=0))
    assert_allclose(np.exp(joint.logpdf(means[0])), p @ [one.pdf(means[0]) for one in joints])
    low = fit.predict(new).ppf(0.1)
    levels = [one.predict(new[:, m]).cdf(low) for one, m in zip(fits, masks, strict=True)]
    assert_allclose(p @ levels, 0.1)


@pytest.mark.parametrize("dof", [4, 46, 2000])
def test_the_hyper_g_bayes_factor_matches_mpmath(dof):
    for k, u in itertools.product([0, 1, 4], [1.0, 0.999, 0.13, 1e-9]):
        series = mpmath.hyp2f1(dof / 2, 1, (k + 3) / 2, 1 - mpmath.mpf(u))
        found = Shrinkage(None, 3.0, dof).moments(np.array([k]), np.array([u]))[0]
        assert_allclose(found, float(mpmath.log(series / (k + 1))), atol=1e-10)


@pytest.mark.parametrize("rows", [7, 40])
def test_hyper_g_moments_match_the_quadrature_over_g(rows):
    fit = cj.fit(cj.ModelAverage(hyper_g=3), regression(rows, 4))
    parts = [fit.posterior.marginal("w").part(slice(j, j + 1)) for j in range(4)]
    # Each stratum that is sampled has a mass of 2^-14, and some hundreds matter.
    assert_allclose(np.hstack([part.std() for part in parts]), fit.sd, rtol=5e-3)
    assert (np.abs(np.hstack([part.mean() for part in parts]) - fit.mean) < 5e-3 * fit.sd).all()


def test_a_category_enters_whole_and_an_unlikely_weight_has_quantiles_at_zero():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=60), "g": list("abcd") * 15, "z": rng.normal(size=60)}
    data = cj.read(table | {"y": table["x"] + rng.normal(size=60)}, "y ~ x + g + z")
    fit = cj.fit(cj.ModelAverage(), data)
    assert len(fit.best_models(100)) == 8
    assert fit.inclusion[2] == fit.inclusion[3] == fit.inclusion[4] < 0.5
    assert (fit.posterior.marginal("w").median()[2:] == 0).all()


def test_too_many_terms_are_refused():
    with pytest.raises(cj.InputError, match="limit of 25"):
        cj.fit(cj.ModelAverage(), regression(40, 27))


@pytest.mark.parametrize("variant", [cj.ModelAverage(), cj.ModelAverage(hyper_g=3)], ids=repr)
def test_the_pymc_model_agrees_and_the_report_shows_the_exact_moments(variant):
    result = cj.compare(variant, regression(25, 3), seed=0)
    names = ("identity", "posterior", "predictive", "leave-one-out")
    assert [result.check(name).status for name in names] == ["pass"] * 4, result
    page = report_page(replace(result, draws=None, exhibits=PlotData()))
    assert all(f">Exact {word}<" in page for word in ("mean", "sd", "inclusion"))
    assert "no exact mean" not in page


def test_a_wrong_prior_over_models_disagrees(monkeypatch):
    monkeypatch.setattr(
        model_average.ModelAverageFit, "_log_prior", lambda _, k: k * 1e-6 - np.log(4)
    )
    assert cj.compare(cj.ModelAverage(), regression(25, 3), seed=0, draws=500).verdict == "disagree"
