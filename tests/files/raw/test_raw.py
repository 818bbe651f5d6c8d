"""Raw files: levels, matrices, the camera's light, and development."""

from datetime import datetime
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import D65_XYZ, SRGB, xyz_from_xy
from greycard.errors import FileError
from greycard.files.formats.stored import upright
from greycard.files.metadata import exif
from greycard.files.raw.metadata import read_metadata
from greycard.files.raw.mosaic import Mosaic
from greycard.files.stills import read_photo
from greycard.workflows.still import balance_file, displayable
from tests.dng import BAYER, CANON_5DS, D65, ILLUMINANT_A, X_TRANS, gain_map_tag, rationals, write_dng
from tests.pictures import linear_scene, tags_of

LIGHT = np.array([0.6, 1.0, 0.45])
TUNGSTEN_MATRIX = np.array([[0.72, -0.16, -0.03], [-0.44, 1.17, 0.31], [-0.07, 0.13, 0.66]])
BLACK_6X6 = 1000 + 40 * np.arange(36).reshape(6, 6) % 170
LAYOUTS = {
    "RGGB": {},
    "GBRG with four blacks": {"pattern": BAYER[::-1], "black": [[500, 620], [560, 450]]},
    "X-Trans": {"pattern": X_TRANS, "black": BLACK_6X6},
    "linear": {"pattern": None},
}


@pytest.fixture(scope="module")
def scene(astronaut):
    """(64, 64, 3) sensor values of the portrait under LIGHT."""
    camera_from_srgb = CANON_5DS @ SRGB.xyz_from_rgb
    return linear_scene(astronaut, 64) @ (camera_from_srgb / camera_from_srgb.sum(axis=1, keepdims=True)).T * LIGHT


def enlarged(scene, factor=6):
    return np.kron(scene, np.ones((factor, factor, 1)))


def previewed(path, **options):
    photo = read_photo(path, long_side=64, **options)
    return photo.space.decode(np.ascontiguousarray(photo.pixels))


def light_of_array(scene):
    return greycard.estimate(scene, space=greycard.Camera(CANON_5DS), faces=False).white


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_sensor_values_and_the_light_of_its_array(tmp_path, scene, layout):
    path = write_dng(tmp_path / "a.dng", enlarged(scene, 12), **LAYOUTS[layout])
    assert_allclose(previewed(path), scene, atol=1e-4)
    assert_allclose(read_photo(path).pixels[6::12, 6::12] / 65535, scene, atol=0.015)
    assert angle_deg(greycard.estimate(path, faces=False).white, light_of_array(scene)) < 0.3


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("clip", [None, 13000, 9000])
def test_grey_develops_grey_and_clipped_highlights_white(tmp_path, layout, clip):
    brightness = np.repeat([0.01, 0.1, 0.3, 1.1, 1.6, 4.0], 24)[None, :, None]
    path = write_dng(tmp_path / "a.dng", np.ones((48, 1, 1)) * brightness * LIGHT, clip=clip, **LAYOUTS[layout])
    steps = greycard.balance(path, light=LIGHT)[24, 12::24].astype(int)
    assert np.ptp(steps, axis=1).max() <= 2
    assert steps[0, 1] < 60 and 100 < steps[1, 1] < 165 and steps[3:].min() >= 253
    assert (previewed(path)[:, -4:] == 1).all()


def test_a_clip_below_the_nominal_level_is_no_evidence(tmp_path, scene):
    bright = enlarged(scene * 2.2)
    low = write_dng(tmp_path / "low.dng", bright * 0.8, black=0, white=15000, clip=12000)
    true = write_dng(tmp_path / "true.dng", bright, black=0, white=12000)
    assert (previewed(true) == 1).any(axis=2).mean() > 0.01
    assert_allclose(previewed(low), previewed(true), atol=1e-3)


def test_a_bright_flat_patch_is_not_taken_for_a_clip(tmp_path, scene):
    with_card = scene.copy()
    with_card[:20, :20] = 0.85 * LIGHT
    noisy = enlarged(with_card) * np.random.default_rng(0).normal(1, 0.01, (384, 384, 1))
    for image in (noisy, enlarged(with_card)):
        assert_allclose(previewed(write_dng(tmp_path / "a.dng", image)), with_card, atol=0.02)


def test_noise_of_a_high_iso_frame_averages_out_without_bias(tmp_path, scene, rng):
    dark = scene / 10
    noisy = enlarged(dark, 24) + rng.normal(0, 0.012, (1536, 1536, 1))
    path = write_dng(tmp_path / "a.dng", noisy, black=2048)
    photo = read_photo(path, long_side=640)
    assert_allclose(photo.pixels.mean(axis=(0, 1)) / 65535, dark.mean(axis=(0, 1)), rtol=0.02)
    assert angle_deg(greycard.estimate(path, faces=False).white, light_of_array(scene)) < 2


