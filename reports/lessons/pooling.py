"""Lesson 13: no pooling, complete pooling and partial pooling of group means."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from conjugant.analytic.tools.arguments import positive
from conjugant.catalogue import fit
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import Mixed
from conjugant.io.reading import read
from conjugant.reports.lessons import drawing
from conjugant.reports.lessons.drawing import BAYES, FAINT, INK, ML, PLUM, Method
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider
from conjugant.reports.lessons.scoring import standard_error

SIZES = np.array([1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20])
GROUP = np.repeat(np.arange(len(SIZES)), SIZES)
SPREAD, SPREADS, DATA_SETS = 0.5, (0.1, 0.25, 0.5, 1.0, 2.0), 100
POOLINGS = (
    ML._replace(label="none"),
    Method("complete", PLUM, "D"),
    BAYES._replace(label="partial"),
)


def simulate(spread: float, seed: int = 1) -> tuple[Array, Array]:
    """The groups' true means, of sd `spread`, and targets with noise of sd 1 about them."""
    rng = np.random.default_rng(seed)
    means = rng.normal(0, spread, len(SIZES))
    return means, means[GROUP] + rng.normal(size=len(GROUP))


@cache
def _groups() -> Data:
    return read({"t": simulate(SPREAD)[1], "group": GROUP}, "t ~ 1 + (1 | group)")


def mixed(targets: Array, group_sd: float | None = None) -> Any:
    """The mixed fit: at the REML variances, or at `group_sd` and the true noise."""
    variant = Mixed() if group_sd is None else Mixed(group_scale=group_sd, noise_precision=1.0)
    return fit(variant, _groups().with_targets(targets))


def estimates(targets: Array, group_sd: float | None = None) -> Array:
    """(poolings, groups): each group's mean with no, complete and partial pooling."""
    weights = mixed(targets, group_sd).mean
    own, shared = np.bincount(GROUP, targets) / SIZES, np.full(len(SIZES), targets.mean())
    return np.array([own, shared, weights[0] + weights[1:]])


def _in_words(errors: Array) -> str:
    return ", ".join(f"{way.label} {each:.2f}" for way, each in zip(POOLINGS, errors, strict=True))


def plot_pooling(group_sd: float = SPREAD) -> Figure:
    """Twelve groups' means under each kind of pooling, and how far each group trusts itself."""
    means, targets = simulate(SPREAD)
    three = estimates(targets, positive(group_sd, "group_sd"))
    figure, (left, right) = drawing.panels(2)
    places = np.arange(len(SIZES))
    left.vlines(places, three[0], three[2], color=FAINT, lw=2)
    left.axhline(three[1, 0], color=PLUM, lw=1.5, label="complete")
    for method, values in zip(POOLINGS[::2], three[::2], strict=True):
        left.plot(places, values, method.marker, color=method.colour, label=method.label)
    left.plot(places, means, "+", color=INK, ms=9, mew=1.4, label="truth")
    left.set_xticks(places, list(map(str, SIZES)))
    top = three[0].max() + 0.35 * np.ptp(three[0])
    drawing.label(left, "Twelve groups", "rows in the group", "group mean", ylim=(None, top))
    drawing.legend(left, ncols=2)
    rows = np.linspace(1, SIZES[-1], 96)
    right.plot(rows, rows / (rows + group_sd**-2), color=BAYES.colour, lw=2.2)
    drawing.label(
        right, "Trust in a group's own mean", "rows in the group", "share k", ylim=(0, 1.03)
    )
    errors = np.sqrt(np.mean((three - means) ** 2, axis=1))
    return drawing.described(figure, f"Root mean square error, by pooling: {_in_words(errors)}.")


@cache
def squared_errors(spread: float) -> Array:
    """(poolings, data sets). Partial pooling estimates both variances from each data set."""
    sets = (simulate(spread, seed) for seed in range(DATA_SETS))
    return np.array([np.mean((estimates(t) - means) ** 2, axis=1) for means, t in sets]).T


def plot_pooling_errors() -> Figure:
    """Each kind of pooling's error against how much the groups differ, over 100 data sets."""
    figure, (axes,) = drawing.panels(1)
    trials = np.stack([squared_errors(spread) for spread in SPREADS], axis=1)
    errors = np.sqrt(trials.mean(axis=-1))
    bars = standard_error(trials) / errors  # Two standard errors of the root.
    for method, values, bar in zip(POOLINGS, errors, bars, strict=True):
        axes.vlines(SPREADS, values - bar, values + bar, color=method.colour, lw=1.2)
        axes.plot(SPREADS, values, color=method.colour, marker=method.marker, label=method.label)
    drawing.log_axis(axes, "x", SPREADS)
    drawing.log_axis(axes, "y", (0.2, 0.5, 1, 2))
    drawing.label(axes, "Error in the group means", "true sd between groups", "root mean square")
    drawing.legend(axes, "upper left")
    middle = _in_words(errors[:, SPREADS.index(SPREAD)])
    return drawing.described(figure, f"At a true sd of {SPREAD:g}, the errors are: {middle}.")


LESSON: Lesson = Lesson(
    "pooling",
    "Pooling",
    "How much should a small group borrow from the others?",
    (
        Exhibit(
            plot_pooling,
            "One data set. Partial pooling moves each group's own mean towards the common one, "
            "and the smallest groups by the largest share. The slider sets the model's τ; the "
            "data stay the same.",
            (Slider("group_sd", "Sd between groups τ", (0.02, 0.1, 0.25, SPREAD, 1.0, 2.0, 10.0)),),
        ),
        Exhibit(
            plot_pooling_errors,
            f"Averages over {DATA_SETS} data sets, with bars of two standard errors. Each extreme "
            "fails at one end. Partial pooling is told neither variance, and is best or near it "
            "throughout.",
        ),
    ),
    """\
import numpy as np
import conjugant as cj

rng = np.random.default_rng(1)
group = np.repeat(np.arange(12), [1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20])
means = rng.normal(0, 0.5, 12)
table = {"t": means[group] + rng.normal(size=len(group)), "group": group}

for name, variant, formula in [
    ("none", cj.Flat(), "t ~ 0 + C(group)"),
    ("complete", cj.Flat(), "t ~ 1"),
    ("partial", cj.Mixed(group_scale=0.5, noise_precision=1), "t ~ 1 + (1 | group)"),
]:
    fit = cj.fit(variant, cj.read(table, formula))
    errors = fit.predict({"group": np.arange(12)}).mean() - means
    print(f"{name}: error {np.sqrt(np.mean(errors**2)):.2f}")

estimated = cj.fit(cj.Mixed(), cj.read(table, "t ~ 1 + (1 | group)"))
print(f"estimated sd between groups: {estimated.group_sd[0]:.2f}")
""",
    lambda: {"estimated": mixed(simulate(SPREAD)[1]).group_sd[0]},
)
