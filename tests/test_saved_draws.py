"""Right draws, in the orders, layouts and precisions that other programs leave them in."""

import csv

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import signal, stats

import conjugant as cj
from conjugant.io.draws import load_draws
from conjugant.io.draws.digits import rounding_of

VALUES = np.random.default_rng(0).normal(size=(4, 40, 3, 3))
DAYS = pd.date_range("2020", periods=3)


@given(st.permutations(range(3)), st.permutations(range(3)), st.booleans(), st.booleans())
def test_labels_and_axes_are_put_in_our_order(rows, columns, transposed, renamed):
    labels = [["north", "east", "south"], list(DAYS)]
    theirs = xr.Dataset(
        {"M": (("chain", "draw", "g", "day"), VALUES)}, {"g": labels[0], "day": DAYS}
    )
    theirs = theirs.isel(g=rows, day=columns)
    theirs = theirs.transpose() if transposed else theirs
    theirs = theirs.rename(g="a", day="b") if renamed else theirs
    found = load_draws(theirs, {"M": (3, 3)}, labels={"M": labels}, dims={"M": ("g", "day")})
    assert_array_equal(found.values["M"], VALUES)


def test_axes_with_the_same_labels_are_told_apart_by_name():
    with pm.Model(coords={"from": ["b", "a"], "to": ["b", "a"]}) as model:
        pm.Normal("M", means := np.array([[0.0, 1], [2, 3]]), dims=("from", "to"))
    values = stats.norm(means).rvs((4, 500, 2, 2), random_state=0)
    theirs = xr.Dataset({"M": (("chain", "draw", "from", "to"), values)}, {"from": ["b", "a"]})
    theirs = theirs.sortby("from").transpose()
    assert cj.verify(model, {"M": stats.norm(means)}, against=theirs, seed=1).verdict == "agree"


def test_numbers_that_may_be_labels_or_positions():
    def loaded(dim):
        theirs = xr.Dataset({"x": (("chain", "draw", dim), VALUES[..., 0])}, {dim: [0, 1, 2]})
        return load_draws(theirs, {"x": (3,)}, labels={"x": [[2, 0, 1]]}, dims={"x": ["g"]}).values

    assert_array_equal(loaded("g")["x"], VALUES[..., [2, 0, 1], 0])
    assert_array_equal(loaded("x_dim_0")["x"], VALUES[..., 0])
    with pytest.raises(cj.InputError, match="numbers as labels in another order"):
        loaded("other")


@pytest.mark.parametrize("options", [{}, {"num_samples": 160}, {"keep_dataset": True}])
def test_extracted_draws_are_chains_again(options):
    tree = az.from_dict({"posterior": {"M": VALUES}})
    assert_array_equal(load_draws(az.extract(tree, **options), {"M": (3, 3)}).values["M"], VALUES)


def test_an_extracted_subset_has_no_holes():
    subset = az.extract(az.from_dict({"posterior": {"M": VALUES}}), num_samples=51)
    found = load_draws(subset, {"M": (3, 3)}).values["M"]
    assert_array_equal(found[0], VALUES[np.isin(VALUES[..., 0, 0], subset)])


@pytest.mark.parametrize("memory", [0.5, 0.97])
def test_emcees_layouts_are_read_as_its_walkers(memory):
    noise = np.random.default_rng(0).normal(size=(600, 32, 2))
    steps = signal.lfilter([1], [1, -memory], noise, axis=0)
    walkers = steps.swapaxes(0, 1)
    flags = np.arange(600 * 32).reshape(600, 32) == 33
    for layout in (steps, steps.reshape(-1, 2)):
        found = load_draws(
            {"w": layout, "diverging": flags.reshape(layout.shape[:-1])}, {"w": (2,)}
        )
        assert_array_equal(found.values["w"], walkers)
        assert_array_equal(found.stats["diverging"], flags.T)
    for layout in (walkers, walkers.reshape(-1, 30, 2), walkers.reshape(1, -1, 2)):
        assert_array_equal(load_draws({"w": layout}, {"w": (2,)}).values["w"], layout)


