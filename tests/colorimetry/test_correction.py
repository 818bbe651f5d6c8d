import pickle

import colour
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import greycard
from greycard.colorimetry.adaptation import adaptation_matrix
from greycard.colorimetry.chroma import rgb_from_uv, uv_from_xyz
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import NAMED_SPACES, SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature

WARM, COOL = np.array([1.5, 1, 0.45]), np.array([0.7, 1, 1.6])
whites = st.tuples(st.floats(0.5, 2), st.just(1.0), st.floats(0.3, 2)).map(np.array)
# From under water to a candle, with a channel all but gone.
any_whites = st.tuples(st.floats(-4, 1.2), st.just(0.0), st.floats(-4, 1.2)).map(np.exp)
GREYS = np.linspace(0, 1, 1021)[:, None] * np.ones(3)


@given(white=any_whites)
def test_neutral_whites_and_blacks_stay(white):
    ends = np.array([[[level] * 3 for level in (*range(24), *range(226, 256))]], np.uint8)
    assert_array_equal(Correction(white, SRGB).apply(ends), ends)


@given(white=any_whites, share=st.floats(0, 1), level=st.floats(0.8, 1))
def test_a_highlight_with_part_of_the_cast_stops_at_neutral(white, share, level):
    before = SRGB.curve.encode(np.minimum(white**share / (white**share).min() * level, 1))
    after = Correction(white, SRGB).map_colours(before)
    assert (after - after.mean()) @ (before - before.mean()) >= -1e-9
    assert np.ptp(after) <= np.ptp(before) + 1e-9


@given(white=any_whites)
def test_every_channel_rises_along_the_greys(white):
    assert np.diff(Correction(white, SRGB).map_colours(GREYS), axis=0).min() > -1e-7


@given(white=any_whites)
def test_a_grey_under_the_light_is_neutral_at_any_level(white):
    lit = SRGB.curve.encode(GREYS**2 * white / white.max())
    assert np.ptp(Correction(white, SRGB).map_colours(lit), axis=-1).max() < 1e-6


@given(white=any_whites)
def test_it_has_no_jumps_in_the_light_or_in_the_colour(white):
    rng = np.random.default_rng(0)
    colours, correction = rng.random((3000, 3)), Correction(white, SRGB)
    result = SRGB.curve.decode(correction.map_colours(colours))
    nudged = Correction(white * [1.001, 1, 0.999], SRGB).map_colours(colours)
    assert np.abs(SRGB.curve.decode(nudged) - result).max() < 0.01
    moved = correction.map_colours(colours + rng.uniform(-1e-4, 1e-4, colours.shape))
    assert np.abs(SRGB.curve.decode(moved) - result).max() < 0.01


@pytest.mark.parametrize("name", NAMED_SPACES)
def test_a_white_light_changes_nothing_and_a_faint_one_hardly_anything(name, rng):
    pixels, space = rng.integers(0, 256, (60, 60, 3), np.uint8), NAMED_SPACES[name]
    assert_array_equal(Correction(np.ones(3), space).apply(pixels), pixels)
    assert_array_equal(Correction(np.ones(3), space).map_colours(pixels / 255), pixels / 255)
    faint = Correction(np.array([1 + 1e-7, 1, 1]), space).apply(pixels)
    assert np.abs(faint.astype(int) - pixels).max() <= (name == "adobe-rgb")  # A pure gamma is vertical at black.


@pytest.mark.parametrize("name", ["display-p3", "adobe-rgb", "rec2020", "prophoto"])
@given(white=whites)
def test_the_result_is_the_same_colour_in_any_encoded_space(name, white):
    space, colours = NAMED_SPACES[name], np.random.default_rng(0).random((2000, 3))
    own_from_srgb = np.linalg.solve(space.xyz_from_rgb, SRGB.xyz_from_rgb)
    expected = Correction(white, SRGB).map_colours(colours)
    own = space.curve.encode(SRGB.curve.decode(colours) @ own_from_srgb.T)
    result = space.curve.decode(Correction(own_from_srgb @ white, space).map_colours(own))
    in_gamut = ((expected > 0) & (expected < 0.999)).all(axis=1)
    assert in_gamut.sum() > 500
    assert_allclose(result[in_gamut], SRGB.curve.decode(expected[in_gamut]) @ own_from_srgb.T, atol=1e-3)


@pytest.mark.parametrize("name", ["linear-srgb", "acescg", "camera"])
def test_linear_data_takes_exact_gains(name, rng):
    space, light = NAMED_SPACES[name], 5 * rng.random((20, 20, 3))
    expected = light @ adaptation_matrix(WARM, space).T if space.rendered else light / WARM
    assert_allclose(Correction(WARM, space).apply(light), expected, atol=1e-12)


