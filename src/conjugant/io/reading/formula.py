"""Parse a formula, and tie each name in it to a column or to one of the user's objects.

formulaic only ever sees stand-ins such as `_column3_`. So no text from a data file is evaluated,
and a column called `log`, `class` or `a + b` is a column like any other.
"""

import ast
import builtins
import re
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Number
from types import ModuleType
from typing import Any

from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import Factor, Term, Token

from conjugant.core import limits
from conjugant.core.errors import InputError
from conjugant.io.reading.functions import FUNCTIONS
from conjugant.io.reading.groups import Grouping, split
from conjugant.io.reading.table import RawTable, loose, shown

_QUOTED = re.compile(r"""`([^`]*)`|\bQ\(\s*(?:"([^"]*)"|'([^']*)')\s*\)|"[^"]*"|'[^']*'""")
_NOT_CALLED = re.compile(r"(?<![\w.])[^\W\d][\w.]*+(?!\s*\()")
_CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
_STAND_IN = re.compile(r"_(?:column|object|function|quoted)\d+_")


@dataclass
class Aliases:
    """What a formula's stand-ins stand for.

    Attributes:
        written: every stand-in's name as the formula wrote it.
        columns: the table's own name for each column's stand-in.
        objects: the user's functions and constants.
        declared: columns that stand alone in C(...).
        computed: columns that other Python code is applied to.
        literals: the texts that the formula spells out.
    """

    written: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    computed: set[str] = field(default_factory=set)
    literals: set[str] = field(default_factory=set)

    def restore(self, text: str) -> str:
        return _STAND_IN.sub(lambda found: self.written.get(found[0], found[0]), text)

    def used_by(self, terms: Iterable[Any]) -> list[str]:
        """The stand-ins of the columns that these terms use, in order."""
        found = (n for term in terms for f in term.factors for n in _STAND_IN.findall(f.expr))
        return [name for name in dict.fromkeys(found) if name in self.columns]


def mentioned(formula: str) -> set[str]:
    """Whatever might be a column's name, loosely spelled: enough to find the header by."""
    quoted = [found[found.lastindex] for found in _QUOTED.finditer(formula) if found.lastindex]
    return {loose(name) for name in quoted + _NOT_CALLED.findall(_QUOTED.sub(" ", formula)) if name}


def parse(
    formula: str, table: RawTable, namespace: Mapping[str, Any]
) -> tuple[Any, Any, list[tuple[Any, Grouping]], Aliases]:
    """The terms of the targets, of the design and of each group term, in the order written."""
    binder = _Binder(table, namespace)
    try:
        text, written = split(_QUOTED.sub(binder.quote, formula))
        groupings = [binder.grouping(grouping) for _, grouping in written]
        sides: Any = Formula(text, _parser=_Parser(binder), _ordering="none")
        groups: list[Any] = [
            Formula(f"{text.partition('~')[0]} ~ {each}", _parser=_Parser(binder), _ordering="none")
            for each, _ in written
        ]
    except (FormulaicError, SyntaxError) as error:
        cause = binder.names.restore(str(getattr(error, "msg", error)).splitlines()[0])
        raise InputError(f"The formula {formula!r} is not valid: {cause.rstrip('.')}.") from None
    if not all(len(each.rhs) for each in (sides, *groups)):
        raise InputError(f"The formula {formula!r} leaves the design without a column.")
    for factors in (
        term.factors for each in (sides, *groups) for term in each.rhs if len(term.factors) > 1
    ):
        # formulaic would leave the number out of the label, and square it in 0 + 2:group.
        if any(factor.eval_method is Factor.EvalMethod.LITERAL for factor in factors):
            raise InputError("To multiply by a number, write it as in I(2 * x).")
    limits.WEIGHTS.enforce(len(sides.rhs), "The formula")
    terms = [(each.rhs, grouping) for each, grouping in zip(groups, groupings, strict=True)]
    return sides.lhs, sides.rhs, terms, binder.names


def parse_row_weights(
    code: str, table: RawTable, namespace: Mapping[str, Any], names: Aliases
) -> Any:
    """The one term of a column's name or of an expression, whose stand-ins join `names`."""
    binder = _Binder(table, namespace)
    binder.names, binder.stand_ins = names, {name: key for key, name in names.columns.items()}
    text = _QUOTED.sub(binder.quote, f"`{code}`" if table.find(code) else code)
    try:
        ast.parse(text.strip(), mode="eval")
        return [Term([Factor(binder.code(f"I({text})"), eval_method="python")])]
    except SyntaxError as error:
        raise InputError(f"The row weights {code!r} are not valid: {error.msg}.") from None


