"""What happens to one pixel. Each function takes NumPy arrays, or single numbers inside the compiled loop.

Both do the same operations, and differ only where the processor fuses a product with a sum. Numba
renews its cache only when this file changes, so all that is compiled lives here.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

Values = Any  # One number, or an array of them.
Colour = tuple[Values, Values, Values]
Terms = Any  # A sequence of rows of three numbers.
Shift = Any  # How a pixel's own light changes the terms, as `shift_at` gives it; None under one light.

# A bare literal would turn the compiled arithmetic to float64, and halve its speed.
_ZERO, _HALF, _ONE, _LAST = np.float32(0), np.float32(0.5), np.float32(1), np.float32(65535)
_RUN = 512  # Pixels in the compiled loop's buffers.
_PLANES = 12  # Of a `Field`'s models.
_BRIGHTEST = np.float32(1e30)
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}


def _least(first: Values, second: Values) -> Values:
    """The smaller. Only a NaN in `second` is sure to be passed on."""
    return np.minimum(first, second)


def _most(first: Values, second: Values) -> Values:
    return np.maximum(first, second)


def _where(condition: Values, first: Values, second: Values) -> Values:
    return np.where(condition, first, second)


def _dot(row: Terms, colour: Colour) -> Values:
    return row[0] * colour[0] + row[1] * colour[1] + row[2] * colour[2]


def _row(terms: Terms, at: int, shift: Shift) -> Colour:
    row = terms[at]
    if shift is None:
        return row[0], row[1], row[2]
    per_red, per_blue, red, blue = shift[0][at], shift[1][at], shift[2], shift[3]
    return (
        row[0] + per_red[0] * red + per_blue[0] * blue,
        row[1] + per_red[1] * red + per_blue[1] * blue,
        row[2] + per_red[2] * red + per_blue[2] * blue,
    )


def _times(terms: Terms, first: int, colour: Colour, shift: Shift) -> Colour:
    return (
        _dot(_row(terms, first, shift), colour),
        _dot(_row(terms, first + 1, shift), colour),
        _dot(_row(terms, first + 2, shift), colour),
    )


def toned(colour: Colour, terms: Terms, shift: Shift) -> Colour:
    """Correct linear sRGB that has been through a camera's tone curve. `tone.tone_terms` explains it."""
    red, green, blue = colour
    black, own, shared = terms[10]
    grey = _dot(terms[9], colour)
    floor = _most(_ZERO, _least(_least(black, red), _least(green, blue)))
    plain, strong = _times(terms, 0, colour, shift), _times(terms, 3, (red - floor, green - floor, blue - floor), shift)
    level = shared * grey
    return (
        _nearest_grey(red, grey, plain[0], strong[0], own * red + level, _row(terms, 6, shift)),
        _nearest_grey(green, grey, plain[1], strong[1], own * green + level, _row(terms, 7, shift)),
        _nearest_grey(blue, grey, plain[2], strong[2], own * blue + level, _row(terms, 8, shift)),
    )


def _nearest_grey(value: Values, grey: Values, plain: Values, change: Values, level: Values, shoulder: Terms) -> Values:
    level = _least(_ONE, _most(_ZERO, level))
    fade = level + shoulder[0] * (level * level - level)
    curved = value + (change - change * fade) / (_ONE + shoulder[1] * fade)
    return _most(_least(plain, curved), _least(_most(plain, curved), grey))


def toned_through_srgb(colour: Colour, terms: Terms, shift: Shift) -> Colour:
    """Do the same for other primaries, given the matrices to sRGB and back. No colour is clipped on the way."""
    return _times(terms, 14, toned(_times(terms, 11, colour, None), terms, shift), None)


