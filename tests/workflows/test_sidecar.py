import json
import re
import shutil
import subprocess
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import rawpy
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import greycard
from greycard.colorimetry.spaces import SRGB, xyz_from_xy
from greycard.errors import FileError
from greycard.files.editors import rawtherapee
from greycard.files.editors.dng_copy import write_copy
from greycard.files.editors.editor import Balance
from greycard.files.editors.lightroom import CRS
from greycard.files.editors.xmp import Packet
from greycard.workflows.sidecar import write_sidecars
from tests.dng import CANON_5DS, D65, ILLUMINANT_A, rationals, write_dng
from tests.makers import write_nef

TUNGSTEN_XYZ = xyz_from_xy((0.44757, 0.40745))
TUNGSTEN = CANON_5DS @ TUNGSTEN_XYZ / (CANON_5DS @ TUNGSTEN_XYZ)[1]
GREY = ("--method", "grey-world", "--jobs", "1")


def card(path, light=TUNGSTEN, **options):
    """A grey card. LibRaw goes by content, so the name may be that of any raw format."""
    path.parent.mkdir(exist_ok=True)
    return write_dng(path, np.full((64, 96, 3), 0.4) * light, **{"as_shot": (0.45, 1, 0.7), **options})


def numbers(path, *names):
    return [float(re.search(rf'\b{name}="?([-+\d.]+)', path.read_text())[1]) for name in names]


def test_a_mixed_folder_gets_a_sidecar_for_the_raw_alone(run, tmp_path):
    raw = card(tmp_path / "IMG_1.NEF")
    before = raw.read_bytes()
    card(tmp_path / "phone.dng")
    (tmp_path / "IMG_1.JPG").write_bytes(b"never opened")
    status, out, err = run("sidecar", tmp_path, "--for", "Lightroom", *GREY)
    assert (status, raw.read_bytes()) == (0, before)
    assert [path.name for path in tmp_path.glob("*.xmp")] == ["IMG_1.xmp"]
    assert_allclose(numbers(tmp_path / "IMG_1.xmp", "Temperature", "Tint"), [2856, 0], atol=3)
    assert "Untested in Lightroom" in out
    assert re.search(r"IMG_1.JPG: skipped: not a raw.*\n.*phone.dng: skipped: .*-o FOLDER", err)


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_exiftool_reads_the_merged_sidecar(shared, run, tmp_path):
    def tags():
        return json.loads(subprocess.check_output(["exiftool", "-j", "-G1", "-XMP:all", sidecar]))[0]

    sidecar, raw = tmp_path / "a.xmp", shutil.copyfile(shared / "files/raw/canon_d30.CRW", tmp_path / "a.CRW")
    shutil.copyfile(shared / "files/sidecars/lightroom4_custom_wb.xmp", sidecar)
    before = tags()
    status, _, err = run("sidecar", raw, "--for", "lightroom")
    assert (status, tags(), "--overwrite" in err) == (0, before, True)
    assert run("sidecar", raw, "--for", "lightroom", "--overwrite")[0] == 0
    assert {name for name, value in tags().items() if value != before[name]} == {
        "XMP-crs:ColorTemperature",
        "XMP-crs:Tint",
    }


def test_warmth_strength_and_like(run, tmp_path):
    def kelvin(*options):
        assert run("sidecar", raw, "--for", "lightroom", "--overwrite", *GREY, *options)[0] == 0
        return numbers(tmp_path / "a.xmp", "Temperature")[0]

    daylight = CANON_5DS @ xyz_from_xy((0.3457, 0.3585))
    raw = card(tmp_path / "a.NEF", as_shot=daylight)
    assert 1e6 / kelvin() - 1e6 / kelvin("--warmth", -20) == pytest.approx(-20, abs=0.5)
    assert kelvin("--strength", 0) == pytest.approx(5001, abs=5)
    assert kelvin("--like", card(tmp_path / "card.dng", daylight)) == pytest.approx(5001, abs=5)


def test_match_gives_a_shoot_one_setting(run, tmp_path, astronaut):
    linear = SRGB.decode(astronaut[::2, ::2].copy()) * 0.3 + 0.1
    for n in range(3):
        write_dng(tmp_path / f"{n}.dng", linear[:, 12 * n : 12 * n + 200] * TUNGSTEN)
    for options, count in (((), 3), (("--match",), 1)):
        assert run("sidecar", tmp_path, "--for", "rawtherapee", "--overwrite", "-j", 1, "--no-faces", *options)[0] == 0
        assert len({path.read_text() for path in tmp_path.glob("*.dng.pp3")}) == count


