import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.files.ledger import LEDGER_NAME
from greycard.files.tables.results import CSV_COLUMNS
from tests.dng import write_dng

ODD_NAMES = ["=SUM(1+1).jpg", "a;=1+1;.jpg", "[bold]b\x1b[31m\n.jpg", os.fsdecode(b"c\xff.jpg"), 'żółć, "d".jpg']


def records(out):
    return [json.loads(line) for line in out.splitlines()]


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != LEDGER_NAME)
    return sorted(str(path.relative_to(folder)) for path in files)


def raw(name, astronaut, light=(0.7, 1, 0.4)):
    write_dng(Path(name), (astronaut[::4, ::4] / 255) ** 2.2 * light * 0.8, as_shot=(0.5, 1, 0.6))


def test_json_holds_the_librarys_answer_or_the_error(run, save):
    good = save("in/good.png")
    Path("in/bad.jpg").write_text("not a picture")
    status, out, err = run("estimate", "in", "--json")
    bad, found = records(out)
    assert status == 1
    assert err.startswith("error: in/bad.jpg: ")
    assert set(bad) == {"path", "error", "version"}
    expected = {"path": "in/good.png", "version": 1, **greycard.estimate(good).as_dict()}
    for name in ("white", "gains", "xy", "cct_kelvin", "duv", "radius_deg"):  # Other thread counts round apart.
        expected[name] = pytest.approx(expected[name], rel=1e-9)
    assert found == expected


def test_csv_agrees_with_json(run, save):
    photo = save("a.jpg")
    (record,), (row,) = (
        records(run("estimate", photo, "--json")[1]),
        csv.DictReader(io.StringIO(run("estimate", photo, "--csv")[1])),
    )
    assert tuple(row) == CSV_COLUMNS
    assert_allclose([float(row[f"gain_{channel}"]) for channel in "rgb"], record["gains"], atol=1e-6)
    assert (row["version"], row["needs_review"]) == ("1", str(record["needs_review"]).lower())


def test_the_table_shows_a_raws_own_setting_beside_ours(run, save, astronaut):
    raw("a.dng", astronaut)
    light = greycard.estimate("a.dng")
    header, row, *_ = run("estimate", "a.dng")[1].splitlines()
    assert row.split()[0] == f"{light.cct_kelvin:.0f}"
    as_shot = greycard.Estimate(np.array([0.5, 1, 0.6]), light.space)
    assert float(row[header.index("as shot") :].split()[0]) == pytest.approx(as_shot.cct_kelvin, abs=5)


def test_names_stay_text(run, save, in_threads):
    for name in ODD_NAMES:
        save(name)
    assert [record["path"] for record in records(run("estimate", *ODD_NAMES, "--json")[1])] == ODD_NAMES
    table, sheet = run("estimate", *ODD_NAMES)[1], run("estimate", *ODD_NAMES, "--csv")[1]
    for out in (table, sheet):
        assert "[bold]b\\x1b[31m\\n.jpg" in out
        assert "c\\xff.jpg" in out
    assert [row["path"] for row in csv.DictReader(io.StringIO(sheet))][-1] == ODD_NAMES[-1]
    for separator in ",;":
        assert not any(
            cell.startswith("=") for row in csv.reader(io.StringIO(sheet), delimiter=separator) for cell in row
        )
    assert run("balance", *ODD_NAMES, "-o", "out")[0] == 0
    assert tree("out") == sorted(ODD_NAMES)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "magic"], "unknown method"),
        (["--space", "cmyk"], "unknown space"),
        (["--black-level", "64"], "needs --space"),
        (["--space", "camera", "--black-level", "9", "--white-level", "8"], "above the black level"),
        (["--format", "gif"], "gif"),
        (["--strength", "nan"], "strength"),
        (["--match", "--like", "a.jpg"], "one of them"),
        (["--match", "--method", "grey-world"], "bayes"),
        (["--camera", "a.jpg"], "a.jpg"),
        (["--cube", "a.jpg", "--overwrite"], ".cube"),
    ],
)
def test_a_wrong_call_exits_2_before_anything_is_written(run, save, options, cause):
    status, _, err = run("balance", save("a.jpg"), "-o", "out", *options)
    assert status == 2
    assert cause in err
    assert tree(".") == ["a.jpg"]


