"""What a claim's keys and arguments say: the variables it is about, and the data it is for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from conjugant.claims.base import Context, Outcome
from conjugant.claims.several_keys import as_lists, as_variables
from conjugant.core.base import Model
from conjugant.core.errors import InputError
from conjugant.core.optimise import Mask
from conjugant.core.records import Status
from conjugant.densities.factors import Density, listed
from conjugant.densities.keys import EntryKey, members
from conjugant.densities.parsing import arguments, by_name, read_density, require_free
from conjugant.diagnosis.wording import noted
from conjugant.integration.changed import Changed, in_terms_of
from conjugant.integration.plan import Region
from conjugant.integration.split import Split, splits

_OTHER_DATA, _MOST_TRIES = 2, 6
"""Sets of other data that a formula is tested on, and tries at finding ones the model allows."""


class Step(NamedTuple):
    """A claim as one step of a sampler, in the model's own free variables.

    A step that draws entries in turn both draws and reads their variable.

    Attributes:
        entries: marks what it draws of each variable whose entries its keys name.
    """

    draws: tuple[str, ...]
    reads: tuple[str, ...]
    integrates: tuple[str, ...] = ()
    entries: Mapping[str, Mask] = {}


@dataclass(frozen=True, eq=False)
class Reading:
    """A claim whose keys are variables of `model`, or one that names entries, and what it is about.

    Attributes:
        model: has any Deterministic among the keys as a variable, and any entry among several.
        names, parents: the variables that it is about, and those that its functions read.
        density: the claim as factors, unless its `key` names entries.
    """

    claim: Any
    model: Model
    names: tuple[str, ...]
    parents: tuple[str, ...]
    density: Density | None = None
    key: EntryKey | None = None

    @classmethod
    def of(cls, claim: Any, model: Model) -> "Reading":
        key = EntryKey.of(claim, model)
        keys = [k for each in claim for k in members(each)] if isinstance(claim, Mapping) else []
        names = [entry.name if (entry := EntryKey.read(k, model)) else k for k in keys]
        derived = [name for name in dict.fromkeys(names) if name in model.other_names]
        model = in_terms_of(model, derived, [*names, *arguments(claim)])
        if key:
            require_free(key.name, model, "The claim")
            key.indices(model)
            (source,), letters = claim.values(), key.letters(model).values()
            parents = (
                by_name(source, model, f"The claim for {key}", model.names, letters)[1]
                if arguments(source)
                else []
            )
            return cls(claim, model, (key.name,), tuple(parents), key=key)
        claim, model = as_variables(as_lists(claim, model), model)
        density = claim if isinstance(claim, Density) else read_density(claim, model)
        parents = [parent for factor in density.factors for parent in factor.parents]
        return cls(claim, model, density.names, tuple(dict.fromkeys(parents)), density)

    @property
    def unnamed(self) -> list[str]:
        """The variables that neither a key nor an argument names."""
        formulas = filter(None, map(self.model.formula, taken := arguments(self.claim)))
        named = {*self.names, *taken, *(name for each in formulas for name in each.parents)}
        return [name for name in self.model.names if name not in named]

    def step(self, over: Sequence[str] = ()) -> Step:
        """In a step, the entries that no key names are given."""
        named = {view.whole_name: view.indices for view in splits(self.model)}
        named |= {self.key.name: self.key.indices(self.model)} if self.key else {}
        model, wholes, declared = self.model, dict[str, str](), {}
        while isinstance(model, Changed | Split):
            if isinstance(model, Split):
                wholes |= dict.fromkeys([*model.labels, model.rest], model.whole_name)
            else:
                declared[model.new] = model.old
            model = model.base

        def own(names: Iterable[str]) -> tuple[str, ...]:
            unsplit = (wholes.get(name, name) for name in names)
            return tuple(dict.fromkeys(declared.get(name, name) for name in unsplit))

        entries = {}
        for name, indices in zip(own(named), named.values(), strict=True):
            entries[name] = np.zeros(model.shapes[name], dtype=bool)
            entries[name][*np.transpose(indices)] = True
        over = [name for name in over if wholes.get(name) not in named]
        reads = [n for n in self.parents if n not in over and (self.key or n not in self.names)]
        reads += [name for name, drawn in entries.items() if not drawn.all()]
        return Step(own(self.names), own(reads), own(over), entries)


def for_all_data(context: Context, claim: Any, check: Callable[[Context], Outcome]) -> Outcome:
    """`check` on the model, and on other values of any data that the claim takes by name."""
    model, rng, outcome = context.model, context.rng, check(context)
    names = [name for name in arguments(claim) if name in model.data_names]
    if not names or outcome.checks[0].status != Status.PASS:
        return outcome
    trials, passed = Region.of(model, rng).trials, 0
    for k in range(_MOST_TRIES):
        other = model.with_other_data(names, trials[k % len(trials)], int(rng.integers(2**31)))
        if other is None or not np.isfinite(other.log_joint(other.stack(trials))).any():
            continue
        try:
            again = check(Context(other, rng, context.say))
        except InputError as error:
            raise InputError(f"With other values of {listed(names)}: {error}") from error
        if again.checks[0].status == Status.FAIL:
            return _for_these_data_only(again, names)
        if (passed := passed + (again.checks[0].status == Status.PASS)) == _OTHER_DATA:
            break
    also = f"It also holds for other values of {listed(names)}."
    if not passed:
        also = f"It could not be tested on other values of {listed(names)}."
    return replace(outcome, statement=f"{outcome.statement} {also}")


def _for_these_data_only(outcome: Outcome, names: Sequence[str]) -> Outcome:
    lead = f"The claim holds for the model's own {listed(names)}, but not for other values."
    findings = list(outcome.findings)
    if findings:
        findings[0] = replace(findings[0], text=f"{lead} {findings[0].text}")
        hint = "Whatever follows from them must be computed from them, in the claim and the model."
        findings[-1] = noted(findings[-1], hint)
    check = replace(outcome.checks[0], summary=f"{lead} {outcome.checks[0].summary}")
    return Outcome([check], findings, outcome.plots, smallest_error=outcome.smallest_error)
