"""The model's own reading of priors that are given by coefficient name."""

from dataclasses import replace
from typing import Any

import numpy as np

from conjugant.core.data import Data
from conjugant.core.validation import Settings


def in_design_order[S: Settings](given: S, chosen: Any, data: Data) -> S:
    """The user's named values, each at its column. `chosen` supplies only the unnamed defaults."""
    placed: dict[str, Any] = {}
    for setting, values in given.by_name.items():
        if setting == "prior_mean":
            entries = np.zeros(data.targets.shape[1:] + data.design.shape[1:]).T
        else:
            entries = np.array(getattr(chosen, setting))
        for name, value in values.items():
            entries[data.names.index(name)] = value
        placed[setting] = entries
    return replace(given, **placed)
