"""Light classes, Hel-Or and Wandell's clusters, and correction tables."""

import json
from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import mahalanobis

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ, SRGB, xy_from_xyz
from greycard.files.cube import write_cube
from greycard.inference import clusters
from greycard.spectral import builtin
from greycard.spectral.objects import WAVELENGTHS_NM
from greycard.workflows.classify import Rule
from greycard.workflows.named_lights import resolve_lights

CAMERA = greycard.Camera(REFERENCE_FROM_XYZ)
FOUR = ["A", "FL2", "D55", 12000]
SKIN, GREY = {"skin": (0, 0, 8, 8)}, {"grey": (8, 0, 8, 8)}


def lit_by(name):
    """Munsell papers, a patch of skin and a grey card, as a colorimetric camera sees them."""
    papers = np.random.default_rng(0).choice(builtin.surfaces("munsell").resample(WAVELENGTHS_NM).curves, (8, 8))
    papers[0, 0], papers[0, 1] = builtin.surfaces("vrhel")[85].resample(WAVELENGTHS_NM).values, 0.4
    sensor = REFERENCE_FROM_XYZ @ builtin.sensor("cie-1931").resample(WAVELENGTHS_NM).values
    rendering = sensor * builtin.light(name).resample(WAVELENGTHS_NM).values
    return (0.9 * papers @ rendering.T / rendering.sum(axis=1).max()).repeat(8, axis=0).repeat(8, axis=1)


@given(st.integers(0, 1000))
def test_distances_match_scipy_and_ignore_a_change_of_sensors(seed):
    rng = np.random.default_rng(seed)
    first, second, mixing = rng.normal(size=(30, 3)), rng.normal(1, 2, (20, 3)), rng.normal(size=(3, 3)) + 4 * np.eye(3)
    expected = mahalanobis(first.mean(0), second.mean(0), np.linalg.inv(np.cov(first.T) + np.cov(second.T))) ** 2
    one, other = (clusters.Cluster.of(points @ mixing) for points in (first, second))
    assert_allclose(clusters.cluster_distance(one, other), expected, rtol=1e-5)
    to_point = mahalanobis(second[0], first.mean(0), np.linalg.inv(np.cov(first.T))) ** 2
    assert_allclose(clusters.point_distance(second @ mixing, one)[0], to_point, rtol=1e-5)


@pytest.mark.parametrize("rule", get_args(Rule))
@pytest.mark.parametrize("name", FOUR)
def test_every_rule_names_the_light_at_any_exposure(rule, name):
    bright, dim = (greycard.classify(k * lit_by(name), FOUR, space=CAMERA, rule=rule, regions=SKIN) for k in (1, 0.2))
    assert bright.best == name and list(bright.probabilities) == FOUR
    assert sum(bright.probabilities.values()) == pytest.approx(1)
    assert dim.probabilities == pytest.approx(bright.probabilities, abs=1e-3)


def test_skin_outvotes_a_misleading_scene_and_without_it_all_pixels_vote():
    image = lit_by("A")
    image[:8, :8] = lit_by("D55")[:8, :8]
    assert greycard.classify(image, FOUR, space=CAMERA, rule="paper", regions=SKIN).best == "D55"
    plain, fallback = (greycard.classify(image, FOUR, space=CAMERA, rule=rule) for rule in ("paper", "object"))
    assert plain.best == "A" and fallback.probabilities == plain.probabilities
    assert "no known object was found, so all pixels voted" in fallback.notes


@pytest.mark.parametrize("rule", ["posterior", "all"])
def test_lights_that_look_alike_share_their_probability(rule):
    lights = {"window": "D65", "booth": builtin.light("D65"), "bulb": "A"}
    result = greycard.classify(lit_by("D65"), lights, space=CAMERA, regions=GREY, rule=rule)
    assert result.probabilities == pytest.approx({"window": 0.5, "booth": 0.5, "bulb": 0}, abs=0.01)
    assert result.alike == ("booth",) and not result.needs_review


def test_a_photo_that_fits_none_says_so_and_keeps_its_own_balance():
    result = greycard.classify(lit_by(12000), ["A", 2000], space=CAMERA, regions=GREY)
    assert not result.fits and result.needs_review and "none of the lights fits" in result.notes[-1]
    assert_allclose(greycard.classify(result.estimate, ["A", 2000]).light.white, result.estimate.white)


@pytest.mark.parametrize("rule", get_args(Rule))
def test_a_black_frame_chooses_nothing(rule):
    result = greycard.classify(np.zeros((40, 40, 3), np.uint8), ["A", "D65"], rule=rule)
    assert result.probabilities == {"A": 0.5, "D65": 0.5} and not result.fits


