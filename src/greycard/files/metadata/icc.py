"""ICC profiles that are three primaries and a curve, and the other ways in which files name such a space."""

import struct
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.curves import LINEAR, Curve, PowerCurve
from greycard.colorimetry.spaces import (
    BRADFORD_FROM_XYZ,
    D65_XYZ,
    NAMED_SPACES,
    Space,
    bradford,
    white_scaled,
    xyz_from_xy,
)
from greycard.errors import GreycardError

_PROFILE_WHITE = np.array([0.9642, 1.0, 0.8249])
_RAMP = np.linspace(0, 1, 4096)
_TITLES = {"srgb": "sRGB", "display-p3": "Display P3", "adobe-rgb": "Compatible with Adobe RGB (1998)"}
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)


@dataclass(frozen=True)
class TableCurve:
    """A curve given by float64 samples of linear light at even steps of the stored value."""

    samples: bytes = field(repr=False)
    scene_light = False

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        linear = np.maximum.accumulate(np.frombuffer(self.samples))
        encoded = np.linspace(0, 1, len(linear))
        return encoded, linear + 1e-9 * encoded  # Flat runs would have no inverse.

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return np.interp(encoded, *self._points).astype(np.result_type(encoded, np.float32))

    def encode(self, linear: np.ndarray) -> np.ndarray:
        return np.interp(linear, *self._points[::-1]).astype(np.result_type(linear, np.float32))


def rendered_space(name: str, xyz_from_rgb: np.ndarray, curve: Curve) -> Space:
    """Return the space with these primaries, adapted to D65: a named one if it is the same."""
    if not (abs(np.linalg.det(xyz_from_rgb)) > 1e-4 and (BRADFORD_FROM_XYZ @ xyz_from_rgb.sum(axis=1) > 0).all()):
        raise GreycardError(f"the primaries of its {name} span no colours; pass --space to say what it holds")
    rgb_from_xyz = white_scaled(np.linalg.inv(bradford(xyz_from_rgb.sum(axis=1), D65_XYZ) @ xyz_from_rgb))
    for known in NAMED_SPACES.values():
        if (
            known.rendered
            and known.curve == curve
            and np.allclose(known.xyz_from_rgb @ rgb_from_xyz, np.eye(3), atol=2e-3)
        ):
            return known
    return Space(name, rgb_from_xyz, curve)


def space_from_primaries(name: str, chromaticities: ArrayLike, curve: Curve) -> Space:
    """Return the space of (4, 2) xy for red, green, blue and white."""
    xy = np.asarray(chromaticities, dtype=np.float64).reshape(4, 2)
    primaries = np.stack([*xy[:3].T, 1 - xy[:3].sum(axis=1)])
    usable = abs(np.linalg.det(primaries)) > 1e-4 and xy[3, 1] > 0
    scales = np.linalg.solve(primaries, xyz_from_xy(xy[3])) if usable else np.zeros(3)
    return rendered_space(name, primaries * scales, curve)


def colour_model(profile: bytes) -> str:
    """Return "RGB", "GRAY", "CMYK" or the like, and "" for what is no profile."""
    return profile[16:20].decode("latin-1").strip() if profile[36:40] == b"acsp" else ""


def tags_of(profile: bytes) -> dict[bytes, bytes]:
    count = min(int.from_bytes(profile[128:132]), (len(profile) - 132) // 12, 200)
    table = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * max(count, 0)])
    return {name: profile[start : start + size] for name, start, size in table}


def leads_both_ways(profile: bytes) -> bool:
    """Whether a profile says how to turn colours back into stored values."""
    return not tags_of(profile).keys().isdisjoint([b"B2A0", b"B2A1", b"rTRC"])


