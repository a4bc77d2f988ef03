"""A model's unconstrained variables as one flat vector, which is what most samplers work on."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymc.pytensorf import find_rng_nodes, reseed_rngs

from conjugant.core.arrays import Array
from conjugant.models.pymc.gradient import initial_values, value_variables
from conjugant.models.pymc.interpreter import batched, interpreted

_MOST_SCALES = 16
"""Each scale costs the funnel's search two more curvatures a round."""


class Space:
    """`start` is the model's initial point, and `discrete` marks its whole numbers: (size,)."""

    def __init__(self, model: Any) -> None:
        self._model, self._values = model, value_variables(model)
        graphs = initial_values(model)
        self._initial, self._generators = interpreted([], graphs), find_rng_nodes(graphs)
        self.refresh()

    def refresh(self) -> None:
        """Follow the present values of the model's data, which may set starts and shapes."""
        reseed_rngs(self._generators, 0)
        starts = zip(self._values, self._initial(), strict=True)
        self._point = {value.name: np.asarray(start, value.dtype) for value, start in starts}
        self.shapes = [start.shape for start in self._point.values()]
        self.start = self.vector(self._point)
        self.discrete = np.concatenate(
            [np.full(v.size, v.dtype.kind != "f") for v in self._point.values()]
        )

    @property
    def scales(self) -> NDArray[np.intp]:
        """The coordinates that may set the others' scale: the smallest constrained variables'.

        A model without any may hold a log scale as a plain number beside an array.
        """
        model, sizes = self._model, [start.size for start in self._point.values()]
        constrained = [j for j, rv in enumerate(model.free_RVs) if model.rvs_to_transforms.get(rv)]
        numbers = [j for j, size in enumerate(sizes) if size == 1 < max(sizes)]
        ordered = np.array(sorted(constrained or numbers, key=sizes.__getitem__), dtype=np.intp)
        chosen = ordered[np.cumsum(np.take(sizes, ordered)) <= min(_MOST_SCALES, sum(sizes) - 1)]
        return np.flatnonzero(np.isin(np.repeat(np.arange(len(sizes)), sizes), chosen))

    def vector(self, point: Mapping[str, Any]) -> Array:
        return np.concatenate([point[name] for name in self._point], axis=None, dtype=np.float64)

    def point(self, vectors: Array) -> dict[str, Any]:
        """(..., size) as PyMC's value variables, by name."""
        if self.discrete.any():
            vectors = np.where(self.discrete, np.round(vectors), vectors)
        ends = np.cumsum([like.size for like in self._point.values()])
        parts = np.split(vectors, ends[:-1], axis=-1)
        return {
            name: part.reshape(vectors.shape[:-1] + like.shape).astype(like.dtype, copy=False)
            for (name, like), part in zip(self._point.items(), parts, strict=True)
        }

    def natural(self, vectors: Array) -> dict[str, Array]:
        """(chain, draw, size) vectors as the model's free variables."""
        results = self._natural(*self.point(vectors.reshape(-1, vectors.shape[-1])).values())
        return {
            rv.name: result.reshape(*vectors.shape[:2], *result.shape[1:]).astype(
                np.float64, copy=False
            )
            for rv, result in zip(self._model.free_RVs, results, strict=True)
        }

    @cached_property
    def _natural(self) -> Any:
        model = self._model
        graphs = model.replace_rvs_by_values(model.free_RVs)
        return batched(self._values, graphs)
