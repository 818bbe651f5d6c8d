"""Finding the light in one image."""

from typing import Unpack

from greycard.colorimetry.correction import core_count
from greycard.inference.estimate import Estimate
from greycard.workflows.inputs import Image, load_photo
from greycard.workflows.options import EstimateKeywords, Options
from greycard.workflows.pipeline import light_of


def estimate(image: Image, **keywords: Unpack[EstimateKeywords]) -> Estimate:
    """Find the light in an image.

    Args:
        image: A path, a Pillow image, or an (H, W, 3 or 4) array of uint8, uint16 or floats in 0..1.

    Keyword Args:
        intent: "natural" (the default) removes unwanted casts and keeps wanted colour, such as a sunset's.
            "neutral" removes all of the light's colour.
        mixed: Whether to find a light for each part of the picture, as under a lamp and a window.
            The result then has `lights` and a `light_map`.
        space: What the values mean: a name such as "srgb" (the default for arrays), or a `Camera`
            for linear raw data. It overrides what a file says.
        camera: A `Camera` for raw files and linear exports alone; a rendered photo keeps its own space.
        method: "bayes" (the default), "gaussian" (Brainard and Freeman's own prior), or a baseline:
            "grey-world", "white-patch", "shades-of-grey" or "grey-edge". Baselines use the pixels alone.
        faces: Whether to find faces and use their skin as evidence; true by default.
        face_model: A YuNet file to find faces with, in place of greycard's own network.
        regions: Known objects: "grey", "skin", "foliage" or "sky", each with a mask or a box;
            or "chart", a ColorChecker, with "auto" or its four corners.
        mask: (H, W) true on the pixels to use.
        evidence: Your own terms: functions from (..., 2) log chroma to (...) log-likelihoods.
        loss: The loss whose expected value the light minimises. By default, the size of the error.
        order: "rgb" (the default), or "bgr" for arrays from OpenCV.
        pattern: Says that an array is a Bayer mosaic, (H, W) or packed as (H, W, 4): "RGGB", "BGGR", "GRBG",
            "GBRG", or rawpy's `raw_pattern`. Its space is an unknown sensor unless you give a `Camera`.
        max_megapixels: The size past which a file is refused from its header; 500 by default.
    """
    options = Options.of(keywords)
    return light_of(load_photo(image, options), options, core_count())
