"""The Gaussian model at the precisions that the closed form chose, and a search for better ones."""

import numpy as np
from scipy.optimize import minimize_scalar

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import Gaussian
from conjugant.core.validation import settled
from conjugant.models.fast.system import System
from conjugant.models.variants.gaussian import fast, literal
from conjugant.models.variants.priors import mean_and_precision

__all__ = ["evidence_gains", "fast", "literal"]

_LOG_FACTORS = np.linspace(-40, 40, 161)


@np.errstate(divide="ignore", invalid="ignore")  # An exact fit has no maximum.
def evidence_gains(settings: Gaussian, data: Data) -> Array:
    """How much higher the log evidence gets at the best other precisions that a search finds."""
    mean, precision = mean_and_precision(settings, data)
    system, noise = System.of(data, precision, mean), settled(settings.noise_precision)
    count = system.rows + len(system.prior) - system.weights

    def log_evidence(log_factor: float, refit_noise: bool = True) -> float:
        """With the prior precision times exp(log_factor), then both rescaled to fit best."""
        _, axes, rest = system.whiten(noise, np.exp(log_factor))
        squares = rest.item() ** 2
        fitted = count * (np.log(squares / count) + 1) if refit_noise else squares
        volume = np.log(np.abs(np.diag(axes))).sum()
        return float(volume + (len(system.prior) * log_factor - fitted) / 2)

    best = _LOG_FACTORS[np.argmax([log_evidence(factor) for factor in _LOG_FACTORS])]
    found = [
        -minimize_scalar(lambda x: -log_evidence(x), bounds=(near - 0.5, near + 0.5)).fun
        for near in (best, 0.0)
    ]
    return np.asarray(np.subtract(found, log_evidence(0.0, refit_noise=False)))
