"""The estimator for sensor data as one ONNX file: the shipped network, with a camera fixed and the sums around it."""

import numpy as np

from greycard import __version__
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.highlights import CLIP_FRACTION
from greycard.colorimetry.spaces import Space
from greycard.data import FOLDER
from greycard.errors import MissingExtraError
from greycard.inference.evidence.sensor import camera_inputs
from greycard.inference.posterior import RAW_GRID

_MEDIAN_STEPS = 8
_BEFORE = """
    largest = ReduceMax <axes = [2]> (thumbnail)
    usable = LessOrEqual (largest, clip)
    linear = Where (usable, thumbnail, zero)
"""
_AFTER = """
    logs = Sum (prior, votes, setting)
    row = Flatten <axis = 0> (logs)
    chances = Softmax (row)
    posterior = Reshape (chances, square)
    uv0 = MatMul (chances, nodes)
    {median}
    log_reference = MatMul (uv{last}, logs_from_uv)
    reference = Exp (log_reference)
    rgb = Einsum <equation = "ij,kj->i"> (rgb_from_reference, reference)
    green = Gather (rgb, one)
    white = Div (rgb, green)
    lights = Identity (whites)
"""
# One step of Weiszfeld's iteration, as in `Posterior.median_uv`.
_MEDIAN_STEP = """
    offsets{n} = Sub (nodes, uv{n})
    squares{n} = ReduceSumSquare <axes = [1], keepdims = 0> (offsets{n})
    softened{n} = Add (squares{n}, softening)
    distances{n} = Sqrt (softened{n})
    pulls{n} = Div (chances, distances{n})
    shares{n} = LpNormalization <p = 1> (pulls{n})
    uv{next} = MatMul (shares{n}, nodes)
"""
_SIGNATURE = (
    "greycard (float[64, 64, 3] thumbnail) => (float[64, 64] posterior, float[3] white, float[64, 64, 3] lights)"
)
_DESCRIPTION = (
    "thumbnail: linear sensor RGB, 0 at black and 1 at the clip; zero pixels are left out. posterior: the probability "
    "of each of `lights`. white: its median. Lights are in the sensor's RGB, with green = 1."
)


def exported_estimator(camera: Space) -> bytes:
    """Return an ONNX model from a thumbnail of this camera to the posterior over its light."""
    try:
        import onnx
    except ImportError as error:
        raise MissingExtraError("Exporting", "export") from error

    median = "".join(_MEDIAN_STEP.format(n=n, next=n + 1) for n in range(_MEDIAN_STEPS))
    graph = onnx.parser.parse_graph(f"{_SIGNATURE} {{ {_BEFORE} {_AFTER.format(median=median, last=_MEDIAN_STEPS)} }}")
    model, first = onnx.load(FOLDER / "sensor.onnx"), len(_BEFORE.strip().splitlines())
    nodes = [*graph.node[:first], *model.graph.node, *graph.node[first:]]
    floats = camera_inputs(camera) | {
        "clip": CLIP_FRACTION,
        "zero": 0,
        "nodes": RAW_GRID.nodes.reshape(-1, 2),
        "softening": RAW_GRID.step**2 / 4,
        "logs_from_uv": [[1, 0, 0], [0, 0, 1]],
        "rgb_from_reference": camera.rgb_from_reference,
        "whites": white_from_uv(RAW_GRID.nodes, camera),
    }
    arrays: dict[str, np.ndarray] = {name: np.array(value, np.float32) for name, value in floats.items()}
    arrays |= {"square": np.array(RAW_GRID.nodes.shape[:2], np.int64), "one": np.array(1, np.int64)}
    constants = [*model.graph.initializer, *(onnx.numpy_helper.from_array(each, name) for name, each in arrays.items())]
    model.graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, constants))
    model.producer_name, model.producer_version, model.doc_string = "greycard", __version__, _DESCRIPTION
    return model.SerializeToString()
