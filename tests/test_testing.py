import numpy as np
import pytest
from scipy import stats
from verification_support import MEAN, POSTERIOR, SD, check, normal_mean

import conjugant as cj


@pytest.fixture(scope="module")
def right():
    return check(normal_mean(), POSTERIOR)


@pytest.fixture(scope="module")
def wrong():
    return check(normal_mean(), stats.norm(MEAN, SD**2), seed=7)


def test_agreement_passes(right):
    assert cj.testing.assert_agrees(right) is None


def test_a_failure_gives_the_diagnosis_and_how_to_replay_it(wrong):
    with pytest.raises(AssertionError, match=r"(?s)sd of mu should be.*Seed 7.*cj\.verify\(model"):
        cj.testing.assert_agrees(wrong)


def test_inconclusive_is_not_agreement():
    with pytest.raises(AssertionError, match="inconclusive"):
        cj.testing.assert_agrees(check(normal_mean(), lambda mu: np.nan))


def test_a_set_fails_with_the_diagnosis_of_its_failures(right, wrong):
    both = cj.ResultSet(title="Two", results=(right, wrong), provenance=right.provenance)
    with pytest.raises(AssertionError, match="sd of mu should be"):
        cj.testing.assert_agrees(both)


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match="takes a result"):
        cj.testing.assert_agrees("agree")
