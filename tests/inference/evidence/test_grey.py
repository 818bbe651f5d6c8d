"""The radius of a marked grey covers the true light, however small, noisy or dark the region."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ, SRGB
from greycard.notes import Topic

CAMERA = greycard.Camera(REFERENCE_FROM_XYZ)
LIGHT = np.array([1.3, 1, 0.55])


def card(rng, level=0.1, noise=0.01):
    return np.maximum(level * rng.uniform(0.9, 1.1) * LIGHT + rng.normal(0, noise, (64, 64, 3)), 0)


def as_jpeg(linear):
    file = io.BytesIO()
    Image.fromarray(np.rint(255 * SRGB.curve.encode(linear)).astype(np.uint8)).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("side", [1, 3, 12])
@pytest.mark.parametrize(
    ("make", "space"),
    [
        (card, CAMERA),
        (lambda rng: ndimage.uniform_filter(card(rng, noise=0.02), (3, 3, 1)), CAMERA),
        (lambda rng: as_jpeg(card(rng)), SRGB),
        (lambda rng: as_jpeg(card(rng, 0.01, 0)), SRGB),
    ],
    ids=["noisy", "demosaiced", "compressed", "dark and flat"],
)
def test_the_radius_covers_the_light(rng, make, space, side):
    boxes = [(*rng.integers(0, 50, 2), side, side) for _ in range(10)]
    results = [greycard.estimate(make(rng), space=space, regions={"grey": box}) for box in boxes]
    assert sum(angle_deg(result.white, LIGHT) <= result.radius_deg for result in results) >= 7


def test_more_pixels_give_a_smaller_radius_and_no_note(rng):
    image = card(rng)
    dot, patch = (greycard.estimate(image, space=CAMERA, regions={"grey": (9, 9, side, side)}) for side in (1, 40))
    assert dot.radius_deg > 4 * patch.radius_deg
    assert dot.needs_review and any(note.topic is Topic.REGION for note in dot.notes)
    assert not patch.needs_review


def test_one_clean_pixel_is_enough(rng):
    assert greycard.estimate(card(rng, noise=0), space=CAMERA, regions={"grey": (0, 0, 1, 1)}).radius_deg < 1