def scaled(colour: Colour, terms: Terms, shift: Shift) -> Colour:
    """Multiply by a matrix, and keep clipped highlights neutral. `highlights.lift_terms` explains it."""
    red, green, blue = _times(terms, 0, colour, shift)
    clip, slope, ceiling = terms[3]
    brightest = _least(ceiling, _most(_most(red, green), blue))
    headroom = _most(_ONE, brightest)
    return (
        _most(_least(brightest - slope * _most(_ZERO, clip - colour[0]), colour[0] * headroom), red),
        _most(_least(brightest - slope * _most(_ZERO, clip - colour[1]), colour[1] * headroom), green),
        _most(_least(brightest - slope * _most(_ZERO, clip - colour[2]), colour[2] * headroom), blue),
    )


class Field(NamedTuple):
    """The light over a picture, as a function of each pixel's place and colour.

    Attributes:
        models: (rows + 1, planes, columns + 1) `shares.local_models` of the light's red and then its blue.
        down: (height,) where each row of pixels lies among the rows of `models`.
        across: (width,) the same for columns.
    """

    models: np.ndarray
    down: np.ndarray
    across: np.ndarray


# Under one light there is nothing to interpolate, and all the pixels count as one row.
EVEN = Field(np.zeros((2, _PLANES, 2), np.float32), np.zeros(1, np.float32), np.zeros(0, np.float32))


def guide(light: Values, middle: Values) -> Values:
    """Squeeze light into 0..1. The steps are nearly logarithmic about `middle`, and small in noise and in glare."""
    light = _least(_BRIGHTEST, _most(_ZERO, light))
    return light / (light + middle)


def _between(first: Values, second: Values, share: Values) -> Values:
    return first + share * (second - first)


def _model(band: Values, plane: int) -> Values:
    """Go `down` between a plane's rows above and below. Those of all planes lie in turn in `rows`, `step` apart."""
    rows, step, at, down = band
    return _between(rows[2 * plane * step + at], rows[(2 * plane + 1) * step + at], down)


def _gain(shown: Colour, band: Values, first: int) -> Values:
    slopes = _model(band, first), _model(band, first + 1), _model(band, first + 2)
    light = _dot(slopes, shown) + _model(band, first + 3)
    return _ONE / _most(_model(band, first + 4), _least(_model(band, first + 5), light))


