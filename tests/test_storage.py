import json
import shutil
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from report_support import FORMAT_1, bare, comparison, result_set

import conjugant as cj
from conjugant import storage
from conjugant.core.draws import Draws
from conjugant.core.plot_data import PlotData
from conjugant.core.records import CHECKS, Status
from conjugant.io import folders


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "saved")


def with_draws(**changes):
    return replace(comparison(), exhibits=PlotData(), **changes)


def strict(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_format_1_still_loads():
    """The fixture stands for files that users hold. Never make it again."""
    result = cj.load(FORMAT_1 / "results.json")
    assert (result.variant, result.verdict, result.seed) == ("reference", "agree", 1)
    assert {check.name for check in result.checks} >= set(CHECKS)
    slope = result.table.query("quantity.str.contains('powerboats') and statistic == 'mean'").iloc[
        0
    ]
    assert slope.exact == pytest.approx(0.12486, abs=1e-5)
    assert result.draws["posterior"]["w"].values[..., 1].mean() == pytest.approx(slope.mcmc)
    assert result.exhibits.marginals[0].entry == result.exhibits.entries[0]


def test_a_result_reads_back_whole(tmp_path):
    result = comparison()
    assert result.save(tmp_path) == tmp_path / "index.html"
    again = cj.load(tmp_path)
    assert again == result
    assert again.draws.identical(result.draws)
    with az.from_netcdf(tmp_path / "draws.nc") as tree:
        assert "w[Intercept]" in az.summary(tree, kind="stats").index
    document = strict(tmp_path / "results.json")
    assert (document["format_version"], document["verdict"]) == (1, "agree")


def test_a_set_reads_back_whole_and_by_member(tmp_path):
    results = result_set(with_draws(), bare(Status.FAIL), bare(variant="../Up"), failed=["gp"])
    results.save(tmp_path / "out")
    again = cj.load(tmp_path / "out")
    assert again == results
    assert [result.draws is None for result in again] == [False, True, True]
    assert cj.load(tmp_path / "out/reference_2") == results.results[1]
    assert cj.load(tmp_path / "out/up") == results.results[2]


def test_a_later_result_leaves_nothing_stale(tmp_path):
    with_draws().save(tmp_path)
    result_set(with_draws()).save(tmp_path)
    bare().save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        ".conjugant",
        "index.html",
        "results.json",
    }


def test_numpy_and_infinite_numbers_become_strict_json(tmp_path):
    bare(settings={"a": np.float64(2), "b": np.array([1.0, np.inf])}).save(tmp_path)
    assert strict(tmp_path / "results.json")["comparisons"][0]["settings"] == {
        "a": 2,
        "b": [1, None],
    }


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "newer.*upgrade"),
        ('"format_version": 1', '"other": 1', "not a Conjugant result"),
        ('"checks": [', '"checks": ', "damaged"),
        ('"seed": 1', '"seed": "one"', "damaged.*seed"),
        ('"status": "pass"', '"status": "fail"', "verdict does not follow"),
        ('"path": "draws.nc"', '"path": "../saved/draws.nc"', "missing"),
        ('"variable": "w"', '"variable": "v"', "damaged"),
    ],
)
def test_a_newer_or_damaged_file_gets_a_message(saved, before, after, message):
    source = saved / "results.json"
    source.write_text(source.read_text().replace(before, after))
    with pytest.raises(cj.InputError, match=message):
        cj.load(saved)


def test_damaged_or_missing_draws_get_a_message(saved):
    (saved / "draws.nc").write_bytes((saved / "draws.nc").read_bytes()[:-100])
    with pytest.raises(cj.InputError, match=r"draws\.nc is damaged"):
        cj.load(saved)
    (saved / "draws.nc").unlink()
    with pytest.raises(cj.InputError, match="missing"):
        cj.load(saved)
    with pytest.raises(cj.InputError, match="no saved result"):
        cj.load(saved.parent)


def test_redrawing_gives_the_same_pages_and_touches_nothing_else(tmp_path):
    result_set(with_draws(), bare(variant="flat")).save(tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.glob("[!.]*/*")}
    stamp = (tmp_path / "results.json").stat().st_mtime_ns
    (tmp_path / "reference/index.html").unlink()
    storage.redraw(tmp_path / "flat")
    storage.redraw(tmp_path)
    assert {path: path.read_bytes() for path in files} == files
    assert (tmp_path / "results.json").stat().st_mtime_ns == stamp


DAYS = pd.date_range("2020", periods=2)


@pytest.mark.parametrize(
    "labels",
    [
        DAYS.date,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period("D"),
        pd.interval_range(0, 2),
        pd.CategoricalIndex(["a", "b"]),
        [1, "a/b"],
        [None, 2.5],
        [("a", 1), ("b", 2)],
        [True, False],
        DAYS,
        DAYS - DAYS[0],
    ],
)
@pytest.mark.parametrize("kind", [tuple, lambda labels: labels])
def test_any_coordinates_are_saved(tmp_path, labels, kind):
    values = np.arange(12.0).reshape(2, 3, 2)
    tree = Draws({"mu": values}, "theirs").to_datatree({"mu": ["at"]}, {"at": kind(labels)})
    bare(draws=tree).save(tmp_path)
    saved, given = (each["posterior"]["mu"] for each in (cj.load(tmp_path).draws, tree))
    np.testing.assert_array_equal(saved, values)
    assert list(map(str, saved["at"].to_index())) == list(map(str, given["at"].to_index()))


@pytest.mark.parametrize("inner", ["", "results.json", "flat"])
def test_a_kill_at_any_step_of_a_save_leaves_the_earlier_result(tmp_path, monkeypatch, inner):
    out, move, copies = tmp_path / "out", folders._move, []
    earlier = result_set(bare(variant="flat"))
    earlier.save(out)

    def move_and_copy(source, target):
        move(source, target)
        copies.append(shutil.copytree(out, tmp_path / str(len(copies))))

    with monkeypatch.context() as patch:
        patch.setattr(folders, "_move", move_and_copy)
        result_set(bare(Status.FAIL, variant="flat")).save(out)
    assert not all((copy / "results.json").exists() for copy in copies)
    for copy in copies:
        assert cj.load(copy / inner) == (earlier.results[0] if inner == "flat" else earlier)
