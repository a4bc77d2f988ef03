"""Whether right steps, some of which integrate variables out, make a right sampler in their order.

A set of variables is *fresh* while their values are a draw of their joint posterior. A step that
ignores a variable leaves it out of date beside the new draw, though still fresh beside the rest.
So every largest fresh set is followed through the sweep, and one must end with all that is drawn.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

type Names = frozenset[str]
type Independent = Callable[[Names, Names, Names], bool]
"""Whether the first two sets are independent given the rest, once the third is integrated out."""

_MOST_SUBSETS = 4
"""Up to this many variables every subset is tried, and beyond it only all and each."""


@dataclass(frozen=True)
class Update:
    """A right step. One that `reads` what it `draws`, as Metropolis does, needs that fresh too.

    Attributes:
        steered_by: what its proposal reads, even if its target does not depend on it.
    """

    draws: Names
    reads: Names
    integrates: Names = frozenset()
    steered_by: Names = frozenset()


def first_stale(updates: Sequence[Update], every: Names, independent: Independent) -> int | None:
    """None if the order is valid. Else the first step to read stale values, or else the count."""
    drawn = frozenset().union(*(update.draws for update in updates))
    fresh, first = {drawn}, len(updates)
    for k, update in enumerate(updates):
        grown = {new for old in fresh for new in _after(update, old, every, independent)}
        first = first if grown else min(first, k)
        fresh = grown | {old - update.draws for old in fresh}
        fresh = {names for names in fresh if not any(names < other for other in fresh)}
    return None if drawn in fresh else first


def _after(update: Update, fresh: Names, every: Names, independent: Independent) -> Iterator[Names]:
    """The fresh sets that the new draw joins, or else that a part of it does."""
    stale = update.reads - fresh
    if stale & (update.draws | update.steered_by):
        return
    for draws in _subsets(update.draws):
        gone = update.integrates | (update.draws - draws)
        if stale and not independent(draws, stale, gone):
            continue
        yield (fresh - gone) | draws
        for kept in _subsets(fresh & update.integrates):
            # The first integral is part of the step's own, and so the likelier to be in reach.
            overs = dict.fromkeys([gone - kept, (gone - kept) | (every - fresh - draws)])
            if any(independent(draws, kept, over) for over in overs):
                yield (fresh - gone) | draws | kept


def _subsets(names: Names) -> Iterator[Names]:
    count = len(names)
    sizes = range(count, 0, -1) if count <= _MOST_SUBSETS else (count, 1)
    return (frozenset(each) for size in sizes for each in combinations(sorted(names), size))
