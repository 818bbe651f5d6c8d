"""Transfer curves between stored values and linear light, both on a 0..1 scale."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Curve(Protocol):
    """A rising curve shared by the three channels. Hashable, as look-up tables are cached by it."""

    @property
    def scene_light(self) -> bool:
        """Whether it decodes to the scene's own light, with no camera's tone curve left in it."""

    def decode(self, encoded: np.ndarray) -> np.ndarray: ...

    def encode(self, linear: np.ndarray) -> np.ndarray: ...

    def __hash__(self) -> int: ...


def _power(values: np.ndarray, exponent: float) -> np.ndarray:
    """Twice as fast as NumPy's own power on float32."""
    with np.errstate(divide="ignore"):
        return np.exp2(np.log2(values) * exponent)


@dataclass(frozen=True)
class PowerCurve:
    """((x + offset) / (1 + offset)) ** gamma from `knee` up, and x / slope below it."""

    gamma: float
    offset: float = 0.0
    knee: float = 0.0
    slope: float = 1.0

    @property
    def scene_light(self) -> bool:
        return self == LINEAR

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        if self == LINEAR:
            return encoded
        power = _power((np.clip(encoded, self.knee, np.inf) + self.offset) / (1 + self.offset), self.gamma)
        return np.where(encoded < self.knee, encoded / self.slope, power)

    def encode(self, linear: np.ndarray) -> np.ndarray:
        if self == LINEAR:
            return linear
        knee = self.knee / self.slope
        power = _power(np.clip(linear, knee, np.inf), 1 / self.gamma) * (1 + self.offset) - self.offset
        return np.where(linear < knee, linear * self.slope, power)


LINEAR = PowerCurve(1.0)
SRGB_CURVE = PowerCurve(2.4, offset=0.055, knee=0.04045, slope=12.92)
BT709_CURVE = PowerCurve(1 / 0.45, offset=0.099, knee=0.081, slope=4.5)  # Also that of Rec. 2020.
