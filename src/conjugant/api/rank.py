"""Compare models of the same targets, by leave-one-out and by evidence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from scipy import special

from conjugant.analytic.fit import Fit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.catalogue import fit
from conjugant.core import settings
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.settings import GaussianProcess, Variant

_MOST_REFITS, _MOST_WORK = 500, 2e8
"""Settings are chosen afresh for each row up to this many rows, and rows times a fit's size cubed.

That bounds the refits to some seconds.
"""
_FOLDS = 10


@dataclass(frozen=True)
class Score:
    """One model's standing. Whatever does not exist, or cannot be compared, is None.

    Attributes:
        loo: the sum of ln p(t_i | every other row), which ArviZ calls elpd.
        loo_behind: how far that is below the best model's; `loo_behind_se` is from paired rows.
        probability: of the model given the data, if all were equally likely before.
    """

    name: str
    loo: float | None = None
    loo_se: float | None = None
    loo_behind: float | None = None
    loo_behind_se: float | None = None
    log_evidence: float | None = None
    probability: float | None = None


@dataclass(frozen=True, repr=False)
class Ranking:
    """Scores, best first. Index it by a model's name."""

    by: Literal["loo", "evidence"]
    scores: tuple[Score, ...]

    @property
    def best(self) -> str:
        return self.scores[0].name

    @property
    def table(self) -> Any:
        """The scores as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.scores)).set_index("name").astype(float)

    def __iter__(self) -> Iterator[Score]:
        return iter(self.scores)

    def __getitem__(self, name: str) -> Score:
        return {score.name: score for score in self.scores}[name]

    def __repr__(self) -> str:
        return f"Ranked by {self.by}:\n{self.table.dropna(axis=1).to_string(index_names=False)}"


def rank_models(
    models: Mapping[str, tuple[Variant, Data]], *, by: Literal["loo", "evidence"] = "loo"
) -> Ranking:
    """Fit each named (variant, data) and rank them. The designs may differ; the targets may not.

    Evidences are compared only if no setting was chosen from the targets, and every prior is proper
    or all are improper in the same way. Leave-one-out chooses such settings without the row.
    """
    if by not in ("loo", "evidence"):
        raise InputError(f"by must be 'loo' or 'evidence', not {by!r}.")
    pairs = list(models.values()) if isinstance(models, Mapping) else []
    if len(pairs) < 2 or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs
    ):
        raise InputError("Give two or more models, as {name: (variant, data)}.")
    fits = {name: (variant, fit(variant, data), data) for name, (variant, data) in models.items()}
    first, (*_, reference) = next(iter(fits.items()))
    for name, (*_, data) in fits.items():
        if not np.array_equal(data.targets, reference.targets):
            raise InputError(
                f"{name!r} and {first!r} are fitted to different targets, so their scores cannot "
                "be compared: use the same rows, in the same order and units."
            )
    columns: dict[str, Array] = {}
    for criterion, scorer in (("loo", _loo_columns), ("evidence", _evidence_columns)):
        try:
            columns |= scorer(fits)
        except (InputError, NoClosedFormError):
            if criterion == by:
                raise
    names = list(fits)
    order = np.argsort(-columns["loo" if by == "loo" else "log_evidence"], kind="stable")
    scores = (Score(names[k], **{key: float(v[k]) for key, v in columns.items()}) for k in order)
    return Ranking(by, tuple(scores))


def _held_out(variant: Variant, exact: Fit, data: Data) -> Array:
    """ln p(t_i | every other row), under settings that were chosen without t_i.

    On large data they are chosen without the whole of the row's fold.
    """
    if not variant.estimated:
        return exact.loo()
    size = data.rows if isinstance(variant, GaussianProcess) else data.weights
    cheap = data.rows <= _MOST_REFITS and data.rows * size**3 <= _MOST_WORK
    folds, values = data.rows if cheap else min(_FOLDS, data.rows), np.full(data.rows, np.nan)
    # The rows are dealt out in the order of their targets, so that their own order does not matter.
    ranked = np.lexsort(np.atleast_2d(data.targets.T))
    for fold in range(folds):
        held = ranked[fold::folds]
        with suppress(ImproperError):
            chosen = fit(variant, data.take(np.delete(np.arange(data.rows), held))).model_settings
            values[held] = fit(chosen, data).loo(data.take(held))
    return values


def _loo_columns(fits: Mapping[str, tuple[Variant, Fit, Data]]) -> dict[str, Array]:
    pointwise = np.array([_held_out(*model) for model in fits.values()])
    for name, values in zip(fits, pointwise, strict=True):
        if np.isnan(values).any():
            raise InputError(
                f"{name!r} has no leave-one-out score, because its posterior is improper without "
                f"the row at index {np.isnan(values).argmax()}: use a proper prior."
            )
    behind = pointwise[pointwise.sum(axis=1).argmax()] - pointwise
    root = np.sqrt(pointwise.shape[1])
    return {
        "loo": pointwise.sum(axis=1),
        "loo_se": root * pointwise.std(axis=1),
        "loo_behind": behind.sum(axis=1),
        "loo_behind_se": root * behind.std(axis=1),
    }


def _evidence_columns(fits: Mapping[str, tuple[Variant, Fit, Data]]) -> dict[str, Array]:
    for name, (variant, *_) in fits.items():
        if variant.estimated:
            raise InputError(
                f"The evidence of {name!r} cannot be compared, because these settings were chosen "
                f"from the targets: {', '.join(variant.estimated)}. Use a prior that is given in "
                "full or the g-prior, or rank by='loo'."
            )
    factors = {name: _improper_factor(exact, data) for name, (_, exact, data) in fits.items()}
    if len(set(factors.values())) > 1:
        name = next(name for name, factor in factors.items() if factor is not None)
        raise InputError(
            f"The evidence of {name!r} holds an arbitrary constant from an improper prior that "
            "the other models do not share: use proper priors, or rank by='loo'."
        )
    evidence = np.array([exact.log_evidence for _, exact, _ in fits.values()])
    return {"log_evidence": evidence, "probability": special.softmax(evidence)}


def _improper_factor(exact: Fit, data: Data) -> object:
    """What the prior leaves flat, in a form that is equal just when the constants cancel."""
    variant = exact.model_settings
    flat, noise = np.empty((data.weights, 0)), None
    if isinstance(variant, settings.Flat | settings.Reference):
        flat, noise = np.eye(data.weights), getattr(variant, "flat_on", None)
    elif isinstance(variant, settings.Lasso):
        flat = Prior.of(variant.prior_rate, 0.0, data.weights).flat
    elif isinstance(prior := getattr(exact, "prior", None), Prior):
        flat, noise = prior.flat, "log-sigma" if isinstance(variant, settings.GPrior) else None
    if not (flat.size or noise):
        return None
    return noise, frozenset(column.tobytes() for column in (data.design @ flat + 0.0).T)