def test_balance_mirrors_a_mixed_folder_and_a_rerun_finishes_the_rest(run, save, astronaut):
    save("in/a.jpg"), save("in/sub/b.PNG"), raw("in/a.dng", astronaut)
    assert run("balance", "in", "-o", "in/out")[0] == 0
    assert tree("in/out") == ["a.jpg", "a_dng.jpg", "sub/b.PNG"]
    assert np.abs(np.asarray(Image.open("in/out/sub/b.PNG"), int) - greycard.balance("in/sub/b.PNG")).max() <= 1
    Path("in/out/a.jpg").write_text("retouched")
    Path("in/out/a_dng.jpg").unlink()
    status, out, err = run("balance", "in", "-o", "in/out")
    assert (status, Path("in/out/a.jpg").read_text()) == (0, "retouched")
    assert "Balanced 1 file " in out
    assert "in/out/a.jpg has been changed since" in err
    assert "in/out/sub/b.PNG already exists" in err
    assert tree("in/out") == ["a.jpg", "a_dng.jpg", "sub/b.PNG"]


def test_neither_an_input_nor_the_reference_is_overwritten(run, save):
    kept = {path: path.read_bytes() for path in (save("a.jpg"), save("out/a.jpg"))}
    for arguments in (["a.jpg", "-o", "."], ["a.jpg", "-o", "out", "--like", "out/a.jpg"]):
        status, _, err = run("balance", *arguments, "--overwrite")
        assert status == 1
        assert "never overwritten" in err
    assert kept == {path: path.read_bytes() for path in kept}


def test_taste_and_format_reach_the_file(run, save):
    photo = save("a.png")
    assert run("balance", photo, "-o", "out", "--format", "tif", "--strength", 0.5, "--warmth", 20)[0] == 0
    expected = greycard.balance(photo, strength=0.5, warmth_mired=20)
    assert np.abs(np.asarray(Image.open("out/a.tif"), int) - expected).max() <= 1
    for quality in (30, 95):
        run("balance", photo, "-o", f"{quality}.jpg", "--quality", quality)
    assert Path("30.jpg").stat().st_size < Path("95.jpg").stat().st_size


def test_levels_describe_a_linear_export(run, save, astronaut):
    pixels = (2048 + (astronaut[::8, ::8] / 255) ** 2.2 * [9000, 13000, 6000]).astype(np.uint16)
    tifffile.imwrite("linear.tif", pixels)
    out = run("estimate", "linear.tif", "--json", "--space", "camera", "--black-level", 2048, "--white-level", 16383)[1]
    expected = greycard.estimate(pixels, space=greycard.Camera(black_level=2048, white_level=16383))
    assert_allclose(records(out)[0]["white"], expected.white, rtol=1e-4)


def test_a_camera_profile_leaves_the_jpegs_of_a_mixed_folder_alone(run, save, astronaut, in_threads):
    save("in/a.jpg"), raw("in/b.dng", astronaut)
    tifffile.imwrite("in/c.tif", astronaut[::8, ::8].astype(np.uint16) * 200)
    camera = greycard.Camera(greycard.estimate("in/b.dng").space.rgb_from_xyz, offset_uv=(0.15, 0.1))
    camera.save("camera.json")
    found = [record["white"] for record in records(run("estimate", "in", "--json", "--camera", "camera.json")[1])]
    expected = [
        greycard.estimate("in/a.jpg"),
        *(greycard.estimate(f"in/{x}", space=camera) for x in ("b.dng", "c.tif")),
    ]
    assert_allclose(found, [light.white for light in expected], rtol=1e-6)


