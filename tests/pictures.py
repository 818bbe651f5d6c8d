"""What the tests of still files share: scenes, profiles, and exiftool as an oracle."""

import json
import shutil
import struct
import subprocess

import cv2
import numpy as np
import pytest

from greycard.colorimetry.spaces import SRGB

SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic", ".exr"]
WARM = np.array([1.3, 1.0, 0.7])


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


def tags_of(*paths):
    """Each file's tags, by "Group:Name"."""
    return json.loads(exiftool("-j", "-G0", "-n", *paths))


def linear_scene(astronaut, side=128):
    """The portrait in linear sRGB, muted and dimmed so that no space or light clips it."""
    linear = SRGB.decode(cv2.resize(astronaut, (side, side), interpolation=cv2.INTER_AREA))
    return 0.02 + 0.35 * linear + 0.2 * linear.mean(axis=2, keepdims=True)


def stored(linear, space=SRGB, dtype=np.uint8):
    """Linear sRGB as the values that `space` stores."""
    own = linear @ np.linalg.solve(space.xyz_from_rgb, SRGB.xyz_from_rgb).T
    return np.rint(space.curve.encode(own.clip(0, 1)) * np.iinfo(dtype).max).astype(dtype)


def table_profile(xyz_d50_from_rgb, gamma, *, reversible=True):
    """An RGB profile with no matrix and no curves, only look-up tables."""
    corners = np.stack(np.meshgrid(*[[0.0, 1.0]] * 3, indexing="ij"), axis=-1).reshape(-1, 3)
    ramp, line = np.linspace(0, 1, 4096), np.array([0.0, 1.0])

    def table(matrix, before, grid, after):
        head = struct.pack(">4s4x3Bx", b"mft2", 3, 3, 2) + np.rint(matrix * 65536).astype(">i4").tobytes()
        values = np.concatenate([np.tile(before, 3), grid.ravel(), np.tile(after, 3)])
        return head + struct.pack(">HH", len(before), len(after)) + np.rint(values * 65535).astype(">u2").tobytes()

    white = b"XYZ \0\0\0\0" + struct.pack(">3i", 63190, 65536, 54061)
    tags = {b"wtpt": white, b"A2B0": table(np.eye(3), ramp**gamma, corners @ xyz_d50_from_rgb.T / 2, line)}
    if reversible:
        tags[b"B2A0"] = table(2 * np.linalg.inv(xyz_d50_from_rgb), line, corners, ramp ** (1 / gamma))
    index, body, start = len(tags).to_bytes(4), b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        index += struct.pack(">4sII", name, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    kind = b"spac" if reversible else b"scnr"
    header = struct.pack(">I4xI12s12x4s28x", start + len(body), 0x02100000, kind + b"RGB XYZ ", b"acsp") + white[8:]
    return header.ljust(128, b"\0") + index + body
