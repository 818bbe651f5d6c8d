import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import SRGB
from greycard.errors import FileError, MissingExtraError
from greycard.workflows.options import Options
from greycard.workflows.video import balance_video, frame_lights, steady_light
from tests.casts import with_gains

av = pytest.importorskip("av")
video_frames = pytest.importorskip("greycard.files.video.frames")
pytestmark = pytest.mark.skipif(not (shutil.which("ffmpeg") and shutil.which("ffprobe")), reason="needs FFmpeg")

WARM = np.array([1.35, 1, 0.65])
BT709 = "-vf scale=out_color_matrix=bt709 -colorspace bt709 -color_primaries bt709 -color_trc bt709"
HLG = "-vf scale=out_color_matrix=bt2020 -colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67"
GREY_WORLD = Options(method="grey-world")
X265 = "-c:v libx265 -x265-params log-level=none"
KEPT = ("codec_name", "pix_fmt", "width", "height", "color_range", "color_space", "color_transfer", "color_primaries")


def ffmpeg(*words):
    split = [part for word in words for part in (word.split() if isinstance(word, str) else [word])]
    return subprocess.run(["ffmpeg", "-v", "error", "-y", *split], check=True, capture_output=True).stdout


def probe(path, *options):
    return json.loads(subprocess.check_output(["ffprobe", "-v", "error", "-of", "json", *options, path]))


def streams(path):
    return probe(path, "-show_streams")["streams"]


def times(path):
    frames = probe(path, "-select_streams", "v", "-show_entries", "frame=best_effort_timestamp_time")["frames"]
    return [float(frame["best_effort_timestamp_time"]) for frame in frames]


def rgb(path, filters="null"):
    """The first frame, upright, as FFmpeg itself converts it."""
    flags = "-sws_flags accurate_rnd+full_chroma_int"
    png = ffmpeg("-i", path, flags, "-vf", filters, "-frames:v 1 -pix_fmt rgb24 -c:v png -f image2pipe -")
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)


def difference(first, second):
    return np.abs(first.astype(float) - second).mean()


@pytest.fixture
def clip(tmp_path, astronaut):
    """Make a short clip of a warm picture with FFmpeg."""
    picture = tmp_path / "still.png"
    pixels = cv2.GaussianBlur(cv2.resize(astronaut[:384], (128, 96), interpolation=cv2.INTER_AREA), (0, 0), 1.5)
    cv2.imwrite(str(picture), with_gains((0.85 * pixels).astype(np.uint8), WARM)[..., ::-1])

    def make(name="in.mp4", options=f"-pix_fmt yuv420p {BT709}", seconds=0.2):
        ffmpeg(f"-loop 1 -t {seconds} -i", picture, options, tmp_path / name)
        return tmp_path / name

    return make


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mp4", f"-pix_fmt yuv420p {BT709}"),
        ("in.mp4", "-pix_fmt yuvj420p"),
        ("in.mp4", "-c:v mpeg4 -q:v 2"),
        ("in.mov", f"{X265} -pix_fmt yuv420p10le {BT709}"),
        ("in.mov", f"-c:v prores_ks -profile:v 3 -pix_fmt yuv422p10le -timecode 01:02:03:04 {BT709}"),
        ("in.mov", "-c:v qtrle -pix_fmt argb"),
        ("in.mkv", "-c:v ffv1 -pix_fmt yuv420p12le -s 127x95"),
        ("in.mkv", "-c:v ffv1 -pix_fmt gbrp16le"),
        ("in.mkv", "-c:v libx264rgb"),
        ("in.webm", "-c:v libvpx-vp9 -pix_fmt yuv420p -color_range pc -vf scale=out_range=pc"),
        ("in.avi", "-c:v mjpeg -pix_fmt yuvj422p -q:v 2"),
        ("in.avi", "-c:v rawvideo -pix_fmt bgr24"),
        ("in.MTS", "-c:v libx264 -pix_fmt yuv420p -flags +ildct+ilme"),
    ],
)
def test_pixels_are_corrected_and_the_format_stays(clip, name, options):
    source = clip(name, options)
    target = source.with_stem("out")
    assert balance_video(source, target, light=WARM).notes == ()
    before, after = streams(source)[0], streams(target)[0]
    assert {key: after.get(key) for key in KEPT} == {key: before.get(key) for key in KEPT}
    assert_allclose(times(target), times(source), atol=1e-4)
    assert difference(rgb(target), rgb(source)) > 7
    assert difference(rgb(target), greycard.balance(rgb(source), light=WARM)) < 2.5


