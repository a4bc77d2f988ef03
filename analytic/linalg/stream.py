"""Fitting rows that arrive in chunks."""

from collections.abc import Iterable

from conjugant.analytic.fit import require_same_columns
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.groups import refuse_groups


def reduce_chunks(chunks: Iterable[Data]) -> TriangularFactor:
    """The factor of all the chunks' rows, none of which is kept.

    Nothing is solved on the way, so the early chunks may be too short or dependent to fit.
    """
    if not isinstance(chunks, Iterable):
        raise InputError("The chunks must be a list or another iterable of data.")
    factor = None
    for chunk in chunks:
        if not isinstance(chunk, Data):
            raise InputError("Each chunk must come from conjugant.read or conjugant.Data.")
        refuse_groups(chunk.groups, "A stream")
        if factor is None:
            factor = TriangularFactor.of(chunk)
        else:
            require_same_columns(factor, chunk)
            factor = factor.absorb(chunk)
    if factor is None:
        raise InputError("The stream held no chunks.")
    return factor
