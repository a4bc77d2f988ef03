# ruff: noqa: F811
import csv
import io
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from cli_support import MANATEES, run  # noqa: F401

import conjugant as cj
from conjugant.catalogue import VARIANTS


def test_json_gives_least_squares_in_design_order(run):
    Path("new.csv").write_text("powerboats_thousands\n800\n900\n")
    outcome = run("fit", *MANATEES, "--predict", "new.csv", "--interval", 0.9, "--json")
    ols = smf.ols(MANATEES[1], pd.read_csv(MANATEES[0])).fit()
    assert (outcome.status, outcome.json["variant"], outcome.json["rows"]) == (0, "reference", 14)
    found = pd.DataFrame(outcome.json["coefficients"])
    assert list(found.name) == list(ols.params.index)
    np.testing.assert_allclose(
        found[["mean", "lower", "upper"]], np.c_[ols.params, ols.conf_int(0.1)]
    )
    expected = ols.get_prediction(pd.read_csv("new.csv")).conf_int(obs=True, alpha=0.1)
    np.testing.assert_allclose(
        pd.DataFrame(outcome.json["predictions"])[["lower", "upper"]], expected
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_fits(run, variant):
    formula = MANATEES[1] + (" + I(powerboats_thousands**2)" if variant == "lasso" else "")
    assert run("fit", MANATEES[0], formula, "--variant", variant, "--json").json["coefficients"]
    assert run("fit", *MANATEES, "--variant", variant).out.startswith(f"{variant}: 14 rows")


@pytest.mark.parametrize(
    ("flags", "variant"),
    [
        (
            "gaussian --prior-precision [[2,1],[1,3]] --prior-mean -1 --noise-precision .25",
            cj.Gaussian(prior_precision=[[2, 1], [1, 3]], prior_mean=-1, noise_precision=0.25),
        ),
        ("normal-gamma --flat-intercept --shape 3", cj.NormalGamma(flat_intercept=True, shape=3)),
        ("reference --flat-on sigma", cj.Reference(flat_on="sigma")),
        (
            "gp --kernel matern --smoothness 1.5 --lengthscale 90",
            cj.GaussianProcess(kernel=cj.kernels.Matern(smoothness=1.5, lengthscale=90)),
        ),
    ],
)
def test_flags_are_the_settings(run, flags, variant):
    document = run("fit", *MANATEES, "--json", "--variant", *flags.split()).json
    fit = cj.fit(variant, cj.read(*MANATEES))
    assert document["settings"] == fit.variant.as_dict()
    np.testing.assert_allclose([row["mean"] for row in document["coefficients"]], fit.mean)


@pytest.mark.parametrize(
    "flags",
    [
        "--variant flat --variant gaussian",
        "--variant g-prior --g 1 --g=2",
        "--variant gaussian --flat-intercept --no-flat-intercept",
    ],
)
def test_a_repeated_flag_is_refused(run, flags):
    outcome = run("fit", *MANATEES, *flags.split())
    assert outcome.status == 2
    assert "given 2 times" in outcome.err


@pytest.mark.parametrize("variant", ["gaussian", "lasso", "empirical-bayes", "hierarchical"])
@pytest.mark.parametrize("flag", ["--flat-intercept", "--no-flat-intercept"])
def test_the_flat_intercept_is_echoed_as_given(run, variant, flag):
    document = run("fit", *MANATEES, "--variant", variant, flag, "--json").json
    assert document["settings"]["flat_intercept"] is (flag == "--flat-intercept")


def test_a_gaussian_process_prints_its_settings_and_what_was_estimated(run):
    shown = run("fit", *MANATEES, "--variant", "gp").out
    assert "lengthscale" in shown
    assert "taken as known" in shown
    assert "f13" not in shown


def test_several_targets_choose_multi_output(run):
    Path("two.csv").write_text("a,b,x\n1,9,0\n2,7,1\n4,8,2\n5,3,3\n5,1,4\n")
    document = run("fit", "two.csv", "a + b ~ x", "--json").json
    assert document["variant"] == "multi-output"
    means = cj.fit(cj.MultiOutput(), cj.read("two.csv", "a + b ~ x")).mean
    found = {(row["name"], row["target"]): row["mean"] for row in document["coefficients"]}
    assert found["x", "a"] == pytest.approx(means[1, 0])


def test_dropped_rows_are_counted_in_every_format(run):
    Path("gaps.csv").write_text("y;x\n1,5;0\n2;1\n;2\n5;3\n5;4\n")
    command = ("fit", "gaps.csv", "y ~ x", "--drop-missing", "--decimal", ",")
    assert run(*command, "--json").json["dropped_rows"] == 1
    assert "1 row with missing values dropped" in run(*command).out
    exported = run(*command, "--table", "csv")
    assert "1 row with missing values dropped" in exported.err
    assert [row["name"] for row in csv.DictReader(io.StringIO(exported.out))] == ["Intercept", "x"]


def test_a_variance_that_does_not_exist_is_null(run):
    Path("three.csv").write_text("y,x\n0,0\n2,1\n1,2\n")
    assert run("fit", "three.csv", "y ~ x", "--json").json["coefficients"][0]["sd"] is None


def test_an_exact_fit_says_so(run):
    Path("line.csv").write_text("y,x\n1,0\n3,1\n5,2\n7,3\n9,4\n")
    assert "The fit is exact" in run("fit", "line.csv", "y ~ x").out


def test_names_are_neither_markup_nor_escapes(run):
    rows = "".join(f"{i % 4},{i},{i * i}\n" for i in range(8))
    Path("odd.csv").write_text(f"y,[bold]a[/red],b\x1b[2J\n{rows}")
    shown, refused = run("fit", "odd.csv", "y ~ ."), run("fit", "odd.csv", "y ~ c")
    assert "[bold]a[/red]" in shown.out
    assert "b\\x1b[2J" in shown.out
    assert "\x1b" not in shown.out + refused.err


def test_output_that_is_cut_short_is_no_success(run):
    Path("new.csv").write_text("powerboats_thousands\n" + "800\n" * 20_000)
    words = ["-u", "-m", "conjugant", "fit", *MANATEES, "--predict", "new.csv", "--table", "csv"]
    with subprocess.Popen([sys.executable, *words], stdout=PIPE, stderr=PIPE) as child:
        assert child.stdout.readline().startswith(b"row,mean")
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_fit_and_help_stay_light_in_a_real_process(run):
    def imports(*words, **options):
        command = [sys.executable, "-X", "importtime", "-m", "conjugant", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=True, **options)
        return {
            line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()
        }

    heavy = {"pymc", "pytensor", "arviz", "arviz_base", "arviz_stats", "matplotlib"}
    fitted = imports("fit", "-", MANATEES[1], "--json", input=Path(MANATEES[0]).read_text())
    assert "scipy" in fitted
    assert not fitted & heavy
    assert not imports("--help") & (heavy | {"scipy", "pandas", "rich"})


def test_a_group_term_chooses_the_mixed_variant_and_predicts_a_new_group(run, tmp_path):
    (tmp_path / "rows.csv").write_text("y,g\n1,a\n2,a\n5,b\n7,b\n12,c\n10,c\n")
    (tmp_path / "new.csv").write_text("g\na\nz\n")
    command = "fit", str(tmp_path / "rows.csv"), "y ~ (1 | g)"
    found = run(*command, "--predict", str(tmp_path / "new.csv"), "--json").json
    assert found["variant"] == "mixed"
    assert found["predictions"][1]["mean"] == pytest.approx(37 / 6)
    assert "(1 | g) has 3 groups" in run(*command).out
    assert "group_sd" in run(*command, "--variances", "integrated").out
