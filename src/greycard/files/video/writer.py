"""Writing a video again with new pixels, and everything else as it was."""

import io
from collections.abc import Callable
from fractions import Fraction
from itertools import chain
from math import ceil
from pathlib import Path

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.stream import Discard
from av.video.frame import PictureType

from greycard.errors import FileError
from greycard.files.video.encoders import candidates, encoder_options
from greycard.files.video.reader import VideoReader

_MUXERS = {".mkv": "matroska", ".m4v": "mp4", ".mts": "mpegts", ".m2ts": "mpegts"}
_COLOUR_TAGS = ("color_range", "color_primaries", "color_trc", "colorspace")
# Starts of the tags that describe the old encoding.
_STALE_TAGS = (
    "major_brand",
    "minor_version",
    "compatible_brands",
    "encoder",
    "duration",
    "bps",
    "number_of_",
    "_statistics",
    "alpha_mode",
)
_LOST_SIDE_DATA = {
    SideData.DOVI_RPU_BUFFER: "Dolby Vision metadata",
    SideData.DYNAMIC_HDR_PLUS: "HDR10+ metadata",
    SideData.MASTERING_DISPLAY_METADATA: "mastering display metadata",
    SideData.AMBIENT_VIEWING_ENVIRONMENT: "viewing environment metadata",
    SideData.SPHERICAL: "360-degree metadata",
    SideData.STEREO3D: "stereo metadata",
    SideData.ICC_PROFILE: "the ICC profile",
}


def transcode(
    reader: VideoReader,
    target: Path,
    change: Callable[[av.VideoFrame], av.VideoFrame],
    *,
    quality: int | None = None,
    threads: int | None = None,
) -> tuple[str, ...]:
    """Pass each frame through `change` into `target`, and copy the other streams. Return notes on what was lost."""
    contents, ahead = reader.contents(), []
    for first in contents:  # Only a decoded frame tells the colour tags and the rotation.
        ahead.append(first)
        if isinstance(first, av.VideoFrame):
            break
    assert isinstance(first, av.VideoFrame)
    muxer = _MUXERS.get(target.suffix.lower(), target.suffix.lower()[1:])
    options = _muxer_options(muxer, reader)
    try:
        with av.open(
            str(target.absolute()), "w", muxer, container_options=options, metadata_errors="surrogateescape"
        ) as output:
            copies, notes = _add_streams(output, reader, first, quality, threads)
            picture = copies[reader.stream.index]
            assert isinstance(picture, av.VideoStream)
            durations: dict[int | None, int] = {}

            def encode(frame: av.VideoFrame | None) -> None:
                for packet in picture.encode(frame):
                    packet.duration = durations.pop(packet.pts, 0)  # Encoders drop it, and the last frame needs it.
                    output.mux(packet)

            for item in chain(ahead, contents):
                if isinstance(item, av.VideoFrame):
                    if (item.width, item.height) != (picture.width, picture.height):
                        notes.append("the frame size changes; all frames have the size of the first")
                    durations[item.pts] = item.duration
                    frame = change(item)
                    frame.pict_type = PictureType.NONE  # Or the encoder must repeat the source's choices.
                    encode(frame)
                    notes = list(dict.fromkeys(notes))
                elif item.stream.index in copies:
                    item.stream = copies[item.stream.index]
                    output.mux(item)
            encode(None)
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise FileError(reader.path, f"cannot be written as {target.suffix}: {error.strerror}") from error
    return tuple(notes)


def _muxer_options(muxer: str, reader: VideoReader) -> dict[str, str]:
    if muxer == "mpegts":
        return {"mpegts_copyts": "1"}
    if muxer not in ("mov", "mp4"):
        return {"avoid_negative_ts": "disabled"} if muxer != "avi" else {}
    # A track's start is stored in the movie's time scale, which by default counts milliseconds.
    scale = Fraction(reader.stream.time_base or 1).denominator
    named_keys = any("." in key for key in reader.container.metadata)
    flags = "+faststart" + "+use_metadata_tags" * named_keys
    return {"movflags": flags, "video_track_timescale": str(scale), "movie_timescale": str(scale * ceil(96000 / scale))}


def _lasting(metadata: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in metadata.items() if not key.lower().startswith(_STALE_TAGS)}


