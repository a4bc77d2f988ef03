"""Sources whose columns carry their own types: data frames, labelled arrays, Parquet and Stata."""

import io
import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from conjugant.core import limits
from conjugant.core.errors import InputError
from conjugant.io.reading.table import RawTable


def is_frame(source: Any) -> bool:
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    if isinstance(source, list):
        return bool(source) and isinstance(source[0], Mapping)
    library = type(source).__module__.partition(".")[0]
    return isinstance(source, Mapping | pd.DataFrame | pa.Table) or (
        library == "xarray" or (library == "polars" and hasattr(source, "collect_schema"))
    )


def read_frame(source: Any) -> RawTable:
    library = type(source).__module__.partition(".")[0]
    if library == "polars":
        return _from_polars(source.lazy().collect())
    if isinstance(source, pa.Table):
        return _from_arrow(source.schema, source.select, len(source))
    try:
        if library == "xarray":
            return _from_pandas(_flattened(source))
        if isinstance(source, Mapping) and not any(np.ndim(value) for value in source.values()):
            source = [source]
        return _from_pandas(pd.DataFrame(source, copy=False))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"The columns do not make a table ({error}).") from None


def read_parquet(file: Any) -> RawTable:
    import pyarrow.parquet

    def attempt(action: Any) -> Any:
        try:
            return action()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"The Parquet file is damaged ({error}).") from None

    parquet = attempt(lambda: pyarrow.parquet.ParquetFile(file))
    return _from_arrow(
        parquet.schema_arrow,
        lambda names: attempt(lambda: parquet.read(names, use_threads=False)),
        parquet.metadata.num_rows,
    )


def read_stata(content: bytes) -> RawTable:
    try:
        frame = pd.read_stata(io.BytesIO(content))
    except Exception as error:  # pandas raises whatever the damage leads to.
        raise InputError(f"The Stata file cannot be read ({str(error).strip()}).") from None
    return _from_pandas(frame.set_axis(range(1, len(frame) + 1)))  # As Stata numbers them.


def _from_arrow(schema: Any, select: Callable[[list[str]], Any], count: int) -> RawTable:
    """An Arrow table. If pandas wrote it, the index and the types are those of its frame."""
    about = schema.pandas_metadata or {}
    stored = [name for name in about.get("index_columns", []) if name in schema.names]
    names = [name for name in schema.names if name not in stored]
    types = {column["field_name"]: column for column in about.get("columns", [])}

    def restored(columns: list[str]) -> Any:
        table = select(columns) if columns else pa.table({"": pa.nulls(count)})
        return table.replace_schema_metadata(schema.metadata).to_pandas()

    index = restored(stored).index if about else pd.RangeIndex(count)
    levels = [name for name in index.names if name is not None and name not in names]

    def cells(j: int) -> Any:
        if j >= len(names):
            return as_cells(index.get_level_values(levels[j - len(names)]))
        column, kind = select([names[j]]).column(0), types.get(names[j], {})
        if isinstance(getattr(column.type, "value_type", None), pa.ExtensionType) and (
            pa.types.is_dictionary(column.type)  # Of intervals or periods, which Arrow garbles.
        ):
            whole = column.combine_chunks()
            codes = whole.indices.fill_null(-1).to_numpy()
            return as_cells(pd.Categorical.from_codes(codes, whole.dictionary.to_pandas()))
        if kind.get("pandas_type") == "categorical":  # Parquet keeps only texts as categories.
            return as_cells(restored([names[j]]).iloc[:, 0].astype("category"))
        if str(kind.get("numpy_type")).startswith("period"):
            return as_cells(restored([names[j]]).iloc[:, 0])
        return column

    return RawTable([*names, *map(str, levels)], cells, index, index=[*map(str, levels)])


def as_cells(values: Any, decimal: str | None = None) -> Any:
    """One column as an Arrow array. Values of mixed types become text, to be judged one by one."""
    kind = getattr(values, "dtype", None)
    if kind == np.float64:
        return pa.array(np.asarray(values))  # NaN is missing already, and needs no null.
    if isinstance(kind, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    elif isinstance(getattr(kind, "categories", None), pd.IntervalIndex | pd.PeriodIndex):
        values = pd.Categorical(values).rename_categories(str)
    try:
        if getattr(values, "dtype", "object") == "object" and _is_mixed(values):
            raise TypeError
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        absent = pd.isna(pd.Series(values, dtype=object))
        pairs = zip(values, absent, strict=True)
        return pa.array([None if gap else as_text(v, decimal) for v, gap in pairs], pa.string())


def as_text(value: Any, decimal: str | None = None) -> str:
    """A cell as text that reads back as the same value."""
    if not isinstance(value, float):
        return str(value)
    text = repr(float(value)).removesuffix(".0")
    # The exponent keeps 1.125 from being taken for a group of thousands.
    return (text + "e0" * (text[-4:-3] == ".")).replace(".", decimal or ".")


def _is_mixed(values: Any) -> bool:
    """Whether values mix types. Arrow would force them into the first one's."""
    types = set(map(type, values)) - {type(None)}
    if len(types) < 2 or (bool not in types and all(issubclass(kind, Real) for kind in types)):
        return False
    return len(set(map(type, pd.Series(values, dtype=object).dropna()))) > 1


def _from_pandas(frame: Any) -> RawTable:
    columns = frame.columns.tolist()
    levels = [name for name in frame.index.names if name is not None and name not in columns]
    keys = columns + levels

    def cells(j: int) -> Any:
        return as_cells(
            frame.iloc[:, j] if j < len(columns) else frame.index.get_level_values(keys[j])
        )

    return RawTable([*map(str, keys)], cells, frame.index, index=[*map(str, levels)])


def _from_polars(frame: Any) -> RawTable:
    import polars as pl

    def cells(j: int) -> Any:
        series = frame.to_series(j)
        if series.dtype == pl.Categorical:  # Its stored order is an accident of the session.
            series = series.cast(pl.String)
            series = series.cast(pl.Enum(series.drop_nulls().unique().sort()))
        return series.to_arrow()

    return RawTable(frame.columns, cells, range(len(frame)))


def _flattened(source: Any) -> Any:
    """An xarray object with one row for each combination of its dimensions."""
    limits.DESIGN_CELLS.enforce(
        math.prod(source.sizes.values()) * len(getattr(source, "variables", "1")), "The data set"
    )
    if getattr(source, "ndim", 0) == 2 and source.name is None:
        return source.to_pandas()
    return source.to_dataframe()
