"""The public figures, and the code that each lesson prints."""

import re

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

import conjugant as cj
from conjugant.reports.lessons import (
    bias_variance,
    drawing,
    frames,
    model_choice,
    own_data,
    predictive,
    sequential,
    slips,
)
from conjugant.reports.lessons.site import LESSONS
from conjugant.reports.pages import figure_bytes

OWN = own_data.lesson(cj.datasets.manatees()).exhibits[:2]
EXHIBITS = [*(exhibit for lesson in LESSONS.values() for exhibit in lesson.exhibits), *OWN]
SLOW = {"pooling_errors", "pymc_draws", "predictive-distribution", "find-the-slip"}


def cases(items):
    return [
        pytest.param(item, id=item.name, marks=[pytest.mark.slow] * (item.name in SLOW))
        for item in items
    ]


def test_every_figure_is_public_and_every_public_figure_is_on_a_page():
    public = {name for name in cj.lessons.__all__ if name.startswith("plot_")}
    assert sorted(f"plot_{exhibit.name}" for exhibit in EXHIBITS) == sorted(public)
    assert all(getattr(cj.lessons, f"plot_{each.name}") is each.plot for each in EXHIBITS)


@pytest.mark.parametrize("exhibit", cases(EXHIBITS))
def test_each_panel_is_labelled_and_stays_in_its_cell(exhibit):
    last = {slider.keyword: slider.values[-1] for slider in exhibit.sliders}
    figure = exhibit.plot(*exhibit.arguments, **last)
    assert isinstance(figure, Figure)
    assert figure.get_label().endswith(".")
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    for axes in figure.axes:
        assert axes.get_title("left")
        assert axes.has_data()
        assert not axes.axison or (axes.get_xlabel() and axes.get_ylabel())
        # A page shows each cell through a window of its own, which cuts off whatever sticks out.
        rows, columns, index, _ = axes.get_subplotspec().get_geometry()
        width, height = figure.bbox.width / columns, figure.bbox.height / rows
        row, column = divmod(index, columns)
        cell = Bbox.from_bounds(column * width, (rows - 1 - row) * height, width, height)
        assert all(cell.contains(*corner) for corner in axes.get_tightbbox(renderer).corners())


@pytest.mark.slow
@pytest.mark.parametrize("exhibit", cases(each for each in EXHIBITS if each.sliders))
def test_a_frame_keeps_nothing_of_the_one_before(exhibit):
    def frame(step):
        values = {slider.keyword: slider.values[step] for slider in exhibit.sliders}
        return exhibit.plot(*exhibit.arguments, **values)

    def picture(figure):
        return figure_bytes(figure, "png", dpi=50), figure.get_label()

    picture(before := frame(0))
    with drawing.reusing(before):
        after = frame(-1)
    assert after is before
    assert picture(after) == picture(frame(-1))


@pytest.mark.parametrize("name", ["mode_and_mean", "scores", "map_is_ridge", "bad_prior"])
def test_the_three_methods_keep_their_colours(name):
    colours = {"ML": "#D55E00", "MAP": "#0072B2", "Bayes": "#009E73"}
    lines = [line for axes in getattr(cj.lessons, f"plot_{name}")().axes for line in axes.lines]
    drawn = {(line.get_label().split(":")[0], line.get_color()) for line in lines}
    named = {pair for pair in drawn if pair[0] in colours}
    assert len(named) >= 2
    assert named <= colours.items()


def test_a_users_matplotlib_settings_change_no_page():
    exhibit = LESSONS[1].exhibits[2]
    with matplotlib.rc_context({"savefig.bbox": "tight", "font.size": 30, "axes.grid": True}):
        styled = frames.draw(exhibit)
        assert matplotlib.rcParams["font.size"] == 30
    assert styled.files == frames.draw(exhibit).files


