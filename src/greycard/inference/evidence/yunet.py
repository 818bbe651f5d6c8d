"""Finding faces with a YuNet file (Wu, Peng and Yu 2023) that the user gives."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.errors import FileError
from greycard.inference.evidence.detectors import Face, distinct
from greycard.inference.evidence.preview import preview, preview_size
from greycard.inference.networks import open_network

_PIXELS = 480 * 320
_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{name}_{stride}" for stride in _STRIDES for name in ("cls", "obj", "bbox", "kps")]
_LEAST_SCORE = 0.85
_MOST_BYTES = 50_000_000


def yunet_faces(photo: Photo, model: str | os.PathLike[str]) -> list[Face]:
    """Return the faces that the .onnx file `model` finds."""
    try:
        status = os.stat(model)
    except OSError as error:
        raise FileError(model, error.strerror or str(error)) from error
    if status.st_size > _MOST_BYTES:
        raise FileError(model, "is too large to be a YuNet face model")
    network, fixed_size = _opened(Path(model), status.st_mtime_ns)
    size = preview_size(photo, _PIXELS)
    width, height = fixed_size or -(-size // _STRIDES[-1]) * _STRIDES[-1]
    size = np.maximum(size * min(width / size[0], height / size[1], 1), 1).astype(int)
    zoom, canvas = photo.pixels.shape[1::-1] / size, np.zeros((1, 3, height, width), np.float32)
    canvas[0, ::-1, : size[1], : size[0]] = 255 * preview(photo, np.zeros((1, 2)), zoom[None], size)[0]
    outputs, faces = iter(network.run(_OUTPUTS, {network.get_inputs()[0].name: canvas})), []
    for stride in _STRIDES:
        kinds, objects, boxes, points = (next(outputs)[0] for _ in range(4))
        scores = np.sqrt(kinds * objects).ravel()
        for index in np.flatnonzero(scores > _LEAST_SCORE):
            cell, scale = np.array(divmod(index, width // stride)[::-1]), stride * zoom
            centre, eyes = cell + boxes[index, :2], cell + points[index, :4].reshape(2, 2)
            faces.append(Face(centre * scale, np.exp(boxes[index, 2:]) * scale, eyes * scale, scores[index]))
    return distinct(faces)


@lru_cache(maxsize=2)
def _opened(path: Path, modified_ns: int) -> tuple[Any, tuple[int, int] | None]:
    """Return the network, and the (width, height) of its input where that is fixed."""
    refusal = FileError(path, "is not a YuNet face model, such as face_detection_yunet_2023mar.onnx")
    try:
        network = open_network(path)
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise refusal from error
    if not {output.name for output in network.get_outputs()}.issuperset(_OUTPUTS):
        raise refusal
    height, width = network.get_inputs()[0].shape[-2:]
    return network, (width, height) if isinstance(width, int) else None
