"""A model's log joint as expressions, and the names that its formulas use."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import chain, count

from conjugant.derivation.expressions import Expr, Support, Symbol
from conjugant.derivation.notation import lowered
from conjugant.derivation.printing import Printer


class Names:
    """Hands out names, each only once. `used` are those that formulas hold."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken, self.used = set(taken), set[str]()

    def use(self, name: str) -> str:
        self.taken.add(name)
        self.used.add(name)
        return name

    def new(self, *choices: str) -> str:
        numbered = (f"{choices[0]}_{k}" for k in count(2))
        return self.use(next(name for name in chain(choices, numbered) if name not in self.taken))


@dataclass(frozen=True)
class Observed:
    """The entry or row `at` of an observed variable.

    Attributes:
        law: a key of `LAWS`.
        event: the further indices of parameters that are vectors or matrices.
    """

    law: str
    at: tuple[Expr, ...]
    values: Symbol
    parameters: Sequence[Expr]
    log_density: Expr
    event: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Joint:
    """The log joint is the sum of `terms`, each named as in `Model.term_names`.

    Attributes:
        observed: the observed variables whose rows are independent, by name.
        observed_as: the name of the observed variable whose values a symbol holds.
        definitions: the symbols that were made to stand for a formula, by that formula.
    """

    variables: Mapping[str, Symbol]
    terms: Mapping[str, Expr]
    names: Names
    observed: Mapping[str, Observed] = field(default_factory=dict)
    observed_as: Mapping[Symbol, str] = field(default_factory=dict)
    definitions: dict[Hashable, Symbol] = field(default_factory=dict)

    def holding(self, *names: str) -> dict[str, Expr]:
        """The terms that depend on any of these variables, a variable's own prior first."""
        own = [prior_of(name) for name in names]
        held = [label for label, term in self.terms.items() if not term.needs.isdisjoint(names)]
        return {label: self.terms[label] for label in sorted(held, key=lambda t: t not in own)}

    def scratch(self) -> "Joint":
        """A copy for work that is not shown, so that it uses up none of the names."""
        return replace(self, names=deepcopy(self.names), definitions=dict(self.definitions))

    def define(
        self,
        names: Sequence[str],
        formula: Expr,
        axes: Sequence[Symbol] = (),
        about: str = "",
        support: Support = "real",
    ) -> Symbol:
        """A symbol for a formula that is already in matrix notation."""
        # As text, since the same formula may come in other indices.
        key = Printer()(formula), tuple(axes)
        if key not in self.definitions:
            name = self.names.new(*names)
            symbol = Symbol(name, "defined", tuple(axes), formula, about, support, formula.needs)
            self.definitions[key] = symbol
        return self.definitions[key]

    def name(self, names: Sequence[str], e: Expr, at: Sequence[Expr], about: str = "") -> Expr:
        """`e` as the entry `at` of a defined symbol."""
        return self.define(names, lowered(e, at), [i.size for i in at], about)(*at)


def prior_of(name: str) -> str:
    return f"the prior of {name}"
