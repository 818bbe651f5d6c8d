import json
import os
import signal
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

import greycard
from greycard.files.ledger import LEDGER_NAME
from greycard.workflows.still import balance_file

distributed = pytest.importorskip("distributed")


def log_writes_and_die_once(log, after):
    """Make a worker log each output that it finishes, and die after one of them, before it can report."""
    from greycard.workflows.batch import jobs

    real = jobs.writing

    @contextmanager
    def logged(output):
        with real(output) as temporary:
            yield temporary
        with open(log, "a") as file:
            print(Path(output.path).name, file=file)
        if Path(output.path).name == after:
            os.kill(os.getpid(), signal.SIGKILL)

    jobs.writing = logged


def test_a_worker_killed_midway_loses_no_photo_and_writes_none_twice(tmp_path, monkeypatch, astronaut, run):
    names = [f"{index:02}.png" for index in range(16)]
    (tmp_path / "in").mkdir(), (tmp_path / "out").mkdir()
    for name in names:
        Image.fromarray(astronaut[::8, ::8]).save(tmp_path / "in" / name)
        balance_file(tmp_path / "in" / name, tmp_path / "out" / name, light=(1.2, 1, 0.8))
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=60, **local) as cluster:
        with distributed.Client(cluster, set_as_default=False) as client:
            client.register_worker_callbacks(partial(log_writes_and_die_once, str(tmp_path / "log"), "05.png"))
        monkeypatch.chdir(tmp_path)
        address = ["--scheduler", cluster.scheduler_address]
        status, _, _ = run("balance", "in", "-o", "out", "--overwrite", "--no-faces", *address)
        _, out, _ = run("estimate", "in", "--json", "--no-faces", *address)
    written = (tmp_path / "log").read_text().split()
    assert status == 0
    assert sorted(written) == names
    assert sorted(os.listdir("out")) == [LEDGER_NAME, *names]
    assert all(Image.open(f"out/{name}").size == (64, 64) for name in names)
    expected = greycard.estimate("in/00.png", faces=False).white
    assert [json.loads(line)["white"] for line in out.splitlines()] == [pytest.approx(expected)] * len(names)
