import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

import greycard
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, UNKNOWN_SENSOR
from greycard.inference.evidence.blank import shows_nothing, signs_of
from greycard.inference.thumbnail import thumbnail
from tests.dng import write_dng


def is_blank(pixels, space=SRGB):
    return shows_nothing(thumbnail(Photo(pixels, space)), space)


@pytest.mark.parametrize("name", ["coffee", "chelsea", "rocket"])
def test_real_scenes_show_something_even_when_dark(name, rng):
    image = getattr(data, name)()
    linear = SRGB.decode(image) * [0.4, 0.9, 0.5]
    assert not is_blank(image) and not is_blank(image // 4)
    assert not is_blank(linear * 1e-5, UNKNOWN_SENSOR)
    assert not is_blank(rng.normal(0.02 * linear, 0.001), UNKNOWN_SENSOR)


@pytest.mark.parametrize(("level", "sd"), [(2, 2), (8, 4), (16, 5), (35, 8)])
def test_a_dark_noisy_frame_shows_nothing_compressed_or_not(level, sd, rng):
    frame, file = rng.normal(level, sd, (360, 640, 3)).clip(0).astype(np.uint8), io.BytesIO()
    Image.fromarray(frame).save(file, "jpeg", quality=85)
    assert is_blank(frame) and is_blank(np.asarray(Image.open(file)))


def test_white_noise_has_a_structure_of_one(rng):
    frames = rng.normal(0.3, 0.03, (40, 64, 64, 3)).astype(np.float32)
    assert np.mean([signs_of(frame, UNKNOWN_SENSOR).structure for frame in frames]) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("level", "sd", "stars"), [(0.002, 0.002, 5e-4), (0, 0.004, 0), (0.01, 0.01, 1e-4)])
def test_a_night_sky_keeps_its_balance_as_shot(level, sd, stars, rng, tmp_path):
    sky = rng.normal(level, sd, (400, 600, 3))
    sky[rng.random(sky.shape[:2]) < stars] = 0.8
    light = greycard.estimate(write_dng(tmp_path / "sky.dng", sky.clip(0), as_shot=[0.4, 1, 0.66]))
    assert light.needs_review
    assert_allclose(light.white, [0.4, 1, 0.66], rtol=1e-3)
