import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_support import refusal

import conjugant as cj


def frame(rows):
    return pd.DataFrame(rows, columns=["x", "y"])


@given(st.integers(0, 2**32), st.sampled_from([6, 40, 3000]), st.floats(0, 1), st.integers(0, 2))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_a_rounded_row_of_sums_is_found_anywhere(seed, count, place, digits):
    rows, at = np.random.default_rng(seed).uniform(0, 1000, (count, 2)), round(place * count)
    summed = np.insert(rows, at, rows.sum(axis=0), axis=0).round(digits)
    assert f"row at index {at} sums up" in refusal(frame(summed))
    assert cj.read(frame(rows.round(digits)), "y ~ x").rows == count


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2], [2, 3], [4, 5]],
        [[10, 12], [20, 25], [30, 31], [40, 47]],
        [[1, 9], [2, 7], [3, 8], [4, 4], [5, 3]],
        [[23, 71], [58, 16]],
        [[1.5, 3.1], [2.7, 4.9], [3.2, 7.4]],
    ],
)
def test_the_sums_of_a_few_rows_are_found_anywhere(rows):
    for at in range(len(rows) + 1):
        summed = frame(np.insert(rows, at, np.sum(rows, axis=0), axis=0).round(1))
        assert f"row at index {at} sums up" in refusal(summed)
        assert cj.read(summed, "y ~ x", keep_sums=True).rows == len(rows) + 1


def test_columns_outside_the_formula_settle_a_doubtful_sum():
    table = pd.DataFrame({"y": [3, 5, 8], "u": [214, 87, 301], "v": [66, 423, 489]})
    assert "index 2 sums up" in refusal(table, "y ~ 1")
    assert cj.read(table.assign(u=[214, 87, 150], v=["a", "b", "c"]), "y ~ 1").rows == 3


@pytest.mark.parametrize("count", [3, 4, 5, 6])
@pytest.mark.parametrize("top", [10, 100])
def test_few_honest_short_tables_are_refused(count, top):
    tables = np.random.default_rng(count).integers(1, top, (3000, count, 2))
    suspects = tables[(2 * tables == tables.sum(axis=1, keepdims=True)).any(axis=(1, 2))]
    refused = 0
    for rows in suspects[:150]:
        try:
            cj.read(frame(rows), "y ~ x")
        except cj.InputError:
            refused += 1
    assert refused / min(len(suspects), 150) * len(suspects) <= 0.003 * len(tables)


@pytest.mark.parametrize("size", [2, 7])
@pytest.mark.parametrize("grand", [False, True])
def test_subtotals(size, grand):
    groups = np.random.default_rng(0).integers(10, 500, (4, size, 2))
    rows = [row for group in groups for row in (*group, group.sum(axis=0))]
    assert "sums up" in refusal(frame(rows + [groups.sum(axis=(0, 1))] * grand))


def test_a_total_beside_a_rate_and_over_gaps():
    rows = [[0.31, 1204], [0.27, np.nan], [0.45, 873], [0.12, 2310], [0.52, 655], [0.33, 5042]]
    assert "index 5 sums up" in refusal(frame(rows), drop_missing=True)


@pytest.mark.parametrize(
    "x",
    [
        np.linspace(0, 1, 4),
        np.linspace(-1, 1, 11),
        2.0 ** np.arange(24),
        [0, 5, 10, 15, 30, 60],
        [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987],
        [100, 200, 100, 200, 150],
        np.sin(np.arange(36) * np.pi / 6),
    ],
)
def test_designs_that_add_up_by_nature_are_kept(x):
    noise = np.random.default_rng(0).normal(size=len(x))
    for y in (noise, np.multiply(x, 3)):
        assert cj.read({"x": x, "y": y}, "y ~ x").rows == len(x)


def test_public_data_sets_are_kept(shared_data):
    for path in sorted(shared_data.glob("*/*.csv")):
        table = pd.read_csv(path).select_dtypes("number").dropna()
        assert cj.read(table, f"`{table.columns[0]}` ~ 1" + " + ." * (table.shape[1] > 1)).rows
