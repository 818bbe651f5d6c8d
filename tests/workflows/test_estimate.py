import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import NAMED_SPACES, SRGB
from greycard.workflows.options import METHODS

LAMP = np.array([1.0, 0.72, 0.38])


@pytest.fixture(scope="module")
def warm(astronaut):
    pixels = np.rint(255 * SRGB.curve.encode(SRGB.decode(astronaut) * LAMP)).astype(np.uint8)
    pixels.flags.writeable = False
    return pixels


def white(image, **options):
    return greycard.estimate(image, faces=False, **options).white


def test_a_cast_is_found_and_a_good_photo_is_left_alone(astronaut, warm):
    assert angle_deg(greycard.estimate(warm).white, LAMP) < 0.35 * angle_deg([1, 1, 1], LAMP)
    assert np.abs(greycard.balance(astronaut).astype(int) - astronaut).mean() < 2.5


def test_every_kind_of_array_gives_one_light(warm):
    opaque = np.dstack([warm, np.full(warm.shape[:2], 255, np.uint8)])
    strided = np.repeat(warm, 2, axis=1)[:, ::2]
    same = [warm.astype(np.uint16) * 257, warm / 255, (warm / 255).astype(np.float32), opaque, strided]
    same += [np.asfortranarray(warm), (warm.astype(np.uint16) * 257).astype(">u2"), Image.fromarray(warm)]
    for image in same:
        assert angle_deg(white(image), white(warm)) < 0.05
    assert_allclose(white(warm[..., ::-1].copy(), order="bgr"), white(warm))


@pytest.mark.parametrize("channels", [[2, 1, 0], [2, 1, 0, 3]])
def test_bgr_comes_back_as_bgr_with_its_alpha(channels, warm, rng):
    rgba = np.dstack([warm, rng.integers(200, 256, warm.shape[:2], np.uint8)])
    expected = greycard.balance(rgba, faces=False)
    result = greycard.balance(rgba[..., channels].copy(), order="bgr", faces=False)
    assert result.flags.c_contiguous
    assert np.abs(result.astype(int) - expected[..., channels]).max() <= 1
    assert_array_equal(expected[..., 3], rgba[..., 3])


@pytest.mark.parametrize("name", ["display-p3", "adobe-rgb", "linear-srgb"])
def test_one_scene_in_several_spaces_gives_one_light(name, warm):
    space, darker = NAMED_SPACES[name], SRGB.decode(warm) * 0.9
    converted = space.curve.encode((darker @ (space.rgb_from_xyz @ SRGB.xyz_from_rgb).T).clip(0, 1))
    found = greycard.estimate(converted, space=name, faces=False)
    within = 3e-3 if name == "linear-srgb" else 1e-3  # Linear light is exposed anew before it is judged.
    assert_allclose(found.xy, greycard.estimate(SRGB.curve.encode(darker), faces=False).xy, atol=within)


def test_what_is_no_evidence_changes_nothing(warm, rng):
    mask = np.ones(warm.shape[:2], bool)
    mask[:, 256:] = False
    spoiled = np.where(mask[..., None], warm / 255, rng.random(warm.shape) * [0.1, 1, 0.2])
    expected = white(warm / 255, mask=mask)
    assert_allclose(white(spoiled, mask=mask), expected)
    assert_allclose(white(np.dstack([spoiled, mask])), expected)
    for bad in (np.nan, np.inf, -np.inf):
        assert_allclose(white(np.where(mask[..., None], warm / 255, bad)), expected, rtol=1e-5)
    assert angle_deg(white(warm * mask[..., None]), expected) < 0.5


def test_bad_values_stay_where_they_were(warm):
    image = warm / 255
    image[5, 5] = np.nan
    assert np.array_equal(np.argwhere(~np.isfinite(greycard.balance(image)).all(axis=-1)), [[5, 5]])


@pytest.mark.parametrize("space", ["linear-srgb", greycard.Camera()])
@pytest.mark.parametrize("exposure", [1e-5, 40.0])
def test_linear_floats_work_at_any_exposure(space, exposure, warm):
    linear = SRGB.decode(warm) * 0.5
    assert angle_deg(white(linear * exposure, space=space), white(linear, space=space)) < 0.05
    balanced = greycard.balance(linear * exposure, space=space, light=LAMP)
    assert_allclose(balanced / exposure, greycard.balance(linear, space=space, light=LAMP), atol=1e-5)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((8, 8, 3), 200.0), "divide by 255"),
        (np.zeros((3, 20, 20), np.uint8), "channels first"),
        (np.zeros((20, 20), np.uint8), "must have shape"),
        (np.zeros((0, 20, 3), np.uint8), "empty"),
        (np.zeros((8, 8, 3), np.int64), "not int64"),
    ],
)
def test_wrong_arrays_are_named(image, cause):
    with pytest.raises(ValueError, match=cause):
        greycard.estimate(image)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"space": "lab"}, "unknown space"),
        ({"method": "magic"}, "unknown method"),
        ({"order": "gbr"}, "unknown order"),
        ({"mask": np.ones((2, 2), bool)}, "mask has shape"),
        ({"method": "grey-world", "loss": "delta"}, "no posterior"),
    ],
)
def test_wrong_options_are_named(options, cause, warm):
    with pytest.raises(greycard.GreycardError, match=cause):
        greycard.estimate(warm, **options)


