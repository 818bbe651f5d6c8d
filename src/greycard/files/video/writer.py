"""Writing a video again with new pixels, and everything else as it was."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import repeat
from math import ceil
from pathlib import Path

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream
from av.video.frame import PictureType
from av.video.reformatter import ColorRange

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.loops import foresee
from greycard.errors import FileError
from greycard.files.video.carried import Carried
from greycard.files.video.containers import Container, container_of
from greycard.files.video.frames import corrected
from greycard.files.video.reader import VideoReader, open_video
from greycard.files.video.tracks import Muxer, Track, copied, encoded
from greycard.notes import Note, Topic

# Starts of the tags that describe the old encoding.
_BRANDS = ("major_brand", "minor_version", "compatible_brands")
_STALE_TAGS = (*_BRANDS, "encoder", "software", "duration", "bps", "number_of_", "_statistics", "alpha_mode")


def rewrite(
    source: Path,
    target: Path,
    corrections: Iterable[Correction | None] | None,
    *,
    quality: int | None = None,
    threads: int | None = None,
) -> tuple[Note, ...]:
    """Write `source` to `target` with one correction a frame, and return notes on what was changed or lost.

    With no `corrections`, the picture is copied as it is wherever the container takes it.
    """
    container = container_of(target)
    with open_video(source, threads=threads) as reader:
        carrier, carried = reader.kind.carrier, Carried()
        if carrier is not None:
            with source.open("rb") as file:
                carried = carrier.read(file)
        carrier = carrier if carrier is container.carrier else None
        muxer, tracks = _tracks(reader, container, with_covers=carrier is None)
        picture = copied(reader, reader.stream, muxer) if corrections is None and reader.kind.timed else Track(None)
        if picture.add is None:
            with open_video(source, threads=1) as start:  # Only a decoded frame tells the colour tags and the rotation.
                picture = encoded(reader, next(start.frames()), muxer, quality, threads)
            corrections = corrections or repeat(None)
        tracks[reader.stream.index] = picture
        tags, options = carrier.padding(len(carried.header)) if carrier and carried.header else ({}, {})
        try:
            resized = _write(reader, target, muxer._replace(options=muxer.options | options), tracks, tags, corrections)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise FileError(source, f"cannot be written as {target.suffix}: {error.strerror}") from error
        if carrier is not None:
            with target.open("r+b") as file:
                carrier.write(file, carried)
        lost = [words for _, track in sorted(tracks.items()) for words in track.lost] + _lost_tags(reader, target)
        lost += ["XMP"] * (carrier is None and b"<x:xmpmeta" in carried.header + carried.trailer)
    notes = [Note(Topic.WRITING, words) for each in tracks.values() for words in each.changed]
    notes += [Note(Topic.WRITING, "the frame size changes; all frames have the size of the first")] * resized
    return (*notes, *[Note(Topic.LEFT_OUT, f"not kept: {', '.join(lost)}")] * bool(lost))


def _tracks(reader: VideoReader, container: Container, with_covers: bool) -> tuple[Muxer, dict[int, Track]]:
    """Return the muxer that keeps the most, and how it takes each track but the picture, by its index."""
    streams = [each for each in reader.container.streams if each.index != reader.stream.index]
    streams = [each for each in streams if with_covers or Disposition.attached_pic not in each.disposition]
    sounds, tried = [each for each in streams if each.type == "audio" and each.codec_context], []
    for name in container.muxers:
        muxer = Muxer(name, {**container.options, **_options_like(reader, container, name)}, container)
        tracks = {stream.index: copied(reader, stream, muxer) for stream in streams}
        tried.append((sum(len(2 * tracks[x.index].lost + tracks[x.index].changed) for x in sounds), muxer, tracks))
        if not tried[-1][0] or container.demuxer != reader.kind.demuxer:
            break
    _, muxer, tracks = min(tried, key=lambda each: each[0])
    for sound in sounds:
        if tracks[sound.index].add is None and container.demuxer != reader.kind.demuxer:
            raise FileError(reader.path, f"its {sound.codec_context.name} sound cannot be kept in {muxer.name}")
    return muxer, tracks


def _options_like(reader: VideoReader, container: Container, muxer: str) -> dict[str, str]:
    """Return the muxer's options that follow from the source."""
    if muxer == "mpegts":  # Blu-ray's kind, which AVCHD uses, has four more bytes before each packet's mark.
        with reader.path.open("rb") as file:
            return {"mpegts_m2ts_mode": str(int(file.read(4 * 192)[4::192] == b"GGGG"))}
    if not container.indexed:
        return {}
    # A track's start is stored in the movie's time scale, which by default counts milliseconds.
    scale = Fraction(reader.stream.time_base or 1).denominator
    options = {"video_track_timescale": str(scale), "movie_timescale": str(scale * ceil(96000 / scale))}
    brand = {"brand": reader.container.metadata.get("major_brand", "mp42")} if muxer != container.muxers[0] else {}
    full_range = reader.stream.color_range == ColorRange.JPEG  # Unless told, the muxer tags only what is fully tagged.
    return options | brand | {"movflags": "+write_colr" if full_range else "-write_colr"}


