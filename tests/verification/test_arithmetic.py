"""Rounding never makes a right claim disagree, and units hide no wrong one."""

import re

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import special, stats
from verification_support import MEAN, SD, check, fault, normal_mean, verdicts, y

from conjugant.checks.exact.log_densities import evaluate
from conjugant.checks.exact.points import choose_points
from conjugant.densities.parsing import read_density
from conjugant.models.pymc.adapter import PyMCModel


def regression(design, targets):
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("w", shape=design.shape[1]), 1, observed=targets)
    return model


def textbook(design, targets, stretch=1.0):
    covariance = np.linalg.inv(design.T @ design)
    mean = covariance @ design.T @ targets
    return stats.multivariate_normal(mean, stretch * covariance, allow_singular=True)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_change_no_verdict_and_no_diagnosis(unit):
    with pm.Model() as model:
        pm.Normal("y", 0, tau=pm.Gamma("noise", 2, unit**2), observed=unit * y)
    scale = 1 / (unit**2 * (1 + y @ y / 2))
    assert check(model, stats.gamma(6, scale=scale)).verdict == "agree"
    assert "shape of noise should be 6.0, not 6.5" in fault(model, stats.gamma(6.5, 0, scale)).text


def test_data_far_from_zero():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 1e9), 1, observed=1e9 + y)
    claims = [stats.norm(1e9 + MEAN, sd) for sd in (SD, 1.01 * SD)]
    assert verdicts(model, *claims) == ["agree", "disagree"]


def test_an_error_of_the_stated_sensitivity_is_caught():
    model = normal_mean()
    smallest = check(model, stats.norm(MEAN, SD)).sensitivity.identity
    assert smallest < 1e-9
    assert check(model, stats.norm(MEAN, SD * np.sqrt(1 + smallest))).verdict != "agree"


def test_algebra_in_single_precision_is_not_called_wrong():
    single = y.astype(np.float32)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=single)
    claims = [stats.norm(single.sum() / divisor, SD) for divisor in (9, 8)]
    assert verdicts(model, *claims) == ["agree", "disagree"]


def test_an_explicit_inverse_of_an_ill_conditioned_matrix_is_inconclusive():
    design = np.vander(np.linspace(0, 1, 30), 7)
    targets = 100 + np.random.default_rng(0).standard_normal(30)
    model = regression(design, targets)
    result = check(model, textbook(design, targets))
    assert result.verdict == "inconclusive"
    assert "condition number" in result.diagnosis
    assert not result.findings
    assert "should be" not in result.diagnosis
    quoted = float(re.search(r"condition number is about (\S+)", result.diagnosis)[1])
    assert quoted == pytest.approx(np.linalg.cond(design.T @ design), rel=0.5)
    assert verdicts(model, textbook(design, targets, 1.1)) == ["disagree"]


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.integers(2, 5), st.sampled_from([0, 1, 3]))
def test_textbook_least_squares_is_never_called_wrong(seed, columns, offset):
    rng = np.random.default_rng(seed)
    design = np.vander(offset + rng.random(30), columns)
    targets = design @ rng.standard_normal(columns) + rng.standard_normal(30)
    model = regression(design, targets)
    assert check(model, textbook(design, targets), seed).verdict != "disagree"
    assert check(model, textbook(design, targets, 1.05), seed).verdict != "agree"


def test_a_condition_number_that_is_cut_off_is_quoted_as_a_bound():
    design = np.vander(np.linspace(0, 100, 30), 7)
    targets = 100 + np.random.default_rng(0).standard_normal(30)
    assert np.linalg.cond(design) ** 2 > 1e12
    result = check(regression(design, targets), textbook(design, targets))
    assert "condition number is above 1e+10" in result.diagnosis


@pytest.mark.parametrize("counts", [[0], [0, 3, 5], [0] * 12])
def test_a_vague_gamma_whose_draws_underflow(counts):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001, shape=len(counts)), observed=counts)
    shape = 0.001 + np.array(counts)
    claims = [(shape, 1.001), (shape, 1.0), (shape + 0.001, 1.001)]
    found = verdicts(model, *(stats.gamma(a, scale=1 / b) for a, b in claims))
    assert found == ["agree", "disagree", "disagree"]


_RNG = np.random.default_rng(3)
ROWS = np.c_[np.ones(30), _RNG.normal(size=30)]
LABELS = (ROWS @ [0.3, 1] + _RNG.normal(size=30) > 0).astype(int)


def binary(link, highest=np.inf):
    with pm.Model() as model:
        b = pm.Normal("b", 0, 3, shape=2)
        pm.Bernoulli("y", link(ROWS @ b), observed=LABELS)
        pm.Potential("wall", pm.math.switch(b[1] < highest, 0, -np.inf))
    return model


