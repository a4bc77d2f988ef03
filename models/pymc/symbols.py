"""Names for the arrays, numbers and sizes in a PyMC model's graph."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from hashlib import sha256
from typing import Any

import numpy as np

from conjugant.core.errors import FAILURES
from conjugant.derivation.expressions import Expr, Support, Symbol, delta, number
from conjugant.derivation.joint import Names

_ASYMMETRY = 1e-12
_SIZE_LETTERS = {"rows": "N", "labels": "K", "groups": "JKLM", "": "DMLJ"}
"""What a size is called, by the first of these uses that it has."""


@dataclass(frozen=True)
class Role:
    """Where a constant stands.

    Attributes:
        letters: as in `Law.letters`. Empty if it is only a part of the parameter.
    """

    owner: str
    letters: str = ""

    @property
    def inverted(self) -> "Role":
        return Role(self.owner, "/".join(reversed(self.letters.split("/"))))

    @property
    def part(self) -> "Role":
        return Role(self.owner)


def _support(value: Any) -> Support:
    if value.ndim == 2 and 1 < len(value) == value.shape[1] and value.dtype.kind == "f":
        # An inverse that NumPy has computed is symmetric only to rounding.
        scale = np.sqrt(np.abs(np.outer(value.diagonal(), value.diagonal())))
        if (np.abs(value - value.T) <= _ASYMMETRY * scale).all():
            return "matrix"
    return "positive" if (value >= 0).all() else "real"


class Symbols:
    """The symbols of one model.

    The graph is read twice. The first reading shows which axes are the same and which numbers
    occur only once, and `restart` then settles the names for the second.

    Args:
        namespace: the user's own variables, whose names are used for the values they hold.
    """

    def __init__(
        self, variables: Iterable[str], others: Iterable[str], namespace: Mapping[str, Any]
    ):
        self._variables, self._others = list(variables), list(others)
        self._namespace = {k: v for k, v in namespace.items() if not k.startswith("_")}
        self._roots: dict[Symbol, Symbol] = {}
        self._sizes: dict[Hashable, Symbol] = {}
        self._uses: dict[Symbol, set[str]] = {}
        self._seen, self._once = Counter[float](), set[float]()
        self._begin()

    def _begin(self) -> None:
        self.names = Names([*self._namespace, *self._others, "pi", "I"])
        self.names.used.update(map(self.names.use, self._variables))
        self._made: dict[Hashable, Symbol] = {}

    def restart(self) -> None:
        arrays = list(self._made.values())
        self._once = {value for value, count in self._seen.items() if count == 1}
        self._begin()
        owned = {self._root(axis): a for a in reversed(arrays) for axis in a.axes}
        for size in self._sizes.values():
            # An axis that only a step of the computation has takes the name of any like it.
            like = (root for root in reversed(owned) if root.value == size.value)
            if self._root(size) not in owned and not size.equals and (other := next(like, None)):
                self.unify(other, size)
        uses: dict[Symbol, set[str]] = {}
        for size in self._sizes.values():
            uses.setdefault(self._root(size), set()).update(self._uses.get(size, ()))
        for use, letters in _SIZE_LETTERS.items():
            for root in [
                root for root in uses if not (root.name or root.equals) and use in {"", *uses[root]}
            ]:
                alone = sum(other.value == root.value for other in uses) == 1
                own = self._own_name(root.value, sizes=True) if alone else None
                root.name = own or self.names.new(*letters)
                self._once.discard(root.value)

    def _root(self, size: Symbol) -> Symbol:
        while size in self._roots:
            size = self._roots[size]
        return size

    def size(self, key: Hashable, length: int, use: str = "") -> Symbol:
        if key not in self._sizes:
            self._sizes[key] = Symbol("", "size", value=int(length), support="positive")
            self._sizes[key].equals = number(1) if length == 1 else None
        self.note(self._sizes[key], use)
        return self._root(self._sizes[key])

    def note(self, size: Symbol, use: str) -> None:
        self._uses.setdefault(size, set()).add(use)

    def unify(self, first: Symbol, second: Symbol) -> None:
        first, second = self._root(first), self._root(second)
        if first is not second and first.value == second.value and not first.name + second.name:
            self._roots[second] = first

    def entry(self, symbol: Symbol, at: Sequence[Expr]) -> Expr:
        """An entry, which shows the index and the axis to be of one size."""
        for axis, i in zip(symbol.axes, at, strict=True):
            if i.op == "index":
                self.unify(axis, i.size)
            elif i.op == "entry" and i.tag.labels:
                self.unify(axis, i.tag.labels)
            elif i.op == "entry" and i.tag.offset is None:
                self.note(axis, "groups")
        return symbol(*at)

    def made(self, key: Hashable, shape: Sequence[int], symbol: Any) -> Symbol:
        """The symbol for `key`. The first time, the function `symbol` makes it."""
        if key not in self._made:
            self._made[key] = symbol()
            self._made[key].axes = tuple(self.size((key, k), n) for k, n in enumerate(shape))
        return self._made[key]

    def data(
        self, value: Any, choices: Sequence[str], about: str, name: str = "", observed: str = ""
    ) -> Symbol:
        """An array. Equal ones that the model does not name or observe are one symbol.

        Args:
            observed: the variable whose values these are. They take its name if they have none.
        """
        value = np.asarray(value, dtype=np.float64 if value.dtype.kind == "f" else np.int64)
        key = name or observed or (value.shape, value.dtype.kind, sha256(value.tobytes()).digest())

        def symbol() -> Symbol:
            own = name or self._own_name(value) or observed
            chosen = self.names.use(own) if own else self.names.new(*choices)
            return Symbol(chosen, "data", (), value[()], about, _support(value))

        made = self.made(key, value.shape, symbol)
        if made.support == "matrix":
            self.unify(*made.axes)
        return made

    def positions(
        self,
        value: Any,
        at: Sequence[Expr],
        length: int,
        name: str = "",
        letters: Sequence[str] = "gh",
    ) -> Expr:
        """An entry of an array of places along an axis. Consecutive ones are written i + 1."""
        name = name if (value >= 0).all() else ""
        value = np.asarray(value, dtype=np.int64) % max(length, 1)
        if all(i.is_number for i in at):
            return number(int(value[tuple(int(i.tag) for i in at)]))
        inner = at[0].tag if len(at) == 1 and at[0].op == "entry" else None
        if not name and inner and inner.kind == "data" and inner.offset is not None:
            return self.positions(value[inner.value], at[0].args, length, "", letters)
        if name or value.ndim != 1 or not value.size or (np.diff(value) != 1).any():
            return self.entry(self.data(value, letters, "an index array", name), at)
        first = int(value[0])
        if len(value) == length:
            return at[0]
        label = f"from_{first}_to_{value[-1]}"
        run = Symbol(label, "data", (), value, support="positive", offset=first)
        return self.entry(self.made(("run", first, len(value)), value.shape, lambda: run), at)

    def constant(self, key: Hashable, value: Any, at: Sequence[Expr], role: Role) -> Expr:
        """An entry of an unnamed constant. One number repeated is that number."""
        letter = role.letters.partition("/")[0]
        about = (
            f"{'a parameter' if letter else 'data' if value.ndim else 'a constant'} in {role.owner}"
        )
        owner = role.owner.rpartition(" of ")[2].removeprefix("the potential ")
        if value.ndim and value.size:
            first = value.flat[0]
            named = first not in (0, 1) and next(self._holders(value), None)
            if not named and (value == first).all():
                return self.constant(key, np.asarray(first), (), role)
            if not named and value.dtype.kind == "i" and np.array_equal(value, range(len(value))):
                return at[0]
            square = value.ndim == 2 and len(value) == value.shape[1] and not named
            if (
                square
                and np.count_nonzero(value) == len(value)
                and (value.diagonal() == first).all()
            ):
                if all(i.op == "index" for i in at):
                    self.unify(at[0].size, at[1].size)
                return delta(*at) * self.constant(key, np.asarray(first), (), role)
        if value.ndim:
            plain = ("x", "v", "u") if value.ndim == 1 else ("X", "A", "B")
            return self.entry(
                self.data(value, [f"{letter}_{owner}"] if letter else plain, about), at
            )
        return self._number(
            key, value.item(), f"{letter or 'c'}_{owner}", about, whole=bool(letter)
        )

    def _number(self, key: Hashable, value: Any, choice: str, about: str, *, whole: bool) -> Expr:
        """0 and 1 stay as they are. So do the small numbers of a formula, as in nu / 2."""
        if value in (0, 1):
            return number(int(value))
        if key not in self._made:
            self._seen[value] += 1
            own = self._own_name(value) if value in self._once else None
            if not (own or whole) and value in (-2, -1.5, -1, -0.5, 0.5, 1.5, 2):
                return number(Fraction(value))
            name = own or self.names.new(choice)
            support: Any = "positive" if value > 0 else "real"
            self.made(key, (), lambda: Symbol(name, "data", (), float(value), about, support))
        return self._made[key]()

    def _own_name(self, value: Any, *, sizes: bool = False) -> str | None:
        """The user's name for a value. A number needs to have only one, or it may be chance."""
        names = [name for name in self._holders(value) if name not in self.names.used]
        if sizes:
            names = [n for n in names if len(n) == 1 or n.lower().startswith(("n_", "num"))]
        unique = len(names) == 1 or (names and np.ndim(value))
        return self.names.use(names[0]) if unique else None

    def _holders(self, value: Any) -> Iterator[str]:
        for name, held in self._held():
            if isinstance(value, int | float):
                alike = isinstance(held, int if isinstance(value, int) else float)
                if alike and not isinstance(held, bool) and held == value:
                    yield name
            elif isinstance(held, np.ndarray | list) or type(held).__name__ in (
                "Series",
                "DataFrame",
            ):
                with suppress(*FAILURES):
                    if np.ndim(value) and np.array_equal(held, value):
                        yield name

    def _held(self) -> Iterator[tuple[str, Any]]:
        yield from self._namespace.items()
        for table in self._namespace.values():
            if type(table).__name__ == "DataFrame" and hasattr(table, "items"):
                yield from ((n, column) for n, column in table.items() if isinstance(n, str))
