import json
import re

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.studies.evaluation import statistics
from tests.dng import write_dng

LIGHTS = {"a.png": (0.5, 1.0, 0.25), "B b.PNG": (0.4, 0.8, 0.6)}
TABLES = {
    "clean": "file,r,g,b\na.png,0.5,1,0.25\nB b.PNG,0.4,0.8,0.6\n",
    "european": "\ufeffMeasured lights\r\n\r\nFILE;R;G;B\r\na.png;0,5;1;0,25\r\n;;;\r\nb b.png;0,4;0,8;0,6\r\n",
    "no header, no suffix": "a\t0.5\t1\t0.25\nB b\t0.4\t0.8\t0.6\n",
    "other columns": "iso,Blue,Green,Red,Image\n100,0.25,1,0.5,a.png\n200,0.6,0.8,0.4,B b.PNG\n",
}


@pytest.fixture
def folder(tmp_path, rng):
    """Grey scenes, on which grey world is exact, as 16-bit exports with a black level."""
    for name, light in LIGHTS.items():
        scene = 2048 + rng.uniform(0.1, 0.9, (40, 60, 1)) * light * 12000
        (tmp_path / name).write_bytes(cv2.imencode(".png", np.rint(scene).astype(np.uint16)[..., ::-1])[1].tobytes())
    return tmp_path


def test_statistics():
    expected = {"mean": 5.5, "median": 4.5, "trimean": 4.5, "best_25": 1.5, "worst_25": 11.5}
    assert statistics(np.array([1.0, 2, 3, 4, 5, 6, 7, 16])) == expected


@pytest.mark.parametrize("table", TABLES)
def test_a_folder_with_ground_truth(table, folder, run):
    (folder / "truth.csv").write_bytes(TABLES[table].encode())
    status, out, _ = run("evaluate", folder, "-m", "grey-world", "--space", "camera", "--black-level", 2048, "--json")
    result = json.loads(out)
    assert (status, result["photos"], result["coverage"]) == (0, 2, None)
    assert result["recovery"]["worst_25"] < 0.01 and result["reproduction"]["mean"] < 0.01


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,r,g,b\nc.png,1,1,1\n", "line 2: no photos are named 'c.png'"),
        ("file,r,g,b\na.png,1,0,1\n", "three positive numbers"),
        ("file,r,g,b\na.png,1,1,1\na,1,1,2\n", "has a light already"),
        ("file,x,y\na.png,0.3,0.3\n", "for the 3 channels R, G, B"),
    ],
)
def test_bad_ground_truth_is_named(table, cause, folder, run):
    (folder / "truth.csv").write_text(table)
    status, _, err = run("evaluate", folder)
    assert status == 1 and "truth.csv" in err and cause in err


def test_a_damaged_archive_is_named(tmp_path, run):
    (tmp_path / "set.npz").write_text("nothing")
    status, _, err = run("evaluate", tmp_path / "set.npz")
    assert status == 1 and "set.npz: cannot be read" in err


def test_an_archive_beats_grey_world_and_prints_a_table(shared, run):
    status, out, _ = run("evaluate", shared / "photos/gehler_shi_fold1.npz", "-m", "bayes", "-m", "grey-world")
    bayes, grey_world = (line.split() for line in out.splitlines()[3:5])
    assert status == 0 and "reproduction" in out
    assert float(grey_world[1]) == pytest.approx(4.24, abs=0.05)  # As the data's notes have it.
    assert float(bayes[1]) < 1.9 and 85 <= int(bayes[-1].rstrip("%")) <= 95


@pytest.mark.parametrize("labelled", [True, False])
def test_calibration_mends_a_wrong_matrix(labelled, shared):
    with np.load(shared / "photos/nus8.npz") as sets:
        chosen = np.flatnonzero(sets["camera"] == "Canon600D")[::4]
        images, lights, matrix = sets["images"][chosen], sets["illuminant"][chosen], sets["camera_from_xyz"][chosen[0]]
    wrong = greycard.Camera(matrix * [[0.8], [1], [0.8]])
    fitted = greycard.calibrate(images[::5], lights[::5] if labelled else None, space=wrong)
    others = np.arange(len(images)) % 5 > 0
    before, after = (
        angle_deg([greycard.estimate(image, space=space).white for image in images[others]], lights[others]).mean()
        for space in (wrong, fitted)
    )
    assert after < 0.85 * before


@pytest.mark.parametrize(("gains", "is_warm"), [((0.85, 1, 0.9), True), ((0.6, 1, 0.6), False)])
def test_a_profile_from_neither_lights_nor_a_matrix_does_no_harm(gains, is_warm, shared):
    with np.load(shared / "photos/nus8.npz") as sets:
        chosen = np.flatnonzero(sets["camera"] == "Canon600D")
        images, lights = sets["images"][chosen] / 65535 * gains, sets["illuminant"][chosen] * gains
    warmest = np.argsort(lights[:, 2] / lights[:, 0])[:10]  # A shoot's own lights are no offset.
    fitted = greycard.calibrate(images[warmest] if is_warm else images[::20])
    before, after = (
        angle_deg([greycard.estimate(each, space=space, faces=False).white for each in images[1::5]], lights[1::5])
        for space in (greycard.Camera(), fitted)
    )
    assert fitted.calibrated and after.mean() < before.mean()


