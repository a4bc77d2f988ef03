"""Derived predictives, at a model's own rows or at new ones, each checked there."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugant.api.gibbs import Checks
from conjugant.claims.derived_predictive import DerivedPredictive, Place
from conjugant.core.arrays import Array, finite_array
from conjugant.core.errors import InputError
from conjugant.densities.factors import listed
from conjugant.derivation.collapse import Step
from conjugant.derivation.conditionals import Conditional, NoFormula
from conjugant.derivation.expressions import Symbol
from conjugant.derivation.joint import Joint
from conjugant.derivation.new_rows import at_new_rows, row_arrays
from conjugant.derivation.predictive import predictive
from conjugant.models.pymc import copies
from conjugant.models.pymc.adapter import PyMCModel


@dataclass(frozen=True)
class Predictives:
    """Of a model that collapses to `steps`. Each method raises `NoFormula` if it finds none."""

    model: PyMCModel
    joint: Joint
    steps: Sequence[Step]
    log_evidence: float
    checks: Checks

    def formula(self, name: str) -> Conditional:
        """For any new rows if `pm.Data` holds the model's own, and otherwise for those."""
        arrays = row_arrays(self.joint.observed[name])
        if arrays and all(map(self._is_settable, arrays)):
            rng = np.random.default_rng(self.checks.seed)
            other = {array: copies.jittered(array.value, rng) for array in arrays}
            with suppress(NoFormula):
                return self._checked(self.joint, name, other, example=True)
        return self._checked(self.joint, name, {})

    def at(self, name: str, data: Mapping[str, Any] | None) -> Conditional:
        """At the rows in `data`, or at the model's own."""
        values = {} if data is None else self._read(name, data)
        return self._checked(self.joint.scratch(), name, values)

    def _is_settable(self, array: Symbol) -> bool:
        return array.name in (each.name for each in self.model.pymc.data_vars)

    def _read(self, name: str, data: Mapping[str, Any]) -> dict[Symbol, Array]:
        if not isinstance(data, Mapping):
            raise InputError("data must be a dict from the names of pm.Data to their new values.")
        axes = row_arrays(self.joint.observed[name])
        if not axes:
            raise InputError(f"The predictive of {name} is the same at every row: give no data.")
        for array in (array for array in axes if not self._is_settable(array)):
            if array.kind == "variable":
                raise NoFormula(f"Each row has its own entry of {array.name}.")
            raise InputError(
                f"{name} depends on {array.name} ({array.about}), which is no pm.Data. To predict "
                "at new rows, hold each array that has an entry for each row in one."
            )
        names = [array.name for array in axes]
        if set(data) != set(names):
            given = listed(map(str, data)) if data else "nothing"
            raise InputError(f"The new rows of {name} need {listed(names)}, but data has {given}.")
        values = {array: _like(array, axes[array], data[array.name]) for array in axes}
        if len({values[array].shape[axis] for array, axis in axes.items()}) > 1:
            raise InputError(f"{listed(names)} must have the same number of new rows.")
        return values

    def _checked(
        self, joint: Joint, name: str, values: Mapping[Symbol, Array], *, example: bool = False
    ) -> Conditional:
        own = joint.observed[name]
        rows = at_new_rows(joint, own, values, example=example) if values else own
        found = predictive(joint, self.steps, name, rows)
        try:
            found.values({})
        except IndexError as error:
            raise InputError(f"The new rows name a group that the model lacks: {error}.") from None

        def model_of(places: Sequence[Place], seen: Array) -> tuple[PyMCModel, Sequence[Place]]:
            settings = {name: seen}
            if values:
                # New rows are repeated to the model's own length, which its dims may fix.
                order = np.resize([place[0] for place in places], own.values.shape[0])
                settings = {a.name: values[a].take(order, k) for a, k in row_arrays(own).items()}
                settings[name] = seen[order]
                places = [(k, *place[1:]) for k, place in enumerate(places[: len(order)])]
            return PyMCModel(copies.with_values(self.model.pymc, settings)), places

        claim = DerivedPredictive(joint, name, rows, found, self.log_evidence, model_of)
        self.checks.require(claim)
        return found


def _like(array: Symbol, axis: int, given: Any) -> Array:
    """New values for an array, of any length along one axis."""
    value = finite_array(given, f"The new {array.name}")
    wanted, found = ([*shape[:axis], *shape[axis + 1 :]] for shape in (array.shape, value.shape))
    if value.ndim != len(array.shape) or wanted != found or not value.size:
        shape = ", ".join(map(str, [*wanted[:axis], "rows", *wanted[axis:]]))
        raise InputError(f"The new {array.name} must have shape ({shape}), not {value.shape}.")
    if array.value.dtype.kind != "f" and (value % 1).any():
        raise InputError(f"{array.name} holds whole numbers in the model, so its new values must.")
    return value.astype(array.value.dtype)
