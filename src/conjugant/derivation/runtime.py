"""What generated code calls. A sampler's source carries a copy of each function that it uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def sum_by(values: Any, groups: Sequence[Any], sizes: Sequence[int]) -> Any:
    """The sum of the rows of `values` in each group."""
    sums = np.zeros((*sizes, *np.shape(values)[1:]))
    np.add.at(sums, tuple(groups), values)
    return sums


def solve(precision: Any, shift: Any) -> Any:
    """precision⁻¹ shift. Scaling to a unit diagonal first keeps units out of the rounding."""
    scale = np.sqrt(np.abs(np.diag(precision))) + (np.diag(precision) == 0)
    scaled = np.linalg.solve(precision / np.outer(scale, scale), (shift.T / scale).T)
    return (scaled.T / scale).T
