"""Lesson 8 on data that a teacher brings."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from browser_support import PHONE, browser, visit  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

import conjugant as cj
from conjugant.reports.lessons import cross_validation, own_data
from conjugant.reports.lessons.cross_validation import cross_validate, predictives
from conjugant.reports.lessons.scoring import score


def table(rows):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(1, 9, rows), rng.normal(size=rows)
    kind = np.array(["rare", *rng.choice(["a", "b", "c"], rows - 1)])
    y = 2 * x + z + 3 * (kind == "b") + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "kind": kind, "y": y})


@pytest.fixture
def few_repeats(monkeypatch):
    monkeypatch.setattr(cross_validation, "_MOST_REPEATS", 2)


def test_plug_ins_under_cover_with_few_rows_and_all_agree_with_many():
    scores, skipped = cross_validate(cj.read(table(100_000), "y ~ x + z"), 0.1)
    assert (scores.sizes[0], scores.sizes[-1], skipped) == (5, 2000, 0)
    (ml, map_, bayes), errors = scores.coverage[0], scores.errors[0, 1]
    assert max(ml, map_) + 4 * errors.max() < bayes
    assert (np.abs(scores.coverage[-1] - 0.9) < 4 * scores.errors[-1, 1]).all()
    # Five rows give such different fits that their spread, not that of 2,500 rows, sets the error.
    assert errors[0] > np.sqrt(0.25 / cross_validation.MOST_ROWS)


def test_held_out_rows_are_never_trained_on(monkeypatch, few_repeats):
    overlaps = []

    def spy(training, strength, design, *whitening):
        if training.rows < 30:
            overlaps.append(np.intersect1d(training.design[:, 1], design[:, 1]).size)
        return predictives(training, strength, design, *whitening)

    monkeypatch.setattr(cross_validation, "predictives", spy)
    cross_validate(cj.read(table(30), "y ~ x"), 0.1)
    assert overlaps == [0] * 50


def test_ml_is_scored_as_statsmodels_scores_it():
    data = cj.read(table(30), "y ~ x + kind")
    scored = score(predictives(data, 1.0, data.design), data.targets)
    assert scored[0, 0].sum() == pytest.approx(sm.OLS(data.targets, data.design).fit().llf)


@given(st.integers(-6, 6), st.integers(-6, 6), st.floats(-100, 100))
def test_units_change_no_score(input_power, target_power, shift):
    data = cj.read(table(12), "y ~ x + z")
    unit = 10.0**target_power
    design = (data.design + np.array([0, shift, 0])) * [1, 10.0**input_power, 1]
    before, after = (
        score(predictives(each.take(slice(8)), 1.0, each.design[8:]), each.targets[8:])
        for each in (data, cj.Data(design, data.targets * unit))
    )
    assert after[0] + np.log(unit) == pytest.approx(before[0], abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "recoded"),
    [
        ("y ~ x + I(x**2)", "y ~ I(x + 2000) + I((x + 2000)**2)"),
        ("y ~ x + kind", "I(y + 1000) ~ x + kind"),
        ("y ~ x + kind", "I(y + 1000) ~ 0 + kind + x"),
        ("y ~ x * kind", "y ~ I(x + 2000) * backwards"),
        ("y ~ x", "y ~ x + I(2 * x + 1)"),
    ],
)
def test_no_origin_or_coding_changes_a_score(formula, recoded, few_repeats, monkeypatch):
    monkeypatch.setattr(cross_validation, "sizes", lambda _: [10, 24])
    rows = table(30)
    rows["backwards"] = rows.kind.map({"a": "z", "b": "y", "c": "x", "rare": "w"})
    before, after = (cross_validate(cj.read(rows, each), 0.001)[0] for each in (formula, recoded))
    assert after.means == pytest.approx(before.means, rel=1e-6)


@pytest.mark.parametrize("rows", [7, 1999, 2500])
def test_an_intercept_is_found_however_it_is_written(rows):
    for formula, found in {"y ~ x": True, "y ~ 0 + kind": True, "y ~ 0 + x + z": False}.items():
        design = cj.read(table(rows), formula).design
        assert cross_validation.Whitening.of(design).intercept == found


def test_the_prior_is_zellners():
    data = cj.read(table(30), "y ~ x + z + kind")
    zellner = cj.fit(cj.GPrior(g=30 / 10), data).predict(data.design).mean()
    assert predictives(data, 10, data.design).bayes.mean() == pytest.approx(zellner)


def test_the_code_reads_the_file_as_the_teacher_did(tmp_path, monkeypatch, capsys, few_repeats):
    rows = table(12).assign(day=[f"{day:02}/03/2020" for day in range(1, 13)])
    rows["y"] = [f"{value:.3f}".replace(".", ",") for value in rows.y[:-1]] + ["-999"]
    monkeypatch.chdir(tmp_path)
    with pd.ExcelWriter("book.xlsx") as book:
        table(3).to_excel(book, sheet_name="notes")
        rows.to_excel(book, sheet_name="it's here", index=False)
    options = {"sheet": "it's here", "decimal": ",", "date_order": "dmy", "missing": -999}
    data = cj.read(tmp_path / "book.xlsx", "y ~ day", drop_missing=True, **options)
    lesson, names = own_data.lesson(data), {}
    exec(lesson.snippet, names)
    assert np.array_equal(names["data"].design, data.design)
    assert np.array_equal(names["data"].targets, data.targets)
    assert capsys.readouterr().out.strip() == lesson.printed()


@pytest.mark.parametrize(
    ("rows", "formula"),
    [
        (5, "y ~ x"),
        (4, "y ~ 1"),
        (40, "y ~ kind"),
        (40, "y ~ x * kind + z"),
        (40, "y ~ 0 + x"),
        (40, "y ~ x + I(2 * x)"),
        (40, "log(y + 5) ~ log(x)"),
        (40, "I(1e9 + y) ~ I(1.7e9 + x)"),
    ],
)
def test_other_shapes_of_data_are_drawn_and_scored(rows, formula, few_repeats):
    data = cj.read(table(rows), formula)
    with warnings.catch_warnings(action="error"):
        figures = cj.lessons.plot_own_three_ways(data), cj.lessons.plot_own_scores(data)
    for figure in figures:
        assert "Bayes" in figure.get_label()
        assert "nan" not in figure.get_label()
        assert all(axes.lines for axes in figure.axes)


def test_training_sets_without_noise_are_counted_and_left_out(few_repeats):
    data = cj.read(table(40).assign(y=lambda rows: 1.0 * (rows.x > 7)), "y ~ z")
    scores, skipped = cross_validate(data, 0.1)
    assert np.isfinite(scores.means).all()
    assert f"Left out: {skipped} training sets" in cj.lessons.plot_own_scores(data).get_label()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (cj.read(table(4), "y ~ x"), "at least 5 rows, not 4"),
        (cj.read(table(20), "y + z ~ x"), "one target, not 2"),
        (cj.read(table(20).assign(y=1.0), "y ~ x"), "exact"),
        (cj.read(table(20), "I(3 * x) ~ x"), "exact"),
        (cj.Data(np.eye(400), np.arange(400)), "limit of 300"),
        (cj.read(table(20), "y ~ z", row_weights="x"), "row weights"),
        (cj.read(table(20), "y ~ z + (1 | kind)"), "group term"),
        (table(20), "conjugant.read"),
    ],
)
def test_data_that_cannot_teach_are_refused_before_any_work(data, words, tmp_path):
    started = []
    with pytest.raises(cj.InputError, match=words):
        cj.lessons.build(tmp_path / "site", data, started.append)
    assert not started
    assert not (tmp_path / "site").exists()


@pytest.mark.slow
def test_awkward_names_stay_text_on_the_page(tmp_path, visit, monkeypatch, capsys):  # noqa: F811
    target, predictor = "<b id=bold>price</b> $x^$ & {{7*7}} " + "long" * 20, "</script>面積 #1"
    rows = table(3000).rename(columns={"y": target, "x": predictor})
    rows.loc[3, predictor] = np.nan
    rows.to_csv(tmp_path / "flats.csv", index=False)
    data = cj.read(tmp_path / "flats.csv", f"`{target}` ~ `{predictor}`", drop_missing=True)
    with warnings.catch_warnings(action="error"):
        cj.lessons.build(tmp_path / "site", data, only=[8])
    page = tmp_path / "site" / "08-ml-map-bayes.html"
    assert page.stat().st_size < 3e6
    assert str(tmp_path) not in page.read_text(encoding="utf-8")

    tab = visit(page, size=PHONE)
    text = tab.page.inner_text("article")
    assert target in text
    assert "2,999 rows" in text
    assert "uses 2,500 of the rows" in text
    assert tab.page.locator("#bold").count() == 0
    picture = tab.page.locator("#own_three_ways img").first
    before = picture.get_attribute("src")
    tab.page.get_by_label("Training rows n").press("End")
    assert picture.get_attribute("src") != before
    assert predictor in picture.get_attribute("alt")
    picture.evaluate("image => image.decode()")
    assert not tab.overflows()
    tab.assert_clean()

    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore"):  # Matplotlib's font lacks these letters.
        exec(tab.page.locator("pre").first.inner_text(), {})
    printed = capsys.readouterr().out.strip()
    assert printed == tab.page.inner_text("#own_scores .reading") == tab.page.inner_text(".printed")