def table(entry="M[{},{}]", **columns):
    entries = {entry.format(i + 1, j + 1): VALUES[..., i, j].ravel() for j, i in np.ndindex(3, 3)}
    return pd.DataFrame(columns | entries)


CHAIN, DRAW = np.repeat([1, 2, 3, 4], 40), np.tile(np.arange(40) + 1, 4)
TABLES = {
    "pandas.parquet": lambda path: table(chain=CHAIN).to_parquet(path),
    "brms.csv": lambda path: table(lp__=0.0, **{".chain": CHAIN, ".iteration": DRAW}).to_csv(
        path, quoting=csv.QUOTE_NONNUMERIC
    ),
    "cmdstanpy.csv": lambda path: table(lp__=0.0, energy__=np.inf, chain__=CHAIN).to_csv(path),
    "stacked.csv": lambda path: table("M.{}.{}", lp__=0.0, draw=DRAW).to_csv(path, index=False),
    "turing.csv": lambda path: table("M[{}, {}]", iteration=DRAW, chain=CHAIN).to_csv(path),
    "shuffled.csv": lambda path: table(chain=CHAIN, draw=DRAW)[::-1].to_csv(path),
    "equal weights.csv": lambda path: table(chain=CHAIN, **{".log_weight": -1.0}).to_csv(path),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(name, tmp_path):
    TABLES[name](tmp_path / name)
    assert_array_equal(load_draws(tmp_path / name, {"M": (3, 3)}).values["M"], VALUES)


@pytest.mark.parametrize("flag", ["numerical_error", "divergent__"])
def test_a_tables_divergences_are_counted(flag, tmp_path):
    table(chain=CHAIN, **{flag: DRAW == 7}).to_csv(tmp_path / "draws.csv")
    assert load_draws(tmp_path / "draws.csv", {"M": (3, 3)}).divergences == 4


def test_weighted_draws_and_long_tables_are_refused():
    with pytest.raises(cj.InputError, match=r"weighted by \.log_weight"):
        load_draws(table(**{".log_weight": -DRAW / 10}), {"M": (3, 3)})
    long = az.from_dict({"posterior": {"M": VALUES}})["posterior"].to_dataset().to_dataframe()
    with pytest.raises(cj.InputError, match="give each draw one row"):
        load_draws(long, {"M": (3, 3)})


def written(values, form="%.6g"):
    return np.char.mod(form, values).astype(float)


@given(st.integers(2, 10), st.integers(-30, 30))
def test_the_digits_of_written_draws_are_found(digits, power):
    values = VALUES * 10.0**power
    words, steps = rounding_of(rounded := written(values, f"%.{digits}g"))
    assert words == f"{digits} significant digits"
    assert (np.abs(rounded - values) <= 0.5001 * steps).all()
    assert rounding_of(values) is None


def test_other_roundings_are_found():
    assert rounding_of(VALUES.round(3))[0] == "multiples of 0.001"
    assert rounding_of(VALUES.astype(np.float32).astype(float))[0] == "single precision"


@pytest.mark.parametrize(("shift", "verdict"), [(0, "inconclusive"), (0.5, "disagree")])
def test_rounding_excuses_only_what_it_can_explain(shift, verdict):
    year = np.arange(1977.0, 2010)
    frame = {"year": year, "t": (year - 1990) ** 2 + np.random.default_rng(0).normal(size=33)}
    data = cj.read(frame, "t ~ polynomial(year, 2)")
    exact = cj.fit(cj.Reference(), data).posterior.rvs(4000, np.random.default_rng(0))
    sigma = (exact["noise_precision"] + shift * exact["noise_precision"].std()) ** -0.5
    theirs = {"w": written(exact["w"]), "sigma": written(sigma)}
    names = {"noise_precision": "sigma^-2"}
    result = cj.compare(cj.Reference(), data, against=theirs, names=names, seed=1)
    assert result.verdict == verdict
    assert ("noise_precision lie" if shift else "6 significant digits") in result.diagnosis
