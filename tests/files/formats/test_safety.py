"""How files that cannot be used are refused, and how writes stay whole."""

import fcntl
import os
import shutil
import struct
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms

from greycard.errors import FileError, GreycardError
from greycard.files import stills
from greycard.files.atomic import atomic_path
from greycard.files.metadata import exif, icc
from greycard.files.metadata.carried import Metadata
from greycard.files.metadata.ifd import ASCII, LONG, RATIONAL, SHORT, Directory, Field, Layout, serialise
from greycard.files.stills import read_photo
from greycard.workflows.still import balance_file
from tests.pictures import SUFFIXES, WARM


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".dng"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.97])
def test_a_truncated_file_is_reported_and_nothing_is_written(tmp_path, samples, suffix, share):
    data, source = samples[suffix].read_bytes(), tmp_path / f"cut{suffix}"
    source.write_bytes(data[: int(len(data) * share)])
    with pytest.raises(FileError, match=f"cut{suffix}: .*(truncated|damaged|empty|not an image)"):
        balance_file(source, tmp_path / "out.png", light=WARM)
    assert os.listdir(tmp_path) == [source.name]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".exr"])
def test_damage_inside_the_pixels_is_reported(tmp_path, samples, suffix):
    data = bytearray(samples[suffix].read_bytes())
    data[len(data) // 2 : len(data) // 2 + 400] = bytes(400)
    (tmp_path / f"in{suffix}").write_bytes(data)
    with pytest.raises(FileError, match="damaged"):
        read_photo(tmp_path / f"in{suffix}")


def test_harmless_faults_of_a_jpeg_are_accepted(tmp_path, samples):
    data = samples[".jpg"].read_bytes()
    table = data.index(b"\xff\xdb\0")
    for odd in (data[:-2] + bytes(40) + data[-2:], data[:table] + b"abc" + data[table:], data + bytes(99)):
        (tmp_path / "odd.jpg").write_bytes(odd)
        assert_array_equal(read_photo(tmp_path / "odd.jpg").pixels, read_photo(samples[".jpg"]).pixels)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".dng"])
def test_the_size_limit_can_be_set(samples, suffix):
    with pytest.raises(FileError, match=r"128 x 96.*--max-megapixels"):
        read_photo(samples[suffix], max_megapixels=0.01)


def test_a_huge_image_is_refused_from_its_header(tmp_path, samples):
    data = bytearray(samples[".jpg"].read_bytes())
    struct.pack_into(">HH", data, data.index(b"\xff\xc0\0\x11") + 5, 30000, 30000)
    (tmp_path / "huge.jpg").write_bytes(data)
    with pytest.raises(FileError, match="900 megapixels"):
        read_photo(tmp_path / "huge.jpg")


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_never_overwritten(tmp_path, samples, link):
    source, target = tmp_path / "in.jpg", tmp_path / ("link.jpg" if link else "in.jpg")
    source.write_bytes(samples[".jpg"].read_bytes())
    if link:
        link(source, target)
    for pair in ((source, target), (target, source)):
        with pytest.raises(FileError, match="never overwritten"):
            balance_file(*pair, overwrite=True)
    assert source.read_bytes() == target.read_bytes() == samples[".jpg"].read_bytes()


def test_an_output_is_replaced_only_on_request(tmp_path, samples):
    balance_file(samples[".png"], tmp_path / "out.jpg")
    with pytest.raises(FileError, match="--overwrite"):
        balance_file(samples[".jpg"], tmp_path / "out.jpg")
    balance_file(samples[".jpg"], tmp_path / "out.jpg", light=WARM, overwrite=True)
    assert Image.open(tmp_path / "out.jpg").size == (128, 96)


def test_a_rerun_clears_what_a_killed_run_left(tmp_path):
    script = (
        "import os, pathlib, sys\nfrom greycard.files.atomic import atomic_path\n"
        "with atomic_path(pathlib.Path(sys.argv[1])) as part:\n part.write_text('half of it'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "out.txt"], check=False)
    (left,) = tmp_path.iterdir()
    assert left.name.startswith(".")
    with left.open() as other_writer:
        fcntl.flock(other_writer, fcntl.LOCK_EX)
        with pytest.raises(FileError, match="another run"), atomic_path(tmp_path / "out.txt"):
            pass
    with atomic_path(tmp_path / "out.txt") as part:
        part.write_text("all")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.txt", "all")]


def test_a_full_disk_leaves_nothing_in_any_format(tmp_path, samples):
    script = (
        "import resource, sys\nfrom greycard.errors import FileError\n"
        "from greycard.workflows.still import balance_file\n"
        "sys.dont_write_bytecode = True\nresource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n"
        "for target in sys.argv[2:]:\n try: balance_file(sys.argv[1], target, light=5000)\n"
        " except FileError as error: print(error)"
    )
    targets = [tmp_path / f"out{suffix}" for suffix in SUFFIXES]
    done = subprocess.run(
        [sys.executable, "-c", script, samples[".png"], *targets], capture_output=True, text=True, check=True
    )
    assert [line.partition(": ")[0] for line in done.stdout.splitlines()] == list(map(str, targets))
    assert os.listdir(tmp_path) == []


def test_a_jpeg_needs_no_other_decoder(samples):
    script = "import sys, greycard; greycard.estimate(sys.argv[1], faces=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, samples[".jpg"]], capture_output=True, text=True, check=True)
    assert not {"pyvips", "PIL", "rawpy", "pi_heif", "OpenEXR"} & set(loaded.stdout.split())


FIELDS = st.one_of(
    st.builds(Field.of, st.just(ASCII), st.binary(max_size=12)),
    st.builds(Field.of, st.sampled_from([SHORT, LONG]), st.lists(st.integers(0, 65535), max_size=5)),
    st.builds(Field.of, st.just(RATIONAL), st.tuples(st.integers(0, 2**32 - 1), st.integers(0, 9))),
)
DIRECTORIES = st.dictionaries(st.integers(1, 30000), FIELDS, max_size=6)
DAMAGE = st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1, max_size=6)


