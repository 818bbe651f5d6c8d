"""What HEIC and AVIF files keep beside the image. libheif, libavif and exiftool are the oracles."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
import pyvips
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from skimage import data

import greycard
from greycard.errors import FileError
from greycard.files.formats.heif_boxes import Box, Item, parse, serialise
from greycard.files.stills import read_photo
from greycard.workflows.still import balance_file
from tests.pictures import WARM, exiftool, tags_of

APPLE = "urn:com:apple:photo:2020:aux:hdrgainmap"
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" {}/></rdf:RDF></x:xmpmeta>'
)
CUP = np.ascontiguousarray(data.coffee()[:384:4, :512:4])
GAINS = np.add.outer(3 * np.arange(48), np.arange(64)).astype(np.uint8)
# ISO 21496-1, one channel in the base's colours: the two headrooms, then least, most, gamma and two offsets.
ISO = struct.pack(">BHHB14I", 0, 0, 0, 0x40, 0, 1, 2, 1, 0, 1, 2, 1, 1, 1, 0, 1, 0, 1)


def heic(pixels, **options):
    file = io.BytesIO()
    pillow_heif.encode("RGB" if pixels.ndim == 3 else "L", pixels.shape[1::-1], pixels.tobytes(), file, **options)
    return file.getvalue()


@pytest.fixture
def phone(tmp_path):
    """A HEIC as a phone held upright writes it: turned, with a thumbnail, a gain map and a depth map."""
    container = parse(heic(CUP, quality=90, thumbnails=[32]))
    main, turn = container.primary, {Box(b"irot", b"\3"): True}
    container.items[main].properties |= turn
    for kind in ("urn:mpeg:hevc:2015:auxid:2", APPLE):
        other = parse(heic(GAINS, quality=-1))
        item = other.items[other.primary]
        item.properties |= {Box(b"auxC", bytes(4) + kind.encode() + b"\0"): True} | turn
        item.hidden, item.references = True, {b"auxl": [main]}
        number = container.add(item)
    xmp = XMP.format('xmlns:HDRGainMap="http://ns.apple.com/HDRGainMap/1.0/" HDRGainMap:HDRGainMapVersion="65536"')
    container.add(Item(b"mime", xmp.encode(), b"\0application/rdf+xml\0", references={b"cdsc": [number]}))
    size = {Box(b"ispe", struct.pack(">3I", 0, 128, 96)): False}
    container.add(Item(b"tmap", ISO, properties=size, references={b"dimg": [main, number]}))
    (tmp_path / "in.heic").write_bytes(serialise(container))
    return tmp_path / "in.heic"


def test_a_heic_copy_keeps_its_gain_map_and_depth_map_untouched(phone):
    assert balance_file(phone, phone.with_stem("out"), light=WARM).notes == ()
    before, after = (pillow_heif.open_heif(path) for path in (phone, phone.with_stem("out")))
    assert np.abs(np.asarray(after, int) - greycard.balance(np.asarray(before), light=WARM)).mean() < 4
    assert_array_equal(after.get_aux_image(*after.info["aux"][APPLE]), np.rot90(GAINS, -1))
    assert_array_equal(after.info["depth_images"][0], np.rot90(GAINS, -1))
    assert (before.info["thumbnails"], after.info["thumbnails"]) == ([32], [])
    (tags,) = tags_of(phone.with_stem("out"))
    assert (tags["XMP:HDRGainMapVersion"], tags["QuickTime:Rotation"]) == (
        65536,
        tags_of(phone)[0]["QuickTime:Rotation"],
    )
    assert ISO in phone.with_stem("out").read_bytes()


def test_the_jpeg_of_a_heic_has_its_gain_map_upright(phone):
    target, second = phone.with_suffix(".jpg"), phone.with_name("second.jpg")
    assert balance_file(phone, target, light=WARM).notes == ("left out of the output: the depth map",)
    second.write_bytes(exiftool("-b", "-MPImage2", target))
    assert Image.open(target).size == (96, 128)
    assert np.abs(np.asarray(Image.open(second), int) - np.rot90(GAINS, -1)).max() <= 2
    (tags,) = tags_of(second)
    assert (tags["XMP:AuxiliaryImageType"], tags["XMP:HDRGainMapVersion"]) == (APPLE, 65536)
    assert pyvips.Image.new_from_file(target).get("gainmap-max-content-boost") == [4, 4, 4]  # By libultrahdr.
    assert "left out of the output: the gain map" in balance_file(phone, phone.with_suffix(".png"), light=WARM).notes


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_and_cropped_heic_is_shown_as_libheif_shows_it(tmp_path, orientation):
    tags = Image.Exif()
    tags[274] = orientation
    (tmp_path / "in.heic").write_bytes(heic(CUP[:33, :51], exif=tags.tobytes(), quality=-1, chroma=444))
    expected = np.array(pillow_heif.open_heif(tmp_path / "in.heic"))
    assert_array_equal(read_photo(tmp_path / "in.heic").pixels, expected)
    for suffix in (".heic", ".png"):
        balance_file(tmp_path / "in.heic", tmp_path / f"out{suffix}", light=WARM)
    for seen in (
        pillow_heif.open_heif(tmp_path / "out.heic"),
        ImageOps.exif_transpose(Image.open(tmp_path / "out.png")),
    ):
        assert_array_equal(seen, greycard.balance(expected, light=WARM))


def test_every_image_of_a_burst_is_corrected_and_colour_codes_stay_codes(tmp_path):
    burst = pillow_heif.from_pillow(Image.fromarray(CUP))
    burst.add_from_pillow(Image.fromarray(CUP[::-1]))
    burst.save(tmp_path / "in.heic", quality=95, color_primaries=12, transfer_characteristics=13)
    balance_file(tmp_path / "in.heic", tmp_path / "out.heic", light=WARM)
    before, after = (pillow_heif.open_heif(tmp_path / name) for name in ("in.heic", "out.heic"))
    for old, new in zip(before, after, strict=True):
        assert (
            np.abs(np.asarray(new, int) - greycard.balance(np.asarray(old), space="display-p3", light=WARM)).mean() < 4
        )
        assert new.info["nclx_profile"] == old.info["nclx_profile"]


def test_a_lossy_avif_keeps_its_alpha_exactly(tmp_path, rng):
    Image.fromarray(np.dstack([CUP, rng.integers(0, 256, CUP.shape[:2], np.uint8)])).save(tmp_path / "in.avif")
    balance_file(tmp_path / "in.avif", tmp_path / "out.avif", light=WARM)
    before, after = (np.asarray(Image.open(tmp_path / name)) for name in ("in.avif", "out.avif"))
    assert_array_equal(after[..., 3], before[..., 3])
    assert np.abs(after.astype(int) - greycard.balance(before, light=WARM)).mean() < 3


def test_the_clip_of_a_motion_photo_is_kept_or_no_longer_announced(tmp_path):
    clip = b"\0\0\0\x10ftypmp42" + bytes(range(200))
    xmp = XMP.format('xmlns:GCamera="http://ns.google.com/photos/1.0/camera/" GCamera:MotionPhoto="1"')
    still = heic(CUP, xmp=xmp.encode())
    pointer = b"MotionPhoto_Datampv2" + struct.pack(">II", len(still) + 8, len(clip))
    (tmp_path / "in.heic").write_bytes(still + bytes(Box(b"mpvd", clip)) + bytes(Box(b"sefd", pointer)))
    for target in (tmp_path / "out.heic", tmp_path / "out.jpg"):
        assert balance_file(tmp_path / "in.heic", target, light=WARM).notes == ()
        written = target.read_bytes()
        start, size = struct.unpack(">II", written[-8:])
        assert written[start : start + size] == clip and b'MotionPhoto="1"' in written
    assert "video" in balance_file(tmp_path / "in.heic", tmp_path / "out.png", light=WARM).notes[0]
    assert b'MotionPhoto="0"' in (tmp_path / "out.png").read_bytes()


@pytest.mark.parametrize(("codec", "name"), [(b"unci", "uncompressed"), (b"vvc1", "VVC"), (b"abcd", "abcd")])
def test_other_codecs_are_refused_by_name(tmp_path, codec, name):
    (tmp_path / "in.heif").write_bytes(heic(CUP).replace(b"hvc1", codec))
    with pytest.raises(FileError, match=f"kind of HEIF with .?{name}"):
        read_photo(tmp_path / "in.heif")


def test_a_real_container_is_written_again_without_a_change(shared):
    original = parse((shared / "files/formats/iphone_11_pro.heic").read_bytes())
    assert parse(serialise(original)) == original
    assert pillow_heif.open_heif(serialise(original)).size == (3024, 4032)
