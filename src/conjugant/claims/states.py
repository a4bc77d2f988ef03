"""What a user's sampler code is handed, and what is said when it raises."""

from collections import UserDict
from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.base import Model
from conjugant.core.errors import InputError


def state_of(model: Model, values: Mapping[str, Array]) -> dict[str, Any]:
    """Copies, which the code may write to, with whole numbers that can index."""
    return {n: np.array(values[n], int if n in model.discrete else float)[()] for n in model.names}


class Watched(UserDict[str, Any]):
    """Gives copies of its arrays, and notes in `read` which were asked for."""

    def __init__(self, values: dict[str, Any], read: set[str] | None = None) -> None:
        self.data, self.read = values, set() if read is None else read

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return copy(self.data[name])


def raised(who: str, error: Exception) -> InputError:
    return InputError(f"{who} raised {type(error).__name__}: {' '.join(str(error).split())}")
