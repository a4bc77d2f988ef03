"""Run PyTensor graphs through NumPy.

For a few dozen evaluations, or one over a whole batch, that beats waiting for Numba.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import compile as compile_graph
from pytensor.compile.mode import Mode
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.link.vm import VMLinker
from pytensor.sparse.type import SparseTensorType
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.rewriting.basic import local_second_to_alloc
from pytensor.tensor.subtensor import AdvancedSubtensor

from conjugant.models.pymc.linker import NumPyLinker


def _solve_rows_together(_: Any, node: Any) -> list[Any] | None:
    """A multivariate normal solves for each row in turn, although the rows share their matrix."""
    solve = node.op.core_op
    if not isinstance(solve, SolveTriangular) or solve.b_ndim != 1:
        return None
    matrix, rows = node.inputs
    if rows.ndim < 2 or matrix.ndim < 3 or not matrix.broadcastable[-3]:
        return None
    together = Blockwise(SolveTriangular(**solve._props_dict() | {"b_ndim": 2}))
    return [together(matrix.squeeze(-3), rows.mT).mT]


def _index_rows_together(_: Any, node: Any) -> list[Any] | None:
    """`means[labels]` at each point of a batch is one indexing, by the point and then the label."""
    index = node.op.core_op
    if not isinstance(index, AdvancedSubtensor) or node.op.batch_ndim(node) != 1:
        return None
    table, *indices = node.inputs
    plain = tuple(index.idx_list) == tuple(range(len(indices)))
    if not plain or any(each.dtype == "bool" for each in indices):
        return None
    ndim = max(each.ndim for each in indices)
    aligned = [pt.expand_dims(each, tuple(range(1, 1 + ndim - each.ndim))) for each in indices]
    points = pt.shape_padright(pt.arange(table.shape[0]), ndim - 1)
    return [node.outputs[0].type.filter_variable(table[points, *aligned])]


# Each of these would otherwise be a loop in Python.
_NO_LOOPS = dfs_rewriter(
    *map(node_rewriter([Blockwise]), (_solve_rows_together, _index_rows_together)),
    local_second_to_alloc,
)
_MODE = Mode(linker=NumPyLinker(), optimizer="fast_compile").register((_NO_LOOPS, 2))
_LAZY_MODE = Mode(VMLinker(use_cloop=False, c_thunks=False), _MODE.provided_optimizer)
"""Slower for each operation, but it leaves out the branch that an `ifelse` does not take."""


def _variables(outputs: Any) -> list[Any]:
    return list(ancestors(outputs if isinstance(outputs, list | tuple) else [outputs]))


def _is_branch(variable: Any) -> bool:
    return bool(variable.owner) and type(variable.owner.op).__name__ == "IfElse"


def interpreted(inputs: Sequence[Any], outputs: Any, seed: int | None = None) -> Any:
    """A function of the graph in which, as in sampling, a bad parameter gives -inf."""
    mode = _LAZY_MODE if any(map(_is_branch, _variables(outputs))) else _MODE
    return compile_graph(
        list(inputs), outputs, random_seed=seed, mode=mode, on_unused_input="ignore"
    )


def batched(inputs: Sequence[Any], outputs: Any) -> Any:
    """A function of the graph whose inputs and outputs each have one more axis, in front."""
    if any(_is_branch(v) or isinstance(v.type, SparseTensorType) for v in _variables(outputs)):
        return _in_turn(interpreted(inputs, outputs), isinstance(outputs, list | tuple))
    # An input may be a random variable, which copying the graph would replace by another.
    roots = {variable: variable.type() for variable in inputs}
    batches = {v: pt.tensor(dtype=v.dtype, shape=(None, *v.type.shape)) for v in roots.values()}
    lone = isinstance(outputs, pt.TensorVariable)
    copies = clone_replace([outputs] if lone else list(outputs), roots)
    graph = FunctionGraph(outputs=copies, clone=False)
    # Once vectorised, a check would give -inf at every point if it failed at one.
    dfs_rewriter(local_check_parameter_to_ninf_switch).rewrite(graph)
    results = vectorize_graph(graph.outputs, batches)
    return interpreted(list(batches.values()), results[0] if lone else results)


def _in_turn(function: Any, several: bool) -> Any:
    """For what PyTensor cannot give a batch axis."""

    def each(*columns: Any) -> Any:
        rows = [function(*row) for row in zip(*columns, strict=True)]
        return list(map(np.array, zip(*rows, strict=True))) if several else np.array(rows)

    return each
