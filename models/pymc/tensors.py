"""An entry of any tensor in a PyMC model's graph, as an expression."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.random.type import RandomType

from conjugant.derivation.expressions import (
    HALF,
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    call,
    delta,
    index,
    indices,
    is_binary,
    log,
    mul,
    number,
)
from conjugant.derivation.sums import inverse, logdet, total
from conjugant.models.pymc.interpreter import interpreted
from conjugant.models.pymc.symbols import Role, Symbols

if TYPE_CHECKING:
    from conjugant.models.pymc.adapter import PyMCModel

type At = tuple[Expr, ...]

_UNCHANGED = (
    "ViewOp TypeCastingOp SpecifyShape SpecifyAssumptions CheckParameterValue CheckAndRaise "
    "Assert DeepCopyOp ScalarFromTensor TensorFromScalar Identity"
)
_ELEMENTWISE: dict[str, Callable[..., Expr]] = {
    "Add": add,
    "Mul": mul,
    "Sub": lambda a, b: a - b,
    "TrueDiv": lambda a, b: a / b,
    "Neg": lambda a: -a,
    "Sqr": lambda a: a**2,
    "Sqrt": lambda a: a**HALF,
    "Log": log,
    "Log1p": lambda a: log(a + 1),
    "LT": lambda a, b: call("less", a, b),
    "GT": lambda a, b: call("less", b, a),
    "LE": lambda a, b: call("at_most", a, b),
    "GE": lambda a, b: call("at_most", b, a),
    "EQ": lambda a, b: call("equal", a, b),
    "NEQ": lambda a, b: 1 - call("equal", a, b),
}
_LOGICAL: dict[str, Callable[..., Expr]] = {
    "AND": mul,
    "OR": lambda a, b: 1 - (1 - a) * (1 - b),
    "Invert": lambda a: 1 - a,
}
_FUNCTIONS = {
    **{name: name.lower() for name in ("Exp", "Abs", "Sigmoid", "Softplus", "Sin", "Cos", "Tanh")},
    **{name: name.lower() for name in ("Maximum", "Minimum")},
    "GammaLn": "lgamma",
}


class Unreadable(Exception):
    """An operation that has no expression."""


def op_name(tensor: Any) -> str:
    op = tensor.owner.op if tensor.owner else None
    inner = op.scalar_op if isinstance(op, pt.elemwise.Elemwise) else getattr(op, "core_op", op)
    return type(inner).__name__


class Opaque:
    """A part of the model that is evaluated by PyTensor, as a function of some variables."""

    def __init__(self, variables: Sequence[Symbol], make: Callable[[], Any]) -> None:
        self.variables, self._make = tuple(variables), cache(make)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        return self._make()(values)


class Tensors:
    """Reads tensors. `leaves` holds the symbol of each of the model's random variables."""

    def __init__(self, model: "PyMCModel", symbols: Symbols, outputs: Iterable[Any]) -> None:
        self.model, self.symbols = model, symbols
        self.leaves: dict[Any, Symbol] = {}
        self.read: dict[tuple[Any, At, Role], Expr] = {}
        self._free = [model.pymc[name] for name in model.names]
        self.needs: dict[Any, frozenset[str]] = {rv: frozenset([rv.name]) for rv in self._free}
        blockers, self._random = [*self._free, *model.pymc.observed_RVs], set[Any]()
        self._computed = []
        for node in toposort(list(outputs), blockers=blockers):
            needs = frozenset[str]().union(*(self.needs.get(v, ()) for v in node.inputs))
            self.needs |= dict.fromkeys(node.outputs, needs)
            if any(isinstance(v.type, RandomType) or v in self._random for v in node.inputs):
                self._random.update(node.outputs)
            else:
                tensors = (v for v in node.outputs if isinstance(v.type, pt.TensorType))
                self._computed += [v for v in tensors if not needs or None in v.type.shape]

    def evaluator(self, outputs: Sequence[Any]) -> Callable[[Mapping[str, Any]], list[Any]]:
        """Variables that are not given stay at the model's starting point."""
        pymc, inputs = self.model.pymc, {rv: rv.type() for rv in self._free}
        values = inputs | {rv: pymc.rvs_to_values[rv] for rv in pymc.observed_RVs}
        graphs = replace_rvs_by_values(list(outputs), rvs_to_values=values)
        function = interpreted(list(inputs.values()), graphs)
        return lambda point: function(*self.model.arguments(self.model.start | dict(point)))

    @cached_property
    def _values(self) -> dict[Any, Any]:
        return dict(zip(self._computed, self.evaluator(self._computed)({}), strict=True))

    def value(self, tensor: Any) -> Any:
        """At the model's starting point."""
        if isinstance(tensor, Constant):
            return np.asarray(tensor.data)
        if isinstance(tensor, SharedVariable):
            return np.asarray(tensor.get_value(borrow=True))
        if tensor in self._free:
            return self.model.start[tensor.name]
        if tensor in self.model.pymc.observed_RVs:
            return self.model.data[tensor.name]
        if op_name(tensor) in ("ScalarFromTensor", "DimShuffle") and not tensor.type.ndim:
            return self.value(tensor.owner.inputs[0]).reshape(())
        if tensor not in self._values:
            raise Unreadable
        return np.asarray(self._values[tensor])

    def shape(self, tensor: Any) -> tuple[int, ...]:
        static = getattr(tensor.type, "shape", ())
        return tuple(self.value(tensor).shape if None in static else static)

    def axis(self, tensor: Any, k: int) -> Symbol:
        return self.symbols.size((tensor, k % tensor.ndim), self.shape(tensor)[k])

    def broadcast(self, tensor: Any, at: Sequence[Expr], role: Role) -> Expr:
        return self.entry(tensor, self._aligned(tensor, at), role)

    def _aligned(self, tensor: Any, at: Sequence[Expr]) -> At:
        pairs = zip(self.shape(tensor), at[len(at) - tensor.ndim :], strict=True)
        return tuple(
            ZERO if n == 1 and not (i.op == "index" and i.size.value == 1) else i for n, i in pairs
        )

    def entry(self, tensor: Any, at: At, role: Role) -> Expr:
        if tensor in self.leaves:
            return self.symbols.entry(self.leaves[tensor], at)
        if (key := (tensor, at, role)) not in self.read:
            try:
                self.read[key] = self._operation(tensor, at, role)
            except Unreadable:
                self.read[key] = self._unread(tensor, at, role)
        return self.read[key]

    def _unread(self, tensor: Any, at: At, role: Role) -> Expr:
        if tensor in self._random or not isinstance(tensor.type, pt.TensorType):
            raise Unreadable
        if needs := self.needs.get(tensor):
            about = f"the operation {op_name(tensor)}"
            symbol = self.opaque(tensor, self.shape(tensor), needs, about, lambda: tensor)
            return self.symbols.entry(symbol, at)
        if tensor.name in self.model.pymc.named_vars:
            named = self.symbols.data(self.value(tensor), (), "the model's data", tensor.name)
            return self.symbols.entry(named, at)
        return self.symbols.constant(tensor, self.value(tensor), at, role)

    def opaque(
        self, key: Any, shape: Sequence[int], needs: frozenset[str], about: str, graph: Any
    ) -> Symbol:
        """A symbol for the tensor that the function `graph` gives."""

        def function() -> Any:
            evaluate = self.evaluator([graph()])
            return lambda values: evaluate(values)[0]

        def symbol() -> Symbol:
            variables = [self.leaves[rv] for rv in self._free if rv.name in needs]
            name = self.symbols.names.new("f")
            return Symbol(name, "opaque", (), Opaque(variables, function), about, needs=needs)

        return self.symbols.made(key, shape, symbol)

    def _operation(self, tensor: Any, at: At, role: Role) -> Expr:
        if not tensor.owner or tensor in self._random:
            raise Unreadable
        name, op, inputs = op_name(tensor), tensor.owner.op, tensor.owner.inputs
        first, part = inputs[0], role.part
        if name in _UNCHANGED.split():
            return self.entry(first, at, role)
        if isinstance(op, pt.elemwise.Elemwise):
            return self._elementwise(name, tensor, at, role)
        match name:
            case "DimShuffle":
                places = dict(zip(op.new_order, at, strict=True))
                return self.entry(
                    first, tuple(places.get(k, ZERO) for k in range(first.ndim)), role
                )
            case "Alloc":
                return self.broadcast(first, at, role)
            case "AllocEmpty":
                return ZERO
            case "Shape" if at[0].is_number and first not in self._random:
                return self.axis(first, int(at[0].tag))()
            case "Dot" if first.ndim > 1 and inputs[1].ndim > 1:
                k = self._summed(first, -1)
                left = self.broadcast(first, (*at[:-1], k), part)
                return _sum(left * self.broadcast(inputs[1], (*at[:-2], k, at[-1]), part), [k])
            case "Sum" if (factored := self._through_cholesky(tensor, at, part)) is not None:
                return factored
            case "Sum":
                axes, kept = range(first.ndim) if op.axis is None else op.axis, iter(at)
                over = {k: self._summed(first, k) for k in axes}
                full = tuple(over[k] if k in over else next(kept) for k in range(first.ndim))
                return _sum(self.entry(first, full, part), over.values())
            case "CumOp" if op.mode == "add" and first.ndim == len(at):
                axis = (op.axis or 0) % first.ndim
                k = index(self.axis(first, axis))
                earlier = self.entry(first, _put(at, axis, k), part)
                return total(call("at_most", k, at[axis]) * earlier, k)
            case "MatrixInverse":
                size = next((i.size for i in at[-2:] if i.op == "index"), self.axis(first, -1))
                i, j = indices([size] * 2)
                body = self.entry(first, (*at[:-2], i, j), role.inverted)
                return inverse(body, i, j, *at[-2:])
            case "Solve" if first.ndim == 2 and inputs[1].ndim == len(at) == 1:
                i, j, k = indices([self.axis(first, -1)] * 3)
                entry = inverse(self.entry(first, (i, j), part), i, j, at[0], k)
                return total(entry * self.entry(inputs[1], (k, *at[1:]), part), k)
            case "Einsum" if "->" in op.subscripts and "." not in op.subscripts:
                return self._contracted(op.subscripts.replace(" ", ""), inputs, at, part)
            case "Eye" if len(set(self.shape(tensor))) == 1 and not self.value(inputs[2]):
                return delta(*at)
            case "AllocDiag" if first.ndim == 1 and not op.offset:
                return delta(*at) * self.entry(first, at[:1], role)
            case "ExtractDiag" if first.ndim == 2 and not op.offset:
                return self.entry(first, at * 2, part)
            case "MakeVector" if self.needs[tensor]:
                pieces = (self.entry(piece, (), part) for piece in inputs)
                return add(*(delta(at[0], number(k)) * piece for k, piece in enumerate(pieces)))
            case "Join" if self.needs[tensor] or self._holds_data(tensor):
                return self._joined(tensor, at, part)
            case "Reshape" if self.needs[tensor]:
                order = np.arange(np.prod(self.shape(first))).reshape(self.shape(tensor))
                places_ = zip(
                    np.unravel_index(order, self.shape(first)), self.shape(first), strict=True
                )
                return self.entry(
                    first, tuple(self.symbols.positions(p, at, n) for p, n in places_), part
                )
            case "Subtensor" | "AdvancedSubtensor":
                return self.entry(first, self._places(first, op.idx_list, inputs[1:], at), role)
            case "IncSubtensor" | "AdvancedIncSubtensor" if self.needs[tensor]:
                return self._updated(tensor, at, part)
        raise Unreadable

    def _holds_data(self, tensor: Any) -> bool:
        """Whether it is computed from a `pm.Data`, which new rows would change."""
        return not set(self.model.pymc.data_vars).isdisjoint(ancestors([tensor]))

    def _summed(self, tensor: Any, k: int) -> Expr:
        return ZERO if tensor.type.shape[k] == 1 else index(self.axis(tensor, k))

    def _through_cholesky(self, tensor: Any, at: At, role: Role) -> Expr | None:
        """‖L⁻¹d‖² and Σ log diag(L) in terms of L Lᵀ, as `pm.logp` writes a multivariate normal."""
        (summed,) = tensor.owner.inputs
        if tensor.owner.op.axis not in ((summed.ndim - 1,), None if summed.ndim == 1 else ()):
            return None
        power = _behind(summed, "Sqr") or _behind(summed, "Pow")
        squared = power and all(self._small_fraction(v) == 2 for v in power[1:])
        solved = _behind(power[0], "SolveTriangular") if power and squared else []
        diagonal = _behind(logged[0], "ExtractDiag") if (logged := _behind(summed, "Log")) else []
        if not (matrix := _behind((solved or diagonal or [summed])[0], "Cholesky")):
            return None
        if not (diagonal or (solved and _is_by_vectors(unpadded(power[0]).owner.op))):
            return None
        i, j, a, b = indices([self.axis(summed, -1)] * 4)
        body = self.broadcast(matrix[0], (*at, a, b), role)
        if diagonal:
            return logdet(body, a, b) / 2
        left, right = (self.broadcast(solved[1], (*at, k), role) for k in (i, j))
        return total(left * inverse(body, a, b, i, j) * right, i, j)

    def _contracted(self, subscripts: str, operands: Sequence[Any], at: At, role: Role) -> Expr:
        given, _, kept = subscripts.partition("->")
        words = list(zip(given.split(","), operands, strict=True))
        over = {
            c: self._summed(v, k) for word, v in words for k, c in enumerate(word) if c not in kept
        }
        places = over | dict(zip(kept, at, strict=True))
        entries = (self.broadcast(v, [places[c] for c in word], role) for word, v in words)
        return _sum(mul(*entries), over.values())

    def _elementwise(self, name: str, tensor: Any, at: At, role: Role) -> Expr:
        inputs = tensor.owner.inputs

        def read(k: int, role: Role = role.part) -> Expr:
            return self.broadcast(inputs[k], at, role)

        if name == "Second":
            return read(1, role)
        if name == "Cast" and ("float" in tensor.dtype or "float" not in inputs[0].dtype):
            if tensor.dtype != "bool":
                return read(0, role)
        elif name == "Reciprocal":
            return read(0, role.inverted) ** -1
        elif name == "Mul" and (precision := _precision_behind(tensor)) is not None:
            return self.broadcast(precision, at, role.inverted) ** -HALF
        elif name == "Pow":
            exponent = self._small_fraction(inputs[1])
            return read(0) ** exponent if exponent else call("power", read(0), read(1))
        elif name == "Switch":
            test = read(0) if is_binary(read(0)) else 1 - call("equal", read(0), ZERO)
            for allowed, kept, other in ((test, 1, 2), (1 - test, 2, 1)):
                if self.is_infinite(inputs[other]) and (self.value(inputs[other]) < 0).all():
                    return read(kept) + call("require", _as_comparison(allowed))
            return test * read(1) + (1 - test) * read(2)
        elif name in _FUNCTIONS:
            return call(_FUNCTIONS[name], *map(read, range(len(inputs))))
        elif name in _ELEMENTWISE or (name in _LOGICAL and tensor.dtype == "bool"):
            return (_ELEMENTWISE | _LOGICAL)[name](*map(read, range(len(inputs))))
        raise Unreadable

    def is_infinite(self, tensor: Any) -> bool:
        return not self.needs.get(tensor) and bool(np.isinf(self.value(tensor)).all())

    def _small_fraction(self, tensor: Any) -> Fraction | None:
        if self.needs.get(tensor) or (value := self.value(tensor)).size != 1:
            return None
        return Fraction(value.item()) if value.item() * 2 in range(-16, 17) else None

    def _place(self, chooser: Any, at: Sequence[Expr], length: int) -> Expr:
        """An entry of an index array."""
        if self.needs.get(chooser):
            return self.broadcast(chooser, at, Role("an index"))
        while op_name(chooser) in ("Cast", *_UNCHANGED.split()):
            chooser = chooser.owner.inputs[0]
        value = self.value(chooser)
        name = chooser.name if chooser.name in self.model.pymc.named_vars else ""
        return self.symbols.positions(
            value, self._aligned(chooser, at) if value.ndim else (), length, name
        )

    def _places(self, source: Any, layout: Sequence[Any], given: Sequence[Any], at: At) -> At:
        """The indices into `source` of an entry of source[layout], by NumPy's rules."""
        shape = self.shape(source)
        layout = [*layout, *[slice(None)] * (len(shape) - len(layout))]
        arrays = {k: given[part] for k, part in enumerate(layout) if not isinstance(part, slice)}
        if any(
            array.dtype == "bool" and (array.ndim != 1 or self.needs.get(array))
            for array in arrays.values()
        ):
            raise Unreadable
        rank = max((getattr(array.type, "ndim", 0) for array in arrays.values()), default=0)
        adjacent = arrays and max(arrays) - min(arrays) == len(arrays) - 1
        start = min(arrays) if adjacent else 0
        shared, sliced = at[start : start + rank], iter(at[:start] + at[start + rank :])
        places = []
        for k, (part, length) in enumerate(zip(layout, shape, strict=True)):
            if isinstance(part, slice):
                chosen = np.arange(length)[self._slice(part, given)]
                places.append(self.symbols.positions(chosen, [next(sliced)], length))
            elif arrays[k].dtype == "bool":
                chosen = np.flatnonzero(self.value(arrays[k]))
                places.append(self.symbols.positions(chosen, shared[-1:], length, letters=["rows"]))
            else:
                places.append(self._place(arrays[k], shared, length))
        return tuple(places)

    def _slice(self, part: slice, given: Sequence[Any]) -> slice:
        ends = [None if e is None else given[e] for e in (part.start, part.stop, part.step)]
        if any(self.needs.get(end) for end in ends):
            raise Unreadable
        return slice(*(None if end is None else int(self.value(end)) for end in ends))

    def _joined(self, tensor: Any, at: At, role: Role) -> Expr:
        axis, start, parts = tensor.owner.op.axis, 0, []
        for piece in tensor.owner.inputs:
            k, stop = self._summed(piece, axis), start + self.shape(piece)[axis]
            place = self.symbols.positions(np.arange(start, stop), [k], self.shape(tensor)[axis])
            parts.append(
                _sum(delta(place, at[axis]) * self.entry(piece, _put(at, axis, k), role), [k])
            )
            start = stop
        return add(*parts)

    def _updated(self, tensor: Any, at: At, role: Role) -> Expr:
        """x with x[places] set or increased, as in a variable with missing values."""
        op, (old, new, *given) = tensor.owner.op, tensor.owner.inputs
        if any(self.needs.get(v) for v in given) or len(op.idx_list) != 1:
            raise Unreadable
        (part,) = op.idx_list
        part = self._slice(part, given) if isinstance(part, slice) else self.value(given[part])
        length = self.shape(old)[0]
        if (chosen := np.arange(length)[part]).ndim > 1:
            raise Unreadable
        over = [index(self.symbols.size((tensor, "set"), len(chosen)))] if chosen.ndim else []
        here = delta(self.symbols.positions(chosen, over, length), at[0])
        kept = 1 - total(here, *over) if op.set_instead_of_inc else ONE
        placed = total(here * self.broadcast(new, (*over, *at[1:]), role), *over)
        return kept * self.entry(old, at, role) + placed


