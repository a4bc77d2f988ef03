"""Results for tests of pages, storage and the command line, made without sampling."""

import base64
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import conjugant as cj
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Status
from conjugant.results.result import Failure

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


@cache
def comparison():
    """The reference variant on the manatee data."""
    return cj.load(FORMAT_1)


def bare(status=Status.PASS, **changes):
    """A result with nothing to draw."""
    fields = {"checks": (Check("identity", status, "As it happened."),), "rows": ()}
    fields |= {"draws": None, "sampling": None, "exhibits": PlotData()}
    return replace(comparison(), **fields | changes)


def result_set(*results, failed=()):
    failures = tuple(Failure(name, None, "It <broke>.", bad_input=False) for name in failed)
    provenance = comparison().provenance
    return cj.ResultSet(title="Suite", results=results, provenance=provenance, failures=failures)


def pictures(page):
    """The SVG source of each figure, by its alt text."""
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]*)" alt="([^"]*)"', page)
    return {alt: base64.b64decode(source).decode() for source, alt in found}
