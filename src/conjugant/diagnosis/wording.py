"""A wrong number in words, and its relation to the model's sizes where there is an exact one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import sqrtm
from scipy.special import gammaln

from conjugant.core.arrays import Array
from conjugant.core.base import Model
from conjugant.core.records import Finding, number
from conjugant.diagnosis.families import Aspect, Parameter

_EXACT = 1e-6
"""The relative accuracy of a fitted parameter. Chance gives such a match once in a million."""
_SLIGHT = 1e-3
"""A remainder that is this share of an error leaves the three digits quoted of it unchanged."""
_DUST = 1e-12
"""A fitted number that is this small beside its neighbours is a zero that has been rounded."""
_MOST_SHOWN = 6
"""Entries of an array that fit in a sentence."""


def finding(variable: str, aspect: Aspect, size: float | None, text: str) -> Finding:
    """A finding against the formula or the model, and not the sampler."""
    return Finding("formula or model", variable, aspect, number(size), text)


def noted(fault: Finding, sentence: str) -> Finding:
    """The finding with one more sentence."""
    return replace(fault, text=f"{fault.text} {sentence}".rstrip())


def shown(*values: Array | float) -> list[str]:
    """The values as text, with as few digits as tell the first two apart."""
    arrays = [np.asarray(value, dtype=float) for value in values]
    largest = max(np.abs(array[np.isfinite(array)]).max(initial=0) for array in arrays)
    arrays = [np.where(np.abs(array) < _DUST * largest, 0.0, array) for array in arrays]
    for digits in range(4, 17):
        texts = [_text(array, digits) for array in arrays]
        if len(texts) < 2 or texts[0] != texts[1]:
            break
    return texts


def _text(value: Array, digits: int) -> str:
    if value.ndim:
        parts = [_text(entry, digits) for entry in value.ravel()[:_MOST_SHOWN]]
        return f"[{', '.join(parts + ['...'] * (value.size > _MOST_SHOWN))}]"
    text = f"{value:.{digits}g}"
    return text if abs(value) >= 1e7 else repr(float(text))


def same(first: Array | float, second: Array | float) -> bool:
    """Whether the two are equal to the accuracy of a fit, which chance would not give."""
    return bool(np.abs(np.subtract(first, second)).max() <= _EXACT * np.abs(second).max() < np.inf)


@dataclass(frozen=True)
class KnownNumbers:
    """The sizes of the data and of the variables, which a slip could have brought in."""

    counts: dict[str, int]

    @classmethod
    def of(cls, model: Model) -> "KnownNumbers":
        counts = {}
        for name, values in model.data.items():
            counts[f"the number of observations in {name}"] = values.size
            if values.ndim > 1:
                counts[f"the number of rows in {name}"] = len(values)
        for name, shape in model.shapes.items():
            square = name in model.constrained and len(shape) > 1
            label = f"the dimension of {name}" if square else f"the number of entries in {name}"
            counts[label] = shape[-1] if square else model.size(name)
        return cls({label: count for label, count in counts.items() if count > 1})

    def difference(self, amount: float, unit: float = 1.0) -> str | None:
        """What `amount` is a count of, in `unit`s."""
        found = [
            words + label
            for label, count in self.counts.items()
            for share, words in ((1, ""), (0.5, "half "))
            if same(abs(amount), share * count * unit)
        ]
        return ", or ".join(found) or None

    def factor(self, ratio: float) -> str | None:
        """What `ratio` is."""
        # Sizes that are equal would only repeat each other.
        return next((label for label, count in self.counts.items() if same(ratio, count)), None)

    def explains(self, ratio: float) -> bool:
        return bool(self.factor(max(ratio, 1 / ratio))) or same(max(ratio, 1 / ratio), 2)


def describe(parameter: Parameter, label: str, variable: str, known: KnownNumbers) -> list[Finding]:
    """The findings about a wrong parameter.

    Their `size` is in sds for a location, a ratio for a scale, and otherwise the difference.
    """
    claimed, right = parameter.claimed, parameter.right
    subject = f"The {parameter.name} of {label}"
    if claimed.ndim == 2:
        return _describe_matrix(parameter, subject, variable, known)
    # A mean of zero is fitted as almost zero, which would pass for a multiple of the other.
    if parameter.unit is not None and parameter.error > _EXACT:
        dust = _SLIGHT * _EXACT * np.linalg.norm(parameter.unit, axis=1).reshape(right.shape)
        claimed, right = (np.where(np.abs(v) < dust, 0.0, v) for v in (claimed, right))
        parameter = replace(parameter, claimed=claimed, right=right)
    worst = int(np.abs(claimed - right).argmax())
    if worst < _MOST_SHOWN:
        should, given = shown(right, claimed)
    else:
        # The first entries may be right, or all zero.
        should, given = shown(right.flat[worst], claimed.flat[worst])
        given += ", in the entry that is off most"
    size = float((claimed / right if parameter.aspect == "scale" else claimed - right).flat[worst])
    clauses = [_relation(parameter, known)]
    if parameter.unit is not None:
        size = parameter.error
        clauses.insert(0, f"off by {size:.3g} sd")
    text = f"{subject} should be {should}, not {given}: {', and '.join(filter(None, clauses))}."
    return [finding(variable, parameter.aspect, size, text)]


def confusion(parameter: Parameter) -> str:
    """What a parameter is, if it is a plain function of the right one."""
    claimed, right, name = parameter.claimed, parameter.right, parameter.name
    if claimed.ndim == 2:
        precision, root = np.linalg.inv(right), np.linalg.cholesky(right)
        sds, variances = np.sqrt(np.diag(right)), np.diag(np.diag(right))
        options = [
            ("the inverse of the right one", precision, "a precision and a covariance"),
            ("the square root of the right one", np.real(sqrtm(right)), ""),
            ("the square of the right one", right @ right, ""),
            ("the right one's Cholesky factor", root + np.tril(root, -1).T, ""),
            ("the right one's Cholesky factor multiplied in the wrong order", root.T @ root, ""),
            ("the diagonal of the right one, without its correlations", variances, ""),
            ("the right sds on a diagonal, without the correlations", np.diag(sds), ""),
            (
                "one over the precision's diagonal, not its inverse",
                np.diag(1 / np.diag(precision)),
                "",
            ),
            ("the precision inverted entry by entry", 1 / precision, ""),
            ("the right one's correlation matrix", right / np.outer(sds, sds), ""),
        ]
    else:
        sd, rate = name == "sd", name in ("rate", "scale")
        inverted = "a rate and a scale" if rate else "an sd and the root of a precision" * sd
        options = [
            ("the reciprocal of the right one", 1 / right, inverted),
            ("the square of the right one", right**2, "an sd and a variance" * sd),
            ("the square root of the right one", np.sqrt(right), ""),
            ("one over the square of the right one", right**-2.0, "an sd and a precision" * sd),
            ("the right one with its sign changed", -right, ""),
            ("the right one in reverse order", np.flip(right), ""),
        ]
    for words, value, confused in options:
        if same(claimed, value) and not same(right, value):
            return words + f", as when {confused} are confused" * bool(confused)
    return ""


def _relation(parameter: Parameter, known: KnownNumbers) -> str:
    claimed, right = parameter.claimed, parameter.right
    if confused := confusion(parameter):
        return f"it is {confused}"
    difference, ratio = (np.ravel(v)[0] for v in (claimed - right, claimed / right))
    shifted, scaled = same(claimed - right, difference), same(claimed - right, (ratio - 1) * right)
    by = f"too {'large' if difference > 0 else 'small'} by {abs(difference):.4g}"
    by += " in every entry" * (claimed.size > 1)
    if shifted and (count := known.difference(difference)):
        return f"{by}, which is {count}"
    exact = known.explains(ratio)
    if shifted and parameter.aspect == "shape" and not same(max(ratio, 1 / ratio), 2):
        return by
    if scaled and 0 < ratio < np.inf and (exact or parameter.aspect == "scale" or claimed.size > 1):
        return _times(ratio, known)
    if parameter.unit is not None:
        return ""
    return by if shifted else f"off by up to {np.abs(claimed - right).max():.4g}"


def _times(ratio: float, known: KnownNumbers) -> str:
    times = max(ratio, 1 / ratio)
    factor, cause = shown(times, 1)[0], known.factor(times)
    words = f"too {'large' if ratio > 1 else 'small'} by a factor of {factor}"
    return f"{words}, which is {cause}" if cause else words


def _describe_matrix(
    parameter: Parameter, subject: str, variable: str, known: KnownNumbers
) -> list[Finding]:
    claimed, right = parameter.claimed, parameter.right
    sds = [np.sqrt(np.diag(matrix)) for matrix in (claimed, right)]
    ratios = (sds[0] / sds[1]) ** 2
    k = int(np.abs(np.log(ratios)).argmax())
    ratio = float(ratios[k])
    if relation := _matrix_relation(parameter, ratio, known):
        aspect: Aspect = "correlation" if same(ratios, 1) and confusion(parameter) else "scale"
        return [finding(variable, aspect, ratio, f"{subject} is {relation}.")]
    should, given = shown(right[k, k], claimed[k, k])
    text = f"{subject} is off most at [{k}, {k}], which should be {should}, not {given}."
    scale = finding(variable, "scale", ratio, text)

    correlations = [m / np.outer(sd, sd) for m, sd in zip((claimed, right), sds, strict=True)]
    off = np.abs(correlations[0] - correlations[1])
    i, j = np.unravel_index(off.argmax(), off.shape)
    should, given = shown(correlations[1][i, j], correlations[0][i, j])
    text = f"{subject} has the wrong correlations: between entries {i} and {j} it should be "
    correlation = finding(
        variable, "correlation", float(off[i, j]), f"{text}{should}, not {given}."
    )
    if off[i, j] > abs(np.log(ratio)) / 2:
        return [correlation]
    ignored = same(correlations[0], np.eye(len(right))) and off[i, j] > _EXACT
    return [scale, correlation] if ignored else [scale]


def _matrix_relation(parameter: Parameter, ratio: float, known: KnownNumbers) -> str | None:
    claimed, right = parameter.claimed, parameter.right
    product, identity = claimed @ right, np.eye(len(right))
    if confused := confusion(parameter):
        return confused
    if Parameter("", claimed, ratio * right).error < _SLIGHT * min(parameter.error, _SLIGHT):
        return _times(ratio, known)
    if same(product, product[0, 0] * identity):
        cause = known.factor(product[0, 0])
        words = f"the inverse of the right one, times {product[0, 0]:.4g}"
        return f"{words} ({cause})" if cause else words
    return None


def describe_constant(
    model: Model, claimed: float, right: float, what: str = "log evidence"
) -> Finding:
    """The finding about a wrong log evidence, or a bound on it."""
    error = claimed - right
    should, given = shown(right, claimed)
    text = f"The {what} should be {should}, not {given}: "
    text += f"too {'large' if error > 0 else 'small'} by {abs(error):.4g}"
    cause = next(_constants(model, abs(error)), None)
    text += f", which is {cause}." if cause else "."
    if same(claimed, -right):
        text += " It is the right one with its sign changed."
    return finding(what, "constant", error, text)


def _constants(model: Model, amount: float) -> Iterator[str]:
    """The pieces of a normaliser that equal `amount`."""
    for words, unit in (("ln(2 pi)", np.log(2 * np.pi)), ("ln 2", np.log(2))):
        if count := KnownNumbers.of(model).difference(amount, unit):
            yield f"{words} times {count}"
    pieces = {"ln 2": np.log(2), "half of ln(2 pi)": np.log(2 * np.pi) / 2}
    for name, y in model.data.items():
        pieces[f"the sum of the log factorials of {name}"] = gammaln(y + 1.0).sum()
        ways = gammaln(y.size + 1) - gammaln(np.unique_counts(y).counts + 1).sum()
        pieces[f"the log of the number of orders in which {name} could have come"] = ways
    yield from (words for words, value in pieces.items() if same(amount, value))
