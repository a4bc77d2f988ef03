import io
import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from reading_support import contents, read, refusal

import conjugant as cj

COLUMNS = {
    "x": [0.1, 1.125, 3.0],
    "g": ["b", "a", "b"],
    "day": [date(1970, 1, 2), date(1970, 2, 1), date(1971, 1, 1)],
    "on": [True, False, True],
    "y": [1, 2, 4],
}
ROWS = [list(COLUMNS), *map(list, zip(*COLUMNS.values(), strict=True))]
EXPECTED = (
    ("Intercept", "x", "g[T.b]", "day", "on"),
    [[1, 0.1, 1, 1, 1], [1, 1.125, 0, 31, 0], [1, 3, 1, 365, 1]],
    [1, 2, 4],
)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SOURCES = {
    "dict": lambda: COLUMNS,
    "records": lambda: pd.DataFrame(COLUMNS).to_dict("records"),
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[7, 7, 2]),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas categorical": lambda: pd.DataFrame(COLUMNS).astype({"g": "category"}),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars lazy": lambda: pl.LazyFrame(COLUMNS).cast({"g": pl.Enum(["a", "b"])}),
    "polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"g": pl.Categorical}),
    "arrow": lambda: pa.table(COLUMNS),
    "xarray": lambda: xr.Dataset({name: ("row", cells) for name, cells in COLUMNS.items()}),
    "parquet": lambda: io.BytesIO(pd.DataFrame(COLUMNS, index=[9, 3, 4]).to_parquet()),
    "xlsx": lambda: io.BytesIO(workbook(data=ROWS)),
    "xlsx with notes, a title and gaps": lambda: io.BytesIO(
        workbook(notes=[["Read me"]], data=[["Title"], [], *([None, *row] for row in ROWS), []])
    ),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_data(kind):
    data = cj.read(SOURCES[kind](), "y ~ .")
    assert contents(data) == EXPECTED
    assert data.coding.design(SOURCES[kind]()).tolist() == EXPECTED[1]


def test_a_parquet_path_and_a_damaged_one(tmp_path):
    path = tmp_path / "data.parquet"
    pl.DataFrame(COLUMNS).write_parquet(path)
    assert contents(cj.read(path, "y ~ .")) == EXPECTED
    path.write_bytes(path.read_bytes()[:-20])
    assert "damaged" in refusal(path)


def test_a_frame_is_left_alone_and_not_shared():
    frame = pd.DataFrame({"x": [1.0, 2.0], "y": [3.0, 5.0]})
    data = cj.read(frame, "y ~ 0 + x")
    frame.iloc[0] = 0.0
    assert (data.design[0, 0], data.targets[0], data.predictor[1][0]) == (1, 3, 1)


def test_a_named_index_is_a_column_on_request():
    frame = pd.DataFrame(COLUMNS).set_index("x")
    assert cj.read(frame, "y ~ x").predictor[1].tolist() == COLUMNS["x"]
    assert "x" not in cj.read(frame, "y ~ .").names


