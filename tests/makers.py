"""Synthetic raw files in the makers' own formats, as far as LibRaw and the editors need them."""

import numpy as np

from greycard.files.metadata.ifd import ASCII, BYTE, LONG, RATIONAL, SHORT, UNDEFINED, Field, Layout, serialise
from tests.dng import BAYER

HEADER = b"II*\0\x08\0\0\0"
_DETAILS, _NOTE, _DATA = 1024, 1024 + 18, 4096


def _write(path, names, size, bits, compression, data, note):
    """One strip of `data`, and a maker note that starts at `_NOTE`."""
    longs = {254: 0, 256: size[1], 257: size[0], 273: _DATA, 278: size[0], 279: len(data), 34665: _DETAILS}
    shorts = {258: [bits], 259: [compression], 262: [32803], 277: [1], 33421: [2, 2]}
    first = {tag: Field.of(LONG, [value]) for tag, value in longs.items()}
    first |= {tag: Field.of(SHORT, values) for tag, values in shorts.items()}
    first |= {tag: Field.of(ASCII, name.encode() + b"\0") for tag, name in zip((271, 272), names, strict=True)}
    first[33422] = Field.of(BYTE, BAYER.ravel())
    head = (HEADER + serialise(first, Layout(), 8)).ljust(_DETAILS, b"\0")
    head += serialise({37500: Field.of(UNDEFINED, note)}, Layout(), _DETAILS)
    path.write_bytes(head.ljust(_DATA, b"\0") + data)
    return path


def _mosaic(linear, white):
    ys, xs = np.indices(linear.shape[:2])
    return np.rint(linear[ys, xs, BAYER[ys % 2, xs % 2]].clip(0, 1) * white).astype("<u2").tobytes()


def _nikon_note(light, exposures):
    gains = [part for gain in (1 / light[0], 1 / light[2], 1, 1) for part in (round(gain * 10000), 10000)]
    tags = {1: Field.of(UNDEFINED, b"0210"), 12: Field.of(RATIONAL, gains), 0x3D: Field.of(SHORT, [0] * 4)}
    tags[0xB0] = Field.of(UNDEFINED, b"0100" + np.array([exposures > 1, exposures, 0], "<u4").tobytes())
    return b"Nikon\0\2\x10\0\0" + HEADER + serialise(tags, Layout(), 8)


def write_nef(path, linear, light, exposures=1):
    """Write (H, W, 3) sensor values. A multiple exposure is balanced for `light` first, as the camera does."""
    data = _mosaic(linear / light if exposures > 1 else linear, 16383)
    return _write(path, ("NIKON CORPORATION", "NIKON D810"), linear.shape, 14, 1, data, _nikon_note(light, exposures))


def write_small_nef(path, size, light):
    """Write a small raw of a card that is grey under `light`: 12 bits each of Y, Y, Cb and Cr."""
    pair = (700 | 700 << 12 | 2048 << 24 | 2048 << 36).to_bytes(6, "little")
    data = pair * (size[0] * size[1] // 2)
    return _write(path, ("NIKON CORPORATION", "NIKON D810"), size, 12, 34713, data, _nikon_note(light, 1))


def write_pef(path, linear, light, exposures=1, signature=b"AOC\0II"):
    settings = bytes(10) + bytes([8 | (exposures > 1)]) + bytes(12)
    tags = {0x201: Field.of(SHORT, np.rint(8192 / light[[0, 1, 1, 2]])), 0x205: Field.of(UNDEFINED, settings)}
    note = signature + serialise(tags, Layout(), len(signature) + _NOTE * signature.startswith(b"AOC"))
    data = _mosaic(linear / light if exposures > 1 else linear, 16383)
    return _write(path, ("PENTAX", "PENTAX K-5"), linear.shape, 16, 1, data, note)


def write_canon_multiple_exposure(path, balanced):
    """Canon does not record the gains."""
    note = serialise({0x4021: Field.of(LONG, [16, 1, 0, 2])}, Layout(), _NOTE)
    return _write(path, ("Canon", "Canon EOS 6D"), balanced.shape, 16, 1, _mosaic(balanced, 16383), note)
