"""Priors that are given by coefficient name, put in the design's order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conjugant.analytic.fit import Fit
from conjugant.core.errors import InputError
from conjugant.core.settings import Variant
from conjugant.core.validation import as_vector


def fit_by_name(
    fit: Callable[[Any], Fit], variant: Variant, names: Sequence[str], outputs: int
) -> Fit:
    """`fit(variant)`, where a weight that a prior does not name keeps its default."""
    given: Any = variant
    named, partial = variant.by_name, []
    for setting, values in named.items():
        if stray := [name for name in values if name not in names]:
            listed = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
            raise InputError(f"{setting} names {stray[0]!r}, but the coefficients are {listed}.")
    if (means := named.pop("prior_mean", None)) is not None:
        rows = np.array([as_vector(means.get(n, 0.0), outputs, "A prior_mean") for n in names])
        given = replace(given, prior_mean=rows if outputs > 1 else rows[:, 0])
    for setting, values in named.items():
        if len(values) < len(names):
            default = getattr(fit(replace(given, **{setting: None})).variant, setting)
            values = dict(zip(names, as_vector(default, len(names), setting), strict=True)) | values
            partial.append(setting)
        given = replace(given, **{setting: [values[name] for name in names]})
    result = fit(given)
    result.estimated = (*partial, *variant.estimated)
    return result