def test_a_frames_categories_keep_their_baseline_and_lose_unused_levels():
    frame = {"x": pd.Categorical(["lo", "hi"], ["none", "lo", "hi"]), "y": [1, 2]}
    assert cj.read(frame, "y ~ x").names == ("Intercept", "x[T.hi]")
    bins = {"x": pd.cut([1, 3], [0, 2, 4]), "y": [1, 2]}
    assert cj.read(bins, "y ~ x").names[1] == "x[T.(2, 4]]"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([Decimal("0.1"), Decimal("1.125")], [0.1, 1.125]),
        ([1.125, "2"], [1.125, 2]),
        ([date(1970, 1, 2), datetime(1970, 1, 2, 12)], [1, 1.5]),
        (pd.to_datetime(["1970-01-02 02:00+02:00", "1970-01-02 14:00+02:00"]), [1, 1.5]),
        (pd.period_range("1970-01", periods=2, freq="M"), [0, 31]),
        ([timedelta(days=2), pd.Timedelta(hours=12)], [2, 0.5]),
        (pd.to_timedelta(["12h", "2D"]), [0.5, 2]),
        (np.array([100, 2**62]), [100, 2.0**62]),
    ],
)
def test_typed_values(cells, expected):
    data = cj.read({"x": cells, "y": [1, 2]}, "y ~ x + I(x**2)")
    assert data.design[:, 1:].tolist() == [[value, value**2] for value in expected]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (pd.DataFrame({"x": [1, "ten"], "y": 1}, index=["a", "b"]), "'ten' in row at index b"),
        (pl.DataFrame({"x": [1.0, None], "y": [1, 2]}), "missing in row at index 1"),
        ({"x": np.ma.array([1.0, 2.0], mask=[0, 1]), "y": [1, 2]}, "missing"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "repeated"),
        ({"x": [datetime(2020, 1, 1), 43000], "y": [1, 2]}, "in row at index"),
        (workbook(a=[["x", "y"], [timedelta(hours=30), 1], [2, 3]]), "in row 2"),
        (workbook(a=[["", "x", "y"], ["a", 11, 52], ["b", 25, 15], ["Total", 36, 67]]), "sums up"),
        ({"x": pd.Categorical(["a", "", "b"]), "y": [1, 2, 3]}, "missing in row at index 1"),
        ({"x": [1, 2], "y": [1]}, "do not make a table"),
        ({"x": [[1], [2]], "y": [1, 2]}, "not numbers, dates or text"),
        ({"x": [1j, 2j], "y": [1, 2]}, "'1j'"),
        (np.eye(2), "conjugant.Data"),
        (b"PK\x03\x04 cut short", "cannot be opened"),
    ],
)
def test_unusable_sources_are_refused(source, words):
    assert words in refusal(source)


def test_long_ids_stay_apart_as_categories():
    frame = {"x": [2**60, 2**60 + 1], "y": [1, 2]}
    data = cj.read(frame, "y ~ C(x)")
    assert data.names[1] == f"C(x)[T.{2**60 + 1}]"
    assert data.coding.design(frame).tolist() == [[1, 0], [1, 1]]


def test_workbook_rows_are_those_on_screen():
    assert "'ten' in row 5" in refusal(workbook(a=[[], ["x", "y"], [1, 2], [], ["ten", 3]]))


def test_true_numbers_in_a_workbook_ignore_the_decimal_option():
    book = workbook(a=[["x", "y"], [1.125, 1], ["1.125", 2], ["2,5", 3]])
    assert read(book, decimal=",").design[:, 1].tolist() == [1.125, 1125, 2.5]


def test_rival_sheets_need_the_option():
    book = workbook(a=[["x", "y"], [1, 2]], b=[["x", "y"], [3, 4]])
    assert "sheet= / --sheet" in refusal(book)
    assert read(book, sheet="b").targets == [4]
    assert "no sheet 'c'" in refusal(book, sheet="c")


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 8, name="t"), pd.Index([9, 3, 4], name="t")])
def test_parquet_and_arrow_give_what_their_frame_gives(index):
    months = pd.period_range("2020-01", periods=3, freq="M")
    columns = {"month": months, "size": pd.Categorical([4, 6, 4]), "y": [1, 2, 4]}
    frame = pd.DataFrame(columns, index)
    for formula in ("y ~ .", "y ~ t"):
        expected = cj.read(frame, formula)
        for data in (read(frame.to_parquet(), formula), cj.read(pa.table(frame), formula)):
            assert contents(data) == contents(expected)
            assert list(data.row_numbers) == list(index)


@pytest.mark.parametrize(
    "x", [pd.cut([1, 20, 4], [0, 10, 99]), pd.Categorical(pd.period_range("2020", periods=3))]
)
def test_arrow_keeps_categories_of_intervals_and_periods(x):
    frame = pd.DataFrame({"x": x, "y": [1, 2, 4]})
    assert contents(cj.read(pa.table(frame), "y ~ x")) == contents(cj.read(frame, "y ~ x"))


def test_periods_are_dates_in_a_process_that_did_not_write_them(tmp_path):
    months = pd.period_range("1970-01", periods=2, freq="M")
    pd.DataFrame({"x": months, "y": [1, 2]}).to_parquet(tmp_path / "data")
    code = "import conjugant as cj; assert cj.read('data', 'y ~ x').design[1, 1] == 31"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("version", [114, 118])
def test_stata(version):
    frame, file = pd.DataFrame(COLUMNS).astype({"g": "category", "day": "M8[s]"}), io.BytesIO()
    frame.to_stata(file, write_index=False, version=version, convert_dates={"day": "td"})
    assert contents(read(file.getvalue(), "y ~ .")) == EXPECTED
