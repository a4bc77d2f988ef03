import re
from dataclasses import replace
from html import escape, unescape
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import nbformat
import numpy as np
import pytest
import xarray as xr
from browser_support import PHONE, browser, visit  # noqa: F401
from nbclient import NotebookClient
from report_support import bare, comparison, pictures, result_set
from scipy import stats

import conjugant as cj
from conjugant import catalogue
from conjugant.catalogue import VARIANTS
from conjugant.core.plot_data import Band, Entry, Marginal, Pair, PlotData, Predictive, Slice
from conjugant.core.records import Check, Finding, Row, Status
from conjugant.models.source import source_of
from conjugant.models.variants import normal_gamma
from conjugant.reports.figures import draws, panels
from conjugant.reports.figures.pairs import pairs
from conjugant.reports.figures.predictive import predictives
from conjugant.reports.overview import overview_page
from conjugant.reports.pages import math
from conjugant.reports.ranking import rankings
from conjugant.reports.report import _core, report_page
from conjugant.storage.results import FILES

HOSTILE = "<script>alert(1)</script> $\\frac{$ \x1b[31m 降水 " + "very_long" * 30


def tree(group, **variables):
    dims = ("chain", "draw", "quantity")
    data = {name: (dims[: values.ndim], values) for name, values in variables.items()}
    return xr.DataTree.from_dict({group: xr.Dataset(data)})


def drawn_from(distribution, discrete=False):
    """Exact draws of one quantity, with its exact density."""
    entry = Entry("x", "x", ())
    grid = np.linspace(*distribution.ppf([0.001, 0.999]), 4001)
    grid = np.unique(grid.round()) if discrete else grid
    density = (distribution.pmf if discrete else distribution.pdf)(grid)
    marginal = Marginal(entry, grid.tolist(), density.tolist(), discrete)
    values = distribution.rvs((4, 5000), random_state=0)
    return bare(draws=tree("posterior", x=values), exhibits=PlotData((entry,), (marginal,)))


@pytest.fixture(scope="module")
def page():
    return report_page(comparison())


def test_the_report_has_its_parts_in_order(page):
    result = comparison()
    parts = ["The closed form and the draws agree.", "would have caught", "<math", "pm.Model"]
    parts += ["MC error", "<h3>Marginals", "<h3>Pairs", "<h3>ECDF", "exact median", "R-hat"]
    parts += [
        "<h3>Trace",
        "<h3>Rank",
        result.provenance.command,
        result.provenance.versions["pymc"],
    ]
    places = [unescape(page).index(part) for part in parts]
    assert places == sorted(places)
    assert page.count('<td class="name">') == len(result.rows) + len(result.sampling.mixing)
    assert "http" not in re.sub(r'base64,[^"]*', "", page)


@pytest.mark.parametrize("size", [(1280, 900), PHONE])
def test_a_browser_shows_it_offline(page, tmp_path, visit, size):  # noqa: F811
    (tmp_path / "index.html").write_text(page, encoding="utf-8")
    tab = visit(tmp_path / "index.html", size=size)
    assert "agree" in tab.page.inner_text(".verdict")
    assert tab.page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert tab.page.locator("math").first.bounding_box()["width"] > 50
    folded = tab.page.locator("details table").first
    assert not folded.is_visible()
    tab.page.locator("summary").first.press("Enter")
    assert folded.is_visible()
    assert not tab.overflows()
    tab.assert_clean()


