"""A model's unconstrained variables as one flat vector, which is where approximations live."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import join_nonshared_inputs, rewrite_pregrad
from pytensor.graph.replace import vectorize_graph

from conjugant.arrays import Array
from conjugant.models.graphs import interpreted

type Density = Callable[[Array], tuple[float, Array]]
"""A log density and its gradient."""


class Space:
    """`start` is the model's initial point, (size,)."""

    def __init__(self, model: Any, seed: int) -> None:
        self._model = model
        point = make_initial_point_fn(model=model, return_transformed=True)(seed)
        self._point = {value.name: point[value.name] for value in model.value_vars}
        self.start = np.concatenate([np.ravel(v) for v in self._point.values()], dtype=np.float64)

    @cached_property
    def density(self) -> Density:
        """With the Jacobian. It is compiled by the time it is returned."""
        (graph,), vector = join_nonshared_inputs(
            self._point, [self._model.logp()], self._model.value_vars
        )
        graph = rewrite_pregrad(graph)
        gradient = pt.grad(graph, vector, disconnected_inputs="ignore")
        function: Density = compile_graph([vector], [graph, gradient])
        function(self.start)
        return function

    def natural(self, vectors: Array) -> dict[str, Array]:
        """(chain, draw, size) vectors as the model's free variables."""
        model, flat = self._model, vectors.reshape(-1, vectors.shape[-1])
        ends = np.cumsum([np.size(value) for value in self._point.values()])
        batches, parts = {}, []
        for value, part in zip(model.value_vars, np.split(flat, ends[:-1], axis=1), strict=True):
            batches[value] = pt.tensor(dtype=value.dtype, shape=(None, *value.type.shape))
            part = np.round(part) if value in model.discrete_value_vars else part
            parts.append(part.reshape(-1, *self._point[value.name].shape).astype(value.dtype))
        graphs = vectorize_graph(model.replace_rvs_by_values(model.free_RVs), batches)
        results = interpreted(list(batches.values()), graphs)(*parts)
        return {
            rv.name: result.reshape(*vectors.shape[:2], *result.shape[1:]).astype(np.float64)
            for rv, result in zip(model.free_RVs, results, strict=True)
        }
