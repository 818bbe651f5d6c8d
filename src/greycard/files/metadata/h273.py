"""The code points of ITU-T H.273, by which PNG, HEIF and video files name their colour space."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from greycard.colorimetry.curves import BT709_CURVE, LINEAR, SRGB_CURVE, Curve, PowerCurve
from greycard.colorimetry.spaces import D65_XY, Space
from greycard.files.metadata import icc


@dataclass(frozen=True)
class HlgCurve:
    """Hybrid log-gamma of ITU-R BT.2100, to and from scene light."""

    a: float = 0.17883277
    b: float = 0.28466892
    c: float = 0.55991073
    scene_light = True

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return np.where(encoded <= 0.5, encoded**2 / 3, (np.exp((encoded - self.c) / self.a) + self.b) / 12)

    def encode(self, linear: np.ndarray) -> np.ndarray:
        high = self.a * np.log(np.maximum(12 * linear, 1) - self.b) + self.c
        return np.where(linear <= 1 / 12, np.sqrt(3 * np.maximum(linear, 0)), high)


UNSPECIFIED, SRGB_TRANSFER, HLG_TRANSFER = 2, 13, 18
CAMERA_TRANSFERS = (1, 6, 14, 15)  # Four codes for the curve of BT.709.
# Curves of more range than a screen's. Only HLG has an entry in `_CURVES`.
HDR_CURVES = {9: "log", 10: "log", 16: "PQ", 17: "ST 428", HLG_TRANSFER: "HLG"}
_CURVES: dict[int, Curve] = {4: PowerCurve(2.2), 5: PowerCurve(2.8), 8: LINEAR, HLG_TRANSFER: HlgCurve()}
_CURVES |= dict.fromkeys(CAMERA_TRANSFERS, BT709_CURVE)

# Red, green, blue and white.
SRGB_PRIMARIES = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06), D65_XY)
_SMPTE_C = ((0.63, 0.34), (0.31, 0.595), (0.155, 0.07), D65_XY)
_P3, _ILLUMINANT_C = ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)), (0.310, 0.316)
_PRIMARIES = {
    4: ("bt470m", ((0.67, 0.33), (0.21, 0.71), (0.14, 0.08), _ILLUMINANT_C)),
    5: ("bt601-625", ((0.64, 0.33), (0.29, 0.60), (0.15, 0.06), D65_XY)),
    6: ("bt601-525", _SMPTE_C),
    7: ("smpte240", _SMPTE_C),
    8: ("film", ((0.681, 0.319), (0.243, 0.692), (0.145, 0.049), _ILLUMINANT_C)),
    9: ("bt2020", ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), D65_XY)),
    11: ("dci-p3", (*_P3, (0.314, 0.351))),
    12: ("display-p3", (*_P3, D65_XY)),
    22: ("ebu3213", ((0.63, 0.34), (0.295, 0.605), (0.155, 0.077), D65_XY)),
}


@lru_cache(maxsize=16)
def space_from_codes(primaries: int, transfer: int) -> Space:
    """Return the space that two code points name, adapted to D65. What they leave open is sRGB's."""
    name, chromaticities = _PRIMARIES.get(primaries, ("bt709", SRGB_PRIMARIES))
    name += "-hlg" * (transfer == HLG_TRANSFER)
    return icc.space_from_primaries(name, chromaticities, _CURVES.get(transfer, SRGB_CURVE))


def hdr_curve(profile: bytes) -> str | None:
    """Return the name of the HDR curve that an ICC profile declares, by its code or in its title."""
    tags = icc.tags_of(profile)
    words = tags.get(b"desc", b"")[12:].replace(b"\0", b"").replace(b"_", b" ").replace(b"-", b" ").split()
    named = (name for name in ("PQ", "HLG") if name.encode() in words)
    return HDR_CURVES.get(int.from_bytes(tags.get(b"cicp", b"")[9:10])) or next(named, None)
