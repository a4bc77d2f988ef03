"""Models and claims whose graphs or arithmetic are out of the ordinary."""

import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from scipy import sparse, stats

import conjugant as cj
from conjugant.models.pymc.interpreter import batched

Y = np.array([1.0, -0.5, 2.0, 0.3])
RING = np.roll(np.eye(4), 1, axis=0) + np.roll(np.eye(4), -1, axis=0)


def exact(model, claim, **options):
    return cj.verify(model, claim, mcmc=False, seed=1, **options)


def constant_potential():
    pm.Normal("y", pm.Normal("u", shape=4), 1, observed=Y)
    pm.Potential("constant", pt.as_tensor(-1.5))
    return 2 * np.eye(4), Y


def sparse_design():
    design = sparse.csr_matrix(np.eye(4)[np.arange(12) % 4])
    pm.Normal("y", pytensor.sparse.dot(design, pm.Normal("u", shape=4)), 1, observed=np.tile(Y, 3))
    return 4 * np.eye(4), 3 * Y


def car(weights=RING):
    pm.Normal("y", pm.CAR("u", np.zeros(4), weights, alpha=0.5, tau=2.0), 1, observed=Y)
    return 2 * (2 * np.eye(4) - 0.5 * RING) + np.eye(4), Y


def sparse_car():
    return car(sparse.csr_matrix(RING))


def lazy_branch():
    u = pm.Normal("u", shape=4)
    pm.Normal("y", pytensor.ifelse(u[0] > 0, u, 2 * (u / 2)), 1, observed=Y)
    return 2 * np.eye(4), Y


def built(fill):
    with pm.Model() as model:
        precision, pull = fill()
    covariance = np.linalg.inv(precision)
    return model, covariance @ pull, covariance


MODELS = [constant_potential, sparse_design, car, sparse_car, lazy_branch]


@pytest.mark.parametrize("fill", MODELS)
def test_the_identity_and_the_mode(fill):
    model, mean, covariance = built(fill)
    right = exact(model, {"u": stats.multivariate_normal(mean, covariance)}, mode={"u": mean})
    assert right.verdict == "agree", right.diagnosis
    wrong = exact(
        model, {"u": stats.multivariate_normal(mean, 2 * covariance)}, mode={"u": 2 * mean}
    )
    assert [wrong.check(name).status for name in ("identity", "mode")] == ["fail", "fail"]


@pytest.mark.slow
@pytest.mark.parametrize("fill", MODELS)
def test_the_default_sampler(fill):
    model, mean, covariance = built(fill)
    result = cj.verify(model, {"u": stats.multivariate_normal(mean, covariance)}, seed=1)
    assert (result.verdict, result.sampling.sampler) == ("agree", "nuts"), result.diagnosis


def test_a_branch_that_is_not_taken_is_not_evaluated():
    with pm.Model() as model:
        z, mu = pm.Bernoulli("z", 0.5), pm.Normal("mu")
        signs = pt.as_tensor([-1.0])
        pm.Normal("y", pytensor.ifelse(z > 0, mu, mu * signs[z]), 1, observed=1.0)
    assert exact(model, {"mu": lambda z: stats.norm(z - 0.5, 0.5**0.5)}).verdict == "agree"
    assert exact(model, {"mu": lambda z: stats.norm(0.5, 0.5**0.5)}).verdict == "disagree"


@pytest.mark.parametrize("shape", [(2, 3), (1, 4), (3, 2)])
@pytest.mark.parametrize(("df", "verdict"), [(4, "agree"), (4.01, "disagree")])
def test_a_matrix_t_of_any_shape(shape, df, verdict):
    rows, columns = map(np.eye, shape)
    with pm.Model() as model:
        precision = pm.Wishart("P", nu=3 + shape[1], V=columns)
        pm.MvNormal("B", np.zeros(shape[1]), tau=precision, shape=shape)
    claim = {
        "B": stats.matrix_t(np.zeros(shape), rows, columns, df=df),
        "P": lambda B: stats.wishart(3 + sum(shape), np.linalg.inv(columns + B.T @ B)),
    }
    result = exact(model, claim)
    assert result.verdict == verdict, result.diagnosis