def test_like_takes_a_grey_cards_light_to_other_raws_but_not_to_jpegs(run, save, astronaut, in_threads):
    card = np.full((128, 128, 3), 120)
    card[:, 64:] = 200, 40, 40
    raw("card.dng", card.repeat(4, 0).repeat(4, 1), light=(0.65, 1, 0.45))
    jpeg = save("in/a.jpg")
    raw("in/b.dng", astronaut)
    own, taken = records(run("estimate", "in", "--json", "--like", "card.dng", "--region", "grey=8,8,40,100")[1])
    assert angle_deg(taken["white"], [0.65, 1, 0.45]) < 0.5
    assert_allclose(own["white"], greycard.estimate(jpeg).white)
    assert "judged on its own" in own["notes"][-1]


def test_like_spares_a_jpeg_that_the_camera_balanced_by_itself(save):
    def exif(mode):
        tags = Image.Exif()
        tags.get_ifd(0x8769)[0xA403] = mode
        return tags

    reference = greycard.estimate(save("reference.jpg"), intent="neutral")
    for mode, follows in ((0, False), (1, True)):
        (result,) = greycard.balance_files(save(f"{mode}.jpg", (0.8, 0.9, 1), exif=exif(mode)), "out", like=reference)
        assert np.allclose(result.estimate.white, reference.white) == follows


def test_the_cube_is_the_photos_correction(run, save):
    import colour

    photo = save("a.png")
    assert run("balance", photo, "--cube", "a.cube", "-o", "out")[0] == 0
    through_lut = colour.read_LUT("a.cube").apply(np.asarray(Image.open(photo)) / 255) * 255
    assert np.abs(through_lut - np.asarray(Image.open("out/a.png"))).mean() < 1
    assert run("balance", photo, save("b.png"), "--cube", "both.cube")[0] == 2


def test_a_video_gets_a_row_a_frame(run, save, astronaut, in_threads):
    av = pytest.importorskip("av")
    save("in/a.jpg")
    with av.open("in/clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=64)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(astronaut[::8, ::8].copy(), format="rgb24")))
        container.mux(stream.encode())
    for options in ([], ["--match"], ["--like", "in/a.jpg"]):
        assert [row.get("time_s") for row in records(run("estimate", "in", "--json", *options)[1])] == [
            None,
            0,
            0.1,
            0.2,
        ]
    assert run("balance", "in", "-o", "out", "--format", "png", "--match")[0] == 0
    assert run("balance", "in/clip.mp4", "--cube", "out/clip.cube")[0] == 0
    assert tree("out") == ["a.png", "clip.cube", "clip.mp4"]


def test_a_decoder_that_crashes_takes_down_only_its_file(run, save, tmp_path, monkeypatch):
    Path("hook").mkdir()
    hook = """
        import os, signal
        from greycard.files import stills
        real = stills.read_photo
        stills.read_photo = lambda p, **o: os.kill(os.getpid(), signal.SIGSEGV) if "bad" in str(p) else real(p, **o)
    """
    Path("hook/sitecustomize.py").write_text(textwrap.dedent(hook))
    monkeypatch.syspath_prepend(tmp_path / "hook")
    status, out, err = run("estimate", save("a.jpg"), save("bad.jpg"), save("c.jpg"), "--json", "--jobs", 1)
    assert (status, ["error" in record for record in records(out)]) == (1, [False, True, False])
    assert "bad.jpg: the process that was reading it crashed (segmentation fault)" in err


def test_a_full_disk_leaves_no_partial_file(run, save):
    resource = pytest.importorskip("resource")
    save("in/a.jpg", quality=20), save("in/b.tif")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "greycard", "balance", "in", "-o", "out", "--jobs", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, tree("out")) == (1, ["a.jpg"])
    assert "in/b.tif" in done.stderr
    assert (run("balance", "in", "-o", "out")[0], tree("out")) == (0, ["a.jpg", "b.tif"])


def test_known_lights_decide_the_balance(run, save, astronaut):
    raw("a.dng", astronaut)
    (record,) = records(run("estimate", "a.dng", "--json", "--lights", "A,D65")[1])
    assert record["cct_kelvin"] == pytest.approx(2856, abs=150)
    (result,) = greycard.balance_files("a.dng", "out", lights=["A", "D65"])
    assert_allclose(result.estimate.white, record["white"])


