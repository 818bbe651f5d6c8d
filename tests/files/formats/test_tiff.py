"""TIFFs of every layout, depth and colour model. tifffile, Pillow and libtiff's own tools are the oracles."""

import shutil
import subprocess

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms
from skimage import color, data

import greycard
from greycard.colorimetry.spaces import ADOBE_RGB, D65_XYZ, LINEAR_SRGB, SRGB
from greycard.errors import FileError
from greycard.files.metadata import exif, icc
from greycard.files.metadata.ifd import LONG, SHORT, Directory, Field
from greycard.files.stills import read_photo
from greycard.notes import Topic
from greycard.workflows.still import balance_file
from tests.pictures import WARM, stored


@pytest.fixture(scope="module")
def cat():
    """(45, 75, 3), so that no tile, byte or block of chroma comes out even."""
    return np.ascontiguousarray(data.chelsea()[:270:6, :450:6])


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.tif"


def tiffcp(source, *options):
    if not shutil.which("tiffcp"):
        pytest.skip("needs libtiff's tools")
    subprocess.run(["tiffcp", *options, source, source.with_stem("coded")], check=True, capture_output=True)
    return source.with_stem("coded")


def write_strip(path, content, shape, bits, model, **more):
    """A TIFF of one strip; `more` holds further tags, as t259=5."""
    tags = {256: [shape[1]], 257: [shape[0]], 258: [bits] * shape[2], 262: [model], 277: [shape[2]]}
    tags |= {int(name[1:]): np.atleast_1d(value).tolist() for name, value in more.items()}
    fields = {tag: Field.of(SHORT, values) for tag, values in tags.items()}
    fields |= {273: Field.of(LONG, [1024]), 279: Field.of(LONG, [len(content)])}
    path.write_bytes(exif.block_of(fields, Directory(b"")).ljust(1024, b"\0") + content)


def unit(pixels):
    return pixels / SRGB.levels(pixels.dtype)[1]


@pytest.mark.parametrize("bits", [1, 2, 4, 6, 10, 12, 14])
@pytest.mark.parametrize("compression", ["none", "lzw"])
def test_any_depth_is_read(source, cat, bits, compression):
    values = cat.astype(int) * (2**bits - 1) // 255
    rows = ("".join(f"{value:0{bits}b}" for value in row.ravel()) for row in values)
    write_strip(source, b"".join(np.packbits(list(map(int, row))).tobytes() for row in rows), cat.shape, bits, 2)
    path = tiffcp(source, "-c", compression, "-r", "7", "-f", "lsb2msb")
    assert_allclose(unit(read_photo(path).pixels), values / (2**bits - 1), atol=0.5 / 255)


def test_24_bit_floats_are_read(source):
    write_strip(source, bytes.fromhex("00003f 00803e 0000bd"), (1, 1, 3), 24, 2, t339=(3, 3, 3))
    assert_array_equal(read_photo(source).pixels, [[[1, 0.75, -0.25]]])


def test_24_bits_follow_the_byte_order(source, cat):
    write_strip(source, np.dstack([0 * cat.ravel(), 0 * cat.ravel(), cat.ravel()]).tobytes(), cat.shape, 24, 2)
    assert_allclose(read_photo(source).pixels, cat / 256, atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", "-c zstd"),
        ("u1", "-c lzma:2"),
        ("u1", "-c webp:p100"),
        ("u1", "-c packbits -t -w 32 -l 16"),
        ("u2", "-c lzw:2 -t -w 32 -l 16 -B"),
        ("u2", "-c zstd:2 -8"),
        ("u4", "-c lzw:2"),
        ("f2", "-c zip:3"),
        ("f4", "-c zip:3 -t -w 32 -l 16"),
        ("f8", "-c lzw:3"),
    ],
)
@pytest.mark.parametrize("planar", [False, True])
def test_compressions_predictors_tiles_and_planes(source, cat, dtype, options, planar):
    values = (cat / 255 * SRGB.levels(np.dtype(dtype))[1]).astype(dtype)
    planar &= not any(word in options for word in ("webp", "-l 16 -B", "zip:3 -t"))  # tiffcp garbles deep tiled planes.
    layout = {"planarconfig": "separate"} if planar else {}
    tifffile.imwrite(source, np.moveaxis(values, 2, 0) if planar else values, photometric="rgb", **layout)
    assert_allclose(unit(read_photo(tiffcp(source, *options.split())).pixels), unit(values), atol=1e-7)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_tiled_planes_are_read_at_every_depth(source, cat, dtype):
    values, coding = cat.astype(dtype) * np.array(201, dtype), {"compression": "zlib", "predictor": dtype != "f4"}
    tifffile.imwrite(
        source,
        np.moveaxis(values, 2, 0),
        photometric="rgb",
        planarconfig="separate",
        tile=(16, 32),
        byteorder=">",
        **coding,
    )
    assert_array_equal(read_photo(source).pixels, values, strict=True)


