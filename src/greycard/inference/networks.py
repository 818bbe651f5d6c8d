"""Running the networks, each of which is written once, in training/, and shipped as an ONNX file."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from greycard.data import FOLDER


def open_network(path: Path) -> Any:
    """Return an ONNX Runtime session. It works on the calling thread alone, and threads may share it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])


@cache
def _shipped(name: str) -> Any:
    return open_network(FOLDER / f"{name}.onnx")


def run_network(name: str, **inputs: np.ndarray) -> list[np.ndarray]:
    """Return the outputs of the shipped network `name`."""
    return _shipped(name).run(None, inputs)
