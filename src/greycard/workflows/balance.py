"""Correcting one image in memory."""

import os
from functools import partial
from typing import Unpack

import numpy as np

from greycard.colorimetry.correction import Correction, core_count
from greycard.colorimetry.mixed import MixedCorrection
from greycard.workflows import arrays, mosaics
from greycard.workflows.inputs import Image, load_photo, reordered
from greycard.workflows.options import BalanceKeywords, Options
from greycard.workflows.pipeline import correction_for, light_of


def balance(image: Image, **keywords: Unpack[BalanceKeywords]) -> np.ndarray:
    """Return a white-balanced copy of an image.

    An array keeps its shape, type, channel order and alpha, and a mosaic stays a mosaic.
    A file comes back upright, and a raw file developed to sRGB. It takes the arguments of `estimate`, and these:

    Keyword Args:
        light: What to remove: None to estimate it, an `Estimate` of any image, the light's linear
            RGB in the image's own space, a temperature in kelvin, or a `Temperature`, which has a tint.
        strength: The share of the correction to make, from 0 to 2; 1 by default.
        warmth_mired: How much warmer than neutral to leave the picture; negative is cooler.
    """
    return balanced(image, Options.of(keywords, BalanceKeywords))


def find_correction(image: Image, **keywords: Unpack[BalanceKeywords]) -> Correction | MixedCorrection:
    """Return what `balance` would do to an image, as a value to keep, apply to other frames or give to `write_cube`.

    Where `mixed=True` finds several lights it is a `MixedCorrection`, which suits only this picture, at any size.
    """
    options = Options.of(keywords, BalanceKeywords)
    return correction_for(light_of(load_photo(image, options), options, core_count()), options)


def balanced(image: Image, options: Options, threads: int | None = None) -> np.ndarray:
    """Do as `balance` does, given checked options."""
    if isinstance(image, str | os.PathLike) and not options.pattern:
        from greycard.workflows.still import balanced_pixels

        return np.ascontiguousarray(reordered(balanced_pixels(image, options), options.order))
    photo, threads = load_photo(image, options), threads or core_count()
    correct = partial(correction_for(light_of(photo, options, threads), options).apply, threads=threads)
    if options.pattern:
        return mosaics.corrected(arrays.native(np.asarray(image)), options.pattern, photo.space, correct)
    offsets = mosaics.rgb_offsets(photo.space)
    if photo.pixels.shape[2] == 4 or offsets.any():
        pixels = mosaics.shifted(correct(photo.pixels), offsets, photo.space)
        return np.ascontiguousarray(reordered(pixels, options.order))
    return correct(reordered(photo.pixels, options.order), order=options.order)
