"""Draws of two quantities, by ArviZ, under exact contours."""

import math
from dataclasses import replace

import arviz_plots as azp
import numpy as np
import xarray as xr
from numpy.polynomial import Polynomial

from conjugant.core.plot_data import Pair, PairSlice
from conjugant.reports.figures.panels import (
    CLAIM,
    DRAWS_DARK,
    EXACT,
    SQUARE,
    WIDE,
    Panel,
    PanelGroup,
    finish,
    new_axes,
    span,
)
from conjugant.reports.figures.samples import (
    SAMPLE,
    bulk,
    collection,
    drawable_entries,
    values_of,
)
from conjugant.reports.text import percent
from conjugant.reports.wording import expected
from conjugant.results.result import Result

_MOST_PAIRS, _POINTS = 3, 400


def pairs(result: Result) -> PanelGroup | None:
    drawable = drawable_entries(result)
    chosen = [p for p in result.exhibits.pairs if p.x in drawable and p.y in drawable][:_MOST_PAIRS]
    if not chosen:
        return None
    word = expected(result)
    levels = ", ".join(map(percent, sorted(set(chosen[0].probabilities))))
    caption = f"Up to {_POINTS} draws, under contours that hold {levels} of the {word} posterior."
    if chosen[0].among > len(chosen):
        among = chosen[0].among
        caption += (
            f" These are the {len(chosen)} of {among:,} pairs whose correlation is furthest off."
        )
    elif not chosen[0].among and len(drawable) > _MOST_PAIRS:
        caption += " These are the first pairs."
    if any(map(_tight_trend, chosen)):
        caption += " Where a pair lies too close to a line to see, that trend is taken out."
    keys = [("dot", DRAWS_DARK, "draws"), ("line", EXACT, word)]
    return PanelGroup("Pairs", caption, [_pair(result, pair) for pair in chosen], keys)


def pair_slices(result: Result) -> PanelGroup | None:
    shown = result.exhibits.pair_slices
    if not shown:
        return None
    levels = " and ".join(map(percent, sorted(set(shown[0].truth.probabilities))))
    caption = f"Contours that hold {levels}, for a pair whose dependence the claim gets most wrong."
    keys = [("line", EXACT, "the model's own density"), ("line", CLAIM, "the claim")]
    return PanelGroup(
        "The claim over the truth, in pairs", caption, list(map(_slice, shown)), keys, True
    )


def _slice(shown: PairSlice) -> Panel:
    axes, claim, truth = new_axes(WIDE), shown.claim, shown.truth
    for side, colour in ((truth, EXACT), (claim, CLAIM)):
        for contour in zip(side.contours_x, side.contours_y, strict=True):
            axes.plot(*contour, color=colour)
    panel = finish(
        axes,
        "",
        f"The claimed contours of {claim.y.label} against {claim.x.label} over the model's own",
        span(*claim.contours_x, *truth.contours_x),
        span(*claim.contours_y, *truth.contours_y),
        x_label=claim.x.label,
        y_label=claim.y.label,
    )
    return replace(panel, title=f"Given {shown.given}" if shown.given else "")


def _pair(result: Result, pair: Pair) -> Panel:
    x, y = (values_of(result, entry).ravel() for entry in (pair.x, pair.y))
    contours_y, y_label = list(map(np.array, pair.contours_y)), pair.y.label
    if trend := _tight_trend(pair):
        y, y_label = y - trend(x), f"{y_label} − trend"
        contours_y = [up - trend(at) for at, up in zip(pair.contours_x, contours_y, strict=True)]
    step = math.ceil(len(x) / _POINTS)
    tree, grid, (axes,) = collection([x[None, ::step]], SQUARE)
    style = {"ylabel": False, "scatter": {"color": DRAWS_DARK, "size": 7, "alpha": 0.4}}
    focus = xr.DataArray(y[None, ::step], dims=SAMPLE)
    visuals = {"xlabel": False} | style
    azp.plot_pair_focus(tree, focus, sample_dims=SAMPLE, plot_collection=grid, visuals=visuals)
    for contour in zip(pair.contours_x, contours_y, strict=True):
        axes.plot(*contour, color=EXACT, linewidth=1, zorder=3)
    title = f"{y_label} against {pair.x.label}"
    return finish(
        axes,
        title,
        f"Draws of {title}, under exact contours",
        span(bulk(x), *pair.contours_x),
        span(bulk(y), *contours_y),
        x_label=pair.x.label,
        y_label=y_label,
    )


def _tight_trend(pair: Pair) -> Polynomial | None:
    """The line along the exact contours, if they are so thin that they would hide the draws."""
    if not pair.contours_x:
        return None
    x, y = np.concatenate(pair.contours_x), np.concatenate(pair.contours_y)
    trend = Polynomial.fit(x, y, 1)
    return trend if np.ptp(y - trend(x)) < 0.1 * np.ptp(y) else None
