"""The fast forms against the literal models, and the code that is compiled from them."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import random_problem

import conjugant as cj
from conjugant.catalogue import FILES, VARIANTS
from conjugant.models.fast import compiled
from conjugant.models.fast import variants as fast_forms
from conjugant.models.fast.system import triangle


def form_of(name, seed=0):
    variant, data = random_problem(name, np.random.default_rng(seed))
    return getattr(fast_forms, FILES[type(variant)])(cj.fit(variant, data).model_settings, data)


def free_entries(values):
    """A symmetric matrix varies only in one triangle."""
    return np.hstack(
        [
            value[:, *np.tril_indices(value.shape[1])]
            if name != "w" and value.ndim == 3
            else value.reshape(len(value), -1)
            for name, value in values.items()
        ]
    )


@pytest.mark.parametrize("name", [name for name in VARIANTS if name != "gp"])
def test_the_stated_jacobian_is_that_of_the_map(name):
    """The check of the fast form in each run takes this on trust."""
    form, step = form_of(name), 1e-4
    positions = np.random.default_rng(0).normal(size=(3, form.size))
    moves, logs = step * np.eye(form.size), []
    for position in positions:
        ahead, behind = (free_entries(form.natural(position + s * moves)) for s in (1, -1))
        logs.append(np.linalg.slogdet(ahead - behind)[1])
    # A central difference is off by about its step squared, in each coordinate.
    assert np.ptp(logs - form.log_jacobian(positions)) < 10 * form.size * step**2


@settings(max_examples=10)
@given(st.integers(1, 30_000), st.integers(1, 6))
def test_the_triangle_keeps_every_inner_product(rows, columns):
    matrix = np.random.default_rng(rows).normal(size=(rows, columns + 1))
    factor = triangle(matrix[:, :-1], matrix[:, -1])
    assert not np.tril(factor, -1).any()
    np.testing.assert_allclose(factor.T @ factor, matrix.T @ matrix, atol=1e-13 * rows, rtol=0)


def test_one_compilation_serves_every_size():
    first = form_of("normal-gamma").compiled
    before = compiled._compile.cache_info().misses
    forms = [form_of(name, seed) for name in ("reference", "g-prior") for seed in range(4)]
    assert len({form.size for form in forms}) > 1
    assert all(form.compiled is first for form in forms)
    assert compiled._compile.cache_info().misses == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flat", "gaussian", "normal-gamma", "semi-conjugate"])
def test_the_mode_is_that_of_find_map_on_the_literal_model(name):
    data = cj.datasets.sine("t ~ x")
    fit = cj.fit(VARIANTS[name](), data)
    with cj.pymc_model(fit.variant, data):
        found = pm.find_MAP(
            "trust-exact", tol=1e-10, return_inferencedata=True, jitter=False, progressbar=False
        )["posterior"]
    ours = getattr(fast_forms, FILES[VARIANTS[name]])(fit.model_settings, data).find_modes()
    for variable, exact in fit.mode.items():
        # A maximum is located only to the square root of the rounding of its height.
        np.testing.assert_allclose(found[variable].values[0, 0], exact, rtol=1e-6)
        np.testing.assert_allclose(ours[variable][0], exact, rtol=1e-6)


@pytest.mark.slow
def test_processes_that_compile_at_once_leave_a_sound_cache(tmp_path):
    call = "cj.compare(cj.Reference(), cj.datasets.manatees(), seed=0)"
    code = f"import conjugant as cj; print({call}.table.to_csv())"
    environment = {**os.environ, "PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE
        )

    together = [child.communicate()[0] for child in [start(), start()]]
    assert b"posterior,w[Intercept],mean" in together[0]
    assert together[0] == together[1] == start().communicate()[0]
    assert list(tmp_path.rglob("*.nbi"))
