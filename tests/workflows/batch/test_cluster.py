import json
import os
import signal
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

import greycard

distributed = pytest.importorskip("distributed")


def log_writes_and_die_once(log, after):
    """Make a worker log each output that it finishes, and die after one of them, before it can report."""
    from greycard.workflows import still

    real = still.balance_file

    def logged(source, target, **options):
        light = real(source, target, **options)
        with open(log, "a") as file:
            print(Path(target).name, file=file)
        if Path(target).name == after:
            os.kill(os.getpid(), signal.SIGKILL)
        return light

    still.balance_file = logged


def test_a_worker_killed_midway_loses_no_photo_and_writes_none_twice(tmp_path, monkeypatch, astronaut, run):
    names = [f"{index:02}.png" for index in range(16)]
    (tmp_path / "in").mkdir(), (tmp_path / "out").mkdir()
    for name in names:
        Image.fromarray(astronaut[::8, ::8]).save(tmp_path / "in" / name)
        (tmp_path / "out" / name).write_text("an old output")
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
    assert sorted(os.listdir("out")) == names
    assert all(Image.open(f"out/{name}").size == (64, 64) for name in names)
    expected = greycard.estimate("in/00.png", faces=False).white
    assert [json.loads(line)["white"] for line in out.splitlines()] == [pytest.approx(expected)] * len(names)
