"""The variables of the user's code that is calling Conjugant."""

import dis
import sys
from itertools import pairwise
from types import FrameType
from typing import Any


def variables_of(frame: FrameType) -> dict[str, Any]:
    """Its globals and its locals, but for any that cannot be read."""
    if not (unreadable := _unreadable(frame)):
        return frame.f_globals | dict(frame.f_locals)
    code, own = frame.f_code, frame.f_locals
    names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars} - unreadable
    outer = {name: value for name, value in frame.f_globals.items() if name not in unreadable}
    return outer | {name: own[name] for name in names if name in own}


def _unreadable(frame: FrameType) -> set[str]:
    """The variables that it crashes Python 3.13.0 and 3.13.1 to look up (CPython's gh-128396).

    Each is that of a running comprehension, and has the name of one that a closure holds.
    """
    if not (3, 13) <= sys.version_info < (3, 13, 2) or not frame.f_code.co_cellvars:
        return set()
    steps = list(dis.get_instructions(frame.f_code))
    here: Any = max((s for s in steps if s.offset <= frame.f_lasti), key=lambda s: s.offset)
    names = set()
    for step, following in pairwise(steps):
        if step.opname == "LOAD_FAST_AND_CLEAR" and following.opname != "MAKE_CELL":
            span: Any = step.positions
            start, end = (span.lineno, span.col_offset), (span.end_lineno, span.end_col_offset)
            if start <= (here.positions.lineno, here.positions.col_offset) <= end:
                names.add(step.argval)
    return names & set(frame.f_code.co_cellvars)