def test_hostile_names_stay_text_and_fit_a_phone(tmp_path, visit):  # noqa: F811
    result = comparison()
    pair, predictive = result.exhibits.pairs[0], result.exhibits.predictives[0]
    pair = replace(pair, x=replace(pair.x, label=HOSTILE))
    result = replace(
        result,
        variant=HOSTILE,
        diagnosis=HOSTILE,
        model_source=HOSTILE,
        sampling=None,
        settings={"kernel": HOSTILE},
        subject=replace(result.subject, formula=HOSTILE, path=HOSTILE),
        checks=(Check("identity", Status.FAIL, HOSTILE),),
        rows=(Row("posterior", HOSTILE, "mean", 1e-18, 1.1e-18, 1e-20, 10.0),),
        exhibits=PlotData(
            (pair.x, pair.y), pairs=(pair,), predictives=(replace(predictive, x_label="$a$ <b>"),)
        ),
    )
    with matplotlib.rc_context({"text.usetex": True}):
        path = result.save(tmp_path)
        assert matplotlib.rcParams["text.usetex"]
    sources = pictures(path.read_text(encoding="utf-8")).values()
    assert any("$a$ <b>" in ElementTree.fromstring(svg).itertext() for svg in sources)
    tab = visit(path, size=PHONE)
    assert tab.page.locator("script").count() == 0
    assert "<script>alert(1)</script>" in tab.page.inner_text("h1")
    assert not tab.overflows()
    tab.assert_clean()
    assert "<script>" not in result._repr_html_()


def test_every_variant_has_formulas_that_typeset():
    for name in VARIANTS:
        lines = catalogue.formulas(name)
        for _, latex in lines:
            assert "\\" not in "".join(ElementTree.fromstring(math(latex)).itertext()), (
                name,
                latex,
            )
        assert math(lines[-1][1]) in report_page(bare(variant=name))
    assert "<math" not in report_page(bare(variant="one added later"))


@pytest.mark.parametrize(
    ("distribution", "discrete"),
    [
        (stats.norm(3e-18, 1e-18), False),
        (stats.norm(1.7e9, 1e-3), False),
        (stats.cauchy(0, 1e12), False),
        (stats.binom(9, 0.3), True),
        (stats.poisson(900), True),
    ],
)
def test_exact_draws_fill_the_exact_curve(monkeypatch, distribution, discrete):
    monkeypatch.setattr(panels, "embed", lambda figure, alt: figure.axes[0])
    axes = draws.marginals(drawn_from(distribution, discrete)).panels[0].image
    x, height = axes.collections[0].get_paths()[0].vertices.T
    # The tallest of 40 bins is within a few percent of the peak, less what a bin averages away.
    assert height.max() == pytest.approx(axes.lines[0].get_ydata().max(), rel=0.15)
    assert len(np.unique(x[height > height.max() / 2])) >= 3
    labels = [float(label.get_text().replace("−", "-")) for label in axes.get_xticklabels()]
    assert labels
    np.testing.assert_allclose(labels, axes.get_xticks(), rtol=1e-14, atol=1e-30)


@pytest.mark.parametrize("values", [np.zeros((2, 30)), np.ones((1, 1)), np.full((2, 30), np.nan)])
def test_broken_draws_still_get_a_page(values):
    result = replace(drawn_from(stats.norm()), sampling=comparison().sampling)
    page = report_page(replace(result, draws=tree("posterior", x=values)))
    assert ("Trace of x" in pictures(page)) == np.isfinite(values).all()


def test_a_long_table_keeps_its_worst_row_in_view():
    rows = tuple(
        Row("posterior", f"w{j}", "mean", 0.0, 0.1, 0.1, 9.0 if j == 700 else 1.0)
        for j in range(999)
    )
    in_view, folded = report_page(bare(rows=rows)).split("<details>")
    assert ">w700<" in in_view
    assert "results.json has them all" in folded


def test_many_weights_show_the_worst_and_the_noise():
    entries = (*(Entry(f"w[{j}]", "w", (j,)) for j in range(50)), Entry("noise", "noise", ()))
    values = np.random.default_rng(0).normal(size=(2, 50, 51))
    rows = tuple(
        Row(
            "posterior",
            e.label,
            "mean",
            0.0,
            0.1,
            0.1,
            {"w[41]": -9.0, "noise": 0.0}.get(e.label, 1.0),
        )
        for e in entries
    )
    sampled = tree("posterior", w=values[..., :50], noise=values[..., 50])
    failed = (Check("posterior", Status.FAIL, "One is off."),)
    page = report_page(bare(rows=rows, checks=failed, draws=sampled, exhibits=PlotData(entries)))
    shown = [alt.rpartition(" of ")[2] for alt in pictures(page)]
    assert len(shown) == 1 + panels.MOST_PANELS
    assert {"51 quantities", "w[41]", "noise"} <= set(shown)
    assert re.findall(r'<tr class="far"><td class="name">(.*?)<', page) == ["w[41]"]