def test_the_cheap_correction_of_a_sharp_frame_is_close_to_the_exact_one(astronaut):
    def as_rgb(frame):
        return frame.to_ndarray(format="rgb24", interpolation=av.video.reformatter.Interpolation.ACCURATE_RND | 16)

    frame = av.VideoFrame.from_ndarray(astronaut.copy(), format="rgb24").reformat(format="yuv420p")
    frame.colorspace, correction = 6, Correction(WARM, SRGB)
    exact = correction.apply(as_rgb(frame))
    assert difference(as_rgb(video_frames.corrected(frame, correction)), exact) < 1


def test_no_correction_changes_no_value_even_outside_the_legal_range(rng):
    planes = rng.integers(0, 256, (48, 32), np.uint8)
    frame = av.VideoFrame.from_ndarray(planes.copy(), format="yuv420p")
    assert_array_equal(video_frames.corrected(frame, Correction(np.ones(3), SRGB)).to_ndarray(), planes)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_rate_sound_subtitles_and_chapters_stay(clip, tmp_path, suffix):
    words, chapters = tmp_path / "words.srt", tmp_path / "chapters.txt"
    words.write_text("1\n00:00:00,100 --> 00:00:00,500\nHello\n")
    chapters.write_text(";FFMETADATA1\ntitle=Trip\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=5\ntitle=One\n")
    picture = clip("picture.mp4", r"-pix_fmt yuv420p -vf select=lt(mod(n*n\,7)\,2) -fps_mode vfr", seconds=1)
    source, target = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    subtitles = "-c:s mov_text" * (suffix == ".mp4")
    ffmpeg(
        "-i", picture, "-f lavfi -i sine=d=1 -i", words, "-i", chapters, "-map_metadata 3 -c:v copy", subtitles, source
    )
    assert balance_video(source, target, light=WARM).notes == ()
    assert len(set(np.diff(times(source)).round(3))) > 1
    assert_allclose(times(target), times(source), atol=1e-4)
    for content in ("-map a -f s16le -", "-map s -f srt -"):
        assert ffmpeg("-i", target, content) == ffmpeg("-i", source, content)
    found = probe(target, "-show_chapters", "-show_format")
    assert (found["format"]["tags"]["title"], found["chapters"][0]["tags"]["title"]) == ("Trip", "One")


def test_a_phone_clip_stays_upright_and_its_lost_tracks_are_named(shared, tmp_path):
    source, target = shared / "files/video/ipad_hevc_rotated.mov", tmp_path / "out.mov"
    assert balance_video(source, target, light=WARM).notes == ("not kept: data track 2, data track 3, data track 4",)
    assert streams(target)[0]["side_data_list"] == streams(source)[0]["side_data_list"]
    assert probe(target, "-show_format")["format"]["tags"]["com.apple.quicktime.model"] == "iPad mini"
    assert_allclose(times(target), times(source), atol=1e-5)
    with av.open(source) as container:
        upright = video_frames.preview(next(container.decode(video=0)), SRGB, 1280)
    assert upright.size == (1280, 720)
    assert difference(upright.pixels, rgb(source)) < 1


def test_the_cuts_of_a_real_clip_are_its_only_jumps(shared):
    rows = list(frame_lights(shared / "files/video/faces_audio.mp4", GREY_WORLD))
    whites = np.array([light.white for _, light in rows])
    assert_allclose([time_s for time_s, _ in rows], times(shared / "files/video/faces_audio.mp4"), atol=1e-5)
    assert np.flatnonzero(angle_deg(whites[1:], whites[:-1]) > 0.2).tolist() == [19, 81, 210]


def test_a_clip_gets_the_light_of_its_picture(clip):
    source = clip()
    lights = greycard.estimate_sequence(source, method="grey-world")
    assert len(lights) == 5
    assert angle_deg(lights[2].white, greycard.estimate(rgb(source), method="grey-world").white) < 0.5


def test_hlg_is_balanced_in_scene_light(clip, tmp_path):
    import colour

    source, target = clip("in.mov", f"{X265} -pix_fmt yuv420p10le {HLG}"), tmp_path / "out.mov"
    balance_video(source, target, method="grey-world")
    assert streams(target)[0]["color_transfer"] == "arib-std-b67"
    before, after = (colour.models.oetf_inverse_BT2100_HLG(rgb(path) / 255).mean((0, 1)) for path in (source, target))
    assert angle_deg(before, np.ones(3)) > 10
    assert angle_deg(after, np.ones(3)) < 1


