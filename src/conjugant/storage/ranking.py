"""A ranking as JSON values. Its `kind` tells it from a saved comparison, which has none."""

from collections.abc import Iterable, Sized
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from conjugant.results.ranking import Criterion, Details, Prediction, Ranking, Score
from conjugant.storage.document import FORMAT_VERSION, check_version

_KIND = "ranking"


@dataclass(frozen=True)
class _Saved:
    format_version: int
    kind: str
    by: Criterion
    scores: tuple[Score, ...]
    notes: tuple[str, ...]
    command: str
    details: Details


def is_ranking(document: Any) -> bool:
    return isinstance(document, dict) and document.get("kind") == _KIND


def to_document(ranking: Ranking) -> dict[str, Any]:
    scores = tuple(replace(score, name=str(score.name)) for score in ranking)
    evidence = tuple(
        tuple(replace(score, name=str(score.name)) for score in group)
        for group in ranking.details.evidence
    )
    details = replace(ranking.details, evidence=evidence)
    return vars(
        _Saved(FORMAT_VERSION, _KIND, ranking.by, scores, ranking.notes, ranking.command, details)
    )


def from_document(document: Any) -> Ranking:
    """The inverse of `to_document`. Raises `ValueError` if the document is not one of those."""
    check_version(document)
    saved = msgspec.convert(document, _Saved)
    names, models = [score.name for score in saved.scores], saved.details.models
    mentioned = {s.name for group in saved.details.evidence for s in group}
    mentioned |= {point.model for point in saved.details.sweep}
    if not names or names != [model.name for model in models] or mentioned - set(names):
        raise ValueError("its scores and its models do not match")
    for model in models:
        _require_one_length(model.predictions)
        if curves := model.curves:
            _require_one_length(curves.predictions, curves.x)
            _require_one_length((), curves.observed_x, curves.observed_y)
        if model.residuals:
            _require_one_length((), model.residuals.fitted, model.residuals.residual)
    return Ranking(saved.by, saved.scores, saved.notes, saved.command, saved.details)


def _require_one_length(predictions: Iterable[Prediction], *others: Sized) -> None:
    columns = [c for p in predictions for c in (p.mean, p.sd, p.lower, p.median, p.upper)]
    if len({len(column) for column in (*columns, *others)}) > 1:
        raise ValueError("its columns differ in length")
