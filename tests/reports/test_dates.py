import warnings

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from report_support import pictures

import conjugant as cj
from conjugant.reports.dates import date_axis
from conjugant.reports.report import report_page

DAYS = pd.date_range("2021-03-02", periods=60)
DATA = cj.read({"when": DAYS, "t": np.random.default_rng(0).normal(size=60)}, "t ~ when")


@given(st.floats(-100_000, 100_000), st.floats(-4, 5), st.sampled_from([3, 4]))
def test_each_tick_names_its_own_moment(low, log_span, most):
    high = low + 10**log_span
    with warnings.catch_warnings(action="error"):
        label, ticks = date_axis("when", (low, high), most)
    assert 2 <= len(set(ticks.values())) == len(ticks) <= most
    for day, text in ticks.items():
        assert low <= day <= high
        assert text in str(np.datetime64(round(day * 86_400), "s")).replace("T", " ")
    first = np.datetime64(round(min(ticks) * 86_400), "s")
    assert str(first).startswith(label.removeprefix("when").strip(" ()"))


def test_dates_past_the_calendar_stay_numbers_and_say_so():
    assert date_axis("when", (0, 4e6), 4) == ("when (days since 1970)", None)


def test_a_report_shows_dates_as_dates(tmp_path):
    cj.compare(cj.Reference(), DATA, draws=500, seed=0).save(tmp_path)
    result = cj.load(tmp_path)
    assert "noisy t at when = 2021-03-31" in set(result.table["quantity"])  # Halfway.
    (figure,) = (svg for alt, svg in pictures(report_page(result)).items() if "predictive" in alt)
    assert ">2021-0" in figure


def test_a_lesson_shows_dates_as_dates():
    axes = cj.lessons.plot_own_three_ways(DATA).axes[0]
    assert all(tick.get_text().startswith("2021-0") for tick in axes.get_xticklabels())