def test_separate_rows_are_drawn_about_their_exact_medians(monkeypatch):
    x, median = [1.0, 2.0], np.array([-1e6, 1e6])
    exact, wider = (Band(x, [*(median - w)], [*median], [*(median + w)]) for w in (1, 2))
    shown = Predictive(
        "row", "y", False, 0.9, exact, exact, wider, wider, [False, True], [1.0], [-1e6 + 3]
    )
    monkeypatch.setattr(panels, "embed", lambda figure, alt: figure.axes[0])
    axes = predictives(bare(exhibits=PlotData(predictives=(shown,)))).panels[0].image
    assert axes.get_ylim() == pytest.approx((-2, 3), abs=0.3)


def test_a_pair_close_to_a_line_is_opened_out(monkeypatch):
    entries = Entry("a", "a", ()), Entry("b", "b", ())
    a, noise = np.random.default_rng(0).normal(size=(2, 2, 200))
    turn = np.linspace(0, 2 * np.pi, 100)
    x, y = 3 * np.cos(turn), 3e6 * np.cos(turn) + 3 * np.sin(turn)
    exhibits = PlotData(entries, pairs=(Pair(*entries, [0.99], [[*x]], [[*y]]),))
    monkeypatch.setattr(panels, "embed", lambda figure, alt: figure.axes[0])
    figure = pairs(bare(draws=tree("posterior", a=a, b=1e6 * a + noise), exhibits=exhibits))
    drawn = figure.panels[0].image.collections[0].get_offsets()
    np.testing.assert_allclose(drawn[:, 1], noise.ravel(), atol=1e-6)
    assert "trend is taken out" in figure.caption


def test_a_long_model_folds_its_helpers_and_loses_nothing():
    source = "import pymc\n\n\ndef literal():\n    helper()\n\n\ndef helper():" + "\n    pass" * 40
    in_view, folded = report_page(bare(model_source=source)).split("<details>")
    assert "def literal" in in_view
    assert "def helper" not in in_view
    assert source in folded


def test_the_report_does_not_grow_with_the_rows(tmp_path):
    def sizes(rows):
        rng = np.random.default_rng(0)
        x = rng.normal(size=rows)
        data = cj.read({"x": x, "y": x + rng.normal(size=rows)}, "y ~ x")
        page = cj.compare(cj.Reference(), data, draws=500, seed=1).save(tmp_path / str(rows))
        return np.array([page.with_name(name).stat().st_size for name in FILES[:2]])

    np.testing.assert_array_less(sizes(100_000), 1.1 * sizes(1000))