def test_pq_is_refused_by_name(clip, tmp_path):
    source = clip("in.mp4", "-pix_fmt yuv420p10le -color_trc smpte2084")
    with pytest.raises(FileError, match=r"in\.mp4.*PQ"):
        balance_video(source, tmp_path / "out.mp4", light=WARM)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mp4", "still.png"]


def test_a_codec_that_is_not_kept_is_named(clip, tmp_path):
    notes = balance_video(clip("in.avi", "-c:v msmpeg4v2"), tmp_path / "out.avi", light=WARM).notes
    assert notes == ("written as h264 yuv420p; the source is msmpeg4v2 yuv420p",)


def test_a_lost_pixel_aspect_ratio_is_named(clip, tmp_path):
    for name, notes in {"in.mp4": (), "in.webm": ("not kept: the pixel aspect ratio 2",)}.items():
        source = clip(name, "-pix_fmt yuv420p -aspect 8:3")
        assert balance_video(source, source.with_stem("out"), light=WARM).notes == notes
        assert (streams(source.with_stem("out"))[0].get("sample_aspect_ratio") == "2:1") == (not notes)


def test_monochrome_stays_grey(clip, tmp_path):
    source = clip("in.mkv", "-c:v ffv1 -pix_fmt gray")
    balance_video(source, tmp_path / "out.mkv")
    assert difference(rgb(tmp_path / "out.mkv"), rgb(source)) < 0.6


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi", "in.mov"])
def test_a_file_that_is_cut_short_is_reported_and_leaves_no_output(clip, tmp_path, name):
    source = clip(name, "-pix_fmt yuv420p -g 1" + " -movflags +faststart" * (name == "in.mp4"), seconds=2)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 5])
    with pytest.raises(FileError, match=f"{name}.*damaged"):
        balance_video(source, tmp_path / "out.mp4", light=WARM)
    assert len(list(tmp_path.iterdir())) == 2


def test_files_that_are_not_videos(clip, tmp_path):
    clip()
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile in.mp4\n")
    (tmp_path / "empty.mp4").touch()
    ffmpeg("-f lavfi -i sine=d=0.1", tmp_path / "sound.mp4")
    for name, cause in {"list": "not a video", "empty": "not a video", "sound": "no video", "gone": "No such"}.items():
        with pytest.raises(FileError, match=f"{name}.mp4.*{cause}"):
            list(frame_lights(tmp_path / f"{name}.mp4", Options()))


def test_the_original_and_an_existing_output_are_safe(clip):
    source, other = clip(), clip("other.mp4")
    content = source.read_bytes()
    with pytest.raises(FileError, match="original"):
        balance_video(source, source, overwrite=True)
    with pytest.raises(FileError, match="already exists"):
        balance_video(other, source)
    assert source.read_bytes() == content


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r"\[video\]"):
        greycard.estimate_sequence("clip.mp4")


def test_ffmpeg_applies_the_cube_as_greycard_balances(clip, run, tmp_path):
    source, cube = clip(), tmp_path / "look.cube"
    assert run("balance", source, "-o", tmp_path / "out", "--method", "grey-world")[0] == 0
    assert run("balance", source, "--cube", cube, "--method", "grey-world")[0] == 0
    by_ffmpeg = rgb(source, f"format=rgb24,lut3d={cube}")
    assert difference(by_ffmpeg, rgb(source)) > 7
    assert difference(by_ffmpeg, greycard.balance(rgb(source), light=steady_light(source, GREY_WORLD))) < 0.7
    assert difference(by_ffmpeg, rgb(tmp_path / "out/in.mp4")) < 2.5


def test_one_light_for_a_changing_clip_needs_review(clip):
    light = steady_light(clip(options="-pix_fmt yuv420p -vf hue=h=180*gte(n\\,3)"), GREY_WORLD)
    assert light.needs_review
    assert "varies" in light.notes[-1]


def test_estimate_prints_a_row_a_frame(clip, run):
    status, out, _ = run("estimate", clip(), "--json")
    assert (status, [json.loads(line)["time_s"] for line in out.splitlines()]) == (0, [0, 0.04, 0.08, 0.12, 0.16])


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "yuv411p", "gbrp"])
def test_a_frame_of_odd_size_is_corrected_to_its_edges(layout):
    plain = np.full((19, 35, 3), (170, 140, 100), np.uint8)
    frame = av.VideoFrame.from_ndarray(plain, format="rgb24").reformat(format=layout)
    correction = Correction(WARM, SRGB)
    before = video_frames.preview(frame, SRGB, 35).pixels
    after = video_frames.preview(video_frames.corrected(frame, correction), SRGB, 35).pixels
    assert_allclose(after, correction.apply(before), atol=np.iinfo(after.dtype).max / 120)
