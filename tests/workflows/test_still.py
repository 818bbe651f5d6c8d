"""A known map of two lights, through every way in. The scenes are grey, so a right result has no tint."""

from functools import partial

import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import greycard
from greycard import find_correction
from greycard.colorimetry.spaces import ADOBE_RGB, SRGB, UNKNOWN_SENSOR
from greycard.files.stills import read_photo
from greycard.notes import Topic
from greycard.workflows.still import balance_file, displayable
from tests.dng import BAYER, write_dng
from tests.files.formats.test_colour import ADOBE_D50
from tests.pictures import SUFFIXES, table_profile
from tests.relit import LAMP, WHITES, WINDOW, lit, mixed_light, shrunk, tint, window

SHARES = window(128, 192)
MAP, PIXELS = shrunk(SHARES, 4), lit(0.8, SHARES)
LIGHT = mixed_light(MAP)


def tagged(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def turned(plane, orientation):
    image = Image.fromarray(plane)
    image.getexif()[274] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def upright_light(orientation, space=SRGB):
    return mixed_light(np.dstack([turned(MAP[..., at].copy(), orientation) for at in (0, 1)]), space)


def test_an_array_in_any_order_keeps_its_alpha():
    assert tint(greycard.balance(PIXELS, light=LIGHT)).max() <= 2
    bgra = np.dstack([PIXELS[..., ::-1], np.full(PIXELS.shape[:2], 200, np.uint8)])
    result = greycard.balance(bgra, light=LIGHT, order="bgr")
    assert tint(result).max() <= 2 and (result[..., 3] == 200).all()


def test_strength_and_warmth_apply_to_each_light():
    assert_array_equal(greycard.balance(PIXELS, light=LIGHT, strength=0), PIXELS)
    taste = {"strength": 0.6, "warmth_mired": 15}
    result = greycard.balance(PIXELS, light=LIGHT, **taste)
    for place, white in (((100, 20), LAMP), ((40, 150), WINDOW)):
        assert_allclose(result[place], greycard.balance(PIXELS, light=white, **taste)[place].astype(int), atol=1)


def test_a_mosaic_with_black_levels_of_its_own():
    blacks = np.array([[500, 520], [540, 560]])
    camera = greycard.Camera(black_level=[500, 520, 560, 540], white_level=16000)
    cells = 15000 * lit(0.8, SHARES, UNKNOWN_SENSOR, np.float32)[..., BAYER] + blacks
    mosaic = cells.transpose(0, 2, 1, 3).reshape(256, 384).round().astype(np.uint16)
    result = greycard.balance(mosaic, pattern="RGGB", space=camera, light=mixed_light(MAP, camera))
    sites = result.reshape(128, 2, 192, 2) - blacks[:, None]
    assert (np.ptp(sites, axis=(1, 3)) < 0.02 * sites.max(axis=(1, 3))).all()


def test_a_table_is_refused(tmp_path):
    with pytest.raises(greycard.GreycardError, match="takes one light"):
        greycard.write_cube(tmp_path / "a.cube", find_correction(PIXELS, light=LIGHT))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format(tmp_path, suffix):
    Image.fromarray(PIXELS).save(tmp_path / "seed.png", exif=tagged(6))
    balance_file(tmp_path / "seed.png", tmp_path / f"in{suffix}", light=(1, 1, 1))
    balance_file(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}", light=upright_light(6))
    result = read_photo(tmp_path / f"out{suffix}").pixels
    assert result.shape[:2] == (192, 128) and np.mean(tint(result) > 5) < 0.03


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_map_is_upright_however_the_pixels_are_stored(tmp_path, orientation):
    Image.fromarray(PIXELS).save(tmp_path / "in.png", exif=tagged(orientation))
    assert tint(greycard.balance(tmp_path / "in.png", light=upright_light(orientation))).max() <= 2
    pillow_heif.from_pillow(Image.fromarray(PIXELS)).save(tmp_path / "in.heic", exif=tagged(orientation).tobytes())
    assert np.mean(tint(greycard.balance(tmp_path / "in.heic", light=upright_light(orientation))) > 8) < 0.04
    raw = write_dng(tmp_path / "in.dng", lit(0.8, SHARES, UNKNOWN_SENSOR, np.float32), orientation=orientation)
    light = upright_light(orientation, read_photo(raw).space)
    assert np.mean(tint(greycard.balance(raw, light=light)) > 5) < 0.05  # Demosaicing leaves fringes.


@pytest.mark.parametrize("reversible", [True, False])
def test_a_profile_of_tables(tmp_path, reversible):
    profile = table_profile(ADOBE_D50, 563 / 256, reversible=reversible)
    shares = window(900, 1200)  # More than one strip.
    Image.fromarray(lit(0.8, shares, ADOBE_RGB)).save(tmp_path / "in.tif", icc_profile=profile)
    assert tint(greycard.balance(tmp_path / "in.tif", light=mixed_light(shrunk(shares, 20), ADOBE_RGB))).max() <= 4


def test_a_smaller_copy_takes_the_map_and_another_picture_one_light(tmp_path, astronaut):
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        writer.write(PIXELS, extratags=[(274, "H", 1, 6)])
        writer.write(PIXELS[::2, ::2], subfiletype=1)
        writer.write(astronaut)
    found = balance_file(tmp_path / "in.tif", tmp_path / "out.tif", light=upright_light(6))
    with tifffile.TiffFile(tmp_path / "out.tif") as written:
        first, smaller, other = (page.asarray() for page in written.pages)
    assert max(tint(first).max(), tint(smaller).max()) <= 2
    assert_allclose(other, greycard.balance(astronaut, light=MAP.mean(axis=(0, 1)) @ WHITES).astype(int), atol=1)
    assert [note.topic for note in found.notes] == [Topic.MIXED_LIGHT]


def test_an_animation_takes_one_light_throughout(tmp_path):
    moved = np.roll(PIXELS, 1, axis=1)
    Image.fromarray(PIXELS).save(
        tmp_path / "in.webp", save_all=True, append_images=[Image.fromarray(moved)], lossless=True
    )
    found = balance_file(tmp_path / "in.webp", tmp_path / "out.webp", light=LIGHT)
    with Image.open(tmp_path / "out.webp") as written:
        first = np.array(written)
        written.seek(1)
        assert_array_equal(np.roll(first, 1, axis=1), written)
    assert [note.topic for note in found.notes] == [Topic.MIXED_LIGHT]


def test_a_raw_keeps_the_windows_highlights_and_what_clips_is_white(tmp_path):
    """Balanced for the lamp first, the window's blue would clip from a third of its level."""
    levels = np.linspace(0.05, 3, 192)[:, None]
    shares = np.eye(2)[(np.arange(128) >= 64).astype(int)][:, None].repeat(192, axis=1)
    raw = write_dng(tmp_path / "in.dng", np.minimum(levels * (shares @ WHITES), 1))
    photo = read_photo(raw, long_side=96)
    light = mixed_light(shrunk(shares, 4), photo.space)
    for develop in (
        partial(greycard.balance, raw),
        lambda light: displayable(photo, find_correction(raw, light=light)),
    ):
        result = develop(light=light).astype(int)
        for row, white in ((len(result) // 8, LAMP), (-len(result) // 8, WINDOW)):
            assert_allclose(result[row], develop(light=white)[row], atol=3)
            assert np.median(tint(result[row].astype(np.uint8))) == 0 and result[row, -4].min() == 255
