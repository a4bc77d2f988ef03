import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from conjugant.checks.exact.identity import check_identity, rounding_bound
from conjugant.checks.exact.mode import check_mode

X = np.linspace(-20, 30, 26)
CLAIM = stats.norm.logpdf(X)
TOLERANCE = rounding_bound(CLAIM)


@given(st.floats(-1e9, 1e9))
def test_any_constant_passes_and_is_reported(constant):
    found = check_identity(CLAIM + constant, CLAIM, rounding_bound(CLAIM, constant))
    assert found.check.status == "pass"
    assert abs(found.constant - constant) <= rounding_bound(1, constant)


@given(st.floats(-13, 0))
def test_an_error_of_the_stated_size_or_more_is_caught(exponent):
    error = check_identity(CLAIM, CLAIM, TOLERANCE).smallest_error + 10**exponent
    found = check_identity(CLAIM, stats.norm.logpdf(X, scale=np.sqrt(1 + error)), TOLERANCE)
    assert (found.check.status, found.fault) == ("fail", "density")


@pytest.mark.parametrize("evidence", [1e-9, np.nan, np.inf])
def test_a_wrong_evidence_is_a_fault_of_the_constant(evidence):
    assert check_identity(CLAIM, CLAIM, TOLERANCE, log_evidence=evidence).fault == "constant"


@pytest.mark.parametrize(("times", "status"), [(0.5, "pass"), (4, "inconclusive"), (20, "fail")])
def test_a_gap_near_its_bound_is_left_open(times, status):
    tolerance, gap = np.full(len(X), 1e-9), times * 1e-9
    bent = check_identity(CLAIM + 2 * gap * (X > 0), CLAIM, tolerance, margin=16)
    shifted = check_identity(CLAIM, CLAIM, tolerance, log_evidence=gap, margin=16)
    assert bent.check.status == shifted.check.status == status


def test_a_support_that_differs_either_way_fails():
    half = np.where(X > 0, CLAIM, -np.inf)
    assert "claim is zero" in check_identity(CLAIM, half, TOLERANCE).check.summary
    assert "model forbids" in check_identity(half, CLAIM, TOLERANCE).check.summary
    assert check_identity(half, half, TOLERANCE).check.status == "pass"


def test_each_group_of_a_conditional_has_its_own_constant():
    groups = np.arange(len(X)) % 3
    assert (
        check_identity(CLAIM + groups, CLAIM, 4 * TOLERANCE, groups=groups).check.status == "pass"
    )
    assert check_identity(CLAIM + groups, CLAIM, 4 * TOLERANCE).check.status == "fail"


@pytest.mark.parametrize(
    ("claim", "tolerance"),
    [
        (np.where(X > 25, np.nan, CLAIM), TOLERANCE),
        (CLAIM * np.nan, TOLERANCE),
        (CLAIM, TOLERANCE * np.inf),
        (CLAIM, np.abs(CLAIM)),
    ],
    ids=["some NaN", "all NaN", "no bound", "a coarse bound"],
)
def test_arithmetic_that_shows_nothing_is_inconclusive(claim, tolerance):
    assert check_identity(CLAIM, claim, tolerance).check.status == "inconclusive"


@pytest.mark.parametrize(
    ("claimed", "rivals", "status"),
    [
        (0.0, [-1e-9, -5.0], "pass"),
        (0.0, [1e-9, -5.0], "fail"),
        (-np.inf, [-5.0], "fail"),
        (0.0, [-0.1], "inconclusive"),
        (0.0, [np.nan], "inconclusive"),
        (np.nan, [0.0], "inconclusive"),
    ],
)
def test_a_mode_must_be_reached_and_not_beaten(claimed, rivals, status):
    assert check_mode(claimed, np.array(rivals), 1e-12, "mode").status == status
