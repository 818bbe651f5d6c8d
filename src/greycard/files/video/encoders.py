"""Choosing an encoder: the source's own codec where the container takes it, at a quality that hides the second pass."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

import av

from greycard.files.video.frames import bit_depth

DEFAULT_QUALITY = 90


class Encoder(NamedTuple):
    """How one codec is written.

    Attributes:
        name: FFmpeg's.
        options: Its options, given how far the quality lies below 100, and the source.
        layout: The pixel format that it takes in place of the one that its decoder gives.
    """

    name: str
    options: Callable[[int, av.VideoStream], dict[str, str]] = lambda loss, source: {}
    layout: Callable[[str], str] = str


def _x264(loss: int, source: av.VideoStream) -> dict[str, str]:
    return {"crf": f"{15 + 0.3 * loss:g}"}


def _quantiser(loss: int, source: av.VideoStream) -> dict[str, str]:
    return dict.fromkeys(("qmin", "qmax"), str(1 + loss // 6))


def _av1(loss: int, source: av.VideoStream) -> dict[str, str]:
    os.environ.setdefault("SVT_LOG", "1")  # Its only switch against a page of chatter on standard error.
    return {"crf": str(18 + 4 * loss // 10)}


def _prores(loss: int, source: av.VideoStream) -> dict[str, str]:
    profiles = {"apco": "0", "apcs": "1", "apcn": "2", "ap4x": "5"}
    return {"profile": profiles.get(source.codec_tag, "4" if "444" in source.format.name else "3")}


def _dnxhr(loss: int, source: av.VideoStream) -> dict[str, str]:
    deep = "dnxhr_hqx" if bit_depth(source.format) > 8 else "dnxhr_hq"
    return {"profile": deep if "422" in source.format.name else "dnxhr_444"}


_ENCODERS = {
    "h264": Encoder("libx264", _x264),
    "h264 rgb": Encoder("libx264rgb", _x264, lambda layout: "rgb24"),
    "hevc": Encoder("libx265", lambda loss, _: {"crf": f"{17 + 0.3 * loss:g}", "x265-params": "log-level=none"}),
    "vp9": Encoder("libvpx-vp9", lambda loss, _: {"crf": str(18 + 4 * loss // 10), "cpu-used": "3", "row-mt": "1"}),
    "vp8": Encoder("libvpx", lambda loss, _: {"crf": str(4 + loss // 2), "b": "100M"}),
    "av1": Encoder("libsvtav1", _av1),
    "mjpeg": Encoder("mjpeg", _quantiser),
    "mpeg4": Encoder("mpeg4", _quantiser),
    "prores": Encoder("prores", _prores, lambda layout: layout.replace("12", "10")),
    "dnxhd": Encoder("dnxhd", _dnxhr),
    **{name: Encoder(name) for name in ("v210", "ffv1", "ffvhuff", "huffyuv", "utvideo", "png", "qtrle", "rawvideo")},
}
_FALLBACKS = ("h264", "vp9", "ffv1", "png")


def candidates(source: av.VideoStream, pixel_format: av.VideoFormat) -> Iterator[tuple[Encoder, str]]:
    """Yield (encoder, pixel format), best first: all that keep the pixel format come before any that change it."""
    if pixel_format.has_palette:
        pixel_format = av.VideoFormat("rgba")
    codec = source.codec_context.codec.canonical_name
    wanted = [f"{codec} rgb"] * pixel_format.is_rgb + [codec, *_FALLBACKS]
    encoders = [_ENCODERS[name] for name in dict.fromkeys(wanted) if name in _ENCODERS]
    depth = "10le" * (bit_depth(pixel_format) > 8)
    for changed in (None, f"yuv444p{depth}", f"yuv420p{depth}"):
        for encoder in (each for each in encoders if each.name in av.codecs_available):
            layout = changed or encoder.layout(pixel_format.name)
            if layout in [form.name for form in av.Codec(encoder.name, "w").video_formats or [pixel_format]]:
                yield encoder, layout
