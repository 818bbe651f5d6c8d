"""Running a pixel function over an image: the tables, NumPy or machine code, and threads."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from greycard.colorimetry import kernels
from greycard.colorimetry.curves import LINEAR, Curve
from greycard.colorimetry.spaces import Space, decoding_table

# NumPy does about this many pixels in the time that Numba takes to load. Changing over once they are
# done, in one picture or many, never costs more than twice the better choice.
PIXELS_BEFORE_COMPILING = 16_000_000
_COMPILED_TYPES = tuple(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64)))
_ARRAY_STRIP_PIXELS = 2**14  # NumPy's temporaries stay in the cache.
_COMPILED_STRIP_PIXELS = 2**18  # Threads seldom wait for Python's lock.

_pixels_seen: Counter[tuple[kernels.Steps, np.dtype]] = Counter()
_compiled: dict[tuple[kernels.Steps, np.dtype], Callable[..., None]] = {}
_compiling = Lock()


def run(
    correct: Callable[..., Any],
    terms: np.ndarray,
    space: Space,
    pixels: np.ndarray,
    out: np.ndarray,
    threads: int,
) -> None:
    """Fill `out` with (H, W, 3 or more) `pixels`, corrected by a function of `kernels`. Further channels are copied."""
    dtype = pixels.dtype
    (read, place, write), coding, *tables = _codec(space.curve, *space.levels(dtype), space.clips(dtype), dtype)
    steps = kernels.Steps(read, correct, place, write)
    constants = tuple(map(tuple, terms.astype(type(coding.black)))), coding, *tables
    height, width = pixels.shape[:2]
    _pixels_seen[steps, dtype] += height * width
    if dtype in _COMPILED_TYPES and dtype == out.dtype and _pixels_seen[steps, dtype] > PIXELS_BEFORE_COMPILING:
        with _compiling:
            if (steps, dtype) not in _compiled:
                _compiled[steps, dtype] = kernels.compiled_loop(steps, dtype, *constants)
        loop, strip_pixels = _compiled[steps, dtype], _COMPILED_STRIP_PIXELS
    else:  # NumPy's operations are too short here for threads to gain.
        loop, strip_pixels, threads = kernels.array_loop(steps), _ARRAY_STRIP_PIXELS, 1
    rows = max(strip_pixels // width, 1)
    tops = iter(range(0, height, rows))  # Shared: each thread takes the next strip when it is free.

    def work() -> None:
        for top in tops:
            before, after = pixels[top : top + rows], out[top : top + rows]
            loop(before[..., :3], after[..., :3], *constants)
            after[..., 3:] = before[..., 3:]

    count = min(threads, -(-height // rows))
    with ThreadPoolExecutor(count) as pool:
        others = [pool.submit(work) for _ in range(count - 1)]
        work()
        for other in others:
            other.result()


@lru_cache(maxsize=16)
def _codec(
    curve: Curve, black: float, white: float, clips: bool, dtype: np.dtype
) -> tuple[tuple[Callable[..., Any], ...], kernels.Coding, np.ndarray, np.ndarray]:
    """Return the functions that read, place and write such values, their numbers, and the two tables."""
    whole, span = dtype.kind == "u", white - black
    if curve == LINEAR:
        lowest = 0 if whole else black if clips else -np.inf  # A sensor's noise below black is kept.
        highest = min(white, np.iinfo(dtype).max) if whole else white if clips else np.inf
        numbers = np.array([black, 1 / span, span, black + whole / 2, lowest, highest], np.result_type(dtype, "f4"))
        functions = kernels.read_linear, kernels.place_linear, kernels.write_linear
        return functions, kernels.Coding(*numbers), np.empty(0), np.empty(0)
    last = 4095 if dtype.itemsize == 1 else 65535
    coding = kernels.Coding(*np.array([black, 1 / span, last, 0, 0, 0], np.float32))
    encoding = curve.encode((np.arange(last + 1) / last) ** 2) * span + black
    if whole:
        functions = kernels.read_integer, kernels.place_in_table, kernels.write_integer
        encoding = np.rint(encoding).clip(0, np.iinfo(dtype).max).astype(dtype.type)
        return functions, coding, decoding_table(curve, black, white, dtype.itemsize), encoding
    functions = kernels.read_float, kernels.place_in_table, kernels.write_float
    return functions, coding, decoding_table(curve, 0, 65535, 2), encoding.astype(np.float32)
