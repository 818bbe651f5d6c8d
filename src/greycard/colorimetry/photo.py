"""Pixels together with what they mean: what files and arrays hand to inference."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.notes import Note


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright image, perhaps a reduced copy of a larger one.

    Attributes:
        pixels: (H, W, 3 or 4) stored RGB or RGBA values: uint8, uint16 or float. Any strides.
        space: What the values mean.
        full_size: Upright (height, width) of the original, to which boxes and masks refer;
            None when `pixels` is the original.
        as_shot: (3,) the camera's own light for a raw file, green = 1.
        raw_file: Whether it is a raw file, which is developed for people to look at; an array of sensor data is not.
        exposure_stops: How much brighter than its data a raw file asks to be shown.
        matrix_for: Given a white, the (3, 3) map to XYZ from values divided by it, if a raw file's matrix depends
            on the light.
        balance_mode: Whether its camera chose the balance for each frame, or had one set; None if that is not known.
        captured_at: When the photo was taken, by the camera's clock.
        camera_name: Make and model.
        monochrome: Whether the file holds no colour. `pixels` still has three channels.
        notes: What the user should know about how the file was read.
    """

    pixels: np.ndarray
    space: Space
    full_size: tuple[int, int] | None = None
    as_shot: np.ndarray | None = None
    raw_file: bool = False
    exposure_stops: float = 0.0
    matrix_for: Callable[[np.ndarray], np.ndarray] | None = None
    balance_mode: Literal["auto", "manual"] | None = None
    captured_at: datetime | None = None
    camera_name: str | None = None
    monochrome: bool = False
    notes: tuple[Note, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        """Upright (height, width) of the original."""
        return self.full_size or (self.pixels.shape[0], self.pixels.shape[1])
