"""A `pm.X.dist(...)` as a claim.

A function that returns one builds a new graph at each call, with new numbers in it. Graphs that
differ only in their numbers share one template, whose functions are compiled once.
"""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.multivariate import CARRV
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import find_rng_nodes
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import toposort
from pytensor.tensor.random import basic
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from scipy import stats

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.models.pymc.graphs import new_generators
from conjugant.models.pymc.interpreter import interpreted
from conjugant.models.pymc.linker import NumPyLinker

type Shape = tuple[int, ...]

_DENSITIES = ("logpdf", "logpmf")
_UNNORMALISED = CustomDistRV | CustomSymbolicDistRV | CARRV
"""A user's own log density may lack its constant, and PyMC's CAR does."""
_IN_SCIPY: dict[type, Callable[..., Any]] = {
    basic.NormalRV: lambda mean, sd: stats.norm(loc=mean, scale=sd),
    basic.BernoulliRV: stats.bernoulli,
    basic.BinomialRV: stats.binom,
}
"""The checks need these parameters: to bound a normal's rounding, and a probability's near 1."""


def wrap_claim(claim: Any) -> Any:
    """A claim or a predictive with each `pm.X.dist(...)` in a form that the checks accept.

    That includes those in its mappings and lists, and those that its functions return.
    """
    if isinstance(claim, Mapping):
        return {name: wrap_claim(source) for name, source in claim.items()}
    templates: dict[Hashable, _Template] = {}
    # A family of SciPy's is callable, and so is a distribution's own `logpdf`.
    owner = claim.__self__ if inspect.ismethod(claim) and claim.__name__ in _DENSITIES else claim
    if not callable(claim) or any(hasattr(owner, method) for method in _DENSITIES):
        return _wrapped(claim, templates)

    @wraps(claim)
    def function(*args: Any, **values: Any) -> Any:
        return _wrapped(claim(*args, **values), templates)

    return function


def _wrapped(source: Any, templates: dict[Hashable, "_Template"]) -> Any:
    if type(source) is list:
        return [_wrapped(row, templates) for row in source]
    if not isinstance(source, pt.TensorVariable) or not source.owner:
        return source
    if not isinstance(op := source.owner.op, RandomVariable | SymbolicRandomVariable):
        return source
    structure, numbers = _taken_apart(source)
    if structure not in templates:
        templates[structure] = _Template(source, numbers)
    values = [n.data if isinstance(n, Constant) else n.get_value() for n in numbers]
    dist = PyMCDistribution(templates[structure], values)
    if family := _IN_SCIPY.get(type(op)):
        return family(*(np.broadcast_to(p, dist.shape) for p in dist.template.parameters(*values)))
    if isinstance(op, basic.MvNormalRV) and source.ndim == 1:
        return stats.multivariate_normal(*dist.template.parameters(*values), allow_singular=True)
    return dist


def _taken_apart(rv: Any) -> tuple[Hashable, list[Any]]:
    """A key for the graph's structure, and the leaves that hold its numbers."""
    order: dict[Any, int] = {}
    structure: list[Hashable] = []
    numbers = []
    for node in toposort([rv]):
        for leaf in dict.fromkeys(v for v in node.inputs if v not in order):
            order[leaf] = len(order)
            if not isinstance(leaf, Constant | SharedVariable):
                raise InputError("The claimed distribution depends on a symbolic value.")
            # PyMC chooses its formula by whether a bound is an infinite constant.
            fixed = isinstance(leaf, Constant) and not (
                isinstance(leaf.type, pt.TensorType) and np.isfinite(leaf.data).all()
            )
            structure.append(leaf.signature() if fixed else leaf.type)
            if not fixed and not isinstance(leaf.type, RandomType):
                numbers.append(leaf)
        structure.append((node.op, *map(order.get, node.inputs), *(v.type for v in node.outputs)))
        order |= {output: len(order) + k for k, output in enumerate(node.outputs)}
    return tuple(structure), numbers


class _Template:
    """A random variable whose numbers are inputs, with generators of its own."""

    def __init__(self, rv: Any, numbers: list[Any]) -> None:
        self._inputs = [leaf.type() for leaf in numbers]
        fresh = new_generators([rv])
        self.rv = clone_replace(rv, dict(zip(numbers, self._inputs, strict=True)) | fresh)
        self.op = self.rv.owner.op
        self.normalised = not any(isinstance(n.op, _UNNORMALISED) for n in toposort([rv]))
        self._densities: dict[Shape, Any] = {}
        self._samplers: dict[Shape | None, Any] = {}

    @cached_property
    def parameters(self) -> Any:
        return self._compiled([], list(self.op.dist_params(self.rv.owner)))

    def density(self, shape: Shape) -> Any:
        """The log density, as a function of a value of this shape and of the numbers."""
        if shape not in self._densities:
            value = pt.tensor(dtype=self.rv.dtype, shape=shape)
            try:
                logp = pm.logp(self.rv, value, warn_rvs=False)
            except NotImplementedError:
                raise InputError("PyMC has no density for the claimed distribution.") from None
            self._densities[shape] = self._compiled([value], [logp])
        return self._densities[shape]

    def draw(self, size: Shape | None, values: list[Array], rng: np.random.Generator) -> Array:
        """Without a size, one draw in the distribution's own shape."""
        if size not in self._samplers:
            expand = self.op.ndim_supp > 0
            rv = self.rv if size is None else change_dist_size(self.rv, size, expand=expand)
            self._samplers[size] = interpreted(self._inputs, rv), find_rng_nodes([rv])
        function, generators = self._samplers[size]
        for generator in generators:
            generator.set_value(np.random.default_rng(rng.integers(2**63)), borrow=True)
        try:
            return np.asarray(function(*values), dtype=np.float64)
        except NotImplementedError:
            raise InputError("PyMC cannot draw from the claimed distribution.") from None

    def _compiled(self, inputs: list[Any], outputs: list[Any]) -> Any:
        """A function in which an invalid parameter raises, where a model's would give -inf."""
        if find_rng_nodes(outputs):
            raise InputError(
                "A parameter of the claimed distribution is itself random: write the claim as a "
                "function of that variable."
            )
        mode = Mode(linker=NumPyLinker(), optimizer="fast_compile")
        inputs = [*inputs, *self._inputs]
        return pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")


@dataclass(frozen=True, eq=False)
class PyMCDistribution:
    """A template with its numbers. It meets the protocol `densities.sources.Declaring`."""

    template: _Template
    values: list[Array]

    @cached_property
    def shape(self) -> Shape:
        if None not in (static := self.template.rv.type.shape):
            return tuple(static)
        return self.template.draw(None, self.values, np.random.default_rng(0)).shape

    @property
    def normalised(self) -> bool:
        return self.template.normalised

    @property
    def entrywise(self) -> bool:
        return bool(self.template.op.ndim_supp == 0)

    @property
    def tabulated(self) -> bool:
        return isinstance(self.template.op, basic.CategoricalRV)

    def log_densities(self, value: Array) -> Array:
        cast = value.astype(self.template.rv.dtype)
        (parts,) = self.template.density(value.shape)(cast, *self.values)
        # The cast would give a fraction the mass of a whole number.
        fractional = cast.dtype.kind != "f" and (cast != value).any()
        return np.asarray(parts - np.inf if fractional else parts, dtype=np.float64)

    def draws(self, size: Shape, rng: np.random.Generator) -> Array:
        return self.template.draw(size, self.values, rng)