def test_a_calibration_does_not_change_the_matrix_that_the_editor_uses(tmp_path):
    raw, other = card(tmp_path / "a.NEF"), greycard.Camera(CANON_5DS * [[1.2], [1], [0.9]], offset_uv=(0.1, 0))
    (result,) = write_sidecars(raw, "lightroom", camera=other, method="grey-world")
    assert numbers(result.target, "Temperature") == [pytest.approx(2856, abs=3)]


@pytest.mark.parametrize(("editor", "heeded"), [("rawtherapee", True), ("rawtherapee-5.10", False)])
def test_rawtherapee_heeds_a_dngs_analog_balance_from_5_11(tmp_path, editor, heeded):
    gains = np.array([1.2, 1, 1.1])
    balanced = card(tmp_path / "b.dng", TUNGSTEN * gains**heeded, tags=[rationals(50727, gains, 5)])
    results = write_sidecars([card(tmp_path / "a.dng"), balanced], editor, method="grey-world", jobs=1)
    assert_allclose(*(numbers(result.target, "Temperature", "Green") for result in results), rtol=2e-3)


def test_rawtherapees_own_matrix_for_a_camera_gives_its_numbers(tmp_path, monkeypatch):
    theirs = CANON_5DS * [[1.1], [1], [0.9]]
    monkeypatch.setattr(rawtherapee, "installed_matrices", lambda: {"GREYCARD ONE": theirs})
    raws = [card(tmp_path / "a.dng"), card(tmp_path / "b.dng", theirs @ TUNGSTEN_XYZ, model="One")]
    results = write_sidecars(raws, "rawtherapee", method="grey-world", jobs=1)
    assert_allclose(*(numbers(result.target, "Temperature", "Green") for result in results), rtol=2e-3)


@pytest.mark.parametrize("shared_light", ["match", "like"])
def test_a_shared_light_is_put_in_each_files_own_stored_values(tmp_path, shared_light):
    as_shot, scene = np.array([0.5, 1, 0.65]), np.full((240, 320, 3), 0.2) * TUNGSTEN
    raws = [write_nef(tmp_path / f"{exposures}.NEF", scene, as_shot, exposures) for exposures in (1, 2)]
    results = write_sidecars(raws, "darktable", jobs=1, **{shared_light: shared_light == "match" or raws[1]})
    single, multiple = (np.array(re.findall(r"[\d.]+", result.setting), float) for result in results)
    assert_allclose(multiple / single, as_shot, rtol=0.01)


def test_of_a_multiple_exposure_lightroom_gets_the_light_and_darktable_what_is_left_of_it(tmp_path):
    as_shot = np.array([0.5, 1, 0.65])
    raw = write_nef(tmp_path / "a.NEF", np.full((240, 320, 3), 0.2) * TUNGSTEN, as_shot, exposures=2)
    single = write_nef(tmp_path / "b.NEF", np.full((240, 320, 3), 0.2) * TUNGSTEN, as_shot)
    results = write_sidecars([raw, single], "lightroom", method="grey-world", jobs=1)
    assert_allclose(*(numbers(result.target, "Temperature", "Tint") for result in results), atol=3)
    (result,) = write_sidecars(raw, "darktable", method="grey-world")
    assert_allclose([float(gain) for gain in re.findall(r"[\d.]+", result.setting)], as_shot / TUNGSTEN, atol=3e-3)


def test_the_wanted_colour_of_a_light_stays_in_sidecars_and_in_development(tmp_path):
    raw = card(tmp_path / "a.dng")
    sunset = replace(greycard.estimate(raw, method="grey-world"), wanted_uv=np.array([0.2, -0.2]))
    (result,) = write_sidecars(raw, "darktable", light=sunset)
    assert_allclose([float(gain) for gain in re.findall(r"[\d.]+", result.setting)], 1 / sunset.removed, atol=1e-3)
    developed = greycard.balance(raw, light=sunset)
    assert_array_equal(developed, greycard.balance(raw, light=sunset.removed))
    assert np.ptp(developed[32, 48]) > 10


def test_a_sensor_of_four_colours_is_refused(tmp_path):
    mixing = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0.6, 0.4]])
    layout = {"pattern": np.array([[0, 1], [3, 2]]), "camera_from_xyz": mixing @ CANON_5DS}
    raw = write_dng(tmp_path / "a.dng", np.full((64, 96, 4), 0.3), **layout)
    (result,) = write_sidecars(raw, "darktable", method="grey-world")
    assert "four colours" in result.error and not result.target.exists()


