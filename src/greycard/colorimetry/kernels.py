"""What happens to one pixel. Each function takes NumPy arrays, or single numbers inside the compiled loop.

Both do the same operations in the same order, so they give the same result. Numba renews its cache
only when this file changes, so all that is compiled lives here.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

Values = Any  # One number, or an array of them.
Colour = tuple[Values, Values, Values]
Terms = Any  # A sequence of rows of three numbers.

# A bare literal would turn the compiled arithmetic to float64, and halve its speed.
_ZERO, _HALF, _ONE, _LAST = np.float32([0, 0.5, 1, 65535])
_RUN = 512  # Pixels in the compiled loop's buffers.


def _least(first: Values, second: Values) -> Values:
    """The smaller. Only a NaN in `second` is sure to be passed on."""
    return np.minimum(first, second)


def _most(first: Values, second: Values) -> Values:
    return np.maximum(first, second)


def _dot(row: Terms, colour: Colour) -> Values:
    return row[0] * colour[0] + row[1] * colour[1] + row[2] * colour[2]


def _times(rows: Terms, first: int, colour: Colour) -> Colour:
    return _dot(rows[first], colour), _dot(rows[first + 1], colour), _dot(rows[first + 2], colour)


def toned(colour: Colour, terms: Terms) -> Colour:
    """Correct linear sRGB that has been through a camera's tone curve. `tone.tone_terms` explains it."""
    red, green, blue = colour
    black, own, shared = terms[10]
    grey = _dot(terms[9], colour)
    floor = _most(_ZERO, _least(_least(black, red), _least(green, blue)))
    plain, strong = _times(terms, 0, colour), _times(terms, 3, (red - floor, green - floor, blue - floor))
    level = shared * grey
    return (
        _nearest_grey(red, grey, plain[0], strong[0], own * red + level, terms[6]),
        _nearest_grey(green, grey, plain[1], strong[1], own * green + level, terms[7]),
        _nearest_grey(blue, grey, plain[2], strong[2], own * blue + level, terms[8]),
    )


def _nearest_grey(value: Values, grey: Values, plain: Values, change: Values, level: Values, shoulder: Terms) -> Values:
    level = _least(_ONE, _most(_ZERO, level))
    fade = level * (shoulder[0] + shoulder[1] * level)
    curved = value + change * (_ONE - fade) / (_ONE + shoulder[2] * fade)
    return _most(_least(plain, curved), _least(_most(plain, curved), grey))


def toned_through_srgb(colour: Colour, terms: Terms) -> Colour:
    """Do the same for other primaries, given the matrices to sRGB and back. No colour is clipped on the way."""
    return _times(terms, 14, toned(_times(terms, 11, colour), terms))


def scaled(colour: Colour, terms: Terms) -> Colour:
    """Multiply by a matrix, and keep clipped highlights neutral. `highlights.lift_terms` explains it."""
    red, green, blue = _times(terms, 0, colour)
    clip, slope, ceiling = terms[3]
    brightest = _least(ceiling, _most(_most(red, green), blue))
    headroom = _most(_ONE, brightest)
    return (
        _most(_least(brightest - slope * _most(_ZERO, clip - colour[0]), colour[0] * headroom), red),
        _most(_least(brightest - slope * _most(_ZERO, clip - colour[1]), colour[1] * headroom), green),
        _most(_least(brightest - slope * _most(_ZERO, clip - colour[2]), colour[2] * headroom), blue),
    )


class Coding(NamedTuple):
    """The numbers between stored values and linear light. Those that a step does not read are zero."""

    black: Values
    per_level: Values  # One over the span from black to white.
    span: Values  # Linear light to stored values, or its square root to places in the encoding table.
    offset: Values
    lowest: Values
    highest: Values


def read_linear(value: Values, coding: Coding, table: np.ndarray) -> Values:
    return (value - coding.black) * coding.per_level


def read_integer(value: Values, coding: Coding, table: np.ndarray) -> Values:
    return table[value]


def read_float(value: Values, coding: Coding, table: np.ndarray) -> Values:
    return table[np.uint16(np.fmin(np.fmax(read_linear(value, coding, table), _ZERO), _ONE) * _LAST + _HALF)]


