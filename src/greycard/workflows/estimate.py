"""Finding the light in one image."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from greycard.colorimetry.chroma import as_white, white_from_uv
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.inference.classic import CLASSIC_METHODS
from greycard.inference.estimate import Box, Estimate, summarise
from greycard.inference.gaussian import gaussian_posterior
from greycard.inference.posterior import Posterior
from greycard.inference.scene import scene_posterior
from greycard.inference.thumbnail import thumbnail
from greycard.workflows.inputs import Image, as_mask, as_photo, preview_side

if TYPE_CHECKING:
    from greycard.spectral.losses import Loss

METHODS = ("bayes", "gaussian", *CLASSIC_METHODS)


def estimate(
    image: Image,
    *,
    space: Space | str | None = None,
    method: str = "bayes",
    faces: bool = True,
    regions: Mapping[Any, Any] | None = None,
    mask: np.ndarray | None = None,
    order: str = "rgb",
    loss: "Loss | str | None" = None,
    face_model: str | PathLike[str] | None = None,
) -> Estimate:
    """Find the light in an image.

    Args:
        image: A path, a Pillow image, or an (H, W, 3 or 4) array of uint8, uint16 or floats in 0..1.
        space: What the values mean: a name such as "srgb" (the default for arrays), or a `Camera`
            for linear raw data. It overrides what a file says.
        method: "bayes", "gaussian" (Brainard and Freeman's own prior), or a baseline: "grey-world",
            "white-patch", "shades-of-grey" or "grey-edge". Baselines use the pixels alone.
        faces: Whether to find faces and use their skin as evidence.
        regions: Known objects: "grey", "skin", "foliage" or "sky", each with a mask or a box.
        mask: (H, W) true on the pixels to use.
        order: "rgb", or "bgr" for arrays from OpenCV.
        loss: The loss whose expected value the light minimises. By default, the size of the error.
        face_model: A YuNet file to find faces with, in place of OpenCV's cascade.
    """
    method = method_named(method)
    photo = as_photo(image, space, order, preview_side(regions))
    if photo.monochrome:
        return Estimate(np.ones(3), photo.space, 0.0, notes=photo.notes, as_shot=photo.as_shot)
    mask = None if mask is None else as_mask(mask, photo, "mask")
    linear = thumbnail(photo, mask)
    if method in CLASSIC_METHODS:
        if regions or loss is not None:
            raise GreycardError(f"{method} has no posterior, so it takes neither regions nor a loss")
        return _classic_estimate(CLASSIC_METHODS[method](linear), photo)

    scene = scene_posterior if method == "bayes" else gaussian_posterior
    posterior = scene(linear, photo.space)
    boxes: tuple[Box, ...] = ()
    notes: tuple[str, ...] = ()
    if faces or regions:
        from greycard.inference.known import add_known_objects
        from greycard.workflows.regions import read_regions

        posterior, boxes, notes = add_known_objects(
            posterior,
            photo,
            faces=faces,
            regions=read_regions(regions or {}),
            mask=mask,
            face_model=face_model,
            scene=scene,
        )
    white = None if loss is None else _white_by_loss(posterior, loss, photo.space)
    return summarise(posterior, photo.space, white=white, faces=boxes, notes=photo.notes + notes, as_shot=photo.as_shot)


def method_named(name: str) -> str:
    """Return the method that `name` spells, in any letter case, with spaces or underscores, grey or gray."""
    method = str(name).strip().lower().replace("_", "-").replace(" ", "-").replace("gray", "grey")
    if method not in METHODS:
        raise GreycardError(f"unknown method {name!r}: use one of {', '.join(METHODS)}")
    return method


def _classic_estimate(rgb: np.ndarray, photo: Photo) -> Estimate:
    result = Estimate(np.ones(3), photo.space, notes=photo.notes, as_shot=photo.as_shot)
    if rgb.max() > 0:
        return replace(result, white=as_white(rgb))
    return replace(result, needs_review=True, notes=(*photo.notes, "this method found nothing to measure"))


def _white_by_loss(posterior: Posterior, loss: "Loss | str", space: Space) -> np.ndarray:
    from greycard.spectral.losses import best_estimate

    return white_from_uv(best_estimate(*posterior.support, loss), space)
