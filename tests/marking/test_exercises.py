import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marking_support import RIGHT, edited, explainer, mark_here
from scipy import stats

import conjugant as cj
from conjugant.marking.exercises import starters

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NAMES = list(cj.EXERCISES)
PRECISION = "alpha * np.eye(Phi.shape[1]) + beta * Phi.T @ Phi"
HEAD, TAIL = "def posterior(Phi, t, alpha, beta):\n", "return m, S\n"
VARIANCE = "1 / beta + phi @ S @ phi"


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=4, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32))
def test_a_right_answer_by_another_route_passes(name, seed):
    assert mark_here(name, RIGHT, seed).right


def test_the_references_agree_with_the_fits_and_with_scipy():
    def largest(name):
        problems = explainer(name).problems
        return *problems.problems[-1], problems.right[-1]

    Phi, t, alpha, beta, (m, S) = largest("posterior")
    fit = cj.fit(cj.Gaussian(prior_precision=alpha, noise_precision=beta), cj.Data(Phi, t))
    assert np.allclose(fit.mean, m) and np.allclose(fit.cov, S)
    Phi, t, alpha, beta, (log_evidence,) = largest("evidence")
    marginal = stats.multivariate_normal(cov=np.eye(len(t)) / beta + Phi @ Phi.T / alpha)
    assert np.isclose(marginal.logpdf(t), log_evidence)
    Phi, t, m0, A, a0, b0, (m, V, a, b) = largest("normal-gamma")
    fit = cj.fit(
        cj.NormalGamma(prior_mean=m0, prior_precision=A, shape=a0, rate=b0), cj.Data(Phi, t)
    )
    assert np.allclose(fit.mean, m) and np.allclose(fit.cov, b / (a - 1) * V)
    assert np.isclose(fit.posterior.marginal("noise_precision").mean(), a / b)


@pytest.mark.parametrize(
    "returned",
    [
        "m[:, None], S",
        "[m.tolist(), S.tolist()]",
        "m[None], S + 0j",
        "m.astype('float32'), S.astype('float32')",
        "{'covariance': S, 'mean': m}",
        "m.squeeze(), S.squeeze()",
    ],
)
def test_harmless_differences_pass(returned):
    assert mark_here("posterior", edited(TAIL, f"return {returned}\n")).right


MISTAKES = [
    ("posterior", ["m = beta * S", "m = S"], ["beta is missing from the mean"]),
    ("posterior", ["+ beta * Phi.T", "+ Phi.T"], ["beta is missing from the precision"]),
    ("posterior", [HEAD, f"{HEAD}    beta = 1\n"], ["beta is missing"]),
    ("posterior", [HEAD, f"{HEAD}    alpha, beta = beta, alpha\n"], ["are swapped"]),
    ("posterior", [HEAD, f"{HEAD}    alpha = 1 / alpha\n"], ["alpha is inverted"]),
    ("posterior", [HEAD, f"{HEAD}    beta = 1 / beta\n"], ["beta is inverted"]),
    ("posterior", [HEAD, f"{HEAD}    alpha, beta = 1 / alpha, 1 / beta\n"], ["both inverted"]),
    ("posterior", ["m = beta * S", "m = 1 / beta * S"], ["beta is inverted in the mean"]),
    ("posterior", ["+ beta * Phi.T", "+ 1 / beta * Phi.T"], ["beta is inverted in the precision"]),
    ("posterior", [PRECISION, "beta * np.eye(len(Phi.T)) + alpha * Phi.T @ Phi"], ["swapped"]),
    ("posterior", [" * np.eye(Phi.shape[1])", ""], ["identity matrix is missing"]),
    ("posterior", [f"inv({PRECISION})", f"1 / ({PRECISION})"], ["elementwise"]),
    ("posterior", [f"inv({PRECISION})", PRECISION], ["where its inverse belongs"]),
    ("posterior", [TAIL, "return m, inv(S)\n"], ["a precision for a covariance"]),
    ("posterior", [TAIL, "return S, m\n"], ["wrong order"]),
    ("posterior", [TAIL, "return m / beta, inv(S)\n"], ["missing from the mean", "a precision"]),
    ("posterior", [TAIL, "return m\n"], ["where 2 are wanted: mean, covariance"]),
    ("posterior", [TAIL, "pass\n"], ["return statement"]),
    ("posterior", [TAIL, "return 'm', S\n"], ["a str for mean"]),
    ("posterior", [TAIL, "return m * np.nan, S\n"], ["NaN"]),
    ("posterior", [TAIL, "return 3 * m, S\n"], ["always 3 times"]),
    ("posterior", [TAIL, "return m * 1.0001, S\n"], ["close"]),
    ("posterior", [TAIL, "return np.r_[m, m], S\n"], ["has shape"]),
    ("posterior", [TAIL, "return np.sin(m), S\n"], ["none of the usual mistakes"]),
    ("bayesian-predictive", [VARIANCE, "phi @ S @ phi"], ["noise variance 1 / beta is missing"]),
    ("bayesian-predictive", [VARIANCE, "1 / beta"], ["weights' variance"]),
    ("bayesian-predictive", [VARIANCE, "beta + phi @ S @ phi"], ["beta is a precision"]),
    ("bayesian-predictive", [VARIANCE, f"({VARIANCE}) ** 0.5"], ["standard deviation"]),
    ("map-predictive", ["t, alpha / beta)", "t, alpha)"], ["beta is missing"]),
    ("map-predictive", ["t, alpha / beta)", "t, beta / alpha)"], ["swapped"]),
    ("gradient-step", ["w -= ", "w += "], ["uphill"]),
    ("evidence", ["2 * np.pi * C", "C"], ["ln(2 pi) is missing"]),
    ("evidence", ["/ beta + Phi @ Phi.T / alpha", "* beta + Phi @ Phi.T * alpha"], ["inverted"]),
]


@pytest.mark.parametrize(("name", "edits", "words"), MISTAKES)
def test_a_mistake_is_named(name, edits, words):
    mark = mark_here(name, edited(*edits))
    assert not mark.right
    assert [word for word in words if word not in " ".join(mark.feedback)] == [], mark.feedback


@pytest.mark.parametrize("name", NAMES)
def test_every_marked_slip_fails_and_is_told_from_the_others(name):
    problems = explainer(name).problems
    reference = problems.exercise.reference
    for slip in problems.slips.met:
        slips = type(problems.slips)([slip])
        mark = mark_here(name, lambda *arguments, slips=slips: reference(*arguments, slip=slips))
        assert slip in mark.feedback


def test_the_problem_shown_is_the_smallest_and_gives_the_values_shown():
    source = edited(f"inv({PRECISION})", f"1 / ({PRECISION})")
    mark = mark_here("posterior", source)
    exec(f"{source}\n{mark.problem}\nm, S = posterior(Phi, t, alpha, beta)", scope := {})
    # With one weight, the elementwise inverse is the inverse.
    shapes = [each[0].shape for each in explainer("posterior").problems.problems]
    assert scope["Phi"].shape == next(shape for shape in shapes if shape[1] > 1)
    assert np.allclose(eval(mark.differences[0][1]), scope["m"], rtol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_a_lessons_starter_runs_and_earns_nothing(name):
    exercise = cj.EXERCISES[name]
    starter = starters(exercise.lesson)[f"{exercise.function}.py"]
    assert mark_here(name, starter).status == "missing"
