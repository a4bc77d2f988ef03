import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import conjugant as cj
from conjugant.core.draws import Draws
from conjugant.core.errors import InputError
from conjugant.io.draws import load_draws

RNG = np.random.default_rng(0)
W = RNG.normal(size=(2, 120, 3))
SIGMA = RNG.gamma(5, size=(2, 120))
SHAPES = {"w": (3,), "noise_precision": ()}
LABELS = {"w": ("Intercept", "a", "b")}


def labelled(values, labels, name="w"):
    return xr.Dataset({name: (("chain", "draw", "coef"), values)}, coords={"coef": labels})


def stan_file(path, rows, header="lp__,divergent__,beta.1,beta.2", settings=(), warmup=None):
    lines = ["# model = m", *(f"#     {line}" for line in settings), header]
    if warmup is not None:
        lines += [*warmup, "# Adaptation terminated", "# Step size = 0.9", "# 1, 1"]
    path.write_text("\n".join([*lines, *rows, "# ", "#  Elapsed Time: 1 seconds", ""]))
    return path


@pytest.mark.parametrize("power", ["sigma^-2", "sigma ** -2", "1/sigma^2"])
def test_text_joins_variables_and_raises_them_to_powers(power):
    theirs = {"alpha": W[..., 0], "beta": W[..., 1:], "sigma": SIGMA}
    draws = load_draws(theirs, SHAPES, ["w=alpha, beta", f"noise_precision={power}"])
    assert_array_equal(draws.values["w"], W)
    assert_allclose(draws.values["noise_precision"], 1 / SIGMA**2)
    assert draws.kind == "chains"


def test_names_take_lists_and_functions():
    theirs = {"a": W[0, :, 0], "b": W[0, :, 1], "c": W[0, :, 2], "s": SIGMA[0]}
    names = {"w": ["c", "a", "b"], "noise_precision": lambda v: np.exp(v["s"])}
    draws = load_draws(theirs, SHAPES, names, kind="independent")
    assert_array_equal(draws.values["w"], W[:1, :, [2, 0, 1]])
    assert_array_equal(draws.values["noise_precision"], np.exp(SIGMA[:1]))
    assert draws.kind == "independent"


@given(st.lists(st.integers(1, 3), max_size=2), st.integers(1, 3), st.booleans())
def test_arrays_may_leave_out_the_chain_axis(shape, chains, single):
    values = np.random.default_rng(1).normal(size=(chains, 7, *shape))
    draws = load_draws({"x": values[0] if single else values}, {"x": shape})
    assert_array_equal(draws.values["x"], values[:1] if single else values)


def test_netcdf_keeps_divergences_and_is_closed(tmp_path):
    diverging = SIGMA > 8
    tree = Draws({"w": W}, "nutpie", stats={"diverging": diverging}).to_datatree()
    tree.to_netcdf(tmp_path / "draws.nc")
    draws = load_draws(tmp_path / "draws.nc", {"w": (3,)})
    tree.to_netcdf(tmp_path / "draws.nc")
    assert_array_equal(draws.values["w"], W)
    assert (draws.sampler, draws.divergences) == ("nutpie", diverging.sum())


def test_dimensions_are_found_by_name():
    dataset = labelled(W, [0, 1, 2])
    for form in (
        dataset.transpose("coef", "draw", "chain"),
        dataset.stack(sample=["chain", "draw"]),
    ):
        assert_array_equal(load_draws(form, {"w": (3,)}).values["w"], W)


@given(st.permutations(range(3)))
def test_the_same_labels_in_another_order_are_reordered(order):
    theirs = labelled(W[..., order], [LABELS["w"][j] for j in order])
    assert_array_equal(load_draws(theirs, {"w": (3,)}, labels=LABELS).values["w"], W)


def test_a_transposed_square_matrix_is_turned_by_its_labels():
    values = RNG.normal(size=(2, 5, 2, 2))
    coords = {"out": ["u", "v"], "coef": ["a", "b"]}
    theirs = xr.Dataset({"w": (("chain", "draw", "out", "coef"), values)}, coords=coords)
    draws = load_draws(theirs, {"w": (2, 2)}, labels={"w": [["a", "b"], ["u", "v"]]})
    assert_array_equal(draws.values["w"], values.swapaxes(2, 3))