@pytest.fixture(scope="module")
def scenes():
    """Patchworks with a grey card, from a sensor that sees every light much greener than most sensors do."""
    rng = np.random.default_rng(0)
    lights = np.array([0.3, 1, 0.4]) * np.exp(rng.normal(0, 0.1, (6, 1)) * [1, 0, -1])
    patches = rng.uniform(0.05, 0.4, (6, 10, 10, 1)) * np.exp(rng.normal(0, 0.2, (6, 10, 10, 3)))
    images = list(patches.repeat(20, axis=1).repeat(20, axis=2) * lights[:, None, None])
    for image, light in zip(images, lights, strict=True):
        image[:40, :40] = 0.2 * light
    return images, lights


def test_calibrate_prints_its_errors_and_writes_a_profile_that_estimate_uses(scenes, tmp_path, run):
    rows, profile = ["file,r,g,b"], tmp_path / "camera.json"
    for index, (image, light) in enumerate(zip(*scenes, strict=True)):
        cv2.imwrite(tmp_path / f"{index}.png", (65535 * image[..., ::-1]).astype(np.uint16))
        rows.append(",".join(map(str, [index, *light])))
    (tmp_path / "truth.csv").write_text("\n".join(rows))
    status, out, _ = run("calibrate", tmp_path, "--truth", tmp_path / "truth.csv", "-o", profile)
    before, after = map(float, re.search(r"(\S+) degrees before, (\S+) after", out).groups())
    plain = [greycard.estimate(tmp_path / f"{index}.png", space="camera", faces=False).white for index in range(6)]
    assert status == 0 and "6 with a known light" in out and "no gain" not in out
    assert after < before == pytest.approx(angle_deg(plain, scenes[1]).mean(), abs=0.01)
    assert run("calibrate", tmp_path, "-o", profile)[0] == 1
    _, out, _ = run("estimate", tmp_path / "0.png", "--camera", profile, "--json")
    expected = greycard.estimate(tmp_path / "0.png", space=greycard.Camera.load(profile))
    assert_allclose(json.loads(out)["white"], expected.white, atol=1e-3)
    assert expected.space.offset_uv != (0, 0)


def test_calibration_moves_nothing_without_a_gain(scenes):
    images = scenes[0]
    found = [greycard.estimate(image, space="camera", faces=False).white for image in images]
    assert not greycard.calibrate(images, found).calibrated
    assert not greycard.calibrate(images[:1], scenes[1][:1]).calibrated


def test_calibrate_takes_the_light_from_a_grey_region(scenes):
    by_card = greycard.calibrate(scenes[0], regions={"grey": (0, 0, 40, 40)})
    by_number = greycard.calibrate(*scenes)
    assert by_card.calibrated
    assert_allclose([by_card.offset_uv, by_card.bias_uv], [by_number.offset_uv, by_number.bias_uv], atol=1e-3)
    with pytest.raises(greycard.GreycardError, match="not rendered"):
        greycard.calibrate([data.coffee()])


PROFILE_VERSION_1 = """{"format": "greycard-camera", "version": 1, "name": "A camera", "black_level": 512,
"white_level": 16000, "camera_from_xyz": [[0.6, -0.1, -0.1], [-0.5, 1.3, 0.3], [-0.1, 0.2, 0.6]],
"offset_uv": [0.1, -0.05], "bias_uv": [0.01, 0.02], "sensitivities": null}"""


def test_a_version_1_profile_opens_whole(tmp_path):
    (tmp_path / "old.json").write_text(PROFILE_VERSION_1)
    greycard.Camera.load(tmp_path / "old.json").save(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_text()) == json.loads(PROFILE_VERSION_1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 99', "newer greycard"),
        ('"offset_uv"', '"other"', "lacks 'offset_uv'"),
        ("[-0.1, 0.2, 0.6]", "[0, 0, 0]", "invertible"),
        ("null}", "", "not a usable camera"),
    ],
)
def test_a_bad_profile_is_named(old, new, cause, tmp_path):
    (tmp_path / "bad.json").write_text(PROFILE_VERSION_1.replace(old, new))
    with pytest.raises(greycard.FileError, match=f"bad.json: .*{cause}"):
        greycard.Camera.load(tmp_path / "bad.json")


def test_a_profile_applies_to_raw_files_of_its_own_camera_alone(astronaut, tmp_path):
    scene = astronaut / 255 * [0.4, 0.9, 0.5]
    mine, other = (write_dng(tmp_path / f"{model}.dng", scene, model=model) for model in ("Mine", "Other"))
    profile = greycard.calibrate([mine] * 2, [[0.5, 1, 0.5]] * 2)
    used = greycard.estimate(mine, space=profile).space
    assert (used.offset_uv, used.bias_uv) == (profile.offset_uv, profile.bias_uv) and any(used.bias_uv)
    passed_over = greycard.estimate(other, space=profile)
    assert "for another camera" in passed_over.notes[0]
    assert_allclose(passed_over.white, greycard.estimate(other).white)
    with pytest.raises(greycard.FileError, match="a profile is for one camera"):
        greycard.calibrate([mine, other])
