"""A rendered image as its file stores it, with all that is needed to write it again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, Space
from greycard.errors import GreycardError, MissingExtraError
from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata
from greycard.files.metadata.icc_tables import TableProfile
from greycard.notes import Note, Topic

GREY_NOTE = Note(Topic.NOTHING_SHOWN, "the image is grey, so it has no colour to balance")


@dataclass(frozen=True, eq=False)
class StoredImage:
    """Stored pixels and their context.

    Attributes:
        pixels: (H, W, channels), not yet turned upright: grey or RGB, then alpha and any others.
        format: The name of the `Format` that it was read from.
        space: What the values mean; with a `profile`, the space that it converts them to.
        metadata: What every format can carry.
        untagged: Whether it is plain RGB in a format for sensor values, and none of that format's tags names a space.
        opaque: Whether the channel after the colours, if there is one, is something other than alpha.
        orientation: The EXIF orientation that is still to be applied.
        profile: A colour profile that no `Space` can express.
        hdr: The name of an HDR transfer curve that the file declares.
        lossless: Whether the file was compressed without loss.
        bits: The bits in use at the top of each 16-bit value, where they are fewer.
        frames: Further images that take the same correction.
        native: What only a file of the same format can take over.
        native_names: Names of what `frames` and `native` hold, for the note when they are lost.
        left_out: Names of what the file holds and no output will.
        notes: What the user should know about how the file was read.
    """

    pixels: np.ndarray
    format: str
    space: Space = SRGB
    metadata: Metadata = field(default_factory=Metadata)
    untagged: bool = False
    opaque: bool = False
    orientation: int = 1
    profile: TableProfile | None = None
    hdr: str | None = None
    lossless: bool = True
    bits: int | None = None
    frames: tuple["StoredImage", ...] = ()
    native: Any = None
    native_names: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def monochrome(self) -> bool:
        return self.pixels.shape[2] < 3

    def photo(self, long_side: int | None = None) -> Photo:
        """Return the upright photo, reduced by a power of two to no less than `long_side`."""
        pixels = reduced(self.pixels, long_side)
        height, width = self.pixels.shape[:2]
        whole = pixels.shape[:2] == (height, width)
        pixels = as_colour(pixels)[..., : 3 if self.opaque else 4]
        return Photo(
            upright(self.profile.to_working(pixels) if self.profile else pixels, self.orientation),
            self.space,
            full_size=None if whole else (width, height) if self.orientation > 4 else (height, width),
            balance_mode=exif.balance_mode(self.metadata.tags),
            captured_at=exif.captured_at(self.metadata.tags),
            camera_name=exif.camera_name(self.metadata.tags),
            monochrome=self.monochrome,
            notes=(*self.notes, GREY_NOTE) if self.monochrome else self.notes,
        )


@dataclass(frozen=True)
class Request:
    """How to read a file: at most `max_megapixels`; with `long_side`, the first frame will do."""

    max_megapixels: float
    long_side: int | None = None

    def check_size(self, height: int, width: int) -> None:
        if height * width > self.max_megapixels * 1e6:
            raise GreycardError(
                f"has {height * width / 1e6:.4g} megapixels ({width} x {height}), over the limit of "
                f"{self.max_megapixels:g}; --max-megapixels raises it"
            )


@dataclass(frozen=True)
class Format:
    """A format of rendered image, as its own module describes it.

    Attributes:
        name: Its name in messages and in `StoredImage.format`.
        suffixes: In lower case. New files get the first.
        signature: A regular expression that matches the start of its files.
        read: Its reader, which imports any library that it needs.
        write: Its writer, given an image that fits the limits below, and a quality. It names what it left out.
        types: The sample types that it holds. Any other becomes the last.
        channels: The numbers of channels that it holds.
        longest_side: In pixels.
        lacks: Which of "EXIF", "XMP" and "IPTC" it has no place for.
        extra: The module that writing needs beyond the base install, and the extra that brings it.
    """

    name: str
    suffixes: tuple[str, ...]
    signature: bytes
    read: Callable[[Path, Request], StoredImage]
    write: Callable[[StoredImage, Path, int | None], list[str]]
    types: tuple[str, ...] = ("uint8", "uint16")
    channels: Sequence[int] = (1, 2, 3, 4)
    longest_side: int = 2**31 - 1
    lacks: tuple[str, ...] = ()
    extra: tuple[str, str] | None = None

    @property
    def deep(self) -> bool:
        """Whether it holds more than 8 bits."""
        return self.types != ("uint8",)

    @property
    def writable(self) -> bool:
        return self.extra is None or find_spec(self.extra[0]) is not None

    def check_writable(self) -> None:
        if self.extra and not self.writable:
            raise MissingExtraError(f"writing {self.name.upper()}", self.extra[1])


def reduction(size: tuple[int, ...], long_side: int | None) -> int:
    """Return the largest power of two by which `size` can be divided and keep `long_side`."""
    return 1 << max(0, (max(size[:2]) // long_side).bit_length() - 1) if long_side else 1


def reduced(pixels: np.ndarray, long_side: int | None) -> np.ndarray:
    """Shrink (H, W, channels) by `reduction`. A mean of 16 samples stands for each block."""
    factor = reduction(pixels.shape, long_side)
    if factor == 1:
        return pixels
    count, channels = min(factor, 4), pixels.shape[2]
    height, width = (math.ceil(length / factor) for length in pixels.shape[:2])
    rows, columns = (
        ((np.arange(count * new) + 0.5) * old / (count * new)).astype(np.intp).reshape(new, count).T
        for old, new in zip(pixels.shape, (height, width), strict=False)
    )
    samples = columns[..., None] * channels + np.arange(channels)
    whole = pixels.dtype.kind == "u"
    wide = np.dtype(f"u{2 * pixels.itemsize}") if whole else np.result_type(pixels.dtype, np.float32)
    result = np.empty((height, width, channels), pixels.dtype if whole else wide)
    for part in strips(result, 1 << 14):  # Small enough to stay in the cache.
        band = pixels[rows[:, part]].sum(axis=0, dtype=wide)
        total = band.reshape(len(band), -1).take(samples, axis=1).sum(axis=1, dtype=wide)
        result[part] = (total + count**2 // 2) // count**2 if whole else total / count**2
    return result


def as_colour(pixels: np.ndarray) -> np.ndarray:
    """Repeat the grey of (H, W, 1 or 2) pixels three times; others are returned as they are."""
    return pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]] if pixels.shape[2] < 3 else pixels


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Return a view of (H, W, channels) pixels, turned as an EXIF orientation asks."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def strips(pixels: np.ndarray, size: int = 1 << 17) -> list[slice]:
    """Split the rows of an image into runs of about `size` pixels."""
    rows = max(1, size // pixels.shape[1])
    return [slice(top, top + rows) for top in range(0, len(pixels), rows)]
