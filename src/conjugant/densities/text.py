"""What a user claims, written out for a report: distributions, numbers and functions' code."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from conjugant.core.arrays import numbers
from conjugant.densities.distributions import Independent

_MOST_ITEMS = 30
_DEEPEST = 5
"""Enough for a list of claims, each a dict of lists of distributions. It also ends any cycle."""
_LINE = 80
_PARAMETERS = (
    *("mu", "n", "p", "m", "a", "b", "alpha", "kappa", "lmbda", "df", "mean", "loc", "scale"),
    *("shape", "cov", "rowcov", "colcov", "row_spread", "col_spread", "xk", "pk"),
)
"""What SciPy's multivariate distributions and tables of masses keep their parameters as."""


def written(claim: Any, own: Callable[[Any], str | None] = lambda _: None, depth: int = 0) -> str:
    """Any claim or part of one. `own` writes the objects of the model's own library."""

    def inner(part: Any) -> str:
        return written(part, own, depth + 1) if depth < _DEEPEST else "..."

    def call(name: str, parts: Mapping[str, Any]) -> str:
        given = [f"{key}={inner(part)}" for key, part in parts.items() if part is not None]
        return _bracketed(f"{name}(", given, ")")

    if text := own(claim):
        return text
    match claim:
        case str() | bool() | None:
            return repr(claim)
        case int() | float() | np.ndarray() | np.generic():
            return numbers(claim)
        case Mapping():
            items = [f"{_key(key)}: {inner(part)}" for key, part in claim.items()]
            return _bracketed("{", items, "}") if depth else "\n".join(items)
        case list() | tuple():
            more = [f"... {len(claim):,} in all"] * (len(claim) > _MOST_ITEMS)
            return _bracketed("[", [*map(inner, claim[:_MOST_ITEMS]), *more], "]")
        case partial():
            return _bracketed(
                "partial(", [inner(p) for p in (claim.func, *claim.args, claim.keywords)], ")"
            )
    if inspect.ismethod(claim) and _scipy(claim.__self__):
        return f"{inner(claim.__self__)}.{claim.__name__}"
    if inspect.isroutine(claim):
        return _code(claim)
    if hasattr(claim, "kwds") and hasattr(claim, "dist"):
        discrete = hasattr(claim.dist, "pmf")
        given = Independent(claim, (), discrete, True).parameters
        shapes_first = sorted(given.items(), key=lambda item: item[0] in ("loc", "scale"))
        return call(claim.dist.name, dict(shapes_first))
    name = type(claim).__name__
    if _scipy(claim) and hasattr(claim, "icdf"):  # The newer random variables print themselves.
        with np.printoptions(threshold=_MOST_ITEMS):
            return " ".join(str(claim).split())
    if _scipy(claim):
        parts = {key: getattr(claim, key, None) for key in _PARAMETERS}
        return call(
            name.removesuffix("_frozen"), {k: v for k, v in parts.items() if not callable(v)}
        )
    if is_dataclass(claim):
        return call(name, {f.name: getattr(claim, f.name) for f in fields(claim) if f.repr})
    if hasattr(claim, "__array__"):
        return numbers(claim)
    return _code(claim.__call__) if callable(claim) else f"<{name}>"


def _scipy(value: Any) -> bool:
    return type(value).__module__.startswith("scipy.stats")


def _key(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _bracketed(start: str, items: list[str], end: str) -> str:
    """On one line if that is short, and otherwise an item to a line."""
    line = f"{start}{', '.join(items)}{end}"
    if len(line) <= _LINE and "\n" not in line:
        return line
    return "\n".join([start, textwrap.indent("\n".join(items), "    "), end])


def _code(function: Any) -> str:
    """A function's source, or its signature if that is not to be had, as at a bare prompt."""
    function = inspect.unwrap(function)
    try:
        if function.__name__ == "<lambda>":
            return _lambda(function)
        return "\n" + textwrap.indent(textwrap.dedent(inspect.getsource(function)).rstrip(), "    ")
    except (OSError, TypeError, SyntaxError, ValueError, StopIteration):
        code = getattr(function, "__code__", None)
        names = code.co_varnames[: code.co_argcount] if code else ["..."]
        return f"{function.__name__}({', '.join(names)})"


def _lambda(function: Any) -> str:
    """`inspect` gives whole lines, which may hold other lambdas. Its instructions tell it apart."""
    code = function.__code__
    spans = [
        ((line, column), (last, end))
        for line, last, column, end in code.co_positions()
        if None not in (column, end) and (line, column) != (last, end)
    ]
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    return next(
        ast.unparse(node)
        for node in reversed(_lambdas("".join(inspect.findsource(function)[0])))
        if node.lineno == code.co_firstlineno
        and (node.body.lineno, node.body.col_offset) <= first
        and (node.end_lineno, node.end_col_offset) >= last
    )


@lru_cache(maxsize=4)
def _lambdas(source: str) -> list[Any]:
    """Outer ones before those inside them."""
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Lambda)]
