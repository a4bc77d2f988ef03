"""A PyMC model's log joint as expressions. What cannot be read is left for PyTensor to evaluate."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
from pymc.distributions.distribution import support_point
from pytensor.graph.traversal import applys_between
from pytensor.tensor import TensorType

from conjugant.core import limits
from conjugant.derivation.expressions import ZERO, Expr, Support, Symbol, add, index, indices, terms
from conjugant.derivation.joint import Joint, Observed
from conjugant.derivation.log_densities import LAWS, Entries, at_most
from conjugant.derivation.sums import total
from conjugant.models.pymc.internals import default_transform
from conjugant.models.pymc.symbols import Role, Symbols
from conjugant.models.pymc.tensors import At, Opaque, Tensors, Unreadable, op_name, unpadded

if TYPE_CHECKING:
    from conjugant.models.pymc.adapter import PyMCModel

_TWO = Symbol("2", "size", value=2, support="positive")
_BY_TRANSFORM: dict[str, Support] = {"log": "positive", "logodds": "unit", "simplex": "simplex"}
_BOUNDS = {"uniform": (0, 1), "truncated_normal": (2, 3), "discrete_uniform": (0, 1)}
"""Which parameters are the ends of the support."""
_BY_FACTOR = {"wishart": (1,), "matrixnormal": (1, 2)}
"""The parameters that PyMC holds as Cholesky factors."""


def refuse_if_large(model: Any) -> None:
    """It takes the PyMC model itself, since building a large one's density is what is slow."""
    if isinstance(model, pm.Model):
        limits.DERIVED_VARIABLES.enforce(len(model.free_RVs), "This model")
        nodes = applys_between([], [*model.basic_RVs, *model.potentials])
        limits.DERIVED_OPERATIONS.enforce(sum(1 for _ in nodes), "This model")


def read_joint(model: "PyMCModel", namespace: Mapping[str, Any]) -> Joint:
    refuse_if_large(model.pymc)
    reader = _Reader(model, namespace)
    reader.read()
    reader.symbols.restart()
    return reader.read()


def _law_name(rv: Any) -> str:
    op = getattr(rv.owner.op, "base_rv_op", rv.owner.op)
    return str(getattr(op, "name", None) or type(op).__name__)


def _parameters(rv: Any) -> list[Any]:
    if op_name(rv) == "TruncatedRV":
        count = len(rv.owner.op.base_rv_op.ndims_params) + 2
        return [v for v in rv.owner.inputs if isinstance(v.type, TensorType)][-count:]
    return list(rv.owner.op.dist_params(rv.owner))