def damaged(data, damage, span):
    result = bytearray(data)
    for place, value in damage:
        result[int(place * min(span, len(data)))] = value
    return bytes(result)


@given(DIRECTORIES, DIRECTORIES, st.builds(Layout, st.sampled_from("<>"), st.booleans()))
def test_a_directory_reads_back_as_it_was_written(first, child, layout):
    read = Directory(bytes(16) + serialise({**first, exif.EXIF: child}, layout, 16), layout, 16)
    for directory, fields in ((read, first), (read.child(exif.EXIF), child)):
        assert {tag: (directory.field(tag).kind, directory.field(tag).values.tolist()) for tag in fields} == {
            tag: (field.kind, field.values.tolist()) for tag, field in fields.items()
        }


@given(st.binary(max_size=200), st.sampled_from([b"", b"II*\0\x08\0\0\0", b"MM\0*\0\0\0\x08", b"8BIM\x04\x04\0\0"]))
def test_no_bytes_upset_the_metadata_readers(content, prefix):
    metadata = Metadata(prefix + content, content, prefix + content).without_thumbnails().made_upright((2, 3))
    assert exif.orientation(metadata.tags) in range(1, 9)
    assert len(metadata.iptc) <= len(prefix + content)
    assert 282 in metadata.as_tiff()


@given(DAMAGE)
def test_a_damaged_profile_is_usable_or_refused(damage):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with suppress(GreycardError):
        space = icc.matrix_space(damaged(profile, damage, len(profile)))
        assert space is None or np.isfinite(space.rgb_from_xyz).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic", ".avif", ".dng"])
@given(damage=DAMAGE)
def test_damaged_headers_give_a_photo_or_a_file_error(samples, suffix, damage):
    data, source = samples[suffix].read_bytes(), samples[suffix].with_stem("damaged")
    flip = -1 if suffix == ".tif" else 1  # Its directories come last.
    source.write_bytes(damaged(data[::flip], damage, 700)[::flip])
    with suppress(FileError):
        found = balance_file(source, source.with_name("out.jpg"), light=WARM, overwrite=True, max_megapixels=1)
        assert np.isfinite(found.white).all()
        assert stills.detect_format(source.with_name("out.jpg")) == "jpeg"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_want_of_memory_is_not_called_damage(tmp_path, samples, suffix):
    import pyvips

    options = {".png": {"compression": 1}, ".tif": {"compression": "packbits"}, ".webp": {"effort": 0}}[suffix]
    pyvips.Image.black(5000, 5000, bands=3).write_to_file(tmp_path / f"large{suffix}", **options)
    script = (
        "import resource, sys\nfrom greycard.files.stills import read_photo\nread_photo(sys.argv[1])\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 40_000_000,) * 2)\nread_photo(sys.argv[2])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, samples[suffix], tmp_path / f"large{suffix}"], capture_output=True
    )
    assert done.stderr.strip().endswith(b"is too large for the memory that is free")


def test_odd_headers_of_a_jpeg_are_read(tmp_path, pixels):
    Image.fromarray(pixels[:16, :24]).save(tmp_path / "in.jpg", subsampling=0)
    data = (tmp_path / "in.jpg").read_bytes()
    for odd in (data.replace(b"JFIF\0\1", b"JFIF\0\7"), data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0")):
        (tmp_path / "odd.jpg").write_bytes(odd)
        assert odd != data
        assert_array_equal(read_photo(tmp_path / "odd.jpg").pixels, Image.open(tmp_path / "in.jpg"))


def test_a_jpeg_with_unusual_subsampling_is_read(tmp_path, samples):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    for layout in ("yuvj422p", "yuvj444p"):  # FFmpeg samples the chroma of both by 1 x 2.
        path = tmp_path / f"{layout}.jpg"
        subprocess.run(["ffmpeg", "-v", "error", "-i", samples[".png"], "-pix_fmt", layout, path], check=True)
        assert np.abs(read_photo(path).pixels - np.asarray(Image.open(path), int)).mean() < 0.5