def test_a_claim_that_cancels_far_out_is_not_blamed():
    with pm.Model() as model:
        pm.StudentT("x", 3)

    def claim(power):
        return lambda x: -power * np.log(3 + ((x**3 + x**2) - x**3))

    assert exact(model, claim(2)).verdict == "agree"
    assert exact(model, claim(2.001)).verdict == "disagree"


@pytest.mark.parametrize(("df", "said"), [(8.7, True), (10.7, False), (7.5, False)])
def test_a_wisharts_rounded_nu_is_named(df, said):
    rows = np.random.default_rng(0).normal(size=(4, 2))
    with pm.Model() as model:
        pm.MvNormal("y", np.zeros(2), tau=pm.Wishart("P", nu=4.7, V=np.eye(2)), observed=rows)
    result = exact(model, {"P": stats.wishart(df, np.linalg.inv(np.eye(2) + rows.T @ rows))})
    assert result.verdict == "disagree"
    assert ("PyMC rounds" in result.diagnosis) == said
    assert ("nu = 4.7" in result.diagnosis) == said


def told(model, claim):
    try:
        result = exact(model, claim)
    except cj.InputError as error:
        return str(error)
    assert result.verdict != "agree"
    return result.diagnosis


@pytest.mark.parametrize("family", [stats.norm, pm.Normal.dist, stats.laplace, pm.Laplace.dist])
@pytest.mark.parametrize("centre", [-2, 2])
def test_a_negative_scale_is_named_with_its_point(family, centre):
    with pm.Model() as model:
        b = pm.Normal("b", centre)
        (pm.Normal if family in (stats.norm, pm.Normal.dist) else pm.Laplace)("x", 0, abs(b))
    for rest in ({}, {"b": stats.norm(centre)}):
        text = told(model, {"x": lambda b: family(0, b)} | rest)
        assert "b = -" in text
        assert "scale is -" in text or "b > 0" in text


def test_an_empty_clusters_mean_is_named():
    with pm.Model() as model:
        z, mu = pm.Bernoulli("z", 0.5, shape=4), pm.Normal("mu", shape=2)
        pm.Normal("y", mu[z], 1, observed=Y)

    def step(z):
        counts = np.array([np.sum(z == k) for k in (0, 1)])
        means = np.array([np.sum(Y * (z == k)) for k in (0, 1)]) / counts
        return stats.norm(counts * means / (counts + 1), (counts + 1) ** -0.5)

    text = told(model, {"mu": step})
    assert "z = [0, 0, 0, 0]" in text or "z = [1, 1, 1, 1]" in text
    assert "loc[0] is nan" in text or "loc[1] is nan" in text


def test_a_right_step_of_a_funnel_needs_no_draws():
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Flat("mu"), pm.HalfFlat("tau"), shape=4)
        pm.Normal("y", theta, 10, observed=Y)

    def step(mu, tau):
        variance = 1 / (0.01 + tau**-2)
        return stats.norm(variance * (Y / 100 + mu / tau**2), np.sqrt(variance))

    result = cj.verify(model, {"theta": step}, seed=1)
    assert (result.verdict, result.sampling) == ("agree", None)


@pytest.mark.slow
def test_a_gaussian_process_on_40_columns():
    rng = np.random.default_rng(0)
    data = cj.Data(rng.normal(size=(60, 40)), rng.normal(size=60))
    assert cj.compare(cj.GaussianProcess(), data, seed=1).verdict == "agree"


@pytest.mark.slow
def test_no_check_passes_beyond_chance_once_another_has_failed():
    data = cj.datasets.manatees()
    result = cj.compare(cj.NormalGamma(), data, sampler="fullrank-advi", seed=1074894206)
    assert result.verdict == "disagree"
    assert all(c.figures.get("adjusted_p", 1) > 0.001 for c in result.checks if c.status == "pass")


def test_a_random_variable_can_be_the_input_of_a_batch():
    v = pm.Normal.dist(shape=4)
    np.testing.assert_array_equal(batched([v], 2 * v)(RING), 2 * RING)


def test_verify_inside_a_comprehension_does_not_crash():
    code = """
import pymc as pm, conjugant as cj
from scipy import stats
with pm.Model() as model:
    pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[3, 4])
verdicts = [cj.verify(model, stats.gamma(k), mcmc=False).verdict for k in [2]]
[lambda: k for k in "a"]
assert verdicts == ["disagree"]"""
    subprocess.run([sys.executable, "-c", code], check=True)
