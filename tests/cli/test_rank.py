import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import MANATEES, run  # noqa: F401

import conjugant as cj

# ruff: noqa: F811
BOTH = (*MANATEES, "manatees_killed ~ log(powerboats_thousands)")


def test_the_page_needs_no_pymc_and_is_drawn_again(run):
    code = "import sys; sys.modules['pymc'] = None; from conjugant.cli import main; main()"
    words = ["rank", "-", *BOTH[1:], "--variant", "g-prior", "--sweep", "g=1,10", "--out", "out"]
    subprocess.run(
        [sys.executable, "-c", code, *words], input=Path(BOTH[0]).read_bytes(), check=True
    )
    page = Path("out/index.html").read_text()
    for heading in ("By evidence", "Forest plot", "ML, MAP", "As g is swept", "PIT", "Residuals"):
        assert heading in page
    Path("out/index.html").unlink()
    assert run("report", "out").status == 0
    assert Path("out/index.html").read_text() == page
    assert run("report", "out", "--table", "csv").out.startswith("name,loo,")


def test_every_formula_is_fitted_under_every_variant(run):
    done = run("rank", *BOTH, "--variant", "reference", "--variant", "g-prior", "--json")
    scores = {score["name"]: score["loo"] for score in done.json["scores"]}
    assert len(scores) == 4
    expected = cj.fit(cj.GPrior(), cj.read(*MANATEES)).loo().sum()
    assert scores[f"{MANATEES[1]}, g-prior"] == pytest.approx(expected)


def test_predictions_are_exported(run):
    lines = run("rank", *BOTH, "--predict", MANATEES[0], "--table", "csv").out.splitlines()
    assert lines[0] == "model,row,target,method,mean,sd,lower,median,upper"
    assert len(lines) == 1 + 2 * 14 * 3


def test_a_row_that_one_formula_drops_is_dropped_from_all(run):
    Path("d.csv").write_text("y,x,z\n1,1,3\n2,,1\n4,3,\n3,4,5\n7,5,2\n5,6,9\n9,7,4\n")
    done = run("rank", "d.csv", "y ~ x", "y ~ z", "--drop-missing")
    assert "on 5 rows from d.csv; 2 rows with missing values dropped" in done.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (MANATEES, "one model"),
        ((*BOTH, "--sweep", "g"), "--sweep takes"),
        ((*BOTH, "--sweep", "g=1,2"), "No model has 'g'"),
        ((*BOTH, "--by", "evidence"), "arbitrary constant"),
        ((*BOTH, "--predict", "none.csv"), "rows to predict"),
        ((*MANATEES, "log(manatees_killed) ~ 1"), "different targets"),
    ],
)
def test_bad_input_is_explained(run, words, message):
    done = run("rank", *words)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
