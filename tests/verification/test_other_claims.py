"""An evidence, a mode, a predictive, and draws."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from verification_support import EVIDENCE, MEAN, POSTERIOR, SD, check, fault, normal_mean

import conjugant as cj


@pytest.fixture(scope="module")
def model():
    return normal_mean()


@pytest.fixture(scope="module")
def two_modes():
    with pm.Model() as model:
        pm.Normal("y", pt.abs(pm.Normal("mu", 0, 10)), 0.01, observed=5.0)
    return model


def test_a_normalised_claim_gives_the_evidence_exactly(model):
    assert check(model, POSTERIOR, log_evidence=EVIDENCE).verdict == "agree"
    found = fault(model, POSTERIOR, log_evidence=EVIDENCE + 1e-6)
    assert (found.aspect, found.size) == ("constant", pytest.approx(1e-6))


@pytest.mark.parametrize("claim", [None, lambda mu: -4.5 * (mu - MEAN) ** 2])
def test_otherwise_the_evidence_is_integrated(model, claim):
    assert check(model, claim, log_evidence=EVIDENCE).check("evidence").status == "pass"
    found = fault(model, claim, log_evidence=EVIDENCE + 0.1)
    assert (found.aspect, found.size) == ("constant", pytest.approx(0.1, abs=0.02))


def test_an_integral_that_covers_one_of_two_modes_is_not_trusted(two_modes):
    one_mode = stats.norm(0, np.hypot(10, 0.01)).logpdf(5)
    assert check(two_modes, log_evidence=one_mode).verdict == "inconclusive"


def test_a_local_mode_is_not_the_mode():
    with pm.Model() as model:
        pm.NormalMixture("mu", [0.3, 0.7], [0, 20], sigma=1)
    assert check(model, mode={"mu": 20}).verdict == "agree"
    assert "should be 20.0, not 0.0" in fault(model, mode={"mu": 0}).text


@pytest.mark.parametrize(
    ("declare", "right", "wrong"),
    [
        (lambda: pm.Poisson("x", 4.5), 4, 5),
        (lambda: pm.Exponential("x", 2), 0, 0.5),
        (lambda: pm.Gamma("x", 3, 1), 2, -1),
        (lambda: pm.Dirichlet("x", [7, 5, 4]), np.array([6, 4, 3]) / 13, np.array([7, 5, 4]) / 16),
        (
            lambda: pm.Normal("y", pm.Laplace("x", 0, 1, shape=2), observed=[0.5, 3]),
            [0, 2],
            [0.01, 2],
        ),
    ],
    ids=["discrete", "on the edge", "outside", "simplex", "at a kink"],
)
def test_modes(declare, right, wrong):
    with pm.Model() as model:
        declare()
    assert check(model, mode={"x": right}).verdict == "agree"
    assert fault(model, mode={"x": wrong}).variable == "x"


def test_a_multivariate_predictive_claims_the_correlations_too(model):
    mean, variance = np.full(8, MEAN), 1 + SD**2
    for dist in (
        stats.norm(MEAN, variance**0.5),
        stats.multivariate_normal(mean, np.eye(8) + SD**2),
    ):
        assert check(model, POSTERIOR, predictive={"y": dist}).check("predictive").status == "pass"
    independent = {"y": stats.multivariate_normal(mean, variance)}
    assert fault(model, POSTERIOR, predictive=independent).aspect == "correlation"


def test_a_wrong_formula_is_blamed_even_if_the_draws_match_it(model):
    wrong = stats.norm(MEAN, 2 * SD)
    draws = {"mu": wrong.rvs((4, 1000), random_state=1)}
    result = cj.verify(model, wrong, against=draws, seed=1)
    assert (result.verdict, result.check("posterior").status) == ("disagree", "pass")
    assert {found.side for found in result.findings} == {"formula or model"}


@pytest.mark.parametrize("draws", [np.zeros((4, 1000)), POSTERIOR.rvs((4, 10), random_state=1)])
def test_stuck_or_few_draws_are_inconclusive(model, draws):
    result = cj.verify(model, POSTERIOR, against={"mu": draws}, seed=1)
    assert result.verdict == "inconclusive"
    assert "nothing speaks against the formula" in result.diagnosis


def test_a_conditional_is_judged_on_joint_draws():
    with pm.Model() as model:
        pm.Normal("b", pm.Normal("a"), 1)
    a, noise = np.random.default_rng(1).standard_normal((2, 4, 250))
    claim = {"b": lambda a: stats.multivariate_normal(a)}
    results = [
        cj.verify(model, claim, against={"a": a, "b": b}, kind="independent", seed=1)
        for b in (a + noise, np.sqrt(2) * noise)
    ]
    assert [result.verdict for result in results] == ["agree", "disagree"]
    assert results[1].findings[0].side == "sampler"


def test_a_sampler_that_cannot_start_does_not_hide_the_identity(monkeypatch):
    def refuse(*_, **__):
        raise cj.InputError("The sampler fails at its initial point.")

    monkeypatch.setattr("conjugant.models.samplers.prepare", refuse)
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("total", 20), 0.4, observed=30)
    right, wrong = (cj.verify(model, stats.poisson(mean, loc=30), seed=1) for mean in (12, 8))
    assert (right.verdict, right.check("identity").status) == ("inconclusive", "pass")
    assert "initial point" in right.diagnosis
    assert "should be 12.0, not 8.0" in wrong.diagnosis


def uniform_with_unknown_end():
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("end", 3, 2), observed=[1.2, 5.6, 3.3, 4.1])
    return model


def test_the_sampler_is_handed_a_start_that_the_data_allow(monkeypatch):
    handed, model = [], uniform_with_unknown_end()

    def refuse(name, started):
        handed.append((name, started.rvs_to_initial_values[started["end"]]))
        raise cj.InputError("No draws.")

    monkeypatch.setattr("conjugant.models.samplers.prepare", refuse)
    cj.verify(model, stats.pareto(7, scale=5.6), seed=1)
    ((name, start),) = handed
    assert (name, start > 5.6) == ("slice", True)
    assert model.rvs_to_initial_values == {model["end"]: None}


@pytest.mark.slow
def test_a_model_that_forbids_its_initial_point_is_sampled():
    with pm.Model() as counts:
        pm.Binomial("seen", pm.Poisson("total", 20), 0.4, observed=30)
    for model, claim in (
        (uniform_with_unknown_end(), stats.pareto(7, scale=5.6)),
        (counts, stats.poisson(12, loc=30)),
    ):
        result = cj.verify(model, claim, seed=1)
        assert (result.verdict, result.check("posterior").status) == ("agree", "pass")


def test_a_support_that_no_draw_of_the_prior_enters():
    signs = np.resize([1, -1, -1], 24)
    with pm.Model() as model:
        z = pm.Normal("z", pm.Normal("b"), 1, shape=24)
        pm.Bernoulli("y", pt.switch(z > 0, 1.0, 0.0), observed=signs > 0)
    with pm.Model() as summed:
        z = pm.Normal("z", pm.Normal("b"), 1, shape=24)
        pm.Potential("signs", pt.switch(pt.all(z * signs > 0), 0, -np.inf))
    low, high = np.where(signs > 0, 0, -np.inf), np.where(signs > 0, np.inf, 0)
    latent = {"z": lambda b: stats.truncnorm(low - b, high - b, loc=b)}
    assert check(summed, latent).verdict == "agree"
    assert check(model, {"b": lambda z: stats.norm(z.sum() / 25, 0.2)}).verdict == "agree"
    assert fault(model, {"b": lambda z: stats.norm(z.mean(), 0.2)}).aspect == "location"


def test_a_mode_within_an_optimisers_tolerance_is_inconclusive(model):
    result = check(model, mode={"mu": MEAN + 1e-3 * SD})
    assert result.verdict == "inconclusive"
    assert "about 0.001 sd" in result.diagnosis
    assert "optimiser's tolerance" in result.diagnosis
    assert "off by about 0.05 sd" in fault(model, mode={"mu": MEAN + 0.05 * SD}).text


def test_another_peak_that_is_almost_as_high_is_not_near():
    with pm.Model() as model:
        pm.NormalMixture("mu", [0.499999, 0.500001], [0, 20], sigma=1)
    assert fault(model, mode={"mu": 0}).text.endswith("should be 20.0, not 0.0.")


def test_a_dirichlet_multinomial():
    with pm.Model() as model:
        shares = pm.Dirichlet("p", np.ones(3))
        pm.Multinomial("y", 10, shares, observed=[6, 3, 1])
        pm.Multinomial("new", 5, shares)
    with pm.Model() as prior:
        pm.DirichletMultinomial("x", 5, [7, 4, 2])
    for counts, verdict in (([7, 4, 2], "agree"), ([6, 5, 2], "disagree")):
        dist = stats.dirichlet_multinomial(counts, 5)
        posterior = {"p": stats.dirichlet([7, 4, 2])}
        assert check(model, posterior, predictive={"new": dist}, draws=500).verdict == verdict
        assert check(prior, dist).verdict == verdict


def test_an_agreeing_predictive_states_its_resolution():
    model = normal_mean()
    with model:
        pm.Normal("new", model["mu"], 1)
    right, wide = ({"new": stats.norm(MEAN, k * np.hypot(1, SD))} for k in (1, 1.03))
    result = check(model, POSTERIOR, predictive=right)
    assert result.sensitivity.sd < 0.03
    assert f"an sd off by under {result.sensitivity.sd:.1%}" in result.diagnosis
    assert "too wide" in fault(model, POSTERIOR, predictive=wide).text


@pytest.mark.slow
def test_by_default_the_model_is_sampled(model):
    result = cj.verify(model, {"mu": POSTERIOR}, seed=1)
    assert (result.verdict, result.check("posterior").status) == ("agree", "pass")
    assert result.sensitivity.mean < 0.1
    unnormalised = cj.verify(model, lambda mu: -4.5 * (mu - MEAN) ** 2, seed=1)
    assert unnormalised.verdict == "agree"
    assert unnormalised.check("posterior").status == "not applicable"


@pytest.mark.slow
def test_a_predictive_alone_is_judged_on_the_samplers_draws(model):
    right, wrong = ({"y": stats.norm(MEAN, sd)} for sd in (np.hypot(1, SD), SD))
    assert cj.verify(model, predictive=right, seed=1).verdict == "agree"
    assert "too narrow" in cj.verify(model, predictive=wrong, seed=1).diagnosis


@pytest.mark.slow
def test_a_discrete_variable_is_sampled():
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("z", 0.3), 1, observed=0.5)
    result = cj.verify(model, stats.bernoulli(0.3), seed=1)
    assert (result.verdict, result.check("posterior").status) == ("agree", "pass")


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "used"), [(None, "nuts"), ("slice", "slice")])
def test_a_count_that_is_only_predicted_is_not_sampled(sampler, used):
    with pm.Model(coords={"day": ["a", "b"]}) as model:
        rate = pm.Gamma("rate", 2, 1, initval=3.0)
        pm.Poisson("y", rate, observed=[3, 5])
        pm.Deterministic("total", pm.Poisson("new", rate, dims="day").sum())
    claim, predictive = stats.gamma(10, scale=1 / 3), {"new": stats.nbinom(10, 3 / 4)}
    result = cj.verify(model, claim, predictive=predictive, sampler=sampler, draws=1000, seed=1)
    assert result.verdict == "agree"
    assert result.draws["posterior"].attrs["inference_library"] == used
    assert [rv.name for rv in model.free_RVs] == ["rate", "new"]


@pytest.mark.parametrize("heavy", [False, True])
def test_a_predictive_is_tested_between_entries_that_are_no_neighbours(heavy):
    with pm.Model() as model:
        pm.Normal("x")
        if heavy:
            pm.MvStudentT("y", nu=30, mu=np.zeros(8), scale=np.eye(8))
        else:
            pm.Normal("y", shape=8)
    shape = np.eye(8)
    shape[0, 5] = shape[5, 0] = 0.1
    shape[1, 7] = shape[7, 1] = -0.1
    dist = (
        stats.multivariate_t(shape=shape, df=30) if heavy else stats.multivariate_normal(cov=shape)
    )
    result = cj.verify(model, {"x": stats.norm()}, predictive={"y": dist}, mcmc=False, seed=1)
    assert (result.verdict, result.findings[0].aspect) == ("disagree", "correlation")
