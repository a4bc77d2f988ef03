"""How a result shows itself in a notebook: at once, with no figure, and styling only itself."""

from conjugant.reports import text, wording
from conjugant.reports.pages import render
from conjugant.results.result import Result, ResultSet


def summary_html(whole: Result | ResultSet) -> str:
    several = isinstance(whole, ResultSet)
    return render("notebook.html", whole=whole, several=several, text=text, wording=wording)
