# ruff: noqa: F811
import errno
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from cli_support import MANATEES, run  # noqa: F401
from report_support import FORMAT_1, bare, result_set

import conjugant as cj
from conjugant.core.records import Status

COMMANDS = ("suite", "fit", "rank", "compare", "verify", "calibrate", "lessons", "report")
CLAIM = """
import pymc as pm
from scipy import stats
print("noise from the user's file")
with pm.Model() as model:
    p = pm.Beta("p", 2, 2)
    pm.Binomial("k", n=10, p=p, observed=7)
claim = {{"p": stats.beta({}, 5)}}
"""


def giving(outcome):
    def stand_in(*arguments, **options):
        print("noise from a library")
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    return stand_in


def test_version_and_help(run):
    assert run("--version").out == f"conjugant {cj.__version__}\n"
    for command in COMMANDS:
        assert command in run("--help").out
        assert re.search(rf"Examples:\s+conjugant {command}", run(command, "--help").out)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("fit", "absent.csv", "y ~ x"), "absent.csv"),
        (("fit", MANATEES[0], "manatees_killed ~ boats"), "boats"),
        (("fit", *MANATEES, "--variant", "ridge"), "choose from flat"),
        (("fit", *MANATEES, "--noise-precision", 2), "not a setting of reference"),
        (("fit", *MANATEES, "--variant", "gp", "--smoothness", 1.5), "--kernel matern"),
        (("fit", *MANATEES, "--variant", "flat", "--noise-precision", -2), "positive"),
        (("fit", *MANATEES, "--variant", "gaussian", "--prior-precision", "0,5"), "brackets"),
        (("fit", *MANATEES, "--variant", "gaussian", "--prior-mean", "[1,[2]]"), "prior_mean"),
        (("fit", *MANATEES, "--interval", 95), "between 0 and 1"),
        (("fit", *MANATEES, "--json", "--table", "csv"), "give one"),
        (("compare", *MANATEES, "--sampler", "stan"), "choose from nuts, nutpie"),
        (("compare", *MANATEES, "--seed", -1), "seed"),
        (("compare", *MANATEES, "--names", "w=b"), "--against"),
        (("compare", *MANATEES, "--against", "a.nc", "--draws", 9), "--draws"),
        (("compare", *MANATEES, "--out", MANATEES[0]), "not a folder"),
        (("verify", "absent.py"), "absent.py"),
        (("verify", "a.py", "--no-mcmc", "--sampler", "smc"), "give one"),
        (("verify", "a.py", "--against", "a.nc", "--sampler", "smc"), "--sampler"),
        (("calibrate", "a.py", "--shape", 2), "its own model"),
        (("calibrate", "absent.py"), "absent.py"),
        (("calibrate", "--variant", "flat"), "proper"),
        (("fit", *MANATEES, "--predict", "absent.csv"), "--predict: "),
        (("lessons", MANATEES[0]), "formula"),
        (("calibrate", "--drop-missing"), "needs a file"),
        (("report", "."), "no saved result"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, words, cause):
    outcome = run(*words)
    assert (outcome.status, outcome.out) == (2, "")
    (line,) = outcome.err.splitlines()
    assert cause in line


@pytest.mark.parametrize("words", [(), ("fit",), ("sweet",), ("suite", "--seed", "x")])
def test_a_usage_error_is_status_2(run, words):
    assert run(*words).status == 2


@pytest.mark.parametrize(
    ("check", "verdict", "status"),
    [
        (Status.PASS, "agree", 0),
        (Status.FAIL, "disagree", 1),
        (Status.INCONCLUSIVE, "inconclusive", 3),
    ],
)
def test_the_status_is_the_verdict(run, monkeypatch, check, verdict, status):
    monkeypatch.setattr(cj, "compare", giving(bare(check)))
    outcome = run("compare", *MANATEES, "--json")
    assert (outcome.status, outcome.json["verdict"]) == (status, verdict)
    assert outcome.json["comparisons"][0]["checks"][0]["status"] == check


@pytest.mark.parametrize(
    ("error", "status"),
    [(ValueError(), 70), (EOFError(), 70), (SystemExit(0), 70), (KeyboardInterrupt(), 130)],
)
def test_a_crash_is_no_verdict(run, monkeypatch, error, status):
    monkeypatch.setattr(cj, "compare", giving(error))
    outcome = run("compare", *MANATEES, "--out", "out")
    assert (outcome.status, outcome.out) == (status, "")
    assert not Path("out").exists()


def test_a_folder_is_refused_before_the_work(run, monkeypatch):
    monkeypatch.setattr(cj, "run_suite", giving(AssertionError("The suite ran.")))
    Path("out/lasso").mkdir(parents=True)
    Path("out/lasso/draws.nc").write_text("mine")
    assert run("suite").status == 2


def test_the_verdict_outlives_a_full_disk(run, monkeypatch):
    monkeypatch.setattr(cj, "compare", giving(bare()))
    monkeypatch.setattr(os, "fsync", giving(OSError(errno.ENOSPC, "No space left on device")))
    outcome = run("compare", *MANATEES, "--out", "out")
    assert outcome.status == 2
    assert "agree" in outcome.out
    assert "\nError: No space left on device: out/" in outcome.err


def test_the_suite_shows_a_variant_that_failed(run, monkeypatch):
    monkeypatch.setattr(cj, "run_suite", giving(result_set(bare(), failed=["gp"])))
    outcome = run("suite")
    assert outcome.status == 3
    assert "gp: failed to run. It <broke>." in outcome.out
    assert cj.load("out").provenance.command == "conjugant suite --seed 1"


