"""Newton's method on densities whose peak is known, and on ones that have none."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conjugant.core.newton import whiten, whiten_on_average


def normal(centre, root):
    def gradient(points):
        white = (points - centre) @ root.T
        return -np.square(white).sum(axis=1) / 2, -white @ root

    return gradient


def laplace(points):
    return -np.abs(points).sum(axis=1), -np.sign(points)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(0, 10), st.integers(0, 30), st.integers(0, 99))
def test_a_normal_is_whitened_in_any_units_and_at_any_condition_number(size, digits, units, seed):
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(size, size))).Q for _ in range(2))
    sds = 10 ** rng.uniform(-units, units, size)
    root = left * np.logspace(0, -digits, size) @ right / sds
    centre = sds * rng.normal(size=size)
    peak = whiten(normal(centre, root), np.zeros(size))
    assert peak.converged
    assert np.abs(root @ (peak.centre - centre)).max() < 1e-3
    np.testing.assert_allclose(np.linalg.svdvals(root @ peak.matrix), 1, atol=1e-3)


def test_independent_variables_cost_a_few_gradients_at_any_size():
    sds, asked = np.logspace(-3, 3, 5000), []

    def gradient(points):
        asked.append(len(points))
        return -np.square((points - 1) / sds).sum(axis=1) / 2, (1 - points) / sds**2

    peak = whiten(gradient, np.zeros(5000))
    np.testing.assert_allclose(peak.axes, sds, rtol=1e-3)
    assert peak.converged
    assert sum(asked) < 100


@pytest.mark.parametrize("start", [-200.0, 0.0, 200.0])
def test_the_log_of_a_gamma_variable_is_climbed_from_either_tail(start):
    peak = whiten(lambda u: (3 * u[:, 0] - np.exp(u[:, 0]), 3 - np.exp(u)), np.array([start]))
    assert peak.converged
    assert peak.centre == pytest.approx(np.log(3), abs=1e-6)
    assert peak.matrix == pytest.approx(3**-0.5, rel=1e-3)


@pytest.mark.parametrize(
    "gradient",
    [
        lambda x: (-(x[:, 0] ** 2), x * [-2, 0]),
        lambda x: (x.sum(axis=1), np.ones_like(x)),
        lambda x: (np.where(x[:, 0] < 2, x[:, 0], -np.inf), np.ones_like(x) * [1, 0]),
        lambda x: (np.full(len(x), np.nan), x),
    ],
    ids=["a flat direction", "a ramp", "a wall", "no density"],
)
def test_a_density_without_a_peak_is_said_to_have_none(gradient):
    assert not whiten(gradient, np.ones(2)).converged


def test_averaging_gives_a_kink_the_width_with_the_highest_elbo():
    peak = whiten_on_average(laplace, whiten(laplace, np.array([3.0, -7.0]), step=1.0), 0.01)
    assert peak.converged
    # The mean of |z| over 128 pairs has a standard error of 7%.
    assert np.linalg.norm(peak.axes, axis=1) == pytest.approx((np.pi / 2) ** 0.5, rel=0.2)
