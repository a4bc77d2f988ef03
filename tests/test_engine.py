"""Models, claims and variants from outside the package, which need no edit to the engine."""

from dataclasses import dataclass

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import conjugant as cj
from conjugant import engine
from conjugant.claims.mode import Mode
from conjugant.claims.posterior import Posterior
from conjugant.core.base import Model
from conjugant.core.draws import Draws
from conjugant.core.variables import Space, Variable

RNG = np.random.default_rng(0)
X = RNG.normal(size=(15, 1))
DATA = cj.Data(X, np.r_[X[:-1, 0] + RNG.normal(size=14) / 2, 12.0], ["x"])


@dataclass(frozen=True)
class Ridge(cj.Variant):
    name = "ridge"
    alpha: float = 2.0

    def observe(self, mean, targets):
        pm.Normal("t", mean, 1, observed=targets)

    def model(self, data):
        with pm.Model() as model:
            w = pm.Normal("w", 0, tau=self.alpha, shape=data.weights)
            self.observe(data.design @ w, data.targets)
        return model

    def claim(self, data):
        cov = np.linalg.inv(self.alpha * np.eye(data.weights) + data.design.T @ data.design)
        return {"w": stats.multivariate_normal(cov @ data.design.T @ data.targets, cov)}


class Robust(Ridge):
    def observe(self, mean, targets):
        pm.StudentT("t", nu=3, mu=mean, sigma=1, observed=targets)


def test_the_draws_of_an_outside_variant_follow_its_model_and_not_its_claim():
    result = cj.compare(Robust(), DATA, seed=0)
    assert (result.verdict, result.variant, result.kind) == ("disagree", "Robust", "comparison")
    grid = np.linspace(-4, 4, 4001)
    heights = stats.t(3).logpdf(DATA.targets - grid[:, None] * X[:, 0]).sum(axis=1) - grid**2
    mass = special.softmax(heights)
    mean, sd = mass @ grid, np.sqrt(mass @ (grid - mass @ grid) ** 2)
    error = 5 * sd / np.sqrt(result.sampling.effective_draws)
    drawn = result.draws["posterior"]["w"].values
    assert abs(drawn.mean() - mean) < error
    assert abs(drawn.std() - sd) < error
    assert abs(Robust().claim(DATA)["w"].mean[0] - mean) > 10 * error


def test_an_outside_variant_is_compared_saved_and_replayed_like_a_built_in_one(tmp_path):
    results = cj.compare_many([Ridge(alpha=3.0), cj.Flat()], DATA, draws=500, seed=0)
    assert [(r.variant, r.verdict) for r in results] == [("ridge", "agree"), ("flat", "agree")]
    mine = results.results[0]
    assert mine.settings == {"alpha": 3.0}
    assert eval(mine.provenance.command, {"cj": cj, "Ridge": Ridge, "data": DATA}) == mine
    assert "ridge" in results.save(tmp_path).read_text()
    assert cj.load(tmp_path) == results


@pytest.mark.parametrize(("variant", "verdict"), [(Ridge(), "agree"), (Robust(), "disagree")])
def test_an_outside_variant_is_calibrated(variant, verdict):
    result = cj.calibrate(variant, DATA, mcmc=False, simulations=300, seed=0)
    assert (result.verdict, result.variant) == (verdict, variant.name)


def test_a_variant_without_a_model_is_told_so():
    class Empty(cj.Variant):
        pass

    with pytest.raises(cj.InputError, match="Empty must define model"):
        cj.compare(Empty(), DATA)


class Counts(Model):
    """Poisson counts under a Gamma(2, 1) prior, in NumPy alone."""

    variables = (Variable("rate", support="positive"),)
    counts = np.array([2, 4, 3, 5, 1, 4])

    def log_joint(self, points):
        rate = points["rate"]
        likelihood = stats.poisson.logpmf(self.counts, rate[:, None]).sum(axis=1)
        return stats.gamma.logpdf(rate, 2) + likelihood


def rejection_sampler(request):
    rng, model, size = np.random.default_rng(request.seed), Counts(), request.chains * request.draws
    proposed = rng.uniform(0, 10, 10 * size)
    heights = model.log_joint({"rate": proposed})
    kept = proposed[np.log(rng.random(len(proposed))) < heights - heights.max()][:size]
    return Draws({"rate": kept.reshape(request.chains, -1)}, "rejection", "independent")


def test_a_model_and_a_sampler_in_numpy_alone_are_checked_and_diagnosed():
    def check(rate, mode):
        claims = [Posterior({"rate": stats.gamma(21, scale=1 / rate)}), Mode({"rate": mode})]
        return engine.check(Counts(), claims, rejection_sampler, seed=0)

    right = check(7, 20 / 7)
    assert [right.check(name).status for name in ("identity", "mode", "posterior")] == ["pass"] * 3
    wrong = check(6, 3.0)
    assert "The rate of rate should be 7.0, not 6.0" in wrong.diagnosis
    assert "should be 2.857, not 3.0" in wrong.diagnosis


@pytest.mark.parametrize("variant", [cj.NormalGamma(), cj.Hierarchical()], ids=lambda v: v.name)
def test_verify_takes_a_fit(variant):
    data = cj.datasets.sine("t ~ x")
    fit = cj.fit(variant, data)
    result = cj.verify(cj.pymc_model(variant, data), fit.posterior, mcmc=False, seed=0)
    assert result.verdict == "agree"
    assert result.log_evidence == pytest.approx(fit.log_evidence)


@pytest.mark.parametrize(("rows", "verdict"), [(15, "agree"), (14, "disagree")])
def test_verify_takes_a_bambi_model_and_a_pymc_distribution(rows, verdict):
    priors = {"x": bambi.Prior("Normal", mu=0, sigma=1), "sigma": 1.0}
    table = pd.DataFrame({"x": X[:, 0], "t": DATA.targets})
    model = bambi.Model("t ~ 0 + x", table, priors=priors)
    x, t = table.to_numpy()[:rows].T
    claim = {"x": pm.Normal.dist(x @ t / (1 + x @ x), tau=1 + x @ x)}
    assert cj.verify(model, claim, mcmc=False, seed=0).verdict == verdict


@given(st.lists(st.floats(-15, 15), min_size=3, max_size=3))
def test_the_default_transforms_invert_each_other_with_the_right_jacobian(values):
    space, free = Space(), np.array(values)
    space.variables = [Variable(name, support=name) for name in ("real", "positive", "unit")]
    point, log_jacobian = space.constrain(free)
    np.testing.assert_allclose(space.unconstrain(point), free, atol=1e-8)
    assert log_jacobian == pytest.approx(free[1] + stats.logistic.logpdf(free[2]))
