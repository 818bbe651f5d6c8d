"""What a file's numbers mean: profiles, colour tags, CMYK, grey, HDR and Pillow images."""

import io
import struct
import zlib

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.curves import LINEAR, PowerCurve
from greycard.colorimetry.spaces import ADOBE_RGB, DISPLAY_P3, LINEAR_SRGB, SRGB
from greycard.errors import FileError
from greycard.files.formats.pillow import photo_from_pillow
from greycard.files.metadata import h273, icc
from greycard.files.metadata.icc_tables import TableProfile
from greycard.files.stills import read_photo
from greycard.workflows.still import balance_file, displayable
from tests.pictures import WARM, linear_scene, stored, table_profile

PROPHOTO_XY = ((0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001), (0.3457, 0.3585))
PROPHOTO = icc.space_from_primaries("ProPhoto", PROPHOTO_XY, PowerCurve(1.8))
ADOBE_D50 = np.array([[0.60974, 0.20528, 0.14919], [0.31111, 0.62567, 0.06322], [0.01947, 0.06087, 0.74457]])
ODD_CURVE = icc.TableCurve((np.linspace(0, 1, 256) ** 2 * 0.7 + np.linspace(0, 1, 256) * 0.3).tobytes())
ODD = icc.rendered_space("odd", DISPLAY_P3.xyz_from_rgb, ODD_CURVE)
PROFILES = {
    "display-p3": (DISPLAY_P3, icc.profile_of(DISPLAY_P3)),
    "adobe-rgb": (ADOBE_RGB, icc.profile_of(ADOBE_RGB)),
    "prophoto": (PROPHOTO, icc.profile_of(PROPHOTO)),
    "sampled curve": (ODD, icc.profile_of(ODD)),
    "tables": (ADOBE_RGB, table_profile(ADOBE_D50, 563 / 256)),
    "one-way tables": (ADOBE_RGB, table_profile(ADOBE_D50, 563 / 256, reversible=False)),
}


def in_srgb(path):
    """The file as Little CMS shows it."""
    with Image.open(path) as image:
        profile = io.BytesIO(image.info["icc_profile"])
        return np.asarray(
            ImageCms.profileToProfile(ImageOps.exif_transpose(image), profile, ImageCms.createProfile("sRGB")), int
        )


@pytest.fixture(scope="module")
def warm(astronaut):
    return linear_scene(astronaut) * WARM


@pytest.mark.parametrize("name", PROFILES)
def test_one_scene_gives_one_light_and_one_result_in_every_space(tmp_path, warm, name):
    space, profile = PROFILES[name]
    source, target = tmp_path / "in.tif", tmp_path / "out.tif"
    tifffile.imwrite(source, stored(warm, space, np.uint16), photometric="rgb", iccprofile=profile)
    plain = stored(warm, dtype=np.uint16)
    expected = greycard.estimate(plain, faces=False)
    assert np.abs(in_srgb(source) - stored(warm)).mean() < 1.5

    found = balance_file(source, target, faces=False)
    assert_allclose(found.xy, expected.xy, atol=0.002)
    assert np.abs(in_srgb(target) - greycard.balance(plain, light=expected) / 257).mean() < 1.5
    with Image.open(target) as written:
        assert (written.info["icc_profile"] == profile) == (name != "one-way tables")
    assert any("one-way" in note for note in found.notes) == (name == "one-way tables")


def test_a_table_profile_is_not_worn_by_the_round_trip(tmp_path, astronaut):
    Image.fromarray(astronaut[:64]).save(tmp_path / "in.png", icc_profile=PROFILES["tables"][1])
    balance_file(tmp_path / "in.png", tmp_path / "out.png", light=(1.00001, 1, 1))
    assert_array_equal(Image.open(tmp_path / "out.png"), astronaut[:64])


def test_little_cms_srgb_is_recognised():
    assert icc.matrix_space(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()) is SRGB


@pytest.mark.parametrize(
    ("name", "space"),
    [
        ("canon_7d_adobergb_icc.jpg", ADOBE_RGB),
        ("olympus_ep3_adobergb_dcf.jpg", ADOBE_RGB),
        ("iphone_p3_gainmap.jpg", DISPLAY_P3),
        ("nikon_p6000_gps.jpg", SRGB),
    ],
)
def test_cameras_name_their_space_and_conversions_keep_it(tmp_path, shared, name, space):
    source = shared / "files/camera" / name
    assert read_photo(source).space is space
    assert photo_from_pillow(Image.open(source)).space is space
    balance_file(source, tmp_path / "out.tif", light=WARM)
    assert read_photo(tmp_path / "out.tif").space is space


def test_a_real_matrix_profile_is_shown_as_little_cms_shows_it(shared):
    path = shared / "files/camera/orientation_6.jpg"
    assert np.abs(displayable(read_photo(path)) - in_srgb(path)).mean() < 0.5


