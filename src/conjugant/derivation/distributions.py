"""The distributions that a derivation needs and SciPy lacks."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import stats
from scipy.integrate import tanhsinh

from conjugant.core.arrays import Array

type Arguments = Callable[..., dict[str, Any]]
"""From a family's parameters to the keywords that SciPy takes."""
_UNDERFLOW = 1e-280
"""A smaller mass is about to lose its digits, and is integrated in logs."""


class Categorical:
    """Independent labels, counted from `lowest`. `p` has one row of probabilities for each."""

    normalised = entrywise = True
    tabulated = False

    def __init__(self, log_weights: Array, lowest: int = 0) -> None:
        self._logs = log_weights - np.max(log_weights, axis=-1, keepdims=True)
        self._logs -= np.log(np.exp(self._logs).sum(axis=-1, keepdims=True))
        self.p, self.lowest, self.shape = np.exp(self._logs), lowest, self._logs.shape[:-1]

    def logpmf(self, value: Any) -> Array:
        chosen = np.asarray(value)[..., None] == self.lowest + np.arange(self.p.shape[-1])
        return np.asarray(np.where(chosen, self._logs, -np.inf).max(axis=-1))

    def pmf(self, value: Any) -> Array:
        return np.exp(self.logpmf(value))

    def mean(self) -> Array:
        return np.asarray(self.lowest + self.p @ np.arange(self.p.shape[-1]))

    def rvs(self, size: Any = None, random_state: Any = None) -> Array:
        shape = self.shape if size is None else np.atleast_1d(size)
        noise = np.random.default_rng(random_state).gumbel(size=(*shape, self.p.shape[-1]))
        return np.asarray(self.lowest + (self._logs + noise).argmax(axis=-1))

    log_densities, draws = logpmf, rvs


@cache
def restricted(base: Any, arguments: Arguments, count: int) -> Any:
    """The family of x, cut to an interval, where a power of x has the distribution `base`.

    It takes the base's `count` parameters, the power, and the two ends.
    """

    def ends(power: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        with np.errstate(divide="ignore"):
            return np.minimum(lower**power, upper**power), np.maximum(lower**power, upper**power)

    def mass(low: Array, high: Array, given: dict[str, Any]) -> Array:
        """From the nearer tail, where a small mass is not one minus another."""
        below, above = (tail([low, high], **given) for tail in (base.cdf, base.sf))
        return np.asarray(np.where(below[0] < 0.5, below[1] - below[0], above[0] - above[1]))

    def log_mass(low: Array, high: Array, own: tuple[Array, ...]) -> Any:
        if np.all((kept := mass(low, high, arguments(*own))) > _UNDERFLOW):
            return np.log(kept)

        def log_density(x: Array, *own: Array) -> Any:
            return base.logpdf(x, **arguments(*own))

        return tanhsinh(log_density, low, high, args=own, log=True, minlevel=5).integral

    class Restricted(stats.rv_continuous):  # type: ignore[misc]
        def _argcheck(self, *args: Array) -> Any:
            return (args[-2] < args[-1]) & ~np.isnan(base.support(**arguments(*args[:-3]))[0])

        def _get_support(self, *args: Array) -> tuple[Array, ...]:
            return args[-2:]

        def _logpdf(self, x: Array, *args: Array) -> Any:
            power, given = args[-3], arguments(*args[:-3])
            density = base.logpdf(x**power, **given) + np.log(abs(power)) + (power - 1) * np.log(x)
            return density - log_mass(*ends(*args[-3:]), args[:-3])

        def _pdf(self, x: Array, *args: Array) -> Any:
            return np.exp(self._logpdf(x, *args))

        def _cdf(self, x: Array, *args: Array) -> Any:
            given = arguments(*args[:-3])
            return mass(*ends(args[-3], args[-2], x), given) / mass(*ends(*args[-3:]), given)

        def _ppf(self, level: Array, *args: Array) -> Any:
            power, given, (low, high) = args[-3], arguments(*args[:-3]), ends(*args[-3:])
            step = np.where(power > 0, level, 1 - level) * mass(low, high, given)
            start = base.cdf(low, **given)
            far = base.isf(base.sf(low, **given) - step, **given)
            return np.where(start < 0.5, base.ppf(start + step, **given), far) ** (1 / power)

        def _munp(self, n: int, *args: Array) -> Any:
            # By quantiles, since a narrow peak can escape quadrature over x.
            def raised(level: Array, *args: Array) -> Any:
                return self._ppf(*np.broadcast_arrays(level, *args)) ** n

            return tanhsinh(raised, 0, 1, args=args, rtol=1e-10).integral

        def _rvs(self, *args: Array, size: Any = None, random_state: Any = None) -> Any:
            if np.any(args[-2] > 0) or np.any(args[-1] < np.inf):
                return self._ppf(random_state.uniform(size=size), *args)
            drawn = base.rvs(**arguments(*args[:-3]), size=size, random_state=random_state)
            return drawn ** (1 / args[-3])

    shapes = ", ".join([*"abc"[:count], "power", "lower", "upper"])
    return Restricted(name=f"restricted_{base.name}", shapes=shapes)
