"""Have formulaic build a matrix, after checking its size and its categories."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.parser.types import Factor
from formulaic.utils.cast import as_columns
from interface_meta import override

from conjugant import limits
from conjugant.arrays import Array
from conjugant.errors import InputError
from conjugant.reading.formula import Names
from conjugant.reading.functions import FUNCTIONS, adapted
from conjugant.reading.table import listed, shown

type Place = Callable[[int], str]
"""Names the row at a position, for messages."""


def build(terms: Any, frame: Any, names: Names, place: Place) -> tuple[Array, Any]:
    """The matrix of terms or of a trained `ModelSpec`, and the trained spec."""
    context = {
        **FUNCTIONS,
        **{k: adapted(v) if "function" in k else v for k, v in names.objects.items()},
    }
    if not isinstance(terms, ModelSpec):
        terms = ModelSpec(formula=terms, output="pandas", na_action="ignore")
    try:
        # What NumPy would warn of is refused below, with its row.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            result = _Guarded(frame, context, names, place).get_model_matrix(terms)
            values: Array = result.to_numpy(dtype=np.float64)
    except InputError:
        raise
    except (FormulaicError, ValueError, TypeError) as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        cause = names.restore(" ".join(str(error).split()))
        raise InputError(f"The formula cannot be worked out: {cause}") from error
    if not (finite := np.isfinite(values)).all():
        row, column = np.argwhere(~finite)[0]
        label = names.restore(result.columns[column])
        raise InputError(f"{shown(label)} is {values[row, column]} in {place(row)}.")
    return values, result.model_spec


def levels(spec: Any) -> Mapping[str, list[Any]]:
    """The categories of each categorical factor of a trained spec."""
    states = spec.encoder_state.items()
    return {key: state["categories"] for key, (_, state) in states if "categories" in state}


class _Guarded(PandasMaterializer):  # type: ignore[misc]
    """Steps in between evaluating the factors and expanding them, which is what takes memory."""

    def __init__(self, frame: Any, context: Mapping[str, Any], names: Names, place: Place) -> None:
        super().__init__(frame, context)
        self.names, self.place = names, place

    @override  # type: ignore[untyped-decorator]
    def _build_model_matrix(self, spec: Any, drop_rows: Any) -> Any:
        known = levels(spec)
        widths = {key: self._width(key, known.get(key)) for key in self.factor_cache}
        if spec.structure:
            width = len(spec.column_names)
        else:
            width = sum(
                math.prod(widths[part.factor.expr] - part.reduced for part in scoped.factors)
                for _, scopes in self._get_scoped_terms(spec.formula)
                for scoped in scopes
            )
        limits.WEIGHTS.enforce(width, "The formula")
        limits.DESIGN_CELLS.enforce(width * self.nrows, "The formula")
        result = super()._build_model_matrix(spec, drop_rows)
        for key, categories in levels(result.model_spec).items():
            if key not in known:  # C(..., levels=) may leave some out, and codes those as zeros.
                self._width(key, categories)
        return result

    def _width(self, key: str, known: list[Any] | None) -> int:
        """How many columns a factor expands to. Refuses values that it could not code."""
        factor, label = self.factor_cache[key], shown(self.names.restore(key))
        values = factor.values.__wrapped__
        if factor.metadata.kind is Factor.Kind.CONSTANT:
            return 1
        if factor.metadata.kind is not Factor.Kind.CATEGORICAL:
            columns = as_columns(values)
            parts = list(columns.values()) if isinstance(columns, dict) else [columns]
            if any(np.shape(part) != (self.nrows,) or np.iscomplexobj(part) for part in parts):
                raise InputError(f"{label} must give one real number, or one row, for each row.")
            return len(parts)
        cells = pd.Series(values)
        count = int(cells.nunique())
        unseen = cells.isna() if known is None else ~cells.isin(known)
        if unseen.any():
            row = int(np.argmax(unseen))
            if known is None:
                raise InputError(f"{label} gives no category in {self.place(row)}.")
            raise InputError(
                f"{label} has the unseen category {shown(cells.iloc[row])} in {self.place(row)}; "
                f"the known ones are {listed([shown(category) for category in known])}."
            )
        limits.CATEGORIES.enforce(count, label)
        if known is None and count == 1 and "levels=" not in key:
            raise InputError(f"{label} has only the category {shown(cells.iloc[0])}: leave it out.")
        return count
