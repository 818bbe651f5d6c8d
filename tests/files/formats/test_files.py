"""What a balanced copy keeps."""

import os
import struct
import sys

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, ImageSequence, JpegImagePlugin, PngImagePlugin

import greycard
from greycard.colorimetry.spaces import DISPLAY_P3, SRGB
from greycard.errors import GreycardError, MissingExtraError
from greycard.files.formats.pillow import photo_from_pillow
from greycard.files.formats.stored import reduced
from greycard.files.stills import output_suffix, read_photo
from greycard.workflows.still import balance_file
from tests.pictures import SUFFIXES, WARM, exiftool, tags_of


def balanced(pixels, **options):
    return greycard.balance(pixels, light=WARM, **options)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_is_corrected_under_an_awkward_name(tmp_path, samples, suffix):
    source = tmp_path / f"été [1] 写真{suffix.upper()}"
    source.write_bytes(samples[suffix].read_bytes())
    target = tmp_path / "new folder" / f"été [1] 写真{output_suffix(source)}"
    found = balance_file(source, target, faces=False)
    before, after = read_photo(source), read_photo(target)
    assert_array_equal(found.white, greycard.estimate(source, faces=False).white)
    assert (after.pixels.dtype, after.space.name) == (before.pixels.dtype, before.space.name)
    assert_allclose(after.space.rgb_from_xyz, DISPLAY_P3.rgb_from_xyz, atol=1e-3)
    error = np.abs(after.pixels.astype(float) - greycard.balance(before.pixels, space=before.space, light=found))
    assert error.mean() <= (2 if suffix == ".jpg" else 0)
    assert set(os.listdir(target.parent)) == {target.name, ".greycard-outputs"}


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_large_file_is_balanced_for_the_light_that_estimate_reports(tmp_path, pixels, suffix):
    source = tmp_path / f"in{suffix}"
    cv2.imwrite(source, cv2.resize(pixels, (2601, 301)))
    photo = read_photo(source, long_side=640)
    assert (photo.size, photo.pixels.shape[1]) == ((301, 2601), 651)
    found = balance_file(source, tmp_path / "out.jpg", faces=False)
    assert_array_equal(found.white, greycard.estimate(source, faces=False).white)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"planarconfig": "separate"},
        {"compression": "zlib", "tile": (32, 32)},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"compression": "lzma"},
    ],
)
def test_tiff_keeps_its_depth_and_alpha(tmp_path, pixels, rng, dtype, layout):
    top = 1 if np.issubdtype(dtype, np.floating) else np.iinfo(dtype).max
    rgba = (np.dstack([pixels / 255, rng.random(pixels.shape[:2])]) * top).astype(dtype)
    data = np.moveaxis(rgba, 2, 0) if "planarconfig" in layout else rgba
    tifffile.imwrite(tmp_path / "in.tif", data, photometric="rgb", extrasamples=["unassalpha"], **layout)
    balance_file(tmp_path / "in.tif", tmp_path / "out.tif", light=WARM)
    written = tifffile.imread(tmp_path / "out.tif")
    assert_array_equal(written, balanced(rgba, space="linear-srgb" if top == 1 else None), strict=True)
    assert_array_equal(written[..., 3], rgba[..., 3])


