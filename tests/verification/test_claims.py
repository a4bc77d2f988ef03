"""The ways to write a claim, and the messages for one that cannot be read."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from verification_support import EVIDENCE, MEAN, POSTERIOR, SD, check, normal_mean, verdicts, y

import conjugant as cj


@pytest.fixture(scope="module")
def model():
    return normal_mean()


@pytest.fixture(scope="module")
def pair():
    with pm.Model() as model:
        scale = pm.Gamma("scale", 2, 1)
        pm.Deterministic("twice", 2 * pm.Normal("weights", 0, scale, shape=3).sum())
    return model


@pytest.mark.parametrize(
    "write",
    [
        lambda sd: {"mu": stats.norm(MEAN, sd)},
        lambda sd: {"mu": stats.Normal(mu=MEAN, sigma=sd)},
        lambda sd: {"mu": sd * stats.Normal() + MEAN},
        lambda sd: {"mu": stats.multivariate_normal(MEAN, sd**2)},
        lambda sd: {"mu": stats.norm(MEAN, sd).logpdf},
        lambda sd: stats.norm(MEAN, sd),
    ],
    ids=["frozen", "random variable", "shifted", "multivariate", "method", "bare"],
)
def test_every_spelling_of_a_distribution(model, write):
    result = check(model, write(SD))
    assert result.verdict == "agree"
    assert result.log_evidence == pytest.approx(EVIDENCE, abs=1e-12)
    assert "up to a constant" not in result.diagnosis
    assert verdicts(model, write(1.001 * SD)) == ["disagree"]


@pytest.mark.parametrize(
    "claim",
    [
        lambda mu: -4.5 * (mu - MEAN) ** 2,
        lambda point: 7 - 4.5 * (point["mu"] - MEAN) ** 2,
        {"mu": lambda mu: np.log(POSTERIOR.pdf(mu))},
    ],
    ids=["by name", "by point", "underflowing"],
)
def test_a_log_density_agrees_only_up_to_a_constant(model, claim):
    result = check(model, claim)
    assert result.verdict == "agree"
    assert "up to a constant" in result.diagnosis
    assert result.log_evidence is None


def test_factors_chain_in_any_order_and_may_mix_with_functions(pair):
    def weights(scale):
        return stats.norm(0, scale)

    assert verdicts(
        pair,
        {"weights": weights, "scale": stats.gamma(2)},
        {"weights": weights, "scale": lambda scale: np.log(scale) - scale},
        {"weights": weights, "scale": stats.gamma(3)},
    ) == ["agree", "agree", "disagree"]


def test_a_tuple_of_names_joins_variables_into_one_vector():
    with pm.Model() as model:
        pm.Normal("b", pm.Normal("a"), 1)
    dist = stats.multivariate_normal(cov=[[1, 1], [1, 2]])
    assert verdicts(model, {("a", "b"): dist}, {("b", "a"): dist}) == ["agree", "disagree"]


def test_a_marginal_alone_is_read_as_a_conditional_and_the_result_says_so(pair):
    result = check(pair, {"scale": stats.gamma(2)})
    assert result.verdict == "disagree"
    assert "is a full conditional, not a marginal" in result.diagnosis


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"wieghts": stats.norm()}, "'wieghts'.*did you mean 'weights'"),
        ({"weights": lambda scael: stats.norm()}, "'scael'.*did you mean 'scale'"),
        ({"scale_log__": stats.norm()}, "'scale_log__'"),
        ({"twice": stats.norm()}, "'twice', which is not a free variable"),
        ({"weights": stats.multivariate_normal(np.zeros(4))}, r"weights has shape \(4,\).*\(3,\)"),
        ({"weights": lambda scale: stats.norm(np.zeros(2))}, r"weights has shape \(2,\).*\(3,\)"),
        (
            {"weights": lambda scale: stats.norm(), "scale": lambda weights: stats.gamma(1)},
            "circular: (weights needs scale|scale needs weights) needs",
        ),
        ({"scale": lambda scale: stats.gamma(scale)}, "circular: scale depends on itself"),
        ({"scale": stats.gamma}, "has not been given its parameters"),
        ({"scale": stats.gamma(-1)}, "scale has an invalid parameter: a is -1"),
        ({"scale": 2.0}, "must be a SciPy distribution"),
        ({"scale": lambda weights: weights.norm}, "scale raised AttributeError"),
        (lambda scale, weights: -(weights**2), "must be one number"),
        ({}, "names no variable"),
        ([1, 2], "claim must be a dict"),
        (None, "nothing to verify"),
    ],
)
def test_a_malformed_claim_is_named(pair, claim, message):
    with pytest.raises(cj.InputError, match=message):
        check(pair, claim)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_evidence": -3.0}, "needs the joint posterior, but scale is left out"),
        ({"mode": {"scale": 1.0}}, "lacks weights"),
        ({"mode": {"scale": 1.0, "weights": 0.0}}, "mode of weights has shape"),
        ({"predictive": {"twce": stats.norm()}}, "did you mean 'twice'"),
        ({"predictive": {"twice": 1.0}}, "predictive of twice must be a SciPy distribution"),
        ({"predictive": {"twice": stats.norm()}}, "claim a distribution for scale"),
        ({"sampler": "smc"}, "mcmc=False"),
        ({"kind": "independent"}, "none are given"),
    ],
)
def test_a_malformed_option_is_named(pair, options, message):
    with pytest.raises(cj.InputError, match=message):
        check(pair, {"weights": lambda scale: stats.norm(0, scale)}, **options)


def test_a_model_whose_density_is_random_is_refused():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=pm.Minibatch(y, batch_size=4), total_size=8)
    with pytest.raises(cj.InputError, match="log density is random"):
        check(model, POSTERIOR)


def test_the_model_and_the_global_generator_are_left_unchanged():
    with pm.Model() as model:
        scale = pm.Gamma("scale", 2, 1, initval=3.0)
        pm.Normal("y", 0, tau=scale, observed=pm.Data("data", y))
        pm.Normal("new", 0, tau=scale)

    def state():
        generators = [rv.owner.inputs[0].get_value().bit_generator.state for rv in model.basic_RVs]
        tables = model.named_vars, model.rvs_to_transforms, model.rvs_to_initial_values
        legacy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return [*map(dict, tables), model["data"].get_value().tolist(), generators, legacy]

    before, rate = state(), 1 + y @ y / 2
    predictive = {"new": stats.t(12, 0, np.sqrt(rate / 6))}
    result = check(model, {"scale": stats.gamma(6, scale=1 / rate)}, predictive=predictive)
    assert result.verdict == "agree"
    assert state() == before


def test_a_function_may_write_to_its_arguments(pair):
    def claim(scale, weights):
        weights /= scale
        return -(weights @ weights) / 2 - 2 * np.log(scale) - scale

    assert verdicts(pair, claim) == ["agree"]


def test_the_recorded_seed_replays_the_result(model):
    first = check(model, {"mu": stats.norm()}, seed=None)
    assert check(model, {"mu": stats.norm()}, seed=first.seed) == first
