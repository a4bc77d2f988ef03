"""Every variant on small and large data, and the growth of `compare` with the rows."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import calls, run
from reading import FORMULA, table

import conjugant as cj
from conjugant.catalogue import VARIANTS
from conjugant.core.settings import Variant

CONJUGANT = [sys.executable, "-m", "conjugant"]


def show_growth(folder: Path) -> None:
    print("\n| Rows | `conjugant compare --out`, as a process | Saved files |\n|---|---|---|")
    for count in (100, 100_000, 1_000_000):
        table(count).to_csv(text := folder / "table.csv", index=False)
        out = folder / f"out{count}"
        cost, _ = run([*CONJUGANT, "compare", text, FORMULA, "--out", out])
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
        show_growth(Path(temporary))
    show_variants()
