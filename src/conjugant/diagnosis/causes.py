"""The slips that a search has found, as sentences."""

from collections.abc import Callable

from conjugant.derivation.expressions import Expr, add
from conjugant.derivation.slips import LOG_DENSITY, Slip
from conjugant.diagnosis.search import Cause, Trial

type Text = Callable[[Expr, str], str]
"""Prints an expression, as a value of the parameter that is named, if one is."""

TITLES = {
    "alpha": "first shape",
    "beta": "second shape",
    "dof": "degrees of freedom",
    "shift": "precision times its mean",
}
_LONGEST = 160
"""Characters of a formula that is still worth printing twice, right and wrong."""


def sentence(cause: Cause, text: Text) -> str:
    first = cause.trials[0]
    changed = {name for trial in cause.trials for slip in trial.slips for name in slip.changes}
    options = [" and ".join(_words(slip, text) for slip in trial.slips) for trial in cause.trials]
    does = ", or ".join(options)
    does = f"either {does}" if len(options) > 1 else does
    does = does if cause.sure else f"perhaps {does}"
    if not changed:
        spread = "mean" if "mean" in first.values(0) else "covariance"
        return f"The claim's {spread} {does}."
    if len(changed) > 1 or any(slip.whole for trial in cause.trials for slip in trial.slips):
        part = f"In its {TITLES.get(cause.quantity, cause.quantity)}, the"
        return f"{part if cause.quantity else 'The'} claim {does}."
    (name,) = changed
    subject = f"The claim's {TITLES.get(name, name)}"
    if (cause.quantity, name) == ("mean", "precision"):
        subject = "In the claim's mean, the precision"
    subject += f" {first.call}, and otherwise" * bool(first.call)
    right = text(first.form[name].value, name)
    spelt = all(slip.spelt for slip in first.slips) and len(options) == 1 and cause.sure
    if name == LOG_DENSITY or len(right) > _LONGEST or not spelt:
        return f"{subject} {does}."
    return (
        f"{subject} equals {text(_slipped(first, name), name)}, but should be {right}: it {does}."
    )


def _slipped(trial: Trial, name: str) -> Expr:
    changes = (new - old for old, new in (slip.changes[name] for slip in trial.slips))
    return add(trial.form[name].value, *changes)


def _words(slip: Slip, text: Text) -> str:
    words, name = slip.words, "" if slip.whole else next(iter(slip.changes), "")
    # Not `format`, since a variable's name may hold braces.
    for place, part in zip(("{old}", "{new}"), slip.quoted, strict=True):
        words = words.replace(place, text(part, name)) if place in words else words
    words += f", from {slip.source}" * bool(slip.source and not slip.whole)
    return words + f" ({slip.how})" * bool(slip.how)