def _add_streams(
    output: av.container.OutputContainer,
    reader: VideoReader,
    first: av.VideoFrame,
    quality: int | None,
    threads: int | None,
) -> tuple[dict[int, av.stream.Stream], list[str]]:
    """Return the new streams by the index of the old, and notes."""
    copies: dict[int, av.stream.Stream] = {}
    notes: list[str] = []
    lost = []
    for stream in reader.container.streams:
        codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
        if stream.index == reader.stream.index:
            copy: av.stream.Stream = _add_picture(output, reader, first, quality, threads, notes)
        elif _can_copy(stream, output.format.name):
            copy = output.add_stream_from_template(stream, opaque=True)
        elif stream.type == "audio":
            raise FileError(reader.path, f"its {codec or 'unknown'} sound cannot be kept in {output.format.name}")
        else:
            # The muxer makes the timecode's track and the hidden one of the chapters again.
            if "timecode" not in stream.metadata and stream.discard != Discard.all:
                lost.append(f"{stream.type} track {stream.index}")
            continue
        copy.metadata.update(_lasting(stream.metadata))
        copy.disposition = stream.disposition
        copies[stream.index] = copy
    output.metadata.update(_lasting(reader.container.metadata))
    output.set_chapters(reader.container.chapters())
    lost += _lost_from_picture(reader.stream, first, copies[reader.stream.index], output.format.name)
    return copies, notes + [f"not kept: {', '.join(lost)}"] * bool(lost)


def _lost_from_picture(old: av.VideoStream, first: av.VideoFrame, new: av.stream.Stream, muxer: str) -> list[str]:
    lost = [name for kind, name in _LOST_SIDE_DATA.items() if kind in first.side_data]
    if "alpha_mode" in map(str.lower, old.metadata):
        lost.append("transparency")
    if first.rotation and muxer in ("avi", "mpegts"):
        lost.append("rotation")
    has_aspect = muxer in ("mov", "mp4") or new.codec_context.name in ("libx264", "libx264rgb", "libx265", "mpeg4")
    if old.sample_aspect_ratio not in (None, 1) and not has_aspect:
        lost.append(f"the pixel aspect ratio {old.sample_aspect_ratio}")
    return lost


def _can_copy(stream: av.stream.Stream, muxer: str) -> bool:
    """Whether the muxer takes the stream, which only writing a header tells for sure."""
    if stream.type == "data":
        return False
    try:
        with av.open(io.BytesIO(), "w", muxer) as trial:
            if stream.type == "attachment":
                return muxer == "matroska"
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


def _add_picture(
    output: av.container.OutputContainer,
    reader: VideoReader,
    first: av.VideoFrame,
    quality: int | None,
    threads: int | None,
    notes: list[str],
) -> av.VideoStream:
    source = reader.stream

    def add(container: av.container.OutputContainer, encoder: str, pixel_format: str) -> av.VideoStream:
        options = encoder_options(encoder, source, quality)
        if output.format.name == "avi":
            options["bf"] = "0"  # AVI has no times for reordered frames.
        if first.interlaced_frame:
            options["flags"] = "+ildct+ilme"
        rate = source.guessed_rate or source.average_rate
        stream = container.add_stream(encoder, rate, options, time_base=source.time_base)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, pixel_format
        stream.thread_type, stream.thread_count = "AUTO", threads or 0
        stream.codec_context.field_order = source.codec_context.field_order
        for tag in _COLOUR_TAGS:
            setattr(stream, tag, getattr(first, tag))
        if source.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = source.sample_aspect_ratio
        if encoder == "libx265" and output.format.name in ("mov", "mp4"):
            stream.codec_tag = "hvc1"  # The only tag that Apple's players take.
        if SideData.DISPLAYMATRIX in first.side_data:
            stream.set_display_matrix(np.asarray(first.side_data[SideData.DISPLAYMATRIX]).view(np.int32).tolist())
        return stream

    for encoder, pixel_format in candidates(source, first.format):
        try:
            with av.open(io.BytesIO(), "w", output.format.name) as trial:
                add(trial, encoder, pixel_format)
                trial.start_encoding()
        except (av.FFmpegError, ValueError):
            continue
        stream = add(output, encoder, pixel_format)
        old, new = (each.codec_context.codec.canonical_name for each in (source, stream))
        if old != new or (pixel_format != first.format.name and encoder != "libx264rgb"):
            notes.append(f"written as {new} {pixel_format}; the source is {old} {first.format.name}")
        return stream
    raise FileError(reader.path, f"no encoder can write its {first.format.name} frames to {output.format.name}")
