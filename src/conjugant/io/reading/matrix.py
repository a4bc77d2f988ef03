"""Have formulaic build a matrix, after checking its size and its categories."""

import math
import warnings
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.parser.types import Factor
from formulaic.transforms.contrasts import TreatmentContrasts
from formulaic.utils.cast import as_columns
from interface_meta import override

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
    if not isinstance(terms, ModelSpec):
        terms = ModelSpec(formula=terms, output="numpy", na_action="ignore")
    try:
        # What NumPy would warn of is refused below, with its row.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            result = _Materializer(frame, names, place).get_model_matrix(terms)
    except InputError:
        raise
    except (FormulaicError, ValueError, TypeError) as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        cause = names.restore(" ".join(str(error).split()))
        raise InputError(f"The formula cannot be worked out: {cause}") from error
    values, spec = result.__wrapped__, result.model_spec
    if not names.computed and all(len(term.factors) == 1 for term in spec.formula):
        return values, spec  # Copies of columns, which are finite already.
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


class _Materializer(PandasMaterializer):  # type: ignore[misc]
    """Steps in between evaluating the factors and expanding them, which is what takes memory.

    It also writes each column straight into the matrix, where formulaic would copy it three times.
    """

    def __init__(self, frame: Columns, names: Aliases, place: RowLabel) -> None:
        self.frame, self.names, self.place = frame, names, place
        self.widths: dict[str, int] = {}
        columns = {
            key: pd.Series(values, copy=False) if key in names.computed else values
            for key, values in frame.columns.items()
        }
        objects = {k: adapted(v) if "function" in k else v for k, v in names.objects.items()}
        super().__init__(columns, FUNCTIONS | objects)

    @override  # type: ignore[untyped-decorator]
    def _init(self) -> None:
        """The columns stay a dict: a data frame is slow to make and to look into."""

    @override  # type: ignore[prop-decorator, untyped-decorator]
    @property
    def nrows(self) -> int:
        return self.frame.count

    @override  # type: ignore[untyped-decorator]
    def _is_categorical(self, values: Any) -> bool:
        """Also NumPy's texts, as from np.where(x > 0, "up", "down")."""
        is_text = isinstance(values, np.ndarray) and values.dtype.kind == "U"
        return is_text or bool(super()._is_categorical(values))

    @override  # type: ignore[untyped-decorator]
    def _build_model_matrix(self, spec: Any, drop_rows: Any) -> Any:
        known = levels(spec)
        self.widths = {key: self._width(key, known.get(key)) for key in self.factor_cache}
        if spec.structure:
            self._refuse_oversized(len(spec.column_names))
        result = super()._build_model_matrix(spec, drop_rows)
        for key, categories in levels(result.model_spec).items():
            # C(..., levels=) may leave some out, and codes those as zeros.
            if key not in known and key not in self.frame.columns:
                self._width(key, categories)
        return result

    @override  # type: ignore[untyped-decorator]
    def _get_scoped_terms(self, terms: Any, ensure_full_rank: bool = True) -> Any:
        scoped = list(super()._get_scoped_terms(terms, ensure_full_rank))
        self._refuse_oversized(
            sum(
                math.prod(self.widths[part.factor.expr] - part.reduced for part in scope.factors)
                for _, scopes in scoped
                for scope in scopes
            )
        )
        return scoped

    @override  # type: ignore[untyped-decorator]
    def _encode_evaled_factor(
        self, factor: Any, spec: Any, drop_rows: Any, reduced_rank: bool = False
    ) -> Any:
        if isinstance(column := self.frame.columns.get(factor.expr), np.ndarray):
            return {factor.expr: column}
        return super()._encode_evaled_factor(factor, spec, drop_rows, reduced_rank)

    @override  # type: ignore[untyped-decorator]
    def _encode_categorical(
        self,
        values: Any,
        metadata: Any,
        encoder_state: dict[str, Any],
        spec: Any,
        drop_rows: Any,
        reduced_rank: bool = False,
    ) -> Any:
        """Every level's column. formulaic drops the baseline's afterwards."""
        cells = pd.Categorical(values.__wrapped__)
        found = cells.categories.tolist()
        known = encoder_state.setdefault("categories", found)
        codes = {level: code for code, level in enumerate(found)}
        wanted = np.array([codes.get(level, -1) for level in known], cells.codes.dtype)
        dummies = (cells.codes == wanted[:, None]).T
        return as_columns(TreatmentContrasts().apply(dummies, known, reduced_rank=False))

    @override  # type: ignore[untyped-decorator]
    def _encode_constant(
        self, value: Any, metadata: Any, encoder_state: Any, spec: Any, drop_rows: Any
    ) -> Any:
        return value

    @override  # type: ignore[untyped-decorator]
    def _get_columns_for_term(self, factors: Any, spec: Any, scale: float = 1) -> Any:
        """Each column as the list of its multipliers. The first factor's columns vary fastest."""
        choices = (choice[::-1] for choice in product(*(f.items() for f in reversed(factors))))
        return {
            ":".join(name for name, _ in choice): [values for _, values in choice]
            for choice in choices
        }

    @override  # type: ignore[untyped-decorator]
    def _combine_columns(self, cols: Any, spec: Any, drop_rows: Any) -> Array:
        matrix = np.empty((self.nrows, len(cols)), order="F")
        for column, (_, multipliers) in zip(matrix.T, cols, strict=True):
            first, *others = multipliers if isinstance(multipliers, list) else [multipliers]
            column[:] = first
            for other in others:
                column *= np.asarray(other, np.float64)
        return matrix

    def _refuse_oversized(self, width: int) -> None:
        limits.WEIGHTS.enforce(width, "The formula")
        limits.DESIGN_CELLS.enforce(width * self.nrows, "The formula")

    def _width(self, key: str, known: list[Any] | None) -> int:
        """How many columns a factor expands to. Refuses values that it could not code."""
        factor = self.factor_cache[key]
        values, kind = factor.values.__wrapped__, factor.metadata.kind
        if kind is Factor.Kind.CATEGORICAL:
            return self._count_categories(pd.Categorical(values), key, known)
        if kind is Factor.Kind.CONSTANT or key in self.frame.columns:
            return 1
        columns = as_columns(values)
        parts = [*map(np.asarray, columns.values() if isinstance(columns, dict) else [columns])]
        if any(part.shape != (self.nrows,) or part.dtype.kind in "cmM" for part in parts):
            label = shown(self.names.restore(key))
            raise InputError(f"{label} must give one real number, or one row, for each row.")
        return len(parts)

    def _count_categories(self, cells: Any, key: str, known: list[Any] | None) -> int:
        label, found = shown(self.names.restore(key)), cells.categories.tolist()
        allowed = set(found if known is None else known)
        strangers = [code for code, level in enumerate(found) if level not in allowed]
        if (unseen := np.isin(cells.codes, [-1, *strangers])).any():
            row = int(np.argmax(unseen))
            if known is None:
                raise InputError(f"{label} gives no category in {self.place(row)}.")
            raise InputError(
                f"{label} has the unseen category {shown(cells[row])} in {self.place(row)}; "
                f"the known ones are {listed([shown(category) for category in known])}."
            )
        limits.CATEGORIES.enforce(len(found), label)
        if known is None and (cells.codes == cells.codes[0]).all() and "levels=" not in key:
            raise InputError(f"{label} has only the category {shown(cells[0])}: leave it out.")
        return len(found)
