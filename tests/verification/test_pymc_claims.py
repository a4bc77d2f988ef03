"""A `pm.X.dist(...)` is judged as the SciPy distribution of the same density would be."""

import inspect

import numpy as np
import pymc as pm
import pytensor
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from verification_support import EVIDENCE, MEAN, SD, normal_mean, y

import conjugant as cj
from conjugant.densities.sources import as_distribution
from conjugant.models.pymc.distribution import wrap_claim

A = np.array([[2.0, 0.5], [0.5, 1.0]])
RIGHT_THEN_WRONG = ["agree", "disagree"]


def check(model, claim=None, predictive=None, **options):
    claim, predictive = wrap_claim(claim), wrap_claim(predictive)
    return cj.verify(model, claim, mcmc=False, seed=1, predictive=predictive, **options)


def verdicts(model, *claims):
    return [check(model, claim).verdict for claim in claims]


def test_a_normal_gives_the_evidence():
    assert check(normal_mean(), pm.Normal.dist(MEAN, SD)).log_evidence == pytest.approx(EVIDENCE)


@pytest.fixture(scope="module")
def rates():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=3), observed=[4, 4, 4])
    return model


def test_one_distribution_serves_every_entry_and_its_slip_is_named(rates):
    evidence = 3 * stats.nbinom(2, 0.5).logpmf(4)
    assert check(rates, pm.Gamma.dist(6, 2), log_evidence=evidence).verdict == "agree"
    assert "too large by 0.5 in every entry" in check(rates, pm.Gamma.dist(6.5, 2)).diagnosis


@pytest.mark.parametrize(
    "write",
    [
        lambda k: pm.Dirichlet.dist([1, 2, k]),
        lambda k: pm.Dirichlet.dist([[1, 2, k], [3, 1, 1]]),
        lambda k: pm.Wishart.dist(4, k * A),
        lambda k: pm.MvNormal.dist([0, k], tau=A),
        lambda k: pm.MvStudentT.dist(k, mu=[0, 1], scale=A),
        lambda k: pm.Multinomial.dist(9, special.softmax([1, 2, k])),
        lambda k: pm.Poisson.dist(k),
        lambda k: pm.Categorical.dist(logit_p=[1, 2, k], shape=2),
        lambda k: pm.NormalMixture.dist([0.3, 0.7], [0, k], 1),
        lambda k: pm.TruncatedNormal.dist(0, 1, upper=k),
    ],
)
def test_each_kind_of_distribution(write):
    with pm.Model() as model:
        model.register_rv(write(3.0), "x")
    assert verdicts(model, write(3.0), write(3.1)) == RIGHT_THEN_WRONG


def test_a_support_that_is_cut_far_out():
    assert verdicts(normal_mean(), pm.TruncatedNormal.dist(MEAN, SD, upper=MEAN + 30 * SD)) == [
        "disagree"
    ]


def test_a_mass_is_no_claim_for_a_continuous_variable():
    with pm.Model() as model:
        pm.Uniform("x", 0, 3)
    assert verdicts(model, pm.DiscreteUniform.dist(0, 2)) == ["disagree"]


@pytest.mark.parametrize(
    "write",
    [lambda p: pm.Bernoulli.dist(p), lambda p: pm.Categorical.dist(np.c_[1 - p, p])],
    ids=["Bernoulli", "categorical"],
)
def test_labels_that_are_all_but_certain(write):
    rows = np.array([-4.4, -3.2, 3.6, 4.8])
    with pm.Model() as model:
        gap = pm.Normal("gap", 4, 1)
        pm.Normal("y", gap * (2 * pm.Bernoulli("z", 0.5, shape=4) - 1), 1, observed=rows)
    claims = [{"z": lambda gap, s=s: write(special.expit(2 * gap * rows + s))} for s in (0, 0.5)]
    assert verdicts(model, *claims) == RIGHT_THEN_WRONG


def test_a_function_keeps_its_signature_and_is_compiled_once(monkeypatch):
    function = wrap_claim({"x": lambda a, b=2.0: pm.Gamma.dist(a, b)})["x"]
    assert list(inspect.signature(function).parameters) == ["a", "b"]
    function(a=1.5).log_densities(np.array(1.0))
    monkeypatch.delattr(pytensor, "function")

    @settings(max_examples=20)
    @given(st.floats(0.1, 50), st.floats(0.1, 50))
    def matches_scipy(a, b):
        found = function(a, b).log_densities(np.array(0.7))
        assert found == pytest.approx(stats.gamma(a, scale=1 / b).logpdf(0.7))

    matches_scipy()


def test_draws_follow_the_seed_and_leave_the_users_generator_alone():
    source = pm.Gamma.dist([1, 2], 3)
    state = source.owner.inputs[0].get_value().bit_generator.state
    dist = as_distribution(wrap_claim(source), (2,), "x")
    first, again, other = (dist.draw(5, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).all()
    assert source.owner.inputs[0].get_value().bit_generator.state == state


def test_draws_are_judged_given_their_parents():
    with pm.Model() as model:
        pm.Gamma("x", 3, pm.Gamma("rate", 5, 1))
    claim = {"rate": pm.Gamma.dist(5, 1), "x": lambda rate: pm.Gamma.dist(3, rate)}
    rng = np.random.default_rng(0)
    rate = rng.gamma(5, size=(2, 300))
    x = rng.gamma(3, 1 / rate)
    found = [
        check(model, claim, against={"rate": rate, "x": k * x}, kind="independent").verdict
        for k in (1, 1.5)
    ]
    assert found[0] != "disagree"
    assert found[1] == "disagree"


def test_a_univariate_predictive_claims_each_entry_alone():
    with pm.Model() as model:
        tau = pm.Gamma("tau", 2, 1)
        pm.Normal("y", 0, tau=tau, observed=y)
        pm.Poisson("new", 10 * tau, shape=2)
    rate = 1 + y @ y / 2
    found = [
        check(model, pm.Gamma.dist(6, rate), {"new": pm.NegativeBinomial.dist(60 / rate, alpha)})
        for alpha in (6, 12)
    ]
    assert [result.verdict for result in found] == RIGHT_THEN_WRONG


def test_a_density_of_the_users_own_agrees_only_up_to_a_constant():
    dist = pm.CustomDist.dist(
        logp=lambda x: -(((x - MEAN) / SD) ** 2) / 2,
        random=lambda rng, size: rng.normal(MEAN, SD, size),
    )
    result = check(normal_mean(), dist)
    assert (result.verdict, result.log_evidence) == ("agree", None)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: pm.Gamma.dist(np.ones(2), 1), r"has shape \(2,\)"),
        (lambda: pm.Gamma.dist(-1, 1), "cannot be evaluated"),
        (lambda: pm.HalfFlat.dist(), "cannot draw"),
        (lambda: pm.Gamma.dist(pm.Gamma.dist(1, 1), 1), "itself random"),
        (lambda: pm.Gamma.dist(pytensor.tensor.scalar(), 1), "symbolic value"),
    ],
)
def test_a_distribution_that_cannot_be_judged_is_refused(rates, write, message):
    with pytest.raises(cj.InputError, match=message):
        check(rates, write())