def test_a_class_has_the_published_chromaticity(astronaut):
    white = greycard.classify(astronaut, "a, F2").whites["a"]
    assert_allclose(xy_from_xyz(SRGB.xyz_from_rgb @ white), [0.44757, 0.40745], atol=2e-4)


def test_lights_come_from_names_temperatures_and_files(tmp_path):
    (tmp_path / "lamps.csv").write_text("nm;warm;cool\n400;0,2;1\n550;0,6;0,9\n700;1;0,7\n")
    (tmp_path / "desk, left.csv").write_text("400,1\n700,2\n")
    found = resolve_lights([f"A,3200K,{tmp_path / 'lamps.csv'}", 5000, str(tmp_path / "desk, left.csv"), "A"])
    assert found.names == ("A", "3200K", "warm", "cool", 5000, "desk, left")


@pytest.mark.parametrize(
    ("lights", "options", "message"),
    [
        ([], {}, "no lights"),
        (["A", "candle"], {}, "unknown light 'candle'"),
        (["lamp.csv"], {}, "lamp.csv"),
        ([None], {}, "a light is"),
        (["A"], {"rule": "best"}, "unknown rule"),
        (["A"], {"method": "grey-world"}, "needs a posterior"),
    ],
)
def test_bad_calls_are_explained(lights, options, message):
    with pytest.raises(greycard.GreycardError, match=message):
        greycard.classify(lit_by("A"), lights, **options)


def test_a_cube_corrects_as_greycard_does(tmp_path, astronaut):
    import colour

    correction = Correction(np.array([1.3, 1, 0.7]), SRGB)
    write_cube(tmp_path / "warm.cube", correction)
    image = astronaut[::8, ::8] * (0.8 / 255)
    looked_up = colour.read_LUT(str(tmp_path / "warm.cube")).apply(image)
    assert np.percentile(np.abs(looked_up - correction.apply(image)), 99) < 2 / 255
    with pytest.raises(greycard.FileError, match="already exists"):
        write_cube(tmp_path / "warm.cube", correction)


def test_the_commands_classify_balance_and_export(run, tmp_path):
    photo, card = tmp_path / "photo.png", ["--region", "grey=8,0,8,8"]
    linear = lit_by(4000) @ SRGB.rgb_from_reference.T
    cv2.imwrite(str(photo), np.rint(255 * SRGB.curve.encode(0.7 * linear.clip(0, 1))).astype(np.uint8)[..., ::-1])
    (tmp_path / "broken.jpg").write_text("no picture")
    lights = ["--lights", "A,4000", "--lights", "D65", *card]
    status, out, err = run("classify", tmp_path, *lights, "--json", "--cubes", tmp_path / "luts", "-j", 1)
    broken, found = map(json.loads, out.splitlines())
    assert status == 1 and "error" in broken and "broken.jpg" in err
    assert found["best"] == "4000" and found["fits"]
    assert sorted(path.name for path in (tmp_path / "luts").glob("*.cube")) == ["4000.cube", "A.cube", "D65.cube"]
    assert f"{photo}: 4000  (4000 100%" in run("classify", photo, *lights)[1]
    assert run("classify", photo, "--lights", "candle")[0] == 2
    assert run("balance", photo, *lights, "-o", tmp_path / "out")[0] == 0
    assert angle_deg(cv2.imread(str(tmp_path / "out" / "photo.png"))[4, 12], np.ones(3)) < 0.5


def test_colour_sciences_lights_and_surfaces_are_taken():
    import colour

    lights = {name: colour.SDS_ILLUMINANTS[name] for name in ("A", "FL2", "D65")}
    for form in (lights, list(lights.values())):
        assert greycard.classify(lit_by("A"), form, regions=SKIN).best == "A"
    skin = colour.SDS_COLOURCHECKERS["BabelColor Average"]["light skin"]
    theirs, ours = (
        greycard.estimate(lit_by("A"), regions={key: SKIN["skin"]})
        for key in (skin, greycard.Spectra.from_colour(skin))
    )
    assert_allclose(theirs.white, ours.white)


def test_a_cameras_sensitivities_give_each_lights_exact_colour(shared):
    camera = greycard.Camera.load(shared / "spectra" / "sensors" / "rta_Sony_ILCE-7M3.csv")
    curves = greycard.Spectra(camera.sensitivities[:, 0], camera.sensitivities[:, 1:].T).resample(WAVELENGTHS_NM).values
    whites = greycard.classify(lit_by("A"), ["A", "FL11"], space=camera, regions=SKIN).whites
    for name, white in whites.items():
        assert angle_deg(white, curves @ builtin.light(name).resample(WAVELENGTHS_NM).values) < 0.01
