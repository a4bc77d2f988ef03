import csv
import io
import re

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import conjugant as cj
from conjugant.reports.tables import Table, prediction_table, table
from conjugant.reports.text import figure, measured, printable

NAMES = ["=SUM(A1)", "<b>x</b> | *y* _z_", "$5 & 10% [a](b) `c` \\d", "@a\x1b[31m\nb", "-1", "a_b"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    return cj.Data(rng.normal(size=(30, len(NAMES))), rng.normal(size=30), NAMES)


@pytest.fixture(scope="module")
def fit(data):
    return cj.fit(cj.Reference(), data)


def test_coefficients_and_predictions_match_least_squares(fit, data):
    ols = sm.OLS(data.targets, data.design).fit()
    rows = np.array([row[1:] for row in table(fit, 0.9).rows])
    np.testing.assert_allclose(rows[:, [0, 2, 3]], np.c_[ols.params, ols.conf_int(0.1)])
    rows = np.array(prediction_table(fit, data.design[:3]).rows)
    np.testing.assert_allclose(rows[:, 3:], ols.get_prediction(data.design[:3]).conf_int(obs=True))


def test_csv_keeps_every_digit_and_starts_no_formula(fit):
    rows = list(csv.DictReader(io.StringIO(table(fit).to_csv())))
    assert [float(row["mean"]) for row in rows] == fit.mean.tolist()
    assert [row["name"][:2] for row in rows] == ["'=", "<b", "$5", "'@", "'-", "a_"]


@given(st.text("ab _*`[]()<>|\\&#!~$;\n", min_size=1).filter(lambda text: text == text.strip()))
def test_markdown_shows_any_name_as_it_is(name):
    source = Table(("name", "mean"), [(name, 1.0)], 1).to_markdown()
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    _, _, cell, _ = (token for token in parser.parse(source) if token.type == "inline")
    assert [(child.type, child.content) for child in cell.children] == [("text", printable(name))]


def test_latex_leaves_no_special_character_of_a_name_active(fit):
    lines = table(fit).to_latex().splitlines()[4:-2]
    assert len(lines) == len(NAMES)
    for line in lines:
        name, *numbers = line.split(" & ")
        assert len(numbers) == 4
        assert not re.search(r"[\\$&%#_^~<>|\[\]]", re.sub(r"\\text\w+|\\[$&%#_]|{[][]}", "", name))


def test_a_moment_that_does_not_exist_is_no_number():
    data = cj.Data([[1, 0], [1, 1], [1, 2]], [0.0, 2.0, 1.0])
    first = table(cj.fit(cj.Reference(), data)).records()[0]
    assert first["sd"] in (None, np.inf)
    assert first["lower"] < first["upper"]


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (-41.43044, 0.12, "-41.43"),
        (1.234567e-18, 2e-21, "1.2346e-18"),
        (1700000000.1234, 0.5, "1700000000.12"),
        (3.2e12, 4e11, "3.20e12"),
        (None, None, "–"),
    ],
)
def test_a_value_is_shown_down_to_its_error(value, error, shown):
    assert measured(value, error) == shown


@given(st.floats(-1e300, 1e300), st.integers(1, 15))
def test_a_figure_reads_back_to_its_digits(value, digits):
    assert float(figure(value, digits)) == pytest.approx(value, rel=10.0 ** (1 - digits), abs=0)
