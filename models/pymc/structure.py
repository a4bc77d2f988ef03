"""A graph apart from its data and its sizes, so that one compiled function serves many models."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.type import DenseTensorType

from conjugant.models.pymc.interpreter import interpreted

_LITERALS = (0, 0.5, 1, 2, np.inf)
"""PyTensor's rewrites look for these, as in log(1 + x) and x ** 2, so they stay in the graph."""


class Structure:
    """`output` as a function of `variables` and of arguments: the parts that no variable enters.

    Args:
        sized: keeps the static shapes and the constants, so that only shared data are arguments.

    Attributes:
        variables, parameters: the new graph's inputs. `arguments` gives the parameters' values.
        output: the new graph.
        key: equal for two structures only if they compute the same function.
    """

    def __init__(self, output: Any, variables: Sequence[Any], *, sized: bool = False) -> None:
        self._sized = sized
        self._new = {variable: self._like(variable) for variable in variables}
        self.variables = list(self._new.values())
        self._data: list[Any] = []
        varying = set(variables)
        for node in toposort([output], blockers=variables):
            if sized or varying.intersection(node.inputs):
                varying.update(node.outputs)
                self._rebuild(node)
        self.output = self._input(output)
        self.parameters = [self._new[data] for data in self._data]
        self._evaluate = interpreted([], self._data)
        self.key = _key([*self.variables, *self.parameters], self.output)

    def arguments(self) -> list[Any]:
        """The parameters' values, from the present values of the model's data."""
        with np.errstate(all="ignore"):
            return [np.asarray(value) for value in self._evaluate()]

    def _like(self, variable: Any) -> Any:
        """A new input. An axis of length one broadcasts, so that length is kept."""
        shape = [n if self._sized or n == 1 else None for n in variable.type.shape]
        return pt.tensor(dtype=variable.dtype, shape=shape)

    def _input(self, variable: Any) -> Any:
        if variable in self._new:
            return self._new[variable]
        if isinstance(variable.type, DenseTensorType):
            if _is_literal(variable) or (self._sized and isinstance(variable, Constant)):
                return variable
            self._data.append(variable)
            self._new[variable] = self._like(variable)
        elif variable.owner:
            self._rebuild(variable.owner)
        elif isinstance(variable, SharedVariable):
            # Such as a sparse matrix, which cannot be passed as an array of numbers.
            self._new[variable] = variable.type.make_constant(variable.get_value())
        return self._new.get(variable, variable)

    def _rebuild(self, node: Any) -> None:
        if isinstance(node.op, SpecifyShape) and not self._sized:
            outputs = [self._input(node.inputs[0])]
        else:
            if isinstance(getattr(node.op, "core_op", node.op), Dot):
                self._by_columns(node.inputs[0])
            inputs = [self._input(variable) for variable in node.inputs]
            outputs = node.clone_with_new_inputs(inputs, strict=False).outputs
        for old, new in zip(node.outputs, outputs, strict=True):
            lost = isinstance(old.type, DenseTensorType) and old.broadcastable != new.broadcastable
            ones = np.flatnonzero(old.broadcastable).tolist() if lost else []
            self._new[old] = pt.specify_broadcastable(new, *ones)

    def _by_columns(self, design: Any) -> None:
        """BLAS is up to three times as fast on a long, narrow design that is stored so."""
        if design.ndim == 2 and design not in self._new and not self._sized:
            self._new[design] = self._input(design.T).T


def _is_literal(variable: Any) -> bool:
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        variable = variable.owner.inputs[0]
    return isinstance(variable, Constant) and not variable.ndim and abs(variable.data) in _LITERALS


def _key(inputs: Sequence[Any], output: Any) -> Hashable:
    places: dict[Any, Hashable] = {variable: index for index, variable in enumerate(inputs)}
    steps: list[Hashable] = [variable.type for variable in inputs]
    for node in toposort([output]):
        operands = (places[v] if v in places else _constant_key(v) for v in node.inputs)
        steps.append((node.op, *operands))
        places |= {variable: (len(steps), j) for j, variable in enumerate(node.outputs)}
    return (*steps, places[output] if output in places else _constant_key(output))


def _constant_key(constant: Any) -> Hashable:
    if isinstance(constant.data, np.ndarray | np.generic):
        return constant.type, constant.data.shape, constant.data.tobytes()
    return None if constant.data is None else (constant,)
