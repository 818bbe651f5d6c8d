"""How each track is to be written. Muxers drop much in silence, so each way is first tried in memory and read back."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.sidedata.sidedata import Type as SideData
from av.stream import Discard, Stream

from greycard.errors import FileError
from greycard.files.metadata.h273 import UNSPECIFIED
from greycard.files.video.carried import ADTS_TAG
from greycard.files.video.containers import Container
from greycard.files.video.encoders import DEFAULT_QUALITY, Encoder, candidates
from greycard.files.video.frames import meaning
from greycard.files.video.reader import VideoReader, open_video

_FAILURES = (av.FFmpegError, ValueError, IndexError, StopIteration)
_TRIAL_PACKETS = 8
_ADTS_IN_AVI = ADTS_TAG.decode().ljust(4, "\0")
_CAMERA_RECORD = b"MDPM"  # AVCHD keeps the capture date and the exposure inside the picture's stream.
_SIDE_DATA = {
    SideData.DOVI_RPU_BUFFER: "Dolby Vision metadata",
    SideData.DYNAMIC_HDR_PLUS: "HDR10+ metadata",
    SideData.MASTERING_DISPLAY_METADATA: "mastering display metadata",
    SideData.CONTENT_LIGHT_LEVEL: "light level metadata",
    SideData.AMBIENT_VIEWING_ENVIRONMENT: "viewing environment metadata",
    SideData.SPHERICAL: "360-degree metadata",
    SideData.STEREO3D: "stereo metadata",
    SideData.ICC_PROFILE: "the ICC profile",
    SideData.A53_CC: "closed captions",
}


class Muxer(NamedTuple):
    name: str
    options: dict[str, str]
    container: Container


class Track(NamedTuple):
    """How to add a track to a file, and in words what of it is `lost` and what is `changed`."""

    add: Callable[[OutputContainer], Any] | None
    lost: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()


@contextmanager
def _read_back(muxer: Muxer, write: Callable[[OutputContainer], None]) -> Iterator[InputContainer]:
    with io.BytesIO() as memory:
        with av.open(memory, "w", muxer.name, container_options=muxer.options) as trial:
            write(trial)
        memory.seek(0)
        with av.open(memory, "r", muxer.container.demuxer, metadata_errors="replace") as written:
            yield written


def _codec(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"


def _tag(stream: Stream) -> str | None:
    """Return the four letters by which MP4 and MOV name the codec."""
    with suppress(AttributeError, UnicodeDecodeError):
        tag: str = stream.codec_tag  # type: ignore[attr-defined]
        return tag if tag.isprintable() else None
    return None


def _add_copy(stream: Stream, tag: str | None, output: OutputContainer) -> Stream:
    copy = output.add_stream_from_template(stream, opaque=True)
    if tag and copy.codec_context:
        copy.codec_context.codec_tag = tag
    return copy


def copied(reader: VideoReader, stream: Stream, muxer: Muxer) -> Track:
    """Find out how a track can be copied as it is."""
    old_tag = _tag(stream) if reader.kind.indexed and muxer.container.indexed else None

    def write(tag: str | None, trial: OutputContainer) -> None:
        copy = _add_copy(stream, tag, trial)
        with open_video(reader.path, threads=1) as source:
            for packet in islice((x for x in source.container.demux(stream.index) if x.size), _TRIAL_PACKETS):
                packet.stream = copy
                trial.mux(packet)

    if stream.type == "attachment" and muxer.name == "matroska":
        return Track(partial(_add_copy, stream, None))
    # Of data tracks, FFmpeg can write again the description of GoPro's alone.
    for tag in dict.fromkeys([old_tag, None, _ADTS_IN_AVI] if stream.codec_context or _is_gopro(stream) else []):
        with suppress(*_FAILURES), _read_back(muxer, partial(write, tag)) as written:
            new = written.streams[0]
            if (new.type, _codec(new)) == (stream.type, _codec(stream)):
                retagged = stream.type == "audio" and old_tag not in (None, _tag(new))
                words = f"its {old_tag} sound is now tagged {_tag(new)}, which fewer players may know"
                return Track(partial(_add_copy, stream, tag), changed=(words,) * retagged)
    if stream.type == "audio":
        return Track(None, (f"sound track {stream.index} ({_tag(stream) or _codec(stream)})",))
    # The muxer makes the timecode's track and the hidden one of the chapters again.
    remade = stream.type == "data" and ("timecode" in stream.metadata or stream.discard == Discard.all)
    return Track(None, (f"{stream.type} track {stream.index}",) * (not remade))


def _is_gopro(stream: Stream) -> bool:
    return "GoPro MET" in stream.metadata.get("handler_name", "")


def _has_camera_record(frame: av.VideoFrame) -> bool:
    entries = frame.side_data[:]  # A type may occur twice.
    return any(each.type == SideData.SEI_UNREGISTERED and _CAMERA_RECORD in bytes(each) for each in entries)


def encoded(reader: VideoReader, first: av.VideoFrame, muxer: Muxer, quality: int | None, threads: int | None) -> Track:
    """Find the best encoder with which the picture's numbers keep their meaning."""
    source = reader.stream

    def add(encoder: Encoder, layout: str, output: OutputContainer) -> av.VideoStream:
        options = encoder.options(100 - (quality or DEFAULT_QUALITY), source)
        options |= {} if muxer.container.timed else {"bf": "0"}
        options |= {"flags": "+ildct+ilme"} if first.interlaced_frame else {}
        options |= {"udu_sei": "1"} if _has_camera_record(first) else {}
        rate = source.guessed_rate or source.average_rate
        stream = output.add_stream(encoder.name, rate, options, time_base=source.time_base)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, layout
        stream.thread_type, stream.thread_count = "AUTO", threads or 0
        stream.codec_context.field_order = source.codec_context.field_order
        for tag in ("color_range", "color_primaries", "color_trc", "colorspace"):
            setattr(stream, tag, getattr(first, tag))
        if source.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = source.sample_aspect_ratio
        if encoder.name == "libx265" and muxer.container.indexed:
            stream.codec_tag = "hvc1"  # The only tag that Apple's players take.
        if SideData.DISPLAYMATRIX in first.side_data:
            stream.set_display_matrix(np.asarray(first.side_data[SideData.DISPLAYMATRIX]).view(np.int32).tolist())
        return stream

    def write(encoder: Encoder, layout: str, trial: OutputContainer) -> None:
        stream = add(encoder, layout, trial)
        for packet in (*stream.encode(first), *stream.encode(None)):
            packet.pts, packet.dts, packet.duration = 0, 0, first.duration or 1  # x265 gives a lone frame no time.
            trial.mux(packet)

    tracks = []
    for encoder, layout in candidates(source, first.format):
        with suppress(*_FAILURES), _read_back(muxer, partial(write, encoder, layout)) as written:
            new, frame = written.streams.video[0], next(written.decode(video=0))
            pairs = zip(meaning(first), meaning(frame), strict=True)
            *tags, levels = (old in (kept, UNSPECIFIED) for old, kept in pairs)
            same = _codec(new) == _codec(source) and layout in (first.format.name, "rgb24")
            words = f"written as {_codec(new)} {layout}; the source is {_codec(source)} {first.format.name}"
            lost = ("the colour tags",) * (not all(tags)) + _lost(source, first, new, frame)
            if levels or first.format.is_rgb:
                tracks.append(Track(partial(add, encoder, layout), lost, (words,) * (not same)))
            if tracks and all(tags):
                return tracks[-1]
    if not tracks:
        raise FileError(reader.path, f"no encoder can write its {first.format.name} frames to {muxer.name}")
    return tracks[0]


def _lost(old: av.VideoStream, before: av.VideoFrame, new: av.VideoStream, after: av.VideoFrame) -> tuple[str, ...]:
    aspect = old.sample_aspect_ratio or 1
    losses = {name: kind in before.side_data and kind not in after.side_data for kind, name in _SIDE_DATA.items()} | {
        "transparency": "alpha_mode" in map(str.lower, old.metadata),
        "rotation": before.rotation != after.rotation,
        f"the pixel aspect ratio {aspect}": abs(float(new.sample_aspect_ratio or 1) / float(aspect) - 1) > 0.005,
        "the camera's record of the capture date": _has_camera_record(before) and not _has_camera_record(after),
    }
    return tuple(name for name, lost in losses.items() if lost)
