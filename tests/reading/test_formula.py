import math
import pickle
import subprocess
import sys
from math import log  # noqa: F401  It must not displace the formula's own log.
from unittest.mock import Mock, patch

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_support import contents, read, refusal

import conjugant as cj
from conjugant import bases
from conjugant.core import limits

X = np.array([0.5, 1.0, 2.5, 3.0, 4.5, 7.0])
FRAME = pd.DataFrame({"x": X, "z": X[::-1] ** 2, "g": list("abcabc"), "y": np.sin(X) + 2})
CONTRASTS = [
    "z",
    "C(g, Poly)",
    "C(h, Treatment('v'))",
    "C(g, levels=['c', 'd', 'a', 'b'])",
    "C(g, {'u': [1, 2, 4]})",
    "C(x > 2)",
    "hashed(g, levels=4)",
]
FACTORS = ["x", "g", "h", "C(g, Sum)", "poly(z, 2)", "bs(x, df=4, include_intercept=True)"]


@pytest.mark.parametrize(
    "formula", ["y ~ x * g", "y ~ 0 + g + x:z", "np.log(y) ~ center(x) + I(z**2)", "y ~ C(g, Sum)"]
)
def test_designs_have_the_columns_that_statsmodels_makes(formula):
    data, model = cj.read(FRAME, formula), smf.ols(formula, FRAME)
    np.testing.assert_allclose(sorted(data.design.T.tolist()), sorted(model.exog.T.tolist()))
    np.testing.assert_allclose(data.targets, model.endog)


@pytest.mark.parametrize(
    "terms", ["g * h", "0 + g:h:x", "x + z:g", "C(g, Helmert):h + poly(x, 2):g", "I(x > 2):h"]
)
def test_columns_and_labels_are_formulaics_own(terms):
    frame = FRAME.assign(h=list("uuuvvv"))
    plain = formulaic.Formula(terms, _ordering="none").get_model_matrix(frame)
    data = cj.read(frame, f"y ~ {terms}")
    assert data.names == tuple(plain.columns)
    np.testing.assert_allclose(data.design, plain.to_numpy(float), rtol=1e-15)
    np.testing.assert_allclose(data.coding.design(frame[4:]), data.design[4:], rtol=1e-14)


def test_names_come_in_the_order_written():
    data = cj.read(FRAME, "z + log(y) ~ x:z + g + x")
    assert data.names == ("Intercept", "x:z", "g[T.b]", "g[T.c]", "x")
    assert data.target_names == ("z", "log(y)")
    assert cj.read(FRAME, "log(y) ~ . - g").names == ("Intercept", "x", "z")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("polynomial(x, 3)", bases.Polynomial(3)(X)),
        ("gaussian(x, 4, width=0.7)", bases.Gaussian(4, width=0.7)(X)),
        ("sigmoid(x, centres=[1, 2])", bases.Sigmoid(centres=[1, 2], width=1)(X)),
        ("tanh(log(x), 3)", bases.Tanh(3)(np.log(X))),
        ("tanh(x)", np.tanh(X)),
        ("sigmoid(x)", 1 / (1 + np.exp(-X))),
        ("exp10(x)", 10**X),
        ("scale(x)", (X - X.mean()) / X.std(ddof=1)),
        ("own(x)", np.column_stack([X, 2 * X])),
        ("bumps(x)", bases.Gaussian(3)(X)),
        ("I(x * scale * math.pi)", X * 3 * math.pi),
    ],
)
def test_terms_keep_their_training_state(term, expected):
    own, bumps = (lambda x: x[:, None] * [1, 2]), bases.Gaussian(3)  # noqa: F841
    scale = 3  # noqa: F841
    data = cj.read(FRAME, f"y ~ {term}")
    np.testing.assert_allclose(data.design[:, 1:], expected.reshape(6, -1), rtol=1e-14)
    np.testing.assert_allclose(data.coding.design(X[1:3]), data.design[1:3], rtol=1e-14)
    assert (data.predictor[0], data.predictor[1].tolist()) == ("x", X.tolist())


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x + z", "y ~ g", "y ~ C(x)", "y ~ lag(x, 0):g"])
def test_no_predictor_unless_the_design_is_a_curve(formula):
    assert cj.read(FRAME, formula).predictor is None


def test_texts_that_a_formula_computes_are_categories():
    data = cj.read(FRAME, "y ~ np.where(x > 2, '2', '1')")
    assert data.design[:, 1].tolist() == (X > 2).tolist()
    assert data.coding.design([9.0]).tolist() == [[1, 1]]


def test_context_replaces_the_callers_names():
    assert cj.read(FRAME, "y ~ f(x)", context={"f": np.square}).design[0, 1] == 0.25
    assert "'math'" in refusal(FRAME, "y ~ I(x * math.pi)", context={})


