"""A rendered image as its file stores it, with all that is needed to write it again."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, Space
from greycard.errors import GreycardError, MissingExtraError
from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata
from greycard.files.metadata.icc_tables import TableProfile
from greycard.notes import Note, Topic

GREY_NOTE = Note(Topic.NOTHING_SHOWN, "the image is grey, so it has no colour to balance")
CREDENTIALS = "content credentials, which sign the old pixels"
_DECODING_BYTES = 16  # The most that a decoder needs for a pixel.


class GainMap(NamedTuple):
    """How much brighter an HDR screen shows each part of an image.

    Attributes:
        decode: Returns its (H, W, channels) pixels, which only a change of format needs.
        orientation: The turn that makes it upright.
        metadata: Its own XMP and profile.
        iso: Its metadata by ISO 21496-1, if it has any.
    """

    decode: Callable[[], np.ndarray]
    orientation: int
    metadata: Metadata
    iso: bytes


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
        no_data: The value that marks a sample as missing.
        gain_map: An HDR gain map that another format can take over.
        trailer: What the file holds after its end, such as the clip of a motion photo.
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
    no_data: float | None = None
    gain_map: GainMap | None = None
    trailer: bytes = b""
    native: Any = None
    native_names: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def monochrome(self) -> bool:
        return self.pixels.shape[2] < 3

    def shown(self, pixels: np.ndarray) -> np.ndarray:
        """Return `pixels`, or a reduced copy of them, as upright RGB or RGBA."""
        return upright(as_colour(pixels)[..., : 3 if self.opaque else 4], self.orientation)

    def missing(self, pixels: np.ndarray) -> np.ndarray:
        """Mark the colour samples that hold no data. Among floats, one such sample would spoil its whole pixel."""
        colours = pixels[..., :3]
        marked = np.isnan(colours) if self.no_data != self.no_data else colours == self.no_data
        return marked if pixels.dtype.kind == "u" else marked | marked.any(axis=2, keepdims=True)

    def photo(self, long_side: int | None = None) -> Photo:
        """Return the upright photo, reduced by a power of two to no less than `long_side`."""
        if self.no_data is None or self.monochrome:
            pixels = self.shown(reduced(self.pixels, long_side))
        else:  # What is missing becomes transparent, and is mixed with nothing.
            step = reduction(self.pixels.shape, long_side)
            pixels = self.shown(self.pixels[::step, ::step])
            alpha = pixels[..., 3] if pixels.shape[2] > 3 else pixels.dtype.type(SRGB.levels(pixels.dtype)[1])
            pixels = np.dstack([pixels[..., :3], np.where(self.missing(pixels).all(axis=2), 0, alpha)])
        size = upright(self.pixels, self.orientation).shape[:2]
        return Photo(
            self.profile.to_working(pixels) if self.profile else pixels,
            self.space,
            full_size=None if pixels.shape[:2] == size else size,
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

    @contextmanager
    def decoding(self, height: int, width: int) -> Iterator[None]:
        """Check an image's size, and then tell a decoder's want of memory from damage, which it reports alike."""
        self.check_size(height, width)
        try:
            yield
        except (ValueError, RuntimeError, OSError):
            np.empty(height * width * _DECODING_BYTES, np.uint8)  # A `MemoryError` takes the error's place.
            raise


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
        adopts: Whether it takes the gain map and the trailer of another format.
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
    adopts: bool = False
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
