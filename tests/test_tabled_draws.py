import numpy as np
import pandas as pd
import polars as pl
import pytest

from conjugant.core.errors import InputError
from conjugant.io.draws import load_draws

VALUES = np.random.default_rng(0).uniform(1, 2, size=(2, 30, 3))
FRAME = pd.DataFrame(VALUES.reshape(-1, 3), columns=["w[0]", "w[1]", "sigma"]).assign(
    chain=np.repeat([1, 2], 30), draw=np.tile(np.arange(30), 2)
)


def saved(folder, frame, name="draws.csv", **options):
    frame.to_csv(folder / name, **options)
    return folder / name


SOURCES = {
    "frame": lambda _: FRAME,
    "polars": lambda _: pl.from_pandas(FRAME),
    "indexed": lambda _: FRAME.set_index(["chain", "draw"]),
    "interleaved": lambda _: FRAME.sort_values("draw", kind="stable")[FRAME.columns[::-1]],
    "words": lambda _: FRAME.assign(chain=np.repeat(["a", "b"], 30), note="checked"),
    "csv": lambda folder: saved(folder, FRAME),
    "decimal commas": lambda folder: saved(folder, FRAME, sep=";", decimal=",", index=False),
    "a file a chain": lambda folder: [
        saved(folder, part.drop(columns="chain"), f"{chain}.csv")
        for chain, part in FRAME.groupby("chain")
    ],
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_layout_gives_the_same_chains(source, tmp_path):
    found = load_draws(SOURCES[source](tmp_path), {"w": (2,), "tau": ()}, {"tau": "sigma^-2"})
    np.testing.assert_array_equal(found.values["w"], VALUES[..., :2])
    np.testing.assert_array_equal(found.values["tau"], VALUES[..., 2] ** -2)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (FRAME[1:], r"different numbers of draws \(29, 30\)"),
        (FRAME.assign(sigma=["oops", *FRAME["sigma"][1:]]), "'oops'"),
        (FRAME.assign(chain=[np.nan, *FRAME["chain"][1:]]), "chain is missing"),
        (FRAME[["chain", "draw"]], "no named column"),
    ],
)
def test_a_broken_table_is_named(frame, words):
    with pytest.raises(InputError, match=words):
        load_draws(frame, {"w": (2,)})