@pytest.mark.parametrize("options", ["-c jpeg:95 -r 16", "-c jpeg:r:95 -t -w 32 -l 32 -p separate", "-c jpeg:95 -t"])
def test_jpeg_compression_is_read_upright(source, cat, options):
    tifffile.imwrite(source, cat, photometric="rgb", extratags=[(274, 3, 1, 6, True)])
    assert np.abs(read_photo(tiffcp(source, *options.split())).pixels - np.rot90(cat, -1).astype(int)).mean() < 4


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt", "packbits"])
def test_black_and_white_pages_are_read(source, cat, compression):
    Image.fromarray(cat[..., 1] > 100).save(source, compression=compression)
    assert_array_equal(read_photo(source).pixels[..., 0], 255 * (cat[..., 1] > 100))


def test_white_as_zero_is_turned_over(source, cat):
    tifffile.imwrite(source, cat[..., 0] * np.uint16(257), photometric="miniswhite")
    assert_array_equal(read_photo(source).pixels[..., 0] // 257, 255 - cat[..., 0])


def test_log_luv_is_linear_light(source, cat):
    linear = SRGB.decode(cat) + 0.02
    xyz = linear @ SRGB.xyz_from_rgb.T / D65_XYZ  # In LogLuv, white has equal X, Y and Z.
    tifffile.imwrite(source, xyz.astype(np.float32), photometric="rgb")
    photo = read_photo(tiffcp(source, "-c", "sgilog"))
    assert photo.space is LINEAR_SRGB
    assert np.abs(photo.pixels - linear).mean() < 0.01


@pytest.mark.parametrize(("across", "down"), [(1, 1), (2, 1), (2, 2), (4, 2)])
def test_subsampled_ycbcr_is_read(source, cat, across, down):
    planes = np.asarray(Image.fromarray(cat[:44, :72]).convert("YCbCr"))
    luma = planes[..., 0].reshape(44 // down, down, -1, across).swapaxes(1, 2).reshape(44 // down, 72 // across, -1)
    content = np.dstack([luma, planes[::down, ::across, 1:]]).tobytes()
    write_strip(source, content, planes.shape, 8, 6, t530=(across, down))
    expected = np.dstack([planes[..., 0], planes[::down, ::across, 1:].repeat(down, 0).repeat(across, 1)])
    expected = np.asarray(Image.frombytes("YCbCr", (72, 44), expected.tobytes()).convert("RGB"), int)
    assert np.abs(read_photo(source).pixels - expected).max() <= 1


@pytest.mark.parametrize(("model", "bits"), [("cielab", 8), ("cielab", 16), ("icclab", 8)])
def test_lab_becomes_srgb(source, cat, model, bits):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB", 5000)
    lab = ImageCms.profileToProfile(Image.fromarray(cat), *profiles, outputMode="LAB")
    values = np.asarray(lab) ^ np.uint8([0, 128, 128]) * (model == "icclab")
    tifffile.imwrite(source, values if bits == 8 else values * np.uint16([257, 256, 256]), photometric=model)
    photo = read_photo(source)
    assert color.deltaE_cie76(color.rgb2lab(photo.pixels), color.rgb2lab(cat)).mean() < 0.7
    assert "Lab" in photo.notes[0]


def test_a_deep_palette_is_read(source, cat, rng):
    table = rng.integers(0, 65536, (3, 65536), np.uint16)
    tifffile.imwrite(source, cat[..., 0] * np.uint16(201), photometric="palette", colormap=table)
    assert_array_equal(read_photo(source).pixels, table.T[cat[..., 0] * np.uint16(201)])


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.uint32, np.uint64])
def test_other_integers_keep_their_type(source, cat, dtype):
    top = np.iinfo(dtype).max
    tifffile.imwrite(source, (cat / 256 * top).astype(dtype), photometric="rgb")
    balance_file(source, source.with_stem("out"), light=WARM)
    written = tifffile.imread(source.with_stem("out"))
    assert written.dtype == dtype
    assert np.abs(written / top - greycard.balance(cat / 256, light=WARM)).mean() < 0.01


