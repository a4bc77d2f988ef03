"""From a file or a data frame, and a formula, to `Data`."""

import sys
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.io.reading.options import ReadOptions

__all__ = ["ReadOptions", "read"]


def read(
    source: Any,
    formula: str | None = None,
    *,
    like: Data | None = None,
    context: Mapping[str, Any] | None = None,
    **options: Any,
) -> Data:
    """The design and targets that `formula` makes of `source`.

    Args:
        source: a text, workbook, Parquet or Stata file, as a path, an open file or "-" for standard
            input; or a pandas, Polars, Arrow or xarray object, or a dict of columns.
        formula: such as "y ~ log(x) + group". It is your own code, and is run.
        like: in place of a formula, data read earlier, whose formula, options, categories and
            basis functions are kept. Use it for the rows given to `fit.update`.
        context: the functions and constants that the formula may name; by default, the caller's.
        options: the fields of `ReadOptions`, such as `drop_missing=True`.
    """
    # Imported here, so that `ReadOptions` can be had without pandas.
    from conjugant.io.reading.coding import FormulaCoding, learn
    from conjugant.io.reading.functions import visible_from

    known = [field.name for field in fields(ReadOptions)]
    if unknown := options.keys() - known:
        raise InputError(f"There is no option {min(unknown)!r}; there are {', '.join(known)}.")
    if isinstance(formula, str) and like is None:
        code = f"{formula} {options.get('row_weights') or ''}"
        namespace = visible_from(sys._getframe(1), code) if context is None else context
        return learn(source, formula, namespace, ReadOptions(**options))
    coding = getattr(like, "coding", None)
    if formula is None and isinstance(coding, FormulaCoding):
        if options.get("row_weights", coding.options.row_weights) != coding.options.row_weights:
            raise InputError("Rows read with like= keep the row_weights of the earlier ones.")
        return coding.data(source, replace(coding.options, **options))
    raise InputError("Give either a formula, such as 'y ~ x', or like= with data read earlier.")