def _behind(tensor: Any, name: str) -> list[Any]:
    """The inputs of the operation that gives this tensor, if it has this name."""
    return list(inner.owner.inputs) if op_name(inner := unpadded(tensor)) == name else []


def _is_by_vectors(solve: Any) -> bool:
    return bool(getattr(solve, "core_op", solve).b_ndim == 1)


def unpadded(tensor: Any) -> Any:
    """Without the axes that were put in front of it to broadcast."""
    while op_name(tensor) == "DimShuffle" and tensor.owner.op.is_left_expand_dims:
        tensor = tensor.owner.inputs[0]
    return tensor


def _put(at: At, axis: int, i: Expr) -> At:
    return (*at[:axis], i, *at[axis:][1:])


def _sum(body: Expr, over: Iterable[Expr]) -> Expr:
    return total(body, *(i for i in over if i.op == "index"))


def _as_comparison(test: Expr) -> Expr:
    """1 - [a < b] as [b ≤ a]."""
    opposite = {"less": "at_most", "at_most": "less"}.get((1 - test).op)
    return call(opposite, *(1 - test).args[::-1]) if opposite else test


def _precision_behind(sd: Any) -> Any:
    """The tau in abs(tau) ** -0.5 * sign(tau), which is how PyMC writes an sd."""
    if [op_name(v) for v in sd.owner.inputs] != ["Pow", "Sign"]:
        return None
    (size, exponent), (tau,) = (v.owner.inputs for v in sd.owner.inputs)
    while op_name(exponent) == "DimShuffle":
        exponent = exponent.owner.inputs[0]
    halved = isinstance(exponent, Constant) and (exponent.data == -0.5).all()
    return tau if halved and op_name(size) == "Abs" and size.owner.inputs[0] is tau else None