def test_png_gamma_and_chromaticities_are_read_and_kept(tmp_path, warm):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", round(1e5 / 1.8)))
    chunks.add(b"cHRM", np.rint(np.roll(PROPHOTO_XY, 1, axis=0) * 1e5).astype(">u4").tobytes())
    Image.fromarray(stored(warm, PROPHOTO)).save(tmp_path / "in.png", pnginfo=chunks)
    for photo in (read_photo(tmp_path / "in.png"), photo_from_pillow(Image.open(tmp_path / "in.png"))):
        assert np.abs(displayable(photo) - stored(warm).astype(int)).mean() < 1
    for suffix in (".png", ".jpg"):
        balance_file(tmp_path / "in.png", tmp_path / f"out{suffix}", light=(1, 1, 1))
    assert Image.open(tmp_path / "out.png").info["gamma"] == pytest.approx(1 / 1.8, abs=1e-4)
    assert np.abs(in_srgb(tmp_path / "out.jpg") - stored(warm)).mean() < 3


def test_exr_chromaticities_values_above_one_and_other_channels_survive(tmp_path, warm):
    space = icc.space_from_primaries("wide", np.float32(PROPHOTO_XY), LINEAR)  # As the file holds them.
    pixels = (8 * warm @ np.linalg.solve(space.xyz_from_rgb, SRGB.xyz_from_rgb).T).astype(np.float16)
    depth = warm[..., 0].astype(np.float32)
    header = {"type": OpenEXR.scanlineimage, "chromaticities": tuple(np.ravel(PROPHOTO_XY).tolist()), "owner": "me"}
    OpenEXR.File(header, {"RGB": pixels, "Z": depth}).write(str(tmp_path / "in.exr"))
    found = balance_file(tmp_path / "in.exr", tmp_path / "out.exr", faces=False)
    assert_allclose(found.xy, greycard.estimate(warm, space="linear-srgb", faces=False).xy, atol=0.002)
    written = OpenEXR.File(str(tmp_path / "out.exr"))
    assert written.header()["owner"] == "me"
    assert_array_equal(written.channels()["Z"].pixels, depth)
    expected = greycard.balance(pixels, space=found.space, light=found.white)  # The file rounds its primaries.
    assert_allclose(found.space.rgb_from_xyz, space.rgb_from_xyz, atol=1e-5)
    assert_array_equal(written.channels()["RGB"].pixels, expected)
    assert written.channels()["RGB"].pixels.max() > 2


def test_a_linear_export_takes_a_space_with_levels(tmp_path, warm):
    camera = greycard.Camera(black_level=2048, white_level=15000)
    sensor = warm * [0.45, 1, 0.7]
    cv2.imwrite(tmp_path / "in.png", np.rint(sensor * (15000 - 2048) + 2048).astype(np.uint16)[..., ::-1])
    found = balance_file(tmp_path / "in.png", tmp_path / "out.png", space=camera, faces=False)
    assert angle_deg(found.white, greycard.estimate(sensor, space=greycard.Camera(), faces=False).white) < 0.1
    written = cv2.imread(tmp_path / "out.png", cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert_allclose(camera.decode(np.ascontiguousarray(written)), (sensor / found.white).clip(0, 1), atol=2e-3)

    notes = balance_file(tmp_path / "in.png", tmp_path / "out.jpg", space=camera, light=WARM * [0.45, 1, 0.7]).notes
    assert "developed to sRGB" in notes[-1]
    means = np.asarray(Image.open(tmp_path / "out.jpg")).mean(axis=(0, 1))
    assert means[0] > means[1] > means[2] > 100


def test_linear_floats_get_a_curve_in_eight_bits(tmp_path, warm):
    tifffile.imwrite(tmp_path / "in.tif", warm.astype(np.float32), photometric="rgb")
    assert read_photo(tmp_path / "in.tif").space is LINEAR_SRGB
    notes = balance_file(tmp_path / "in.tif", tmp_path / "out.webp", light=(1, 1, 1)).notes
    assert np.abs(np.asarray(Image.open(tmp_path / "out.webp"), int) - stored(warm)).max() <= 1
    assert "precision beyond 8 bits" in notes[0]


def test_cmyk_is_converted_by_its_profile(tmp_path, shared):
    source = shared / "files/camera/cmyk_swop_icc.jpg"
    found = balance_file(source, tmp_path / "out.jpg", strength=0, faces=False, quality=95)
    with Image.open(source) as image:
        profiles = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        expected = np.asarray(ImageCms.profileToProfile(image, *profiles, outputMode="RGB"), int)
        assert np.abs(photo_from_pillow(image).pixels - expected).mean() < 2
    assert np.abs(np.asarray(Image.open(tmp_path / "out.jpg")) - expected).mean() < 3
    assert "CMYK" in found.notes[0]


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_without_a_profile_is_converted_as_libvips_does(tmp_path, astronaut, suffix):
    import pyvips

    path = tmp_path / f"in{suffix}"
    Image.fromarray(astronaut[:96]).convert("CMYK").save(path)
    expected = pyvips.Image.new_from_file(path).colourspace("srgb").numpy()
    assert np.abs(read_photo(path).pixels - expected.astype(int)).mean() < 1.5


@pytest.mark.parametrize(("mode", "suffix"), [("L", ".jpg"), ("LA", ".png"), ("I;16", ".tif"), ("1", ".png")])
def test_grey_is_passed_through_and_said_to_be_grey(tmp_path, astronaut, mode, suffix):
    source = tmp_path / f"in{suffix}"
    Image.fromarray(astronaut[:64, :, 1]).convert(mode).save(source)
    found = balance_file(source, tmp_path / f"out{suffix}")
    assert (tmp_path / f"out{suffix}").read_bytes() == source.read_bytes()
    assert "is grey" in found.notes[0]
    assert_array_equal(found.white, 1)
    for other in ("jpeg", "webp", "exr", "avif"):
        balance_file(source, tmp_path / f"grey.{other}", light=WARM)
        assert np.ptp(displayable(read_photo(tmp_path / f"grey.{other}")), axis=2).max() <= 2


@pytest.mark.parametrize(("code", "name"), [(16, "PQ"), (18, "HLG")])
def test_hdr_curves_are_refused_by_name(tmp_path, astronaut, code, name):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([9, code, 0, 1]))
    Image.fromarray(astronaut[:16]).save(tmp_path / "in.png", pnginfo=chunks)
    with pytest.raises(FileError, match=name):
        read_photo(tmp_path / "in.png")


