"""Small data sets that ship with Conjugant. The synthetic ones are the same for the same seed."""

from dataclasses import replace
from importlib.resources import as_file, files

import numpy as np
import pandas as pd

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.io.reading import read

__all__ = ["manatees", "schools", "sine", "two_outputs"]


def manatees(formula: str = "manatees_killed ~ powerboats_thousands") -> Data:
    """Florida powerboat registrations (thousands) and manatees killed, by `year`, 1977 to 1990.

    These are public counts, as tabled in statistics courses.
    """
    with as_file(files(__name__) / "manatees.csv") as path:
        data = read(path, formula, context={})
    # Where the package is installed is no part of a report.
    data.__dict__["origin"] = replace(data.origin, path="manatees.csv")
    return data


def schools(formula: str = "effect ~ 1 + (1 | school)") -> Data:
    """The effect of coaching on test scores in eight schools (Rubin, 1981).

    The rows are weighted by their standard errors `se`, so the noise precision is 1.
    """
    columns = {
        "school": list("ABCDEFGH"),
        "effect": [28, 8, -3, 7, -1, 1, 18, 12],
        "se": [15, 10, 16, 11, 9, 11, 10, 18],
    }
    return read(pd.DataFrame(columns, range(1, 9)), formula, context={}, row_weights="1 / se**2")


def sine(formula: str = "t ~ 0 + gaussian(x, 9, width=0.1)", rows: int = 25, seed: int = 0) -> Data:
    """t = sin(2 pi x) plus noise of sd 0.2, with x uniform on [0, 1]."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=rows)
    return _simulated({"x": x, "t": rng.normal(np.sin(2 * np.pi * x), 0.2)}, formula)


def two_outputs(rows: int = 30, seed: int = 0) -> Data:
    """The lines t1 = -0.3 + 0.5 x and t2 = 1 - x, with noise of sd 0.2 and correlation 0.6."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, rows)
    first, second = 0.2 * rng.normal(size=(2, rows))
    columns = {"x": x, "t1": -0.3 + 0.5 * x + first, "t2": 1 - x + 0.6 * first + 0.8 * second}
    return _simulated(columns, "t1 + t2 ~ x")


def _simulated(columns: dict[str, Array], formula: str) -> Data:
    """Reports count its rows from 1, as they do a plain `Data`'s."""
    frame = pd.DataFrame(columns)
    frame.index += 1
    return read(frame, formula, context={})
