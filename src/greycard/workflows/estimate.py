"""Finding the light in one image."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from greycard.colorimetry.chroma import as_white
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.inference.classic import CLASSIC_METHODS
from greycard.inference.estimate import Estimate, summarise
from greycard.inference.scene import scene_posterior
from greycard.inference.thumbnail import thumbnail
from greycard.workflows.inputs import Image, as_mask, as_photo


def estimate(
    image: Image,
    *,
    space: Space | str | None = None,
    method: str = "bayes",
    faces: bool = True,
    regions: Mapping[Any, Any] | None = None,
    mask: np.ndarray | None = None,
    order: str = "rgb",
    loss: Any = None,
    face_model: str | PathLike[str] | None = None,
) -> Estimate:
    """Find the light in an image."""
    photo = as_photo(image, space, order)
    mask = None if mask is None else as_mask(mask, photo, "mask")
    linear = thumbnail(photo, mask)
    if method in CLASSIC_METHODS:
        return Estimate(as_white(CLASSIC_METHODS[method](linear) + 1e-12), photo.space, as_shot=photo.as_shot)
    if method != "bayes":
        raise GreycardError(f"unknown method {method!r}")
    posterior = scene_posterior(linear, photo.space)
    boxes, notes = (), ()
    if faces or regions:
        try:
            from greycard.inference.known import add_known_objects
        except ModuleNotFoundError:
            pass
        else:
            posterior, boxes, notes = add_known_objects(
                posterior, photo, faces=faces, regions=regions or {}, mask=mask, face_model=face_model
            )
    return summarise(posterior, photo.space, faces=boxes, notes=photo.notes + notes, as_shot=photo.as_shot)
