"""From a file to a design, against pandas and formulaic; and to a printed fit, as a process."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
from harness import Row, calls, processes, show

import conjugant as cj

FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(8)) + " + group"
PLAIN_FIT = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())
"""


def table(count: int) -> pd.DataFrame:
    """Eight correlated predictors, five categories and an ID."""
    rng = np.random.default_rng(count)
    x = rng.normal(size=(count, 8)) + rng.normal(size=(count, 1))
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(8)])
    frame["y"] = x @ rng.normal(size=8) + rng.normal(size=count)
    frame["group"] = np.resize(list("abcde"), count)
    return frame.round(6).assign(id=[f"row{row}" for row in range(count)])


def plain_read(path: Path) -> np.ndarray:
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    return formulaic.model_matrix(FORMULA, frame).rhs.to_numpy(dtype=float)


def rows(folder: Path) -> Iterator[Row]:
    for count in (100, 100_000, 1_000_000):
        frame, text, parquet = table(count), folder / "table.csv", folder / "table.parquet"
        frame.to_csv(text, index=False)
        frame.to_parquet(parquet)
        for path, kind in ((text, "CSV"), (parquet, "Parquet")):
            np.testing.assert_allclose(cj.read(path, FORMULA).design, plain_read(path), rtol=1e-15)
            costs = calls(partial(cj.read, path, FORMULA), partial(plain_read, path))
            work = f"`cj.read`, {count:,} rows of {kind}"
            target = 1.5 if (count, kind) == (1_000_000, "CSV") else None
            yield Row(work, "pandas and formulaic", *costs, target)
        if count != 100_000:
            costs = processes(
                [sys.executable, "-m", "conjugant", "fit", text, FORMULA],
                [sys.executable, "-c", PLAIN_FIT, text, FORMULA],
            )
            yield Row(f"`conjugant fit`, {count:,} rows of CSV", "pandas and statsmodels", *costs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        show(rows(Path(temporary)))
