"""A model's Deterministics, data and transforms, as functions of its declared variables."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import find_rng_nodes
from pytensor.graph.traversal import ancestors

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Change, Formula
from conjugant.models.pymc.interpreter import batched, interpreted

type Placing = Callable[[Points, Array], tuple[Points, Array]]

_SYMMETRIC = 1e-9
"""The asymmetry, relative to the largest entry, that rounding may leave in a matrix."""
_INVERSES: dict[str, Callable[[Any], Any]] = {
    "Exp": pt.log,
    "Expm1": pt.log1p,
    "Log": pt.exp,
    "Log1p": pt.expm1,
    "Log10": lambda y: 10**y,
    "Neg": pt.neg,
    "Reciprocal": pt.reciprocal,
    "Sigmoid": lambda y: pt.log(y) - pt.log1p(-y),
    "Sqr": pt.sqrt,
    "Sqrt": lambda y: pt.sqrt(y) ** 4,  # NaN for a negative y, as it should be.
    "Tanh": pt.arctanh,
}


class Quantities:
    """`values` maps each free and observed variable to the graph that stands for its value."""

    def __init__(self, model: Any, values: dict[Any, Any], free_shapes: dict[str, Any]) -> None:
        self._model, self._values, self._free_shapes = model, values, free_shapes
        self._inputs = {name: values[model[name]] for name in free_shapes}
        self._placings: dict[tuple[str, ...], Placing] = {}

    def formula(self, name: str) -> Formula | None:
        if (graph := self._graph(name)) is None:
            return None
        parents = self._parents(graph)
        function = interpreted([self._inputs[parent] for parent in parents], graph)
        return Formula(parents, lambda point: function(*self._typed(point, parents)))

    def changes(self, name: str) -> Iterator[Change]:
        """One for each parent that can be found from the quantity and the other parents."""
        graph = self._graph(name)
        for parent in () if graph is None else self._parents(graph):
            value = self._inputs[parent]
            if value.ndim == graph.ndim and value.dtype == graph.dtype == "float64":
                on_surface = len(self._free_shapes[parent]) != value.ndim
                if outputs := _undone(graph, value, new := graph.type(), on_surface):
                    yield self._change(name, graph, parent, new, outputs)

    def place(self, points: Points, names: Sequence[str], free: Array) -> tuple[Points, Array]:
        if (key := tuple(names)) not in self._placings:
            self._placings[key] = self._placing(key)
        return self._placings[key](points, free)

    def _change(self, name: str, graph: Any, parent: str, new: Any, outputs: list[Any]) -> Change:
        parents = self._parents(graph)
        others = [other for other in parents if other != parent]
        forward = batched([self._inputs[each] for each in parents], graph)
        backward = batched([new, *(self._inputs[other] for other in others)], outputs)
        return Change(
            parent,
            lambda points: forward(*self._typed(points, parents)),
            lambda points: backward(np.asarray(points[name], float), *self._typed(points, others)),
        )

    def _placing(self, names: tuple[str, ...]) -> Placing:
        shapes = [self._free_shapes[name] for name in names]
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1]
        free = {name: pt.tensor(shape=shape) for name, shape in zip(names, shapes, strict=True)}
        values, jacobians = dict(self._values), []
        # In the order of declaration, since a bound may be an earlier variable.
        for name in (name for name in self._inputs if name in names):
            rv, value = self._model[name], free[name]
            if transform := self._model.rvs_to_transforms.get(rv):
                given = (value, *rv.owner.inputs)
                graphs = [transform.backward(*given), transform.log_jac_det(*given).sum()]
                value, jacobian = replace_rvs_by_values(graphs, rvs_to_values=values)
                jacobians.append(jacobian)
            values[rv] = value.astype(rv.dtype)
        outputs = [*(values[self._model[name]] for name in names), pt.add(0.0, 0.0, *jacobians)]
        parents = self._parents(*outputs)
        inputs = [*free.values(), *(self._inputs[parent] for parent in parents)]
        function = batched(inputs, outputs) if jacobians else None

        def place(points: Points, coordinates: Array) -> tuple[Points, Array]:
            parts = zip(np.split(coordinates, ends, axis=1), shapes, strict=True)
            found = [part.reshape(len(part), *shape) for part, shape in parts]
            jacobian = 0.0
            if function:
                *found, jacobian = function(*found, *self._typed(points, parents))
            return dict(zip(names, found, strict=True)), jacobian + np.zeros(len(coordinates))

        return place

    def _graph(self, name: str) -> Any:
        """None for a name that is unknown, or whose value is still random given the variables."""
        if name not in self._model.named_vars:
            return None
        (graph,) = replace_rvs_by_values([self._model[name]], rvs_to_values=self._values)
        return None if find_rng_nodes([graph]) else graph

    def _parents(self, *graphs: Any) -> tuple[str, ...]:
        used = set(ancestors(graphs))
        return tuple(name for name, value in self._inputs.items() if value in used)

    def _typed(self, point: Point | Points, names: Sequence[str]) -> list[Any]:
        return [np.asarray(point[name], dtype=self._inputs[name].dtype) for name in names]


def _undone(graph: Any, value: Any, new: Any, on_surface: bool) -> list[Any] | None:
    """`value` in terms of `new`, which stands for `graph`, and the log Jacobian of that."""
    jacobian = pt.zeros(())
    while graph is not value:
        inputs = graph.owner.inputs
        moving = {operand for operand in inputs if value in set(ancestors([operand]))}
        if len(moving) != 1:
            return None
        (inner,) = moving
        if not (step := _step_back(graph.owner, inner, new, on_surface)):
            return None
        graph, new, jacobian = inner, step[0], jacobian + step[1]
    return [new, jacobian]


def _step_back(node: Any, inner: Any, y: Any, on_surface: bool) -> tuple[Any, Any] | None:
    op = getattr(node.op, "scalar_op", None) or getattr(node.op, "core_op", node.op)
    kind, first = type(op).__name__, node.inputs[0] is inner
    others = [operand for operand in node.inputs if operand is not inner]
    if kind in ("Identity", "ViewOp", "SpecifyShape"):
        return y, 0
    if kind == "MatrixInverse":
        x, size, volume = pt.linalg.inv(y), y.shape[-1], pt.log(abs(pt.linalg.det(y))).sum()
        if not on_surface:
            return x, -2 * size * volume
        symmetric = (abs(y - y.mT) <= _SYMMETRIC * abs(y).max()).all()
        return (x + x.mT) / 2, pt.where(symmetric, -(size + 1) * volume, np.nan)
    if on_surface or inner.ndim != y.ndim:
        return None
    if kind == "CumOp" and op.mode == "add" and y.ndim == 1:
        return pt.concatenate([y[:1], pt.diff(y)]), 0
    if len(node.inputs) == 2 and not others:
        kind = {"Mul": "Sqr"}.get(kind, "")
    elif len(others) != len(node.inputs) - 1:
        return None
    inverses = _INVERSES | {
        "Add": lambda y: y - sum(others),
        "Sub": lambda y: y + others[0] if first else others[0] - y,
        "Mul": lambda y: y / pt.mul(1, *others),
        "TrueDiv": lambda y: y * others[0] if first else others[0] / y,
        "Pow": lambda y: pt.exp(pt.log(y) / others[0]) if first else pt.log(y) / pt.log(others[0]),
    }
    if kind not in inverses:
        return None
    x = inverses[kind](y)
    return x, pt.log(abs(pt.grad(x.sum(), y))).sum()