@lru_cache(maxsize=16)
def matrix_space(profile: bytes) -> Space | None:
    """Return the space of an RGB profile, or None if it takes tables or a curve for each channel."""
    tags = tags_of(profile)
    if b"A2B0" in tags or b"A2B1" in tags:
        return None
    try:
        primaries = [struct.unpack_from(">3i", tags[name], 8) for name in (b"rXYZ", b"gXYZ", b"bXYZ")]
        curves = {_curve(tags[name]) for name in (b"rTRC", b"gTRC", b"bTRC")}
    except (KeyError, IndexError, ValueError, ZeroDivisionError, struct.error) as error:
        raise GreycardError("its ICC profile is damaged; pass --space to say what it holds") from error
    return rendered_space("ICC profile", np.array(primaries).T / 65536, curves.pop()) if len(curves) == 1 else None


def _curve(tag: bytes) -> Curve:
    if tag[:4] == b"para":
        kind = int.from_bytes(tag[8:10])
        given = [number / 65536 for number in struct.unpack_from(f">{_PARAMETER_COUNTS[kind]}i", tag, 12)]
        gamma, a, b, c, d, e, f = given + [1, 1, 0, 0, 0, 0, 0][len(given) :]
        if kind in (1, 2):
            c, d, e, f = 0, -b / a, c, c
        if kind == 0 or (kind == 3 and abs(a + b - 1) < 1e-3 and c > 0 and d > 0):
            return _known(PowerCurve(gamma, b / a, d, 1 / c if c else 1.0))
        with np.errstate(all="ignore"):
            samples = np.where(d <= _RAMP, np.maximum(a * _RAMP + b, 0) ** gamma + e, c * _RAMP + f)
    else:
        samples = np.frombuffer(tag, ">u2", struct.unpack_from(">I", tag, 8)[0], 12) / 65535
        if len(samples) < 2:
            return _known(PowerCurve(float(round(samples[0] * 65535) / 256))) if len(samples) else LINEAR
    return _known(TableCurve(samples.tobytes()))


def _known(curve: Curve) -> Curve:
    """Return the exact curve that a profile has rounded, if it is a common one."""
    with np.errstate(all="ignore"):
        samples = curve.decode(_RAMP)
    if not (np.isfinite(samples).all() and samples[-1] > samples[0] + 0.1):
        raise ValueError("the curve does not rise")
    common = (space.curve for space in NAMED_SPACES.values())
    return next((known for known in common if np.allclose(samples, known.decode(_RAMP), 2e-3, 1e-4)), curve)


def profile_of(space: Space) -> bytes:
    """Return a version 2 display profile of a rendered space."""

    def xyz(values: np.ndarray) -> bytes:
        return b"XYZ \0\0\0\0" + np.rint(values * 65536).astype(">i4").tobytes()

    name = _TITLES.get(space.name, "RGB").encode() + b"\0"
    curve = space.curve
    if isinstance(curve, PowerCurve) and not curve.knee:
        points = np.array([curve.gamma * 256])
    else:
        points = curve.decode(np.linspace(0, 1, 1024)).clip(0, 1) * 65535
    tags = {
        b"desc": struct.pack(">4sII", b"desc", 0, len(name)) + name + bytes(78),
        b"cprt": b"text\0\0\0\0No copyright\0",
        b"wtpt": xyz(_PROFILE_WHITE),
    }
    for channel, primary in zip(
        (b"r", b"g", b"b"), (bradford(D65_XYZ, _PROFILE_WHITE) @ space.xyz_from_rgb).T, strict=True
    ):
        tags[channel + b"XYZ"] = xyz(primary)
        tags[channel + b"TRC"] = struct.pack(">4sII", b"curv", 0, len(points)) + np.rint(points).astype(">u2").tobytes()
    table, body, start = len(tags).to_bytes(4), b"", 132 + 12 * len(tags)
    for signature, content in tags.items():
        table += struct.pack(">4sII", signature, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(
        ">I4xI12s6H4s28x", start + len(body), 0x02100000, b"mntrRGB XYZ ", 2000, 1, 1, 0, 0, 0, b"acsp"
    )
    return (header + xyz(_PROFILE_WHITE)[8:]).ljust(128, b"\0") + table + body
