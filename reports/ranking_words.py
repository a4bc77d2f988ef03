"""The sentences that sum up a ranking, on its page and in a terminal."""

from conjugant.reports.text import counted, figure
from conjugant.results.ranking import Ranking

CRITERIA = {"loo": "leave-one-out", "evidence": "evidence"}
_CLEAR = 2
"""A lead of fewer standard errors than this is within what other rows might have given."""
_SMALL = 4
"""Below this lead in elpd, models predict alike and the standard error is not to be trusted."""


def headline(ranking: Ranking) -> str:
    best, *rest = ranking.scores
    if not rest:
        return f"One model: “{best.name}”."
    if ranking.by == "evidence":
        chance = figure(best.probability, 3)
        return f"“{best.name}” has the highest evidence, and a probability of {chance}."
    lead = f"“{best.name}” predicts best by leave-one-out"
    behind = [
        (s.name, s.loo_behind, s.loo_behind_se or 0) for s in rest if s.loo_behind is not None
    ]
    close = [name for name, gap, error in behind if gap < max(_SMALL, _CLEAR * error)]
    if close:
        others = f"“{close[0]}”" + f" or {counted(len(close) - 1, 'other')}" * (len(close) > 1)
        return f"{lead}, but not clearly better than {others}."
    if not behind:
        return f"{lead}."
    name, gap, error = behind[0]
    return f"{lead}, ahead of “{name}” by {gap:.1f} ± {error:.1f}."


def data_sentence(ranking: Ranking) -> str:
    subject = ranking.details.models[0].subject
    sentence = f"{counted(len(ranking.scores), 'model')} of {', '.join(subject.targets)}"
    sentence += f" on {counted(subject.rows, 'row')}" + f" from {subject.path}" * bool(subject.path)
    if subject.dropped_rows:
        sentence += f"; {counted(subject.dropped_rows, 'row')} with missing values dropped"
    return f"{sentence}."
