import bz2
import gzip
import io
import lzma
import subprocess
import sys
import unicodedata
from functools import partial

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from reading_support import contents, read, refusal

import conjugant as cj
from conjugant.core.data import Origin

CLEAN = "größe,región,y\n1.5,Nord,3.25\n2.125,Süd,-4\n40,Nord,5.5\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMULA = "y ~ größe + región"
EXPECTED = (
    ("Intercept", "größe", "región[T.Süd]"),
    [[1, 1.5, 0], [1, 2.125, 1], [1, 40, 0]],
    [3.25, -4, 5.5],
)
UNICODE = ["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-32"]
HEADER, *BODY = CLEAN.splitlines()

compress = partial(gzip.compress, mtime=0)  # Test names hold the bytes, and must not vary.


def indexed(header, cell):
    return "\n".join([header + HEADER, *(f"{cell.format(n)},{r}" for n, r in enumerate(BODY))])


SAME = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces": "\n".join("".join(f"{c:>8}" for c in row.split(",")) for row in [HEADER, *BODY]),
    "spaces and decimal commas": "A title\n" + EUROPEAN.replace(";", "  "),
    "spaces and a pandas index": indexed("", "{}").replace(",", "  "),
    "spaces and r row names": indexed("", '"{}"').replace(",", " "),
    "gzip": compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark before a quote": CLEAN.replace("größe", '"größe"').encode("utf-8-sig"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Sizes, by región\n\n" + CLEAN,
    "title over semicolons": "Sizes, 2020\n\n" + EUROPEAN,
    "padded title that is a column's name": "Y,,\n" + CLEAN,
    "comments": "# exported today\n# by hand\n" + CLEAN,
    "pandas index": indexed(",", "{}"),
    "pandas index saved twice": indexed("Unnamed: 0,", "{}"),
    "r row names": indexed("", '"{}"'),
    "header case and spaces": CLEAN.replace(HEADER, " GRÖSSE , Región,Y "),
    "spaces in cells": CLEAN.replace(",", " , "),
    "a label padded with nul": CLEAN.replace("Nord", "Nord\0", 1),
    "space before a quote": CLEAN.replace(",Nord", ', "Nord"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": "\n".join([HEADER, *(row + "," for row in BODY)]),
}


@pytest.mark.parametrize("form", SAME)
def test_awkward_files_give_the_clean_result(form):
    assert contents(read(SAME[form], FORMULA)) == EXPECTED
    assert read(SAME[form], "y ~ .").design.tolist() == EXPECTED[1]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "word", ["año", "µm", "°C", "€", "Ålesund", "£", "São Paulo – ½", "Tête à tête"]
)
def test_short_files_are_decoded_right(word, encoding):
    assert read(f"{word},y\n1,2\n3,4\n".encode(encoding), "y ~ .").names[1] == word


@given(st.text(st.characters(categories=["L", "S", "N"]), max_size=6), st.sampled_from(UNICODE))
@example("\u00a0\u2212", "utf-8")
def test_unicode_is_never_taken_for_anything_else(word, encoding):
    name = unicodedata.normalize("NFC", f"x{word}x")
    assert read(f"{name},y\n1,2\n".encode(encoding), "y ~ .", separator=",").names[1] == name


FOREIGN = {
    "cp1250": ["Łódź Kraków", "Plzeň Třebíč", "Győr Pécs", "Iaşi Braşov", "mężczyzna kobieta"],
    "cp1251": ["Москва Казань", "да нет", "М Ж", "СЕВЕР ЮГ", "Київ Львів"],  # noqa: RUF001
    "cp1253": ["Αθήνα Πάτρα"],
    "cp1254": ["İzmir Muğla"],
    "cp1255": ["חיפה אילת"],
    "cp1257": ["Rīga Klaipėda"],
    "cp932": ["東京 大阪"],
    "iso8859-2": ["Łódź Świdnica"],
    "koi8-r": ["Москва Казань"],
    "mac-roman": ["Zürich Köln"],
}


