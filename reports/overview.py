"""The front page of a set of results: a grid of variants by checks, and the samplers' ranking."""

from collections.abc import Sequence

from conjugant.reports import text, wording
from conjugant.reports.figures.panels import house_style
from conjugant.reports.figures.samplers import intervals
from conjugant.reports.pages import render
from conjugant.reports.ranking import COLUMNS, rankings
from conjugant.results.result import ResultSet


def overview_page(results: ResultSet, links: Sequence[str]) -> str:
    """`links` are the addresses of the results' own pages, in order."""
    ranked = rankings(results)
    with house_style():
        figures = {name: intervals([s.result for s in group]) for name, group in ranked.items()}
    return render(
        "overview.html",
        results=results,
        links=links,
        rankings=ranked,
        ranking_columns=COLUMNS,
        figures=figures,
        text=text,
        wording=wording,
    )