def stable(log_cdf, variance=9):
    return lambda b: log_cdf((2 * LABELS - 1) * (ROWS @ b)).sum() - b @ b / variance / 2


@pytest.mark.parametrize(
    ("link", "log_cdf"),
    [
        (lambda eta: 1 / (1 + pm.math.exp(-eta)), special.log_expit),
        (lambda eta: 1 / (1 + np.e**-eta), special.log_expit),
        (pm.math.invprobit, special.log_ndtr),
    ],
    ids=["logistic", "logistic as a power", "probit"],
)
def test_a_link_that_rounds_to_one(link, log_cdf):
    assert verdicts(binary(link), stable(log_cdf), stable(log_cdf, 9.01)) == ["agree", "disagree"]
    found = fault(binary(link, highest=9 if log_cdf is special.log_expit else 3), stable(log_cdf))
    assert found.aspect == "support"


def test_a_formula_that_rounding_makes_nan_in_a_tail():
    def naive(b):
        p = special.expit(ROWS @ b)
        return np.sum(LABELS * np.log(p) + (1 - LABELS) * np.log(1 - p)) - b @ b / 18

    model = binary(pm.math.sigmoid)
    assert check(model, naive).verdict == "agree"
    result = check(model, lambda b: naive(b) if b[1] < 6 else np.nan)
    assert result.verdict == "inconclusive"
    assert re.match(r"The claim's log density is NaN .* such as b = \[", result.diagnosis)


@pytest.mark.parametrize("seed", range(2, 5))
def test_a_wall_just_before_a_link_rounds_to_one(seed):
    found = fault(binary(pm.math.sigmoid, highest=11), stable(special.log_expit), seed=seed)
    assert (found.aspect, found.size) == ("support", pytest.approx(11))


def test_a_softmax_that_underflows():
    with pm.Model() as model:
        pm.Categorical("y", pm.math.softmax(pm.Normal("x", 0, 10, shape=3)), observed=[1, 0, 2, 2])
    assert (
        check(model, lambda x: special.log_softmax(x) @ [1, 1, 2] - x @ x / 200).verdict == "agree"
    )


def label_step(distance):
    """Two clusters this far from zero, and the log odds of the second for each row."""
    rows = np.array([-1.1, -0.8, 0.9, 1.2]) * distance
    with pm.Model() as model:
        centres = pm.Normal("centres", [-distance, distance], 1)
        pm.Normal("rows", centres[pm.Bernoulli("z", 0.3, shape=4)], 1, observed=rows)

    def log_odds(centres, weight):
        second, first = (stats.norm.logpdf(rows, centre) for centre in centres[::-1])
        return special.logit(weight) + second - first

    return model, log_odds


@pytest.mark.parametrize("distance", [3, 4])
@pytest.mark.parametrize(
    "write",
    [
        lambda odds: stats.bernoulli(special.expit(odds)),
        lambda odds: stats.binom(1, 1 - special.expit(-odds)),
        lambda odds: [stats.rv_discrete(values=([0, 1], [1 - p, p])) for p in special.expit(odds)],
    ],
    ids=["near one", "a complement", "a table"],
)
def test_labels_that_are_all_but_certain(distance, write):
    model, log_odds = label_step(distance)
    claims = [{"z": lambda centres, w=w: write(log_odds(centres, w))} for w in (0.3, 0.5)]
    assert verdicts(model, *claims) == ["agree", "disagree"]


@pytest.mark.parametrize("distance", [4, 12])
def test_a_function_whose_probabilities_round_to_one_is_inconclusive(distance):
    model, log_odds = label_step(distance)

    def rounded(z, centres):
        p = special.expit(log_odds(centres, 0.3))
        return np.log(np.where(z, p, 1 - p)).sum()

    result = check(model, {"z": rounded})
    assert (result.verdict, "work in logs" in result.diagnosis) == ("inconclusive", True)
    assert verdicts(model, {"z": lambda z, centres: z @ log_odds(centres, 0.3)}) == ["agree"]


@pytest.mark.parametrize("depth", [725, 735, 743])
@pytest.mark.parametrize(
    "table",
    [lambda p: stats.rv_discrete(values=(range(len(p)), p)), pm.Categorical.dist],
    ids=["SciPy", "PyMC"],
)
def test_a_probability_among_the_smallest_doubles(depth, table):
    labels, logs = np.arange(11), np.array([*np.linspace(-depth, 5 - depth, 9), -1, 0])
    with pm.Model() as model:
        k, x = pm.DiscreteUniform("k", 0, 10), pm.Uniform("x", 0, 0.1)
        pm.Potential("weight", pt.as_tensor(logs)[k] + k * x)

    def step(x, power):
        return table(special.softmax(power * logs + x * labels))

    right, wrong = (check(model, {"k": lambda x, p=p: step(x, p)}) for p in (1, 1 - 1e-4))
    assert (right.verdict, wrong.verdict) == ("agree", "disagree")
    assert re.search(r"should be .*0\.[1-9]\d+\]?, not .*0\.[1-9]", wrong.diagnosis)


