"""What the DNG specification asks of a reader: levels, floats, opcodes and the crop."""

import zlib

import numpy as np
import pytest
import rawpy
import tifffile
from numpy.testing import assert_allclose

import greycard
from greycard.errors import FileError
from greycard.files.formats.stored import upright
from greycard.files.metadata.ifd import ASCII, BYTE, LONG, SHORT, Field, Layout, serialise
from greycard.files.stills import read_photo
from greycard.notes import Topic
from greycard.workflows.still import balance_file
from tests.dng import BAYER, X_TRANS, gain_map, opcode, opcode_tag, rationals, write_dng
from tests.makers import HEADER

LIGHT = np.array([0.6, 1.0, 0.45])
HEIGHT, WIDTH = 96, 144
CARD = np.full((HEIGHT, WIDTH, 3), 0.2) * LIGHT
YS, XS = np.indices((HEIGHT, WIDTH, 1))[:2]
PATTERNS = {"Bayer": BAYER, "X-Trans": X_TRANS, "linear": None}
WHOLE = (0, 0, HEIGHT, WIDTH)


def check_card(path, level=0.2, **options):
    """The preview, the whole photo and the developed picture all show an even card under LIGHT."""
    for long_side in (16, None):
        pixels = read_photo(path, long_side=long_side, **options).pixels / 65535
        assert_allclose(pixels[2:-2, 2:-2] / LIGHT, level, rtol=0.01)
    assert np.ptp(greycard.balance(path, light=LIGHT, **options)[4:-4, 4:-4]) <= 2


def test_each_plane_has_its_own_white_and_black(tmp_path):
    black, white = np.array([100, 4000, 900]), np.array([30000, 60000, 45000])
    tags = [(50714, 4, 3, black.tolist()), (50717, 4, 3, white.tolist())]
    stored = CARD * (white - black) + black
    check_card(write_dng(tmp_path / "a.dng", stored / 65535, pattern=None, black=0, white=65535, tags=tags))
    stored[:30] = white
    path = write_dng(tmp_path / "b.dng", stored / 65535, pattern=None, black=0, white=65535, tags=tags)
    assert greycard.balance(path, light=LIGHT)[:30].min() >= 254


@pytest.mark.parametrize("pattern", PATTERNS)
def test_black_varies_by_row_and_by_column(tmp_path, rng, pattern):
    down, across = rng.uniform(-200, 200, HEIGHT), rng.uniform(-200, 200, WIDTH)
    stored = CARD * (16383 - 512 - down.max() - across.max()) + down[YS] + across[XS]
    tags = [rationals(50715, across), rationals(50716, down)]
    check_card(write_dng(tmp_path / "a.dng", stored / (16383 - 512), pattern=PATTERNS[pattern], tags=tags))


def test_a_linearisation_table_comes_before_the_levels(tmp_path):
    table = np.rint(np.linspace(0, 1, 4096) ** 2 * 60000).astype(int)
    codes = np.searchsorted(table, CARD * 59000 + 1000)
    tags = [(50712, 3, 4096, table.tolist()), (50714, 4, 1, 1000), (50717, 4, 1, 60000)]
    check_card(write_dng(tmp_path / "a.dng", codes / 4095, black=0, white=4095, tags=tags))


def test_a_given_black_replaces_all_of_the_files(tmp_path):
    wrong = [(50713, 3, 2, (2, 2)), (50714, 4, 4, [100, 300, 200, 700])]
    check_card(write_dng(tmp_path / "a.dng", CARD, tags=wrong), space=greycard.Camera(black_level=512))
    uneven = write_dng(tmp_path / "b.dng", CARD, black=[[500, 620], [560, 450]], tags=wrong)
    check_card(uneven, space=greycard.Camera(black_level=[500, 620, 450, 560]))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(("black", "white"), [(0, 1), (256, 4095), (2048, 65535)])
def test_floats_have_levels_too(tmp_path, pattern, black, white):
    check_card(write_dng(tmp_path / "a.dng", CARD, pattern=PATTERNS[pattern], black=black, white=white, dtype="f4"))


@pytest.mark.parametrize(("dtype", "stops"), [("f4", 10), ("f2", 8), (np.uint16, 5)])
def test_an_hdr_file_develops_alike_at_any_baseline_exposure(tmp_path, dtype, stops):
    scene = CARD * np.geomspace(0.05, 4.9, WIDTH)[:, None]
    layout = {"pattern": None, "black": 0, "white": 65535 if dtype is np.uint16 else 1, "dtype": dtype}
    plain = write_dng(tmp_path / "a.dng", scene, **layout)
    dark = write_dng(tmp_path / "b.dng", scene / 2**stops, tags=[rationals(50730, stops)], **layout)
    assert_allclose(*(greycard.balance(path, light=LIGHT).astype(int) for path in (dark, plain)), atol=2)


