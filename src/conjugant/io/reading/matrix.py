"""Build a formula's matrix, after checking its size and its categories.

formulaic names the columns and chooses their contrasts, for which one row is enough. Each column is
then written once, straight into the matrix.
"""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.materializers.types import ScopedTerm
from formulaic.parser.types import Factor, Term
from formulaic.utils.cast import as_columns
from formulaic.utils.stateful_transforms import stateful_eval

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading.buffers import side_by_side
from conjugant.io.reading.formula import Aliases
from conjugant.io.reading.functions import FUNCTIONS, adapted
from conjugant.io.reading.rows import Columns
from conjugant.io.reading.table import listed, shown

type RowLabel = Callable[[int], str]
"""Names the row at a position, for messages."""


@dataclass
class Layout:
    """What the training rows settled about one side of a formula.

    Attributes:
        keys: the code of each factor.
        state: what transforms such as center() learnt.
        terms: for each column, the first column of its term.
        levels: the categories of each categorical factor.
        products: the factors to multiply, each with whether it leaves out its baseline.
        contrasts: for each such pair that is categorical, a row for each category.
    """

    keys: list[str]
    state: dict[str, Any] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    terms: list[int] = field(default_factory=list)
    levels: dict[str, list[Any]] = field(default_factory=dict)
    products: list[list[tuple[str, bool]]] = field(default_factory=list)
    contrasts: dict[tuple[str, bool], Array] = field(default_factory=dict)


_BLOCK = 1 << 17
"""Rows that one thread writes at a time."""
_SPEC = ModelSpec(formula=[], materializer="pandas", output="numpy", na_action="ignore")


def build(terms: Any, frame: Columns, names: Aliases, place: RowLabel) -> tuple[Array, Layout]:
    """The matrix of a formula's terms or of a trained `Layout`, and that layout."""
    trained = isinstance(terms, Layout)
    layout = terms if trained else Layout([*dict.fromkeys(k for t in terms for k in _keys(t))])
    try:
        # What NumPy would warn of is refused below, with its row.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            factors = {key: _factor(key, frame, names, layout.state) for key in layout.keys}
            if not trained:
                for key, factor in factors.items():
                    _check_categories(factor, key, None, names, place)
                _learn(layout, terms, factors)
            for key, known in layout.levels.items():
                _check_categories(factors[key], key, known, names, place)
            limits.DESIGN_CELLS.enforce(len(layout.labels) * frame.count, "The formula")
            matrix = np.empty((len(layout.labels), frame.count))
            fill = partial(_fill, matrix, factors, layout)
            side_by_side(fill, range(0, frame.count, _BLOCK), frame.count)
    except InputError:
        raise
    except (FormulaicError, ValueError, TypeError) as error:
        cause = names.restore(" ".join(str(error).split()))
        raise InputError(f"The formula cannot be worked out: {cause}") from error
    if (names.computed or any(pairs[1:] for pairs in layout.products)) and not (
        finite := np.isfinite(matrix)
    ).all():
        j, row = divmod(int(finite.argmin()), frame.count)
        name = shown(names.restore(layout.labels[j]))
        raise InputError(f"{name} is {matrix[j, row]} in {place(row)}.")
    return matrix.T, layout


@np.errstate(all="ignore")
def _fill(matrix: Array, factors: Mapping[str, Any], layout: Layout, start: int) -> None:
    rows = slice(start, start + _BLOCK)
    parts = (each for pairs in layout.products for each in _parts(pairs, factors, layout, rows))
    for column, vectors in zip(matrix, parts, strict=True):
        column[rows] = reduce(np.multiply, vectors) if vectors else 1.0


def _keys(term: Any) -> list[str]:
    return [f.expr for f in term.factors if f.eval_method is not Factor.EvalMethod.LITERAL]