def test_a_phone_gain_map_is_applied(tmp_path):
    ys, xs = np.mgrid[0:1:9j, 0:1:13j]
    gains = 1 + ((ys - 0.5) ** 2 + (xs - 0.3) ** 2)[..., None] * [2.0, 1.2, 0.6]
    down, across = (np.mgrid[:96, :144] + 0.5) / np.array([96 / 8, 144 / 12])[:, None, None]
    shading = cv2.remap(gains.astype(np.float32), across.astype(np.float32), down.astype(np.float32), cv2.INTER_LINEAR)
    path = write_dng(tmp_path / "a.dng", 0.3 * LIGHT / shading, tags=[gain_map_tag(gains, 96, 144)])
    assert_allclose(previewed(path) / LIGHT, 0.3, rtol=0.01)
    assert np.ptp(greycard.balance(path, light=LIGHT)) <= 2


@pytest.mark.parametrize("order", [1, -1])
def test_two_matrices_in_either_order_and_a_white_given_as_xy(tmp_path, scene, order):
    matrices = dict([(ILLUMINANT_A, TUNGSTEN_MATRIX), (D65, CANON_5DS)][::order])
    xy = (0.3805, 0.3768)  # 4000 K.
    path = write_dng(tmp_path / "a.dng", enlarged(scene), camera_from_xyz=matrices, tags=[rationals(50729, xy, kind=5)])
    photo = read_photo(path, long_side=64)
    share = (1 / 4000 - 1 / 6500) / (1 / 2850 - 1 / 6500)
    assert_allclose(photo.space.rgb_from_xyz, CANON_5DS, atol=1e-4)
    assert angle_deg(photo.as_shot, (share * TUNGSTEN_MATRIX + (1 - share) * CANON_5DS) @ xyz_from_xy(xy)) < 0.02
    colours = greycard.balance(path, light=LIGHT)[3::6, 3::6].reshape(-1, 3)
    single = greycard.balance(write_dng(tmp_path / "b.dng", enlarged(scene)), light=LIGHT)[3::6, 3::6].reshape(-1, 3)
    assert 0 < np.abs(colours - single.astype(int)).mean() < 3


@pytest.mark.parametrize("as_shot", [None, (0, 1, 0), (0.001, 1, 0.5), (0.3, 0.5, 0.225)])
def test_the_cameras_light_is_reported_only_if_believable(tmp_path, scene, as_shot):
    path = write_dng(tmp_path / "a.dng", enlarged(scene), as_shot=as_shot)
    found = balance_file(path, tmp_path / "a.jpg", faces=False)
    if as_shot and as_shot[0] == 0.3:
        assert_allclose(found.as_shot, LIGHT)
    else:
        assert found.as_shot is None and "missing or not believable" in found.notes[0]
    assert_array_equal(found.white, greycard.estimate(path, faces=False).white)


@pytest.mark.parametrize("matrix", [None, np.zeros((3, 3)), -np.eye(3)])
def test_without_a_matrix_a_typical_sensor_is_assumed(tmp_path, scene, matrix):
    path = write_dng(tmp_path / "a.dng", enlarged(scene), camera_from_xyz=matrix)
    found = balance_file(path, tmp_path / "a.jpg", faces=False)
    assert "no usable colour matrix" in found.notes[0]
    assert angle_deg(found.white, greycard.estimate(scene, space=greycard.Camera(), faces=False).white) < 0.3


def test_a_given_camera_overrides_matrix_and_levels(tmp_path, scene):
    path = write_dng(tmp_path / "a.dng", enlarged(scene) / 2 + 0.1, black=0, white=10000)
    camera = greycard.Camera(TUNGSTEN_MATRIX, black_level=1000, white_level=6000)
    assert_allclose(previewed(path, space=camera), scene, atol=2e-4)
    photo = read_photo(path, space=camera)
    assert_array_equal(photo.space.rgb_from_xyz, TUNGSTEN_MATRIX)
    assert_allclose(photo.pixels[3::6, 3::6] / 65535, scene, atol=0.03)


def test_a_monochrome_sensor_develops_to_grey(tmp_path, scene):
    path = write_dng(tmp_path / "a.dng", enlarged(scene[..., 1:2]), pattern=None, camera_from_xyz=None)
    assert "monochrome" in balance_file(path, tmp_path / "a.jpg").notes[0]
    with Image.open(tmp_path / "a.jpg") as image:
        assert (image.mode, image.size) == ("L", (384, 384)) and 100 < np.mean(image) < 200


