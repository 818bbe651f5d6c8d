"""The video containers that greycard reads and writes. Cheap to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from greycard.errors import FileError
from greycard.files.video.carried import BOXES, CHUNKS, Carrier


@dataclass(frozen=True, eq=False)
class Container:
    """One kind of video file.

    Attributes:
        suffixes: In lower case.
        demuxer: FFmpeg's name for its reader.
        muxers: FFmpeg's writers. The first is used, unless another keeps more of the sound as it is.
        options: Theirs.
        timed: Whether it stores when a frame is shown, and not just the order of decoding.
        indexed: Whether it lists every frame, so that a missing end shows in the list.
        carrier: How to copy the metadata that FFmpeg does not.
    """

    suffixes: tuple[str, ...]
    demuxer: str
    muxers: tuple[str, ...]
    options: Mapping[str, str] = field(default_factory=dict)
    timed: bool = True
    indexed: bool = False
    carrier: Carrier | None = None


_AS_TIMED = {"avoid_negative_ts": "disabled"}
CONTAINERS = (
    # Cameras put QuickTime's uncompressed sound in MP4 files, which only QuickTime's muxer writes.
    Container((".mp4", ".m4v"), "mov", ("mp4", "mov"), indexed=True, carrier=BOXES),
    Container((".mov",), "mov", ("mov",), indexed=True, carrier=BOXES),
    Container((".mkv",), "matroska", ("matroska",), _AS_TIMED),
    Container((".webm",), "matroska", ("webm",), _AS_TIMED),
    Container((".avi",), "avi", ("avi",), timed=False, carrier=CHUNKS),
    Container((".mts", ".m2ts"), "mpegts", ("mpegts",), {"mpegts_copyts": "1"}),
)
_BY_SUFFIX = {suffix: container for container in CONTAINERS for suffix in container.suffixes}
VIDEO_SUFFIXES = frozenset(_BY_SUFFIX)


def container_of(path: Path) -> Container:
    """Return the container that a file's name asks for."""
    if path.suffix.lower() not in _BY_SUFFIX:
        raise FileError(path, f"a video's name must end in one of {', '.join(sorted(VIDEO_SUFFIXES))}")
    return _BY_SUFFIX[path.suffix.lower()]
