"""A replay line runs as it is written."""

import numpy as np
import pytest

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.results.provenance import call, spelled


@pytest.mark.parametrize("name", VARIANTS)
def test_settings_are_spelled_to_the_last_digit(name):
    data = cj.datasets.two_outputs() if name == "multi-output" else cj.datasets.manatees()
    for variant in (VARIANTS[name](), cj.fit(VARIANTS[name](), data).variant):
        assert eval(spelled(variant), {"cj": cj}) == variant


def test_a_function_or_a_large_matrix_stands_as_its_name():
    precision = np.eye(50)
    variant = cj.GaussianProcess(kernel=cj.kernels.Induced(prior_precision=precision, basis=np.sin))
    assert "(prior_precision=prior_precision, basis=basis)" in spelled(variant)
    scope = {"cj": cj, "prior_precision": precision, "basis": np.sin}
    assert eval(spelled(variant), scope) == variant


def test_options_that_were_left_out_are_not_spelled():
    line = call("compare", "data", draws=np.int64(5), tune=None, mcmc=False, names={"w": ["a"]})
    assert line == "cj.compare(data, draws=5, mcmc=False, names={'w': ['a']})"