class _Reader:
    def __init__(self, model: "PyMCModel", namespace: Mapping[str, Any]) -> None:
        self.model, self.pymc = model, model.pymc
        self.rvs = [*(self.pymc[name] for name in model.names), *self.pymc.observed_RVs]
        self.symbols = Symbols(model.names, model.other_names, namespace)
        outputs = [*(v for rv in self.rvs for v in rv.owner.inputs), *self.pymc.potentials]
        self.tensors = Tensors(model, self.symbols, outputs)
        self.observed: dict[str, Observed] = {}

    def read(self) -> Joint:
        self.tensors.read.clear()
        leaves = self.tensors.leaves
        for rv in self.rvs:
            leaves[rv] = self._observed(rv) if rv in self.pymc.observed_RVs else self._variable(rv)
            for axis, dim in zip(
                leaves[rv].axes, self.pymc.named_vars_to_dims.get(rv.name, ()), strict=False
            ):
                if dim:
                    self.symbols.unify(axis, self.symbols.size(("dim", dim), axis.value))
        owners = zip(self.model.term_names, [*self.rvs, *self.pymc.potentials], strict=True)
        # Likelihoods first, so that the design is the first to be given a letter.
        order = sorted(enumerate(owners), key=lambda pair: pair[0] < len(self.model.names))
        found = {label: self._term(k, label, owner) for k, (label, owner) in order}
        return Joint(
            {rv.name: leaves[rv] for rv in self.rvs[: len(self.model.names)]},
            {label: found[label] for label in self.model.term_names},
            self.symbols.names,
            self.observed,
            {leaves[rv]: rv.name for rv in self.pymc.observed_RVs},
        )

    def _observed(self, rv: Any) -> Symbol:
        source = self.pymc.rvs_to_values[rv]
        while source.owner and op_name(source) in ("Cast", "SpecifyShape"):
            source = source.owner.inputs[0]
        name = source.name if source.name != rv.name and source.name in self.pymc.named_vars else ""
        about = f"the observed values of {rv.name}"
        symbol = self.symbols.data(self.model.data[rv.name], (), about, name, rv.name)
        for axis in symbol.axes[:1]:
            self.symbols.note(axis, "rows")
        return symbol

    def _variable(self, rv: Any) -> Symbol:
        law, transform = _law_name(rv), self.pymc.rvs_to_transforms.get(rv)
        x = Symbol(rv.name, "variable", about="a variable", needs=frozenset([rv.name]))
        if law in LAWS:
            x.support = LAWS[law].support
        elif transform:
            x.support = _BY_TRANSFORM.get(transform.name, "other")
        elif rv.name in self.model.discrete:
            x.support = "integer"
        low, high = self._ends(rv, law)
        if x.support == "real" and low is not None and low.min() >= 0:
            x.support = (
                "unit" if not low.any() and high is not None and (high == 1).all() else "positive"
            )
        count = self.model.label_counts.get(rv.name)
        if law == "binomial" and (trials := self._fixed(_parameters(rv)[0])) is not None:
            count = int(trials.max()) + 1 if not np.ptp(trials) else None
        if law == "discrete_uniform" and low is not None and high is not None:
            x.offset, count = int(low.min()), int(high.max() - low.min()) + 1
        if count and count <= limits.LABEL_VALUES.most:
            x.labels = (
                _TWO if law == "bernoulli" else self.symbols.size((rv, "labels"), count, "labels")
            )
        if transform is not None and type(transform) is not type(default_transform(rv)):
            x.support, x.about = (
                "other",
                f"a variable that the transform {transform.name} constrains",
            )
        return self.symbols.made(rv, self.model.shapes[rv.name], lambda: x)

    def _fixed(self, tensor: Any) -> Any:
        return None if self.tensors.needs.get(tensor) else self.tensors.value(tensor)

    def _ends(self, rv: Any, law: str) -> list[Any]:
        """The ends of the support, where they are parameters and depend on no variable."""
        places = (-2, -1) if hasattr(rv.owner.op, "base_rv_op") else _BOUNDS.get(law)
        return [self._fixed(_parameters(rv)[k]) for k in places] if places else [None, None]

    def _term(self, k: int, label: str, owner: Any) -> Expr:
        try:
            if owner not in self.tensors.leaves:
                at = indices(self.tensors.axis(owner, axis) for axis in range(owner.ndim))
                return _summed(self.tensors.entry(owner, at, Role(label)), at)
            x = self.tensors.leaves[owner]
            value = partial(self._entry, x)
            unit = x.support == "unit" and _law_name(owner) == "uniform"
            return ZERO if unit else self._density(owner, value, indices(x.axes), label)
        except (Unreadable, RecursionError):
            inputs = [owner, *owner.owner.inputs]
            needs = frozenset[str]().union(*(self.tensors.needs.get(v, ()) for v in inputs))
            variables = [self.tensors.leaves[self.pymc[n]] for n in self.model.names if n in needs]
            term = Opaque(variables, lambda: partial(self._evaluated, k))
            what = "distribution" if owner in self.tensors.leaves else "operation"
            about = f"the {what} {op_name(owner).removesuffix('RV')}"
            about += "" if isinstance(owner.type, TensorType) else " of pm.dims"
            return Symbol(self.symbols.names.new("f"), "opaque", (), term, about, needs=needs)()

    def _entry(self, x: Symbol, *at: Expr) -> Expr:
        return self.symbols.entry(x, at)

    def _evaluated(self, k: int, values: Mapping[str, Any]) -> Any:
        return self.model.terms(self.model.start | dict(values))[k].sum()

    def _density(self, rv: Any, value: Entries, at: At, label: str) -> Expr:
        """The log density of `rv` at `value`, summed over its entries."""
        name, kind = _law_name(rv), op_name(rv)
        if kind in ("RandomWalkRV", "AutoRegressiveRV"):
            return self._series(rv, value, at, label)
        if name not in LAWS:
            raise Unreadable
        law, given = LAWS[name], _parameters(rv)
        if law.ranks:
            return self._multivariate(rv, value, at, label)
        letters = [*law.letters.split(), "l", "u"]
        read = [
            None if self.tensors.is_infinite(v) else self.tensors.broadcast(v, at, Role(label, c))
            for v, c in zip(given, letters, strict=False)
        ]
        x, own = value(*at), read[: len(letters) - 2]
        if None in own and name != "truncated_normal":
            raise Unreadable
        entry = law.log_density(x, *own)
        density = _summed(entry, at)
        if kind == "TruncatedRV":
            density += _summed(at_most(read[-2], x) + at_most(x, read[-1]), at) + self._cut(rv)
        else:
            self._note(rv, at, [p for p in own if p], entry)
        return density

    def _note(self, rv: Any, at: At, parameters: list[Expr], entry: Expr, event: At = ()) -> None:
        if rv in self.pymc.observed_RVs and (at or len(event) < 2):
            values = self.tensors.leaves[rv]
            self.observed[rv.name] = Observed(_law_name(rv), at, values, parameters, entry, event)

    def _cut(self, rv: Any) -> Expr:
        """Minus the log of the mass that a truncation keeps."""

        def graph() -> Any:
            *own, _, _ = _parameters(rv)
            whole = rv.owner.op.base_rv_op.make_node(None, None, *own).outputs[-1]
            inside = support_point(rv)
            return (pm.logp(rv, inside) - pm.logp(whole, inside)).sum()

        needs = frozenset[str]().union(*(self.tensors.needs.get(v, ()) for v in _parameters(rv)))
        about = f"the normaliser of the truncated {rv.name}"
        return self.tensors.opaque((rv, "cut"), (), needs, about, graph)()

    def _multivariate(self, rv: Any, value: Entries, at: At, label: str) -> Expr:
        law, given = LAWS[name := _law_name(rv)], _parameters(rv)
        cut = len(at) - law.ranks[0]
        batch, sizes = at[:cut], tuple(i.size for i in at[cut:])

        def parameter(k: int, role: Role, *event: Expr) -> Expr:
            tensor = given[k]
            if k not in _BY_FACTOR.get(name, ()):
                return self.tensors.broadcast(tensor, (*batch, *event), role)
            tensor = unpadded(tensor)
            if op_name(tensor) == "Cholesky":
                return self.tensors.broadcast(tensor.owner.inputs[0], (*batch, *event), role)
            m, role = index(self.tensors.axis(tensor, -1)), Role(role.owner, "L")
            first, second = (self.tensors.broadcast(tensor, (*batch, i, m), role) for i in event)
            return total(first * second, m)

        arrays: list[Callable[..., Expr]] = [partial(value, *batch)]
        arrays += [partial(parameter, k, Role(label, c)) for k, c in enumerate(law.letters.split())]
        arguments = [
            array if rank else array() for array, rank in zip(arrays, law.ranks, strict=True)
        ]
        size = sizes if name == "matrixnormal" else sizes[-1] if sizes else None
        entry = law.log_density(size, *arguments)
        if rv in self.pymc.observed_RVs and name in ("categorical", "multivariate_normal"):
            event = indices(sizes * 2 or [self.tensors.axis(given[0], -1)])
            ranks = zip(arrays[1:], law.ranks[1:], strict=True)
            self._note(rv, batch, [array(*event[:rank]) for array, rank in ranks], entry, event)
        return _summed(entry, batch)

    def _series(self, rv: Any, value: Entries, at: At, label: str) -> Expr:
        """A random walk or an autoregression: its first values, then each given those before."""
        op, inputs = rv.owner.op, rv.owner.inputs
        axis, order = len(at) - op.ndim_supp, getattr(op, "ar_order", 1)
        if at[axis].op != "index":
            raise Unreadable
        length = at[axis].size.value

        def moved(first: int, count: int, *place: Expr) -> Expr:
            step = self.symbols.positions(first + np.arange(count), [place[axis]], length)
            return value(*place[:axis], step, *place[axis + 1 :])

        def along(count: int, key: str) -> At:
            i = ZERO if count == 1 else index(self.symbols.size((rv, key), count))
            return (*at[:axis], i, *at[axis + 1 :])

        steps, later = length - order, along(length - order, "steps")
        if steps > 1:
            later[axis].size.equals = at[axis].size() - order
        lagged = [partial(moved, order - lag, steps) for lag in range(order + 1)]
        start = inputs[0] if op_name(rv) == "RandomWalkRV" else inputs[2]
        first = self._density(start, partial(moved, 0, order), along(order, "start"), label)
        if op_name(rv) == "RandomWalkRV":
            return first + self._density(
                inputs[1], lambda *i: lagged[0](*i) - lagged[1](*i), later, label
            )
        columns = [ZERO + 1] * op.constant_term + [past(*later) for past in lagged[1:]]
        rho, batch = Role(label, "rho"), at[:axis]
        weights = (
            self.tensors.broadcast(inputs[0], (*batch, ZERO + k), rho) for k in range(len(columns))
        )
        mean = add(*(weight * column for weight, column in zip(weights, columns, strict=True)))
        sd = self.tensors.broadcast(inputs[1], batch, Role(label, "s/lambda"))
        return first + _summed(LAWS["normal"].log_density(lagged[0](*later), mean, sd), later)


def _summed(e: Expr, at: Sequence[Expr]) -> Expr:
    return add(*(total(term, *(i for i in at if i.op == "index")) for term in terms(e)))
