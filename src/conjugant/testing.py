"""Assertions for your own test suite."""

from conjugant.core.records import Verdict
from conjugant.results.result import Result, ResultSet


def assert_agrees(result: Result | ResultSet) -> None:
    """Fail, with the diagnosis and the seed, unless the verdict is "agree".

    An inconclusive result fails too: it is no evidence that the derivation is right.
    """
    __tracebackhide__ = True
    if not isinstance(result, Result | ResultSet):
        raise TypeError(f"assert_agrees takes a result, not {type(result).__name__}.")
    if result.verdict == Verdict.AGREE:
        return
    parts = [repr(result)]
    if isinstance(result, ResultSet):
        parts += [repr(member) for member in result if member.verdict != Verdict.AGREE]
    origin = result.provenance
    raise AssertionError("\n".join([*parts, f"Seed {origin.seed}. To replay: {origin.command}"]))
