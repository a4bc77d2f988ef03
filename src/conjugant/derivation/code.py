"""A formula as NumPy code, which is how every formula is evaluated."""

import keyword
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from string import ascii_letters
from typing import Any

import numpy as np

from conjugant.derivation import runtime
from conjugant.derivation.expressions import (
    INDICATORS,
    ONE,
    PI,
    Expr,
    Symbol,
    base_and_exponent,
    factors,
)
from conjugant.derivation.joint import Names
from conjugant.derivation.residuals import Residual, RowSum, row_sum

type Axes = tuple[Expr, ...]

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_CALLS = {
    "lgamma": "special.gammaln({})",
    "log_multigamma": "special.multigammaln({}, {})",
    "sigmoid": "special.expit({})",
    "softplus": "np.logaddexp(0, {})",
    "normal_cdf": "special.ndtr({})",
    "require": "np.where({}, 0.0, -np.inf)",
    "power": "np.float_power({}, {})",
    "delta": "(1.0 * ({} == {}))",
    "equal": "(1.0 * ({} == {}))",
    "less": "(1.0 * ({} < {}))",
    "at_most": "(1.0 * ({} <= {}))",
    "norm": "squares({})",
    "identity": "np.eye({})",
    "inv": "np.linalg.inv({})",
    "det": "np.linalg.slogdet({})[1]",
    "logdet": "np.linalg.slogdet({})[1]",
    "logsumexp": "special.logsumexp({}, axis=-1)",
    "log_bessel": "log_bessel({0}, np.sqrt({1}))",
    "infinity": "np.inf",
    "all": ":",
}
"""Any other operation is NumPy's function of the same name."""
_RESERVED = "rng state data sweep step sample prepare model_step DATA START"


@dataclass(frozen=True)
class Code:
    """An expression whose axes run over `axes`. A whole vector or matrix names none."""

    text: str
    axes: Axes = ()
    binds: int = _ATOM

    def at(self, level: int) -> str:
        return self.text if self.binds >= level else f"({self.text})"

    def aligned(self, axes: Axes) -> "Code":
        """With its axes in this order, and ready to broadcast along the ones that it lacks."""
        own = [i for i in axes if i in self.axes]
        text = self.at(_ATOM)
        if tuple(own) != self.axes:
            order = [self.axes.index(i) for i in own]
            text += ".T" if len(own) == 2 else f".transpose({', '.join(map(str, order))})"
        if own and tuple(own) != axes[-len(own) :]:
            places = [":" if i in own else "None" for i in axes[axes.index(own[0]) :]]
            text += f"[{', '.join(places)}]"
        return Code(self.text, axes, self.binds) if text == self.at(_ATOM) else Code(text, axes)


