"""A blocked Gibbs sampler, written as a NumPy program. That same program is the one that runs."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from conjugant.core.arrays import Point
from conjugant.core.errors import NoClosedFormError
from conjugant.derivation import families, runtime
from conjugant.derivation.blocks import coupling, normal_blocks, shift, size_of, stacked
from conjugant.derivation.code import Program, compiled, typed
from conjugant.derivation.conditionals import Conditional, NoFormula, conditional
from conjugant.derivation.expressions import Expr, Symbol, add, terms
from conjugant.derivation.joint import Joint, Names
from conjugant.derivation.notation import lowered

_ENDS = {"real": (-np.inf, np.inf), "positive": (0, np.inf), "unit": (0, 1), "integer": (0, np.inf)}
_MANY_ENTRIES = 60
"""With more than this in independent rows, a block's whole Cholesky factor is the slower way."""
_TEMPLATE = '''\
def prepare(data):
    """One sweep for these data. What no variable enters is computed here, once."""
{setup}

    def sweep(rng, state):
{sweep}

    return sweep


def step(rng, state, data):
    """One sweep on other data, as conjugant.claims.Transition takes it."""
    return prepare(DATA | dict(data))(rng, state)


def sample(draws=1000, chains=4, tune=500, seed=None, starts=None):
    """Each variable's draws, as an array of shape (chains, draws, ...)."""
    rng, sweep, kept = np.random.default_rng(seed), prepare(DATA), []
    with np.errstate(all="ignore"):
        for state in starts or [START] * chains:
            states = [state := sweep(rng, state) for _ in range(tune + draws)]
            kept.append({{name: np.array([s[name] for s in states[tune:]]) for name in state}})
    return {{name: np.array([chain[name] for chain in kept]) for name in START}}
'''
_MAIN = """

if __name__ == "__main__":
    for name, values in sample().items():
        print(name, "mean", values.mean(axis=(0, 1)), "sd", values.std(axis=(0, 1)))
"""


class Judge(Protocol):
    """Says whether a formula has passed its check."""

    def accepts(self, found: Conditional) -> bool: ...

    def accepts_density(self, name: str, log_density: Callable[[Point], float]) -> bool: ...


