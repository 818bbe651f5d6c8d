import numpy as np
import pytest
from skimage import data

import greycard
from greycard.colorimetry.spaces import SRGB

SCENES = [data.coffee(), data.chelsea(), data.rocket()]


def deep(image, bits):
    return np.rint(image / image.max() * (2**bits - 1)).astype(np.uint16)


@pytest.mark.parametrize("image", SCENES)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda image: image / 127.5 - 1, "must start at 0"),
        (lambda image: (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], "must (start at|run from) 0"),
        (lambda image: image.astype(np.uint16), "as 8-bit data"),
        (lambda image: deep(image, 10), "as 10-bit data"),
        (lambda image: deep(image, 12), r"as 12-bit data do: pass image / 4095"),
        (lambda image: deep(image, 14), "as 14-bit data"),
    ],
)
def test_a_wrong_range_is_named(image, spoil, cause):
    for function in (greycard.estimate, greycard.balance):
        with pytest.raises(greycard.GreycardError, match=cause):
            function(spoil(image))


@pytest.mark.parametrize(
    ("scale", "camera", "cause"),
    [
        (lambda linear: (3 * 4095 * linear).clip(0, 4095).astype(np.uint16), {}, r"Camera\(white_level=4095\)"),
        (lambda linear: linear, {"black_level": 256, "white_level": 4095}, "black level 256"),
        (lambda linear: deep(linear, 16), {"white_level": 1023}, "white level 1023"),
        (lambda linear: 2 * linear - 1, {}, "must start at 0"),
    ],
)
def test_sensor_data_that_do_not_fit_their_levels_are_named(scale, camera, cause):
    with pytest.raises(greycard.GreycardError, match=cause):
        greycard.estimate(scale(SRGB.decode(SCENES[0])), space=greycard.Camera(**camera))


def test_dark_noisy_and_incomplete_pictures_raise_no_alarm(rng):
    image, noise = SCENES[0], rng.normal(0, 1, SCENES[0].shape)
    no_data = np.where(np.arange(600)[:, None] < 200, -9999, image / 255)
    rendered = [image // 16, deep(image, 16) // 10, deep(image, 16) // 24, image / 255 + 0.03 * noise, no_data]
    rendered += [(3000 + 200 * noise).astype(np.uint16), np.zeros_like(image, np.uint16)]
    sensor = [deep(SRGB.decode(image) + 0.05 * noise.clip(0), 12), 5 * noise, 1e-3 * noise]
    for space, pictures in (("srgb", rendered), ("camera", sensor)):
        for picture in pictures:
            assert np.isfinite(greycard.estimate(picture, space=space, faces=False).gains).all()


def test_a_sixteen_bit_clip_may_fade_to_black():
    frames = [deep(SCENES[1], bits) for bits in (16, 14, 12, 10)]
    tracker = greycard.Tracker(faces=False)
    assert len([tracker.update(frame) for frame in frames]) == len(greycard.estimate_sequence(frames, faces=False))