def _learn(layout: Layout, terms: Any, factors: Mapping[str, Any]) -> None:
    """Fill in the layout. For speed, formulaic is asked only where there is a choice."""
    keyed = [_keys(term) for term in terms]
    limits.WEIGHTS.enforce(_width(keyed, factors), "The formula")
    uses = Counter(key for keys in keyed for key in keys)
    alone = {keys[0] for keys in keyed if len(keys) == 1 and uses[keys[0]] == 1}
    vectors = {key for key in alone if isinstance(factors[key], np.ndarray)}
    groups = {
        key
        for key in (() if keyed[0] else alone)  # After an intercept, level one is the baseline.
        if isinstance(factors[key], pd.Categorical)
        and not factors[key].__formulaic_metadata__.encoder
    }
    shared = [
        Term(Factor(key, eval_method="lookup") for key in keys) if keys else term
        for term, keys in zip(terms, keyed, strict=True)
        if (vectors | groups).isdisjoint(keys)
    ]
    structure: Iterator[Any] = iter([(None, [ScopedTerm([])], ["Intercept"])])
    states = {}
    if row := {key: _map(lambda v: v[:1], factors[key]) for key in uses.keys() - vectors - groups}:
        spec = _SPEC.update(formula=SimpleFormula(shared, _ordering="none"), encoder_state={})
        spec = spec.get_model_matrix(pd.DataFrame(index=range(1)), context=row).model_spec
        structure = iter(spec.structure)
        states = {
            key: state for key, (_, state) in spec.encoder_state.items() if "contrasts" in state
        }
    for key in (keys[0] if keys else "" for keys in keyed):
        if key in vectors:
            labels, products = [key], [[(key, False)]]
        elif key in groups:
            levels = layout.levels[key] = factors[key].categories.tolist()
            labels, products = [f"{key}[T.{level}]" for level in levels[1:]], [[(key, True)]]
            layout.contrasts[key, True] = np.eye(len(levels))[:, 1:]
        else:
            _, scoped, labels = next(structure)
            products = [[(f.factor.expr, f.reduced) for f in term.factors] for term in scoped]
        layout.terms += [len(layout.labels)] * len(labels)
        layout.labels += labels
        layout.products += products
    layout.levels |= {key: state["categories"] for key, state in states.items()}
    for key, reduced in {pair for pairs in layout.products for pair in pairs if pair[0] in states}:
        contrasts = states[key]["contrasts"].get_coding_matrix(reduced_rank=reduced)
        layout.contrasts[key, reduced] = np.asarray(contrasts, float)


def _parts(
    pairs: list[tuple[str, bool]], factors: Mapping[str, Any], layout: Layout, rows: slice
) -> Iterator[list[Array]]:
    """The vectors to multiply for each column of a product. The first factor varies fastest."""
    if not pairs:
        yield []
        return
    key, reduced = pairs[-1]
    values, about = factors[key].__wrapped__, factors[key].__formulaic_metadata__
    if key in layout.levels:
        position = {level: row for row, level in enumerate(layout.levels[key])}
        at = np.array([position.get(level, 0) for level in values.categories])[values.codes[rows]]
        vectors = (column.take(at) for column in layout.contrasts[key, reduced].T)
    elif about.encoder:  # hashed() keeps no levels.
        coded = about.encoder(values.categories, reduced, [], {}, _SPEC)
        vectors = (column.take(values.codes[rows]) for column in np.asarray(coded, float).T)
    else:
        named = values if isinstance(values, dict) else {"": values}
        vectors = (v[rows] for k, v in named.items() if not (reduced and k == about.drop_field))
    for vector in vectors:
        yield from ([*others, vector] for others in _parts(pairs[:-1], factors, layout, rows))


