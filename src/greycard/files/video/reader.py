"""Decoding a video file, and noticing when it is damaged."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

import av
from av.stream import Disposition

from greycard.colorimetry.spaces import Space
from greycard.errors import FileError, GreycardError
from greycard.files.video.containers import CONTAINERS
from greycard.files.video.frames import space_of

# A playlist under a video's name would make FFmpeg open other files and addresses.
_OPTIONS = {"format_whitelist": ",".join(each.demuxer for each in CONTAINERS), "protocol_whitelist": "file"}
_MISSING_END_S = 0.5


class VideoReader:
    """An open file. `stream` is its picture, and `kind` the container that it really is, whatever its name."""

    def __init__(self, path: Path, container: av.container.InputContainer, threads: int | None) -> None:
        self.path, self.container = path, container
        self.kind = next(each for each in CONTAINERS if each.demuxer in container.format.name.split(","))
        pictures = [stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition]
        if not pictures:
            raise FileError(path, "holds no video")
        self.stream = pictures[0]
        if self.stream.codec_context is None:
            raise FileError(path, "its video codec cannot be decoded")
        self.stream.thread_type, self.stream.thread_count = "AUTO", threads or 0

    def contents(self) -> Iterator[av.VideoFrame | av.Packet]:
        """Yield the picture's frames, each with a rising timestamp, and the packets of the other streams."""
        assert self.stream.time_base is not None
        step = max(round(1 / (self.stream.guessed_rate or 25) / self.stream.time_base), 1)
        last_pts, end_s, delay = None, 0.0, 0
        try:
            for packet in self.container.demux():
                if packet.pts is not None or packet.dts is not None:
                    end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                    end_s = max(end_s, float(end * packet.time_base))
                if packet.is_corrupt:
                    raise self._damage(last_pts, "data is missing")
                if packet.stream.index != self.stream.index:
                    if packet.size:
                        yield packet
                    continue
                for frame in self.stream.decode(packet):
                    if frame.is_corrupt:
                        raise self._damage(last_pts, "a frame is incomplete")
                    if not self.kind.timed:
                        delay = (frame.dts or 0) if last_pts is None else delay
                        frame.pts = None if frame.dts is None else frame.dts - delay
                    if frame.pts is None or (last_pts is not None and frame.pts <= last_pts):
                        frame.pts = 0 if last_pts is None else last_pts + step
                    last_pts, frame.time_base = frame.pts, self.stream.time_base
                    yield frame
        except av.FFmpegError as error:
            raise self._damage(last_pts, error.strerror or "it cannot be decoded") from error
        if last_pts is None:
            raise FileError(self.path, "holds no frame that can be decoded")
        if self._cut_short(end_s):
            raise self._damage(last_pts, "the file ends early")

    def packets(self) -> Iterator[av.Packet]:
        """Yield the packets of all streams, as they are stored."""
        return (packet for packet in self.container.demux() if packet.size)

    def frames(self) -> Iterator[av.VideoFrame]:
        return (item for item in self.contents() if isinstance(item, av.VideoFrame))

    def space(self, frame: av.VideoFrame, given: Space | None = None) -> Space:
        """Return the space of one of the frames, which `given` overrides."""
        try:
            return given or space_of(frame)
        except GreycardError as error:
            raise FileError(self.path, str(error)) from error

    def _cut_short(self, end_s: float) -> bool:
        index = self.stream.index_entries
        if len(index) and index[len(index) - 1].pos + index[len(index) - 1].size > self.path.stat().st_size:
            return True
        return not self.kind.indexed and end_s < (self.container.duration or 0) / av.time_base - _MISSING_END_S

    def _damage(self, pts: int | None, cause: str) -> FileError:
        return FileError(self.path, f"damaged after {float((pts or 0) * (self.stream.time_base or 0)):.2f} s: {cause}")


@contextmanager
def open_video(path: Path, *, threads: int | None = None, max_megapixels: float = inf) -> Iterator[VideoReader]:
    try:
        container = av.open(str(path.absolute()), container_options=_OPTIONS, metadata_errors="surrogateescape")
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else None
        raise FileError(path, cause or "not a video that can be read; it may be damaged or incomplete") from error
    with container:
        reader = VideoReader(path, container, threads)
        megapixels = reader.stream.width * reader.stream.height / 1e6
        if megapixels > max_megapixels:
            raise FileError(path, f"its frames have {megapixels:.1f} megapixels; the limit is {max_megapixels:g}")
        yield reader
