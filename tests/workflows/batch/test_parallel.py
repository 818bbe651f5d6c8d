import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

from greycard.workflows.batch.parallel import run_each
from greycard.workflows.batch.workers import WorkerCrashError


def fragile(item):
    if item == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    print("noise on standard output")
    return 1 / item


def thread_limit(_):
    import numba

    return numba.config.NUMBA_NUM_THREADS


def half_written(folder):
    from greycard.files.atomic import atomic_path

    with atomic_path(Path(folder) / "out.jpg") as temporary:
        temporary.write_text("half")
        time.sleep(60)


def done_or_half_written(folder):
    return folder and half_written(folder)


def test_a_crash_or_an_error_costs_only_its_own_item():
    first, crash, error, last = run_each(fragile, [1, "crash", 0, 4], jobs=1)
    assert (first, last) == (1, 0.25)
    assert isinstance(crash, WorkerCrashError)
    assert isinstance(error, ZeroDivisionError)


def test_a_broken_process_pool_does_not_lose_the_rest():
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        first, crash, last = run_each(fragile, [1, "crash", 4], executor=pool, jobs=1)
    assert (first, type(crash), last) == (1, WorkerCrashError, 0.25)


def test_workers_share_the_cores_out():
    assert list(run_each(thread_limit, [0, 1], jobs=2)) == [1, 1]


def test_work_in_flight_is_bounded():
    begun = []
    with ThreadPoolExecutor(2) as pool:
        outcomes = run_each(begun.append, range(100_000), executor=pool, jobs=2)
        next(outcomes)
    assert 0 < len(begun) <= 128


def test_leaving_early_stops_the_workers_and_removes_their_partial_files(tmp_path):
    outcomes = run_each(done_or_half_written, [None, str(tmp_path)], jobs=1)
    next(outcomes)
    while not list(tmp_path.iterdir()):
        time.sleep(0.01)
    outcomes.close()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("drawn", ["list", "next"])
def test_an_unguarded_script_runs_once_and_ends(tmp_path, drawn):
    script = tmp_path / "script.py"
    script.write_text(
        "from greycard.workflows.batch.parallel import run_each\n"
        f"outcomes = run_each(abs, [-1, -2], jobs=1)\nprint({drawn}(outcomes))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (done.stdout.strip(), done.stderr) == ({"list": "[1, 2]", "next": "1"}[drawn], "")
