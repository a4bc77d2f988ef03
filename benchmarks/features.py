"""Every variant on small and large data, and the growth of `fit` and `compare` with the rows."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, calls, processes, run, show

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core.settings import Variant

CONJUGANT = [sys.executable, "-m", "conjugant"]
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


def rows(folder: Path) -> Iterator[Row]:
    for count in (100, 100_000, 1_000_000):
        table(count).to_csv(text := folder / f"{count}.csv", index=False)
        commands = (
            [*CONJUGANT, "fit", text, FORMULA],
            [sys.executable, "-c", PLAIN_FIT, text, FORMULA],
        )
        yield Row(
            f"`conjugant fit`, {count:,} rows", "pandas and statsmodels", *processes(*commands)
        )


def show_growth(folder: Path) -> None:
    print("\n| Rows | `conjugant compare --out`, as a process | Saved files |\n|---|---|---|")
    for count in (100, 100_000, 1_000_000):
        out = folder / f"out{count}"
        cost, _ = run([*CONJUGANT, "compare", folder / f"{count}.csv", FORMULA, "--out", out])
        size = sum(path.stat().st_size for path in out.iterdir())
        print(f"| {count:,} | {cost} | {size / 1e6:.1f} MB |", flush=True)


def show_variants() -> None:
    print("\n| Variant | Rows | Fit | Fit and 1,000 intervals | `compare` |\n" + "|---" * 5 + "|")
    for name, variant in VARIANTS.items():
        for count in (100, 1000 if name == "gp" else 100_000):
            formula = "y + x0 ~ . - id" if name == "multi-output" else FORMULA
            data = cj.read(table(count), "y ~ x0" if name == "lasso" else formula)
            works = (partial(work, variant(), data) for work in (mean, intervals, cj.compare))
            cells = (str(cost).split(",")[0] for cost in calls(*works, repeats=3))
            print(f"| `{name}` | {count:,} | {' | '.join(cells)} |", flush=True)


def mean(variant: Variant, data: cj.Data) -> object:
    return cj.fit(variant, data).mean


def intervals(variant: Variant, data: cj.Data) -> object:
    new_rows = np.resize(data.design[:1000], (1000, data.weights))
    return cj.fit(variant, data).predict(new_rows).interval(0.9)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        show(rows(Path(temporary)))
        show_growth(Path(temporary))
    show_variants()