@pytest.mark.parametrize(("encoding", "labels"), [(e, x) for e in FOREIGN for x in FOREIGN[e]])
@pytest.mark.parametrize("above", [0, 2000])
def test_labels_in_another_code_page_are_not_garbled(encoding, labels, above):
    first, second = labels.split()
    rows = "A,with an English note,0\n" * above + f"{first},the first,2\n{second},and another,5\n"
    content = f"g,note,y\n{rows}".encode(encoding)
    assert "--encoding" in refusal(content, "y ~ g")
    assert f"g[T.{max(first, second)}]" in read(content, "y ~ g", encoding=encoding).names


@pytest.mark.parametrize(
    "labels",
    [
        "Besançon Orléans Nîmes Sète",
        "Málaga Córdoba Logroño Cádiz",
        "Göteborg Malmö Umeå Västerås",
        "København Århus Næstved Køge",
        "Brasília Maceió Goiânia Maranhão",
    ],
)
def test_western_labels_need_no_option(labels):
    text = "g,y\n" + "".join(f"{label},1\n" for label in labels.split())
    assert read(text.encode("cp1252"), "y ~ g").names == read(text, "y ~ g").names


def test_one_late_windows_1252_letter_is_seen():
    text = "g,y\n" + "a,1\n" * 30_000 + "été,2\n"
    assert read(text.encode("cp1252"), "y ~ g").names[1] == "g[T.été]"


def test_options_settle_what_detection_does_not():
    assert read("вес,y\n1,2\n".encode("cp1251"), "y ~ вес", encoding="cp1251").design[0, 1] == 1
    assert read("x,y\n1,2\n".encode("utf-16-le"), encoding="utf-16-le").targets == [2]
    assert read("x,y\n1,2\n".encode("utf-8-sig"), encoding="utf-8-sig").targets == [2]
    assert read("é,y\n1,2\n".encode("latin1"), "y ~ é", encoding="Latin-1").targets == [2]
    assert read("x y\n1 2\n", separator=" ").targets == [2]
    assert read("x,y\nx,y\n1,2\n", header_row=2).targets == [2]
    assert "--separator" in refusal("x:y\n1:2\n")