def test_a_label_is_certain_only_if_the_model_makes_it_so():
    with pm.Model() as model:
        pm.Bernoulli("z", 1 - 1e-12)
    assert verdicts(model, stats.bernoulli(1 - 1e-12), stats.bernoulli(1)) == ["agree", "disagree"]


def excused(model, claim):
    model = PyMCModel(model)
    density = read_density(claim, model)
    with np.errstate(all="ignore"):
        groups = choose_points(model, density, np.random.default_rng(1))
        found = evaluate(model, density, groups)
    assert len(found.points) + sum(found.excused.values()) == sum(len(g.points) for g in groups)
    return found.excused


def test_each_excused_point_is_counted_under_its_rule():
    posterior = stats.norm(MEAN, SD)
    assert excused(normal_mean(), posterior) == {}
    counts = excused(normal_mean(), lambda mu: np.log(posterior.pdf(mu)))
    assert list(counts) == ["the claim underflows"]
    assert "the model overflows" in excused(binary(pm.math.sigmoid), stable(special.log_expit))
    model, log_odds = label_step(4)
    labels = {"z": lambda centres: stats.bernoulli(special.expit(log_odds(centres, 0.3)))}
    assert "a probability rounds to 0 or 1" in excused(model, labels)


@pytest.mark.parametrize("seed", range(3))
def test_a_kalman_update_that_cancels_most_of_the_prior_is_never_called_wrong(seed):
    rng = np.random.default_rng(seed)
    prior, seen = 1e5 * np.eye(3), rng.normal(size=(3, 3))
    with pm.Model() as model:
        pm.Normal("y", seen @ pm.MvNormal("x", np.zeros(3), prior), 1, observed=np.ones(3))
    spread = seen @ prior @ seen.T + np.eye(3)
    gain = prior @ seen.T @ np.linalg.inv(spread)
    mean, cov = gain.sum(axis=1), prior - gain @ spread @ gain.T
    right, wrong = (check(model, stats.multivariate_normal(mean, k * cov)) for k in (1, 1.0001))
    assert right.verdict != "disagree", right
    assert wrong.verdict == "disagree"


@settings(max_examples=5)
@given(st.sampled_from([1e-6, 1.0, 1e6]), st.sampled_from([0, 2000]), st.integers(0, 100))
@example(1e6, 2000, 0)
def test_a_bound_that_overflows_far_out_fails_no_right_conditional(unit, origin, seed):
    rng = np.random.default_rng(seed)
    year = rng.integers(-10, 21, 2000)
    design = np.c_[np.ones(2000), origin + year]
    prices = unit * (1 + 0.02 * year + 0.2 * rng.normal(size=2000))
    with pm.Model() as model:
        tau = pm.Gamma("tau", 0.001, 0.001)
        pm.Normal("y", design @ pm.Normal("w", tau=1e-6 * tau, shape=2), tau=tau, observed=prices)
    precision = design.T @ design + 1e-6 * np.eye(2)
    mean = np.linalg.solve(precision, design.T @ prices)

    def conditional(stretch):
        root = np.linalg.cholesky(stretch * np.linalg.inv(precision))
        spread = stats.Covariance.from_cholesky
        return {"w": lambda tau: stats.multivariate_normal(mean, spread(root / np.sqrt(tau)))}

    assert verdicts(model, conditional(1), conditional(1.01)) == ["agree", "disagree"]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.integers(1, 6), st.floats(0, 3), st.integers(0, 99))
def test_the_gain_form_is_never_called_wrong_however_many_values_are_seen(size, count, power, seed):
    rng, prior = np.random.default_rng(seed), 10**power * np.eye(size)
    design, seen = rng.normal(size=(count, size)), rng.normal(3, size=count)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.MvNormal("x", np.zeros(size), prior), 1, observed=seen)
    spread = design @ prior @ design.T + np.eye(count)
    gain = prior @ design.T @ np.linalg.inv(spread)
    result = check(model, stats.multivariate_normal(gain @ seen, prior - gain @ spread @ gain.T))
    assert result.verdict != "disagree", result


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("sd", [1e2, 1e3, 1e4])
def test_a_vague_prior_that_is_left_out_is_not_taken_for_rounding(size, sd):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, sd, shape=(size, 1)), 1, observed=np.tile(y, (size, 1)))
    claim = stats.norm(np.full((size, 1), y.mean()), len(y) ** -0.5)
    assert check(model, claim).verdict == "disagree"