def scenes_that_say_nothing():
    rng = np.random.default_rng(0)
    shaded = np.linspace(0.05, 0.6, 300)[:, None, None] * np.ones((300, 400, 1)) * [0.9, 0.4, 0.15]
    yield np.full((100, 100, 3), (200, 90, 40), np.uint8)
    yield np.full((100, 100, 3), (0, 0, 200), np.uint8)
    yield (255 * SRGB.curve.encode(shaded) + rng.normal(0, 2, shaded.shape)).astype(np.uint8)
    yield np.zeros((100, 100, 3), np.uint8)
    yield rng.normal(1, 1.5, (300, 400, 3)).clip(0).astype(np.uint8)
    yield np.full((100, 100, 3), 255, np.uint8)
    yield np.array([[[30, 160, 90]]], np.uint8)


@pytest.mark.parametrize("image", list(scenes_that_say_nothing()))
def test_a_scene_that_says_nothing_is_flagged_and_left(image):
    found = greycard.estimate(image)
    assert found.needs_review and found.radius_deg > 10 and found.notes
    assert_array_equal(greycard.balance(image), image)
    as_shot = np.array([0.5, 1, 0.6])
    raw = greycard.estimate(Photo(SRGB.decode(image), greycard.Camera(white_level=1), as_shot=as_shot))
    assert raw.needs_review and raw.radius_deg > 10
    assert_array_equal(raw.white, as_shot)


@pytest.mark.parametrize("colour", [(200, 90, 40), (90, 140, 220), (60, 140, 60), (220, 180, 150)])
@pytest.mark.parametrize("size", [(48, 64), (400, 600)])
def test_noise_does_not_make_one_colour_a_scene(colour, size, rng):
    image = rng.normal(colour, 6, (*size, 3)).clip(0, 255).astype(np.uint8)
    assert greycard.estimate(image).needs_review
    assert np.abs(greycard.balance(image).astype(int) - image).max() <= 2


@given(
    image=st.sampled_from([np.uint8, np.uint16, np.float32, np.float64]).flatmap(
        lambda dtype: arrays.arrays(dtype, st.tuples(st.integers(1, 9), st.integers(1, 4), st.integers(3, 4)))
    ),
    space=st.sampled_from(["linear-srgb", greycard.Camera()]),
    method=st.sampled_from(METHODS),
)
def test_any_array_gives_finite_positive_gains_and_is_not_changed(image, space, method):
    before = image.copy()
    found = greycard.estimate(image, space=space, method=method)
    assert np.isfinite(found.gains).all() and (found.gains > 0).all() and found.white[1] == 1
    json.dumps(found.as_dict(), allow_nan=False)
    result = greycard.balance(image, space=space, light=found)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert_array_equal(image, before)


@pytest.mark.parametrize("method", ["grey_world", "white-patch", "Shades of Gray", "grey-edge"])
def test_baselines_are_exact_on_a_grey_scene(method, rng):
    scene = rng.uniform(0.05, 0.9, (64, 64, 1)) * LAMP
    scene[10:20, 10:20] = 0
    assert_allclose(white(scene, space=greycard.Camera(), method=method), LAMP / LAMP[1], rtol=1e-5)


def test_grey_world_matches_opencv(rng):
    image = (rng.uniform(0.3, 0.6, (64, 64, 3)) * LAMP * 65535).astype(np.uint16)
    peer = cv2.xphoto.createGrayworldWB()
    peer.setSaturationThreshold(1.0)
    light = image.sum(axis=(0, 1)) / peer.balanceWhite(image).sum(axis=(0, 1))
    assert angle_deg(white(image, space=greycard.Camera(), method="grey-world"), light) < 0.02


def test_a_loss_chooses_the_light(warm):
    found = greycard.estimate(warm, loss="quadratic")
    reference = SRGB.reference_from_rgb @ found.white
    assert_allclose(np.log(reference[::2] / reference[1]), found.posterior.mean_uv, atol=1e-9)
    assert angle_deg(greycard.estimate(warm, loss="local-mass").white, found.white) < found.radius_deg


def test_one_photo_at_several_sizes(shared):
    errors = []
    with np.load(shared / "photos/nus8.npz") as data:
        for image, matrix in zip(data["images"][::100], data["camera_from_xyz"][::100], strict=True):
            large = cv2.resize(image, (900, 600), interpolation=cv2.INTER_NEAREST)
            errors.append(angle_deg(*(white(each, space=greycard.Camera(matrix)) for each in (image, large))))
    assert np.mean(errors) < 0.3


def test_threads_agree_and_opencv_keeps_its_settings(warm):
    before, expected = cv2.getNumThreads(), greycard.balance(warm)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(greycard.balance, [warm] * 8):
            assert_array_equal(result, expected)
    assert cv2.getNumThreads() == before


def test_arrays_need_only_numpy_and_opencv():
    program = """
import sys, greycard
assert "numpy" not in sys.modules
import numpy
greycard.balance(numpy.random.default_rng(0).random((99, 99, 3)))
print(sorted({"torch", "scipy", "colour", "matplotlib", "PIL", "pyvips", "rawpy", "typer"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_every_public_name_loads():
    assert all(getattr(greycard, name).__doc__ for name in greycard.__all__)