def test_hdr_highlights_roll_off_to_white_and_bad_floats_do_no_harm(tmp_path):
    scene = CARD * np.repeat([1, 6, 9, 2000], WIDTH // 4)[:, None] / 2**10
    scene[0, :3] = np.array([np.nan, np.inf, -np.inf])[:, None]
    path = write_dng(tmp_path / "a.dng", scene, pattern=None, black=0, white=1, dtype="f4", tags=[rationals(50730, 10)])
    steps = greycard.balance(path, light=LIGHT)[50, 18::36].astype(int)
    assert np.ptp(steps, axis=1).max() <= 1
    assert 130 < steps[0, 1] < 180 < steps[1, 1] < steps[2, 1] <= steps[3, 1] == 255


def deflated(values, size, predictor):
    """A DNG of (H, W, 3) floats in tiles of 32, which run past its edges, with `size` bytes a sample."""
    height, width, _ = values.shape
    padded = np.pad(values, [(0, -height % 32), (0, -width % 32), (0, 0)])
    if size == 3:
        bits = padded.astype("f4").view("u4")
        octets = np.where(bits, (bits >> 7) - (64 << 16), 0).astype(">u4")[..., None].view("u1")[..., 1:]
    else:
        octets = padded.astype(f">f{size}")[..., None].view("u1")
    step, tiles = 3 * {3: 1, 34894: 2, 34895: 4}[predictor], []
    for top, left in np.ndindex(len(padded) // 32, padded.shape[1] // 32):
        rows = np.moveaxis(octets[32 * top :, 32 * left :][:32, :32], 3, 1).reshape(32, -1)
        tiles.append(zlib.compress(np.hstack([rows[:, :step], rows[:, step:] - rows[:, :-step]]).tobytes()))
    lengths = [len(tile) for tile in tiles]
    shorts = {258: [8 * size] * 3, 259: [8], 262: [34892], 277: [3], 317: [predictor], 339: [3] * 3}
    longs = {254: [0], 256: [width], 257: [height], 322: [32], 323: [32], 325: lengths, 50717: [1] * 3}
    longs[324] = 1024 + np.cumsum([0, *lengths[:-1]])
    tags = {tag: Field.of(kind, v) for kind, each in ((SHORT, shorts), (LONG, longs)) for tag, v in each.items()}
    tags |= {50706: Field.of(BYTE, [1, 4, 0, 0]), 271: Field.of(ASCII, b"Greycard\0"), 272: Field.of(ASCII, b"One\0")}
    return (HEADER + serialise(tags, Layout(), 8)).ljust(1024, b"\0") + b"".join(tiles)


@pytest.mark.parametrize(("size", "predictor"), [(2, 34894), (3, 34895), (4, 3)])
def test_compressed_floats_agree_with_libraws(tmp_path, rng, size, predictor):
    values = rng.random((50, 70, 3)).astype("f2").astype("f4")
    (path := tmp_path / "a.dng").write_bytes(deflated(values, size, predictor))
    with rawpy.imread(str(path)) as raw:
        assert_allclose(raw.raw_image[..., :3] / 16383, values, atol=1e-4)
    assert_allclose(read_photo(path).pixels / 65535, values, atol=1e-4)


def test_big_endian_floats_in_strips(tmp_path):
    check_card(write_dng(tmp_path / "a.dng", CARD, dtype="f4", byteorder=">", rowsperstrip=20))


SLOPES = np.array([1.0, 0.5, 0.2])
CORNERS = 1 + np.array([[0, 1], [1, 2]])[..., None] * SLOPES
SHADING = 1 + ((YS + 0.5) / HEIGHT + (XS + 0.5) / WIDTH) * SLOPES
RADII = (YS - 0.5 * (HEIGHT - 1)) ** 2 + (XS - 0.25 * (WIDTH - 1)) ** 2
BY_ROW, BY_COLUMN = np.linspace(1, 2, HEIGHT), np.linspace(0.02, -0.02, WIDTH)
ALL = (*WHOLE, 0, 3, 1, 1)
OPCODES = {  # What is stored, and the opcodes that make an even card of it.
    "gain map": (CARD / SHADING, [gain_map(CORNERS, *ALL)]),
    "gain map by plane": (CARD / SHADING, [gain_map(CORNERS[..., [n]], *WHOLE, n, 1, 1, 1) for n in range(3)]),
    "empty area": (CARD / SHADING, [gain_map(CORNERS, 0, 0, 0, 0, 0, 3, 1, 1)]),
    "vignette": (
        CARD / (1 + 0.3 * RADII / RADII.max() + (RADII / RADII.max()) ** 2),
        [opcode(3, np.array([0.3, 1, 0, 0, 0, 0.25, 0.5], ">f8"))],
    ),
    "polynomial": (np.sqrt((CARD - 0.01) / 2), [opcode(8, *ALL, 2, np.array([0.01, 0, 2], ">f8"))]),
    "table": (CARD / 2, [opcode(7, *ALL, 30000, (2 * np.arange(30000)).astype(">u2"))]),
    "row scales, then column deltas": (
        (CARD - BY_COLUMN[XS]) / BY_ROW[YS],
        [opcode(12, *ALL, HEIGHT, BY_ROW.astype(">f4")), opcode(11, *ALL, WIDTH, BY_COLUMN.astype(">f4"))],
    ),
}


@pytest.mark.parametrize("name", OPCODES)
@pytest.mark.parametrize(("pattern", "stage"), [("Bayer", 51022), ("X-Trans", 51022), ("linear", 51009)])
def test_opcodes_that_change_values_are_carried_out(tmp_path, name, pattern, stage):
    stored, opcodes = OPCODES[name]
    check_card(write_dng(tmp_path / "a.dng", stored, pattern=PATTERNS[pattern], tags=[opcode_tag(stage, *opcodes)]))


def test_an_opcode_keeps_to_its_area_and_pitch_in_every_strip(tmp_path):
    stored, deltas = np.full((700, 200, 3), 0.2), np.linspace(0, 0.5, 213)
    tag = opcode_tag(51009, opcode(10, 11, 20, 650, 90, 1, 1, 3, 2, 213, deltas.astype(">f4")))
    path = write_dng(tmp_path / "a.dng", stored, pattern=None, tags=[tag])
    stored[11:650:3, 20:90:2, 1] += deltas[:, None]
    assert_allclose(read_photo(path).pixels / 65535, stored, atol=1e-4)


def test_corrections_that_are_not_made_are_named(tmp_path):
    tags = [opcode_tag(51008, opcode(4, 0, 0)), opcode_tag(51022, opcode(1, 1, np.zeros(8, ">f8")))]
    found = balance_file(write_dng(tmp_path / "a.dng", CARD, tags=tags), tmp_path / "a.jpg", light=LIGHT)
    first, second = (note for note in found.notes if note.topic is Topic.LEFT_OUT)
    assert "bad pixels" in first and "lens distortion" in second


@pytest.mark.parametrize("bad", [gain_map(CORNERS * np.nan, *ALL), gain_map(CORNERS, *WHOLE, 0, 3, 0, 0), opcode(9, 1)])
def test_a_damaged_opcode_is_reported(tmp_path, bad):
    with pytest.raises(FileError, match=r"a\.dng.*damaged"):
        read_photo(write_dng(tmp_path / "a.dng", CARD, tags=[opcode_tag(51009, bad)]))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("orientation", [1, 6])
def test_the_default_crop_is_what_every_reader_sees(tmp_path, pattern, orientation):
    scene = CARD * (1 + YS / HEIGHT + 2 * XS / WIDTH)
    tags = [(50829, 4, 4, (6, 12, 96, 144)), (50719, 4, 2, (25, 7)), rationals(50720, (96, 60), 5)]
    path = write_dng(tmp_path / "a.dng", scene, pattern=PATTERNS[pattern], orientation=orientation, tags=tags)
    expected = upright(scene[13:73, 37:133], orientation)
    assert_allclose(read_photo(path).pixels / 65535, expected, rtol=0.015)
    preview = read_photo(path, long_side=16)
    assert preview.size == expected.shape[:2] == greycard.balance(path, light=LIGHT).shape[:2]
    assert_allclose(preview.pixels.mean(axis=(0, 1)) / 65535, expected.mean(axis=(0, 1)), rtol=0.005)


@pytest.mark.parametrize(
    ("tags", "size"),
    [
        ([(50720, 4, 2, (120, 80)), rationals(51125, (0.25, 0, 0.75, 0.5), 5)], (40, 60)),
        ([(50719, 4, 2, (44, 6)), (50720, 4, 2, (999, 999))], (90, 100)),
        ([(50720, 4, 2, (0, 0))], (HEIGHT, WIDTH)),
        ([(50720, 4, 2, (60, 80)), rationals(50718, (2, 1), 5)], (80, 120)),
    ],
)
def test_other_crops(tmp_path, tags, size):
    assert greycard.balance(write_dng(tmp_path / "a.dng", CARD, tags=tags), light=LIGHT).shape[:2] == size


def test_jpeg_xl_is_named_and_not_called_damaged(tmp_path):
    path = write_dng(tmp_path / "a.dng", CARD, pattern=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags[259].overwrite(52546)
    with pytest.raises(FileError, match="JPEG XL") as caught:
        greycard.estimate(path)
    assert "damaged" not in str(caught.value)
