import pytest
from hypothesis import given
from hypothesis import strategies as st

from conjugant.checks.summary import attribute, explain
from conjugant.core.records import CHECKS, Check, Finding, Status
from conjugant.results.result import verdict_of

MISS = Finding("sampler", "w", "scale", 0.1, "The draws of w are too wide.")


def checks(*statuses):
    return [
        Check(name, Status(status), f"{name}.")
        for name, status in zip(CHECKS, statuses, strict=False)
    ]


@given(st.lists(st.sampled_from(Status), max_size=5))
def test_agreement_needs_a_pass_and_no_doubt(statuses):
    verdict = verdict_of(checks(*statuses))
    assert (verdict == "disagree") == ("fail" in statuses)
    assert (verdict == "agree") == (set(statuses) - {"not applicable"} == {"pass"})


@pytest.mark.parametrize(
    ("statuses", "side", "words"),
    [
        (("pass", "pass", "fail"), "sampler", "the sampler is at fault"),
        (("fail", "pass", "fail"), "formula or model", "identity. The draws of w"),
        (("not applicable", "pass", "fail"), "formula or model", "either the formula or the"),
    ],
)
def test_only_the_identity_can_blame_the_sampler(statuses, side, words):
    assert attribute(checks(*statuses), [MISS])[0].side == side
    assert words in explain(checks(*statuses), [MISS])
