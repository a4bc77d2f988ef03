import csv
from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reading_support import column, read, refusal

import conjugant as cj


def values(*cells, separator=",", **options):
    return read(column(*cells, separator=separator), **options).design[:, 1].tolist()


DIGITS = st.integers(1000, 10**24)
DECIMALS = st.builds(
    "{}.{}{}".format, DIGITS | st.integers(-9, 9), DIGITS, st.sampled_from(["", "e-70"])
)


@given(st.lists(DECIMALS, min_size=1, max_size=8))
@example(["9007199254740993.0000001", "2.2250738585072011e-308", "0.1000000000000000055511"])
def test_numbers_are_the_nearest_double_under_either_mark(texts):
    nearest = [float(text) for text in texts]
    assert values(*texts) == nearest
    assert values(*(text.replace(".", ",") for text in texts), separator=";") == nearest


def test_nist_files_are_read_exactly(shared_data):
    for path in sorted((shared_data / "nist").glob("*.csv")):
        header, *rows = csv.reader(path.read_text().splitlines())
        data = cj.read(path, f"{header[0]} ~ 0 + .")
        exact = [[float(cell) for cell in row] for row in rows]
        assert np.column_stack([data.targets, data.design]).tolist() == exact


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "2.500"], {}, [1.234, 2.5]),
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["0,123", "7"], {}, [0.123, 7]),
        (["1,234", "1,234.5"], {}, [1234, 1234.5]),
        (["1.234", "1.234,5"], {}, [1234, 1234.5]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1\u00a0234,5", "\u22122"], {}, [1234.5, -2]),
        (["1,234", "12"], {"decimal": "."}, [1234, 12]),
        (["1,234", "12"], {"decimal": ","}, [1.234, 12]),
        (["1.234", "12"], {"decimal": ","}, [1234, 12]),
        (["+1", " 2 ", "1E3", ".5"], {}, [1, 2, 1000, 0.5]),
        (["TRUE", "false"], {}, [1, 0]),
        (["$12", "$1,300", "-$4"], {}, [12, 1300, -4]),
        (["R$ 12", "R$ 14,5"], {}, [12, 14.5]),
        (["1.200,50\u00a0€", "-3,25\u00a0€"], {}, [1200.5, -3.25]),
        (["5%", "-", "7.5 %"], {"drop_missing": True}, [5, 7.5]),
        (["1", ".", "?", "-", "2"], {"drop_missing": True}, [1, 2]),
        (["1", "-999.0", "n.d.", "2"], {"drop_missing": True, "missing": [-999, "n.d."]}, [1, 2]),
    ],
)
def test_ways_to_write_numbers(cells, options, expected):
    assert values(*cells, **options) == expected


@pytest.mark.parametrize(
    "text",
    [
        column("12", "1,234"),
        column("2.5", "1,234"),
        column("2,5", "1.234", separator=";"),
        column("12", "1.234", separator=";"),
        "x;y\n12;0,5\n1.234;2,5\n",
    ],
)
def test_an_ambiguous_number_names_the_column_and_the_option(text):
    message = refusal(text)
    assert all(words in message for words in ("'x'", "row 3", "decimal= / --decimal"))


def test_other_columns_settle_the_decimal_mark():
    assert read("x;y\n1,234;2,5\n").design[0, 1] == read("x;y\n1.234;2.5\n").design[0, 1] == 1.234


def test_a_mark_that_first_appears_far_down_is_still_judged():
    assert "row 2002" in refusal(column(*["1"] * 2000, "1.234", separator=";"))
    assert values(*["1"] * 2000, "1,5", separator=";")[-1] == 1.5


@pytest.mark.parametrize("stray", ["ten", "1,5", "12 kg", "#DIV/0!", "inf", "1e999", "0x1F", "$3"])
def test_one_stray_value_is_named_with_its_row(stray):
    assert f"{stray!r} in row 5" in refusal(column("2.5", "2.5", "3.5", stray), drop_missing=True)


@pytest.mark.parametrize(
    "cells",
    [
        ["<LOD", "<LOD", "<LOD", "0.5"],
        ["12 kg", "13.5 kg"],
        ["$12", "€13", "£4"],
        ["($5)", "$12", "($7)"],
        ["1.2K", "3.4M", "560K", "1.1B"],
        ["12 kg", "900 g", "3 lb"],
        ["1h 30m", "45m", "2h 5m"],
        ["USD 12", "EUR 14"],
        ["CAD 12", "Rs. 1400"],
        ["about 5 kg", "approx. 70 g"],
        ["np.float64(1.5)", "np.float64(2.5)"],
        ["1.2 ± 0.1", "2.3 ± 0.2"],
        ["Monday, January 6, 2020", "Friday, January 10, 2020"],
        ["5. Januar 2020", "7. März 2020"],
        ["05jan2020", "07feb2020"],
        ["01/2020", "02/2020"],
        ["Jan-20", "Feb-20"],
        ["10:30", "11:45"],
        ["Nord", "Nord", "nord"],
        ["2020-13-45", "2020-14-45"],
    ],
)
def test_doubtful_text_is_a_category_only_on_request(cells):
    assert "C(x)" in refusal(column(*cells))
    assert read(column(*cells), "y ~ C(x)").weights == len(set(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd"],
        ["18-24", "25-34"],
        ["0.5-1.5", "1.5-2.5"],
        ["A1", "A2"],
        ["18-64", "65+", "<18"],
        ["1 - poor", "3 - good"],
        ["1a", "1b", "2a", "2b"],
        ["2001-02", "2002-03"],
        ["1999/00", "2013/14"],
        ["2001/2", "2002/3"],
        ["Site 12", "Site 7"],
        ["+", "-"],
        ["May", "June"],
        ["Q1 2020", "Q2 2020"],
    ],
)
def test_labels_with_digits_or_months_are_categories(cells):
    assert read(column(*cells)).names[-1] == f"x[T.{max(cells)}]"


