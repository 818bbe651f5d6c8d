"""Running a pixel function over an image, by NumPy or by machine code on threads."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from greycard.colorimetry import kernels
from greycard.colorimetry.coding import codec_for
from greycard.colorimetry.spaces import Space
from greycard.colorimetry.strips import by_palette, by_strips, copy_channels, has_palette

# NumPy does about this many pixels in the time that Numba takes to load. Changing over once they are
# done, in one picture or many, never costs more than twice the better choice.
# By a palette it does twice as many.
PIXELS_BEFORE_COMPILING = 16_000_000
_COMPILED_TYPES = tuple(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64)))
_ARRAY_STRIP_PIXELS = 2**15  # NumPy's temporaries stay in the cache.
_COMPILED_STRIP_PIXELS = 2**18  # Threads seldom wait for Python's lock.

_Kind = tuple[kernels.Steps, np.dtype, int]
_pixels_seen: Counter[_Kind] = Counter()
_loops: dict[_Kind, Callable[..., None]] = {}
_compiling = Lock()
_pixels_foreseen = 0


def foresee(pixels: int) -> None:
    """Say that this process will correct about so many pixels, so that it need not start them with NumPy."""
    global _pixels_foreseen
    _pixels_foreseen = max(pixels, _pixels_foreseen)


def run(
    correct: Callable[..., Any],
    terms: np.ndarray,
    space: Space,
    pixels: np.ndarray,
    out: np.ndarray,
    threads: int,
    *,
    compiled: bool = False,
) -> None:
    """Fill `out` with (H, W, 3 or more) `pixels`, corrected by a function of `kernels`. Further channels are copied."""
    dtype, (height, width, channels) = pixels.dtype, pixels.shape
    read, place, write, coding, *curve = codec_for(space.curve, *space.levels(dtype), space.clips(dtype), dtype)
    steps = kernels.Steps(read, correct, place, write)
    constants = tuple(map(tuple, terms.astype(type(coding.black)))), coding, *curve
    kind = steps, dtype, channels
    _pixels_seen[kind] += height * width // (2 if has_palette(pixels) else 1)
    pays = compiled or _pixels_seen[kind] + _pixels_foreseen > PIXELS_BEFORE_COMPILING
    if pays and dtype in _COMPILED_TYPES and dtype == out.dtype:
        if kind not in _loops:
            with _compiling:
                _loops[kind] = _loops.get(kind) or kernels.compiled(*kind, constants)
        _pixels_seen[kind] += PIXELS_BEFORE_COMPILING if compiled else 0  # From now on, for every caller.
        fill = partial(_by_machine_code, _loops[kind], constants=constants)
        by_strips(fill, pixels, out, strip_pixels=_COMPILED_STRIP_PIXELS, threads=threads)
    else:
        fill = partial(kernels.by_arrays, steps, constants=constants)
        # NumPy's operations are too short here for threads to gain.
        by_palette(partial(by_strips, fill, strip_pixels=_ARRAY_STRIP_PIXELS, threads=1), pixels, out, threads)


def _by_machine_code(loop: Callable[..., None], pixels: np.ndarray, out: np.ndarray, constants: Any) -> None:
    """Run the loop on the strips' own memory where that is packed RGB or BGR, and else on a packed copy."""
    bgr_in, bgr_out = (each.shape[2] == 3 and each.strides[2] < 0 for each in (pixels, out))
    pixels, out = pixels[..., :: -1 if bgr_in else 1], out[..., :: -1 if bgr_out else 1]
    before, after = (each if each.flags.c_contiguous else np.empty(each.shape, each.dtype) for each in (pixels, out))
    copy_channels(pixels, before)
    loop(before.reshape(-1), after.reshape(-1), bgr_in, bgr_out, constants)
    copy_channels(after, out)
