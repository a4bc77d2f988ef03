"""Small files for the reader's tests."""

import io

import pytest

import conjugant as cj


def read(text, formula="y ~ x", **options):
    """Read a file's contents, given as text or bytes."""
    content = text.encode() if isinstance(text, str) else text
    return cj.read(io.BytesIO(content), formula, **{"context": {}, **options})


def column(*cells, separator=","):
    """A file whose column x has these cells."""
    return f"x{separator}y\n" + "".join(f'"{c}"{separator}{n}\n' for n, c in enumerate(cells))


def refusal(source, formula="y ~ x", **options):
    with pytest.raises(cj.InputError) as caught:
        (read if isinstance(source, str | bytes) else cj.read)(source, formula, **options)
    return str(caught.value)


def contents(data):
    return data.names, data.design.tolist(), data.targets.tolist()
