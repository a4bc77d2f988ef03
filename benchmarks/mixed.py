"""Mixed models by REML against statsmodels, and a million rows."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from harness import Row, calls, show

import conjugant as cj


def table(count: int, groups: int) -> pd.DataFrame:
    """A line for each group `g`, and a level for each of 100 groups `h` that cross them."""
    rng = np.random.default_rng(count)
    g, h, x = (
        rng.integers(groups, size=count),
        rng.integers(100, size=count),
        rng.normal(size=count),
    )
    level, slope, crossed = rng.normal(size=(3, groups))
    y = 1 + 2 * x + level[g] + slope[g] * x / 2 + crossed[h] / 2 + rng.normal(size=count)
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": h})


def ours(data: cj.Data) -> np.ndarray:
    """The fixed effects' means and sds."""
    fit = cj.fit(cj.Mixed(), data)
    return np.r_[fit.mean[:2], fit.sd[:2]]


def from_table(frame: pd.DataFrame, columns: str) -> np.ndarray:
    return ours(cj.read(frame, f"y ~ x + ({columns} | g)"))


def theirs(frame: pd.DataFrame, columns: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        fit = smf.mixedlm("y ~ x", frame, groups="g", re_formula=columns).fit()
    return np.r_[fit.fe_params, fit.bse_fe]


def rows() -> Iterator[Row]:
    frame = table(20_000, 500)
    for columns in ("1", "x"):
        works = partial(from_table, frame, columns), partial(theirs, frame, columns)
        np.testing.assert_allclose(works[0](), works[1](), rtol=1e-3)  # Its search stops sooner.
        work = rf"`y ~ x + ({columns} \| g)` from a data frame, 20,000 rows in 500 groups"
        yield Row(work, "statsmodels `MixedLM`", *calls(*works, repeats=3), 10)


if __name__ == "__main__":
    show(rows())
    print("\n| A million rows in 10,000 groups | The fit |\n|---|---|")
    frame = table(1_000_000, 10_000)
    for terms in ("(1 | g)", "(x | g)", "(x | g) + (1 | h)"):
        (cost,) = calls(partial(ours, cj.read(frame, f"y ~ x + {terms}")), repeats=1)
        print(f"| `{terms.replace('|', r'\|')}` | {cost} |", flush=True)