def test_labels_that_partly_match_out_of_place_are_refused_until_listed():
    theirs = labelled(W[..., [1, 2, 0]], ["a", "b", "const"], "beta")
    with pytest.raises(InputError, match="'a' where 'Intercept' belongs"):
        load_draws(theirs, {"w": (3,)}, "w=beta", labels=LABELS)
    draws = load_draws(theirs, {"w": (3,)}, "w=beta[const],beta[a],beta[b]", labels=LABELS)
    assert_array_equal(draws.values["w"], W)


def test_joined_parts_with_swapped_labels_are_refused():
    theirs = labelled(W[..., 1:], ["b", "a"], "beta").assign(alpha=(("chain", "draw"), SIGMA))
    with pytest.raises(InputError, match="'b' where 'a' belongs"):
        load_draws(theirs, {"w": (3,)}, "w=alpha,beta", labels=LABELS)


def test_weights_kept_under_their_columns_names_are_found():
    theirs = {"b": W[..., 2], "a": W[..., 1], "Intercept": W[..., 0]}
    assert_array_equal(load_draws(theirs, {"w": (3,)}, labels=LABELS).values["w"], W)


def test_stan_matrices_are_column_major_and_warm_up_is_dropped(tmp_path):
    header = "lp__,divergent__,B.1.1,B.2.1,B.1.2,B.2.2,B.1.3,B.2.3"
    paths = [
        stan_file(
            tmp_path / f"{chain}.csv",
            [f"0,{chain},11,21,12,22,13,23", "0,0,1,2,3,4,5,6"],
            header,
            ["save_warmup = true", "num_warmup = 3"],
            warmup=["0,1,9,9,9,9,9,9"] * 3,
        )
        for chain in (0, 1)
    ]
    draws = load_draws(paths, {"w": (2, 3), "x": ()}, ["w=B", "x=B[2,1]"])
    assert (draws.shape, draws.divergences) == ((2, 2), 1)
    assert_array_equal(draws.values["w"][1, 0], [[11, 12, 13], [21, 22, 23]])
    assert_array_equal(draws.values["x"][0], [21, 2])


@pytest.mark.parametrize(
    ("settings", "kept", "kind"),
    [
        (["save_warmup = 1", "num_warmup = 5", "thin = 2"], 2, "chains"),
        (["save_warmup = false (Default)", "num_warmup = 3"], 5, "chains"),
        (["method = variational"], 4, "independent"),
    ],
)
def test_stan_rows_that_no_comment_marks(tmp_path, settings, kept, kind):
    path = stan_file(tmp_path / "a.csv", [f"0,0,{j},1" for j in range(5)], settings=settings)
    draws = load_draws(str(path), {"w": (2,)}, "w=beta")
    assert_array_equal(draws.values["w"][0, :, 0], np.arange(5)[-kept:])
    assert draws.kind == kind


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "# model = m\nx,y\n1,2\n", "not CmdStan output"),
        ("a.csv", "lp__,w\n1,2\n1,", "cut short"),
        ("a.csv", "lp__,w\n1,word\n", "cannot be read as CmdStan CSV"),
        ("a.csv", "lp__,w\n", "no draws"),
        ("a.csv", "# method = optimize\nlp__,w\n1,2\n", "an optimum"),
        ("a.pkl", "(dp0\n.", "cannot be read as netCDF"),
    ],
)
def test_bad_files_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_draws(tmp_path / name, {"w": ()})


@pytest.mark.parametrize(
    ("against", "options", "message"),
    [
        ({"beta": W, "sigma": SIGMA}, {}, "no variable 'w'; they hold beta, sigma"),
        ({"w": W}, {"names": "w=__import__('os')"}, "no variable"),
        ({"w": W}, {"names": "beta=w"}, "names maps 'beta'"),
        ({"w": W}, {"names": "w"}, "ours=theirs"),
        ({"w": W}, {"kind": "mcmc"}, "kind must be"),
        ({"w": W[..., :2]}, {}, r"\(chain, draw, 3\)"),
        ({"w": [W[0], W[1, :5]]}, {}, "different lengths"),
        ({"w": W.astype(str)}, {}, "real numbers"),
        ({"w": W[[0, 0]]}, {}, "identical"),
        ({"w": W[:, :0]}, {}, "no draws"),
        ("absent.nc", {}, "no file"),
        (W, {}, "not a ndarray"),
        (xr.DataTree.from_dict({"prior": labelled(W, [0, 1, 2])}), {}, "they hold prior"),
    ],
)
def test_bad_input_names_its_cause(against, options, message):
    with pytest.raises(InputError, match=message):
        load_draws(against, {"w": (3,)}, **options)


