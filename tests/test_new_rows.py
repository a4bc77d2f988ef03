"""Rows given after a fit are matched to the fitted ones, or refused. They are never misread."""

import io

import numpy as np
import pandas as pd
import pytest

import conjugant as cj

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(1, 2, size=(12, 3)), columns=["a", "b", "y"])


def test_a_frames_columns_are_matched_by_name():
    fit = cj.fit(cj.Reference(), cj.Data(FRAME[["a", "b"]], FRAME["y"]))
    assert fit.names == ("a", "b")
    expected = FRAME[["a", "b"]].to_numpy() @ fit.mean
    np.testing.assert_allclose(fit.predict(FRAME[["b", "y", "a"]]).mean(), expected)
    with pytest.raises(cj.InputError, match="no column 'b'"):
        fit.predict(FRAME[["a", "y"]])
    with pytest.raises(cj.InputError, match="The fit has the columns"):
        fit.update(cj.Data(FRAME[["b", "a"]], FRAME["y"]))


@pytest.mark.parametrize(
    ("formula", "inputs"), [("y ~ 0 + log(a)", ["a"]), ("y ~ 0 + a + a:b", ["a", "b"])]
)
def test_an_array_that_could_be_inputs_or_design_rows_is_refused(formula, inputs):
    fit = cj.fit(cj.Reference(), cj.read(FRAME, formula))
    with pytest.raises(cj.InputError, match="or ready design rows"):
        fit.predict(FRAME[inputs].to_numpy())


def test_a_missing_value_in_a_file_of_one_column_is_no_empty_row(tmp_path):
    pd.DataFrame({"a": [5, np.nan, 10]}).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(cj.InputError, match="missing in row 3"):
        cj.fit(cj.Reference(), cj.read(FRAME, "y ~ a")).predict(tmp_path / "new.csv")


def test_a_dot_that_would_stand_for_nothing_is_refused(tmp_path):
    FRAME[["y"]].set_axis(pd.date_range("2020", periods=12)).to_csv(tmp_path / "dated.csv")
    with pytest.raises(cj.InputError, match="stands for no column"):
        cj.read(tmp_path / "dated.csv", "y ~ .")


@pytest.mark.parametrize("variant", [cj.Reference(), cj.Hierarchical(), cj.GaussianProcess()])
@pytest.mark.parametrize("updated", [False, True])
def test_only_fitted_rows_can_be_left_out_or_exported(variant, updated):
    data = cj.read(FRAME, "y ~ a + b")
    fit = cj.fit(variant, data.take(slice(8)) if updated else data)
    fit = fit.update(data.take(slice(8, None))) if updated else fit
    backwards = data.take(slice(None, None, -1))
    np.testing.assert_allclose(fit.loo(backwards), fit.loo(data)[::-1])
    other = cj.Data(data.design, backwards.targets)
    for use in (fit.loo, lambda rows: cj.to_datatree(fit, rows, draws=5)):
        with pytest.raises(cj.InputError, match="not rows that were fitted"):
            use(other)


def test_a_multi_output_fit_of_one_target_exports():
    data = cj.read(FRAME, "y ~ a")
    tree = cj.to_datatree(cj.fit(cj.MultiOutput(), data), data, draws=5)
    assert tree["observed_data"]["t"].shape == tree["posterior_predictive"]["t"].shape[2:]


def test_a_shape_that_would_ruin_the_evidence_is_refused():
    with pytest.raises(cj.InputError, match="lost to rounding"):
        cj.NormalGamma(shape=1e14)


def test_rows_keep_the_numbers_of_their_source(tmp_path):
    (path := tmp_path / "data.csv").write_text("A title\nx,y\n1,2\n,3\n\n4,1\n5,9\n")
    data = cj.read(path, "y ~ x", drop_missing=True)
    assert list(data.row_numbers) == [3, 6, 7]
    assert list(data.take([2, 0]).with_targets([0, 1]).row_numbers) == [7, 3]
    frame = pd.DataFrame({"x": [1, None, 2], "y": [3, 5, 4]}, index=[10, 20, 30])
    assert list(cj.read(frame, "y ~ x", drop_missing=True).row_numbers) == [10, 30]
    frame.index = list("abc")
    assert list(cj.read(frame, "y ~ x", drop_missing=True).row_numbers) == [1, 3]
    plain = cj.Data(np.eye(4), np.ones(4))
    assert plain.take(slice(1, None)).row_numbers == range(2, 5)
    assert list(plain.take(np.array([False, True, False, True])).row_numbers) == [2, 4]


def design_of(training, new):
    data = cj.read(io.StringIO(training), "y ~ x")
    return data.coding.design(io.StringIO(new))[:, 1].tolist()


def test_new_rows_keep_the_training_decimal_mark():
    commas, points = "x;y\n1.200,5;1\n2.400,5;3\n", "x,y\n1.5,1\n2.25,3\n"
    assert design_of(commas, "x\n2.500\n") == [2500]
    assert design_of(commas, "x\n2,500\n3,5\n") == [2.5, 3.5]
    assert design_of(points, "x;z\n2.500;1\n") == [2.5]
    assert design_of(points, "x;z\n2,5;1\n") == [2.5]
    for contradicting in ("x\n2.500\n3.5\n", "x,z\n2.500,3.5\n"):
        with pytest.raises(cj.InputError, match="ambiguous"):
            design_of(commas, contradicting)


def test_new_rows_keep_the_training_date_order_and_sign():
    dates, dollars = "x,y\n13/01/1970,1\n20/02/1970,2\n", "x,y\n$5,1\n$7,2\n"
    assert design_of(dates, "x\n02/01/1970\n") == design_of(dates, "x\n1970-01-02\n") == [1]
    assert design_of(dollars, "x\n$6\n") == design_of(dollars, "x\n6\n") == [6]
    for training, new in ((dates, "03/25/1970"), (dollars, "€6"), ("x,y\n0.1,1\n0.2,2\n", "6%")):
        with pytest.raises(cj.InputError, match="is not a"):
            design_of(training, f"x\n{new}\n")