def _factor(key: str, frame: Columns, names: Aliases, state: dict[str, Any]) -> Any:
    """A factor as a Categorical, as doubles (integers would overflow), or as a dict of those."""

    def doubles(values: Any) -> Array:
        column = np.asarray(values)
        if column.shape != (frame.count,) or column.dtype.kind in "cmM":
            label = shown(names.restore(key))
            raise InputError(f"{label} must give one real number, or one row, for each row.")
        return column.astype(np.float64, copy=False)

    value = frame.columns[key] if key in frame.columns else _evaluate(key, frame, names, state)
    factor = FactorValues(value)
    plain, about = factor.__wrapped__, factor.__formulaic_metadata__
    if about.kind is Factor.Kind.CATEGORICAL:
        return FactorValues(pd.Categorical(plain), about)
    if about.kind is Factor.Kind.UNKNOWN:
        texts = "O" if isinstance(plain, pd.Series | pd.Categorical) else "U"
        if isinstance(plain, pd.Series | pd.Categorical | np.ndarray) and plain.dtype.kind == texts:
            return FactorValues(pd.Categorical(plain), kind="categorical", spans_intercept=True)
        factor = FactorValues(factor, kind="numerical", spans_intercept=False)
    return _map(
        doubles, FactorValues(as_columns(factor).__wrapped__, factor.__formulaic_metadata__)
    )


def _map(function: Callable[[Any], Any], factor: Any) -> Any:
    """The factor with `function` applied to each of its columns."""
    old = factor.__wrapped__
    new = {k: function(v) for k, v in old.items()} if isinstance(old, dict) else function(old)
    return FactorValues(new, factor.__formulaic_metadata__)


def _evaluate(code: str, frame: Columns, names: Aliases, state: dict[str, Any]) -> Any:
    columns = {
        key: pd.Series(values, copy=False) if key in names.computed else values
        for key, values in frame.columns.items()
        if key in code
    }
    objects = {k: adapted(v) if "function" in k else v for k, v in names.objects.items()}
    try:
        return stateful_eval(code, FUNCTIONS | objects | columns, None, state, _SPEC)
    except InputError:
        raise
    except Exception as error:  # The code is the user's, so it may raise anything.
        cause = f"Unable to evaluate factor `{code}`. [{type(error).__name__}: {error}]"
        raise FormulaicError(cause) from error


def _width(terms: list[list[str]], factors: Mapping[str, Any]) -> int:
    """How many columns the full-rank coding of these terms has, before formulaic names each.

    A categorical factor spans the constant and its contrasts, which are one fewer than its levels.
    A term spans every product of those parts, and each product is coded once.
    """
    spans = {key: factor.__formulaic_metadata__.spans_intercept for key, factor in factors.items()}
    widths = {
        key: 1 if isinstance(factor, np.ndarray) else len(getattr(factor, "categories", factor))
        for key, factor in factors.items()
    }
    products = {
        frozenset(filter(None, parts))
        for term in terms
        for parts in product(*((key, "") if spans[key] else (key,) for key in term))
    }
    return sum(math.prod(widths[key] - spans[key] for key in parts) for parts in products)


def _check_categories(
    factor: Any, key: str, known: list[Any] | None, names: Aliases, place: RowLabel
) -> None:
    """Refuse a missing category, and one outside the `known` ones; in training, too many or few."""
    cells, label = factor.__wrapped__, shown(names.restore(key))
    if not isinstance(cells, pd.Categorical):
        return
    if known is None:
        limits.CATEGORIES.enforce(len(cells.categories), label)
    allowed = set(cells.categories if known is None else known)
    strangers = [code for code, level in enumerate(cells.categories) if level not in allowed]
    if (strangers or cells.codes.min() < 0) and (
        bad := np.isin(cells.codes, [-1, *strangers])
    ).any():
        row = int(np.argmax(bad))
        if known is None:
            raise InputError(f"{label} gives no category in {place(row)}.")
        raise InputError(
            f"{label} has the unseen category {shown(cells[row])} in {place(row)}; "
            f"the known ones are {listed([shown(category) for category in known])}."
        )
    if known is None and (cells.codes == cells.codes[0]).all() and "levels=" not in key:
        raise InputError(f"{label} has only the category {shown(cells[0])}: leave it out.")
