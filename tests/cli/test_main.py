"""How the command ends when things go wrong around it. These run it as a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from skimage import data

from greycard.cli.main import _expanded

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and /dev")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start the command beside two photos. `in_codec` is a statement that each PNG's writer runs instead."""
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "b.png"):
        Image.fromarray(data.chelsea()[::8, ::8]).save(name)

    def started(*arguments, in_codec=None, stdout=subprocess.PIPE):
        if in_codec:
            Path("sitecustomize.py").write_text(
                "import os, signal, time, greycard.workflows.batch.lifeline as lifeline\n"
                "def patched(real=lifeline.obey_parent):\n"
                "    real()\n"
                "    from greycard.workflows import still\n"
                f"    def write(*_, **__): {in_codec}\n"
                "    still.write_balanced = write\n"
                "lifeline.obey_parent = patched\n"
            )
        return subprocess.Popen(
            [sys.executable, "-B", "-m", "greycard", *arguments],
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return started


@posix
@pytest.mark.parametrize("photos", [["a.png"], ["a.png", "b.png"]])
def test_a_crash_gives_one_line_a_file_and_leaves_nothing(start, photos):
    process = start("balance", *photos, "-o", "out", "-j", "1", in_codec="os.kill(os.getpid(), signal.SIGSEGV)")
    lines = [f"error: {name}: the process that was reading it crashed (segmentation fault)" for name in photos]
    assert (process.communicate()[1].splitlines(), process.returncode, os.listdir("out")) == (lines, 1, [])


@posix
@pytest.mark.parametrize(
    ("photos", "stop", "said", "status"),
    [
        (["a.png"], lambda pid: os.killpg(pid, signal.SIGINT), "interrupted\n", 130),
        (["a.png", "b.png"], lambda pid: os.killpg(pid, signal.SIGINT), "interrupted\n", 130),
        (["a.png", "b.png"], lambda pid: os.kill(pid, signal.SIGKILL), "", -9),
    ],
)
def test_stopping_the_command_stops_all_its_work_tidily(start, photos, stop, said, status):
    process = start("balance", *photos, "-o", "out", "-j", "1", in_codec="os.write(2, b'busy\\n'); time.sleep(600)")
    assert process.stderr.readline() == "busy\n"
    stop(process.pid)
    assert (process.communicate(timeout=120)[1], process.returncode, os.listdir("out")) == (said, status, [])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["estimate", "a.png", "--csv", "--no-faces"], ["--version"], ["--help"]])
@pytest.mark.parametrize("cause", ["No space left on device", "Broken pipe"])
def test_output_that_cannot_be_written_gives_one_line(start, arguments, cause):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, open("/dev/full", "w") as full:
        process = start(*arguments, stdout=pipe if "pipe" in cause else full)
    assert (process.communicate()[1], process.returncode) == (f"error: the output cannot be written: {cause}\n", 1)


def test_wildcards_are_expanded_for_windows_but_brackets_are_not(start):
    os.mkdir("day [1]"), Path("day [1]/c.jpg").touch()
    words = ["*.png", "day [1]/?.jpg", "[ab].png", "*.none", "--json"]
    assert _expanded(words) == ["a.png", "b.png", os.path.join("day [1]", "c.jpg"), *words[2:]]


def test_help_loads_no_numerical_library():
    script = "import sys\nfrom greycard.cli.main import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "numba", "jinja2", "rich"} & set(loaded)
