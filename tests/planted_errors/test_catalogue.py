from pathlib import Path

import pytest
from planted_errors.catalogue import CATALOGUE, SIDES, failed, score, table

each_error = pytest.mark.parametrize("error", CATALOGUE, ids=lambda error: error.slip)


@each_error
def test_the_error_is_caught_by_its_check(error):
    assert error.result.verdict == "disagree"
    assert failed(error.result) == [error.check]


@each_error
def test_its_correct_twin_agrees_in_that_check(error):
    assert error.twin.verdict == "agree"
    assert error.twin.check(error.check).status == "pass"


def test_there_are_forty_and_on_every_side():
    assert len({error.slip for error in CATALOGUE}) == len(CATALOGUE) >= 40
    assert {error.side for error in CATALOGUE} == set(SIDES)


def test_four_in_five_get_the_right_cause():
    missed = {error.slip: error.result.diagnosis for error in CATALOGUE if not error.diagnosed}
    assert len(missed) <= 0.2 * len(CATALOGUE), missed


def test_the_sampler_is_blamed_for_its_own_errors_and_no_others():
    for error in CATALOGUE:
        blamed = "the sampler is at fault" in error.result.diagnosis
        assert blamed == (error.side == "sampler"), error.slip


def test_the_docs_show_what_is_measured():
    page = (Path(__file__).parents[2] / "docs" / "planted-errors.md").read_text(encoding="utf-8")
    for part in (score(), *map(table, SIDES)):
        assert f"\n{part}\n" in page
