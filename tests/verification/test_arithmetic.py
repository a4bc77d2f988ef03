"""Rounding never makes a right claim disagree, and units hide no wrong one."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from verification_support import MEAN, SD, check, fault, normal_mean, verdicts, y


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
