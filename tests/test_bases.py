import dataclasses
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conjugant import bases
from conjugant.core.errors import InputError

X = np.array([-1.5, 0.1, 0.4, 2.5])
PROFILES = {
    bases.Gaussian: lambda a: mpmath.exp(-(a**2) / 2),
    bases.Sigmoid: lambda a: 1 / (1 + mpmath.exp(-a)),
    bases.Tanh: lambda a: 2 / (1 + mpmath.exp(-2 * a)) - 1,
}


@pytest.mark.parametrize("family", PROFILES)
def test_profiles_match_their_definitions(family):
    with mpmath.workdps(40):
        exact = [[float(PROFILES[family](mpmath.mpf(x - c) * 2)) for c in (0, 1)] for x in X]
    np.testing.assert_allclose(family(centres=[0, 1], width=0.5)(X), exact, rtol=1e-14)


@pytest.mark.parametrize("family", PROFILES)
def test_far_inputs_reach_the_limit_without_a_warning(family, recwarn):
    assert set(family(centres=[0], width=1)([-1e200, 1e200]).ravel()) <= {-1, 0, 1}
    assert not recwarn


def test_polynomial_has_no_constant_column():
    assert bases.Polynomial(3)([2, -1]).tolist() == [[2, 4, 8], [-1, 1, -1]]


def test_fitted_spreads_centres_over_the_inputs():
    basis = bases.Gaussian(5).fitted(X)
    assert basis == bases.Gaussian(centres=[-1.5, -0.5, 0.5, 1.5, 2.5], width=1)
    assert basis.fitted(100 * X) == basis
    with pytest.raises(dataclasses.FrozenInstanceError):
        basis.width = 2


@given(st.floats(1e-6, 1e6), st.floats(-100, 100), st.sampled_from(list(PROFILES)))
def test_default_centres_and_widths_follow_the_units(scale, shift, family):
    np.testing.assert_allclose(family(4)(scale * (X + shift)), family(4)(X), atol=1e-12)


def test_expand_codes_new_inputs_with_the_training_centres():
    data = pickle.loads(pickle.dumps(bases.expand(bases.Sigmoid(3), X, X**2)))
    assert data.names == ("Intercept", "sigmoid(x)[1]", "sigmoid(x)[2]", "sigmoid(x)[3]")
    np.testing.assert_array_equal(data.predictor[1], X)
    for new_rows in (X[1], X[1:2], X[1:2, None], data.design[1:2]):
        np.testing.assert_array_equal(data.coding.design(new_rows), data.design[1:2])


def test_expand_takes_a_plain_function_and_degree_zero():
    np.testing.assert_array_equal(bases.expand(np.sin, X, X, False).design[:, 0], np.sin(X))
    assert bases.expand(bases.Polynomial(0), X, X).names == ("Intercept",)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: bases.Polynomial(2.5), "whole number"),
        (lambda: bases.Gaussian(), "count or centres"),
        (lambda: bases.Gaussian(3, centres=[0, 1]), "3 numbers"),
        (lambda: bases.Gaussian(3, width=0), "positive"),
        (lambda: bases.Gaussian(10**9), "over the limit"),
        (lambda: bases.Gaussian(5000)(np.arange(200_000)), "over the limit"),
        (lambda: bases.Tanh(3)([1, 1]), "one point"),
        (lambda: bases.Tanh(3)(np.eye(2)), "one input"),
        (lambda: bases.Custom(lambda x: [x, x])(X), "one row for each"),
    ],
)
def test_bad_settings_are_refused(attempt, words):
    with pytest.raises(InputError, match=words):
        attempt()