def test_premultiplied_tiff_and_extra_channels_are_kept(tmp_path, pixels, rng):
    bands = np.dstack([pixels, rng.integers(0, 255, (*pixels.shape[:2], 2), np.uint8)])
    tifffile.imwrite(tmp_path / "in.tif", bands, photometric="rgb", extrasamples=[0, 0])
    balance_file(tmp_path / "in.tif", tmp_path / "out.tif", light=WARM)
    assert_array_equal(tifffile.imread(tmp_path / "out.tif"), np.dstack([balanced(pixels), bands[..., 3:]]))

    half = np.dstack([pixels // 2, np.full(pixels.shape[:2], 128, np.uint8)])
    tifffile.imwrite(tmp_path / "half.tif", half, photometric="rgb", extrasamples=["assocalpha"])
    balance_file(tmp_path / "half.tif", tmp_path / "half-out.tif", light=WARM)
    seen = np.asarray(Image.open(tmp_path / "half-out.tif"), int)
    assert np.abs(seen[..., :3] - balanced(pixels)).max() <= 4
    assert (seen[..., 3] == 128).all()


@pytest.mark.parametrize(
    ("suffix", "dtype"), [(".png", np.uint16), (".webp", np.uint8), (".avif", np.uint8), (".heic", np.uint8)]
)
def test_alpha_is_unchanged_and_lossless_stays_lossless(tmp_path, pixels, rng, suffix, dtype):
    rgba = np.dstack([pixels, rng.choice([0, 90, 255], pixels.shape[:2])]).astype(dtype) * dtype(
        np.iinfo(dtype).max // 255
    )
    cv2.imwrite(tmp_path / "seed.png", rgba[..., [2, 1, 0, 3]])
    balance_file(tmp_path / "seed.png", tmp_path / f"in{suffix}", light=(1, 1, 1))
    balance_file(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}", light=WARM)
    assert_array_equal(read_photo(tmp_path / f"out{suffix}").pixels, balanced(rgba), strict=True)


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_ten_bits_stay_ten_bits(tmp_path, pixels, suffix):
    import pillow_heif

    source, deep = tmp_path / f"in{suffix}", pixels.astype(np.uint16) * 4
    if suffix == ".avif":
        cv2.imwrite(source, deep[..., ::-1], [cv2.IMWRITE_AVIF_DEPTH, 10, cv2.IMWRITE_AVIF_QUALITY, 95])
    else:
        pillow_heif.encode("RGB;10", (128, 96), deep.tobytes(), source, quality=95)
    assert balance_file(source, tmp_path / f"out{suffix}", light=WARM).notes == ()
    assert pillow_heif.open_heif(tmp_path / f"out{suffix}").info["bit_depth"] == 10
    assert np.abs(read_photo(tmp_path / f"out{suffix}").pixels / 256 - balanced(pixels)).mean() < 3


@pytest.mark.parametrize("mode", ["P", "YCbCr", "RGBX"])
def test_other_colour_models_of_tiff_become_rgb(tmp_path, pixels, mode):
    image = Image.fromarray(pixels).convert(mode)
    if mode == "RGBX":  # A spare channel, such as a saved selection, is not alpha.
        image = Image.merge(mode, [*image.split()[:3], Image.new("L", image.size)])
    image.save(tmp_path / "in.tif")
    balance_file(tmp_path / "in.tif", tmp_path / "out.jpg", light=(1, 1, 1))
    assert np.abs(np.asarray(Image.open(tmp_path / "out.jpg"), int) - image.convert("RGB")).mean() < 4


def test_losses_of_a_conversion_are_named(tmp_path, pixels):
    rgba = np.dstack([pixels, np.zeros(pixels.shape[:2], np.uint8)]).astype(np.uint16) * 257
    cv2.imwrite(tmp_path / "in.png", rgba)
    notes = " ".join(balance_file(tmp_path / "in.png", tmp_path / "out.jpg", light=WARM).notes)
    assert "alpha" in notes and "beyond 8 bits" in notes
    assert np.asarray(Image.open(tmp_path / "out.jpg")).min() == 255


@pytest.mark.parametrize(("quality", "subsampling"), [(35, 2), (75, 1), (92, 0), (100, 2)])
def test_jpeg_quality_and_subsampling_follow_the_input(tmp_path, pixels, quality, subsampling):
    Image.fromarray(pixels).save(
        tmp_path / "in.jpg", quality=quality, subsampling=subsampling, comment="hello", dpi=(300, 300)
    )
    balance_file(tmp_path / "in.jpg", tmp_path / "out.jpg", light=WARM)
    balance_file(tmp_path / "in.jpg", tmp_path / "small.jpg", light=WARM, quality=10)
    before, after = Image.open(tmp_path / "in.jpg"), Image.open(tmp_path / "out.jpg")
    assert (after.quantization, JpegImagePlugin.get_sampling(after)) == (before.quantization, subsampling)
    assert (after.info["comment"], after.info["dpi"]) == (b"hello", (300, 300))
    assert Image.open(tmp_path / "small.jpg").quantization[0][0] == 80


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("suffix", "to"), [(".png", ".png"), (".tif", ".tif"), (".png", ".webp"), (".avif", ".avif"), (".jpg", ".jpg")]
)
def test_orientation_is_applied_exactly_once(tmp_path, pixels, orientation, suffix, to):
    source, target, tags = tmp_path / f"in{suffix}", tmp_path / f"out{to}", Image.Exif()
    tags[274] = orientation
    image = Image.fromarray(pixels[:32, :48])
    image.save(source, exif=tags.tobytes(), **{} if suffix == ".tif" else {"quality": 95})
    image.info["exif"] = tags.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(image), int)
    balance_file(source, target, light=(1, 1, 1))
    seen = [read_photo(source).pixels, read_photo(target).pixels, greycard.balance(source, light=(1, 1, 1))]
    seen += [photo_from_pillow(Image.open(source)).pixels, np.asarray(ImageOps.exif_transpose(Image.open(target)))]
    assert [np.abs(each - expected).mean() < 3 for each in seen] == [True] * 5


