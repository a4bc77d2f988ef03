"""Self-contained HTML: templates, typeset formulas and embedded figures. Nothing is fetched."""

from __future__ import annotations

import base64
import io
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from conjugant import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}


@cache
def environment() -> Environment:
    """Templates from `reports/templates`. Every value is escaped unless it is `Markup`."""
    templates = Environment(
        loader=PackageLoader("conjugant.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters["math"] = math
    templates.filters["prose"] = prose
    templates.globals["version"] = __version__
    return templates


def render(template: str, /, **values: Any) -> str:
    return environment().get_template(template).render(**values)


def prose(text: str) -> Markup:
    """Escaped text in which a number such as 3e-10 cannot break at its hyphen."""
    return Markup(re.sub(r"-?\b\d[\d.]*e-\d+", r'<span class="whole">\g<0></span>', escape(text)))


@cache
def math(latex: str, block: bool = False) -> Markup:
    """LaTeX as MathML, which browsers typeset by themselves.

    The result is trusted as markup, so users' text must never be part of `latex`.
    """
    from latex2mathml.converter import convert

    mathml = convert(latex, display="block" if block else "inline")
    mathml = mathml.replace("<mi>&#x0007E;</mi>", "<mo>&#x0223C;</mo>")  # \sim is a relation.
    return Markup(mathml.replace(' xmlns="http://www.w3.org/1998/Math/MathML"', ""))


def figure_bytes(figure: Figure, kind: str = "svg", **options: Any) -> bytes:
    """The figure as "svg" or "png", the same bytes each time. `options` go to `savefig`."""
    import matplotlib

    buffer = io.BytesIO()
    metadata = {"Date": None, "Creator": None, "Format": None, "Type": None}
    # Text is left to the browser: faster, smaller, and right in scripts that Matplotlib lacks.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "conjugant"}):
        figure.savefig(buffer, format=kind, metadata=metadata if kind == "svg" else None, **options)
    return buffer.getvalue()


def data_uri(content: bytes, kind: str = "svg") -> str:
    """A picture as the `src` of an `img`."""
    return f"data:{_MEDIA_TYPES[kind]};base64,{base64.b64encode(content).decode()}"


def embed(figure: Figure, alt: str) -> Markup:
    """The figure as an `img` that carries its own picture."""
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return Markup('<img src="{}" alt="{}" width="{}" height="{}">').format(
        data_uri(figure_bytes(figure)), alt, width, height
    )
