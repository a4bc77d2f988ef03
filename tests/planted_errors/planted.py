"""A planted error, its correct twin, and what counts as naming its cause."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

SEED = 1


@dataclass(frozen=True)
class Cause:
    """The variable and the aspect at fault, and words that the diagnosis must hold."""

    variable: str
    aspect: str
    words: str = ""


@dataclass(frozen=True)
class Planted:
    """`problem(slip)` verifies a problem with this slip in it, and `problem("")` without."""

    side: str
    problem: Callable
    slip: str
    check: str
    cause: Cause

    @property
    def result(self):
        return outcome(self.problem, self.slip)

    @property
    def twin(self):
        return outcome(self.problem, "")

    @property
    def diagnosed(self):
        """The cause is named, on the right side, and no other variable is blamed."""
        findings, cause = self.result.findings, self.cause
        side = "sampler" if self.side == "sampler" else "formula or model"
        return (
            {(f.side, f.variable.partition("[")[0]) for f in findings} == {(side, cause.variable)}
            and cause.aspect in {f.aspect for f in findings}
            and cause.words in self.result.diagnosis
        )


@cache
def outcome(problem, slip):
    return problem(slip)


def plant(side, problem, slips):
    """`slips` maps each slip to the check that must catch it, and to the parts of its `Cause`."""
    return [
        Planted(side, problem, slip, check, Cause(*cause))
        for slip, (check, *cause) in slips.items()
    ]
