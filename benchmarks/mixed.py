"""Mixed models by REML against statsmodels, and a million rows."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from fit_command import fit_command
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
    level, slope, crossed = rng.normal(size=(3, max(groups, 100)))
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
    for count, groups, target in ((200, 20, None), (20_000, 500, 10)):
        frame = table(count, groups)
        for columns in ("1", "x"):
            works = partial(from_table, frame, columns), partial(theirs, frame, columns)
            # Its search stops sooner, and its sds allow for the variances, which shows on few rows.
            np.testing.assert_allclose(works[0](), works[1](), rtol=1e-3 if target else 0.05)
            work = (
                rf"`y ~ x + ({columns} \| g)` from a data frame, {count:,} rows in {groups} groups"
            )
            yield Row(work, "statsmodels `MixedLM`", *calls(*works, repeats=3), target)
        script = (
            "from statsmodels.formula.api import mixedlm\n"
            "print(mixedlm('y ~ x', frame, groups='g', re_formula='x').fit().summary())"
        )
        yield fit_command(frame, ["y ~ x + (x | g)", "--variant", "mixed"], "statsmodels", script)
    frames = table(1_000_000, 10_000), table(100_000, 1_000)
    for terms in ("(1 | g)", "(x | g)", "(x | g) + (1 | h)"):
        works = (partial(ours, cj.read(frame, f"y ~ x + {terms}")) for frame in frames)
        large, small = calls(*works, repeats=1)
        assert large.memory < 1e9, "A dense design would take 80 GB, and the fit needs none."
        work = f"`{terms}`, a million rows in 10,000 groups".replace("|", r"\|")
        yield Row(work, "Ten times its time on a tenth of both", large, small.per(1 / 10))


if __name__ == "__main__":
    show(rows())