class Gibbs:
    """Variables that are normal together are drawn together. Unsolved ones get a slice step.

    Args:
        model_step: `model_step(rng, name, state)` moves a variable on the model's own density. It
            is for one whose terms cannot be read, or that lives on a surface.
    """

    def __init__(self, joint: Joint, start: Point, judge: Judge, model_step: Any) -> None:
        self.joint, self.judge, self.model_step = joint.scratch(), judge, model_step
        self.start = {name: typed(x, start[name]) for name, x in joint.variables.items()}
        self.program, self.foreign = Program(), list[str]()
        self.names = {name: self.program.identifier(x) for name, x in joint.variables.items()}
        solved = {}
        for name in joint.variables:
            with suppress(NoFormula):
                if judge.accepts(found := conditional(self.joint, name)):
                    solved[name] = found
        normal = [name for name, found in solved.items() if found.family in families.GAUSSIAN]
        # Normal ones first: they start at their prior mean, where a scale's update can be 0 / 0.
        blocks = [[solved[name] for name in block] for block in normal_blocks(joint, normal)]
        self.lines = [line for block in blocks for line in self._block(block)]
        for name in (name for name in joint.variables if name not in normal):
            self.lines += self._drawn(solved[name]) if name in solved else self._unsolved(name)

    def _drawn(self, found: Conditional) -> list[str]:
        (x,), family = found.variables, found.family
        if found.one_at_a_time or len(found.parameters) > len(family.parameters):
            return self._unsolved(x.name)
        values = [self.program(formula) for formula in found.formulas.values()]
        flat = family in families.GAUSSIAN and len(found.parameters["shift"].event) > 1
        if flat:
            rows = x.shape[: len(found.at)]
            size = size_of(x) // math.prod(rows)
            values = [
                f"np.reshape({v}, {(*rows, *[size] * k)})"
                for v, k in zip(values, (2, 1), strict=True)
            ]
        letters = [self.program.local(name.replace(" ", "_")) for name in found.formulas]
        draw = family.draw.format(*letters) + f".reshape({x.shape})" * flat
        draw = draw if found.power == 1 else f"({draw}) ** {float(1 / found.power)!r}"
        draw += f" + {x.offset}" * bool(x.offset)
        assigned = (f"{letter} = {value}" for letter, value in zip(letters, values, strict=True))
        return [
            "",
            f"# {self.names[x.name]}: {family.name}",
            *assigned,
            f"{self.names[x.name]} = {draw}",
        ]

    def _block(self, members: Sequence[Conditional]) -> list[str]:
        if len(members) > 1:
            with suppress(NoFormula):
                block = [found.variables[0] for found in members]
                held = self.joint.holding(*(x.name for x in block))
                if self.judge.accepts(stacked(self.joint, block, held)):
                    return self._together(members, held)
        return [line for found in members for line in self._drawn(found)]

    def _together(self, members: Sequence[Conditional], held: Mapping[str, Expr]) -> list[str]:
        wide = max(members, key=lambda found: size_of(found.variables[0]) * bool(found.at))
        (u,), joint, code = wide.variables, self.joint, self.program
        block = [found.variables[0] for found in members]
        coupled = bool(wide.parameters["shift"].event)
        if in_parts := bool(wide.at) and (not coupled or size_of(u) > _MANY_ENTRIES):
            block = [u, *(x for x in block if x is not u)]
        rest = block[in_parts:]
        cells = [coupling(joint, held, x, y) for x in rest for y in rest]
        shifts = [shift(joint, held, x, block) for x in rest]
        if alone := len(rest) == 1 and len(rest[0].axes) < 2:
            parts = {"precision": code(cells[0]), "shift": code(shifts[0])}
        else:
            parts = {
                "precision": code(Expr("block", cells, tuple(rest))),
                "shift": code(Expr("stack", shifts, tuple(rest))),
            }
        names = [self.names[x.name] for x in block]
        drawn = names[-1] if alone else code.local("drawn")
        targets, after = drawn, list[str]()
        if in_parts:
            count = math.prod(u.shape[: len(wide.at)])
            event = (size_of(u) // count,) * coupled
            cross = [
                _shaped(
                    code(coupling(joint, held, u, y)),
                    u.shape + y.shape,
                    (size_of(u), *(size_of(y),) * bool(y.axes)),
                )
                for y in rest
            ]
            own = u.shape + u.shape[len(wide.at) :]
            parts = {
                "rows": _shaped(code(wide.formulas["precision"]), own, (count, *event, *event)),
                "row_shift": _shaped(code(shift(joint, held, u, block)), u.shape, (count, *event)),
                "cross": cross[0] if alone else f"np.column_stack([{', '.join(cross)}])",
            } | parts
            targets = f"{names[0]}, {drawn}"
            after += [f"{names[0]} = {names[0]}.reshape({u.shape})"] * (u.shape != (count, *event))
        start = 0
        for x in () if alone else rest:
            piece = f"{drawn}[{start}:{start + size_of(x)}]" if x.axes else f"{drawn}[{start}]"
            after.append(
                f"{self.names[x.name]} = {piece}" + f".reshape({x.shape})" * (len(x.axes) > 1)
            )
            start += size_of(x)
        letters = [code.local(name) for name in parts]
        return [
            "",
            f"# {', '.join(names)}: Normal, together",
            *(f"{letter} = {part}" for letter, part in zip(letters, parts.values(), strict=True)),
            f"{targets} = {'normal_in_parts' if in_parts else 'normal'}(rng, {', '.join(letters)})",
            *after,
        ]

    def _unsolved(self, name: str) -> list[str]:
        x, own = self.joint.variables[name], self.names[name]
        held = (part for term in self.joint.holding(name).values() for part in terms(term))
        formula = lowered(add(*(part for part in held if name in part.needs)))
        if x.support not in _ENDS or not self.judge.accepts_density(name, _bounded(x, formula)):
            self.foreign.append(f"the step of {name}")
            moved = f"state = model_step(rng, {name!r}, {self._state()})"
            return [
                "",
                f"# {own}: a slice step on the model's own density",
                moved,
                *self._unpacked(),
            ]
        density = self.program.local("log_density")
        lines = [f"def {density}({own}):", f"    return {self.program(formula)}", ""]
        if x.labels:
            values = f"range({_ends(x)[0]}, {_ends(x)[1]})"
            return [
                "",
                f"# {own}: each label in turn",
                *lines,
                f"{own} = label_step(rng, {density}, {own}, {values})",
            ]
        ends = ", ".join(str(end).replace("inf", "np.inf") for end in _ends(x))
        return [
            "",
            f"# {own}: a slice step",
            *lines,
            f"{own} = slice_step(rng, {density}, {own}, {ends})",
        ]

    def _state(self) -> str:
        return f"{{{', '.join(f'{name!r}: {own}' for name, own in self.names.items())}}}"

    def _unpacked(self) -> list[str]:
        whole = {name for name, x in self.joint.variables.items() if x.support == "integer"}
        return [
            f"{own} = np.asarray(state[{name!r}], int)[()]"
            if name in whole
            else f"{own} = state[{name!r}]"
            for name, own in self.names.items()
        ]

    @cached_property
    def keys(self) -> dict[Symbol, str]:
        """Of the data. An observed variable's values are under its own name, and no others are."""
        observed = self.joint.observed_as
        names = Names(observed.values())
        symbols = (s for s in self.program.identifiers if s.kind == "data")
        return {s: observed.get(s) or names.new(s.name) for s in symbols}

    @property
    def data(self) -> dict[str, Any]:
        return {key: symbol.value for symbol, key in self.keys.items()}

    @cached_property
    def code(self) -> str:
        """The functions that sample, without the data."""
        setup = []
        for s, own in self.program.identifiers.items():
            if s.kind == "size":
                setup.append(f"{own} = {s.value}")
            elif s.kind == "data":
                kind = "int" if np.asarray(s.value).dtype.kind == "i" else "float"
                key = self.keys[s]
                setup.append(f"{own} = np.asarray(data[{key!r}], {kind})" + "[()]" * (not s.axes))
        setup += [f"{own} = {text}" for text, own in self.program.fixed.items()]
        sweep = [*self._unpacked(), *self.lines, f"return {self._state()}"]
        return _TEMPLATE.format(setup=_indented(setup, 1), sweep=_indented(sweep, 2))

    @cached_property
    def module(self) -> dict[str, Any]:
        """What the program defines."""
        opaque = {own: s.value for s, own in self.program.identifiers.items() if s.kind == "opaque"}
        scope = vars(runtime) | opaque | {"model_step": self.model_step}
        scope |= {"DATA": self.data, "START": self.start}
        exec(compile(self.code, "<gibbs sampler>", "exec"), scope)
        return scope

    def source(self) -> str:
        """A file that needs only NumPy and SciPy."""
        opaque = [s.about for s in self.program.identifiers if s.kind == "opaque"]
        if needed := [*opaque, *self.foreign]:
            raise NoClosedFormError(f"The sampler cannot stand alone: {needed[0]} needs PyMC.")
        functions = self.code
        for name, function in reversed(vars(runtime).items()):
            if inspect.isfunction(function) and re.search(rf"(?<![\w.]){name}\(", functions):
                plain = re.sub(
                    r"( -> |: )(Any|float|Sequence\[\w+\])", "", inspect.getsource(function)
                )
                functions = f"{plain}\n\n{functions}"
        used = [
            name for name in ("linalg", "special") if re.search(rf"(?<![\w.]){name}\.", functions)
        ]
        head = '"""A blocked Gibbs sampler, derived by Conjugant."""\n\nimport numpy as np\n'
        head += f"from scipy import {', '.join(used)}\n" * bool(used)
        values = _literal("START", self.start) + _literal("DATA", self.data)
        return f"{head}\n\n{functions}\n\n{values}{_MAIN}"


def _shaped(text: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    return text if shape == wanted else f"np.reshape({text}, {wanted})"


def _ends(x: Symbol) -> tuple[float, float]:
    lowest = x.offset or 0
    return (lowest, lowest + x.labels.value) if x.labels else _ENDS[x.support]


def _bounded(x: Symbol, formula: Expr) -> Callable[[Point], float]:
    """The log density that a slice step sees."""
    function, (lower, upper) = compiled([formula]), _ends(x)

    def log_density(point: Point) -> float:
        value = point[x.name] + (x.support == "integer") / 2
        height = float(function(point)[0]) if ((lower < value) & (value < upper)).all() else -np.inf
        return -np.inf if np.isnan(height) else height

    return log_density


def _indented(lines: Sequence[str], depth: int) -> str:
    return "\n".join(("    " * depth + line).rstrip() for line in lines)


def _literal(name: str, arrays: Mapping[str, Any]) -> str:
    def written(value: Any) -> str:
        text = re.sub(r"inf|nan", r"np.\g<0>", repr(np.asarray(value).tolist()))
        return f"np.array({text})" if np.ndim(value) else text

    lines = "".join(f"    {key!r}: {written(value)},\n" for key, value in arrays.items())
    return f"{name} = {{\n{lines}}}\n"
