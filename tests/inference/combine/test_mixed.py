import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.spaces import REFERENCE, SRGB
from greycard.errors import GreycardError
from greycard.notes import Topic, has_topic
from tests.relit import LAMP, WINDOW

WARM_UV = np.array([0.62, -0.78])


@pytest.fixture(scope="module")
def garage():
    return 0.6 * SRGB.decode(data.stereo_motorcycle()[0][::2, ::2])


def two_lights(linear, first=LAMP, second=WINDOW, at=0.5):
    """Return the (H, W, 3) light of one lamp on the left and another on the right."""
    share = 1 / (1 + np.exp(-12 * (np.linspace(0, 1, linear.shape[1]) - at)))[:, None]
    return np.broadcast_to(first + share * (second - first), linear.shape)


def shown(linear):
    return np.rint(255 * SRGB.curve.encode(linear.clip(0, 1))).astype(np.uint8)


def error(image, truth):
    return angle_deg(image + 1.0, truth + 1.0).mean()


@pytest.mark.parametrize("lights", [(LAMP, WINDOW), (WINDOW, LAMP)])
def test_each_side_loses_its_own_light(garage, lights):
    image, truth = shown(garage * two_lights(garage, *lights)), shown(garage)
    one, mixed = (error(greycard.balance(image, mixed=each, intent="neutral"), truth) for each in (False, True))
    assert mixed < 0.6 * one


def test_sensor_data_gets_a_map_of_the_light_itself(garage):
    to_sensor = SRGB.reference_from_rgb.T
    light = two_lights(garage, np.array([1.6, 1, 0.45]), np.array([1.0, 1, 1.0]))
    found = greycard.estimate(0.9 * (garage @ to_sensor) * light, space=REFERENCE, mixed=True)
    truth = two_lights(found.light_map, light[0, 0], light[0, -1])
    assert angle_deg(found.light_map, truth).mean() < 0.6 * angle_deg(found.white, truth).mean()
    assert not any(each.wanted_uv.any() for each in found.lights)


def test_the_result_lists_the_lights_by_share(garage):
    found = greycard.estimate(shown(garage * two_lights(garage, at=0.7)), mixed=True)
    lamp, window = found.lights[:2]
    assert lamp.share > window.share and lamp.cct_kelvin < 5500 < window.cct_kelvin
    assert min(each.radius_deg for each in found.lights) > 0
    assert sum(each.share for each in found.lights) == pytest.approx(1, abs=1e-5)
    assert found.count_chances.sum() == pytest.approx(1) and found.count_chances[0] < 0.1
    assert found.light_map.shape[1] / found.light_map.shape[0] == pytest.approx(370 / 250, abs=0.02)
    assert_allclose(found.light_map[..., 1], 1, atol=1e-5)


def test_by_default_there_is_one_light_and_a_note(garage):
    image = shown(garage * two_lights(garage))
    one, mixed = greycard.estimate(image), greycard.estimate(image, mixed=True)
    assert one.light_map is None and has_topic(one.notes, Topic.MIXED_LIGHT)
    assert not has_topic(mixed.notes, Topic.MIXED_LIGHT)
    assert_array_equal(one.white, mixed.white)
    assert not has_topic(greycard.estimate(shown(garage * LAMP)).notes, Topic.MIXED_LIGHT)


@pytest.mark.parametrize(("near", "far"), [(LAMP, WINDOW), (WINDOW, LAMP)])
def test_the_one_light_is_that_on_the_people(garage, astronaut, near, far):
    scene = np.hstack([0.6 * SRGB.decode(astronaut[:250, 110:340]), garage])
    found = greycard.estimate(shown(scene * two_lights(scene, near, far, at=0.42)), intent="neutral")
    assert len(found.faces) == 1
    assert angle_deg(found.white, near) < 0.5 * angle_deg(found.white, far)


def test_a_natural_result_keeps_a_trace_of_the_lamp(garage):
    image = shown(garage * two_lights(garage, at=0.6))
    natural, neutral = (greycard.estimate(image, mixed=True, intent=each).lights for each in ("natural", "neutral"))
    lamp, window = (uv_from_white([each[at].white for each in (natural, neutral)], SRGB) @ WARM_UV for at in (0, 1))
    assert 0.03 < np.diff(lamp) - np.diff(window) < 0.2 * (lamp[1] - window[1])


@pytest.mark.parametrize("paint", [(0.75, 0.25, 0.12), (0.15, 0.3, 0.7), (0.2, 0.55, 0.2)])
def test_a_painted_wall_is_no_second_light(garage, paint):
    scene = garage.copy()
    scene[:, :110] = 0.6 * np.linspace(0.9, 0.6, len(scene))[:, None, None] * paint
    image = shown(scene)
    assert error(greycard.balance(image, mixed=True)[:, :100], image[:, :100]) < 1


def test_a_marked_grey_ends_neutral_under_its_own_light(garage):
    scene = garage.copy()
    scene[100:130, 20:50] = 0.2
    result = greycard.balance(shown(scene * two_lights(scene)), mixed=True, regions={"grey": (22, 102, 26, 26)})
    assert np.ptp(result[105:125, 25:45].mean(axis=(0, 1))) < 3
    assert error(result[:, -90:], shown(scene)[:, -90:]) < 0.6 * error(shown(scene * WINDOW), shown(scene))


@pytest.mark.parametrize("image", [np.zeros((40, 60, 3), np.uint8), np.full((1, 1, 3), 99, np.uint8), data.camera()])
def test_a_picture_that_shows_no_light_has_one(image):
    image = np.dstack([image] * 3) if image.ndim == 2 else image
    found = greycard.estimate(image, mixed=True)
    assert [each.share for each in found.lights] == [1]
    assert_allclose(found.light_map, 1)
    assert_array_equal(greycard.balance(image, mixed=True), image)


def test_an_estimate_carries_its_map_to_pictures_of_its_own_shape(garage):
    image = shown(garage * two_lights(garage))
    found = greycard.estimate(image, mixed=True)
    assert_allclose(greycard.balance(image, light=found), greycard.balance(image, mixed=True), atol=1)
    assert_allclose(greycard.balance(image, mixed=True, strength=0), image, atol=1)
    with pytest.raises(GreycardError, match="another shape"):
        greycard.balance(np.rot90(image), light=found)


def test_the_chart_and_the_window_behind_it_both_get_their_light(shared):
    lamp, window = sorted(
        each.cct_kelvin for each in greycard.estimate(shared / "files/raw/canon_550d_chart.dng", mixed=True).lights[:2]
    )
    assert lamp < 3600 and window > 5000
