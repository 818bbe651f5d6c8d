"""Motion photos: a clip after the image, which the XMP announces and which is found from the file's end."""

import re

_ANNOUNCEMENT = re.compile(rb"(:(?:MotionPhoto|MicroVideo)(?:\s*=\s*[\"']|>\s*))1")
_MAIN_TYPE = re.compile(rb"(Item:Mime(?:\s*=\s*[\"']|>\s*)image/)(?:hei[cf]|avif)")
_SAMSUNG_POINTER = re.compile(rb"(?<=MotionPhoto_Datampv2)....", re.DOTALL)


def without_clip(xmp: bytes) -> bytes:
    return _ANNOUNCEMENT.sub(rb"\g<1>0", xmp)


def in_jpeg(xmp: bytes) -> bytes:
    """Say that the image before the clip is now a JPEG."""
    return _MAIN_TYPE.sub(rb"\g<1>jpeg", xmp, count=1)


def placed_at(trailer: bytes, start: int) -> bytes:
    """Return a trailer for its new place. Samsung's also says how far into the file its clip starts."""
    return _SAMSUNG_POINTER.sub(lambda _: (start + trailer.find(b"ftyp") - 4).to_bytes(4), trailer)
