"""Choosing an encoder: the source's own codec where the container takes it, at a quality that hides the second pass."""

import os
from collections.abc import Iterator

import av

from greycard.files.video.frames import bit_depth

DEFAULT_QUALITY = 90
_ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9", "vp8": "libvpx", "av1": "libsvtav1"}
_OWN_ENCODER = (
    "prores",
    "dnxhd",
    "v210",
    "mjpeg",
    "mpeg4",
    "ffv1",
    "ffvhuff",
    "huffyuv",
    "utvideo",
    "png",
    "qtrle",
    "rawvideo",
)
_FALLBACKS = ("libx264", "libvpx-vp9", "ffv1", "png")
_PRORES_422_PROFILES = {"apco": "0", "apcs": "1", "apcn": "2"}


def encoder_options(encoder: str, source: av.VideoStream, quality: int | None = None) -> dict[str, str]:
    """Return FFmpeg's options for a quality of 1 to 100. Lossless and editing codecs ignore it."""
    loss = 100 - (quality or DEFAULT_QUALITY)
    match encoder:
        case "libx264" | "libx264rgb":
            return {"crf": f"{15 + 0.3 * loss:g}"}
        case "libx265":
            return {"crf": f"{17 + 0.3 * loss:g}", "x265-params": "log-level=none"}
        case "libvpx-vp9":
            return {"crf": str(18 + 4 * loss // 10), "cpu-used": "3", "row-mt": "1"}
        case "libvpx":
            return {"crf": str(4 + loss // 2), "b": "100M"}
        case "libsvtav1":
            os.environ.setdefault("SVT_LOG", "1")  # Its only switch against a page of chatter on standard error.
            return {"crf": str(18 + 4 * loss // 10)}
        case "mjpeg" | "mpeg4":
            return dict.fromkeys(("qmin", "qmax"), str(1 + loss // 6))
        case "prores":
            if "444" in source.format.name:
                return {"profile": "5" if source.codec_tag == "ap4x" else "4"}
            return {"profile": _PRORES_422_PROFILES.get(source.codec_tag, "3")}
        case "dnxhd":
            deep = "dnxhr_hqx" if bit_depth(source.format) > 8 else "dnxhr_hq"
            return {"profile": deep if "422" in source.format.name else "dnxhr_444"}
    return {}


def candidates(source: av.VideoStream, pixel_format: av.VideoFormat) -> Iterator[tuple[str, str]]:
    """Yield (encoder, pixel format), best first: all that keep the pixel format come before any that change it."""
    if pixel_format.has_palette:
        pixel_format = av.VideoFormat("rgba")
    codec = source.codec_context.codec.canonical_name
    own = "libx264rgb" if codec == "h264" and pixel_format.is_rgb else _ENCODERS.get(codec, codec)
    known = codec in _ENCODERS or codec in _OWN_ENCODER
    encoders = [name for name in (own,) * known + _FALLBACKS if name in av.codecs_available]
    formats = {name: [form.name for form in av.Codec(name, "w").video_formats or [pixel_format]] for name in encoders}
    # ProRes 4444 decodes to 12 bits and encodes from 10, and H.264 encodes RGB from one layout only.
    nearest = {"prores": pixel_format.name.replace("12", "10"), "libx264rgb": "rgb24"}
    for name in encoders:
        if (wanted := nearest.get(name, pixel_format.name)) in formats[name]:
            yield name, wanted
    depth = "10le" * (bit_depth(pixel_format) > 8)
    for wanted in (f"yuv444p{depth}", f"yuv420p{depth}"):
        yield from ((name, wanted) for name in encoders if wanted in formats[name])
