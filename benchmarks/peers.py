"""The peers: OpenCV's white balancers, on RGB arrays, and LibRaw's."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import rawpy

OPENCV: dict[str, Callable[[], cv2.xphoto.WhiteBalancer]] = {
    "SimpleWB": cv2.xphoto.createSimpleWB,
    "GrayworldWB": cv2.xphoto.createGrayworldWB,
    "LearningBasedWB": cv2.xphoto.createLearningBasedWB,
}


def opencv_balance(name: str, rgb: np.ndarray) -> np.ndarray:
    balancer = OPENCV[name]()
    if rgb.dtype == np.uint16 and name == "LearningBasedWB":
        balancer.setRangeMaxVal(65535)
        balancer.setHistBinNum(256)  # Its most accurate setting on 16 bits.
    if rgb.dtype == np.uint16 and name == "SimpleWB":
        balancer.setInputMax(65535)
        balancer.setOutputMax(65535)
    return balancer.balanceWhite(np.ascontiguousarray(rgb[..., ::-1]))[..., ::-1]


def opencv_light(name: str, rgb: np.ndarray) -> np.ndarray:
    """Return the light that a balancer took out. OpenCV does not report it, so it is read from the output."""
    # SimpleWB's histogram needs floats or bytes, and reads 16-bit values as signed.
    source = (rgb / 257).astype(np.float32) if name == "SimpleWB" else rgb
    result = opencv_balance(name, source)
    usable = (result > 0).all(axis=-1) & (result < result.max()).all(axis=-1)
    return source[usable].sum(axis=0) / result[usable].sum(axis=0) if usable.any() else np.ones(3)


def libraw_auto(path: Path) -> np.ndarray:
    with rawpy.imread(str(path)) as raw:
        raw.postprocess(half_size=True, use_auto_wb=True)
        return 1 / np.array(raw.auto_whitebalance[:3])
