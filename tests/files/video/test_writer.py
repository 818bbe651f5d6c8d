"""What a copy keeps beside its picture, by ffprobe and exiftool."""

import json
import struct

import numpy as np
import pytest

from greycard.workflows.video import balance_video
from tests.files.video.test_video import WARM, av, difference, ffmpeg, pytestmark, rgb, streams  # noqa: F401
from tests.pictures import exiftool

PICTURE = "-f lavfi -i testsrc2=s=96x64:r=25:d=0.2"
CLIP = f"{PICTURE} -f lavfi -i sine=r=48000:d=0.2 -ac 2"


def made(path, options):
    ffmpeg(options, path)
    return path


def balanced(source, suffix=None, light=WARM):
    target = source.with_name("out" + (suffix or source.suffix))
    return target, balance_video(source, target, light=light, threads=1).notes


def sound(path):
    return ffmpeg("-i", path, "-map 0:a:0 -f s16le -")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.m2ts", "-c:v libx264 -c:a pcm_bluray -mpegts_m2ts_mode 1"),
        ("in.mts", "-c:v libx264 -c:a aac -mpegts_m2ts_mode 0"),
        ("in.mp4", "-c:a pcm_s16be -f mov -brand XAVC"),
        ("in.mp4", "-c:a pcm_s16le -f mov -brand mp42"),
    ],
)
def test_sound_keeps_its_samples_and_its_tag(tmp_path, name, options):
    source = made(tmp_path / name, f"{CLIP} {options}")
    target, notes = balanced(source)
    assert (notes, sound(target)) == ((), sound(source))
    assert streams(target)[1]["codec_tag_string"] == streams(source)[1]["codec_tag_string"]


def test_aac_in_adts_frames_stays_in_an_avi(tmp_path):
    aac = made(tmp_path / "in.aac", "-f lavfi -i sine=r=48000:d=0.2")
    source, picture = tmp_path / "in.avi", made(tmp_path / "picture.avi", f"{PICTURE} -c:v mjpeg")
    with av.open(picture) as first, av.open(aac) as second, av.open(source, "w") as output:
        copies = [output.add_stream_from_template(each.streams[0]) for each in (first, second)]
        copies[1].codec_context.codec_tag = "\x10\x16\0\0"
        for each, copy in zip((first, second), copies, strict=True):
            for packet in (packet for packet in each.demux() if packet.size):
                packet.stream = copy
                output.mux(packet)
    content = bytearray(source.read_bytes())
    start = content.rindex(b"strf") + 8
    content[start : start + 2], content[start + 16 : start + 18] = b"\xff\0", b"\0\0"  # As older FFmpegs wrote it.
    source.write_bytes(content)
    assert sound(balanced(source)[0]) == sound(source)


def test_sound_that_ffmpeg_does_not_know_is_named_and_the_rest_kept(tmp_path):
    source = made(tmp_path / "in.mov", f"{CLIP} -map 0 -map 1 -map 1 -c:a:0 aac -c:a:1 alac")
    source.write_bytes(source.read_bytes().replace(b"alac", b"zzzz"))
    target, notes = balanced(source)
    assert sound(target) == sound(source)
    assert "sound track 2" in notes[0]


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_xmp_and_tags_are_kept_or_named(tmp_path, suffix):
    source = made(tmp_path / f"in{suffix}", f"{CLIP} -metadata creation_time=2019-03-04T05:06:07Z")
    tags = {
        "XMP:Rating": 3,
        "XMP:Subject": "pier",
        "Keys:Make": "Maker",
        "UserData:Model": "One",
        "ItemList:Title": "A",
    }
    exiftool("-overwrite_original", *(f"-{name}={value}" for name, value in tags.items()), source)
    target, notes = balanced(source)
    old, new = json.loads(exiftool("-j", "-G1", "-CreateDate", *(f"-{name}" for name in tags), source, target))
    assert (notes, len(new), sound(target)) == ((), 7, sound(source))
    assert new == old | {"SourceFile": str(target)}
    assert "XMP" in balanced(source, ".mkv")[1][-1]


def test_an_avi_keeps_its_capture_date(tmp_path):
    source = made(tmp_path / "in.avi", f"{PICTURE} -c:v mjpeg")
    content, date = source.read_bytes(), b"Mon Mar 04 05:06:07 2019\n\0"
    start = content.index(b"odml") - 8  # Padding inside the header's list, where cameras put the date.
    left = struct.unpack_from("<I", content, start + 4)[0] - len(date) - 8
    chunks = struct.pack("<4sI26s4sI", b"IDIT", len(date), date, b"JUNK", left)
    source.write_bytes(content[:start] + chunks + content[start + len(chunks) :])
    target, notes = balanced(source)
    assert (notes, exiftool("-s3", "-DateTimeOriginal", target)) == ((), b"2019:03:04 05:06:07\n")


def test_avchd_keeps_its_capture_date(tmp_path):
    stream = made(tmp_path / "in.h264", f"{PICTURE} -bf 0 -bsf:v filter_units=remove_types=6")
    record = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM\2" + bytes.fromhex("1802201903 1904050607")
    message = b"\0\0\1\6\5%c%b\x80" % (len(record), record)
    stream.write_bytes(stream.read_bytes().replace(b"\0\0\1\x65", message + b"\0\0\1\x65", 1))
    target, notes = balanced(made(tmp_path / "in.mts", f"-r 25 -i {stream} -c copy -bsf:v setts=ts=N/25/TB"))
    assert (notes, exiftool("-s3", "-DateTimeOriginal", target)[:19]) == ((), b"2019:03:04 05:06:07")


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".avi"])
def test_full_range_keeps_its_levels_where_only_the_container_said_so(tmp_path, suffix):
    options = "-vf scale=out_range=pc,format=yuv420p -color_range pc -c:v mpeg4 -q:v 1"
    source = made(tmp_path / "in.mkv", f"-f lavfi -i gradients=s=96x64:d=0.1:c0=black:c1=white:seed=1 {options}")
    target, notes = balanced(source, suffix, light=(1.001, 1, 1))
    assert difference(rgb(target), rgb(source)) < 2
    assert any("h264" in note for note in notes) == (suffix != ".mp4")


def test_a_clip_that_needs_nothing_is_not_compressed_again(tmp_path):
    source = made(tmp_path / "in.mp4", f"{CLIP} -vf hue=s=0")
    assert balanced(source, light=None)[0].read_bytes() == source.read_bytes()
    assert np.array_equal(rgb(balanced(source, ".mkv", light=None)[0]), rgb(source))
