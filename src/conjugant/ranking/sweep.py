"""The models fitted again at each value of a setting."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from conjugant.core.arrays import finite_array
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import number
from conjugant.core.validation import BY_NAME, NUMERIC, Settings, as_vector
from conjugant.ranking.candidate import Candidate, total
from conjugant.ranking.details import coefficients, noise_sd
from conjugant.ranking.scores import comparable
from conjugant.results.ranking import Estimate, SweepPoint

_MOST_VALUES = 100
"""A panel is about three times as many pixels wide."""


def swept(candidates: Sequence[Candidate], sweep: Mapping[str, Any]) -> Iterator[SweepPoint]:
    """One setting at a time, in each model that has it."""
    if not isinstance(sweep, Mapping) or not all(isinstance(key, str) for key in sweep):
        raise InputError("Give sweep as {setting: values}, such as {'g': [1, 10, 100]}.")
    for setting, given in sweep.items():
        values = np.unique(finite_array(given, f"The values of {setting}")).tolist()
        if not 2 <= len(values) <= _MOST_VALUES:
            raise InputError(f"A sweep takes 2 to {_MOST_VALUES} values, not {len(values)}.")
        takers = [one for one in candidates if _varied(one, setting, values[0])]
        if not takers:
            known = sorted({name for one in candidates for name in _numeric(one.fit.variant)})
            raise InputError(
                f"No model has {setting!r} to sweep: "
                + (f"choose from {', '.join(known)}." if known else "use a variant with a prior.")
            )
        for one in takers:
            fits = [Candidate(one.name, _varied(one, setting, v), one.data) for v in values]
            evidence = [len(group) for group in comparable(fits)] == [len(fits)]
            for value, fitted in zip(values, fits, strict=True):
                yield _point(fitted, setting, value, evidence)


def _point(fitted: Candidate, setting: str, value: float, evidence: bool) -> SweepPoint:
    loo, error = np.nan, np.nan
    estimates: list[Estimate] = []
    with suppress(NoClosedFormError):
        loo, error = total(fitted.loo)
    with suppress(NoClosedFormError):
        estimates += coefficients(fitted)
    with suppress(NoClosedFormError):
        estimates.append(noise_sd(fitted.fit))
    scores = map(number, (loo, error, fitted.fit.log_evidence if evidence else None))
    loo_score, loo_se, log_evidence = scores
    name = str(fitted.name)
    return SweepPoint(name, setting, value, loo_score, loo_se, log_evidence, tuple(estimates))


def _numeric(settings: Settings) -> list[str]:
    """The settings that take numbers, a kernel's included."""
    kernel = getattr(settings, "kernel", None)
    own = [name for name in settings.as_dict() if name in NUMERIC]
    return own + (_numeric(kernel) if kernel else [])


def _varied(candidate: Candidate, setting: str, value: float) -> Any:
    """The variant with that value, or None if it has no such setting.

    A setting such as "prior_precision[x]" is one coefficient's.
    """
    variant: Any = candidate.variant
    names = candidate.data.names
    if entry := re.fullmatch(rf"({'|'.join(BY_NAME)})\[(.+)\]", setting):
        setting, name = entry.groups()
        if name not in names or not hasattr(variant, setting):
            return None
        others = getattr(variant, setting)
        if not isinstance(others, dict | None):
            others = dict(zip(names, as_vector(others, len(names), setting), strict=True))
        return replace(variant, **{setting: (others or {}) | {name: value}})
    if setting not in _numeric(candidate.fit.variant):
        return None
    if hasattr(variant, setting):
        return replace(variant, **{setting: value})
    chosen: Any = candidate.fit.variant
    kernel = variant.kernel or type(chosen.kernel)()
    return replace(variant, kernel=replace(kernel, **{setting: value}))