def test_every_page_keeps_its_own_palette_size_profile_and_name(source, cat):
    adobe = stored(SRGB.decode(cat), ADOBE_RGB)
    indexed = [Image.fromarray(each).quantize(64) for each in (cat, cat[..., ::-1].copy())]
    with tifffile.TiffWriter(source) as file:
        for page in indexed:
            table = np.resize(page.getpalette(), (256, 3)).T.astype(np.uint16) * 257
            file.write(np.asarray(page), photometric="palette", colormap=table, metadata=None)
        file.write(cat[:9, :, 0], metadata=None, extratags=[(285, 2, 0, "the back", True)])
        file.write(adobe, photometric="rgb", iccprofile=icc.profile_of(ADOBE_RGB), metadata=None)
    found = balance_file(source, source.with_stem("out"), light=WARM)
    assert not any(note.topic is Topic.LEFT_OUT for note in found.notes)
    with tifffile.TiffFile(source.with_stem("out")) as file:
        pages = [page.asarray() for page in file.pages]
        assert (file.pages[2].tags[285].value, file.pages[3].iccprofile) == ("the back", icc.profile_of(ADOBE_RGB))
    for page, before in zip(pages, indexed, strict=False):
        assert_array_equal(page, greycard.balance(np.asarray(before.convert("RGB")), light=WARM))
    assert_array_equal(pages[2], cat[:9, :, 0])
    assert np.abs(pages[3] - greycard.balance(adobe, space="adobe-rgb", light=found).astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("dtype", "mark"), [("f4", -9999), ("f4", np.nan), ("f4", -3.4028235e38), ("i2", -32768), ("u1", 200), ("u2", 0)]
)
def test_missing_data_stay_missing_and_are_no_evidence(source, cat, dtype, mark):
    whole = (cat.clip(1, 199) / 255 * {"f4": 1, "i2": 32767, "u1": 255, "u2": 65535}[dtype]).astype(dtype)
    holed = np.hstack([whole, np.full_like(whole, mark)])
    tags = [(42113, 2, 0, str(mark), True), (33550, 12, 3, (1, 1, 0), True), (50844, 12, 2, (4, 5), True)]
    tifffile.imwrite(source, holed, photometric="rgb", extratags=tags)
    found = balance_file(source, source.with_stem("out"), method="grey-world")
    tifffile.imwrite(source.with_stem("whole"), whole, photometric="rgb")
    assert_allclose(found.white, greycard.estimate(source.with_stem("whole"), method="grey-world").white, rtol=0.05)
    with tifffile.TiffFile(source.with_stem("out")) as file:
        written, kept = file.asarray(), file.pages[0].tags
        assert (kept[42113].value, kept[33550].value, kept[50844].value) == (str(mark), (1, 1, 0), (4, 5))
    assert_array_equal(written[:, 75:], holed[:, 75:], strict=True)
    assert (written[:, :75] != np.array(mark, dtype)).all() and (written[:, :75] != whole).any()


def test_a_mask_stays_and_an_overview_is_corrected(source, cat):
    shown, small, target = cat[..., 0] > 140, cat[::2, ::2], source.with_name("out.tif")
    with tifffile.TiffWriter(source) as file:
        file.write(cat, metadata=None)
        file.write(shown, photometric="mask", subfiletype=4, metadata=None, compression="zlib", tile=(16, 16))
        file.write(small, subfiletype=1, metadata=None)
    assert not balance_file(source, target, light=WARM).notes
    with tifffile.TiffFile(target) as file:
        _, mask, overview = file.pages
        assert (mask.is_mask, mask.photometric, mask.bitspersample, overview.is_reduced) == (True, 4, 1, True)
        assert_array_equal(mask.asarray(), shown)
        assert_array_equal(overview.asarray(), greycard.balance(small, light=WARM))
    lost = " ".join(balance_file(source, source.with_name("out.png"), light=WARM).notes)
    assert "transparency mask" in lost and "smaller copies" in lost and "pages" not in lost


def test_old_style_jpeg_is_read(source, cat):
    Image.fromarray(cat).save(source.with_suffix(".jpg"), quality=95, subsampling=2)
    content = source.with_suffix(".jpg").read_bytes()
    write_strip(source, content, cat.shape, 8, 6, t259=6, t513=1024, t514=len(content))
    assert np.abs(read_photo(source).pixels - cat.astype(int)).mean() < 5


@pytest.mark.parametrize(
    ("tags", "name"),
    [
        ({"t259": 34887}, "LERC"),
        ({"t259": 34712}, "JPEG 2000"),
        ({"t259": 777}, "type 777 compression"),
        ({"t259": 7, "t258": (12, 12, 12)}, "12-bit JPEG"),
        ({"t258": (5, 6, 5)}, "different depths"),
        ({"t339": (3, 3, 3)}, "8-bit floats"),
        ({"t339": (6, 6, 6)}, "complex"),
        ({"t262": 32803}, "mosaic"),
        ({"t262": 32844}, "LogL"),
    ],
)
def test_other_kinds_are_refused_by_name(source, cat, tags, name):
    write_strip(source, cat.tobytes(), cat.shape, 8, 2, **tags)
    with pytest.raises(FileError, match=name) as refusal:
        read_photo(source)
    assert "damaged" not in refusal.value.cause
