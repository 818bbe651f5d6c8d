import numpy as np
import pytest
import rawpy
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import SRGB
from tests.dng import write_dng

LIGHT, BLACKS, WHITE = np.array([0.5, 1.0, 0.7]), np.array([500, 530, 560, 470]), 15000
CELLS = {"RGGB": [[0, 1], [3, 2]], "BGGR": [[2, 3], [1, 0]], "GRBG": [[1, 0], [2, 3]], "GBRG": [[3, 2], [0, 1]]}
CAMERA = greycard.Camera(black_level=BLACKS.tolist(), white_level=WHITE)


@pytest.fixture(scope="module")
def signal():
    """(H, W, 3) sensor values above black."""
    return np.rint(SRGB.decode(data.rocket()) * LIGHT * 9000)


def mosaic_of(signal, pattern):
    ys, xs = np.ogrid[: 2 * signal.shape[0], : 2 * signal.shape[1]]
    numbers = np.array(CELLS[pattern])[ys % 2, xs % 2]
    colours = np.where(numbers == 3, 1, numbers)
    return (signal[ys // 2, xs // 2, colours] + BLACKS[numbers]).astype(np.uint16), colours, BLACKS[numbers]


@pytest.mark.parametrize("pattern", CELLS)
def test_every_layout_gives_the_light_of_the_rgb_array(pattern, signal):
    expected = greycard.estimate(signal.astype(np.uint16), space=greycard.Camera(white_level=WHITE), faces=False).white
    mosaic = mosaic_of(signal, pattern)[0]
    packed = np.dstack([mosaic[y::2, x::2] for y in (0, 1) for x in (0, 1)])
    for array, given in ((mosaic, pattern.lower()), (mosaic, np.array(CELLS[pattern])), (packed, pattern)):
        assert angle_deg(greycard.estimate(array, pattern=given, space=CAMERA, faces=False).white, expected) < 0.02
    for space in (greycard.Camera(), None):
        with pytest.raises(greycard.GreycardError, match="not alpha"):
            greycard.estimate(packed * 4, space=space)


@pytest.mark.parametrize("pattern", CELLS)
def test_a_balanced_mosaic_has_plain_gains_above_each_black_level(pattern, signal):
    mosaic, colours, blacks = (each[:101, :77] for each in mosaic_of(signal, pattern))
    before = mosaic.copy()
    result = greycard.balance(mosaic, pattern=pattern, space=CAMERA, light=LIGHT)
    assert result.dtype == np.uint16
    assert_allclose(result, (mosaic - blacks) / LIGHT[colours] + blacks, atol=1)
    assert_array_equal(mosaic, before)


def test_an_rgb_array_takes_a_black_level_for_each_channel(signal):
    blacks, frame = [500, 530, 560], signal[:80, :80]
    camera = greycard.Camera(black_level=blacks, white_level=WHITE)
    result = greycard.balance((frame + blacks).astype(np.uint16)[..., ::-1], space=camera, light=LIGHT, order="bgr")
    assert_allclose(result[..., ::-1], frame / LIGHT + blacks, atol=1)


def test_what_rawpy_gives_is_taken_as_it_comes(signal, tmp_path):
    path = write_dng(tmp_path / "a.dng", signal.repeat(2, 0).repeat(2, 1) / WHITE, black=[[500, 530], [470, 560]])
    with rawpy.imread(str(path)) as raw:
        matrix = greycard.estimate(path).space.rgb_from_xyz
        camera = greycard.Camera(matrix, black_level=raw.black_level_per_channel, white_level=raw.white_level)
        light = greycard.estimate(raw.raw_image_visible, pattern=raw.raw_pattern, space=camera, faces=False)
    assert angle_deg(light.white, greycard.estimate(path, faces=False).white) < 0.2
    camera.save(tmp_path / "camera.json")
    assert greycard.Camera.load(tmp_path / "camera.json").black_levels == (500, 530, 560, 470)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((8, 8), {}, "pattern='RGGB'"),
        ((8, 8), {"pattern": "RGBG"}, "raw_pattern"),
        ((8, 8), {"pattern": np.ones((6, 6))}, "pattern must be"),
        ((8, 8, 3), {"pattern": "RGGB"}, "must have shape"),
        ((8, 8), {"pattern": "RGGB", "space": "srgb"}, "must be a Camera"),
    ],
)
def test_wrong_calls_are_named(shape, options, cause):
    with pytest.raises(greycard.GreycardError, match=cause):
        greycard.balance(np.ones(shape, np.uint16), **options)


@pytest.mark.parametrize("black_level", [[1, 2], "dark", -1, [0, 0, 0, 5000], np.nan])
def test_wrong_black_levels_are_named(black_level):
    with pytest.raises(greycard.GreycardError, match="black"):
        greycard.Camera(black_level=black_level, white_level=4095)


def test_four_black_levels_apply_to_a_raw_file_too(signal, tmp_path):
    path = write_dng(tmp_path / "a.dng", signal / WHITE, black=[[500, 530], [470, 560]])
    given = greycard.estimate(path, space=greycard.Camera(black_level=BLACKS), faces=False)
    assert angle_deg(given.white, greycard.estimate(path, faces=False).white) < 0.02
