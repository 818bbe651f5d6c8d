import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

import greycard
from greycard import Camera, GreycardError
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.inference.belief import Basis
from greycard.inference.evidence.chart import read_chart
from greycard.inference.evidence.chart_finder import ChartMark
from greycard.notes import Topic
from greycard.spectral import builtin
from greycard.spectral.rivals import relative_error
from greycard.workflows.spectrum.inputs import as_sensor
from tests.charts import chart_scene

CAMERA = Camera.load(Path(__file__).parents[3] / "examples" / "camera.csv")
CURVES, AUTO = as_sensor(CAMERA), {"chart": "auto"}


def misplacement(linear, where, centres):
    reading = read_chart(Photo(linear, CAMERA), ChartMark.of(where))
    assert reading.used.all()
    return np.abs(reading.outlines.mean(axis=1) * linear.shape[1::-1] - centres).max()


@pytest.mark.parametrize(
    ("lamp", "turn_deg", "slant_deg", "width", "backdrop"),
    [
        ("A", 0, 0, 240, "coffee"),
        ("FL11", 45, 30, 300, "chelsea"),
        ("D65", 90, 55, 260, "rocket"),
        (2200, 200, -45, 130, "coffee"),
    ],
)
def test_a_chart_is_found_at_any_turn_and_slant_and_gives_the_light(lamp, turn_deg, slant_deg, width, backdrop):
    linear, white, _, centres = chart_scene(
        CURVES, lamp, turn_deg=turn_deg, slant_deg=slant_deg, width=width, backdrop=backdrop
    )
    assert misplacement(linear, "auto", centres) < 2.5
    light = greycard.estimate(linear, space=CAMERA, regions=AUTO)
    assert light.basis is Basis.MEASUREMENT
    assert {note.topic for note in light.notes} <= ({Topic.MIXED_LIGHT} if backdrop == "rocket" else set())  # At dusk.
    assert angle_deg(light.white, white) < min(light.radius_deg, 0.5)


def test_a_mirrored_chart_is_read_in_order():
    linear, _, _, centres = chart_scene(CURVES, turn_deg=20)
    assert misplacement(linear[:, ::-1], "auto", centres * [-1, 1] + [560, 0]) < 2


def test_corners_may_be_the_cards_or_the_corner_patches_in_any_order():
    linear, _, corners, centres = chart_scene(CURVES, turn_deg=140, slant_deg=35)
    for where in (corners[[2, 0, 1, 3]], centres[[0, 5, 18, 23]].tolist(), ",".join(map(str, corners.ravel().round()))):
        assert misplacement(linear, where, centres) < 6


@pytest.mark.parametrize("dark", [[19], [0, 6, 12, 18], [4, 5, 10, 11, 16, 17, 22, 23], list(range(12))])
def test_shadowed_patches_are_left_out_with_a_note(dark):
    shade = np.where(np.isin(range(24), dark), 0.45, 1)
    reading = read_chart(Photo(chart_scene(CURVES, shade=shade)[0], CAMERA), ChartMark())
    assert np.flatnonzero(~reading.used).tolist() == dark
    assert [note.topic for note in reading.notes] == [Topic.REGION]


def test_clipped_patches_are_left_out_with_a_note():
    linear, white, _, _ = chart_scene(CURVES, "D65")
    light = greycard.estimate((linear * 3 * 65535).clip(0, 65535).astype(np.uint16), space=CAMERA, regions=AUTO)
    assert "clipped" in light.notes[0] and "white 9.5" in light.notes[0]
    assert angle_deg(light.white, white) < 0.5


@pytest.mark.parametrize("name", ["chelsea", "tiles", "speck"])
def test_no_chart_is_an_error(name, rng):
    tiles = np.pad(
        rng.integers(40, 240, (8, 1, 10, 1, 3), np.uint8).repeat(20, 1).repeat(20, 3), [(0, 0), (2, 2)] * 2 + [(0, 0)]
    )
    image = {"chelsea": data.chelsea(), "tiles": tiles.reshape(192, 240, 3), "speck": tiles[0, 2:4, 0, 2:4]}[name]
    for where in ("auto", (0, 0, 144, 96)):
        with pytest.raises(GreycardError, match="no ColorChecker"):
            greycard.estimate(image, regions={"chart": where})


@pytest.mark.parametrize(
    "where", ["left", "1,2,3", [(0, 0), (1, 1), (2, 2), (3, 3)], (0, 0, np.nan, 5), np.ones((9, 9))]
)
def test_a_wrong_mark_is_refused(where):
    with pytest.raises(GreycardError, match="corners"):
        ChartMark.of(where)


def test_a_chart_gives_the_spectrum_and_the_level_of_a_patch():
    linear, _, _, centres = chart_scene(CURVES, "FL11", turn_deg=30)
    found = greycard.recover_photo(linear, space=CAMERA, regions=AUTO, patches={"red": (*centres[14] - 5, 10, 10)})
    assert relative_error(found.illuminant, builtin.light("FL11")) < 0.15
    red = builtin.surfaces("colorchecker")["red"].resample(found.wavelengths_nm).values
    assert np.corrcoef(found.surfaces.values[0], red)[0, 1] > 0.8
    seen = found.illuminant.values * CURVES.resample(found.wavelengths_nm).values
    assert seen @ found.surfaces.values[0] == pytest.approx(seen @ red, rel=0.15)


def test_balance_and_like_make_the_charts_greys_grey(run, tmp_path):
    observer = builtin.sensor("cie-1931")
    linear, _, _, centres = chart_scene(
        greycard.Spectra(observer.wavelengths_nm, SRGB.rgb_from_xyz @ observer.values), 3800
    )
    Image.fromarray(np.rint(255 * SRGB.curve.encode(linear)).astype(np.uint8)).save(photo := tmp_path / "chart.png")
    for name, more in (("own", []), ("like", ["--like", photo])):
        assert run("balance", photo, "--region", "chart=auto", *more, "-o", tmp_path / name)[0] == 0
        x, y = centres[20].astype(int)
        grey = np.asarray(Image.open(tmp_path / name / "chart.png"))[y - 5 : y + 5, x - 5 : x + 5].mean(axis=(0, 1))
        assert np.ptp(grey) < 4


def test_the_commands_take_a_real_chart(run, shared, tmp_path):
    raw, chart = tmp_path / "chart.dng", ["--region", "chart=auto"]
    raw.write_bytes((shared / "files" / "raw" / "canon_550d_chart.dng").read_bytes())
    assert json.loads(run("estimate", raw, *chart, "--json")[1])["cct_kelvin"] == pytest.approx(2800, abs=100)
    assert run("sidecar", raw, *chart, "--for", "rawtherapee")[0] == 0
    assert run("calibrate", raw, *chart, "-o", tmp_path / "camera.json")[0] == 0
    assert run("spectrum", raw, *chart, "-o", tmp_path / "lamp")[0] == 0
    assert Image.open(tmp_path / "lamp" / "chart.png").width > 500
    _, kelvin, *_ = (tmp_path / "lamp" / "metrics.csv").read_text().splitlines()[1].split(",")
    assert float(kelvin) == pytest.approx(2800, rel=0.1)
