"""The two criteria: leave-one-out, and the evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from conjugant.analytic.fits.prior import Prior
from conjugant.core import settings
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import number
from conjugant.ranking.candidate import Candidate, total
from conjugant.results.ranking import Criterion, Score

type Scored = tuple[dict[str, Score], list[str]]
"""The models that have a score, and a note for each that has none."""

_INSTEAD = ", or rank by leave-one-out"


def ranked(candidates: Sequence[Candidate], by: Criterion) -> tuple[list[Score], list[str]]:
    """Best first, with notes. Only the criterion that decides the order has to be comparable."""
    found: dict[str, dict[str, Score]] = {}
    notes = []
    for criterion, scorer in (("loo", _by_loo), ("evidence", _by_evidence)):
        try:
            found[criterion], missing = scorer(candidates)
            if len(found[criterion]) < min(2, len(candidates)):
                raise InputError(" ".join(missing))
        except InputError as error:
            if criterion == by:
                raise
            found[criterion], missing = {}, [str(error).replace(_INSTEAD, "")]
        notes += missing

    def joined(name: str) -> Score:
        loo, evidence = (scores.get(name, Score(name)) for scores in found.values())
        return replace(loo, log_evidence=evidence.log_evidence, probability=evidence.probability)

    order = dict.fromkeys([*found[by], *(candidate.name for candidate in candidates)])
    return [joined(name) for name in order], notes


def _by_loo(candidates: Sequence[Candidate]) -> Scored:
    pointwise, notes = {}, []
    for one in candidates:
        try:
            values = pointwise[one.name] = one.loo
        except NoClosedFormError as error:
            notes.append(f"{one.name!r} has no leave-one-out score. {error}")
            continue
        if np.isnan(values).any():
            raise InputError(
                f"{one.name!r} has no leave-one-out score, because its posterior is improper "
                f"without the row at index {np.isnan(values).argmax()}: use a proper prior."
            )
    order = sorted(pointwise, key=lambda name: -pointwise[name].sum())
    return {
        name: Score(
            name,
            *map(number, (*total(pointwise[name]), *total(pointwise[order[0]] - pointwise[name]))),
        )
        for name in order
    }, notes


def _by_evidence(candidates: Sequence[Candidate]) -> Scored:
    for one in candidates:
        if one.fit.estimated:
            raise InputError(
                f"The evidence of {one.name!r} cannot be compared, because these settings were "
                f"chosen from the targets: {', '.join(one.fit.estimated)}. Use a prior that is "
                f"given in full or the g-prior{_INSTEAD}."
            )
    if len(set(map(_improper_factor, candidates))) > 1:
        name = next(one.name for one in candidates if not one.fit.evidence_comparable)
        raise InputError(
            f"The evidence of {name!r} holds an arbitrary constant from an improper prior that the "
            f"other models do not share: use proper priors or the g-prior{_INSTEAD}."
        )
    scores = {
        score.name: score for group in comparable(candidates) for score in evidence_scores(group)
    }
    return scores, [
        f"{c.name!r} has no exact evidence." for c in candidates if c.name not in scores
    ]


def comparable(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """The sets of models whose evidences can be compared with each other."""
    groups: dict[object, list[Candidate]] = {}
    for one in candidates:
        if not one.fit.estimated and one.fit.known_log_evidence is not None:
            groups.setdefault(_improper_factor(one), []).append(one)
    return list(groups.values())


def evidence_scores(group: Sequence[Candidate]) -> tuple[Score, ...]:
    """Comparable models, best first."""
    evidence = np.array([one.fit.log_evidence for one in group])
    chances = special.softmax(evidence)
    return tuple(
        Score(group[k].name, log_evidence=number(evidence[k]), probability=number(chances[k]))
        for k in np.argsort(-evidence, kind="stable")
    )


def _improper_factor(candidate: Candidate) -> object:
    """What the prior leaves flat, in a form that is equal only when the constants cancel."""
    exact, data, noise = candidate.fit, candidate.data, None
    if exact.evidence_comparable:
        return None
    variant = exact.model_settings
    if isinstance(variant, settings.Mixed) and variant.variances == "integrated":
        return candidate  # Its flat prior on a group sd has a constant of its own.
    if isinstance(variant, settings.Flat | settings.Reference | settings.Mixed):
        flat, noise = np.eye(data.weights), getattr(variant, "flat_on", None)
    elif isinstance(variant, settings.Lasso):
        flat = Prior.of(variant.prior_rate, 0.0, data.weights).flat
    elif isinstance(prior := getattr(exact, "prior", None), Prior):
        flat, noise = prior.flat, "log-sigma" if isinstance(variant, settings.GPrior) else None
    else:
        return candidate  # An improper prior of unknown form is shared with no other.
    return noise, frozenset(column.tobytes() for column in (data.design @ flat + 0.0).T)
