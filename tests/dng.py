"""Synthetic DNG files."""

import struct

import numpy as np
import tifffile

CANON_5DS = np.array([[6250, -711, -808], [-5153, 12794, 2636], [-1249, 2198, 5610]]) / 1e4
BAYER = np.array([[0, 1], [1, 2]])
X_TRANS = np.array(
    [["RGB".index(c) for c in row] for row in ["GGRGGB", "GGBGGR", "BRGRBG", "GGBGGR", "GGRGGB", "RBGBRG"]]
)
ILLUMINANT_A, D65 = 17, 21


def rationals(tag, values, kind=10):
    numbers = np.rint(np.ravel(values) * 10000).astype(int).tolist()
    return tag, kind, len(numbers), [part for number in numbers for part in (number, 10000)]


def opcode(kind, *parts):
    """`parts` are integers, and arrays in their big-endian type."""
    body = b"".join(struct.pack(">I", part) if isinstance(part, int) else part.tobytes() for part in parts)
    return struct.pack(">4I", kind, 0x01030000, 0, len(body)) + body


def opcode_tag(tag, *opcodes):
    content = struct.pack(">I", len(opcodes)) + b"".join(opcodes)
    return tag, 7, len(content), content


def gain_map(gains, *area):
    """`gains` is (rows, columns, planes); `area` is top, left, bottom, right, plane, planes and the two pitches."""
    rows, columns, planes = gains.shape
    grid = np.array([1 / (rows - 1), 1 / (columns - 1), 0, 0], ">f8")
    return opcode(9, *area, rows, columns, grid, planes, gains.astype(">f4"))


def gain_map_tag(gains, height, width):
    """The tag of a phone's four shading maps, one for each Bayer site; `gains` is (rows, columns, 3)."""
    maps = [gain_map(gains[..., [colour]], *site, height, width, 0, 1, 2, 2) for site, colour in np.ndenumerate(BAYER)]
    return opcode_tag(51009, *maps)


def write_dng(
    path,
    linear,
    *,
    camera_from_xyz=CANON_5DS,
    as_shot=None,
    pattern=BAYER,
    black=512,
    white=16383,
    clip=None,
    orientation=1,
    captured_at=None,
    model="Test sensor",
    make="Greycard",
    tags=(),
    dtype=np.uint16,
    **layout,
):
    """Write (H, W, colours) linear sensor values, 1 at the white level, as a DNG. Returns `path`.

    Args:
        camera_from_xyz: The D65 matrix, a dict from illuminant code to matrix, or None.
        as_shot: The camera's response to white, or None.
        pattern: The colour at each site of the mosaic; None for a linear or a monochrome DNG.
        black: A level, or a repeating 2-D pattern of them.
        clip: The stored value at which the sensor really saturates.
        captured_at: A datetime.
        tags: More (code, type, count, value) tags. They replace those of the same code.
        dtype: The stored type. Floats are neither rounded nor clipped.
        **layout: For tifffile.
    """
    height, width, colours = linear.shape
    ys, xs = np.ogrid[:height, :width]
    black = np.atleast_2d(black)
    floor = black[ys % black.shape[0], xs % black.shape[1]]
    every = [(50706, 1, 4, (1, 4, 0, 0)), (271, 2, 0, make), (272, 2, 0, model), (50708, 2, 0, model)]
    every += [(274, 3, 1, orientation), (50713, 3, 2, black.shape)]
    if pattern is None:
        planes, floor = colours, floor[..., None]
    else:
        planes, linear = 1, linear[ys, xs, pattern[ys % pattern.shape[0], xs % pattern.shape[1]]]
        every += [(33421, 3, 2, pattern.shape), (33422, 1, pattern.size, bytes(pattern.ravel().tolist()))]
        every += [(50710, 1, colours, bytes(range(colours)))]
    every += [(50714, 4, black.size * planes, np.repeat(black, planes).tolist()), (50717, 4, planes, [white] * planes)]
    matrices = camera_from_xyz if isinstance(camera_from_xyz, dict) else {D65: camera_from_xyz}
    for slot, (illuminant, matrix) in enumerate(matrices.items()):
        if matrix is not None:
            every += [rationals(50721 + slot, matrix), (50778 + slot, 3, 1, illuminant)]
    if as_shot is not None:
        every.append(rationals(50728, as_shot, kind=5))
    stored = linear * np.float32(white - black.max()) + floor
    stored = (np.clip(np.rint(stored), 0, clip or white) if dtype == np.uint16 else stored).astype(dtype)
    tifffile.imwrite(
        path,
        stored.squeeze(),
        photometric="minisblack" if planes == 1 else 34892,
        planarconfig="contig" if planes > 1 else None,
        subfiletype=0,
        datetime=captured_at,
        metadata=None,
        extratags=list({tag[0]: (*tag, True) for tag in (*every, *tags)}.values()),
        **layout,
    )
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags[262].overwrite(34892 if pattern is None else 32803)
    return path
