"""Random problems for the built-in exercises.

Values have two decimals, so that a problem can be shown in full and typed in again. None is
near 0 or 1, where a missing or inverted factor would not show.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

# The normal equations square this, and still keep twelve digits.
_WORST_CONDITION = 30


def regression(*, tall: bool = False) -> Callable[[Generator, int], dict[str, Any]]:
    """Draws every symbol that an exercise may take. `tall` keeps more rows than weights."""

    def problem(rng: Generator, size: int) -> dict[str, Any]:
        weights = int(rng.integers(min(size, 2), (size + 2) // 2 + 1)) if size > 1 else 1
        rows = int(rng.integers(1, 2 * size)) + (weights if tall else 0)
        while np.linalg.cond(Phi := _untidy(rng, rows, weights)) > _WORST_CONDITION:
            pass
        alpha, beta, lam, a0, b0 = rng.choice(_POSITIVE, 5, replace=False).tolist()
        return {
            "Phi": Phi,
            "t": _untidy(rng, rows),
            "phi": _untidy(rng, weights),
            "t_new": _untidy(rng).item(),
            "eta": int(rng.integers(11, 90)) / 1000,
            **{"alpha": alpha, "beta": beta, "lam": lam, "a0": a0, "b0": b0},
            **{name: _untidy(rng, weights) for name in ("w", "m", "m0")},
            **{name: _positive_definite(rng, weights) for name in ("S", "A")},
        }

    return problem


_POSITIVE = np.r_[np.geomspace(0.13, 0.79, 25), np.geomspace(1.31, 28.7, 50)].round(2)
_HUNDREDTHS = np.r_[21:90, 111:190, 211:260]


def _untidy(rng: Generator, *shape: int) -> Any:
    return rng.choice(_HUNDREDTHS, shape) * rng.choice([-1, 1], shape) / 100


def _positive_definite(rng: Generator, size: int) -> Any:
    root = _untidy(rng, size, size)
    return (root @ root.T / size + 0.37 * np.eye(size)).round(2)
