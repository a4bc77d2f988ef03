"""The diagnosis comes from the model's density, whatever the numbers, and it does not guess."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from verification_support import MEAN, POSTERIOR, SD, check, fault, normal_mean

import conjugant as cj


@pytest.fixture(scope="module")
def model():
    return normal_mean()


@settings(max_examples=8)
@given(st.floats(0.5, 500), st.floats(1e-3, 1e3), st.floats(1.01, 5))
def test_a_gamma_is_fitted_to_the_model(shape, rate, factor):
    with pm.Model() as model:
        pm.Poisson("count", pm.Gamma("x", shape, rate), observed=0)
    found = fault(model, stats.gamma(factor * shape, scale=1 / (rate + 1)))
    assert (found.variable, found.aspect) == ("x", "shape")
    assert found.size == pytest.approx((factor - 1) * shape, rel=1e-4)


@pytest.mark.parametrize("sds", [1e-6, 0.37, 2000])
def test_a_shift_is_measured_in_sds(model, sds):
    (found,) = check(model, stats.norm(MEAN + sds * SD, SD)).findings
    assert (found.aspect, found.size) == ("location", pytest.approx(sds, rel=1e-3))


@pytest.mark.parametrize(("right", "claimed"), [(0.0, 1.0), (1.0, 0.0)])
def test_a_mean_of_zero_is_no_multiple_of_anything(right, claimed):
    with pm.Model() as model:
        pm.Normal("x", right)
    text = fault(model, stats.norm(claimed)).text
    assert text.startswith(f"The mean of x should be {right}, not {claimed}: off by 1 sd.")


def test_an_error_with_no_known_cause_gets_its_size_and_no_guess(model):
    result = check(model, stats.norm(MEAN, 1.23 * SD))
    size = "The sd of mu should be 0.3333, not 0.41: too large by a factor of 1.23."
    assert result.diagnosis.startswith(f"{size} By derivation, mu | data ~ Normal")
    assert result.findings[0].size == pytest.approx(1.23)


def test_the_wrong_family_is_a_matter_of_shape(model):
    found = fault(model, stats.laplace(MEAN, SD / np.sqrt(2)))
    assert found.aspect == "shape"
    assert "should be" not in found.text


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (lambda mu: -POSTERIOR.logpdf(mu), "minus the right log density"),
        (lambda mu: POSTERIOR.pdf(mu), "the density itself, not its log"),
    ],
)
def test_a_function_that_is_no_log_density(model, claim, words):
    assert words in check(model, claim).diagnosis


def test_a_multivariate_student_is_fitted():
    scale = np.array([[2.0, 0.5], [0.5, 1.0]])
    with pm.Model() as model:
        pm.MvStudentT("x", nu=7, mu=np.zeros(2), scale=scale)
    found = fault(model, stats.multivariate_t(shape=scale * 7 / 5, df=7))
    assert (found.aspect, found.size) == ("scale", pytest.approx(1.4))


def test_only_the_wrong_variables_are_named():
    with pm.Model() as model:
        pm.Normal("a"), pm.Normal("b"), pm.Gamma("c", 3, 1)
    result = check(model, {"a": stats.norm(1), "b": stats.norm(), "c": stats.gamma(3, scale=2)})
    assert {(f.variable, f.aspect) for f in result.findings} == {("a", "location"), ("c", "scale")}


def test_the_report_draws_the_claim_over_the_truth(model, tmp_path):
    claim = stats.norm(MEAN + SD, 2 * SD)
    result = check(model, claim)
    (drawn,) = result.exhibits.slices
    assert drawn.truth == pytest.approx(POSTERIOR.pdf(drawn.grid), abs=1e-3)
    assert drawn.claim == pytest.approx(claim.pdf(drawn.grid), abs=1e-3)
    assert "The sd of mu should be" in result.save(tmp_path / "out").read_text(encoding="utf-8")
    assert cj.load(tmp_path / "out") == result


def test_two_slips_that_fit_are_both_named():
    with pm.Model() as model:
        s = pm.HalfFlat("s")
        pm.Potential("jeffreys", -pm.math.log(s))
        pm.Normal("y", 0, s, observed=[1.0, -2.0, 0.5])
    text = check(model, lambda s: stats.invgamma(1.5, scale=2.625).logpdf(s * abs(s))).diagnosis
    for words in ("either", "jeffreys", "Jacobian"):
        assert words in text


def test_slips_in_the_call_are_named_only_if_the_formula_is_right():
    with pm.Model() as model:
        pm.Gamma("x", 14, 3)
    assert "the mean" in fault(model, mode={"x": 14 / 3}).text
    assert "as loc: pass it as scale=." in fault(model, stats.gamma(14, 1 / 3)).text
    assert "as its reciprocal" in fault(model, stats.gamma(14, 3)).text
    assert "loc" not in fault(model, stats.gamma(15, 1 / 3)).text
    assert "not its log" in fault(model, lambda x: x**13 * np.exp(-3 * x)).text
    assert "not its log" not in fault(model, lambda x: x**14 * np.exp(-3 * x)).text