def test_stuck_chains_are_left_for_the_mixing_check():
    assert load_draws({"w": np.zeros((4, 200, 3))}, {"w": (3,)}).shape == (4, 200)


PROBLEM = cj.Reference(), cj.datasets.manatees()
THEIR_NAMES = ["w=alpha,beta", "noise_precision=sigma^-2"]


@pytest.fixture(scope="module")
def theirs():
    """The textbook's draws from the reference posterior, under Stan's usual names."""
    rng, (_, data) = np.random.default_rng(0), PROBLEM
    centre, (squares,), *_ = np.linalg.lstsq(data.design, data.targets)
    sigma = np.sqrt(squares / rng.chisquare(data.rows - 2, (4, 1000)))
    unit = rng.multivariate_normal([0, 0], np.linalg.inv(data.design.T @ data.design), (4, 1000))
    alpha, beta = np.moveaxis(centre + sigma[..., None] * unit, -1, 0)
    return {"alpha": alpha, "beta": beta, "sigma": sigma}


def judge(against, **options):
    return cj.compare(*PROBLEM, against=against, **{"names": THEIR_NAMES, "seed": 1} | options)


def test_every_form_of_the_same_draws_gives_the_same_comparison(theirs, tmp_path):
    dataset = xr.Dataset({name: (("chain", "draw"), values) for name, values in theirs.items()})
    tree = xr.DataTree.from_dict({"posterior": dataset})
    tree.to_netcdf(tmp_path / "draws.nc")
    files = [
        stan_file(
            tmp_path / f"{chain}.csv",
            [",".join(map(str, [0, *row])) for row in table],
            "lp__,alpha,beta,sigma",
        )
        for chain, table in enumerate(np.stack(list(theirs.values()), axis=-1))
    ]
    first, *others = map(judge, (theirs, tree, tmp_path / "draws.nc", files))
    assert first.verdict == "agree"
    assert [other.rows for other in others] == [first.rows] * 3


def test_wrong_draws_are_blamed_and_the_formula_is_not(theirs):
    result = judge(theirs, names=["w=alpha,beta", "noise_precision=1/sigma"])
    assert (result.verdict, result.check("identity").status) == ("disagree", "pass")
    assert (result.findings[0].side, result.findings[0].variable) == ("sampler", "noise_precision")


@pytest.mark.parametrize(
    ("spoil", "kind", "reason"),
    [
        (lambda v: v[:, :30], "chains", "too few"),
        (lambda v: v[:, :30], "independent", "too few"),
        (lambda v: v, "particles", "4 SMC runs are too few"),
        (lambda v: v[:, :1] + 0 * v, "chains", "R-hat"),
        (lambda v: np.vstack([v[:3], v[3:, :1] + 0 * v[3:]]), "chains", "R-hat"),
        (lambda v: v[:1, :1] + 0 * v, "chains", "never moved"),
        (lambda v: np.where(v == v.max(), np.nan, v), "chains", "not finite"),
    ],
)
def test_draws_that_cannot_be_judged_are_inconclusive(theirs, spoil, kind, reason):
    result = judge({name: spoil(values) for name, values in theirs.items()}, kind=kind)
    assert result.verdict == "inconclusive"
    assert reason in result.diagnosis


def test_particles_are_not_taken_for_chains(theirs):
    """Resampling leaves copies side by side, which in a chain would be sticking."""
    order = np.argsort(theirs["beta"].reshape(16, -1), axis=1)
    runs = {
        name: np.take_along_axis(values.reshape(16, -1), order, axis=1).repeat(2, axis=1)
        for name, values in theirs.items()
    }
    assert [judge(runs, kind=k).verdict for k in ("particles", "chains")] == [
        "agree",
        "inconclusive",
    ]


@pytest.mark.parametrize(("astray", "verdict"), [(0.0, "agree"), (2.0, "inconclusive")])
def test_many_walkers_are_judged_unless_one_has_strayed(astray, verdict):
    data = cj.datasets.manatees()
    fit = cj.fit(cj.Flat(), data)
    noise = np.random.default_rng(0).normal(size=(3500, 32, 2)) * np.sqrt(1 - 0.97**2)
    steps = signal.lfilter([1], [1, -0.97], noise, axis=0)[500:]
    steps[:, 0] += astray
    draws = {"w": fit.mean + steps @ np.linalg.cholesky(fit.cov).T}
    assert cj.compare(cj.Flat(), data, against=draws, seed=1).verdict == verdict
