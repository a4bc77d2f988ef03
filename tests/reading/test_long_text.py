"""The shortcut for long files gives what the general reader gives, errors included."""

import pytest
from reading_support import contents

import conjugant as cj
from conjugant.io.reading import ReadOptions, text

BODY = "".join(f"{k % 7}.1,{'ab'[k % 2]},{k * k % 97}.25,n\n" for k in range(450))
REGULAR = [
    "",
    "\n\n",
    "1.10,a,2,n\n",
    "1,NA,2,\n",
    '1,"a,b",,\n',
    "0.1000000000000000055511,a,inf,n",
]
IRREGULAR = [
    "1,a,2\n",
    "1,a,2,n,n\n",
    "\n1,a,2,n\n",
    " , , , \n",
    "ten,a,2,n\n",
    "NA,a,2,n\n",
    '"1,234",a,2,n\n',
    '1,a,2,"n\n3,b,4,n"\n',
    '1,a,2,"n\n',
    "1,\udce9,2,n\n",
]


def outcome(path, formula):
    try:
        data = cj.read(path, formula, drop_missing=True)
    except cj.InputError as error:
        return str(error).replace("'inf'", "inf")
    return contents(data), list(data.row_numbers)


@pytest.mark.parametrize("end", REGULAR + IRREGULAR)
@pytest.mark.parametrize(("top", "newline"), [("", "\n"), ("\ufeffA title\n\n", "\r\n")])
def test_the_shortcut_changes_no_result(tmp_path, monkeypatch, top, newline, end):
    content = f"{top}x,g,y,note\n{BODY}{end}".replace("\n", newline)
    (path := tmp_path / "data[1].csv").write_bytes(content.encode(errors="surrogateescape"))
    formulas = ("y ~ x + g", "y ~ C(x)")
    expected = [outcome(path, formula) for formula in formulas]
    monkeypatch.setattr(text, "_LONG", 4096)
    assert (text.read_long_text(path, {"x"}, ReadOptions()) is not None) == (end in REGULAR)
    assert [outcome(path, formula) for formula in formulas] == expected