def test_a_terminal_shows_a_bar_and_whole_names(save):
    pty = pytest.importorskip("pty")
    name = "[red]" + "long name " * 15 + ".jpg"
    save("a.jpg"), Path(name).write_text("not a picture")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "greycard", "balance", "a.jpg", name, "-o", "out", "--jobs", "1"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # How Linux ends a terminal.
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert process.returncode == 1
    assert b"2/2" in shown
    assert f"error: {name}: ".encode() in shown


def test_a_reference_of_one_colour_is_a_grey_card(save, astronaut):
    raw("card.dng", np.full((512, 512, 3), 150), light=(0.65, 1, 0.45))
    raw("a.dng", astronaut)
    (result,) = greycard.estimate_files("a.dng", like="card.dng")
    assert angle_deg(result.estimate.white, [0.65, 1, 0.45]) < 0.5
    with pytest.raises(greycard.FileError, match="cannot be the reference"):
        greycard.estimate_files("a.dng", like=save("black.png", (0, 0, 0)))


@pytest.mark.parametrize("colour", [(90, 150, 220), (70, 160, 60), (200, 60, 60)])
def test_a_frame_of_sky_or_paint_is_no_grey_card(run, save, colour):
    Image.new("RGB", (96, 64), colour).save("flat.png")
    status, _, err = run("balance", save("a.jpg"), "--like", "flat.png", "-o", "out")
    assert (status, "flat.png: is all one colour" in err, tree("out")) == (1, True, [])
    assert run("estimate", "a.jpg", "--like", "flat.png", "--region", "grey=all")[0] == 0


def test_a_black_and_white_reference_is_refused_and_a_card_is_announced(run, save):
    Image.open(save("a.jpg")).convert("L").save("mono.jpg")
    assert "cannot be the reference" in run("estimate", "a.jpg", "--like", "mono.jpg")[2]
    Image.new("RGB", (96, 64), (170, 150, 125)).save("card.png")
    assert "taken for a grey card" in run("estimate", "a.jpg", "--like", "card.png")[1]


@pytest.mark.parametrize("match", [False, True])
def test_each_file_may_have_its_own_light_strength_and_intent(save, in_threads, match):
    a, b, c = (save(f"in/{scene.__name__}.png", scene=scene) for scene in (data.chelsea, data.coffee, data.rocket))
    own = {a: {"light": greycard.estimate(b), "strength": 0.5}, b: {"light": 4000}, c: {"intent": "neutral"}}
    own[save("in/z.png")] = {"strength": 1.5}
    steps = []
    options = {"per_file": own.get, "match": match, "warmth_mired": 10, "progress": lambda *step: steps.append(step)}
    for result in greycard.balance_files("in", "out", **options):
        expected = greycard.balance(result.path, warmth_mired=10, **own[result.path])
        assert np.abs(np.asarray(Image.open(result.target), int) - expected).max() <= 1
    assert (steps[0], steps[-1], steps) == ((0, 4 + match), (4 + match, 4 + match), sorted(steps))
    own[b] = {"light": 4100}
    assert [result.skipped for result in greycard.balance_files("in", "out", **options)] == [True, False, True, True]


def test_intent_reaches_the_estimate(run, save):
    photo = save("a.png", scene=data.coffee)
    for intent in ("natural", "neutral"):
        (record,) = records(run("estimate", photo, "--json", "--intent", intent)[1])
        assert_allclose(record["white"], greycard.estimate(photo, intent=intent).white)


def test_a_misspelt_option_and_an_ambiguous_output_are_wrong_calls(save):
    photos = [save("a.jpg"), save("b.jpg")]
    with pytest.raises(TypeError, match="did you mean match"):
        greycard.estimate_files(photos, macth=True)
    with pytest.raises(greycard.GreycardError, match="one input"):
        greycard.balance_files(photos, "fixed.png")
    Path("plain").touch()
    with pytest.raises(greycard.GreycardError, match="not a folder"):
        greycard.balance_files(photos, "plain")


def test_the_bluest_light_is_printed_as_a_bound(run, save):
    Image.new("RGB", (96, 64), (90, 130, 230)).save("blue.png")
    assert run("estimate", "blue.png", "--method", "grey-world")[1].splitlines()[1].startswith(">50000 K")