def shift_at(colour: Colour, varying: Terms, band: Values) -> Shift:
    """Return the terms' slopes on the gains of red and blue, and how far a pixel's own gains are from the mean."""
    per_red, per_blue, (middle, centre) = varying
    shown = guide(colour[0], middle[0]), guide(colour[1], middle[1]), guide(colour[2], middle[2])
    return per_red, per_blue, _gain(shown, band, 0) - centre[0], _gain(shown, band, _PLANES // 2) - centre[1]


def no_shift(colour: Colour, varying: Terms, band: Values) -> None:
    return None


def _widen(models: np.ndarray, across: np.ndarray, runs: np.ndarray, slot: int) -> None:
    """Bring one row of the models to full width, in a slot of what `_model` reads."""
    for x in range(len(across)):
        left = np.uint32(across[x])
        run, share = runs[x // _RUN], across[x] - np.float32(left)
        for plane in range(_PLANES):
            run[(2 * plane + slot) * _RUN + x % _RUN] = _between(models[plane, left], models[plane, left + 1], share)


class Coding(NamedTuple):
    """How stored values stand for light: `coding.codec_for` makes it, with a `decoding` and an `encoding`."""

    black: Values
    per_level: Values  # One over the span from black to white.
    span: Values
    offset: Values  # Black, and a half more for integers, which are then cut off.
    lowest: Values
    highest: Values
    last_place: Values  # In an encoding table.


def read_linear(value: Values, coding: Coding, decoding: Values) -> Values:
    return (type(coding.black)(value) - coding.black) * coding.per_level  # Numba would widen 16 bits to float64.


def write_linear(light: Values, coding: Coding, encoding: Values) -> Values:
    return _least(coding.highest, _most(coding.lowest, light * coding.span + coding.offset))


def _piecewise(value: Values, base: Values, pieces: Terms) -> Values:
    """A straight line of `value` up to a knee, and then a polynomial of `base`."""
    (knee, slope, start), factors = pieces
    total = factors[0]
    for at in range(1, len(factors)):
        total = total * base + factors[at]
    return _where(value < knee, value * slope + start, total)


def read_polynomial(value: Values, coding: Coding, decoding: Values) -> Values:
    encoded = _least(_ONE, read_linear(value, coding, decoding))
    return _piecewise(encoded, encoded, decoding)


def write_by_root(light: Values, coding: Coding, encoding: Values) -> Values:
    light = _least(_ONE, _most(_ZERO, light))
    return _least(coding.highest, _piecewise(light, np.sqrt(light), encoding))


def write_by_fourth_root(light: Values, coding: Coding, encoding: Values) -> Values:
    light = _least(_ONE, _most(_ZERO, light))
    return _least(coding.highest, _piecewise(light, np.sqrt(np.sqrt(light)), encoding))


def look_up(value: Values, coding: Coding, table: np.ndarray) -> Values:
    return table[value]


def _look_up_float(place: Values, table: np.ndarray) -> Values:
    return table[np.uint16(np.fmin(np.fmax(place, _ZERO), _LAST) + _HALF)] + _ZERO * place  # NaN stays NaN.


def read_float(value: Values, coding: Coding, table: np.ndarray) -> Values:
    return _look_up_float(read_linear(value, coding, table) * _LAST, table)


def write_float(place: Values, coding: Coding, table: np.ndarray) -> Values:
    return _look_up_float(place, table)


def place_float(light: Values, coding: Coding, encoding: Values) -> Values:
    """The place in an encoding table. A square root's steps are near any gamma curve's, so a short table serves."""
    return np.sqrt(_least(_ONE, _most(_ZERO, light))) * coding.last_place


def place_integer(light: Values, coding: Coding, encoding: Values) -> Values:
    return np.uint16(place_float(light, coding, encoding) + _HALF)


def unplaced(light: Values, coding: Coding, encoding: Values) -> Values:
    return light


class Steps(NamedTuple):
    """One of each kind of function above, in the order in which a pixel meets them."""

    read: Callable[..., Values]
    shift: Callable[..., Shift]
    correct: Callable[[Colour, Terms, Shift], Colour]
    place: Callable[..., Values]
    write: Callable[..., Values]


def by_arrays(steps: Steps, pixels: np.ndarray, out: np.ndarray, field: Field, constants: tuple[Any, ...]) -> None:
    """Fill (rows, width, 3 or more) `out` from `pixels` by whole-array operations."""
    terms, varying, coding, decoding, encoding = constants
    band = None
    if varying is not None:
        (models, down, across), (top, left) = field, (each.astype(np.uint16) for each in field[1:])
        rows = models[top[0] : top[-1] + 2].swapaxes(0, 1)
        rows = _between(rows.take(left, axis=2), rows.take(left + 1, axis=2), across - left)
        rows = rows.take([top - top[0], top - top[0] + 1], axis=1)
        band = rows.reshape(-1, *pixels.shape[:2]), 1, 0, (down - top)[:, None]
    with np.errstate(invalid="ignore", over="ignore"):  # NaN and infinity pass through.
        lights = tuple(steps.read(np.ascontiguousarray(np.moveaxis(pixels[..., :3], -1, 0)), coding, decoding))
        for channel, light in enumerate(steps.correct(lights, terms, steps.shift(lights, varying, band))):
            out[..., channel] = steps.write(steps.place(light, coding, encoding), coding, encoding)
    out[..., 3:] = pixels[..., 3:]


def _aligned(count: int, dtype: Any) -> np.ndarray:
    """Return an empty array that starts on a cache line, so that no vector of it lies across two."""
    spare = np.empty(count + 64, dtype)
    return spare[(64 - np.int64(spare.ctypes.data) % 64) // spare.itemsize :][:count]


@cache
def _numba() -> Any:
    import numba
    from numba.extending import overload, register_jitable

    # One instruction each, where NumPy's rule for NaN takes four.
    overload(_least)(lambda first, second: lambda first, second: first if first < second else second)
    overload(_most)(lambda first, second: lambda first, second: first if first > second else second)
    overload(_where)(lambda condition, first, second: lambda condition, first, second: first if condition else second)
    for function in (
        *(_dot, _times, _nearest_grey, toned, toned_through_srgb, scaled, _piecewise, _look_up_float, look_up),
        *(read_linear, read_polynomial, read_float, place_float, place_integer, unplaced, _aligned),
        *(write_by_root, write_by_fourth_root, write_linear, write_float),
        *(_row, guide, _between, _model, _gain, shift_at, no_shift, _widen),
    ):
        register_jitable(forceinline=True, **_OPTIONS)(function)
    return numba


def compiled(steps: Steps, dtype: np.dtype, channels: int, constants: tuple[Any, ...]) -> Callable[..., None]:
    """Return the same work as machine code, on flat arrays of packed pixels. Only the types of `constants` count.

    The function takes the input, the output, whether each has blue first, the field and the constants.
    """
    read, shift, correct, place, write = steps
    stored_type, light_type = dtype.type, np.result_type(dtype, np.float32).type
    place_type = np.uint16 if place is place_integer else light_type
    size = channels * _RUN

    def loop(pixels: Values, out: Values, bgr_in: bool, bgr_out: bool, field: Values, constants: Values) -> None:
        # A short run goes through buffers of its own in three loops. Each can then use vectors whatever the
        # others do, even where `out` is `pixels`. The first and the last treat all channels alike, which is fastest.
        (terms, varying, coding, decoding, encoding), (models, downs, across) = constants, field
        lights, places, kept = _aligned(size, light_type), _aligned(size, place_type), _aligned(size, stored_type)
        runs = _aligned((len(across) // _RUN + 1) * 2 * _PLANES * _RUN, np.float32).reshape(-1, 2 * _PLANES * _RUN)
        length, widened = len(pixels) // len(downs), -1
        for y in range(len(downs)):
            top = int(downs[y])
            for row in range(max(top, widened + 1), top + 2):  # Even rows take one slot, and odd rows the other.
                _widen(models[row], across, runs, row % 2)
            down, widened = np.abs(downs[y] - np.float32(top + top % 2)), top + 1
            for start in range(0, length, size):
                part = slice(y * length + start, y * length + min(start + size, length))
                before, after, rows = pixels[part], out[part], runs[start // size % len(runs)]
                for at in range(len(before)):
                    lights[at] = read(before[at], coding, decoding)
                    if channels > 3:
                        kept[at] = before[at]
                for at in range(len(before) // channels):
                    first, green, last = lights[channels * at], lights[channels * at + 1], lights[channels * at + 2]
                    colour = (last, green, first) if bgr_in else (first, green, last)
                    red, green, blue = correct(colour, terms, shift(colour, varying, (rows, _RUN, at, down)))
                    first, last = (blue, red) if bgr_out else (red, blue)
                    places[channels * at] = place(first, coding, encoding)
                    places[channels * at + 1] = place(green, coding, encoding)
                    places[channels * at + 2] = place(last, coding, encoding)
                    for other in range(3, channels):  # Unused, but gaps would keep the loop from using vectors.
                        places[channels * at + other] = place(lights[channels * at + other], coding, encoding)
                for at in range(len(before)):
                    value, is_colour = stored_type(write(places[at], coding, encoding)), at % channels < 3
                    after[at] = value if channels == 3 or is_colour else kept[at]

    numba = _numba()
    flat = numba.from_dtype(dtype)[::1]
    signature = flat.copy(readonly=True), flat, numba.boolean, numba.boolean, *map(numba.typeof, (EVEN, constants))
    return machine_code(loop, signature)


def machine_code(loop: Callable[..., None], *signature: Any) -> Callable[..., None]:
    """Compile a loop that leaves other threads free, for a signature or else for whatever it is given."""
    try:
        return _numba().njit(*signature, nogil=True, cache=True, **_OPTIONS)(loop)
    except (RuntimeError, OSError):  # There is nowhere to keep the cache, or the disk is full.
        return _numba().njit(*signature, nogil=True, **_OPTIONS)(loop)