def _lasting(metadata: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in metadata.items() if not key.lower().startswith(_STALE_TAGS)}


def _lost_tags(reader: VideoReader, target: Path) -> list[str]:
    with open_video(target, threads=1) as written:
        kept = {text.lower() for tag in written.container.metadata.items() for text in tag}
        chapters = len(written.container.chapters()) < len(reader.container.chapters())
    lost = [
        key for key, value in _lasting(reader.container.metadata).items() if not {key.lower(), value.lower()} & kept
    ]
    return ["the capture date" if key == "creation_time" else f"the tag {key}" for key in lost] + [
        "chapters"
    ] * chapters


def _write(
    reader: VideoReader,
    target: Path,
    muxer: Muxer,
    tracks: dict[int, Track],
    padding: dict[str, str],
    corrections: Iterable[Correction | None] | None,
) -> bool:
    """Write the file. Return whether the frames' size changes."""
    options, tags = dict(muxer.options), _lasting(reader.container.metadata)
    if muxer.container.indexed:
        named = bool(padding) or any("." in key for key in tags)
        options["movflags"] += "+faststart" + "+use_metadata_tags" * named
    with av.open(
        str(target.absolute()), "w", muxer.name, container_options=options, metadata_errors="surrogateescape"
    ) as output:
        copies: dict[int, Stream] = {}
        for index, track in sorted(tracks.items()):
            if track.add is not None:
                copy = copies[index] = track.add(output)
                copy.metadata.update(_lasting(reader.container.streams[index].metadata))
                copy.disposition = reader.container.streams[index].disposition
        output.metadata.update(tags | padding)
        output.set_chapters(reader.container.chapters())
        return _mux(reader, output, copies, None if corrections is None else iter(corrections))


def _mux(
    reader: VideoReader,
    output: OutputContainer,
    copies: dict[int, Stream],
    corrections: Iterator[Correction | None] | None,
) -> bool:
    picture, resized = copies[reader.stream.index], False
    assert isinstance(picture, av.VideoStream)
    durations: dict[int | None, int] = {}
    foresee(reader.stream.frames * picture.width * picture.height // 4)  # Colour is stored at half the size, or more.

    def encode(frame: av.VideoFrame | None) -> None:
        for packet in picture.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)  # Encoders drop it, and the last frame needs it.
            output.mux(packet)

    for item in reader.packets() if corrections is None else reader.contents():
        if isinstance(item, av.VideoFrame) and corrections is not None:
            resized |= (item.width, item.height) != (picture.width, picture.height)
            durations[item.pts], correction = item.duration, next(corrections)
            frame = item if correction is None else corrected(item, correction)
            frame.pict_type = PictureType.NONE  # Or the encoder must repeat the source's choices.
            encode(frame)
        elif isinstance(item, av.Packet) and item.stream.index in copies:
            item.stream = copies[item.stream.index]
            output.mux(item)
    if corrections is not None:
        encode(None)
    return resized
