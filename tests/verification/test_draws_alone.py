"""Draws judged against the model, with no formula for the posterior."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from verification_support import MEAN, POSTERIOR, SD, normal_mean

import conjugant as cj
from conjugant.api.verify import verify_file
from conjugant.models.pymc.adapter import PyMCModel

SHAPE = (4, 1500)
COVARIANCE = np.array([[1, 0.95, 0], [0.95, 1, 0], [0, 0, 1.0]]) * 1e-4


def built(*variables):
    with pm.Model() as model:
        for make in variables:
            make()
    return PyMCModel(model)


def judged(model, claim=None, **draws):
    return cj.verify(model, claim, against=draws, seed=1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def gaussian():
    return built(lambda: pm.MvNormal("w", 5, COVARIANCE))


def correlated(rng, covariance=COVARIANCE, shape=SHAPE):
    return rng.multivariate_normal([5, 5, 5], covariance, shape)


def test_right_draws_agree_and_say_what_they_could_hide(gaussian, rng, tmp_path):
    result = judged(gaussian, w=correlated(rng, shape=(4, 5000)))
    assert result.verdict == "agree"
    assert "far mode" in result.diagnosis
    assert 0.03 < result.sensitivity.mean < 0.055
    assert 0.02 < result.sensitivity.sd < 0.055
    result.save(tmp_path / "out")
    assert cj.load(tmp_path / "out") == result


@pytest.mark.parametrize(
    ("slip", "variable", "aspect", "size"),
    [
        (lambda w: w + np.array([0, 0, 0.002]), "w[2]", "location", 0.2),
        (lambda w: 5 + (w - 5) * [1, 1, 0.85], "w[2]", "scale", -0.15),
    ],
)
def test_a_miss_is_named_and_measured(gaussian, rng, slip, variable, aspect, size):
    (fault,) = judged(gaussian, w=slip(correlated(rng))).findings
    assert (fault.side, fault.variable, fault.aspect) == ("sampler", variable, aspect)
    assert fault.size == pytest.approx(size, abs=0.05)


def test_right_marginals_with_the_wrong_dependence_disagree(gaussian, rng):
    assert judged(gaussian, w=correlated(rng, np.eye(3) * 1e-4)).verdict == "disagree"
    wrong = COVARIANCE + 1.5e-5 * np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]])
    assert judged(gaussian, w=correlated(rng, wrong)).findings[0].aspect == "correlation"


def two_modes(rng, sd):
    return rng.normal(rng.choice([-50, 50], SHAPE), sd)


def walled():
    pm.Potential("wall", pt.switch(pm.Normal("x") > 0.5, 0, -np.inf))


def coupled():
    x = pm.Bernoulli("x", 0.5, shape=2)
    pm.Potential("alike", np.log(2) * pt.eq(x[0], x[1]))


def alike(rng, chance):
    first = rng.integers(2, size=SHAPE)
    return np.stack([first, np.where(rng.random(SHAPE) < chance, first, 1 - first)], axis=-1)


KINDS = {
    "wall": (walled, lambda r, e: stats.truncnorm(0.5, 9, scale=1).rvs(SHAPE, r) * (1 + e / 2)),
    "count": (lambda: pm.Poisson("x", 40), lambda r, e: r.poisson(40 + 5 * e, SHAPE)),
    "rare": (lambda: pm.Bernoulli("x", 0.004), lambda r, e: r.binomial(1, 0.004 + e / 9, SHAPE)),
    "label": (
        lambda: pm.Categorical("x", [0.3, 0, 0.7]),
        lambda r, e: 2 * r.binomial(1, 0.7 + e / 3, SHAPE),
    ),
    "coupled labels": (coupled, lambda r, e: alike(r, 0.5 if e else 2 / 3)),
    "simplex": (
        lambda: pm.Dirichlet("x", [2, 3, 4]),
        lambda r, e: r.dirichlet([2 + 2 * e, 3, 4], SHAPE).round(6),
    ),
    "matrix": (
        lambda: pm.Wishart("x", nu=5, V=np.eye(2)),
        lambda r, e: stats.wishart(5 + 4 * e, np.eye(2)).rvs(SHAPE, r),
    ),
    "angle": (lambda: pm.VonMises("x", 3, 1), lambda r, e: r.vonmises(3, 1 + 2 * e, SHAPE)),
    "no moments": (lambda: pm.Cauchy("x", 0, 1), lambda r, e: r.standard_cauchy(SHAPE) + 2 * e),
    "rounded to a bound": (
        lambda: pm.Beta("x", 2, 0.1),
        lambda r, e: r.beta(2, 0.1 + e / 4, SHAPE),
    ),
    "two modes": (
        lambda: pm.NormalMixture("x", [0.5, 0.5], [-50, 50], 1),
        lambda r, e: two_modes(r, 1 + e),
    ),
}


@pytest.mark.parametrize(
    "kind",
    [pytest.param(k, marks=[pytest.mark.slow] * (k in ("simplex", "matrix"))) for k in KINDS],
)
def test_any_support_is_judged(kind, rng):
    make, draw = KINDS[kind]
    model = built(make)
    right, wrong = (judged(model, x=draw(rng, error)) for error in (0, 0.2))
    assert (right.verdict, wrong.verdict) == ("agree", "disagree"), (right, wrong)


def test_one_impossible_draw_is_enough(rng):
    x = stats.truncnorm(0.5, 9).rvs(SHAPE, rng)
    x[0, 7] = 0.3
    result = judged(built(walled), x=x)
    assert "the potential wall rules them out" in result.diagnosis
    x = rng.normal(1, 0.5, SHAPE)
    assert "of x lie outside" in judged(built(lambda: pm.Gamma("x", 4, 4)), x=x).diagnosis


def test_coarse_rounding_is_no_fault_of_the_sampler(gaussian, rng):
    result = judged(gaussian, w=correlated(rng).round(2))
    assert result.verdict == "inconclusive"
    assert "rounded" in result.diagnosis
    simplex = built(lambda: pm.Dirichlet("x", [2, 3, 4]))
    assert judged(simplex, x=rng.dirichlet([2, 3, 4], SHAPE).round(2)).verdict != "disagree"


def test_a_shift_is_told_in_the_variables_own_direction(rng):
    model = built(lambda: pm.TruncatedNormal("x", upper=1))
    result = judged(model, x=stats.truncnorm(-9, 0.5, loc=0.5).rvs(SHAPE, rng))
    assert "too high" in result.diagnosis


def test_stuck_or_few_draws_are_inconclusive(rng):
    model = PyMCModel(normal_mean())
    assert "never moved" in judged(model, mu=np.full(SHAPE, MEAN)).diagnosis
    assert judged(model, mu=rng.normal(MEAN, SD, (4, 50))).verdict == "inconclusive"


def test_neighbours_share_their_statistics_in_a_large_model(rng):
    model = built(lambda: pm.Normal("x", shape=210))
    x = rng.normal(size=(1, 500, 210))
    x[..., 7] += 1.5
    result = cj.verify(model, against={"x": x}, kind="independent", seed=1)
    assert result.findings[0].variable == "x[6] to x[7]"


@pytest.mark.parametrize(
    "claimed",
    [
        {"claim": {"a": stats.norm()}},
        {"claim": lambda a, b: -(a * a + b * b) / 2},
        {"mode": {"a": 0, "b": 0}},
    ],
    ids=["conditional", "log density", "mode"],
)
def test_a_variable_that_the_claim_cannot_judge_is_judged_too(claimed, rng):
    model = built(lambda: pm.Normal("a"), lambda: pm.Normal("b"))
    a, b = rng.normal(size=(2, *SHAPE))
    right, wrong = (
        cj.verify(model, **claimed, against={"a": a, "b": k * b}, seed=1) for k in (1, 1.3)
    )
    assert right.check("draws").status == "pass"
    assert wrong.verdict == "disagree"
    assert (wrong.findings[0].side, wrong.findings[0].variable) == ("sampler", "b")


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.floats(-1e6, 1e6), st.integers(-6, 6))
def test_the_verdict_is_free_of_units(origin, digits):
    unit, z = 10.0**digits, np.random.default_rng(0).normal(size=(4, 500))
    model = built(lambda: pm.Normal("x", np.float64(origin * unit), np.float64(unit)))
    verdicts = [judged(model, x=unit * (origin + z + shift)).verdict for shift in (0, 0.4)]
    assert verdicts == ["agree", "disagree"]


def test_a_file_needs_no_claim_if_there_are_draws(tmp_path, rng):
    (file := tmp_path / "mine.py").write_text(
        "from verification_support import normal_mean\nmodel = normal_mean()"
    )
    assert verify_file(file, against={"mu": POSTERIOR.rvs(SHAPE, rng)}, seed=1).verdict == "agree"


@pytest.mark.slow
def test_a_named_samplers_draws_need_no_claim():
    with pm.Model() as skewed:
        pm.Gamma("x", 1.5, 1)
    results = [cj.verify(model, sampler="laplace", seed=1) for model in (normal_mean(), skewed)]
    assert [result.verdict for result in results] == ["agree", "disagree"]
