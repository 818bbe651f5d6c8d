"""Running the networks, each of which is written once, in training/, and shipped as an ONNX file."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from greycard.data import FOLDER

_opening: dict[str, Future[Any]] = {}


def open_network(path: Path) -> Any:
    """Return an ONNX Runtime session. It works on the calling thread alone, and threads may share it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])


@cache
def _shipped(name: str) -> Any:
    return _opening[name].result() if name in _opening else _open_shipped(name)


def _open_shipped(name: str) -> Any:
    return open_network(FOLDER / f"{name}.onnx")


def open_early(*names: str) -> None:
    """Start opening shipped networks on another core, in a process that has other things to load and will not fork."""
    pool = ThreadPoolExecutor(1)
    _opening.update({name: pool.submit(_open_shipped, name) for name in names if name not in _opening})
    pool.shutdown(wait=False)


def run_network(name: str, **inputs: np.ndarray) -> list[np.ndarray]:
    """Return the outputs of the shipped network `name`."""
    return _shipped(name).run(None, inputs)
