"""`rank_models`: models of the same targets, ranked by leave-one-out and by evidence."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.analytic.fit import coded_rows
from conjugant.core.data import Data
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.settings import Variant
from conjugant.core.threads import serial_numpy
from conjugant.io.streams import rereadable
from conjugant.ranking.candidate import Candidate
from conjugant.ranking.details import details
from conjugant.ranking.predictions import NewRows, has_plug_ins
from conjugant.ranking.scores import ranked
from conjugant.ranking.sweep import swept
from conjugant.results.provenance import call
from conjugant.results.ranking import Criterion, Ranking


@serial_numpy
def rank_models(
    models: Mapping[str, tuple[Variant, Data]],
    *,
    by: Criterion = "loo",
    sweep: Mapping[str, Sequence[float]] | None = None,
    predict: Any = None,
) -> Ranking:
    """Fit each named (variant, data) and rank them. The designs may differ; the targets may not.

    Evidences are compared only if no setting was chosen from the targets, and every prior is proper
    or all are improper in the same way. Leave-one-out chooses such settings without the row.

    Args:
        sweep: values of a setting, at each of which the models that have it are fitted again.
            With a sweep, one model is enough.
        predict: new rows, in any form that `fit.predict` takes.
    """
    if by not in ("loo", "evidence"):
        raise InputError(f"by must be 'loo' or 'evidence', not {by!r}.")
    pairs = list(models.values()) if isinstance(models, Mapping) else []
    if len(pairs) < (1 if sweep else 2) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs
    ):
        raise InputError("Give two or more models, as {name: (variant, data)}.")
    if not all(isinstance(variant, Variant) and isinstance(data, Data) for variant, data in pairs):
        raise InputError("Each model must be a variant, such as conjugant.GPrior(), and its data.")
    first, (_, reference) = next(iter(models.items()))
    for name, (_, data) in models.items():
        if not np.array_equal(data.targets, reference.targets):
            raise InputError(
                f"{name!r} and {first!r} are fitted to different targets, so their scores cannot "
                "be compared: use the same rows, in the same order and units."
            )
    every_name = {name for _, data in pairs for name in data.names}
    candidates = {
        name: Candidate(name, _without(every_name - set(data.names), variant), data)
        for name, (variant, data) in models.items()
    }
    new_rows = {} if predict is None else _predicted(list(candidates.values()), predict)
    scores, notes = ranked(list(candidates.values()), by)
    in_order = [candidates[score.name] for score in scores]
    points = () if sweep is None else tuple(swept(in_order, sweep))
    command = call(
        "rank_models", "models", by=by, sweep=sweep, predict=object() if new_rows else None
    )
    return Ranking(
        by, tuple(scores), tuple(notes), command, partial(details, in_order, new_rows, points)
    )


def _without(absent: set[str], variant: Variant) -> Variant:
    """One prior may serve several formulas, so it drops the names that only others have."""
    kept: dict[str, Any] = {
        setting: {name: value for name, value in values.items() if name not in absent}
        for setting, values in variant.by_name.items()
    }
    return replace(variant, **kept)


def _predicted(candidates: Sequence[Candidate], new_rows: Any) -> dict[str, NewRows]:
    found = {}
    try:
        source = rereadable(new_rows)
        for one in candidates:
            design = coded_rows(source(), one.fit.labels) if has_plug_ins(one) else None
            with suppress(NoClosedFormError):  # The model's notes say that it cannot predict.
                found[one.name] = NewRows(one.fit.predict(source()), design)
    except InputError as error:
        raise InputError(f"In the rows to predict: {error}") from None
    return found
