import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from cli_support import MANATEES, run  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import conjugant as cj
from conjugant.models.named import in_design_order
from conjugant.results.provenance import spelled

RNG = np.random.default_rng(0)
NAMES = ("Intercept", "x", "z")
DATA = cj.Data(np.c_[np.ones(60), RNG.normal(size=(60, 2))], RNG.normal(size=60), NAMES)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.permutations(range(3)), st.lists(st.floats(0.1, 10), min_size=3, max_size=3))
def test_names_in_any_order_give_the_textbook_posterior(order, values):
    named = {NAMES[j]: values[j] for j in order}
    variant = cj.Gaussian(prior_mean=named, prior_precision=named, noise_precision=2)
    precision = np.diag(values) + 2 * DATA.design.T @ DATA.design
    mean = np.linalg.solve(precision, np.square(values) + 2 * DATA.design.T @ DATA.targets)
    for fit in (cj.fit(variant, DATA), cj.fit_stream(variant, [DATA])):
        assert_allclose(fit.mean, mean)
        assert fit.estimated == ()


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (cj.Gaussian, "prior_precision"),
        (cj.NormalGamma, "prior_precision"),
        (cj.SemiConjugate, "prior_precision"),
        (cj.MultiOutput, "prior_precision"),
        (cj.Lasso, "prior_rate"),
    ],
)
def test_a_weight_that_is_not_named_keeps_its_default(kind, setting):
    fit = cj.fit(kind(**{setting: {"x": 7}}), DATA)
    expected = getattr(cj.fit(kind(), DATA).variant, setting).copy()
    expected[1] = 7
    assert_allclose(getattr(fit.variant, setting), expected)
    assert setting in fit.estimated


def test_a_named_intercept_is_not_left_flat():
    fit = cj.fit(cj.Gaussian(prior_precision={"Intercept": 3}), DATA)
    assert fit.variant.prior_precision[0] == 3


def test_each_target_may_have_its_own_mean():
    data = cj.Data(DATA.design, RNG.normal(size=(60, 2)), NAMES)
    variant = cj.MultiOutput(prior_mean={"z": [1, 2], "x": 3})
    expected = [[0, 0], [3, 3], [1, 2]]
    assert_allclose(cj.fit(variant, data).variant.prior_mean, expected)
    assert_allclose(in_design_order(variant, None, data).prior_mean, expected)


def test_the_model_side_places_the_names_itself():
    variant = cj.Gaussian(prior_mean={"z": 5}, prior_precision={"z": 2, "x": 3})
    wrong = SimpleNamespace(prior_mean=[9.0, 9, 9], prior_precision=[1.0, 2, 3])
    placed = in_design_order(variant, wrong, DATA)
    assert_allclose([placed.prior_mean, placed.prior_precision], [[0, 0, 5], [1, 3, 2]])


def test_named_settings_are_values():
    variant = cj.Gaussian(prior_mean={"x": 1, "z": np.float32(2)})
    assert variant == pickle.loads(pickle.dumps(variant)) == eval(spelled(variant))
    assert variant != cj.Gaussian(prior_mean={"x": 2, "z": 1})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"prior_mean": {"y": 1}}, "names 'y', but the coefficients are 'Intercept', 'x', 'z'"),
        ({"prior_precision": {"x": -1}}, "zero or more"),
        ({"prior_precision": {"x": [1, 2]}}, "one number"),
        ({"prior_mean": {"x": [1, 2]}}, "one number"),
        ({"prior_mean": {0: 1}}, "names"),
        ({"noise_precision": {"x": 1}}, "cannot be given by name"),
    ],
)
def test_bad_names_and_values_are_refused(given, message):
    with pytest.raises(cj.InputError, match=message):
        cj.fit(cj.Gaussian(**given), DATA)


@pytest.mark.parametrize(
    "text", ["powerboats_thousands=2, Intercept=1", '{"powerboats_thousands": 2, "Intercept": 1}']
)
def test_the_command_line_takes_names(run, text):  # noqa: F811
    done = run("fit", *MANATEES, "--variant", "gaussian", "--prior-precision", text, "--json")
    assert done.json["settings"]["prior_precision"] == [1, 2]


@pytest.mark.slow
def test_a_named_prior_agrees_with_pymc():
    variant = cj.NormalGamma(prior_mean={"z": 1}, prior_precision={"z": 30})
    cj.testing.assert_agrees(cj.compare(variant, DATA, seed=1))
