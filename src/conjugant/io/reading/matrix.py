"""Build a formula's matrix with formulaic, after checking its size and its categories.

Expanding factors into columns is what takes memory. So each factor is evaluated and checked first,
and formulaic's `ModelSpec` then looks its values up under the factor's own text.
"""

import math
import warnings
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from formulaic.utils.cast import as_columns
from formulaic.utils.stateful_transforms import stateful_eval

from conjugant.core import limits
from conjugant.core.arrays import Array, finite_array
from conjugant.core.errors import InputError
from conjugant.io.reading.formula import Aliases
from conjugant.io.reading.functions import FUNCTIONS, adapted
from conjugant.io.reading.rows import Columns
from conjugant.io.reading.table import listed, shown

type RowLabel = Callable[[int], str]
"""Names the row at a position, for messages."""


def build(terms: Any, frame: Columns, names: Aliases, place: RowLabel) -> tuple[Array, Any]:
    """The matrix of terms or of a trained `ModelSpec`, and the trained spec."""
    spec = terms if isinstance(terms, ModelSpec) else _lookup_spec(terms)
    try:
        # What NumPy would warn of is refused below, with its row.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            values, spec = _expand(spec, frame, names, place)
    except InputError:
        raise
    except (FormulaicError, ValueError, TypeError) as error:
        cause = names.restore(" ".join(str(error).split()))
        raise InputError(f"The formula cannot be worked out: {cause}") from error
    try:
        return finite_array(values, "The matrix"), spec
    except InputError:
        row, column = np.argwhere(~np.isfinite(values))[0]
        label = names.restore(spec.column_names[column])
        raise InputError(f"{shown(label)} is {values[row, column]} in {place(row)}.") from None


def levels(spec: Any) -> Mapping[str, list[Any]]:
    """The categories of each categorical factor of a trained spec."""
    states = spec.encoder_state.items()
    return {key: state["categories"] for key, (_, state) in states if "categories" in state}


def _is_literal(factor: Any) -> bool:
    return factor.eval_method is Factor.EvalMethod.LITERAL


def _lookup_spec(terms: Any) -> Any:
    """A spec of these terms, in which a factor's code is a name to look up."""
    lookups = [
        Term(f if _is_literal(f) else Factor(f.expr, eval_method="lookup") for f in term.factors)
        for term in terms
    ]
    formula = SimpleFormula(lookups, _ordering="none")
    # The "numpy" output is in row order, which takes several times longer to fill.
    return ModelSpec(formula=formula, materializer="pandas", output="pandas", na_action="ignore")


def _expand(spec: Any, frame: Columns, names: Aliases, place: RowLabel) -> tuple[Array, Any]:
    terms = [[f.expr for f in term.factors if not _is_literal(f)] for term in spec.formula]
    scope, known = _scope(frame, names), levels(spec)
    factors, widths = {}, {}
    for key in dict.fromkeys(key for term in terms for key in term):
        value = frame.columns[key] if key in frame.columns else _evaluate(key, scope, spec)
        factor, label = _as_factor(value), shown(names.restore(key))
        if factor.__formulaic_metadata__.kind is Factor.Kind.CATEGORICAL:
            widths[key] = _count_categories(factor, key, known.get(key), label, place)
        else:
            factor = _as_doubles(factor, frame.count, label)
            widths[key] = len(factor) if isinstance(factor, dict) else 1
        factors[key] = factor
    width = len(spec.column_names) if spec.structure else _width(terms, factors, widths)
    limits.WEIGHTS.enforce(width, "The formula")
    limits.DESIGN_CELLS.enforce(width * frame.count, "The formula")
    matrix = spec.get_model_matrix(pd.DataFrame(index=range(frame.count)), context=factors)
    for key, categories in levels(matrix.model_spec).items():
        # C(..., levels=) may leave some out, and codes those as zeros.
        if key not in known and key not in frame.columns:
            _count_categories(factors[key], key, categories, shown(names.restore(key)), place)
    return matrix.to_numpy(np.float64, copy=True), matrix.model_spec


