"""Every variant on small and large data, reading files, and `verify`."""

import runpy
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import pymc as pm
from harness import Row, calls, processes, run, show

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core.settings import Variant

EXAMPLE = Path(__file__).parents[1] / "examples" / "normal_gamma.py"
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


def plain_read(path: Path) -> np.ndarray:
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    return formulaic.model_matrix(FORMULA, frame).rhs.to_numpy(dtype=float)


def rows(folder: Path) -> Iterator[Row]:
    for count in (100, 100_000, 1_000_000):
        frame, text = table(count), folder / f"{count}.csv"
        frame.to_csv(text, index=False)
        frame.to_parquet(text.with_suffix(".parquet"))
        for path, kind in ((text, "CSV"), (text.with_suffix(".parquet"), "Parquet")):
            np.testing.assert_allclose(cj.read(path, FORMULA).design, plain_read(path), rtol=1e-15)
            costs = calls(partial(cj.read, path, FORMULA), partial(plain_read, path), repeats=3)
            target = 1.5 if (count, kind) == (1_000_000, "CSV") else None
            yield Row(
                f"`cj.read`, {count:,} rows of {kind}", "pandas and formulaic", *costs, target
            )
        commands = (
            [*CONJUGANT, "fit", text, FORMULA],
            [sys.executable, "-c", PLAIN_FIT, text, FORMULA],
        )
        yield Row(
            f"`conjugant fit`, {count:,} rows", "pandas and statsmodels", *processes(*commands)
        )

    example = runpy.run_path(str(EXAMPLE))
    verify = partial(cj.verify, example["model"], example["claim"])
    sample = partial(pm.sample, model=example["model"], quiet=True)
    assert verify().verdict == "agree"
    exact, sampled, plain = calls(partial(verify, mcmc=False), verify, sample, repeats=3)
    yield Row("`verify`, Normal-Gamma, `mcmc=False`", "`pm.sample` alone", exact, plain)
    yield Row("`verify`, Normal-Gamma, with draws", "`pm.sample` alone", sampled, plain)


def show_growth(folder: Path) -> None:
    print("\n| Rows | `conjugant compare --out`, as a process | Saved files |\n|---|---|---|")
    for count in (100, 100_000, 1_000_000):
        out = folder / f"out{count}"
        cost, _ = run([*CONJUGANT, "compare", folder / f"{count}.csv", FORMULA, "--out", out])
        size = sum(path.stat().st_size for path in out.iterdir())
        print(f"| {count:,} | {cost} | {size / 1e6:.1f} MB |", flush=True)


def show_lessons(folder: Path) -> None:
    print(f"\n`conjugant lessons`: {run([*CONJUGANT, 'lessons'], folder)[0]}", flush=True)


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
        show_lessons(Path(temporary))
    show_variants()