def test_each_variant_gets_the_settings_that_it_takes(run, monkeypatch):
    seen = []
    monkeypatch.setattr(
        cj, "compare_many", lambda v, *_, **__: seen.extend(v) or result_set(bare())
    )
    run("compare", *MANATEES, "--variant", "flat", "--variant", "g-prior", "--g", 5)
    assert seen == [cj.Flat(), cj.GPrior(g=5)]


def test_the_replay_line_gives_the_same_result(run):
    """The seed is drawn afresh, so nothing here depends on the verdict."""
    first = run("compare", *MANATEES, "--draws", 500, "--out", "out", "--json").json
    saved = cj.load("out")
    assert saved.provenance.command.endswith(f"--seed {saved.seed}")
    again = run(
        *(w for w in shlex.split(saved.provenance.command)[1:] if w not in ("--out", "out"))
    )
    assert again.json["comparisons"][0]["rows"] == first["comparisons"][0]["rows"]
    assert first["report"] == str(Path("out/index.html"))


def test_compare_judges_saved_draws(run):
    command = ("compare", *MANATEES, "--against", FORMAT_1 / "draws.nc", "--seed", 1)
    assert run(*command).status == 0
    wrong = run(*command, "--variant", "g-prior", "--g", 1)
    assert wrong.status == 1
    assert "\x1b" not in wrong.out


@pytest.mark.parametrize(("successes", "status"), [(9, 0), (8, 1)])
def test_verify_keeps_the_files_own_printing_off_stdout(run, successes, status):
    Path("claim.py").write_text(CLAIM.format(successes))
    outcome = run("verify", "claim.py", "--no-mcmc", "--seed", 1, "--json", "--out", "out")
    assert outcome.status == status
    assert outcome.json["verdict"] == cj.load("out").verdict
    assert "noise from the user's file" in outcome.err


@pytest.mark.parametrize(("successes", "status"), [(9, 0), (7, 1)])
def test_verify_judges_a_samplers_file(run, successes, status):
    Path("claim.py").write_text(CLAIM.format(9))
    values = np.random.default_rng(0).beta(successes, 5, size=(4, 2000))
    theirs = xr.Dataset({"theta": (("chain", "draw"), values)})
    xr.DataTree.from_dict({"posterior": theirs}).to_netcdf("theirs.nc")
    outcome = run("verify", "claim.py", "--against", "theirs.nc", "--names", "p=theta", "--seed", 1)
    assert outcome.status == status
    assert ("sampler" in outcome.out) == bool(status)


@pytest.mark.parametrize(("posterior", "status"), [("2 + k, 12 - k", 0), ("2, 2", 1)])
def test_calibrate_takes_a_model_of_ones_own(run, posterior, status):
    Path("mine.py").write_text(
        CLAIM.format(9) + f"claim = lambda k: dict(p=stats.beta({posterior}))"
    )
    outcome = run("calibrate", "mine.py", "--no-mcmc", "--simulations", 200, "--seed", 1, "--json")
    assert (outcome.status, outcome.json["comparisons"][0]["variant"]) == (status, "mine")


OWN_VARIANT = """
import pymc as pm, conjugant as cj
from scipy import stats

class Level(cj.Variant):
    def model(self, data):
        with pm.Model() as model:
            pm.Normal("t", pm.Normal("mu", 0, 10), 5, observed=data.targets)
        return model

    def claim(self, data):
        precision = 1 / 100 + data.rows / 25
        return {"mu": stats.norm(data.targets.sum() / 25 / precision, precision**-0.5)}
"""


def test_compare_takes_a_variant_from_a_file(run):
    Path("mine.py").write_text(OWN_VARIANT)
    words = "compare", "manatees.csv", "manatees_killed ~ 1", "--seed", 1, "--json", "--variant"
    outcome = run(*words, "mine.py:Level")
    assert (outcome.status, outcome.json["comparisons"][0]["variant"]) == (0, "Level")
    assert "does not define `Other`" in run(*words, "mine.py:Other").err
    assert "must be a subclass" in run(*words, "mine.py:stats").err


def test_report_draws_a_saved_result_and_exports_its_table(run):
    shutil.copytree(FORMAT_1, "saved")
    assert run("report", "saved", "--table", "latex").out.startswith(r"\begin{tabular}")
    assert not Path("saved/index.html").exists()
    outcome = run("report", "saved")
    assert outcome.status == 0
    assert "powerboats_thousands" in outcome.out
    assert "<h3>Marginals" in Path("saved/index.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_calibrate_writes_its_plot(run):
    outcome = run("calibrate", "--simulations", 200, "--seed", 1, "--out", "out", "--json")
    assert outcome.json["comparisons"][0]["kind"] == "calibration"
    assert "<h3>Calibration" in Path("out/index.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_several_samplers_are_ranked(run):
    samplers = ("--sampler", "advi", "--sampler", "nutpie")
    outcome = run("compare", *MANATEES, "--variant", "flat", *samplers, "--seed", 1, "--out", "out")
    assert outcome.status == 1
    assert re.search(r"1 +nutpie +agree.*\n +2 +advi +disagree", outcome.out)
    assert cj.load("out/flat-advi").sampling.sd_error < -0.5


@pytest.mark.slow
def test_lessons_on_a_teachers_own_data(run):
    front = Path(run("lessons", *MANATEES, "--only", "8", "--json").json["lessons"])
    pages = {page.name for page in front.parent.glob("*.html")}
    assert pages == {"index.html", "08-ml-map-bayes.html"}