def test_an_array_of_the_callers_is_not_a_column():
    assert "no column 'X'" in refusal(FRAME[["z", "y"]], "y ~ log(X)", context={"X": X})


@pytest.mark.parametrize(
    "name",
    ["body mass", "größe (µm)", "class", "log", "1", ".", "=1+1", "<b>$x$</b>", "it's", "a~b"],
)
def test_any_name_works_in_backticks_and_under_a_dot(name):
    frame = {name: X, "y": X}
    assert cj.read(frame, "y ~ .").names == cj.read(frame, f"y ~ `{name}`").names
    assert cj.read(frame, "y ~ .").names[1] == name
    data = cj.read(frame, f"y ~ center(log(`{name}`))")
    np.testing.assert_allclose(data.coding.design({name: X[:1]}), data.design[:1])


def test_dotted_names_need_no_backticks():
    data = cj.read({"Sepal.Length": X, "y": X}, "y ~ Sepal.Length + log(Sepal.Length)")
    assert data.names[1:] == ("Sepal.Length", "log(Sepal.Length)")


def test_names_and_cells_that_look_like_code_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "open('ran', 'w').close()"
    frame = pd.DataFrame({code: X, f"`+{{{code}}}+`": -X, "g": [code, "{x}"] * 3, "y": X})
    data = read(frame.to_csv(index=False), "y ~ .")
    assert data.names == ("Intercept", *frame.columns[:2], "g[T.{x}]")
    np.testing.assert_array_equal(data.coding.design(frame), data.design)
    assert not list(tmp_path.iterdir())


def test_an_exact_name_wins_over_another_case():
    frame = {"ab": X, "AB": -X, "y": X}
    assert cj.read(frame, "y ~ AB").design[0, 1] == -0.5
    assert "could be" in refusal(frame, "y ~ Ab")
    assert "could be" in refusal(FRAME, "y ~ I(x - Z)", context={"Z": 1})


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ xx", "did you mean 'x'"),
        ("y ~ log(zz)", "did you mean 'z'"),
        ("y ~ lgo(x)", "'lgo'"),
        ("x + z", "needs a target"),
        ("y ~", "needs a target"),
        ("y ~ (x", "not valid"),
        ("y ~ log(x +)", "not valid"),
        ("y ~ x | z", "in brackets of its own"),
        ("y ~ 0", "without a column"),
        ("y ~ x + x^2", "I(x**2)"),
        ("y ~ 0 + 2:g", "I(2 * x)"),
        ("y ~ I(x^2)", "**"),
        ("y - z ~ x", "I(y / n)"),
        ("g ~ x", "not a number"),
        ("C(z) ~ x", "not a category"),
        ("y ~ log(x - 1)", "'log(x - 1)' is nan in row at index 0"),
        ("y ~ log(g)", "log(g)"),
        ("y ~ np.mean(x)", "for each row"),
        ("y ~ gaussian(x)", "count or centres"),
        ("y ~ C(x > 0)", "only the category"),
        ("y ~ C(g, levels=['a', 'b'])", "unseen category 'c'"),
    ],
)
def test_bad_formulas_get_one_clear_sentence(formula, words):
    assert words in refusal(FRAME, formula)


def test_new_rows_come_in_every_form(tmp_path):
    data = cj.read(FRAME, "y ~ gaussian(x, 3)", decimal=",")
    (path := tmp_path / "new.csv").write_text("other;X\n;2,500\n")
    forms = (path, str(path), FRAME[2:3], FRAME.x[2:3], {"x": 2.5}, 2.5, [2.5], [[2.5]])
    for new_rows in (*forms, data.design[2:3]):
        np.testing.assert_allclose(data.coding.design(new_rows), data.design[2:3], rtol=1e-14)


def test_new_rows_use_the_training_categories():
    data = read("g,code,y\nb,4,1\nc,6,2\n7,8,3\n", "y ~ C(g) + C(code)")
    assert data.coding.design({"g": "c", "code": 8.0}).tolist() == [[1, 0, 1, 0, 1]]
    assert data.coding.design({"g": [7], "code": ["4"]}).tolist() == [[1, 0, 0, 0, 0]]
    assert read("x,y\n4,1\n6,2\n", "y ~ C(x)").coding.design([6.0]).tolist() == [[1, 1]]
    assert cj.read(FRAME, "y ~ g").coding.design(["c"]).tolist() == [[1, 0, 1]]


@pytest.mark.parametrize(
    ("formula", "new_rows", "words"),
    [
        ("y ~ g", {"g": ["a", "d"]}, "unseen category 'd' in row at index 1"),
        ("y ~ g", {"g": [np.nan]}, "missing"),
        ("y ~ C(x)", [0.6], "unseen category 0.6"),
        ("y ~ x + z", {"x": [1]}, "no column 'z'"),
        ("y ~ x", {"x": ["a"]}, "not a number"),
        ("y ~ x", {"x": pd.to_datetime(["2020-01-01"])}, "not a number"),
        ("y ~ x", {"x": [1, None]}, "missing"),
        ("y ~ log(x)", [-1], "x = -1"),
        ("y ~ I(x - x.mean())", [1, 2], "depends on other rows"),
    ],
)
def test_new_rows_that_cannot_be_coded_are_refused(formula, new_rows, words):
    coding = cj.read(FRAME, formula, drop_missing=True).coding
    with pytest.raises(cj.InputError, match=words):
        coding.design(new_rows)