def test_a_four_colour_sensor_is_balanced(tmp_path, scene):
    mixing = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0.6, 0.4]])
    with_card = scene.copy()
    with_card[:20, :20] = 0.3 * LIGHT
    path = write_dng(
        tmp_path / "a.dng",
        enlarged(with_card @ mixing.T),
        pattern=np.array([[0, 1], [3, 2]]),
        camera_from_xyz=mixing @ CANON_5DS,
        as_shot=mixing @ LIGHT,
    )
    found = greycard.estimate(path, faces=False)
    assert "four colours" in found.notes[0]
    assert_allclose(found.xy, greycard.estimate(with_card, space=greycard.Camera(CANON_5DS), faces=False).xy, atol=0.01)
    assert np.ptp(greycard.balance(path, light=found.as_shot)[60, 60]) <= 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_raw_is_turned_upright_once(tmp_path, scene, orientation):
    wide = scene[:40]
    path = write_dng(tmp_path / "a.dng", enlarged(wide), orientation=orientation, as_shot=LIGHT)
    expected = upright(wide, orientation)
    assert_allclose(previewed(path), expected, atol=1e-4)
    balance_file(path, tmp_path / "a.jpg", strength=0, faces=False)
    photo, developed = read_photo(path, long_side=64), Image.open(tmp_path / "a.jpg")
    assert (developed.getexif()[274], developed.size[::-1]) == (1, photo.size)
    assert np.abs(np.asarray(developed, int)[3::6, 3::6] - displayable(photo)).mean() < 3


def test_a_developed_tiff_has_sixteen_bits_and_the_exif(tmp_path, scene):
    moment = datetime(2024, 5, 6, 7, 8, 9)
    path = write_dng(tmp_path / "é.DNG", enlarged(scene), captured_at=moment)
    balance_file(path, tmp_path / "a.tif", light=LIGHT)
    developed = tifffile.imread(tmp_path / "a.tif")
    assert developed.dtype == np.uint16 and len(np.unique(developed)) > 2000
    assert np.abs(developed / 257 - greycard.balance(path, light=LIGHT)).max() <= 0.51
    photo = read_photo(tmp_path / "a.tif")
    assert (photo.captured_at, photo.camera_name, photo.space) == (moment, "Greycard Test sensor", SRGB)


def test_exif_is_found_in_the_containers_of_other_makers():
    first, details = Image.Exif(), Image.Exif()
    first[271], first[272], details[36867] = "Maker", "Maker One", "2020:01:02 03:04:05"
    blocks = {b"CMT1": first.tobytes()[6:], b"CMT2": details.tobytes()[6:]}
    cr3 = b"\0\0\0\x0cftypcrx " + b"".join((len(b) + 8).to_bytes(4) + name + b for name, b in blocks.items())
    first.get_ifd(exif.EXIF).update(details)
    for data in (cr3, b"FUJIFILMCCD-RAW " + bytes(140) + first.tobytes()):
        tags = read_metadata(data, SimpleNamespace()).tags
        assert (exif.camera_name(tags), exif.captured_at(tags)) == ("Maker One", datetime(2020, 1, 2, 3, 4, 5))


def test_real_raws(tmp_path, shared):
    sources = [
        shared / "files/raw" / name for name in ("canon_550d_chart.dng", "canon_d30.CRW", "canon_eos_6d_lossy.dng")
    ]
    targets = [tmp_path / f"{source.stem}.jpg" for source in sources]
    chart, old, lossy = (balance_file(*pair, faces=False) for pair in zip(sources, targets, strict=True))
    assert_allclose(chart.as_shot, [1 / 2.477, 1, 1.462 / 2.477], rtol=1e-6)
    assert old.as_shot is None
    assert angle_deg(lossy.as_shot, np.ones(3)) < 0.2
    assert angle_deg(lossy.space.rgb_from_xyz @ D65_XYZ, np.ones(3)) < 5  # Its data are balanced already.
    assert [70 < np.mean(Image.open(target)) < 190 for target in targets] == [True, True, False]  # The last is dark.
    tags = tags_of(*targets)
    assert [each["EXIF:Model"] for each in tags] == ["Canon EOS Kiss X4", "Canon EOS D30", "Canon EOS 6D"]
    assert (tags[1]["EXIF:ISO"], tags[2]["EXIF:LensModel"]) == (100, "EF24-105mm f/4L IS USM")


def test_a_damaged_lossy_dng_is_reported(tmp_path, shared):
    data = bytearray((shared / "files/raw/canon_eos_6d_lossy.dng").read_bytes())
    data[300_000:310_000] = bytes(10_000)
    (tmp_path / "a.dng").write_bytes(data)
    with pytest.raises(FileError, match="damaged"):
        read_photo(tmp_path / "a.dng", long_side=64)


@given(st.integers(12, 60), st.integers(12, 60), st.integers(1, 12), st.sampled_from([BAYER, X_TRANS]))
def test_blocks_match_a_plain_loop(height, width, long_side, pattern):
    values = np.random.default_rng(height).integers(100, 65536, (height, width), np.uint16)
    means, peaks = Mosaic(values[..., None], pattern[..., None], np.full((*pattern.shape, 1), 7.0)).blocks(long_side)
    period = len(pattern)
    side = period * max(1, min(max(height, width) // (period * long_side), min(height, width) // period))
    colours = np.tile(pattern, (side // period, side // period))
    for y, x, colour in np.ndindex(means.shape):
        sites = values[y * side : (y + 1) * side, x * side : (x + 1) * side][colours == colour]
        assert_allclose([means[y, x, colour], peaks[y, x, colour]], [sites.mean() - 7, sites.max() - 7], rtol=1e-5)
