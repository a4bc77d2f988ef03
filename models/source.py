"""A variant's model as code to take away, with the helpers that it calls."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def source_of(*functions: Callable[..., Any]) -> str:
    """A module that runs as it is: these functions, and the helpers that they call."""
    pieces: list[str] = []
    imports = set()
    pending, seen = list(functions), set(functions)
    defaults = [value for function in functions for value in function.__defaults__ or ()]
    while pending:
        current = pending.pop(0)
        text = inspect.getsource(current)
        # A default argument must be defined before the function that takes it.
        pieces.insert(0 if current in defaults else len(pieces), text)
        scope = vars(inspect.getmodule(current))
        code = re.sub(r'""".*?"""|#[^\n]*|"[^"\n]*"', "", text, flags=re.DOTALL)
        for name in dict.fromkeys(re.findall(r"(?<![\w.])[A-Za-z_]\w*", code)):
            if (value := scope.get(name)) is None:
                continue
            # Asked for an attribute that it lacks, PyMC imports its plots.
            home = "" if inspect.ismodule(value) else getattr(value, "__module__", "")
            if inspect.ismodule(value):
                imports.add(f"import {value.__name__} as {name}")
            elif not home.startswith("conjugant.models.variants") or not callable(value):
                imports.add(f"from {home} import {name}")
            elif value not in seen:
                seen.add(value)
                pending.append(value)
    header = "\n".join(
        sorted(imports, key=lambda line: ("conjugant" in line, line[0] == "f", line))
    )
    return "\n\n".join([header + "\n", *pieces])
