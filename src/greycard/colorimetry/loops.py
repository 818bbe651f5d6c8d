"""Running a pixel function over an image, by NumPy or by machine code on threads."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from greycard.colorimetry import kernels
from greycard.colorimetry.coding import codec_for
from greycard.colorimetry.spaces import Space
from greycard.colorimetry.strips import Fill, by_palette, by_strips, copy_channels, has_palette

# NumPy does about this many pixels in the time that Numba takes to load. Changing over once they are
# done, in one picture or many, never costs more than twice the better choice.
# By a palette it does twice as many.
PIXELS_BEFORE_COMPILING = 16_000_000
_MIXED_COST = 4  # Pixels under one light that take NumPy as long as one under several.
_COMPILED_TYPES = tuple(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64)))
_ARRAY_STRIP_PIXELS = 2**15  # NumPy's temporaries stay in the cache.
_COMPILED_STRIP_PIXELS = 2**18  # Threads seldom wait for Python's lock.
_MIXED_STRIP_PIXELS = 2**20  # Each strip widens two rows of the field afresh.

_Kind = tuple[kernels.Steps, np.dtype, int]
_pixels_seen: Counter[_Kind] = Counter()
_loops: dict[_Kind, Callable[..., None]] = {}
_compiling = Lock()
_pixels_foreseen = 0


class Work(NamedTuple):
    """A function of `kernels` and its terms. Under several lights, also the rest of what `kernels.shift_at` reads."""

    correct: Callable[..., Any]
    terms: np.ndarray
    varying: tuple[Any, ...] | None = None
    field: kernels.Field = kernels.EVEN

    def within(self, rows: slice) -> "Work":
        """Return the work on some rows of the picture."""
        return self if self.varying is None else self._replace(field=self.field._replace(down=self.field.down[rows]))


def foresee(pixels: int) -> None:
    """Say that this process will correct about so many pixels, so that it need not start them with NumPy."""
    global _pixels_foreseen
    _pixels_foreseen = max(pixels, _pixels_foreseen)


def run(work: Work, space: Space, pixels: np.ndarray, out: np.ndarray, threads: int, *, compiled: bool = False) -> None:
    """Fill `out` with corrected (H, W, 3 or more) `pixels`. Further channels are copied."""
    dtype, (height, width, channels), mixed = pixels.dtype, pixels.shape, work.varying is not None
    read, place, write, coding, *curve = codec_for(space.curve, *space.levels(dtype), space.clips(dtype), dtype)
    steps = kernels.Steps(read, kernels.shift_at if mixed else kernels.no_shift, work.correct, place, write)
    terms, *varying = (
        tuple(map(tuple, np.array(rows, type(coding.black)))) for rows in (work.terms, *(work.varying or ()))
    )
    constants = terms, tuple(varying) or None, coding, *curve
    kind = steps, dtype, channels
    _pixels_seen[kind] += int(height * width * (_MIXED_COST if mixed else 0.5 if has_palette(pixels) else 1))
    pays = compiled or _pixels_seen[kind] + _pixels_foreseen > PIXELS_BEFORE_COMPILING

    def fill_by(loop: Callable[..., None]) -> Fill:
        return lambda strip, place, rows: loop(strip, place, work.within(rows).field, constants)

    if pays and dtype in _COMPILED_TYPES and dtype == out.dtype:
        if kind not in _loops:
            with _compiling:
                _loops[kind] = _loops.get(kind) or kernels.compiled(*kind, constants)
        _pixels_seen[kind] += PIXELS_BEFORE_COMPILING if compiled else 0  # From now on, for every caller.
        fill = fill_by(partial(_by_machine_code, _loops[kind]))
        by_strips(
            fill, pixels, out, strip_pixels=_MIXED_STRIP_PIXELS if mixed else _COMPILED_STRIP_PIXELS, threads=threads
        )
    else:  # NumPy's operations are too short here for threads to gain.
        whole = partial(
            by_strips, fill_by(partial(kernels.by_arrays, steps)), strip_pixels=_ARRAY_STRIP_PIXELS, threads=1
        )
        whole(pixels, out) if mixed else by_palette(whole, pixels, out, threads)


def _by_machine_code(loop: Callable[..., None], pixels: np.ndarray, out: np.ndarray, *rest: Any) -> None:
    """Run the loop on the strips' own memory where that is packed RGB or BGR, and else on a packed copy."""
    bgr_in, bgr_out = (each.shape[2] == 3 and each.strides[2] < 0 for each in (pixels, out))
    pixels, out = pixels[..., :: -1 if bgr_in else 1], out[..., :: -1 if bgr_out else 1]
    before, after = (each if each.flags.c_contiguous else np.empty(each.shape, each.dtype) for each in (pixels, out))
    copy_channels(pixels, before)
    loop(before.reshape(-1), after.reshape(-1), bgr_in, bgr_out, *rest)
    copy_channels(after, out)
