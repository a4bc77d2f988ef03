"""How coarsely draws were rounded when they were saved."""

import numpy as np

from conjugant.core.arrays import Array

_MOST_DIGITS = 10
"""Up to here, a double that was never rounded shows it in nearly every value."""
_INSPECTED = 2000
_WHOLE = 1e-4
"""Scaled to ten digits, a decimal's nearest double is well within this of a whole number."""


def rounding_of(values: Array) -> tuple[str, Array] | None:
    """The coarsest rounding that all the values fit, in words, and its step at each."""
    flat = values.ravel()
    seen = (
        flat[np.random.default_rng(0).integers(flat.size, size=_INSPECTED)] if flat.size else flat
    )
    seen = seen[np.isfinite(seen) & (seen != 0)]
    if not len(seen) or not np.ptp(seen):
        return None

    def fits(steps: Array | float) -> bool:
        return bool((np.abs(seen / steps - np.rint(seen / steps)) < _WHOLE).all())

    with np.errstate(all="ignore"):
        leading = _leading(seen)
        for digits in range(1, _MOST_DIGITS + 1):
            if fits(leading / 10 ** (digits - 1)):
                # Rounded to a fixed place, small values have fewer digits than the largest.
                step = leading.max() / 10 ** (digits - 1)
                if np.ptp(leading) and fits(step):
                    return f"multiples of {step:.0g}", np.full(values.shape, step)
                return f"{digits} significant digits", _leading(values) / 10 ** (digits - 1)
        if (seen.astype(np.float32) == seen).all():
            return "single precision", np.abs(np.spacing(values.astype(np.float32)), dtype=float)
    return None


def _leading(values: Array) -> Array:
    """The place value of each first digit."""
    return np.asarray(10 ** np.floor(np.log10(np.abs(values))))