def place_linear(light: Values, coding: Coding) -> Values:
    return _least(coding.highest, _most(coding.lowest, light * coding.span + coding.offset))


def place_in_table(light: Values, coding: Coding) -> Values:
    """The square root's steps are close to those of any gamma curve, so a short table serves."""
    return np.uint16(np.sqrt(_least(_ONE, _most(_ZERO, light))) * coding.span + _HALF)


def write_linear(place: Values, before: Values, table: np.ndarray) -> Values:
    return place


def write_integer(place: Values, before: Values, table: np.ndarray) -> Values:
    return table[place]


def write_float(place: Values, before: Values, table: np.ndarray) -> Values:
    return table[place] + _ZERO * before  # What was not a number stays so.


class Steps(NamedTuple):
    """One of each kind of function above, in the order in which a pixel meets them."""

    read: Callable[..., Values]
    correct: Callable[[Colour, Terms], Colour]
    place: Callable[..., Values]
    write: Callable[..., Values]


def array_loop(steps: Steps) -> Callable[..., None]:
    """Return the function that fills (rows, width, 3) `out` from `pixels` by whole-array operations."""
    read, correct, place, write = steps

    def loop(pixels: Values, out: Values, terms: Terms, coding: Coding, decoding: Values, encoding: Values) -> None:
        stored = np.ascontiguousarray(np.moveaxis(pixels, -1, 0))
        with np.errstate(invalid="ignore", over="ignore"):  # NaN and infinity pass through.
            for channel, light in enumerate(correct(tuple(read(stored, coding, decoding)), terms)):
                out[..., channel] = write(place(light, coding), stored[channel], encoding)

    return loop


@cache
def _numba() -> Any:
    import numba
    from numba.extending import overload, register_jitable

    # One instruction each, where NumPy's rule for NaN takes four.
    overload(_least)(lambda first, second: lambda first, second: first if first < second else second)
    overload(_most)(lambda first, second: lambda first, second: first if first > second else second)
    for function in (
        *(_dot, _times, _nearest_grey, toned, toned_through_srgb, scaled, read_linear, read_integer, read_float),
        *(place_linear, place_in_table, write_linear, write_integer, write_float),
    ):
        register_jitable(error_model="numpy", forceinline=True)(function)
    return numba


def compiled_loop(steps: Steps, dtype: np.dtype, *constants: Any) -> Callable[..., None]:
    """Return the same function as machine code, for any strides. `constants` are a sample of its last arguments."""
    read, correct, place, write = steps
    light_type = np.float64 if dtype == np.float64 and read is read_linear else np.float32
    place_type = np.uint16 if place is place_in_table else dtype.type

    def loop(pixels: Values, out: Values, terms: Terms, coding: Coding, decoding: Values, encoding: Values) -> None:
        # Look-ups and strides get loops of their own, so that the arithmetic between them runs in vectors.
        lights, places = np.empty(3 * _RUN, light_type), np.empty(3 * _RUN, place_type)
        for row in range(pixels.shape[0]):
            for left in range(0, pixels.shape[1], _RUN):
                before, after = pixels[row, left : left + _RUN], out[row, left : left + _RUN]
                for at in range(len(before)):
                    for channel in range(3):
                        lights[channel * _RUN + at] = read(before[at, channel], coding, decoding)
                for at in range(len(before)):
                    red, green, blue = correct((lights[at], lights[_RUN + at], lights[2 * _RUN + at]), terms)
                    places[at] = place(red, coding)
                    places[_RUN + at] = place(green, coding)
                    places[2 * _RUN + at] = place(blue, coding)
                for at in range(len(before)):
                    for channel in range(3):
                        after[at, channel] = write(places[channel * _RUN + at], before[at, channel], encoding)

    numba = _numba()
    image = numba.types.Array(numba.from_dtype(dtype), 3, "A")
    signature = (image.copy(readonly=True), image, *map(numba.typeof, constants))
    try:
        return numba.njit(signature, nogil=True, error_model="numpy", cache=True)(loop)
    except (RuntimeError, OSError):  # There is nowhere to keep the cache, or the disk is full.
        return numba.njit(signature, nogil=True, error_model="numpy")(loop)
