"""Residuals that are linear in the variables, so that a sum over rows needs only fixed statistics.

Everything here is in the matrix notation of `notation`.
"""

from dataclasses import dataclass, field

from conjugant.derivation.expressions import Expr, base_and_exponent, factors

_FEWEST_ROWS = 500
"""With fewer, a pass over the rows takes less time than the calls that would replace it."""
_ROWS_A_COLUMN = 2
"""With fewer, the statistics are hardly smaller than the data."""


@dataclass(frozen=True)
class Column:
    """A fixed vector times some numbers, or a fixed matrix times those and a vector."""

    array: Expr
    scalars: tuple[Expr, ...]
    vector: Expr | None = None

    def on(self, array: Expr) -> Expr:
        """The same term of another array."""
        whole = Expr("matmul", (array, self.vector)) if self.vector else array
        return Expr("mul", (*self.scalars, whole)) if self.scalars else whole


@dataclass
class Residual:
    """A vector over the rows: the sum of `columns`, and of what the rows of a group share."""

    columns: list[Column] = field(default_factory=list)
    shared: list[Expr] = field(default_factory=list)


@dataclass
class RowSum:
    """Σ_i weights[i] a[i] b[i] for two residuals, or Σ_i weights[i] a[i]² for one.

    Attributes:
        groups, count: a fixed index array and how many groups it has, if anything is indexed.
        by: the index of the groups, if there is a sum for each.
    """

    residuals: list[Residual] = field(default_factory=list)
    weights: Expr | None = None
    groups: Expr | None = None
    count: Expr | None = None
    by: Expr | None = None


class _NotLinear(Exception):
    pass


def row_sum(e: Expr) -> RowSum | None:
    """A norm, an inner product or a sum of squares in that form, if it has it and gains by it."""
    found = RowSum()
    try:
        vectors = [_squared(e, found)] if e.op == "sum" else e.args
        found.residuals = [_residual(vector, found) for vector in vectors]
    except _NotLinear:
        return None
    columns = [column for residual in found.residuals for column in residual.columns]
    if found.by and any(column.on(column.array).needs for column in columns):
        return None
    shapes = [_shape(a) for a in (*(column.array for column in columns), found.groups) if a]
    width = sum(shape[1] if shape[1:] else 1 for shape in shapes)
    width += found.count.tag.value if found.count and found.count.op == "entry" else 0
    rows = max((shape[0] for shape in shapes if shape), default=0)
    return found if rows >= max(_FEWEST_ROWS, _ROWS_A_COLUMN * width) else None


def _shape(array: Expr) -> tuple[int, ...]:
    """Of a fixed array, from the axes of the symbols in it."""
    match array.op:
        case "entry":
            return tuple(array.tag.shape)
        case "over":
            return tuple(i.size.value for i in array.bound)
        case "transpose":
            return _shape(array.args[0])[::-1]
        case "take":
            pairs = zip(array.args[1:], _shape(array.args[0]), strict=True)
            return tuple(
                n if at.op == "all" else _shape(at)[0] for at, n in pairs if not at.is_number
            )
    return max(map(_shape, array.args), key=len, default=())


def _squared(e: Expr, found: RowSum) -> Expr:
    """The vector whose squares a sum in index notation adds up."""
    body, i = e.args
    moving, fixed = [f for f in factors(body) if f.needs], []
    for factor in (f for f in factors(body) if not f.needs):
        labels, j = (
            sorted(factor.args, key=lambda a: a.op == "index") if factor.op == "delta" else (i, i)
        )
        if j.op == "index" and j != i and labels.free == {i} and not found.by:
            found.by = j
            _group(found, _vector(labels, i), j.size())
        elif factor.free == {i}:
            fixed.append(factor)
        else:
            raise _NotLinear
    found.weights = _vector(Expr("mul", fixed), i) if fixed else None
    base, exponent = base_and_exponent(moving[0])
    if len(moving) != 1 or exponent != 2:
        raise _NotLinear
    parts = []
    for term in base.args if base.op == "add" else (base,):
        scalars = [f for f in factors(term) if not f.free]
        rest = [f for f in factors(term) if f.free]
        if not rest:
            parts.append(Expr("fill", (term, i.size())))
        elif found.by and term.free == {found.by} and found.groups:
            parts.append(Expr("take", (Expr("over", (term, found.by)), found.groups)))
        else:
            parts.append(
                Expr("mul", [*scalars, _vector(Expr("mul", rest) if rest[1:] else rest[0], i)])
            )
    return Expr("add", parts)


def _vector(entry: Expr, i: Expr) -> Expr:
    if entry.free != {i}:
        raise _NotLinear
    if entry.op == "entry" and entry.args == (i,) and entry.tag.shape == (i.size.value,):
        return Expr("entry", (), entry.tag)
    if not entry.needs:
        return Expr("over", (entry, i))
    if entry.op == "at" and entry.args[1:] == (i,):
        return entry.args[0]
    if entry.op == "entry" and len(entry.args) == 1 and entry.args[0].op == "entry":
        return Expr("take", (entry.tag(), _vector(entry.args[0], i)))
    raise _NotLinear


def _residual(vector: Expr, found: RowSum) -> Residual:
    residual = Residual()
    for term in vector.args if vector.op == "add" else (vector,):
        *scalars, array = term.args if term.op == "mul" else (term,)
        if array.op == "fill":
            residual.shared.append(Expr("mul", [*scalars, array.args[0]]))
        elif not array.needs:
            residual.columns.append(Column(array, tuple(scalars)))
        elif array.op == "matmul" and len(array.args) == 2 and _is_table(array.args[0]):
            residual.columns.append(Column(array.args[0], tuple(scalars), array.args[1]))
        elif array.op == "take" and len(array.args) == 2 and not array.args[1].needs:
            effect, groups = array.args
            _group(found, groups, (effect.bound[0].size if effect.bound else effect.tag.axes[0])())
            residual.shared.append(Expr("mul", [*scalars, effect]))
        else:
            raise _NotLinear
    return residual


def _is_table(matrix: Expr) -> bool:
    """Whether it is fixed, and held in full in any case."""
    return not matrix.needs and matrix.op in ("entry", "take", "transpose")


def _group(found: RowSum, groups: Expr, count: Expr) -> None:
    if found.groups not in (None, groups) or found.count not in (None, count):
        raise _NotLinear
    found.groups, found.count = groups, count
