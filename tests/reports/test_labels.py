"""What a page shows of a claim and a model, and what its figures say that they show."""

import re
from dataclasses import dataclass
from html import unescape

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from report_support import bare, pictures, result_set
from scipy import stats

import conjugant as cj
from conjugant.claims.base import Claim, Outcome
from conjugant.core.arrays import numbers
from conjugant.core.records import Check, Status
from conjugant.densities.text import written
from conjugant.models.pymc.text import claim_text, model_text
from conjugant.reports.figures import calibration
from conjugant.reports.ranking import rankings
from conjugant.reports.report import report_page


def normal_model(cov):
    with pm.Model() as model:
        pm.MvNormal("w", np.zeros(len(cov)), cov)
    return model


def correlated(count, i, j, correlation):
    cov = np.eye(count)
    cov[i, j] = cov[j, i] = correlation
    return cov


def test_a_model_is_written_with_its_numbers_and_formulas():
    with pm.Model() as model:
        x = pm.Data("x", np.arange(40.0))
        tau, w = pm.Gamma("tau", 2, 4), pm.Normal("w", [1, -2], 3)
        line = pm.Deterministic("line", (w[0] + 1) * x)
        pm.Potential("pull", -pt.sum(w[1:] ** 2))
        pm.Normal("y", line, tau=2 * tau, observed=np.ones(40))
        pm.Poisson("k", pt.exp(np.eye(2) @ w[np.array([1, 0])]))
    assert model_text(model).splitlines() == [
        "x = [0, 1, ..., 38, 39] (shape (40,))",
        "tau ~ Gamma(alpha=2, scale=0.25)",
        "w ~ Normal(mu=[1, -2], sigma=3)",
        "line = (w[0] + 1) * x",
        "pull = Potential(-sum(w[1:] ** 2))",
        "y ~ Normal(mu=line, sigma=(2 * tau) ** -0.5)",
        "    observed: [1, 1, ..., 1, 1] (shape (40,))",
        "k ~ Poisson(mu=exp([[1, 0], [0, 1]] @ w[[1, 0]]))",
    ]


def test_unusual_models_are_written_in_bounded_space():
    with pm.Model() as model:
        a = total = pm.Normal("a")
        for _ in range(200):
            total = total * total + total
        pm.Mixture("m", [0.5, 0.5], [pm.Normal.dist(total), pm.Laplace.dist(0, 7)])
        pm.Truncated("t", pm.Normal.dist(a), lower=1)
        pm.GaussianRandomWalk("g", init_dist=pm.Normal.dist(), steps=3)
        pm.LKJCholeskyCov("c", n=2, eta=1, sd_dist=pm.Exponential.dist(1))
        pm.CustomDist("own", a, logp=lambda value, a: -((value - a) ** 2), observed=1.0)
    text = model_text(model)
    assert "Laplace(mu=0, b=7)" in text
    assert len(text) < 3000


def test_claims_are_written_as_they_were_given():
    def step(tau):
        return stats.norm(0, tau**-0.5)

    claim = {"a": lambda b: stats.norm(b, 2), "b": lambda c: stats.t(c), ("c", "d"): step}
    claim |= {"e": stats.gamma(2, scale=0.25), "f": pm.Beta.dist(2, 3), "g": stats.wishart(3, 2)}
    assert written(claim, claim_text).splitlines() == [
        "a: lambda b: stats.norm(b, 2)",
        "b: lambda c: stats.t(c)",
        "c, d: ",
        "    def step(tau):",
        "        return stats.norm(0, tau**-0.5)",
        "e: gamma(a=2, loc=0, scale=0.25)",
        "f: Beta(alpha=2, beta=3)",
        "g: wishart(df=3, scale=[[2]])",
    ]
    assert written(eval("lambda mu, tau: 0")) == "<lambda>(mu, tau)"


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=16))
def test_written_numbers_read_back(values):
    read = [float(part) for part in numbers(values).strip("[]").split(",")]
    assert read == pytest.approx(values, rel=5e-6, abs=1e-320)