def test_camera_metadata_survive_in_jpeg_and_tiff_and_thumbnails_do_not(tmp_path, shared):
    names = ["canon_rebel_t3i", "nikon_e950", "nikon_p6000_gps", "casio_ex_s1", "olympus_ep3_adobergb_dcf"]
    sources = [shared / "files/camera" / f"{name}.jpg" for name in [*names, "canon_7d_adobergb_icc"]]
    paths = []
    for source in sources:
        copies = [tmp_path / f"{source.stem}{ending}" for ending in (".jpg", ".tif", "-again.tif", "-back.jpg")]
        for start, end in zip([source, source, copies[1], copies[2]], copies, strict=True):
            balance_file(start, end, light=WARM)
        paths += [source, *copies]
    every = tags_of(*paths)
    of_the_coding = ("Thumbnail", "Compression", "YCbCr", "ExifImage", "PreviewImageStart")
    for start in range(0, len(every), 5):
        before, *copies = every[start : start + 5]
        groups = ("EXIF", "MakerNotes", "XMP", "IPTC", "ICC_Profile")
        wanted = {k: v for k, v in before.items() if k.startswith(groups) and not any(w in k for w in of_the_coding)}
        assert len(wanted) > 30
        for after in copies:
            assert {key: after.get(key) for key in wanted} == wanted, after["SourceFile"]
            assert not {"EXIF:ThumbnailImage", "Photoshop:PhotoshopThumbnail"} & set(after)


def test_metadata_cross_every_format(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "in.jpg")
    exiftool("-EXIF:ISO=320", "-GPSLatitude=12.5", "-XMP:Rating=4", "-IPTC:Keywords=cake", tmp_path / "in.jpg")
    notes = []
    for suffix in SUFFIXES[:-1]:
        notes.append(balance_file(tmp_path / "in.jpg", tmp_path / f"first{suffix}", light=WARM).notes)
        balance_file(tmp_path / f"first{suffix}", tmp_path / f"second{suffix}", light=WARM)
    for tags, noted in zip(tags_of(*(tmp_path / f"second{s}" for s in SUFFIXES[:-1])), notes, strict=True):
        assert (tags["EXIF:ISO"], tags["EXIF:GPSLatitude"], tags["XMP:Rating"]) == (320, 12.5, 4)
        assert ("IPTC:Keywords" in tags) != ("left out of the output: IPTC" in noted)


def test_a_gain_map_is_kept_and_a_stereo_frame_is_corrected(tmp_path, shared):
    phone, stereo = shared / "files/camera/iphone_p3_gainmap.jpg", shared / "files/camera/stereo.mpo"
    balance_file(phone, tmp_path / "phone.jpg", light=WARM)
    assert exiftool("-b", "-MPImage2", tmp_path / "phone.jpg") == exiftool("-b", "-MPImage2", phone) != b""
    assert "gain map" in balance_file(phone, tmp_path / "phone.tif", light=WARM).notes[0]
    balance_file(stereo, tmp_path / "stereo.mpo", light=WARM)
    before, after = Image.open(stereo), Image.open(tmp_path / "stereo.mpo")
    before.seek(1)
    after.seek(1)
    assert np.abs(np.asarray(after, int) - balanced(np.asarray(before))).mean() < 3