def test_like_codes_more_rows_as_the_first_were():
    formula = "y ~ gaussian(x, 2) + g"
    first = cj.read(FRAME[:3], formula)
    more = cj.read(FRAME[3:], like=first)
    np.testing.assert_array_equal(more.design, first.coding.design(FRAME[3:]))
    assert more.coding == first.coding != cj.read(FRAME[3:], formula).coding
    assert (
        cj.read(FRAME[:3], "y ~ log(x) + g").coding == cj.read(FRAME[3:], "y ~ log(x) + g").coding
    )
    other_baseline = FRAME.replace({"g": {"a": "A"}})
    assert cj.read(FRAME, "y ~ g").coding != cj.read(other_baseline, "y ~ g").coding


def test_data_can_be_pickled():
    data = cj.read(FRAME, "y ~ gaussian(np.log(x), 3) + C(g, Sum) + bs(z, df=3)")
    copy = pickle.loads(pickle.dumps(data))
    assert contents(copy) == contents(data)
    np.testing.assert_allclose(copy.coding.design(FRAME[:2]), data.design[:2], rtol=1e-14)


@given(
    st.lists(
        st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3, unique=True),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["0", "1"]),
)
@settings(max_examples=30, deadline=None, derandomize=True)
def test_the_limit_on_weights_counts_exactly_the_columns_that_are_made(terms, intercept):
    frame = FRAME.assign(h=list("uuuvvv"))
    formula = " + ".join([f"y ~ {intercept}", *map(":".join, terms)])
    width = cj.read(frame, formula).weights
    with patch.object(limits, "WEIGHTS", Mock()) as limit:
        cj.read(frame, formula)
    assert limit.enforce.call_args.args[0] == width


@given(
    st.lists(
        st.lists(st.sampled_from([*FACTORS, *CONTRASTS]), min_size=1, max_size=3, unique=True),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["0", "1"]),
)
@settings(max_examples=60, deadline=None, derandomize=True)
def test_any_formula_gives_formulaics_own_matrix(terms, intercept):
    frame = FRAME.assign(h=list("uuuvvv"))
    right = " + ".join([intercept, *map(":".join, terms)])
    plain = formulaic.Formula(right, _ordering="none").get_model_matrix(frame)
    data = cj.read(frame, f"y ~ {right}")
    assert data.names == tuple(plain.columns)
    np.testing.assert_allclose(data.design, plain.to_numpy(float), rtol=1e-14)
    np.testing.assert_allclose(data.coding.design(frame[4:]), data.design[4:], atol=1e-12)


def test_a_design_written_in_blocks_is_whole():
    rng = np.random.default_rng(0)
    x, g = rng.uniform(1, 2, 300_000), rng.choice(["a", "b"], 300_000)
    data = cj.read({"x": x, "g": g, "y": x}, "y ~ log(x) * g")
    expected = np.c_[np.ones(len(x)), np.log(x), g == "b", np.log(x) * (g == "b")]
    np.testing.assert_array_equal(data.design, expected)
    x[-1] = 0
    assert "-inf in row at index 299999" in refusal({"x": x, "g": g, "y": x}, "y ~ log(x) * g")


def test_reading_inside_a_comprehension_does_not_crash():
    code = (
        "import conjugant as cj\n"
        "[cj.read({'x': [1, 2], 'y': [3, 5]}, 'y ~ I(n * x)') for k in 'a' for n in [2]]\n"
        "[lambda: k for k in 'a']"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("indent", ["if True:\n  ", "def f():\n  "])
def test_a_loop_variable_with_a_closures_name_is_read_or_refused(indent):
    read = "cj.read({'x': [1, 2], 'y': [3, 5]}, 'y ~ 0 + I(k * x)').design[0, 0]"
    body = f"""k = 5
  assert {read} == 5
  assert [({read}, lambda: k)[0] for k in [3]] == [3]
  try:
    assert [{read} for k in [2]] == [2]
  except cj.InputError as error:
    assert "k" in str(error)
"""
    code = f"import conjugant as cj\nf = int\n{indent}{body}f()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_products_of_integers_do_not_overflow():
    data = cj.read(FRAME, "y ~ 0 + f(x):f(z)", context={"f": lambda v: (v * 1e12).astype(int)})
    np.testing.assert_allclose(data.design[:, 0], FRAME.x * FRAME.z * 1e24)
