"""Results as JSON values: the saved format, and what the command line prints."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from conjugant.core.errors import InputError
from conjugant.core.records import Provenance, Verdict
from conjugant.results.result import Failure, Result, ResultSet

FORMAT_VERSION = 1


@dataclass(frozen=True)
class DrawsFile:
    path: str
    sha256: str


@dataclass(frozen=True)
class _Envelope:
    verdict: Verdict
    comparisons: list[dict[str, Any]]
    failures: tuple[Failure, ...]
    title: str | None
    provenance: Provenance


def members(whole: Result | ResultSet) -> tuple[Result, ...]:
    return whole.results if isinstance(whole, ResultSet) else (whole,)


def summary(whole: Result | ResultSet) -> dict[str, Any]:
    """Everything but the draws and the figures' curves."""
    document = to_document(whole, [None] * len(members(whole)))
    for comparison in document["comparisons"]:
        del comparison["exhibits"], comparison["draws"]
    return document


def to_document(whole: Result | ResultSet, draws: list[DrawsFile | None]) -> dict[str, Any]:
    """One result is written like a set of one, without a title."""
    several = whole if isinstance(whole, ResultSet) else None
    return {
        "format_version": FORMAT_VERSION,
        "verdict": whole.verdict,
        "title": several and several.title,
        "provenance": whole.provenance,
        "failures": several.failures if several else (),
        "comparisons": [
            {"variant": result.variant, "verdict": result.verdict}
            | _builtins(replace(result, draws=file))
            for result, file in zip(members(whole), draws, strict=True)
        ],
    }


def check_version(document: Any) -> None:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("it states no format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"This result is in format {version}, newer than the format {FORMAT_VERSION} that "
            "this Conjugant reads: upgrade Conjugant."
        )


def from_document(document: Any) -> tuple[Result | ResultSet, list[DrawsFile | None]]:
    """The inverse of `to_document`. Raises `ValueError` if the document is not one of those."""
    check_version(document)
    envelope = msgspec.convert(document, _Envelope)
    saved = envelope.comparisons
    files = msgspec.convert([entry.get("draws") for entry in saved], list[DrawsFile | None])
    results = msgspec.convert([entry | {"draws": None} for entry in saved], tuple[Result, ...])
    whole: Result | ResultSet
    if envelope.title is not None:
        whole = ResultSet(
            title=envelope.title,
            results=results,
            provenance=envelope.provenance,
            failures=envelope.failures,
        )
    elif len(results) == 1:
        whole = results[0]
    else:
        raise ValueError(f"it should hold one result, not {len(results)}")
    stated = [envelope.verdict, *(entry.get("verdict") for entry in saved)]
    if stated != [part.verdict for part in (whole, *results)]:
        raise ValueError("its verdict does not follow from its checks")
    return whole, files


def strict_json(document: Any) -> str:
    """ASCII JSON that any parser accepts: a number that is not finite becomes null."""
    return json.dumps(_finite(_builtins(document)), indent=1, allow_nan=False) + "\n"


def _builtins(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda numpy_value: numpy_value.tolist())


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value