def test_the_video_of_a_motion_photo_is_kept(tmp_path, samples):
    video = b"\0\0\0\x18ftypmp42" + bytes(range(256))
    (tmp_path / "in.jpg").write_bytes(samples[".jpg"].read_bytes() + video)
    balance_file(tmp_path / "in.jpg", tmp_path / "out.jpg", light=WARM)
    assert (tmp_path / "out.jpg").read_bytes().endswith(b"\xff\xd9" + video)


@pytest.mark.parametrize(("suffix", "kept"), [(".tif", True), (".webp", True), (".png", True), (".avif", False)])
def test_further_frames_are_corrected_or_named(tmp_path, pixels, suffix, kept):
    source, target = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    second = Image.fromarray(pixels[::-1])
    Image.fromarray(pixels).save(source, save_all=True, append_images=[second], lossless=True, duration=120)
    notes = balance_file(source, target, light=WARM).notes
    assert any("further" in note for note in notes) != kept
    assert any("further" in note for note in balance_file(source, tmp_path / "out.jpg", light=WARM).notes)
    if kept:
        written = Image.open(target)
        written.seek(1)
        assert_array_equal(written.convert("RGB"), balanced(pixels[::-1]))


@pytest.mark.parametrize(("mode", "still_first"), [("RGB", False), ("RGBA", True), ("P", False)])
def test_an_animated_png_plays_as_before_with_every_frame_corrected(tmp_path, pixels, mode, still_first):
    first = Image.fromarray(pixels).convert(mode)
    frames = [first, first.copy(), first.copy()]
    for index in (1, 2):  # Pillow stores only the box that differs from the frame before.
        frames[index].paste(first.crop((0, 0, 9, 7)), (6 * index, 11))
    options = {"default_image": still_first, "duration": [40, 90, 250], "loop": 3}
    first.save(tmp_path / "in.png", save_all=True, append_images=frames[1:], **options)
    assert not balance_file(tmp_path / "in.png", tmp_path / "out.png", light=WARM).notes
    with Image.open(tmp_path / "in.png") as before, Image.open(tmp_path / "out.png") as after:
        assert (after.n_frames, after.default_image, after.info["loop"]) == (3, still_first, 3)
        for old, new in zip(ImageSequence.Iterator(before), ImageSequence.Iterator(after), strict=True):
            assert (new.info.get("duration"), new.info.get("bbox")) == (old.info.get("duration"), old.info.get("bbox"))
            assert_array_equal(new.convert("RGBA"), balanced(np.asarray(old.convert("RGBA"))))


def test_the_frames_of_a_png_count_towards_the_limit_and_are_checked(tmp_path, pixels):
    source, target = tmp_path / "in.png", tmp_path / "out.png"
    Image.fromarray(pixels).save(source, save_all=True, append_images=[Image.fromarray(pixels[::-1])])
    with pytest.raises(GreycardError, match="over the limit"):
        balance_file(source, target, light=WARM, max_megapixels=1.5 * pixels[..., 0].size / 1e6)
    data = bytearray(source.read_bytes())
    data[data.index(b"fdAT") + 20] ^= 1
    source.write_bytes(data)
    with pytest.raises(GreycardError, match="damaged in its 'fdAT'"):
        balance_file(source, target, light=WARM)


def test_heic_becomes_jpeg_without_the_extra(tmp_path, samples, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert output_suffix("a.HEIC") == ".jpg"
    assert "[heic]" in balance_file(samples[".heic"], tmp_path / "out.jpg", light=WARM).notes[0]
    with pytest.raises(MissingExtraError):
        output_suffix("a.png", "heic")


def test_output_suffixes():
    cases = [("a.JPEG", None), ("a.CR2", None), ("a.nef", "TIFF"), ("a.jpeg", "jpg"), ("a.png", ".jpeg")]
    assert [output_suffix(*case) for case in cases] == [".JPEG", ".jpg", ".tif", ".jpeg", ".jpg"]
    with pytest.raises(GreycardError, match="unknown format"):
        output_suffix("a.jpg", "bmp")


def test_content_counts_for_more_than_the_suffix(tmp_path, samples, pixels):
    (tmp_path / "really-png.jpg").write_bytes(samples[".png"].read_bytes())
    assert_array_equal(read_photo(tmp_path / "really-png.jpg").pixels, pixels)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("options", [{"strength": 0, "faces": False}, {"light": (1, 1, 1)}])
def test_a_file_that_needs_no_correction_is_copied(tmp_path, samples, suffix, options):
    source = tmp_path / f"in{suffix}"
    source.write_bytes(samples[suffix].read_bytes())
    balance_file(source, tmp_path / f"out{suffix}", **options)
    assert (tmp_path / f"out{suffix}").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".heic"])