def test_the_report_does_not_grow_with_the_simulations():
    def size(count):
        biased = np.random.default_rng(0).random((1, count)) ** 2
        return len(report_page(bare(kind="calibration", draws=tree("prior_sbc", w=biased))))

    assert size(20_000) < 1.1 * size(1000)


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_the_verdict(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/report.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = notebook.cells[1].outputs[-1].data["text/html"]
    assert "The closed form and the draws agree." in shown
    assert (tmp_path / "out/index.html").is_file()


def test_a_verification_draws_the_claim_over_the_truth():
    grid = np.linspace(-3, 3, 50)
    line = Slice(
        "beta", grid.tolist(), stats.norm.pdf(grid, 1).tolist(), stats.norm.pdf(grid).tolist()
    )
    finding = Finding("formula or model", "beta", "location", 1.0, "The mean is 1 too high.")
    changes = {"kind": "verification", "findings": (finding,), "exhibits": PlotData(slices=(line,))}
    page = report_page(bare(Status.FAIL, subject=None, **changes))
    assert "The claim and the model disagree." in page
    assert finding.text in page
    assert list(pictures(page)) == ["The claimed density of beta over the model&#39;s own"]


def test_a_calibration_shows_ranks_and_failed_fits():
    ranks = tree("prior_sbc", rank=np.random.default_rng(0).random((1, 200, 2)))
    ranks["prior_sbc"].coords["quantity"] = ["w[a/b]", "log likelihood"]
    page = report_page(
        bare(kind="calibration", draws=ranks, settings={"failed_fits": ["7: <nan>"]})
    )
    assert [alt.rpartition(" of ")[2] for alt in pictures(page)] == ["w[a/b]", "log likelihood"]
    assert escape("7: <nan>") in page


def test_the_front_page_leads_to_each_report_and_shows_failures(tmp_path, visit):  # noqa: F811
    results = result_set(bare(variant="flat"), bare(Status.FAIL, variant="lasso"), failed=["gp"])
    tab = visit(results.save(tmp_path), size=PHONE)
    assert "1 agreed, 1 disagreed and 1 failed to run" in tab.page.inner_text(".verdict")
    assert "It <broke>." in tab.page.inner_text(".grid")
    assert not tab.overflows()
    tab.page.click("text=lasso")
    assert "disagree" in tab.page.inner_text(".verdict")
    tab.page.click("text=All results")
    assert tab.page.inner_text("h1") == "Suite"
    tab.assert_clean()


def test_samplers_are_ranked_by_error_and_by_speed():
    def run(sampler, sd_error, seconds):
        figures = {"sd_error": sd_error, "mean_error": 0.01, "effective_draws": 1000.0}
        sampling = replace(comparison().sampling, sampler=sampler, seconds=seconds, **figures)
        return replace(comparison(), sampling=sampling)

    results = result_set(run("advi", -0.8, 0.1), run("nutpie", 0.02, 2.0), run("theirs", 0.1, None))
    standings = rankings(results)["reference"]
    assert [(s.sampling.sampler, s.speed, s.speed_rank) for s in standings] == [
        ("nutpie", 500, 2),
        ("theirs", None, None),
        ("advi", 10_000, 1),
    ]
    page = overview_page(results, ["a", "b", "c"])
    assert "−80.0%" in page
    assert [">advi<" in svg for svg in pictures(page).values()] == [True] * 3
    assert rankings(result_set(comparison(), comparison())) == {}


BROKEN_NUMBERS = r"""() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    for (let node; (node = walker.nextNode()); )
        for (const match of node.data.matchAll(/\d[\d.,]*\d(e[-−]\d+)?|\de[-−]\d+/g)) {
            const range = new Range();
            range.setStart(node, match.index);
            range.setEnd(node, match.index + match[0].length);
            const boxes = [...range.getClientRects()].filter(box => box.width);
            if (new Set(boxes.map(box => box.top)).size > 1) broken.push(match[0]);
        }
    return broken;
}"""


def test_numbers_are_whole_and_in_view_on_a_phone(tmp_path, visit):  # noqa: F811
    summary = " ".join(f"{'a' * n} 3.25e-10" for n in range(1, 25))
    long = (Row("posterior", "w", "mean", 1234.500028441234, 1234.500027761234, 9.6e-12, -0.7),)
    runs = [replace(comparison().sampling, sampler=name) for name in ("advi", "laplace")]
    checks = (Check("identity", Status.FAIL, summary),)
    results = [bare(checks=checks, diagnosis=summary, rows=long, sampling=run) for run in runs]
    tab = visit(result_set(*results).save(tmp_path), size=PHONE)
    assert "closed form with the log density" in tab.page.inner_text("header")
    hidden = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
    assert tab.page.locator(".scroll").evaluate_all(hidden) == 0
    assert tab.page.evaluate(BROKEN_NUMBERS) == []
    tab = visit(tmp_path / "reference-laplace/index.html", size=PHONE)
    assert "Sampler: laplace" in tab.page.inner_text("header")
    assert tab.page.evaluate(BROKEN_NUMBERS) == []
    assert not tab.overflows()


def test_the_model_itself_is_in_view_and_its_helpers_are_folded():
    assert _core(source_of(normal_gamma.model)).startswith("def model(")
