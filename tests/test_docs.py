"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
from importlib.resources import files
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import conjugant as cj

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    """A block marked `py` is a fragment; one marked `python` runs after those above it."""
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(files("conjugant.datasets") / "manatees.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.parent == ROOT else pytest.mark.slow)
        for page in PAGES
        if examples(page)
    ],
)
def test_a_pages_examples_run(page, folder):
    scope = {"__name__": "__main__"}
    for number, code in enumerate(examples(page), 1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), scope)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["verify", "report", "teach"])
def test_a_notebook_runs(name, folder):
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_api_page_names_everything_public():
    api = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in cj.__all__ if not re.search(rf"`cj\.{name}\b", api)] == []
