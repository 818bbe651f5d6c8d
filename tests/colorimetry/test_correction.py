import colour
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import greycard
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import NAMED_SPACES, SRGB

ORACLES = {"srgb": "sRGB", "display-p3": "Display P3", "adobe-rgb": "Adobe RGB (1998)"}
WARM, COOL = np.array([1.5, 1, 0.45]), np.array([0.7, 1, 1.6])
whites = st.tuples(st.floats(0.5, 2), st.just(1.0), st.floats(0.3, 2)).map(np.array)


@pytest.mark.parametrize("name", ORACLES)
def test_spaces_match_colour_science(name):
    oracle, space = colour.RGB_COLOURSPACES[ORACLES[name]], NAMED_SPACES[name]
    assert_allclose(space.xyz_from_rgb, oracle.matrix_RGB_to_XYZ, atol=2e-4)
    ramp = np.linspace(0, 1, 101)
    assert_allclose(space.curve.decode(ramp), oracle.cctf_decoding(ramp), atol=1e-7)
    assert_allclose(space.curve.encode(ramp), oracle.cctf_encoding(ramp), atol=1e-7)


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize(("dtype", "levels"), [(np.uint8, 1), (np.uint16, 32)])
@given(white=whites, width=st.integers(40, 41))
def test_integers_stay_near_a_float64_reference(name, dtype, levels, white, width):
    top = np.iinfo(dtype).max
    pixels = (np.random.default_rng(width).random((33, width, 3)) ** 2 * 0.9 * top).astype(dtype)
    correction = Correction(white, NAMED_SPACES[name])
    expected = np.rint(top * correction.map_colours(pixels / top))
    bright_enough = expected > (top / 200 if dtype == np.uint16 else -1)  # A pure gamma is vertical at black.
    errors = np.abs(correction.apply(pixels) - expected)
    assert errors[bright_enough].max() <= levels  # One step of 16-bit linear light is 13 levels near black.
    assert errors[expected > top / 2].max() <= 3


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@given(white=whites)
def test_greys_under_the_light_come_out_neutral(dtype, white):
    top = np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1
    ramp = np.linspace(0.02, 0.9, 50)[None, :, None] * white / white.max()
    pixels = (top * SRGB.curve.encode(ramp) + 0.5 * (top > 1)).astype(dtype)
    result = greycard.balance(pixels, light=white)
    assert result.dtype == dtype
    assert np.ptp(result / top, axis=-1).max() <= 2.01 / 255


@pytest.mark.parametrize("white", [WARM, COOL, np.array([0.45, 1, 0.7])])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("space", [SRGB, greycard.Camera()])
def test_a_grey_ramp_stays_neutral_as_its_channels_clip(white, dtype, space):
    top = np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1
    ramp = np.minimum(np.linspace(0.3, 4, 200)[None, :, None] * white, 1)
    pixels = (top * space.curve.encode(ramp) + 0.5 * (top > 1)).astype(dtype)
    result = np.minimum(greycard.balance(pixels, light=white, space=space) / top, 1)
    assert np.ptp(result[0, -1]) <= 1 / 255
    assert np.ptp(result, axis=-1).max() < 0.08


@pytest.mark.parametrize("width", [63, 700, 1001])
def test_a_pixel_is_corrected_alike_wherever_it_lies(width, rng):
    pixels = rng.integers(0, 200, (9, width, 3), np.uint8)
    pixels[rng.integers(0, 9, 6), [0, 1, width // 3, width // 2, -2, -1]] = rng.integers(246, 256, (6, 3))
    correction = Correction(WARM, SRGB)
    assert_array_equal(correction.apply(pixels).reshape(-1, 1, 3), correction.apply(pixels.reshape(-1, 1, 3)))


def test_a_saturated_colour_is_not_taken_for_a_highlight():
    red = np.full((2, 2, 3), (255, 20, 20), np.uint8)
    assert (greycard.balance(red, light=WARM)[..., 1:] < 110).all()


def test_levels_are_kept():
    camera = greycard.Camera(black_level=2048, white_level=15000)
    pixels = np.array([[[2048] * 3, [3048, 4048, 3548], [15000] * 3]], np.uint16)
    assert_array_equal(greycard.balance(pixels, light=[0.5, 1, 0.75], space=camera)[0].T, [[2048, 4048, 15000]] * 3)


def test_threads_and_working_in_place_change_nothing(rng):
    pixels = rng.integers(0, 256, (900, 701, 3), np.uint8)
    correction = Correction(WARM, SRGB)
    expected = correction.apply(pixels, threads=1)
    assert_array_equal(correction.apply(pixels, threads=3), expected)
    assert_array_equal(correction.apply(pixels, out=pixels), expected)


def test_strength_and_warmth(astronaut):
    assert_array_equal(greycard.balance(astronaut, light=WARM, strength=0), astronaut)
    grey = np.full((1, 1, 3), 0.4)
    half, full = (greycard.balance(grey, light=WARM, strength=strength)[0, 0] for strength in (0.5, 1))
    assert full[0] < half[0] < 0.4 < half[2] < full[2]
    warmed = greycard.balance(grey, light=[1, 1, 1], warmth_mired=20)
    xy = colour.XYZ_to_xy(colour.sRGB_to_XYZ(warmed[0, 0]))
    assert 1e6 / colour.xy_to_CCT(xy, "McCamy 1992") - 1e6 / 6504 == pytest.approx(20, abs=3)


@pytest.mark.parametrize("light", [[1, 0, 1], [1, np.nan, 1], [1, 1], "warm", 100])
def test_a_senseless_light_is_refused(light, astronaut):
    with pytest.raises(greycard.GreycardError, match="light must be"):
        greycard.balance(astronaut, light=light)
