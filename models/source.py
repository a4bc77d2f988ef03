"""A literal model as code to take away, with the helpers that it calls."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def source_of(literal: Callable[..., Any]) -> str:
    """A module that runs as it is: `literal(fit.model_settings, data)` builds the model."""
    pieces, imports = [], set()
    pending, seen = [literal], {literal}
    while pending:
        current = pending.pop(0)
        pieces.append(inspect.getsource(current))
        scope = vars(inspect.getmodule(current))
        code = re.sub(r'""".*?"""|#[^\n]*|"[^"\n]*"', "", pieces[-1], flags=re.DOTALL)
        for name in dict.fromkeys(re.findall(r"(?<![\w.])[A-Za-z_]\w*", code)):
            if (value := scope.get(name)) is None:
                continue
            home = getattr(value, "__module__", "")
            if inspect.ismodule(value):
                imports.add(f"import {value.__name__} as {name}")
            elif not home.startswith("conjugant.models") or ".fast." in home:
                imports.add(f"from {home} import {name}")
            elif value not in seen:
                seen.add(value)
                pending.append(value)
    header = "\n".join(
        sorted(imports, key=lambda line: ("conjugant" in line, line[0] == "f", line))
    )
    return "\n\n".join([header + "\n", *pieces])
