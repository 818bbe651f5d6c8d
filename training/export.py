"""Storing a trained network for ONNX Runtime."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

_OPSET = 17
_FEWEST_HALVED = 2048  # Smaller arrays, such as biases and constants, keep their precision.


def export(
    network: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    path: Path,
    *,
    free_axes: Mapping[str, Sequence[int]] | None = None,
    halve: bool = True,
) -> None:
    """Write `network` as one file. With `halve`, large arrays are stored in 16 bits and widened when it is loaded.

    Args:
        inputs: An example of each input, by name.
        outputs: The name of each output.
        free_axes: For each input, the axes that may have any length.
    """
    with warnings.catch_warnings(action="ignore"):  # Tracing gives smaller graphs, free of source paths.
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    tidy(path, halve=halve)


def tidy(path: Path, *, halve: bool) -> None:
    """Fold a file's constants, which ONNX Runtime would otherwise do in every process. Its operators stay standard."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.optimized_model_filepath, settings.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(path.read_bytes(), settings, providers=["CPUExecutionProvider"])
    model = onnx.load(path)
    assert not any(node.domain for node in model.graph.node)
    model.ClearField("opset_import")
    model.opset_import.append(helper.make_opsetid("", _OPSET))
    model.graph.ClearField("value_info")
    for stored in model.graph.initializer if halve else ():
        array, name = numpy_helper.to_array(stored), stored.name
        if array.dtype == np.float32 and array.size >= _FEWEST_HALVED:
            stored.CopyFrom(numpy_helper.from_array(array.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)