@pytest.mark.parametrize("scene", ["astronaut", "coffee", "chelsea", "rocket"])
@pytest.mark.parametrize("white", [WARM, COOL, np.array([0.8, 1, 0.75])])
def test_plain_gains_laid_on_a_photo_are_undone(scene, white):
    right = 0.6 * SRGB.decode(getattr(skimage.data, scene)()[::6, ::6])
    shown = SRGB.curve.encode(right * white / (SRGB.reference_from_rgb[1] @ white))
    by_matrix = SRGB.curve.encode((SRGB.curve.decode(shown) @ adaptation_matrix(white, SRGB).T).clip(0, 1))
    left = error(greycard.balance(shown, light=white), right)
    assert left < 0.4 * error(shown, right) and left < error(by_matrix, right) + 1


@pytest.mark.parametrize("kelvin", [3200, 4200, 12000])
def test_it_undoes_a_cameras_wrong_balance_better_than_a_matrix(kelvin):
    """The camera here shares nothing with the fit: it is gains on a sensor, and then a film-like curve."""
    photos = [getattr(skimage.data, name)()[::8, ::8].reshape(-1, 1, 3) for name in ("astronaut", "coffee", "rocket")]
    scene = 1.5 * SRGB.decode(np.concatenate(photos))[:, 0] ** 0.9 @ SRGB.reference_from_rgb.T
    cast = rgb_from_uv(uv_from_xyz(xyz_from_xy(xy_from_temperature(kelvin, 0.003))))
    exposed = ((np.minimum(scene * gains, 1) @ SRGB.rgb_from_reference.T).clip(0, 1) ** 1.3 for gains in (1, cast))
    right, shown = (3 * each / (1 + 2 * each) for each in exposed)
    sums = [np.sqrt(each[shown.max(axis=1) < 0.98] @ SRGB.reference_from_rgb.T).sum(axis=0) for each in (shown, right)]
    white = SRGB.rgb_from_reference @ (sums[0] / sums[1]) ** 2
    by_matrix = SRGB.curve.encode((shown @ adaptation_matrix(white, SRGB).T).clip(0, 1))
    assert error(Correction(white, SRGB).map_colours(SRGB.curve.encode(shown)), right) < 0.9 * error(by_matrix, right)


def error(encoded, right_linear):
    first, second = colour.sRGB_to_XYZ(encoded), colour.sRGB_to_XYZ(right_linear, apply_cctf_decoding=False)
    return colour.delta_E(colour.XYZ_to_Lab(first), colour.XYZ_to_Lab(second)).mean()


@pytest.mark.parametrize("space", [SRGB, NAMED_SPACES["prophoto"], greycard.Camera(black_level=8, white_level=200)])
def test_a_correction_is_a_value_that_can_be_kept(space, astronaut):
    white = WARM.copy()
    correction = Correction(white, space)
    expected = correction.apply(astronaut[:40])
    white[0] = 1
    assert_array_equal(pickle.loads(pickle.dumps(correction)).apply(astronaut[:40]), expected)
    assert_array_equal(correction.white, WARM)
    assert correction.map_colours([0.5, 0.4, 0.3]).shape == (3,)


def test_bad_arguments_are_refused(astronaut):
    correction = Correction(WARM, SRGB)
    for call, message in [
        (lambda: Correction([1, 0, np.nan], SRGB), "three positive numbers"),
        (lambda: correction.apply(astronaut[..., 0]), "pixels must be"),
        (lambda: correction.apply(astronaut.astype(int)), "pixels must be"),
        (lambda: correction.apply(astronaut, out=astronaut), "writable"),
        (lambda: correction.apply(astronaut, out=np.empty((2, 2, 3), np.uint8)), "of shape"),
        (lambda: correction.map_colours([1, 1]), "must have shape"),
    ]:
        with pytest.raises(greycard.GreycardError, match=message):
            call()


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


def test_a_saturated_colour_is_not_taken_for_a_highlight():
    red = np.full((2, 2, 3), (255, 20, 20), np.uint8)
    assert (greycard.balance(red, light=WARM)[..., 1:] < 110).all()


def test_levels_are_kept():
    camera = greycard.Camera(black_level=2048, white_level=15000)
    pixels = np.array([[[2048] * 3, [3048, 4048, 3548], [15000] * 3]], np.uint16)
    assert_array_equal(greycard.balance(pixels, light=[0.5, 1, 0.75], space=camera)[0].T, [[2048, 4048, 15000]] * 3)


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