class _Binder(ast.NodeTransformer):
    """Replaces names by stand-ins, and records what they stand for."""

    def __init__(self, table: RawTable, namespace: Mapping[str, Any]) -> None:
        self.table, self.namespace, self.names = table, namespace, Aliases()
        self.stand_ins: dict[str, str] = {}
        self.bound: set[str] = set()
        self.grouped: dict[str, str] = {}

    def quote(self, found: re.Match[str]) -> str:
        return self._new("quoted", found[found.lastindex]) if found.lastindex else found[0]

    def column(self, written: str) -> str:
        actual = self.table.require(written)
        if actual not in self.stand_ins:
            self.stand_ins[actual] = self._new("column", written)
            self.names.columns[self.stand_ins[actual]] = actual
        return self.stand_ins[actual]

    def grouping(self, written: Grouping) -> Grouping:
        """Its columns get stand-ins of their own, since the formula may use them as numbers."""
        keys = []
        for name in map(self.names.restore, written.keys):
            if (actual := self.table.require(name)) not in self.grouped:
                self.grouped[actual] = self._new("column", name)
            keys.append(self.grouped[actual])
        return replace(written, name=self.names.restore(written.name), keys=tuple(keys))

    def code(self, source: str) -> str:
        tree = ast.parse(source, mode="eval")
        nodes = list(ast.walk(tree))
        if any(isinstance(node, ast.BitXor) for node in nodes):
            raise InputError(f"In {self.names.restore(source)}, write ** for a power, not ^.")
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        plain = [node for node in nodes if isinstance(node, ast.Name)]
        self.bound |= {node.id for node in plain if isinstance(node.ctx, ast.Store)}
        bound = ast.unparse(self.visit(tree))
        if "_column" not in bound:  # An array of the caller's would not be there to predict from.
            values = [n.id for n in plain if not _is_code(self._lookup(n.id))]
            self.table.require(values[0] if values else source)
        return bound

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name is None:
            node.func = self.visit(node.func)
        elif callable(self.namespace.get(name)):
            node.func = self._object("function", name)
        elif name not in FUNCTIONS and name not in self.bound and not hasattr(builtins, name):
            raise InputError(f"The formula calls {shown(name)}, which is not a known function.")
        before = set(self.names.computed)
        node.args = [self.visit(argument) for argument in node.args]
        if name == "C" and node.args and getattr(node.args[0], "id", "") in self.names.columns:
            self.names.declared.add(ast.unparse(node.args[0]))
            self.names.computed = before
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if self.table.find(dotted := ast.unparse(node)):  # Sepal.Length
            return self._computed(dotted)
        if isinstance(node.value, ast.Name) and isinstance(self._lookup(node.value.id), ModuleType):
            node.value = self._outside(node.value)
            return node
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str):
            self.names.literals.add(node.value)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name, value = node.id, self._lookup(node.id)
        if name in self.bound:
            return node
        found = self.table.find(name)
        if found is None or found == name:
            return self._computed(name) if found or value is None else self._outside(node)
        if isinstance(self.namespace.get(name), Number):
            raise InputError(f"{shown(name)} could be your variable or the column {shown(found)}.")
        return node if name in _CONTRASTS else self._computed(name)

    def _computed(self, written: str) -> ast.Name:
        stand_in = self.column(self.names.restore(written))
        self.names.computed.add(stand_in)
        return ast.Name(stand_in)

    def _lookup(self, name: str) -> Any:
        return self.namespace.get(name, FUNCTIONS.get(name, getattr(builtins, name, None)))

    def _outside(self, node: ast.Name) -> ast.Name:
        return self._object("object", node.id) if node.id in self.namespace else node

    def _object(self, role: str, name: str) -> ast.Name:
        key = f"\0{role} {name}"  # No column's name starts so.
        if key not in self.stand_ins:
            self.stand_ins[key] = self._new(role, name)
            self.names.objects[self.stand_ins[key]] = self.namespace[name]
        return ast.Name(self.stand_ins[key])

    def _new(self, role: str, written: str) -> str:
        stand_in = f"_{role}{len(self.names.written)}_"
        self.names.written[stand_in] = written
        return stand_in


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, ModuleType)


class _Parser(DefaultFormulaParser):  # type: ignore[misc]
    def __init__(self, binder: _Binder) -> None:
        super().__init__(feature_flags=DefaultFormulaParser.FeatureFlags.TWOSIDED)
        self.binder = binder

    def get_tokens_from_formula(self, formula: str, *, context: MutableMapping[str, Any]) -> Any:
        tokens = list(super().get_tokens_from_formula(formula, context=context))
        binder, tilde = self.binder, _check_operators(formula, tokens)
        for token in tokens:
            if token.kind is Token.Kind.NAME:
                token.token = binder.column(binder.names.restore(token.token))
            elif token.kind is Token.Kind.PYTHON:
                token.token = binder.code(token.token)
        if any(token.token == "." for token in tokens):
            limits.WEIGHTS.enforce(len(binder.table.variables), "The formula")
            targets = {name for t in tokens[:tilde] for name in _STAND_IN.findall(t.token)}
            every = (binder.column(v) for v in binder.table.variables if v not in binder.grouped)
            others = [name for name in every if name not in targets]
            if not others:
                raise InputError(
                    "'.' stands for no column: give each predictor a name in the header."
                )
            context["__formulaic_variables_available__"] = others
        return tokens


def _check_operators(formula: str, tokens: list[Any]) -> int:
    """Refuse arithmetic that a formula would quietly read otherwise; return the place of ~."""
    signs = [token.token if token.kind is Token.Kind.OPERATOR else "" for token in tokens]
    tilde = next((place for place, sign in enumerate(signs) if "~" in sign), 0)
    if not tilde or formula.rstrip().endswith("~"):
        raise InputError("The formula needs a target, a ~ and predictors, as in 'y ~ x'.")
    if set(signs[:tilde]) - {"", "+"} or any(t.kind is Token.Kind.VALUE for t in tokens[:tilde]):
        raise InputError("Targets are joined by +; for arithmetic, write it as in I(y / n) ~ x.")
    for base, operator in pairwise(tokens):
        if operator.token in ("**", "^") and base.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            raise InputError("For a power, write I(x**2) or polynomial(x, 2): x**2 alone means x.")
    return tilde