def test_a_real_pq_file_is_refused(shared):
    with pytest.raises(FileError, match="PQ"):
        read_photo(shared / "files/formats/hdr_pq_rec2020.avif")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "RGBX", "P", "YCbCr", "HSV", "LAB"])
def test_a_pillow_image_and_its_array_give_one_light(warm, mode):
    image = Image.fromarray(stored(warm)).convert(mode)
    expected = greycard.estimate(np.asarray(image.convert("RGB")), faces=False)
    assert_allclose(greycard.estimate(image, faces=False).white, expected.white, atol=1e-6)


@pytest.mark.parametrize(
    ("chunk", "is_sensor"),
    [
        ((b"tEXt", b"Title\0none"), True),
        ((b"gAMA", struct.pack(">I", 100_000)), True),
        ((b"gAMA", struct.pack(">I", 45_455)), False),
        ((b"sRGB", b"\0"), False),
        ((b"cICP", bytes([12, 13, 0, 1])), False),
    ],
)
def test_a_camera_applies_only_to_a_deep_file_that_names_no_space(tmp_path, warm, chunk, is_sensor):
    data, camera = cv2.imencode(".png", stored(warm, dtype=np.uint16))[1].tobytes(), greycard.Camera()
    whole = len(chunk[1]).to_bytes(4) + b"".join(chunk) + zlib.crc32(b"".join(chunk)).to_bytes(4)
    (tmp_path / "in.png").write_bytes(data[:33] + whole + data[33:])
    assert (read_photo(tmp_path / "in.png", camera=camera).space is camera) == is_sensor
    balance_file(tmp_path / "in.png", tmp_path / "out.tif", camera=camera, light=WARM)
    assert (read_photo(tmp_path / "out.tif", camera=camera).space is camera) == is_sensor


@pytest.mark.parametrize(("code", "name"), [(9, "ITU-R BT.2020"), (11, "DCI-P3"), (12, "Display P3"), (5, "Pal/Secam")])
def test_coded_primaries_are_those_of_colour_science(code, name):
    colour = pytest.importorskip("colour")
    expected = colour.matrix_RGB_to_RGB(colour.RGB_COLOURSPACES[name], "sRGB", "Bradford")
    assert_allclose(SRGB.rgb_from_xyz @ h273.space_from_codes(code, 13).xyz_from_rgb, expected, atol=1e-3)


def test_a_table_profile_gives_the_same_by_a_palette(astronaut, monkeypatch):
    profile = TableProfile(table_profile(ADOBE_D50, 563 / 256))
    direct, by_palette = (np.dstack([astronaut, astronaut[..., 0]])[:99] for _ in range(2))
    profile.correct(direct, Correction(WARM, profile.space), 1)
    monkeypatch.setattr("greycard.colorimetry.strips._LEAST_PALETTE_PIXELS", 0)
    profile.correct(by_palette, Correction(WARM, profile.space), 2)
    assert np.abs(direct.astype(int) - by_palette).max() <= 1 and (direct != by_palette).mean() < 1e-3
    assert (direct[..., :3] != astronaut[:99]).mean() > 0.5
