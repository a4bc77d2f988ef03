"""From index notation to matrix notation, wherever that can say the same.

The result is the one tree that is both typeset and evaluated. Besides the operations of
`expressions` it has matmul, transpose, diag, identity, fill, outer, hadamard, take, dot, diagonal,
columns, block, stack, norm, trace, inv and det, which act on whole arrays; "at", an entry of an
array; and "over", the array that has a given entry.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from conjugant.derivation.expressions import (
    ONE,
    Expr,
    base_and_exponent,
    factors,
    in_order,
    is_positive,
    terms,
)
from conjugant.derivation.sums import opened, substitute

_ENTRYWISE = ("pow", "log", "exp", "sigmoid")
"""Of a vector, these are read entry by entry."""


class _NeedsIndices(Exception):
    """Matrix notation cannot say this."""


def lowered(e: Expr, axes: Sequence[Expr] = (), *, matrix: bool = True) -> Expr:
    """The array with entry `e` at `axes`. Without `matrix`, those indices stay in sight."""
    if not axes:
        return _indexed(e)
    if matrix and len(axes) <= 2:
        try:
            return _array(e, tuple(axes))
        except _NeedsIndices:
            if columns := _columns(e, axes):
                return columns
    return _over(_indexed(e), axes)


def _over(body: Expr, axes: Sequence[Expr]) -> Expr:
    return Expr("over", (body, *axes))


def _columns(e: Expr, axes: Sequence[Expr]) -> Expr | None:
    """[j = 0] + [j = 1] x[i] as the matrix of the columns 1 and x."""
    *rows, j = axes
    picked = [any(f.op == "delta" and f.args[0] == j for f in factors(t)) for t in terms(e)]
    if len(rows) != 1 or not all(picked) or len(picked) < j.size.value:
        return None
    each = (substitute(e, {j: ONE * k}) for k in range(j.size.value))
    return Expr("columns", [lowered(column, rows) for column in each])


def _indexed(e: Expr) -> Expr:
    if not e.bound:
        return Expr(e.op, [_indexed(arg) for arg in e.args], e.tag) if e.args else e
    if len(free := in_order(e.free)) <= 2:
        try:
            whole = _array(e, tuple(free), strict=True)
            # The sum of a row reads better as a Σ than as a product with ones.
            if not (free and whole.op == "matmul" and whole.args[-1].op == "fill"):
                return Expr("at", (whole, *free)) if free else whole
        except _NeedsIndices:
            pass
    body, bound = opened(e)
    return Expr(e.op, (_indexed(body), *bound, *map(_indexed, e.args[1 + len(bound) :])))


def _array(e: Expr, axes: tuple[Expr, ...], *, strict: bool = False) -> Expr:
    if not e.free and not strict:
        return Expr("fill", (_indexed(e), *(i.size() for i in axes))) if axes else _indexed(e)
    if e.op == "add":
        return _merged([_array(term, axes) for term in e.args])
    if e.op == "logdet" and not axes:
        return Expr("det", (lowered(*opened(e)),))
    if e.op == "sum" and not axes and e.args[0].op == "inverse" and not e.free:
        body, (i,) = opened(e)
        if body.args[3:] == (i, i) and i not in body.args[0].free:
            return Expr("trace", (Expr("inv", (lowered(*opened(body)),), body.tag),))
    if e.op in ("mul", "sum", "delta") or e.free != set(axes):
        return _Network(e, axes).contracted()
    if e.op == "entry":
        return _entry(e, axes)
    if e.op == "inverse" and set(e.args[3:]) == set(axes) and len(axes) == 2:
        body, pair = opened(e)
        if body.free <= set(pair):
            whole = Expr("inv", (lowered(body, pair),), e.tag)
            return whole if e.args[3:] == axes else transposed(whole)
    if e.op in _ENTRYWISE and len(axes) == 1:
        return Expr(e.op, (_array(e.args[0], axes),), e.tag)
    raise _NeedsIndices


def _merged(parts: Sequence[Expr]) -> Expr:
    """A sum, in which terms that have come out as the same array are one."""
    counts = Counter(parts)
    kept = [part if n == 1 else Expr("mul", (ONE * n, part)) for part, n in counts.items()]
    return Expr("add", kept) if len(kept) > 1 else kept[0]


def _entry(e: Expr, axes: tuple[Expr, ...]) -> Expr:
    """X[i, j] as X, X[j, i] as its transpose, and u[g[i]] as u[g]."""
    order, chosen = list[Expr](), list[Expr]()
    for arg, size in zip(e.args, e.tag.shape, strict=True):
        if arg.op == "index" and arg.size.value == size:
            chosen.append(Expr("all"))
        elif arg.op == "entry" and len(arg.args) == 1 and arg.args[0].op == "index":
            chosen.append(_entry(arg, arg.args))
        elif arg.is_number:
            chosen.append(arg)
        else:
            raise _NeedsIndices
        order += arg.free
    if len(order) != len(axes) or sum(part.op == "entry" for part in chosen) > 1 or len(chosen) > 2:
        raise _NeedsIndices
    whole: Expr = e.tag()
    if any(part.op != "all" for part in chosen):
        whole = Expr("take", (whole, *chosen))
    return whole if tuple(order) == axes else transposed(whole)


def transposed(e: Expr) -> Expr:
    """Of a matrix."""
    if e.op in ("diag", "identity") or e.is_symmetric:
        return e
    if e.op == "add" and all(transposed(term) == term for term in e.args):
        return e
    if e.op == "matmul":
        return Expr("matmul", [transposed(arg) for arg in reversed(e.args)])
    return e.args[0] if e.op == "transpose" else Expr("transpose", (e,))


def matmul(*parts: Expr) -> Expr:
    flat = [arg for part in parts for arg in (part.args if part.op == "matmul" else (part,))]
    return Expr("matmul", flat) if len(flat) > 1 else flat[0]


def all_factors(e: Expr) -> list[Expr]:
    return [f for arg in e.args for f in all_factors(arg)] if e.op == "mul" else [e]


def by_rows(entry: Expr, event: Sequence[Expr]) -> Expr | None:
    """The vector or matrix with this entry at `event`, while other indices stay in sight.

    It is only for reading. An array with its last index left out is a column vector.
    """
    try:
        return _by_rows(entry, tuple(event))
    except _NeedsIndices:
        return None


def _by_rows(e: Expr, event: tuple[Expr, ...]) -> Expr:
    if not e.free >= set(event):
        raise _NeedsIndices
    if e.op == "add":
        return Expr("add", [_by_rows(term, event) for term in e.args])
    if e.op == "sum":
        parts = sorted(factors(e.args[0]), key=lambda f: event[0] not in f.free)
        if len(event) == 1 and len(parts) == 2 and event[0] not in parts[1].free:
            with suppress(_NeedsIndices):
                return matmul(_by_rows(parts[0], event + e.bound), _by_rows(parts[1], e.bound))
        return Expr("sum", (_by_rows(e.args[0], event), *e.bound))
    if e.op == "mul":
        scalars = [f for f in e.args if f.free.isdisjoint(event)]
        arrays = sorted(
            (f for f in e.args if f not in scalars), key=lambda f: event[0] not in f.free
        )
        if len(arrays) == 1:
            return Expr("mul", [*scalars, _by_rows(arrays[0], event)])
        if [f.free & set(event) for f in arrays] == [{i} for i in event]:
            sides = [_by_rows(f, (i,)) for f, i in zip(arrays, event, strict=True)]
            return Expr("mul", [*scalars, Expr("outer", sides)])
    if e.op == "delta" and set(e.args) == set(event):
        return Expr("identity", (event[0].size(),))
    if e.op in ("entry", "at"):
        whole, at = (e, e.args) if e.op == "entry" else (e.args[0], e.args[1:])
        if e.op == "at" and len(at) == 2 and at[-1] != event[-1]:
            whole, at = transposed(whole), at[::-1]
        kept, last = at[: -len(event)], at[-len(event) :]
        plain = last == event or (e.is_symmetric and last == event[::-1])
        if plain and all(i.free.isdisjoint(event) for i in kept):
            if e.op == "at":
                return Expr("at", (whole, *kept)) if kept else whole
            split = e.is_symmetric and len(event) == 1
            if not split and e.tag.shape[len(kept) :] == tuple(i.size.value for i in event):
                return Expr("entry", kept, e.tag)
    raise _NeedsIndices


def _hadamard(parts: Sequence[Expr]) -> Expr:
    return Expr("hadamard", parts) if len(parts) > 1 else parts[0]


def _diag(parts: Sequence[Expr]) -> list[Expr]:
    return [Expr("diag", (_hadamard(parts),))] if parts else []


class _Network:
    """A sum of products as a graph: indices are joined by matrices and weighted by vectors."""

    def __init__(self, e: Expr, axes: tuple[Expr, ...]) -> None:
        self.axes, self.bound = axes, list[Expr]()
        self.scalars, self.diagonal = list[Expr](), False
        self.vectors: dict[Expr, list[Expr]] = {i: [] for i in axes}
        self.matrices: list[tuple[Expr, Expr, Expr]] = []
        self._take(e, top=True)

    def _take(self, e: Expr, *, top: bool = False) -> None:
        for factor in factors(e):
            free = in_order(factor.free)
            if factor.op == "sum" and (free or (top and factor is e)):
                body, (i,) = opened(factor)
                self.bound.append(i)
                self.vectors[i] = []
                self._take(body)
            elif not free:
                self.scalars.append(_indexed(factor))
            elif factor.op == "delta" and set(factor.args) == set(self.axes):
                self.diagonal = True
            elif len(free) > 2 or factor.op == "delta" or not set(free) <= set(self.vectors):
                raise _NeedsIndices
            elif len(free) == 1:
                self.vectors[free[0]].append(self._unscaled(factor, *free))
            else:
                base, exponent = base_and_exponent(factor)
                if exponent not in (1, 2):
                    raise _NeedsIndices
                # The longer axis first, as rows are in a table of data.
                row, column = sorted(free, key=lambda i: -i.size.value)
                self.matrices += [
                    (row, column, self._unscaled(base, row, column)) for _ in range(int(exponent))
                ]

    def _unscaled(self, e: Expr, *axes: Expr) -> Expr:
        """An array, with any scalars in front of it kept with the others."""
        whole = _array(e, axes)
        *scalars, array = whole.args if whole.op == "mul" else (whole,)
        self.scalars += scalars
        return array

    def _links(self, i: Expr) -> list[tuple[Expr, Expr]]:
        """The matrices whose rows run over `i`, each with the index of its columns."""
        rows = [(column, m) for row, column, m in self.matrices if row == i]
        return rows + [(row, transposed(m)) for row, column, m in self.matrices if column == i]

    def _remove(self, i: Expr) -> None:
        links, vectors = self._links(i), self.vectors.pop(i)
        self.matrices = [link for link in self.matrices if i not in link[:2]]
        if not links:
            self.scalars.append(_inner(vectors))
        elif len(links) == 1:
            j, m = links[0]
            vectors = sorted(vectors, key=_is_no_weight) or [Expr("fill", (ONE, i.size()))]
            self.vectors[j].append(matmul(transposed(m), *_diag(vectors[:-1]), vectors[-1]))
        elif len(links) == 2:
            (j, left), (k, right) = links
            chain = matmul(transposed(left), *_diag(vectors), right)
            if j != k:
                self.matrices.append((j, k, chain))
            elif j in self.bound and not self._links(j):
                self.bound.remove(j)
                self.scalars.append(Expr("trace", (matmul(*_diag(self.vectors.pop(j)), chain),)))
            elif j in self.axes and len(chain.args) > 2:
                self.vectors[j].append(Expr("diagonal", (chain.args[0], matmul(*chain.args[1:]))))
            else:
                raise _NeedsIndices
        else:
            raise _NeedsIndices

    def contracted(self) -> Expr:
        while self.bound:
            # Leaves first; then the longest axis, so that no large matrix is formed.
            i = min(
                reversed(self.bound),
                key=lambda i: (len(self._links(i)), not self.vectors[i], -i.size.value),
            )
            self.bound.remove(i)
            self._remove(i)
        parts = [*self.scalars, *([self._whole()] if self.axes else [])]
        return Expr("mul", parts) if len(parts) > 1 else parts[0]

    def _whole(self) -> Expr:
        first, last = (self.vectors[i] for i in (self.axes[0], self.axes[-1]))
        if len(self.axes) == 1:
            *weights, vector = sorted(first, key=_is_no_weight)
            return matmul(*_diag(weights), vector)
        links = [m for _, m in self._links(self.axes[0])]
        if self.diagonal and links:
            raise _NeedsIndices
        if self.diagonal:
            return (_diag(first + last) or [Expr("identity", (self.axes[0].size(),))])[0]
        if links:
            return matmul(*_diag(first), _hadamard(links), *_diag(last))
        sides = [
            _hadamard(side) if side else Expr("fill", (ONE, i.size()))
            for side, i in zip((first, last), self.axes, strict=True)
        ]
        return Expr("outer", sides)


def _is_no_weight(vector: Expr) -> bool:
    """A positive vector reads best as a diagonal matrix in front of the others."""
    return not (vector.op == "pow" or (vector.op == "entry" and is_positive(vector)))


def _inner(vectors: Sequence[Expr]) -> Expr:
    """The sum of the entries of a product of vectors."""
    if len(vectors) == 1 and vectors[0].op == "pow" and vectors[0].tag == 2:
        return Expr("norm", vectors[0].args)
    if len(vectors) != 2 or any(t.op in _ENTRYWISE for vector in vectors for t in terms(vector)):
        raise _NeedsIndices
    left, right = sorted(vectors, key=lambda vector: vector.op == "matmul")
    return Expr("dot", (left, right))
