"""A PyMC model as text. PyMC's own summary hides most numbers, and every formula."""

import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant, equal_computations
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot

from conjugant.core.arrays import numbers
from conjugant.core.errors import FAILURES
from conjugant.models.pymc.interpreter import interpreted

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**", "matmul": "@"}
_SIGNS |= {"gt": ">", "lt": "<", "ge": ">=", "le": "<=", "eq": "==", "neq": "!="}
_SILENT = ("identity", "viewop", "cast", "specifyshape", "scalarfromtensor", "checkparametervalue")
"""These hand their first input on."""
_DEEPEST = 8
"""A formula nested further is not read by eye, and a graph that reuses its parts would explode."""
_LONGEST = 400


def model_text(model: Any) -> str:
    """A line for each variable. Each distribution has the parameters that PyMC keeps."""
    named = set(model.named_vars.values())
    lines = []
    for name, variable in model.named_vars.items():
        if variable in model.data_vars:
            lines.append(f"{name} = {_value(variable)}")
        elif variable in model.basic_RVs:
            lines.append(f"{name} ~ {_distribution(variable, named, 0)}")
        else:
            formula = _formula(variable, named - {variable}, 0)
            lines.append(
                f"{name} = {f'Potential({formula})' if variable in model.potentials else formula}"
            )
        if variable in model.observed_RVs:
            lines.append(f"    observed: {_formula(model.rvs_to_values[variable], named, 0)}")
    return "\n".join(lines)


def claim_text(claim: Any) -> str | None:
    """A `pm.X.dist(...)`, or None for anything else."""
    return _formula(claim, set(), 0) if isinstance(claim, pt.TensorVariable) else None


def _distribution(variable: Any, named: set[Any], depth: int) -> str:
    op = variable.owner.op
    try:
        inputs = op.dist_params(variable.owner)
    except (AttributeError, ValueError):
        inputs = _tensors(variable.owner.inputs)
    name, keys = _family(op.__class__)
    texts = [_formula(each, named, depth + 1) for each in inputs]
    if len(keys) == len(texts):
        texts = [f"{key}={text}" for key, text in zip(keys, texts, strict=True)]
    return f"{name or getattr(op, 'name', None) or type(op).__name__}({', '.join(texts)})"


@cache
def _family(op: type) -> tuple[str, list[str]]:
    """The name of the distribution that makes this operation, and those of its parameters."""
    for family in _subclasses(pm.Distribution):
        if vars(family).get("rv_type") is op:
            logp = vars(family).get("logp")
            return family.__name__, list(inspect.signature(logp).parameters)[1:] if logp else []
    return "", []


def _subclasses(base: Any) -> Iterator[Any]:
    for child in base.__subclasses__():
        yield from (child, *_subclasses(child))


def _formula(variable: Any, named: set[Any], depth: int, *, operand: bool = False) -> str:
    """`operand` asks for brackets around a sum, a product or the like."""
    if variable in named:
        return str(variable.name)
    if variable.owner is None:
        return _value(variable)
    op, inputs = variable.owner.op, _tensors(variable.owner.inputs)
    if isinstance(op, MeasurableOp) and depth < _DEEPEST:
        return _distribution(variable, named, depth)
    core = op.scalar_op if isinstance(op, Elemwise) else getattr(op, "core_op", op)
    name = "matmul" if isinstance(core, Dot) else type(core).__name__.lower()
    if isinstance(op, DimShuffle | Alloc) or name in _SILENT:
        turned = isinstance(op, DimShuffle) and list(op.shuffle) != sorted(op.shuffle)
        return _formula(inputs[0], named, depth, operand=operand or turned) + ".T" * turned
    if name == "second":
        return _formula(inputs[1], named, depth, operand=operand)
    before = list(ancestors([variable], blockers=named))
    parents = sorted(each.name for each in before if each in named)
    if not parents and not any(isinstance(each.owner_op, MeasurableOp) for each in before):
        return _value(variable)
    if name == "mul" and (precision := _precision(inputs)) is not None:
        text = f"{_formula(precision, named, depth + 1, operand=True)} ** -0.5"
        return f"({text})" if operand else text
    if depth < _DEEPEST:
        parts = [
            _formula(each, named, depth + 1, operand=name in (*_SIGNS, "neg")) for each in inputs
        ]
        text = f"{name}({', '.join(parts)})"
        if name in _SIGNS:
            text = ("({})" if operand else "{}").format(f" {_SIGNS[name]} ".join(parts))
        elif name == "neg":
            text = f"(-{parts[0]})" if operand else f"-{parts[0]}"
        elif "subtensor" in name and "inc" not in name:
            base = _formula(inputs[0], named, depth + 1, operand=True)
            text = f"{base}[{_index(op.idx_list, parts[1:])}]"
        if len(text) <= _LONGEST:
            return text
    return f"f({', '.join(parents)})"


def _precision(factors: list[Any]) -> Any:
    """PyMC makes an sd of `tau` as abs(tau) ** -0.5 * sign(tau), which is negative if `tau` is."""
    if len(factors) != 2 or factors[1].owner_op != pt.sign:
        return None
    (tau,) = factors[1].owner.inputs
    return tau if equal_computations([factors[0]], [pt.abs(tau) ** -0.5]) else None


def _index(axes: Any, parts: list[str]) -> str:
    """`axes` holds places in `parts`, and slices of those."""

    def text(axis: Any) -> str:
        if isinstance(axis, slice):
            return ":".join(map(text, (axis.start, axis.stop, axis.step))).removesuffix(":")
        return "" if axis is None else parts[axis]

    return ", ".join(map(text, axes))


def _tensors(inputs: Any) -> list[Any]:
    """Without random generators and absent sizes."""
    return [each for each in inputs if hasattr(each.type, "dtype")]


def _value(variable: Any) -> str:
    if isinstance(variable, Constant):
        value = variable.data
    elif isinstance(variable, SharedVariable):
        value = variable.get_value(borrow=True)
    else:
        try:
            value = interpreted([], variable)()
        except (*FAILURES, NotImplementedError):
            return "<constant>"
    return f"<sparse, shape {value.shape}>" if hasattr(value, "nnz") else numbers(value)
