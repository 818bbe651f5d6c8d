"""The everyday photos: real rendered pictures, none with a measured light."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

SETS = ("places", "coco", "flickr8k", "street", "portraits", "faces", "closeups")
_HELD_OUT_ONE_IN = 8


def is_held_out(name: str) -> bool:
    """Whether no network may learn from this photo. Settings are chosen on these."""
    return zlib.crc32(name.encode()) % _HELD_OUT_ONE_IN == 0


@dataclass(frozen=True)
class Everyday:
    """Square (side, side, 3) uint8 sRGB photos by name, and the (side, side) boolean skin masks that some have."""

    photos: dict[str, np.ndarray]
    skin_masks: dict[str, np.ndarray]

    @cached_property
    def training(self) -> list[str]:
        return [name for name in self.photos if not is_held_out(name)]

    @cached_property
    def held_out(self) -> list[str]:
        return [name for name in self.photos if is_held_out(name)]


def load_everyday(folder: Path, sets: tuple[str, ...] = SETS) -> Everyday:
    """Read the archives of `folder`, which is `everyday` among the sample data."""
    photos, masks = {}, {}
    for stem in sets:
        with zipfile.ZipFile(folder / f"{stem}.zip") as archive:
            for name in archive.namelist():
                with Image.open(archive.open(name)) as image:
                    if name.endswith(".skin.png"):
                        masks[name.replace(".skin.png", ".avif")] = np.asarray(image.convert("L")) > 0
                    else:
                        photos[name] = np.asarray(image.convert("RGB"))
    return Everyday(photos, masks)
