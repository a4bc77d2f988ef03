import numpy as np
import pytest
from calibration_support import claim, normal_mean, ranks

import conjugant as cj


def run(**options):
    return cj.calibrate(
        normal_mean(), **{"claim": claim(), "mcmc": False, "simulations": 60} | options
    )


def interrupt(message):
    if "40 of" in message:
        raise KeyboardInterrupt


@pytest.mark.parametrize(("cut", "batches"), [(0, 1), (7, 2)])
def test_an_interrupted_run_resumes_with_its_own_seed(tmp_path, cut, batches):
    path, told = tmp_path / "progress.jsonl", []
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=path, progress=interrupt)
    path.write_bytes(path.read_bytes()[: path.stat().st_size - cut])
    resumed = run(checkpoint=path, progress=told.append)
    assert sum("simulations" in message for message in told) == batches
    assert np.array_equal(ranks(resumed), ranks(run(seed=resumed.seed)))
    assert resumed == run(checkpoint=path)


def test_a_finished_run_can_be_extended_or_cut(tmp_path):
    path = tmp_path / "progress.jsonl"
    path.touch()
    short = run(checkpoint=path, simulations=25, seed=3)
    assert np.array_equal(ranks(run(checkpoint=path)), ranks(run(seed=3)))
    assert run(checkpoint=path, simulations=25) == short


@pytest.mark.parametrize(
    ("options", "message"), [({"seed": 2}, "another seed"), ({"claim": claim(1e-5)}, "claim")]
)
def test_another_jobs_checkpoint_is_refused(tmp_path, options, message):
    path = tmp_path / "progress.jsonl"
    run(checkpoint=path, simulations=5, seed=1)
    before = path.read_bytes()
    with pytest.raises(cj.InputError, match=message):
        run(checkpoint=path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize("text", ["x,y\n1,2\n", "a note with no line break"])
def test_a_foreign_file_is_left_alone(tmp_path, text):
    (path := tmp_path / "mine.txt").write_text(text)
    with pytest.raises(cj.InputError, match="not a calibration checkpoint"):
        run(checkpoint=path)
    assert path.read_text() == text


@pytest.mark.parametrize("line", ["garbage", '{"index":7,"ranks":{"closed form":[0.5]}}'])
def test_a_damaged_checkpoint_is_refused(tmp_path, line):
    path = tmp_path / "progress.jsonl"
    run(checkpoint=path, simulations=5)
    path.write_text(f"{path.read_text()}{line}\n")
    with pytest.raises(cj.InputError, match="damaged"):
        run(checkpoint=path)


def test_two_runs_cannot_share_a_checkpoint(tmp_path):
    path = tmp_path / "progress.jsonl"
    with pytest.raises(cj.InputError, match="Another run"):
        run(checkpoint=path, progress=lambda _: run(checkpoint=path))
    with pytest.raises(cj.InputError, match="cannot be used"):
        run(checkpoint=tmp_path)
