"""Whether the claim is the model's density with one of its terms left out, repeated or added."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.errors import FAILURES
from conjugant.diagnosis.conditional import Conditional
from conjugant.diagnosis.wording import same, shown

type Piece = Literal["term", "part", "jacobian"]

_EXACT = 1e-8
"""What a right match may miss by, as a share of the claim's error: half a double's digits."""
_LOOSEST = 1e-4
"""The most that it may miss by however coarse the rounding, or a near miss would be named."""
_ROUNDING, _SIGNAL = 10, 1e3
"""Multiples of the noise: what a sum of several log densities has, and what a term must exceed."""


def explain_by_terms(conditional: Conditional, noise: float, *, counted: bool, weigh: bool) -> str:
    """A sentence if the gap along this factor is a multiple of one term, and otherwise nothing.

    Args:
        counted: the error already equals one of the model's sizes, which a power of the variable
            would only restate.
        weigh: a term may have any weight. That is no finding where it only restates one wrong
            parameter, or where the error changes with other variables.
    """
    usable = np.isfinite(conditional.residuals)
    gaps = conditional.residuals[usable]
    if not conditional.conclusive or not conditional.found.model.term_names:
        return ""
    slack = min(
        _ROUNDING * noise + _EXACT * conditional.variation, _LOOSEST * conditional.variation
    )
    matches: list[tuple[Piece, str, float]] = []
    for kind, name, heights in _candidates(conditional, conditional.test_values[usable]):
        change = heights - heights[0]
        if np.isfinite(change).all() and np.abs(change).max() > _SIGNAL * noise:
            missing = float(gaps @ change / (change @ change))
            if np.abs(gaps - missing * change).max() <= slack:
                matches.append((kind, name, missing))
    causes = _exact_causes(matches, counted=counted)
    if len(causes) == 1:
        return f"The claim {causes[0]}."
    if causes:
        return f"More than one slip would give this: the claim {'; or it '.join(causes)}."
    # Any weight fits a term of the right form, so it says something only if no other has that form.
    if len(matches) == 1 and matches[0][0] == "term" and conditional.enough_values and weigh:
        _, name, missing = matches[0]
        weight = f"{name} {shown(1 - missing, 1)[0]} times the weight that the model does"
        if _is_precision_alone(conditional, slack):
            return f"A miscount in the precision alone would do this, as would giving {weight}."
        return f"The claim gives {weight}."
    return ""


def _is_precision_alone(conditional: Conditional, slack: float) -> bool:
    """Whether the gap in one number is a multiple of its square, as a centred normal prior is."""
    if len(conditional.centre) > 1:
        return False
    x = conditional.test_values[np.isfinite(conditional.residuals), 0]
    gaps, squares = conditional.residuals[np.isfinite(conditional.residuals)], x**2 - x[0] ** 2
    return bool(np.abs(gaps - squares * (gaps @ squares) / (squares @ squares)).max() <= slack)


def _exact_causes(matches: list[tuple[Piece, str, float]], *, counted: bool) -> list[str]:
    """Every slip that fits, since terms of the same form cannot be told apart."""
    causes = []
    for amount, words in (
        (1, "is what the model gives without {}"),
        (-1, "counts {} twice, where the model counts it once"),
        (2, "has the wrong sign on the log of {}"),
    ):
        exact = [(kind, name) for kind, name, missing in matches if same(missing, amount)]
        names = [name for kind, name in exact if kind == "term"]
        # A part may be all of its own term that varies.
        owners = {name.rpartition(" of ")[2] for name in names}
        names += [n for k, n in exact if k == "part" and n.rpartition(" of ")[2] not in owners]
        causes += [words.format(" or ".join(dict.fromkeys(names)))] if names else []
    for kind, name, missing in matches:
        if kind == "jacobian" and not counted and any(same(abs(missing), p) for p in (1, 2)):
            how = "divided" if missing > 0 else "multiplied"
            causes.append(
                f"is the right density {how} by {name}{'²' * (abs(missing) > 1.5)}, as a miscount "
                "in an exponent or a missing or extra Jacobian would make it"
            )
    return causes


def _candidates(conditional: Conditional, values: Array) -> Iterator[tuple[Piece, str, Array]]:
    model, factor = conditional.found.model, conditional.factor
    terms = list(zip(*(model.terms(conditional.at(value)) for value in values), strict=True))
    entries = [np.reshape(term, (len(values), -1)) for term in terms]
    for name, term in zip(model.term_names, entries, strict=True):
        yield "term", name, term.sum(axis=1)
    if not set(factor.names) & (model.transformed | model.discrete):
        with suppress(*FAILURES):
            mirrored = [model.terms(conditional.at(-value)) for value in values]
            for name in factor.names:
                k = model.names.index(name)
                odd = (entries[k].sum(axis=1) - [terms[k].sum() for terms in mirrored]) / 2
                yield "part", f"the prior mean of {name}", odd
    for k, observed in enumerate(model.data, start=len(model.names)):
        if entries[k].shape[1] > 1:
            first, last = entries[k][:, 0], entries[k][:, -1]
            alike = np.allclose(first - first[0], last - last[0], rtol=_EXACT / 10, atol=0)
            yield "part", f"{'one' if alike else 'the first'} observation of {observed}", first
            if not alike:
                yield "part", f"the last observation of {observed}", last
    if values.shape[1] == 1 and factor.names[0] in model.transformed:
        name, x = factor.label, values[:, 0]
        yield "jacobian", name, np.log(x)
        yield "jacobian", f"{name} (1 - {name})", np.log(x * (1 - x))