def test_a_notebook_can_show_a_figure_without_pyplot():
    assert cj.lessons.plot_kernel_sum()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("bases", {"width": 0}),
        ("overfitting", {"degree": -1}),
        ("overfitting", {"degree": 10}),
        ("descent", {"fraction": 0}),
        ("level_curves", {"penalty": -1}),
        ("sequential", {"rows": 21}),
        ("predictive", {"rows": 0}),
        ("three_ways", {"prior_precision": -1}),
        ("equivalent_kernel", {"basis": "Fourier"}),
        ("approximations", {"rows": 1}),
        ("pooling", {"group_sd": 0}),
        ("slip", {"derivation": "Z"}),
        ("own_three_ways", {"data": cj.datasets.manatees(), "rows": 14}),
        ("own_scores", {"data": cj.datasets.manatees(), "strength": 0}),
    ],
)
def test_bad_arguments_are_refused(name, arguments):
    plot = getattr(cj.lessons, f"plot_{name}")
    with pytest.raises(cj.InputError):
        plot(**arguments)


def numbers(text):
    return [float(each) for each in re.findall(r"-?\d+(?:\.\d+)?", text.replace("−", "-"))]


def shown(printed, *figures):
    """Whether every number that is printed is also under one of the figures."""
    readings = numbers(" ".join(figure.get_label() for figure in figures))
    return numbers(printed) and set(numbers(printed)) <= set(readings)


REPRODUCES = {
    "least-squares": lambda names, _: (
        f"Slope {names['fit'].weights[1]:.3f}" in cj.lessons.plot_springs().get_label()
    ),
    "basis-functions": lambda names, _: (
        f"{abs(names['fit'].weights).max():,.0f}" in cj.lessons.plot_overfitting(9).get_label()
    ),
    "gradient-descent": lambda _, out: f"{LESSONS[3].facts()['limit']:.4g} is safe" in out,
    "regularisation": lambda names, _: names["fit"].mean[0] == LESSONS[4].facts()["mean"],
    "bias-and-variance": lambda names, _: np.allclose(
        names["drawn"].variance, bias_variance.simulated(*bias_variance.LECTURE).variance
    ),
    "sequential-learning": lambda _, out: shown(out, cj.lessons.plot_sequential(rows=20)),
    "predictive-distribution": lambda names, out: (
        np.allclose(names["fit"].mean, predictive.posterior(4).mean) and out.endswith("\nagree\n")
    ),
    "ml-map-bayes": lambda _, out: shown(out, cj.lessons.plot_three_ways()),
    "equivalent-kernel": lambda _, out: (
        "True" in out
        and shown(out, cj.lessons.plot_equivalent_kernel(), cj.lessons.plot_gaussian_process())
    ),
    "choosing-a-model": lambda _, out: np.allclose(
        np.reshape(numbers(out), (10, 3)).T[1:], model_choice.criteria(25, 0.1)[1:], atol=0.005
    ),
    "approximations": lambda _, out: shown(out, cj.lessons.plot_approximations()),
    "pooling": lambda names, out: (
        shown(out.partition("estimated")[0], cj.lessons.plot_pooling())
        and np.isclose(names["estimated"].group_sd[0], LESSONS[13].facts()["estimated"])
    ),
    "find-the-slip": lambda names, out: (
        np.isclose(names["rate"], slips.claim("A").rate) and out.startswith("disagree")
    ),
}


@pytest.mark.parametrize("lesson", cases(LESSONS.values()))
def test_the_printed_code_reproduces_the_lesson(lesson, capsys):
    names = {}
    exec(lesson.snippet, names)
    out = capsys.readouterr().out
    assert REPRODUCES[lesson.name](names, out)
    assert lesson.printed() == out.rstrip()


def test_both_figures_of_sequential_learning_open_at_one_prior():
    posterior = sequential.belief(2, sequential.WIDE)
    contour = sequential.contour_of_truth(posterior)
    assert f"{contour:.1%} contour" in cj.lessons.plot_sequential().get_label()
    assert f"{contour:.0%} at n = 2," in cj.lessons.plot_four_stages().get_label()