def test_an_adobe_profile_gives_the_temperature_for_its_own_camera(run, tmp_path):
    under_tungsten = CANON_5DS * [[1.1], [1], [0.9]]
    matrices = {ILLUMINANT_A: under_tungsten, D65: CANON_5DS}
    profile = card(tmp_path / "converted.dng", camera_from_xyz=matrices, model="Greycard One")
    raws = [card(tmp_path / f"{model}.NEF", under_tungsten @ TUNGSTEN_XYZ, model=model) for model in ("One", "Two")]
    status, _, err = run("sidecar", *raws, "--for", "lightroom", "--adobe-profile", profile, *GREY)
    assert (status, re.findall(r"(\w+).NEF: the profile is for Greycard One", err)) == (0, ["Two"])
    assert_allclose(numbers(tmp_path / "One.xmp", "Temperature", "Tint"), [2856, 0], atol=3)
    assert numbers(tmp_path / "Two.xmp", "Temperature")[0] < 2700


def test_a_darktable_history_survives_overwrite(run, tmp_path):
    raw, sidecar = card(tmp_path / "a.dng"), tmp_path / "a.dng.xmp"
    assert "gains" in run("sidecar", raw, "--for", "darktable", *GREY)[1]
    before = sidecar.read_bytes()
    status, _, err = run("sidecar", raw, "--for", "darktable", "--overwrite", "--warmth", 30, *GREY)
    assert (status, sidecar.read_bytes(), "never touched" in err) == (0, before, True)


def test_failures_cost_only_their_own_file(run, tmp_path):
    for name in ("good.NEF", "twin.NEF", "twin.CR2", "torn.NEF"):
        card(tmp_path / name)
    (tmp_path / "bad.NEF").write_bytes(b"not a photo")
    (tmp_path / "torn.xmp").write_text("<x:xmpmeta")
    status, _, err = run("sidecar", tmp_path, "--for", "lightroom", *GREY)
    assert (status, re.findall(r"error: \S+/(\w+\.\w+):", err)) == (1, ["bad.NEF", "torn.NEF", "twin.CR2", "twin.NEF"])
    assert sorted(path.name for path in tmp_path.glob("*.xmp")) == ["good.xmp", "torn.xmp"]


def test_wrong_calls(run, tmp_path):
    raw = card(tmp_path / "a.dng")
    before = raw.read_bytes()
    assert run("sidecar", raw, "--for", "gimp")[0] == 2
    assert run("sidecar", raw, "--for", "lightroom")[0] == 1  # Nothing could be done.
    status, _, err = run("sidecar", raw, "--for", "lightroom", "-o", tmp_path, "--overwrite")
    assert (status, "never overwritten" in err, raw.read_bytes()) == (1, True, before)


@pytest.mark.parametrize("old", [{}, {"as_shot": None}, {"as_shot": None, "tags": [rationals(50729, (0.3, 0.3), 5)]}])
def test_a_dng_copy_has_the_light_as_shot_and_the_same_pixels(run, tmp_path, old):
    source, copy = card(tmp_path / "in/a.dng", **old), tmp_path / "out/a.dng"
    before = source.read_bytes()
    assert run("sidecar", source.parent, "--for", "lightroom", "-o", copy.parent, *GREY)[0] == 0
    with rawpy.imread(str(source)) as first, rawpy.imread(str(copy)) as second:
        assert_array_equal(first.raw_image, second.raw_image)
        assert_allclose(second.camera_whitebalance[1] / np.array(second.camera_whitebalance[:3]), TUNGSTEN, rtol=1e-3)
    with tifffile.TiffFile(source) as first, tifffile.TiffFile(copy) as second:
        old_tags, new_tags = ({tag.code: tag.value for tag in file.pages[0].tags} for file in (first, second))
    old_tags.pop(50729, None)
    assert new_tags == old_tags | {50728: new_tags[50728]}
    assert (source.read_bytes(), copy.read_bytes()[8 : len(before)]) == (before, before[8:])
    assert "its copy already exists" in run("sidecar", source, "--for", "lightroom", "-o", copy.parent, *GREY)[2]


def test_a_balance_set_inside_a_dng_is_kept_without_overwrite(tmp_path):
    xmp = Packet(b"").updated(CRS, "crs", {"WhiteBalance": "Custom", "Exposure2012": "+0.50"})
    source, copy = card(tmp_path / "a.dng", tags=[(700, 1, len(xmp), xmp)]), tmp_path / "b.dng"
    balance = Balance(source, TUNGSTEN, greycard.Camera(CANON_5DS))
    assert write_copy(balance, lambda: nullcontext(copy)).why_kept
    assert not copy.exists()
    write_copy(replace(balance, overwrite=True), lambda: nullcontext(copy))
    with tifffile.TiffFile(copy) as file:
        assert file.pages[0].tags[700].value == xmp.replace(b"Custom", b"As Shot")
    (tmp_path / "c.dng").write_bytes(b"II*\0" + bytes(40))
    with pytest.raises(FileError, match="not a DNG"):
        write_copy(replace(balance, photo=tmp_path / "c.dng"), lambda: nullcontext(copy))