def _scope(frame: Columns, names: Aliases) -> dict[str, Any]:
    """What a factor's code may name."""
    columns = {
        key: pd.Series(values, copy=False) if key in names.computed else values
        for key, values in frame.columns.items()
    }
    objects = {k: adapted(v) if "function" in k else v for k, v in names.objects.items()}
    return FUNCTIONS | objects | columns


def _evaluate(code: str, scope: Mapping[str, Any], spec: Any) -> Any:
    """The value of a factor's code. What transforms such as center() learn is kept in `spec`."""
    try:
        return stateful_eval(code, scope, None, spec.transform_state, spec)
    except InputError:
        raise
    except Exception as error:  # The code is the user's, so it may raise anything.
        cause = f"Unable to evaluate factor `{code}`. [{type(error).__name__}: {error}]"
        raise FormulaicError(cause) from error


def _as_factor(value: Any) -> Any:
    """`value` with its kind declared: texts are categories, and anything else is numerical."""
    factor = FactorValues(value)
    if factor.__formulaic_metadata__.kind is not Factor.Kind.UNKNOWN:
        return factor
    plain = factor.__wrapped__
    kinds = "O" if isinstance(plain, pd.Series | pd.Categorical) else "U"
    if isinstance(plain, pd.Series | pd.Categorical | np.ndarray) and plain.dtype.kind in kinds:
        return FactorValues(pd.Categorical(plain), kind="categorical", spans_intercept=True)
    return FactorValues(factor, kind="numerical", spans_intercept=False)


def _width(terms: list[list[str]], factors: Mapping[str, Any], widths: Mapping[str, int]) -> int:
    """How many columns the full-rank coding of these terms has.

    A categorical factor spans the constant and its contrasts, which are one fewer than its levels.
    A term spans every product of those parts, and each product is coded once.
    """
    spans = {key: factor.__formulaic_metadata__.spans_intercept for key, factor in factors.items()}
    products = {
        frozenset(filter(None, parts))
        for term in terms
        for parts in product(*((key, "") if spans[key] else (key,) for key in term))
    }
    return sum(math.prod(widths[key] - spans[key] for key in parts) for parts in products)


def _as_doubles(factor: Any, rows: int, label: str) -> Any:
    """A numerical factor as a vector or a dict of vectors, in doubles: integers would overflow."""

    def doubles(values: Any) -> Any:
        if isinstance(values, dict):
            return {name: doubles(column) for name, column in values.items()}
        column = np.asarray(values)
        if column.shape != (rows,) or column.dtype.kind in "cmM":
            raise InputError(f"{label} must give one real number, or one row, for each row.")
        return column.astype(np.float64, copy=False)

    return FactorValues(doubles(as_columns(factor).__wrapped__), factor.__formulaic_metadata__)


def _count_categories(
    factor: Any, key: str, known: list[Any] | None, label: str, place: RowLabel
) -> int:
    """How many categories a factor has. Refuses missing ones, and any outside the `known` ones."""
    cells = pd.Categorical(factor.__wrapped__)
    found = cells.categories.tolist()
    allowed = set(found if known is None else known)
    strangers = [code for code, level in enumerate(found) if level not in allowed]
    if (unseen := np.isin(cells.codes, [-1, *strangers])).any():
        row = int(np.argmax(unseen))
        if known is None:
            raise InputError(f"{label} gives no category in {place(row)}.")
        raise InputError(
            f"{label} has the unseen category {shown(cells[row])} in {place(row)}; "
            f"the known ones are {listed([shown(category) for category in known])}."
        )
    limits.CATEGORIES.enforce(len(found), label)
    if known is None and (cells.codes == cells.codes[0]).all() and "levels=" not in key:
        raise InputError(f"{label} has only the category {shown(cells[0])}: leave it out.")
    return len(found)