class Program:
    """Writes code. What no variable enters is set aside in `fixed`, to be computed once.

    Attributes:
        identifiers: the name in the code of each symbol that was met.
    """

    def __init__(self) -> None:
        builtin = ("range", "len", "dict", "int", "float", "list", "zip", "max", "min")
        self.names = Names([*_RESERVED.split(), *builtin, *keyword.kwlist, *vars(runtime)])
        self.identifiers: dict[Symbol, str] = {}
        self.fixed: dict[str, str] = {}
        self._locals: dict[str, str] = {}
        self._setting_aside = False

    def identifier(self, symbol: Symbol) -> str:
        if symbol not in self.identifiers:
            word = re.sub(r"\W", "_", unicodedata.normalize("NFKC", symbol.name)).strip("_")
            word = word if word.isidentifier() else "x_" + re.sub(r"[^A-Za-z0-9]", "", word)
            self.identifiers[symbol] = self.names.new(word, f"{word}_")
        return self.identifiers[symbol]

    def local(self, word: str) -> str:
        """A name for a passing value, which is the same each time."""
        if word not in self._locals:
            self._locals[word] = self.names.new(word, f"{word}_")
        return self._locals[word]

    def __call__(self, formula: Expr) -> str:
        return self._code(formula, {}).text

    def scope(self) -> dict[str, Any]:
        """What the code written so far can see, besides the variables."""
        scope = dict(vars(runtime))
        for symbol, name in self.identifiers.items():
            if symbol.kind in ("data", "size", "opaque"):
                scope[name] = symbol.value
        with np.errstate(all="ignore"):
            for text, name in self.fixed.items():
                scope[name] = eval(text, scope)
        return scope

    def _code(self, e: Expr, known: Mapping[Expr, Code]) -> Code:
        """`known` holds the indices that a sum over a group has tied to its own."""
        defined = e.op == "entry" and e.tag.kind == "defined" and not e.args
        if e.needs or (not defined and (self._setting_aside or not e.args)):
            return self._write(e, known)
        if not e.free.isdisjoint(known):
            return self._write(e, known)
        outer, self._setting_aside = self._setting_aside, True
        code = self._write(e.tag.value if defined else e, known)
        self._setting_aside = outer
        if not re.search(r"[\[(@]|\*\*", code.text) and not defined:
            return code
        if code.text not in self.fixed:
            self.fixed[code.text] = self.identifier(e.tag) if defined else self.names.new("fixed")
        return Code(self.fixed[code.text], code.axes)

    def _write(self, e: Expr, known: Mapping[Expr, Code]) -> Code:
        match e.op:
            case "number":
                return _number(e.tag)
            case "code":
                return Code(e.tag)
            case "index":
                return known.get(e) or Code(f"np.arange({self(e.size())})", (e,))
            case "entry":
                return self._indexed(self._symbol(e.tag), e.args, e.tag.shape, known)
            case "at":
                sizes = [i.size.value for i in e.args[1:]]
                return self._indexed(self._code(e.args[0], {}), e.args[1:], sizes, known)
            case "sum" | "norm" | "dot" if e.needs and not known and (rows := row_sum(e)):
                return self._from_statistics(rows)
            case "sum":
                return self._sum(e, known)
            case "mul":
                return self._product(e.args, known)
            case "matmul":
                return self._chain(e.args)
            case "fill" if e.args[0].needs:
                ones = self(Expr("fill", (ONE, *e.args[1:])))
                return Code(f"{self._code(e.args[0], {}).at(_PRODUCT)} * {ones}", (), _PRODUCT)
            case "fill":
                value, *sizes_ = map(self, e.args)
                return Code(f"np.full([{', '.join(sizes_)}], {value}, float)")
            case "block":
                sizes = [math.prod(x.shape) for x in e.tag]
                return Code(f"blocks({sizes}, {', '.join(map(self, e.args))})")
        if e.bound:
            return self._binder(e, known)
        parts = e.args
        if e.op == "add" and not all(part.op == "fill" for part in parts):
            parts = tuple(part.args[0] if part.op == "fill" else part for part in parts)
        codes, axes = _together([self._code(part, known) for part in parts])
        texts = [code.text for code in codes]
        match e.op:
            case "add":
                return Code(" + ".join(texts).replace("+ -", "- "), axes, _SUM)
            case "pow":
                exponent = int(e.tag) if e.tag > 0 and e.tag.denominator == 1 else float(e.tag)
                return Code(f"{codes[0].at(_ATOM)} ** {exponent}", axes, _POWER)
            case "hadamard" | "dot":
                sign = " @ " if e.op == "dot" else " * "
                return Code(sign.join(code.at(_POWER) for code in codes), axes, _PRODUCT)
            case "diagonal":
                return Code(f'np.einsum("ij,ji->i", {", ".join(texts)})')
            case "transpose":
                return Code(f"{codes[0].at(_ATOM)}.T")
            case "take":
                return Code(f"{codes[0].at(_ATOM)}[{', '.join(texts[1:])}]")
            case "columns":
                return Code(f"np.column_stack([{', '.join(texts)}])")
            case "stack":
                return Code(f"np.concatenate([{', '.join(texts)}], axis=None)")
        form = _CALLS.get(e.op, f"np.{e.op}({', '.join(['{}'] * len(texts))})")
        return Code(form.format(*texts), axes)

    def _symbol(self, symbol: Symbol) -> Code:
        if symbol is PI:
            return Code("np.pi")
        if symbol.kind == "defined":
            return self._code(symbol.value if symbol.needs else symbol(), {})
        if symbol.kind == "opaque":
            values = (f"{v.name!r}: {self.identifier(v)}" for v in symbol.value.variables)
            return Code(f"{self.identifier(symbol)}({{{', '.join(values)}}})")
        return Code(symbol.name if symbol.name.isdigit() else self.identifier(symbol))

    def _indexed(
        self, whole: Code, at: Axes, shape: Sequence[int], known: Mapping[Expr, Code]
    ) -> Code:
        if not at:
            return whole
        plain = [
            i.op == "index" and i not in known and i.size.value == n and at.count(i) == 1
            for i, n in zip(at, shape, strict=True)
        ]
        if all(plain):
            return Code(whole.text, at, whole.binds)
        # Trailing axes that are taken whole need no index array.
        cut = max(k for k, simple in enumerate(plain) if not simple) + 1
        codes, axes = _together([self._code(i, known) for i in at[:cut]])
        if set(axes) & set(at[cut:]):
            cut, (codes, axes) = len(at), _together([self._code(i, known) for i in at])
        return Code(f"{whole.at(_ATOM)}[{', '.join(c.text for c in codes)}]", axes + at[cut:])

    def _product(self, parts: Sequence[Expr], known: Mapping[Expr, Code]) -> Code:
        if parts[1:] and (logs := [part for part in parts if _may_be_log_of_zero(part)]):
            rest = self._product([part for part in parts if part is not logs[0]], known)
            codes, axes = _together([rest, self._code(logs[0], known)])
            return Code(f"times_log({codes[0].text}, {codes[1].text})", axes)
        weight = Fraction(1)
        above, below = list[Code](), list[Code]()
        for part in parts:
            base, exponent = base_and_exponent(part)
            if part.is_number:
                weight *= part.tag
            elif exponent < 0:
                divisor = base if exponent == -1 else Expr("pow", (base,), -exponent)
                below.append(self._code(divisor, known))
            else:
                above.append(self._code(part, known))
        # Numbers first, so that an array is passed over once.
        above.sort(key=lambda code: len(code.axes))
        if abs(weight) != 1 or not above:
            above.insert(0, _number(abs(weight)))
        codes, axes = _together(above + below)
        if len(codes) == 1 and weight > 0:
            return codes[0]
        text = " * ".join(code.at(_POWER) for code in codes[: len(above)])
        text += "".join(f" / {code.at(_POWER)}" for code in codes[len(above) :])
        return Code("-" * (weight < 0) + text, axes, _PRODUCT)

    def _chain(self, parts: Axes) -> Code:
        """From the right, where the vector is. No diagonal matrix or inverse is formed."""
        first, rest = parts[0], parts[1] if len(parts) == 2 else Expr("matmul", parts[1:])
        if len(parts) == 2 and rest.op == "diag":
            scale = self._code(rest.args[0], {}).at(_POWER)
            return Code(f"{self._code(first, {}).at(_PRODUCT)} * {scale}", (), _PRODUCT)
        right = self._code(rest, {})
        if first.op == "inv":
            return Code(f"solve({self(first.args[0])}, {right.text})")
        if first.op == "diag":
            scale = self._code(first.args[0], {}).at(_POWER)
            return Code(f"({scale} * {right.at(_ATOM)}.T).T")
        return Code(f"{self._code(first, {}).at(_POWER)} @ {right.at(_POWER)}", (), _PRODUCT)

    def _from_statistics(self, rows: RowSum) -> Code:
        """A sum over the rows as its part within groups plus its part between them.

        Each residual is formed before it is squared, so nothing cancels that did not before.
        """
        weights = self(rows.weights) if rows.weights else "1.0"
        columns = [column for residual in rows.residuals for column in residual.columns]
        arrays = [self(column.array) for column in columns]
        groups = self(rows.groups) if rows.groups else f"np.zeros(len({arrays[0]}), int)"
        grouping = f"{weights}, {groups}, {self(rows.count or ONE)}"
        found = self._aside(f"statistics([{', '.join(arrays)}], {grouping})", "reduced")

        def reduced(residual: Residual, part: int, word: str) -> list[Expr]:
            stand_ins = (
                (c, self._aside(f"{found}[{part}][{columns.index(c)}]", word))
                for c in residual.columns
            )
            return [column.on(Expr("code", (), name)) for column, name in stand_ins]

        between = [
            self._code(Expr("add", [*reduced(each, 1, "means"), *each.shared]), {}).at(_ATOM)
            for each in rows.residuals
        ]
        product = " * ".join(between) if between[1:] else f"{between[0]} ** 2"
        counts = self._aside(f"{found}[2]", "counts")
        text = f"{counts} * {product}" if rows.by else f"{counts} @ ({product})"
        if rows.by and columns:
            values = self(Expr("add", [column.on(column.array) for column in columns]))
            text += f" + {self._aside(f'squares_by({values}, {grouping})', 'within')}"
        elif all(each.columns for each in rows.residuals):
            within = [Expr("add", reduced(each, 0, "root")) for each in rows.residuals]
            text += f" + {self(Expr('dot' if within[1:] else 'norm', within))}"
        return Code(text, (rows.by,) if rows.by else (), _SUM)

    def _aside(self, text: str, word: str) -> str:
        if text not in self.fixed:
            self.fixed[text] = self.names.new(word)
        return self.fixed[text]

    def _spread(self, code: Code, axes: Axes) -> Code:
        """With exactly these axes."""
        if set(code.axes) == set(axes):
            return code.aligned(axes)
        shape = ", ".join(self(i.size()) for i in axes)
        return Code(f"np.broadcast_to({code.aligned(axes).text}, [{shape}])", axes)

    def _binder(self, e: Expr, known: Mapping[Expr, Code]) -> Code:
        body = self._code(e.args[0], known)
        others = tuple(i for i in body.axes if i not in e.bound)
        whole = self._spread(body, others + e.bound)
        if e.op == "over":
            return Code(whole.text, (), whole.binds)
        if e.op == "inverse":
            sizes = [i.size.value for i in whole.axes]
            inverted = Code(f"np.linalg.inv({whole.text})")
            return self._indexed(inverted, others + e.args[3:], sizes, known)
        form = _CALLS.get(e.op, f"np.{e.op}({{}}, axis=-1)")
        return Code(form.format(whole.text), others)

    def _sum(self, e: Expr, known: Mapping[Expr, Code]) -> Code:
        i, rest, groups = e.args[1], list[Expr](), dict[Expr, Code]()
        for factor in factors(e.args[0]):
            pair = sorted(factor.args, key=lambda arg: arg.op == "index")
            j = pair[-1] if factor.op == "delta" else i
            if j.op == "index" and j not in {i, *known, *groups} and pair[0].free == {i}:
                groups[j] = self._code(pair[0], known)
            else:
                rest.append(factor)
        if groups:
            return self._by_group(i, self._product(rest, {**known, **groups}), groups)
        codes = [self._code(factor, known) for factor in rest]
        axes = _together(codes)[1]
        kept = tuple(j for j in axes if j != i)
        if all(code.axes == axes for code in codes) or any(map(_may_be_log_of_zero, rest)):
            body = self._product(rest, known)
            return Code(f"{body.at(_ATOM)}.sum({body.axes.index(i) if kept else ''})", kept)
        letters = dict(zip(axes, ascii_letters, strict=False))
        words = ["".join(letters[j] for j in each) for each in (*(c.axes for c in codes), kept)]
        operands = ", ".join(code.text for code in codes)
        return Code(f'np.einsum("{",".join(words[:-1])}->{words[-1]}", {operands})', kept)

    def _by_group(self, i: Expr, body: Code, groups: Mapping[Expr, Code]) -> Code:
        others = tuple(j for j in body.axes if j != i)
        values = self._spread(body, (i, *others)).text
        labels = ", ".join(code.text for code in groups.values())
        sizes = ", ".join(self(j.size()) for j in groups)
        text = f"sum_by({values}, [{labels}], [{sizes}])"
        if len(groups) == 1 and not others:
            text = f"np.bincount({labels}, {'None' if body.text == '1' else values}, {sizes})"
        return Code(text, (*groups, *others))


