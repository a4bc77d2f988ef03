"""A model's unconstrained variables as one flat vector, which is where approximations live."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import join_nonshared_inputs, rewrite_pregrad

from conjugant.core.arrays import Array
from conjugant.models.pymc.interpreter import batched

type Density = Callable[[Array], tuple[float, Array]]
"""A log density and its gradient."""


class Space:
    """`start` is the model's initial point, and `discrete` marks its whole numbers: (size,)."""

    def __init__(self, model: Any) -> None:
        self._model = model
        point = make_initial_point_fn(model=model, return_transformed=True)(0)
        self._point = {value.name: point[value.name] for value in model.value_vars}
        self.start = self.vector(self._point)
        self.discrete = np.concatenate(
            [np.full(v.size, v.dtype.kind != "f") for v in self._point.values()]
        )

    def vector(self, point: Mapping[str, Any]) -> Array:
        return np.concatenate([point[name] for name in self._point], axis=None, dtype=np.float64)

    def point(self, vectors: Array) -> dict[str, Any]:
        """(..., size) as PyMC's value variables, by name."""
        ends = np.cumsum([like.size for like in self._point.values()])
        parts = np.split(np.where(self.discrete, np.round(vectors), vectors), ends[:-1], axis=-1)
        return {
            name: part.reshape(vectors.shape[:-1] + like.shape).astype(like.dtype)
            for (name, like), part in zip(self._point.items(), parts, strict=True)
        }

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
        results = self._natural(*self.point(vectors.reshape(-1, vectors.shape[-1])).values())
        return {
            rv.name: result.reshape(*vectors.shape[:2], *result.shape[1:]).astype(np.float64)
            for rv, result in zip(self._model.free_RVs, results, strict=True)
        }

    @cached_property
    def _natural(self) -> Any:
        model = self._model
        graphs = model.replace_rvs_by_values(model.free_RVs)
        return batched(model.value_vars, graphs)
