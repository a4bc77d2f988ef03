"""The running example: noisy points on one period of a sine."""

import numpy as np
from matplotlib.axes import Axes

from conjugant import bases
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.settings import Gaussian
from conjugant.reports.lessons import drawing

GRID = np.linspace(0, 1, 101)
NINE_BUMPS = bases.Gaussian(centres=np.linspace(0, 1, 9), width=0.1)
NOISE_SD = 0.2
NOISE_PRECISION = 25.0
_GOLDEN = (np.sqrt(5) - 1) / 2


def curve(x: Array) -> Array:
    return np.sin(2 * np.pi * x)


def noisy_sine(
    rows: int, seed: int, *, noise_sd: float = NOISE_SD, spread: bool = False
) -> tuple[Array, Array]:
    """Inputs on [0, 1] and targets round sin(2 pi x). More rows from a seed extend its data set.

    Inputs are uniform. With `spread` they step round the interval by the golden ratio, from a
    random start, so that no large gap is left at any size.
    """
    if rows < 1:
        raise InputError(f"rows must be 1 or more, not {rows}.")
    places, noise = np.random.default_rng(seed).spawn(2)
    x = (places.random() + _GOLDEN * np.arange(rows)) % 1 if spread else places.random(rows)
    return x, curve(x) + noise.normal(0, noise_sd, rows)


def on_bumps(x: Array, t: Array) -> Data:
    return bases.expand(NINE_BUMPS, x, t, intercept=False)


def prior(precision: float | Array = 2.0) -> Gaussian:
    """An isotropic prior, with the noise known."""
    return Gaussian(prior_precision=precision, noise_precision=NOISE_PRECISION)


def backdrop(axes: Axes, title: str, *points: Array, reach: float = 1.9) -> None:
    """The true curve, any observed points, and the labels."""
    drawing.truth(axes, GRID, curve(GRID))
    if points:
        drawing.observations(axes, *points)
    drawing.label(axes, title, "input x", "target t", xlim=(-0.02, 1.02), ylim=(-reach, reach))
