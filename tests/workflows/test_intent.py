"""Real photos, none of which any network has seen, from end to end."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import SRGB
from tests.dng import CANON_5DS, write_dng
from training.colour_difference import delta_e
from training.everyday import load_everyday

CASTS = {"warm": (1, 0.7, 0.36), "blue": (0.45, 0.7, 1), "green": (0.66, 1, 0.6), "magenta": (1, 0.62, 0.95)}


def under(photo, light):
    return np.rint(255 * SRGB.curve.encode(SRGB.decode(photo) * light)).astype(np.uint8)


@pytest.mark.parametrize("cast", CASTS)
@pytest.mark.parametrize("scene", [data.astronaut, lambda: data.stereo_motorcycle()[0]], ids=["portrait", "garage"])
def test_a_cast_of_any_hue_is_removed(scene, cast):
    photo = scene()
    tinted = under(photo, CASTS[cast])
    result = greycard.balance(tinted)
    exposed = under(photo, SRGB.decode(result)[..., 1].mean() / SRGB.decode(photo)[..., 1].mean())
    assert delta_e(exposed, result) < 0.5 * delta_e(exposed, tinted)


@pytest.mark.parametrize("name", ["astronaut", "rocket", "retina", "immunohistochemistry", "colorwheel", "logo"])
def test_what_has_no_unwanted_cast_keeps_every_pixel(name):
    picture = getattr(data, name)()
    assert_array_equal(greycard.balance(picture), picture)


def test_a_sepia_print_stays_unless_the_intent_is_neutral():
    grey = data.camera()[..., None] / 255
    sepia = np.rint(255 * grey ** [0.85, 1, 1.25]).astype(np.uint8)
    assert_array_equal(greycard.balance(sepia), sepia)
    assert np.ptp(greycard.balance(sepia, intent="neutral"), axis=2).mean() < 0.4 * np.ptp(sepia, axis=2).mean()


@pytest.mark.parametrize("intent", ["natural", "neutral"])
def test_a_black_and_white_photo_is_neither_changed_nor_flagged(intent):
    photo = data.camera()[..., None].repeat(3, axis=2)
    assert not greycard.estimate(photo, intent=intent).needs_review
    assert_array_equal(greycard.balance(photo, intent=intent), photo)


def test_a_users_evidence_moves_the_light(astronaut):
    def lamp(uv):
        return -0.5 * (((uv - [0.1, -0.15]) / 0.004) ** 2).sum(axis=-1)

    found = greycard.estimate(astronaut, evidence=[lamp], intent="neutral")
    assert np.abs(found.posterior.mean_uv - [0.1, -0.15]).max() < 0.01 and found.radius_deg < 1.5


def test_a_raw_sunset_keeps_its_warmth_but_its_array_does_not(shared, tmp_path):
    everyday, camera_from_srgb = load_everyday(shared / "everyday", ("places",)), CANON_5DS @ SRGB.xyz_from_rgb
    labels = (Path(__file__).parents[2] / "training/rendered/labels.csv").read_text().split()
    shores = [name for name in everyday.held_out if "/coast/" in name or "/harbor/" in name]
    kept, path = [], tmp_path / "sunset.dng"
    for name in (name for name in shores if f"{name},mood" in labels):
        linear = 0.8 * SRGB.decode(everyday.photos[name].repeat(2, axis=0).repeat(2, axis=1)) @ camera_from_srgb.T
        write_dng(path, linear, as_shot=camera_from_srgb.sum(axis=1))
        found, neutral = greycard.estimate(path), greycard.estimate(path, intent="neutral")
        assert_array_equal(found.white, neutral.white)
        assert_array_equal(neutral.removed, neutral.white)
        kept.append(angle_deg(found.removed, found.as_shot) < 0.5)
        assert_array_equal(*(greycard.balance(linear, space=found.space, light=each) for each in (found, neutral)))
    assert np.mean(kept) > 0.6