def test_paths_and_standard_input(tmp_path, monkeypatch):
    path = tmp_path / "no extension"
    path.write_bytes(CLEAN.encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode("cp1252"))))
    for source in (path, str(path), "-", io.StringIO(CLEAN)):
        assert contents(cj.read(source, FORMULA)) == EXPECTED
    assert cj.read(path, FORMULA).origin == Origin(str(path), FORMULA, 0)
    assert "No such file" in refusal(tmp_path / "absent.csv")
    assert "directory" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ('x,y\n"",1\n,2\n', "missing in every row"),
        ("x;y\n;1,5\n;2\n", "missing in every row"),
        ("x,y", "no rows"),
        ("x,y, x\n1,2,3\n", "'x' is repeated"),
        ("title\n\nx,y\n1,2\n\n \n3,4,5\n", "Row 7 ('3,4,5') has 3 cells"),
        ("x,y\n1,2,5\n2,3,5\n", "Row 2"),
        ("x,y\n1,2\n3\n", "Row 3"),
        ('x,y,note\n1,2,ok\n3,4,"5 inch\n5,6,ok\n', "Row 3 opens a quote"),
        ('n,x,y\n"big,1,2\nb,2,3\n"c,3,4\nd,4,5\n', "Row 2 opens a quote that takes in"),
        ('x,y,n\n0,0,a\n1,2,"\n2,3,"\n4,5,d\n', "Row 3 opens a quote that takes in"),
        (",x,y\n0,1,2\n1,3,4\nid,x,y\n0,5,6\n", "'y' in row 4"),
        ("x,y,\n1,2,\n3,4,\n,,\nx,y,z\n5,6,7\n", "'y' in row 5"),
        ("title\n\nx,y\n1,2\n\n \n,\n3,oops\n", "'oops' in row 8"),
        (b"\x89PNG\r\n\x1a\n\x00\x81\x8d", "--encoding"),
        ("x y\n1 2\n3\n", "Row 3"),
        (compress(CLEAN.encode())[:-9], "Cannot read"),
        (b"$FL2@(#) IBM SPSS", "SPSS format"),
        (compress(b"X\n\0\0\0\3"), "R format"),
        ('[{"x": 1, "y": 2}]', "JSON format"),
        (b"<stata_dta><header>", "Stata file cannot be read"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_broken_files_are_refused_with_their_row(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    ("above", "below", "words"),
    [
        ("", "Total,7,10\n", "row 5 ('Total')"),
        ("", "Total sales,7,10\n", "row 5 ('Total sales')"),
        ("", "All,7,10\n", "row 5 ('All')"),
        ("", ",7,10\n", "row 5 (it has no label)"),
        ("", "Mean,2.33,3.33\nSD,1.53,1.53\n", "row 5 ('Mean')"),
        ("", "Total,7,10\nSource: a survey,,\n", "row 5 ('Total')"),
        ("", "Итого,7,10\n", "row 5 ('Итого')"),
        ("Total,7,10\n", "", "row 2 ('Total')"),
    ],
)
def test_a_row_that_sums_up_others_is_refused(above, below, words):
    text = f"id,x,y\n{above}a,1,2\nb,2,3\nc,4,5\n{below}"
    assert f"{words} sums up" in refusal(text, drop_missing=True)


@pytest.mark.parametrize(
    "rows",
    [
        "Good,2019,1\nPoor,2020,2\nFair,2021,4\nAverage,2022,9",
        "Average,1,1\nPoor,3,3\nFair,2,2\nAverage,2,2",
        "BP,1,2\nEni,2,3\nShell,4,5\nTotal,3,4",
        "a,1,2\nb,2,3\nc,4,5\n,7,9",
        ",0,0\n,1,2\n,2,4\n,3,6",
    ],
)
def test_a_row_that_only_looks_like_a_summary_is_kept(rows):
    assert read(f"id,x,y\n{rows}\n").rows == 4


def test_a_dot_does_not_pass_over_a_column_that_lost_its_name():
    assert "Column 2 has values but no name" in refusal("x,,y\n1,2,3\n", "y ~ .")


def test_a_quoted_line_break_in_the_last_cell_is_kept():
    assert read('x,y,note\n1,2,"a\nb"\n').rows == 1


@pytest.mark.parametrize("note", ["Flat 2,\n12 Main St", "dry, warm\n3 clouds", "a\n\nb,1"])
def test_a_note_of_several_lines_is_no_stray_quote(note):
    assert read(f'note,y\n"{note}",1\nok,2\n', "y ~ 1").rows == 2


@pytest.mark.parametrize("note", ["", '"a\n1,2,b"'])
def test_a_file_of_several_blocks_keeps_its_rows_and_their_numbers(note):
    count = 400_000
    text = "x;y;note\n" + "".join(f"{n},5;{n};{note}\n" for n in range(count))
    assert read(text).design[:, 1].tolist() == [n + 0.5 for n in range(count)]
    assert f"'1.5' in row {count + 3}" in refusal(text + ";;\n1.5;1;\n")


READ_AND_EXIT = """
import gc, io, os, sys
from conjugant.io.reading import ReadOptions, sources
gc.freeze()
sys.setswitchinterval(0.1)
for _ in range(150):
    if not os.fork():
        sources.open_table(io.BytesIO(b"x,y\\n1,2\\n"), (), ReadOptions())
        sys.exit()
    assert os.wait()[1] == 0
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_a_process_that_ends_right_after_reading_does_not_abort():
    subprocess.run([sys.executable, "-c", READ_AND_EXIT], check=True)


@pytest.mark.parametrize(
    "option", [{"decimal": ";"}, {"encoding": "zip"}, {"header_row": 0}, {"sep": ","}]
)
def test_bad_options_are_named(option):
    assert next(iter(option)) in refusal(CLEAN, FORMULA, **option)


@pytest.mark.parametrize("label", ["Genève", "España", "Tromsø", "naïve", "Nîmes", "Molière"])
def test_one_western_label_is_enough(label):
    source = io.BytesIO(f"g,y\n{label},1\nA,2\nA,4\n".encode("cp1252"))
    assert label in cj.read(source, "y ~ g").names[1]
