"""Many rows to one triangle, by the fastest route that keeps twelve digits or more."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.analytic.linalg.triangles import Order, blocks, stack, triangle_of, unit_columns
from conjugant.core.arrays import Array

_MAGNIFICATION = 4096
"""The most by which a route other than Householder's may magnify rounding: to 1e-12."""
_BLOCK_CELLS = 49_152
"""A block of 400 kB stays in a core's cache while it is shifted and multiplied."""


def joined(design: Array, targets: Array, order: Order) -> Array:
    return np.concatenate((design[:, order], targets), axis=1)


def reduce_rows(
    design: Array,
    targets: Array,
    order: Order,
    shift: Array,
    sample: slice,
    row_weights: Array | None,
) -> Array:
    """The triangular factor of [design[:, order], targets] - shift, with weighted rows.

    A Gram matrix costs a quarter of a QR factorisation, but squares the condition number. So
    columns that look dependent on the `sample` are first made nearly orthogonal, with its factor.
    """
    width, moved = len(shift), shift.any()
    runs = list(blocks(len(design), width, _BLOCK_CELLS, least=512))

    def shifted(runs: Iterable[slice]) -> Iterator[Array]:
        for run in runs:
            rows = joined(design[run], targets[run], order)
            if moved:
                rows -= shift
            if row_weights is not None:
                rows *= np.sqrt(row_weights[run, None])
            yield rows

    # With fewer rows, the sample's own factorisation would cost what the Gram matrix saves.
    if len(design) > 8 * width:
        with np.errstate(all="ignore"):
            preconditioner = _preconditioner(triangle_of(*shifted([sample])))
            if preconditioner is not None:
                gram = _gram(
                    blas.dtrmm(1.0, preconditioner, rows.T, trans_a=1, overwrite_b=1).T
                    for rows in shifted(runs)
                )
            elif moved:
                gram = _gram(shifted(runs))
            else:
                gram = _gram_in_place(design, targets, order, runs, row_weights)
        if (root := _safe_cholesky(gram)) is not None:
            return (
                root
                if preconditioner is None
                else np.asarray(blas.dtrsm(1.0, preconditioner, root, side=1))
            )
    triangle = np.zeros((width, width), order="F")
    for rows in shifted(runs):
        triangle = stack(triangle, rows)
    return triangle


def _preconditioner(pilot: Array) -> Array | None:
    """The pilot's inverse, if the columns need it and it can be undone without losing digits."""
    unit, sizes = unit_columns(pilot)
    inverse, singular = lapack.dtrtri(unit)
    if singular or lapack.dpocon(unit, 1.0)[0] * _MAGNIFICATION > 4:
        return None
    magnification = (np.abs(inverse).sum(axis=0) @ np.abs(unit)).max()
    return np.asfortranarray(inverse / sizes[:, None]) if magnification < _MAGNIFICATION else None


def _gram(parts: Iterable[Array]) -> Array:
    """The Gram matrix's upper triangle. By SciPy's BLAS, as NumPy's threads would compete."""
    return np.asarray(sum(blas.dsyrk(1.0, rows.T) for rows in parts))


def _gram_in_place(
    design: Array, targets: Array, order: Order, runs: list[slice], row_weights: Array | None
) -> Array:
    """The Gram matrix of [design[:, order], targets], without joining them."""
    left = right = corner = np.zeros(())
    for run in runs:
        rows, values = design[run], targets[run]
        if row_weights is not None:
            roots = np.sqrt(row_weights[run, None])
            # A product of equal shapes is one long loop; broadcasting starts a loop for each row.
            scaled = roots.repeat(rows.shape[1], axis=1)
            rows, values = np.multiply(scaled, rows, out=scaled), values * roots
        left = left + rows.T @ rows
        right = right + rows.T @ values
        corner = corner + values.T @ values
    right = right[order]
    return np.block([[left[order][:, order], right], [right.T, corner]])


def _safe_cholesky(gram: Array) -> Array | None:
    sizes = np.sqrt(gram.diagonal())
    # Outside this range, products in the Gram matrix underflow or overflow.
    if not ((sizes > 1e-140) & (sizes < 1e140)).all():
        return None
    unit, failed = lapack.dpotrf(gram / sizes / sizes[:, None])
    if failed or lapack.dpocon(unit, 1.0)[0] * _MAGNIFICATION < 1:
        return None
    triangle: Array = unit * sizes
    return triangle
