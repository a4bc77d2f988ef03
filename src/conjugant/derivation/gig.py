"""The generalised inverse Gaussian at any order.

SciPy's overflows from an order of about 150, which is a regression of 300 rows, and its
quantiles fail in the tails. Here the work is done on v = log x, whose density is log-concave.
"""

from typing import Any

import numpy as np
from scipy import stats
from scipy.integrate import tanhsinh

from conjugant.core.arrays import Array
from conjugant.derivation.runtime import generalised_inverse_gaussian, log_bessel

_CONVERGED, _MOST_STEPS = 1e-10, 500
"""Of Newton's method, in widths. Its steps are at most 2, and a double's log is under 750."""


def _peak(p: Array, b: Array) -> tuple[Array, Array]:
    """The mode of v and a width there."""
    return np.arcsinh(p / b), np.minimum(np.hypot(p, b) ** -0.5, 1)


def _log_density(v: Array, p: Array, b: Array) -> Array:
    return np.asarray(p * v - b * np.cosh(v) - np.log(2) - log_bessel(p, b))


def _reach(v: Array, side: Any, p: Array, b: Array) -> Array:
    """The mass beyond v, on the side away from the mode, over the density at v."""

    def fall(t: Array, v: Array, step: Array, p: Array, b: Array) -> Any:
        return np.exp(p * step * t - 2 * b * np.sinh(v + step * t / 2) * np.sinh(step * t / 2))

    width = 1 / (1 / _peak(p, b)[1] + np.abs(p - b * np.sinh(v)))
    return np.asarray(
        width * tanhsinh(fall, 0, np.inf, args=(v, side * width, p, b), minlevel=4).integral
    )


class _GIG(stats.rv_continuous):  # type: ignore[misc]
    def _argcheck(self, p: Array, b: Array) -> Any:
        return np.isfinite(p) & (b > 0)

    def _logpdf(self, x: Array, p: Array, b: Array) -> Any:
        return _log_density(np.log(x), p, b) - np.log(x)

    def _pdf(self, x: Array, p: Array, b: Array) -> Any:
        return np.exp(self._logpdf(x, p, b))

    @np.errstate(all="ignore")
    def _cdf(self, x: Array, p: Array, b: Array) -> Any:
        v = np.log(x)
        side = np.where(v < _peak(p, b)[0], -1, 1)
        tail = np.nan_to_num(np.exp(_log_density(v, p, b)) * _reach(v, side, p, b))
        return np.where(side < 0, tail, 1 - tail)

    def _sf(self, x: Array, p: Array, b: Array) -> Any:
        return self._cdf(1 / x, -p, b)

    @np.errstate(all="ignore")
    def _ppf(self, level: Array, p: Array, b: Array) -> Any:
        v, width = _peak(p + 0 * level, b)
        side = np.where(level < self._cdf(np.exp(v), p, b), -1, 1)
        wanted = np.where(side < 0, np.log(level), np.log1p(-level))
        for _ in range(_MOST_STEPS):
            reach = _reach(v, side, p, b)
            step = (_log_density(v, p, b) + np.log(reach) - wanted) * reach
            v = v + side * np.minimum(step, 2)
            if not (np.abs(step) > _CONVERGED * width).any():
                break
        return np.exp(v)

    def _isf(self, level: Array, p: Array, b: Array) -> Any:
        return 1 / self._ppf(level, -p, b)

    def _munp(self, n: float, p: Array, b: Array) -> Any:
        return moment(n, p, b)

    def _rvs(self, p: Array, b: Array, size: Any = None, random_state: Any = None) -> Any:
        return generalised_inverse_gaussian(random_state, np.broadcast_to(p, size), b, b)


def moment(power: float, p: Array, b: Array) -> Array:
    return np.asarray(np.exp(log_bessel(p + power, b) - log_bessel(p, b)))


geninvgauss = _GIG(a=0.0, name="geninvgauss")
