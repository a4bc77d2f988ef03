"""The functions that a formula may call: formulaic's, NumPy's commonest, the bases, and yours."""

import inspect
import re
import unicodedata
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform

from conjugant import bases
from conjugant.io.namespaces import variables_of


def _stateful(make: Callable[..., bases.Basis], alone: Callable[[Any], Any] | None = None) -> Any:
    """A basis that keeps its training centres and widths. `alone` is f(x) without settings."""

    def transform(x: Any, *settings: Any, _state: dict[str, Any], **keywords: Any) -> Any:
        if alone and not settings and not keywords:
            return alone(x)
        if "basis" not in _state:
            _state["basis"] = make(*settings, **keywords).fitted(x)
        return _numbered(_state["basis"](x))

    return stateful_transform(transform)


def _numbered(values: Any) -> Any:
    """The columns of a matrix, labelled from 1."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return dict(enumerate(values.T, start=1))
    return values


def _sigmoid(x: Any) -> Any:
    return bases.Sigmoid(centres=0.0, width=1.0)(x)[:, 0]


_ELEMENTWISE = ("sqrt", "log1p", "expm1", "sin", "cos", "tan", "floor", "minimum", "maximum", "pi")

FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **{name: getattr(np, name) for name in _ELEMENTWISE},
    "exp10": lambda x: 10.0**x,  # formulaic's own computes x**10.
    "polynomial": _stateful(bases.Polynomial),
    "gaussian": _stateful(bases.Gaussian),
    "sigmoid": _stateful(bases.Sigmoid, _sigmoid),
    "tanh": _stateful(bases.Tanh, np.tanh),
}


def adapted(function: Any) -> Any:
    """A user's callable as a formula calls it: on NumPy arrays, and with state if it is a basis."""
    if isinstance(function, bases.Basis):
        return _stateful(lambda: function)
    if getattr(function, "__is_stateful_transform__", False):
        return function

    def call(*arguments: Any, **keywords: Any) -> Any:
        arrays = (a.to_numpy(copy=True) if isinstance(a, pd.Series) else a for a in arguments)
        return _numbered(function(*arrays, **keywords))

    return call


def visible_from(frame: FrameType, formula: str) -> Mapping[str, Any]:
    """The caller's names that a formula uses. Only a function or basis displaces a built-in one.

    So `from math import log` breaks no formula, while your own `def gaussian` is the one called.
    """
    scope = variables_of(frame)
    code = re.findall(r"[\w.]*\s*[({].*", unicodedata.normalize("NFKC", formula), re.DOTALL)
    words = re.findall(r"\w+", "".join(code))
    return {
        name: value
        for name, value in ((word, scope[word]) for word in words if word in scope)
        if name not in FUNCTIONS
        or not callable(value)
        or inspect.isfunction(value)
        or isinstance(value, bases.Basis)
    }
