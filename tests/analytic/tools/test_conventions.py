import subprocess
import sys

import pytest
from numpy.testing import assert_allclose
from tools_support import regression

import conjugant as cj
from conjugant.analytic import tools


@pytest.mark.parametrize("q", [1, 2])
def test_the_prior_has_the_penalised_fit_as_its_mode(q):
    data, variant = regression(), tools.to_prior(7.0, 4.0, q=q)
    assert_allclose(cj.fit(variant, data).mode["w"], tools.penalised(data, 7.0, q=q).weights)
    assert tools.from_prior(variant) == 7.0
    assert tools.from_sklearn(tools.to_sklearn(7.0, 30, q=q), 30, q=q) == pytest.approx(7.0)


def test_a_laplace_rate_counts_double():
    penalty = tools.from_prior(cj.Lasso(prior_rate=1, noise_precision=4))
    assert tools.penalised(cj.Data([[1.0]], [1.0]), penalty, q=1).weights == pytest.approx(0.75)


@pytest.mark.parametrize(
    "variant",
    [
        cj.Reference(),
        cj.Gaussian(prior_precision=1),
        cj.Gaussian(prior_precision=[1, 2], noise_precision=1),
        cj.Gaussian(prior_mean=1, prior_precision=1, noise_precision=1),
    ],
)
def test_other_priors_are_no_single_penalty(variant):
    with pytest.raises(cj.InputError, match="penalty"):
        tools.from_prior(variant)


def test_the_tools_are_light_to_import():
    code = "import sys, conjugant as cj; cj.tools; cj.rank_models; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pymc", "matplotlib", "sklearn", "pandas", "scipy.stats"} & set(loaded)
