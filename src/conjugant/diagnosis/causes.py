"""The slips that a search has found, as sentences."""

from collections.abc import Callable

from conjugant.derivation.expressions import ONE, ZERO, Expr, add, factors, mul, terms
from conjugant.derivation.slips import INSTEAD, LOG_DENSITY, Slip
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
_LONGEST_QUOTED = 45
"""Of a longer term, only the part that has changed is quoted."""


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


def _narrowed(old: Expr, new: Expr) -> tuple[str, tuple[Expr, Expr]]:
    """The smallest parts in which two terms differ, and words for them."""
    if old.op == new.op == "pow" and old.tag == new.tag:
        return _narrowed(old.args[0], new.args[0])
    for split, join, nothing, kind in ((factors, mul, ONE, "factor"), (terms, add, ZERO, "term")):
        if shared := set(split(old)) & set(split(new)):
            old, new = (join(*(p for p in split(e) if p not in shared)) for e in (old, new))
            if new == nothing:
                return f"leaves out the {kind} {{old}}", (old, new)
            return (
                (f"has an extra {kind} {{new}}", (old, new))
                if old == nothing
                else _narrowed(old, new)
            )
    return INSTEAD, (old, new)


def _words(slip: Slip, text: Text) -> str:
    words, name = slip.words, "" if slip.whole else next(iter(slip.changes), "")
    quoted = slip.quoted
    if words == INSTEAD and len(text(quoted[0], name)) > _LONGEST_QUOTED:
        words, quoted = _narrowed(*quoted)
    # Not `format`, since a variable's name may hold braces.
    for place, part in zip(("{old}", "{new}"), quoted, strict=True):
        words = words.replace(place, text(part, name)) if place in words else words
    words += f", from {slip.source}" * bool(slip.source and not slip.whole)
    return words + f" ({slip.how})" * bool(slip.how and not words.startswith("leaves out the"))
