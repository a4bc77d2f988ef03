"""Which variable a sampler's step gets wrong, or never moves."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from conjugant.checks.draws.coordinates import coordinate_labels
from conjugant.checks.draws.invariance import Trial
from conjugant.core.arrays import Array
from conjugant.core.base import Model
from conjugant.core.records import Finding
from conjugant.densities.factors import listed

_OFTEN = 30
"""If its neighbours moved this often, an entry that never did was not just unlucky."""
_CLEAR = 4.0
"""In standard errors: once a step has failed, a probe this far off is worth naming."""
_MOST_NAMED = 4


def never_moved(model: Model, moves: Array, stuck: Sequence[int]) -> Finding | None:
    """`moves` counts each coordinate's changes. Of the whole numbers, only `stuck` had to move."""
    due = ~model.whole
    due[list(stuck)] = True
    labels, named, variables = coordinate_labels(model), list[str](), list[str]()
    for name in model.names:
        own = model.owners == name
        still = np.flatnonzero(own & due & (moves == 0))
        if still.size and not moves[own].any():
            named.append(name)
        elif still.size and np.median(moves[own & (moves > 0)]) >= _OFTEN:
            named += [labels[j] for j in still]
        else:
            continue
        variables.append(name)
    if not named:
        return None
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED - 1 :] = [f"{len(named) - _MOST_NAMED + 1} more"]
    text = (
        f"The step never moves {listed(named)}, so its chain cannot reach the posterior. Every "
        "variable must be updated, and returned under its name."
    )
    return Finding("sampler", variables[0], "support", None, text)


def not_invariant(model: Model, trial: Trial) -> Finding:
    """A variable's score shows a fault in its own conditional, where its value may only follow."""
    z = np.abs(trial.z)
    scores = np.where([probe.sort == "score" for probe in trial.probes], z, 0)
    named = np.where([bool(probe.variable) for probe in trial.probes], z, 0)
    j, worst = int((scores if scores.max() > _CLEAR else named).argmax()), int(z.argmax())
    probe = trial.probes[j]
    text = "The step does not leave the posterior invariant."
    if len(model.names) > 1:
        text += f" Look first at the update of {probe.variable}, and at the values that it reads."
    shown = [
        f"{trial.probes[k].label} is {z[k]:.1f} Monte Carlo errors off" for k in {j: 0, worst: 0}
    ]
    text += f" On simulated data, {listed(shown)}."
    aspect: Literal["scale", "location"] = "scale" if "spread" in probe.label else "location"
    return Finding("sampler", probe.variable, aspect, None, text)
