"""Executors change where the work is done, and nothing else."""

import multiprocessing
import os
import socket
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from calibration_support import claim, extra, normal_mean, ranks

import conjugant as cj
from conjugant.integrations.executors import dask_executor, finished

SIMULATIONS = {"simulations": 100, "seed": 5}


def assert_same(first, second):
    assert first == second
    assert np.array_equal(ranks(first), ranks(second))


def fatal_once(marker):
    """A right claim that ends the first worker process to call it for the thirtieth time."""
    parent, calls, right = os.getpid(), [], claim()

    def fatal(y):
        if os.getpid() != parent:
            calls.append(1)
            if len(calls) == 30 and not marker.exists():
                marker.touch()
                os._exit(1)
        return right(y)

    return fatal


@pytest.fixture(scope="module")
def executor():
    distributed = extra("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        dask_executor(cluster.scheduler_address) as executor,
    ):
        yield executor


def test_threads_give_the_serial_result():
    with ThreadPoolExecutor(3) as pool:
        threaded = cj.calibrate(cj.NormalGamma(), executor=pool, simulations=50, seed=5)
    assert_same(threaded, cj.calibrate(cj.NormalGamma(), simulations=50, seed=5))


@pytest.mark.slow
def test_a_process_pool_that_breaks_midway_loses_nothing(tmp_path):
    options = {"claim": fatal_once(tmp_path / "died"), "mcmc": False, **SIMULATIONS}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pooled = cj.calibrate(normal_mean(), executor=pool, **options)
    assert (tmp_path / "died").exists()
    assert_same(pooled, cj.calibrate(normal_mean(), **options))


@pytest.mark.slow
def test_dask_gives_the_serial_result_when_a_worker_dies(executor, tmp_path):
    options = {"claim": fatal_once(tmp_path / "died"), **SIMULATIONS}
    spread = cj.calibrate(normal_mean(), executor=executor, **options)
    assert (tmp_path / "died").exists()
    assert_same(spread, cj.calibrate(normal_mean(), **options))


@pytest.mark.slow
def test_dask_gives_the_serial_comparisons_when_a_worker_dies(executor, tmp_path):
    parent, marker = os.getpid(), tmp_path / "died"

    class Fatal(cj.Data):
        def take(self, rows):
            if os.getpid() != parent and not marker.exists():
                marker.touch()
                os._exit(1)
            return super().take(rows)

    plain = cj.datasets.manatees()
    job = [cj.Reference(), cj.Flat()], Fatal(plain.design, plain.targets)
    spread, serial = (cj.compare_many(*job, seed=5, executor=each) for each in (executor, None))
    assert marker.exists()
    assert [(r.checks, r.rows) for r in spread] == [(r.checks, r.rows) for r in serial] != []


@pytest.mark.slow
def test_a_process_pool_takes_a_basis_that_plain_pickle_cannot():
    columns = {"x": np.arange(12.0), "t": np.sin(np.arange(12.0))}
    data = cj.read(columns, "t ~ wave(x)", context={"wave": lambda x: np.cos(x)})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        (pooled,) = cj.compare_many([cj.Reference()], data, seed=5, executor=pool)
    assert pooled.rows == cj.compare(cj.Reference(), data, seed=5).rows


def test_more_jobs_than_are_handed_over_at_once():
    jobs = [partial(pow, number, -1) for number in range(1500)]
    with ThreadPoolExecutor(2) as pool:
        ended = dict(finished(jobs, pool))
    assert isinstance(ended.pop(0), ZeroDivisionError)
    assert ended == {number: number**-1 for number in range(1, 1500)}


def test_a_scheduler_that_does_not_answer():
    extra("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(cj.InputError, match="No Dask scheduler"), dask_executor(address, 0.2):
            pass


def test_what_is_no_executor_is_refused():
    with pytest.raises(cj.InputError, match=r"concurrent\.futures"):
        cj.compare_many([cj.Flat()], cj.datasets.manatees(), executor=4)
