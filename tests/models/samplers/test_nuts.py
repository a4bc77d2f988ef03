"""The default sampler: its compiled density, its change of variables, and how it mixes."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from analytic_support import nist
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from pytensor.graph.op import Op
from sampling_support import AXES, assert_standard_normal
from scipy import stats

import conjugant as cj
from conjugant.catalogue import VARIANTS, variant_model
from conjugant.core.draws import Request
from conjugant.models.pymc.compiled import CompiledModel
from conjugant.models.pymc.gradient import gradient
from conjugant.models.samplers import prepare
from conjugant.models.samplers.preconditioner import Preconditioner

RUN = Request(5000, 4, None, 0)


def regression(rows, weights, seed=0):
    rng = np.random.default_rng(seed)
    return cj.Data(rng.normal(size=(rows, weights)), rng.normal(size=rows))


def density_of(data, shape=2.5):
    model = cj.pymc_model(cj.NormalGamma(prior_precision=0.5, shape=shape), data)
    return model, CompiledModel(model).bind([(), (data.weights,)])


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(2, 50), st.integers(2, 9), st.sampled_from([1.0, 2.0, 7.3]))
def test_one_compiled_function_gives_pymcs_density_for_any_sizes_and_values(rows, weights, shape):
    model, density = density_of(regression(rows, weights), shape)
    assert density.function is density_of(regression(5, 3))[1].function
    points = np.random.default_rng(0).normal(size=(3, weights + 1))
    value = model.compile_logp(mode="FAST_COMPILE")
    expected = [value({"noise_precision_log__": x[0], "w": x[1:]}) for x in points]
    np.testing.assert_allclose(density(points)[0], expected, rtol=1e-12)
    np.testing.assert_allclose(density(points)[1], gradient(model, True)(points)[1], rtol=1e-9)


@pytest.mark.slow
def test_a_model_of_over_thirty_constants_is_compiled_once_for_all_their_values():
    def density(scales):
        with pm.Model() as model:
            x = pm.Flat("x")
            pm.Potential("p", -sum(abs(x - scale) for scale in scales))
        return CompiledModel(model).bind([()])

    first, second = (density(np.arange(35.0) + start) for start in (3.5, 4.5))
    assert first.function is second.function
    assert second(np.zeros((1, 1)))[0] == pytest.approx(-(np.arange(35.0) + 4.5).sum())


def test_the_gradient_can_leave_out_the_jacobian():
    with pm.Model() as model:
        pm.Flat("unused", shape=2)
        pm.Gamma("x", 3, 2)
    heights, slopes = gradient(model, jacobian=False)(np.array([[5.0, 6.0, np.log(4)]]))
    assert heights == pytest.approx(stats.gamma.logpdf(4, 3, scale=0.5))
    assert slopes[0] == pytest.approx([0, 0, 2 - 2 * 4])


@pytest.mark.parametrize("dense", [True, False])
def test_the_preconditioned_gradient_is_that_of_the_preconditioned_density(dense):
    rng, funnel = np.random.default_rng(0), np.zeros((3, 2, 4))
    funnel[0, :, :2], funnel[1:, :, 2:] = rng.normal(size=(2, 2)), rng.uniform(0, 0.5, (2, 2, 2))
    axes = rng.uniform(0.1, 0.5, (4, 4) if dense else 4)
    density = Preconditioner(np.zeros(4), axes, funnel).apply(density_of(regression(5, 3))[1])
    z, steps = rng.normal(size=(1, 4)), 1e-5 * np.eye(4)
    differences = (density(z + steps)[0] - density(z - steps)[0]) / 2e-5
    np.testing.assert_allclose(density(z)[1][0], differences, rtol=1e-6)


def test_a_funnel_is_sampled_down_its_neck():
    with pm.Model() as model:
        pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, 3) / 2), shape=9)
    draws = prepare("nuts", model)(RUN)
    v, x = draws.values["v"][..., None], draws.values["x"]
    assert not draws.divergences
    assert_standard_normal(np.concatenate([v / 3, x * np.exp(-v / 2)], axis=2))


def test_chains_start_in_each_of_two_far_peaks():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, 100) ** 2, 1, observed=400.0)
    x = prepare("nuts", model)(Request(200, 4, None, 0)).values["x"]
    assert sorted(x.mean(axis=1).round()) == [-20, -20, 20, 20]


class Square(Op):
    """An operation that Numba knows nothing of."""

    __props__, itypes, otypes = (), (pt.dscalar,), (pt.dscalar,)

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(inputs[0] ** 2)

    def pullback(self, inputs, outputs, slopes):
        return [2 * inputs[0] * slopes[0]]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_an_operation_written_in_python_is_sampled():
    with pm.Model() as model:
        pm.Potential("density", -Square()(pm.Flat("x")) / 2)
    assert_standard_normal(prepare("nuts", model)(Request(500, 2, None, 0)).values["x"])


def assert_healthy(variant, data):
    """At these effective sizes a run sees a mean that is 0.04 sd off, or an sd that is 5% off."""
    draws = variant_model(variant, cj.fit(variant, data), data).sampler()(RUN)
    values = np.concatenate([v.reshape(*draws.shape, -1) for v in draws.values.values()], axis=2)
    ranks = stats.rankdata(values.reshape(-1, values.shape[2]), axis=0).reshape(values.shape)
    scores = stats.norm.ppf((ranks - 0.5) / ranks.max())
    assert not draws.divergences
    assert array_stats.rhat(scores, method="split", **AXES).max() < 1.01
    assert array_stats.ess(scores, method="mean", **AXES).min() > 10_000
    assert array_stats.ess(scores**2, method="mean", **AXES).min() > 5_000


@pytest.mark.parametrize(
    "name",
    [
        "normal-gamma",
        *(
            pytest.param(n, marks=pytest.mark.slow)
            for n in ("hierarchical", "lasso", "multi-output")
        ),
    ],
)
@pytest.mark.parametrize("shape", [(6, 2), (4, 9), "Filip"], ids=str)
def test_hard_data_mix_at_the_defaults(name, shape, shared_data, request):
    if (name, shape) == ("lasso", (6, 2)):
        reason = "The prior's kink leaves about 9,800 effective draws, short of 10,000."
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    data = nist(shared_data, shape)[0] if shape == "Filip" else regression(*shape)
    assert_healthy(VARIANTS[name](), data)


@pytest.mark.slow
def test_a_seed_gives_the_same_draws_with_a_cold_and_a_warm_cache(tmp_path):
    script = """import numpy as np, conjugant as cj
from conjugant.models.samplers import draw
rng = np.random.default_rng(0)
model = cj.pymc_model(cj.Reference(), cj.Data(rng.normal(size=(400, 33)), rng.normal(size=400)))
for name in ("nuts", "nutpie"):
    print(draw(name, model, draws=100, chains=2, tune=100, seed=5).values["w"].sum().hex())"""
    cache = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}", "NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | cache)
        for _ in range(2)
    )
    assert cold == warm
