"""Group terms in a formula, written as in lme4: (1 | g), (x | g), (x || g), (1 | a/b)."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.core.groups import GroupTerm
from conjugant.io.reading.table import loose, shown

_MARKS = re.compile(r""""[^"]*"|'[^']*'|\|\|?|[(){}\[\]]""")
_WHOLE = re.compile(r"-?\d{1,15}\.0+|\d(\.\d{1,14})?e\+1[0-4]")
"""A whole number as a column of floats spells it."""
_NAME = re.compile(r"\s*(?:C\(\s*([\w.]+)\s*\)|([^\W\d][\w.]*))\s*")


@dataclass(frozen=True)
class Grouping:
    """What a term groups its rows by.

    Attributes:
        keys: the columns whose combinations are the groups, and later their stand-ins.
        declared: C(...) says that labels which differ only in case or spacing are different.
        correlated: false for ||, which makes a term of each column.
    """

    name: str
    keys: tuple[str, ...]
    declared: bool
    correlated: bool

    def terms(self, columns: Sequence[str], values: Array, frame: Any) -> list[GroupTerm]:
        """`frame` has the rows' categories, under their stand-ins."""
        parts = [self._ordered(frame.columns[key]) for key in self.keys]
        codes, levels = parts[0].codes.astype(np.intp), parts[0].categories.tolist()
        for part in parts[1:]:
            inner = part.categories.tolist()
            codes, pairs = pd.factorize(codes * len(inner) + part.codes, sort=True)
            levels = [f"{levels[k // len(inner)]}:{inner[k % len(inner)]}" for k in pairs.tolist()]
        if len(set(levels)) < len(levels):
            raise InputError(f"Colons in the labels of {shown(self.name)} make two groups alike.")
        runs = [slice(None)] if self.correlated else [slice(j, j + 1) for j in range(len(columns))]
        return [
            GroupTerm(self.name, tuple(levels), codes, tuple(columns[run]), values[:, run])
            for run in runs
        ]

    def _ordered(self, found: Any) -> Any:
        """With 2 before 10, and 2.0 as 2. Labels that may be one group misspelled are refused."""
        labels, seen = found.categories.tolist(), dict[str, str]()
        if not self.declared:
            labels = [f"{float(each):.0f}" if _WHOLE.fullmatch(each) else each for each in labels]
            for label in labels:
                if (twin := seen.setdefault(loose(label).removesuffix("."), label)) != label:
                    raise InputError(
                        f"{shown(self.name)} has the groups {shown(twin)} and {shown(label)}: "
                        "spell them alike, or put C(...) around the column's name if they differ."
                    )
        levels = list(dict.fromkeys(labels))
        if all(level.isdecimal() for level in levels):
            levels.sort(key=lambda level: (len(level), level))
        return pd.Categorical(labels, levels).take(found.codes)


def require_distinct(terms: list[GroupTerm]) -> list[GroupTerm]:
    """Refuse a column that two terms give to the same groups: only their sum could be learnt."""
    given = Counter((column, term.factor) for term in terms for column in term.columns)
    for (column, factor), count in given.items():
        if count > 1:
            raise InputError(
                f"Two group terms give {shown(factor)} the effect {shown(column)}: leave one out. "
                "(x | g) has an intercept, and (0 + x | g) has none."
            )
    return terms


def split(formula: str) -> tuple[str, list[tuple[str, Grouping]]]:
    """The formula without its group terms; and each of those, as its columns and its grouping."""
    groups: list[tuple[str, Grouping]] = []
    opened: list[int] = []
    fixed, done, bar = "", 0, None
    for mark in _MARKS.finditer(formula):
        if mark[0] in "({[":
            opened.append(mark.start())
        elif mark[0][0] == "|":
            # Inside a call or braces, it is Python's "or".
            if not any(re.search(r"[\w.]\s*\($|[{\[]$", formula[: at + 1]) for at in opened):
                if len(opened) != 1 or bar:
                    raise _misplaced()
                bar = mark
        elif mark[0] in ")}]" and opened:
            start = opened.pop()
            if bar and not opened:
                before, after = formula[:start].rstrip(), formula[mark.end() :].lstrip()
                if "~" not in before or before[-1] not in "~+" or after[:1] not in "+-":
                    raise _misplaced()
                columns = formula[start + 1 : bar.start()]
                nested = _groupings(formula[bar.end() : mark.start()], bar[0] == "|")
                groups += [(columns, grouping) for grouping in nested]
                kept = formula[done:start].rstrip()
                fixed += kept[:-1] if kept.endswith("+") else kept + " 1"
                done, bar = mark.end(), None
    return fixed + formula[done:], groups


def _groupings(text: str, correlated: bool) -> list[Grouping]:
    """a:b is one grouping, and a/b is the two groupings a and a:b."""
    names: list[str] = []
    groupings, declared = [], False
    for level in text.split("/"):
        for part in level.split(":"):
            if not (found := _NAME.fullmatch(part)):
                raise InputError(
                    "After | comes a column's name, a:b for combinations or a/b for b within a. "
                    "Write crossed groups as (1 | a) + (1 | b)."
                )
            names.append(found[1] or found[2])
            declared |= bool(found[1])
        groupings.append(Grouping(":".join(names), tuple(names), declared, correlated))
    return groupings


def _misplaced() -> InputError:
    return InputError("A group term is added in brackets of its own, as in 'y ~ x + (1 | g)'.")