def _may_be_log_of_zero(e: Expr) -> bool:
    """A label can switch a rate off. A count of zero times the log of that is zero."""
    if e.op in ("add", "mul"):
        return any(map(_may_be_log_of_zero, e.args))
    return e.op == "log" and _holds_a_label(e.args[0])


def _holds_a_label(e: Expr) -> bool:
    if e.op == "entry":
        return bool(e.tag.labels)
    return e.op in ("index", *INDICATORS) or (not e.bound and any(map(_holds_a_label, e.args)))


def _number(value: Fraction) -> Code:
    text = str(value) if value.denominator == 1 else repr(float(value))
    return Code(text, (), _PRODUCT if value < 0 else _ATOM)


def _together(codes: Sequence[Code]) -> tuple[list[Code], Axes]:
    widest = sorted(codes, key=lambda code: -len(code.axes))
    axes = tuple(dict.fromkeys(i for code in widest for i in code.axes))
    return [code.aligned(axes) for code in codes], axes


def compiled(formulas: Sequence[Expr]) -> Callable[[Mapping[str, Any]], list[Any]]:
    """The formulas' values as a function of the variables' values, by name."""
    program = Program()
    code = compile(f"[{', '.join(map(program, formulas))}]", "<formula>", "eval")
    scope = program.scope()
    variables = {s: name for s, name in program.identifiers.items() if s.kind == "variable"}

    def evaluate(point: Mapping[str, Any]) -> list[Any]:
        values = {name: typed(symbol, point[symbol.name]) for symbol, name in variables.items()}
        with np.errstate(all="ignore"):
            return [np.asarray(value, dtype=float) for value in eval(code, scope, values)]

    return evaluate


def typed(variable: Symbol, value: Any) -> Any:
    """A variable's value as code needs it: a label has to be able to index."""
    return np.asarray(value).astype(int if variable.support == "integer" else float)[()]