def test_a_new_kind_of_claim_gets_a_page():
    @dataclass(frozen=True)
    class Bound(Claim):
        value: float

        def check(self, context):
            return Outcome([Check("new <check>", Status.FAIL, "Too high.")])

    result = cj.verify(normal_model(np.eye(2)), Bound(-1.25), mcmc=False, seed=1)
    page = unescape(report_page(result))
    assert all(part in page for part in ("Bound(value=-1.25)", "new <check>", "w ~ MvNormal("))


@pytest.mark.parametrize("correlation", [0.95, -0.9999])
def test_a_wrong_correlation_gets_a_pair_plot_and_its_slice_is_called_one(correlation):
    cov = correlated(5, 1, 3, correlation)
    claim = {"w": stats.multivariate_normal(np.zeros(5), np.eye(5))}
    result = cj.verify(normal_model(cov), claim, mcmc=False, seed=1)
    (plane,) = result.exhibits.pair_slices
    assert (plane.truth.x.label, plane.truth.y.label) == ("w[1]", "w[3]")
    for side, own in ((plane.truth, cov[1::2, 1::2]), (plane.claim, np.eye(2))):
        for probability, *line in zip(
            side.probabilities, side.contours_x, side.contours_y, strict=True
        ):
            radii = np.einsum("in,ij,jn->n", line, np.linalg.inv(own), line)
            np.testing.assert_allclose(stats.chi2.cdf(radii, 2), probability, atol=0.03)
    page = report_page(result)
    assert "given the rest of w" in page
    assert "conditional densities, not marginals" in page


def test_figures_of_many_quantities_show_the_ones_that_are_off():
    rng, count = np.random.default_rng(0), 30
    values = rng.multivariate_normal(np.zeros(count), correlated(count, 20, 25, 0.6), (4, 500))
    values[..., 27] += 0.5
    claim = {"w": stats.multivariate_normal(np.zeros(count), np.eye(count))}
    result = cj.verify(normal_model(np.eye(count)), claim, against={"w": values}, seed=1)
    page = report_page(result)
    shown = "\n".join(pictures(page))
    for part in ("draws of w[27] under", "of w[27], leaving", "w[25] against w[20]"):
        assert part in shown
    for part in ("12 of 30: those with the largest", "6 of 30", "3 of 435 pairs", "3 of 30"):
        assert part in page


@pytest.mark.slow
def test_a_lasso_shows_its_coefficients_and_ranks_narrow_draws_last():
    data = cj.datasets.sine("t ~ polynomial(x, 3)")
    right = cj.compare(cj.Lasso(), data, draws=1000, seed=1)
    page, mode = report_page(right), cj.fit(cj.Lasso(), data).mode["w"]
    shown = re.findall(r'data-label="Exact mode">([^<]*)', page.replace("−", "-"))
    np.testing.assert_allclose(np.array(shown, dtype=float), mode, rtol=1e-5)
    drawn = right.draws["posterior"]["w"].values
    narrow = {"w": drawn.mean((0, 1)) + (drawn - drawn.mean((0, 1))) / 2700}
    wrong = cj.compare(cj.Lasso(), data, against=narrow, seed=1)
    assert "too narrow" in wrong.diagnosis
    first, last = rankings(result_set(wrong, right))["lasso"]
    assert (first.result, last.reference) == (right, right.sampling.sampler)
    assert last.figures[1] == "1/2,700 as wide"


def test_the_calibration_band_holds_uniform_ranks_and_not_biased_ones(monkeypatch):
    def leaves(label, alt, levels, difference, band, x_label):
        return ((difference < band[0]) | (difference > band[1])).any()

    def share_leaving(power):
        ranks = np.random.default_rng(0).random((200, 1, 300, 3)) ** power
        sets = (xr.Dataset({"rank": (("chain", "draw", "quantity"), each)}) for each in ranks)
        results = (bare(draws=xr.DataTree.from_dict({"prior_sbc": each})) for each in sets)
        return np.mean([any(calibration.calibration(result).panels) for result in results])

    monkeypatch.setattr(calibration, "ecdf_panel", leaves)
    assert share_leaving(1) <= stats.binom.ppf(0.999, 200, 0.01) / 200
    assert share_leaving(1.5) > 0.95
