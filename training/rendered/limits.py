"""How much evidence several lights need, chosen on held-out pictures that are taken to have one."""

from collections.abc import Iterable

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import REFERENCE, SRGB
from greycard.inference.evidence.rendered import read_scene
from training.rendered.examples import Picture
from training.scene.photos import Photos

# The share of them that `mixed=True` takes for mixed, and the share that gets a note. Some of them really are.
_RAW_SHARES, _RENDERED_SHARES = (0.2, 0.03), (0.2, 0.02)


def _limits(photos: Iterable[tuple[Photo, np.ndarray | None]], shares: tuple[float, float]) -> np.ndarray:
    evidence = [read_scene(photo, white=white).mixture.log_odds for photo, white in photos]
    return np.quantile(evidence, 1 - np.array(shares))


def mixed_limits(right: Iterable[Picture], raws: Photos) -> np.ndarray:
    """Return the (2, 2) limits of `Mixture`: for sensor data, and for rendered photos."""
    balanced = (each.transpose(1, 2, 0) / each.max() for each in raws.balanced())
    return np.array(
        [
            _limits(((Photo(each, REFERENCE), np.ones(3)) for each in balanced), _RAW_SHARES),
            _limits(((Photo(each.srgb, SRGB), None) for each in right), _RENDERED_SHARES),
        ]
    )
