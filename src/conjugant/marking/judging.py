"""From the records of one process to a mark."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from conjugant.marking.marks import Mark
from conjugant.marking.mistakes import Explainer


def judge(explainer: Explainer, records: Sequence[Mapping[str, Any]], ending: str) -> Mark:
    """The first record is of loading, and the rest of the problems. `ending` says why they stop."""
    problems = explainer.problems
    names, total = problems.results, len(problems.problems)
    mark = partial(Mark, problems.exercise.name, problems.exercise.signature)
    stop = {"status": "stopped", "text": ending}
    if not records:
        return mark("stopped", [ending, "That was while loading, before the function was called."])
    if records[0]["status"] != "loaded":
        return mark(records[0]["status"], [records[0]["text"]])

    outcomes = dict(enumerate([*records[1:], stop][:total]))
    faults = {i: each for i, each in outcomes.items() if each["status"] != "answered"}
    answers = {
        i: [np.array(value, float) for value in each["values"]]
        for i, each in outcomes.items()
        if i not in faults
    }
    wrong: dict[int, list[int]] = {}
    for i, answer in answers.items():
        for k, (given, right) in enumerate(zip(answer, problems.right[i], strict=True)):
            if not problems.agrees(given, right, k):
                wrong.setdefault(k, []).append(i)
    failed = set(faults).union(*wrong.values())
    if not failed:
        return mark("right", [f"It is right on all {total} problems."])

    first = min(failed)
    status = faults[first]["status"] if first in faults else "wrong"
    if first in faults and status == "wrong":  # Its other answers only happen to unpack.
        wrong = {}
    feedback = explainer.explain(answers, dict(sorted(wrong.items()))) if wrong else []
    if faults:
        feedback.insert(0 if first in faults else len(feedback), faults[min(faults)]["text"])
    if status == "missing" and not answers:
        return mark(status, feedback)
    if not faults:
        feedback += [f"Your {name} is right." for k, name in enumerate(names) if k not in wrong]
    if len(outcomes) == total and len(failed) < total:
        feedback.append(f"It fails {len(failed)} of the {total} problems.")
    differences = [
        (names[k], _shown(answers[first][k]), _shown(problems.right[first][k]))
        for k in sorted(wrong)
        if first in wrong[k]
    ]
    return mark(status, feedback, "\n".join(problems.as_code(first)), differences)


def _shown(value: Any) -> str:
    """With enough digits to show an error that just fails."""
    return np.array2string(
        value, separator=", ", threshold=100, formatter={"float_kind": "{:.7g}".format}
    )