def test_seasons_with_a_gap_are_no_months():
    data = read(column("2001-02", "-", "2002-03"), drop_missing=True)
    assert (data.rows, data.names[1]) == (2, "x[T.2002-03]")


def test_a_spreadsheets_error_is_no_category():
    assert "'#REF!' in row 4" in refusal(column("a", "b", "#REF!"))


def test_declared_categories_keep_distinct_codes_apart():
    assert read(column("10", "4", "6"), "y ~ C(x)").names[1:] == ("C(x)[T.6]", "C(x)[T.10]")
    assert read(column("1.1", "1.10"), "y ~ C(x)").names[1] == "C(x)[T.1.10]"
    assert read(column("EU", "NA"), "y ~ C(x, levels=['EU', 'NA'])").design[:, 1].tolist() == [0, 1]


def test_missing_values_are_refused_with_their_rows_or_counted():
    text = "x,g,y,unused\n1,a,2,\n,a,3,z\n3,b,4,z\n4,NA,5,z\n5,c,nan,z\n"
    message = refusal(text, "y ~ x + g")
    assert "rows 3, 5, 6" in message
    assert "drop_missing=True / --drop-missing" in message
    data = read(text, "y ~ x + g", drop_missing=True)
    assert (data.origin.dropped_rows, data.targets.tolist()) == (3, [2, 4])
    assert data.names == ("Intercept", "x", "g[T.b]")
    assert "in row 4" in refusal(text, "y ~ log(3 - x) + g", drop_missing=True)


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]
)
@settings(max_examples=8)
@given(st.lists(st.dates(date(1900, 1, 1), date(2200, 1, 1)), max_size=4))
def test_dates_are_days_since_1970(layout, dates):
    dates = [*dates, date(2020, 1, 31)]
    expected = [(day - date(1970, 1, 1)).days for day in dates]
    assert values(*(day.strftime(layout) for day in dates)) == expected


@pytest.mark.parametrize(
    "text",
    ["2020-01-31T18:00:00", "2020-01-31 20:00+02:00", "1/31/2020 6:00 PM", "31.01.2020 18:00"],
)
def test_times_are_fractions_of_a_day_in_utc(text):
    assert values(text) == [datetime(2020, 1, 31, 18, tzinfo=UTC).timestamp() / 86400]


def test_ambiguous_dates_need_the_option():
    for cells in (["01/01/2020", "03/04/2020"], ["1/31/50"]):
        assert f"{cells[-1]!r} in row {len(cells) + 1}" in refusal(column(*cells))
        assert "date_order= / --date-order" in refusal(column(*cells))
    assert values("03/04/2020", date_order="dmy") == values("2020-04-03")
    assert values("03/04/20", date_order="mdy") == values("2020-03-04")
    assert "row 4" in refusal(column("31/01/2020", "30/01/2020", "01/29/2020"))
    assert "row 3" in refusal(column("2020-02-28", "2020-02-30"))


@pytest.mark.parametrize(
    "cells",
    [
        [41, -999, 18, -999, 23],
        [41_000, -999, 18_000, -999, 93_000],
        [1, 2, 99, 1, 99],
        [-5, -99.9, 12, -99.9, 3],
        [5, -999, 999, 7, 999, -999, 6],
        [5, -999, 7, -999, -9999, 6],
        [5, -32768, 7, -32768, 6],
    ],
)
def test_a_repeated_code_far_from_the_rest_names_the_option(cells):
    assert "missing= / --missing" in refusal(column(*cells), drop_missing=True)
    assert values(*cells, missing="") == values(*cells, missing=[]) == cells


@pytest.mark.parametrize(
    "cells",
    [[0, 0, 510, 520, 515], [1, 10, 100, 1000, 1000], [99, 99, 60, 85, 20], [-1, -1, 0, 1, 4]],
)
def test_honest_repeated_extremes_are_kept(cells):
    assert values(*cells) == cells


def test_a_code_is_missing_in_a_frame_too():
    frame = {"x": np.float32([1, -99.9, 2, 4]), "g": ["a", "b", "none", "b"], "y": [1, 2, 3, 5]}
    data = cj.read(frame, "y ~ x + g", missing=[-99.9, "none"], drop_missing=True)
    assert data.targets.tolist() == [1, 5]