def test_data_after_the_image_are_kept_or_named(tmp_path, samples, suffix):
    trailer = samples[".jpg"].read_bytes() + b"Boats in the harbour"
    (tmp_path / f"in{suffix}").write_bytes(samples[suffix].read_bytes() + trailer)
    assert balance_file(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}", light=WARM).notes == ()
    assert (tmp_path / f"out{suffix}").read_bytes().endswith(trailer)
    assert "after the image" in balance_file(tmp_path / f"in{suffix}", tmp_path / "out.tif", light=WARM).notes[0]


def test_data_between_the_images_of_a_jpeg_are_kept(tmp_path, pixels):
    first, second = Image.fromarray(pixels), Image.fromarray(pixels[::-1])
    first.save(tmp_path / "in.mpo", save_all=True, append_images=[second])
    data, row = (tmp_path / "in.mpo").read_bytes(), Image.open(tmp_path / "in.mpo").mpinfo[0xB002][1]
    place = struct.pack("<II", row["Size"], row["DataOffset"])
    moved = data[: -row["Size"]].replace(place, struct.pack("<II", row["Size"], row["DataOffset"] + 7))
    (tmp_path / "in.mpo").write_bytes(moved + b"caption" + data[-row["Size"] :])
    balance_file(tmp_path / "in.mpo", tmp_path / "out.mpo", light=WARM)
    assert b"\xff\xd9caption" + exiftool("-b", "-MPImage2", tmp_path / "out.mpo") in (tmp_path / "out.mpo").read_bytes()


def test_xmp_of_any_size_reaches_a_jpeg(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "in.png")
    exiftool("-XMP:Rating=4", "-XMP:Description=" + "word " * 20_000, tmp_path / "in.png")
    assert balance_file(tmp_path / "in.png", tmp_path / "out.jpg", light=WARM).notes == ()
    before, after = tags_of(tmp_path / "in.png", tmp_path / "out.jpg")
    assert (after["XMP:Rating"], after["XMP:Description"]) == (4, before["XMP:Description"])


def test_an_old_png_text_of_exif_may_end_in_stray_bytes(tmp_path, pixels):
    tags, texts = Image.Exif(), PngImagePlugin.PngInfo()
    tags[272] = "Box Brownie"
    texts.add_text(
        "Raw profile type exif", f"\nexif\n{len(tags.tobytes()):8}\n{tags.tobytes().hex()}\n0a?\xff", zip=True
    )
    Image.fromarray(pixels).save(tmp_path / "in.png", pnginfo=texts)
    balance_file(tmp_path / "in.png", tmp_path / "out.png", light=WARM)
    assert Image.open(tmp_path / "out.png").getexif()[272] == "Box Brownie"


@pytest.mark.parametrize(("value", "mode"), [(0, "auto"), (1, "manual"), (None, None)])
@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".heic"])
def test_the_camera_s_balance_mode_is_read(tmp_path, pixels, suffix, value, mode):
    tags = Image.Exif()
    tags.get_ifd(0x8769).update({} if value is None else {41987: value})
    Image.fromarray(pixels).save(tmp_path / "seed.png", exif=tags.tobytes())
    balance_file(tmp_path / "seed.png", tmp_path / f"in{suffix}", light=WARM)
    assert read_photo(tmp_path / f"in{suffix}").balance_mode == mode


@pytest.mark.parametrize("shape", [(1280, 64), (2563, 41), (5120, 96)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16])
def test_a_preview_is_the_mean_of_a_smooth_image(shape, dtype):
    ramps = np.dstack([*np.meshgrid(*(np.linspace(0, 1, n) for n in shape), indexing="ij"), np.ones(shape)])
    top = SRGB.levels(np.dtype(dtype))[1]
    small = reduced((ramps * top).astype(dtype), 640)
    assert len(small) in (640, 641)
    assert_allclose(small / top, cv2.resize(ramps, small.shape[1::-1], interpolation=cv2.INTER_AREA), atol=0.02)
