"""Grey cards, marked objects and users' own priors."""

import json
import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import greycard
from greycard.cli.regions import parse_regions
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import rgb_from_uv, uv_from_rgb, uv_from_white
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ, SRGB
from greycard.files.priors import read_prior, write_prior
from greycard.inference.evidence.appearance import appearance
from greycard.inference.evidence.objects import ObjectEvidence, SkyEvidence, student_density
from greycard.spectral import builtin
from greycard.spectral.objects import WAVELENGTHS_NM, ObjectPrior, builtin_prior
from greycard.spectral.spectra import Spectra

CAMERA = greycard.Camera(REFERENCE_FROM_XYZ)
BOX = (10, 20, 12, 8)


def scene_with(colour, scale=1):
    """Random surfaces under white light, with one patch of `colour` at BOX."""
    image = np.random.default_rng(0).uniform(0.1, 0.5, (16, 16, 3)).repeat(4, axis=0).repeat(4, axis=1)
    image[20:28, 10:22] = 0.6 * np.asarray(colour) / np.max(colour)
    return image.repeat(scale, axis=0).repeat(scale, axis=1)


def box_mask(scale=1):
    mask = np.zeros((64 * scale, 64 * scale), bool)
    mask[20 * scale : 28 * scale, 10 * scale : 22 * scale] = True
    return mask


def on_bands(spectra):
    return spectra.resample(WAVELENGTHS_NM).values


@given(st.floats(-2.2, 2.2), st.floats(-2.2, 2.2), st.sampled_from([BOX, box_mask()]))
def test_a_grey_card_gives_its_own_colour_on_or_off_the_grid(u, v, where):
    light = rgb_from_uv([u, v])
    result = greycard.estimate(scene_with(light), space=CAMERA, regions={"grey": where})
    assert angle_deg(result.white, light) < 0.05
    assert result.radius_deg < 1 and not result.needs_review


@pytest.mark.parametrize("card", [(130, 128, 127), (200, 150, 90), (90, 170, 120)])
def test_a_grey_card_comes_out_grey_in_a_well_balanced_photo(astronaut, card):
    image = astronaut.copy()
    image[400:440, 20:60] = card
    balanced = greycard.balance(image, regions={"Gray": (20, 400, 40, 40)})
    assert np.ptp(balanced[420, 40].astype(int)) <= 1


def test_a_card_survives_noise_glare_and_a_loose_box(rng):
    light = np.array([1.4, 1, 0.6])
    image = scene_with(light, 8) * rng.normal(1, 0.05, (512, 512, 3))
    image[170:180, 90:110] = 0.9
    result = greycard.estimate(image, space=CAMERA, regions={"grey": (74, 154, 108, 76)})
    assert angle_deg(result.white, light) < 0.3


@pytest.mark.parametrize(
    ("where", "mask", "cause"),
    [(BOX, None, "clipped or black"), (np.zeros((64, 64), bool), None, "empty"), (BOX, ~box_mask(), "masked out")],
)
def test_an_unusable_region_is_left_out_with_a_note(where, mask, cause):
    image = scene_with([1, 1, 1])
    image[box_mask()] = (1, 0.8, 0.5)
    result = greycard.estimate(image, space=CAMERA, regions={"grey": where}, mask=mask)
    assert f"the grey region is {cause}, so it was not used" in result.notes
    assert_allclose(result.white, greycard.estimate(image, space=CAMERA, mask=mask).white)


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        ({"grey": (70, 0, 5, 5)}, "holds no pixel of the 64x64"),
        ({"grey": (5, 5, -2, 5)}, "holds no pixel"),
        ({"grey": (5, 5, np.nan, 5)}, "holds no pixel"),
        ({"grey": (5, 5, 5)}, "or a box"),
        ({"grey": None}, "or a box"),
        ({"skin": np.ones((32, 64), bool)}, r"shape \(32, 64\)"),
        ({"snow": BOX}, "unknown region 'snow'"),
        ({"missing.csv": BOX}, "missing.csv"),
        ([BOX], "must be a dict"),
    ],
)
def test_bad_regions_are_explained(regions, message):
    with pytest.raises(greycard.GreycardError, match=message):
        greycard.estimate(scene_with([1, 1, 1]), regions=regions)


@pytest.mark.parametrize("text", ["grey", "=1,2,3,4", "grey=1,2,3", "grey=1,2,3,4,5", "snow=1,2,3,4"])
def test_bad_region_options_are_explained(text):
    with pytest.raises(greycard.GreycardError):
        parse_regions([text])


def test_boxes_and_mask_images_refer_to_the_full_size_of_a_file(tmp_path, run):
    stored = np.rint(255 * SRGB.curve.encode(scene_with([1.3, 1, 0.7]))).astype(np.uint8).repeat(72, 0).repeat(72, 1)
    cv2.imwrite(str(tmp_path / "photo.jpg"), stored[..., ::-1])
    cv2.imwrite(str(tmp_path / "labels.png"), box_mask(72).astype(np.uint8))
    assert len(pickle.dumps(parse_regions([f"grey={tmp_path / 'labels.png'}"]))) < 100_000
    for where in ("720, 1440, 864, 576", tmp_path / "labels.png"):
        status, out, _ = run("estimate", tmp_path / "photo.jpg", "--region", f"Grey={where}", "--json")
        assert status == 0
        assert angle_deg(json.loads(out)["white"], [1.3, 1, 0.7]) < 0.5


def test_a_mask_may_be_painted_on_a_transparent_layer(tmp_path):
    layer = np.zeros((64, 64, 4), np.uint8)
    layer[box_mask(), 3] = 255
    cv2.imwrite(str(tmp_path / "layer.png"), layer)
    result = greycard.estimate(scene_with([2, 1, 1]), space=CAMERA, regions={"grey": tmp_path / "layer.png"})
    assert angle_deg(result.white, [2, 1, 1]) < 0.05


def test_student_density_matches_scipy(rng):
    points, centre, scale = rng.normal(0, 0.3, (20, 2)), np.array([0.3, -0.2]), np.array([[4, -1], [-1, 2]]) / 1e3
    expected = stats.multivariate_t(centre, scale, df=8).pdf(points)
    assert_allclose(student_density(points, centre[None], scale[None])[:, 0], expected, rtol=1e-9)


def test_the_skin_prior_predicts_held_out_skin_of_every_tone(shared):
    from training.objects import TONES, read_curves, read_skin

    skin, tones = read_skin(shared / "spectra", held_out=True)
    curves = read_curves(shared / "spectra" / "sensors" / "rta_Nikon_D810.csv").values
    table = np.column_stack([WAVELENGTHS_NM, curves.T])
    camera = greycard.Camera(np.diag(curves @ on_bands(builtin.light("D65"))) @ REFERENCE_FROM_XYZ, sensitivities=table)
    offsets = {}
    for name in ("D65", "FL2"):
        light = on_bands(builtin.light(name))
        measured = uv_from_rgb(skin.curves * light @ curves.T) - uv_from_rgb(curves @ light)
        offsets[name] = appearance(builtin_prior("skin"), camera, light).offsets
        assert_allclose(offsets[name], [measured[tones == tone].mean(axis=0) for tone in TONES], atol=0.025)
    assert (offsets["D65"][:, 0] - offsets["FL2"][:, 0] > 0.02).all()


def test_rendered_skin_has_a_wider_prior():
    raw, rendered = (appearance(builtin_prior("skin"), space).covariances for space in (CAMERA, SRGB))
    assert (np.linalg.det(rendered) > 1.2 * np.linalg.det(raw)).all()


def test_one_person_counts_once_and_copies_count_less():
    skin = rgb_from_uv([0.3, -0.2])
    small, large = (
        greycard.estimate(scene_with(skin, k), space=CAMERA, regions={"skin": box_mask(k)}).radius_deg for k in (1, 10)
    )
    assert large == pytest.approx(small, rel=0.02)
    lights = np.array([[0, 0], [0.1, 0.1]])
    one, many = (np.ptp(ObjectEvidence("skin", np.tile([0.3, -0.2], (n, 1)), CAMERA)(lights)) for n in (1, 30))
    assert one < many < 2.5 * one


def test_marked_skin_is_not_also_scene_evidence():
    first, second = (
        greycard.estimate(scene_with(colour), space=CAMERA, regions={"skin": BOX}).posterior.evidence[0]
        for colour in ([1.4, 1, 0.8], [1.2, 1, 0.9])
    )
    assert_allclose(first.log_values, second.log_values)


def test_the_sky_points_to_daylight_whatever_blue_it_is():
    lights = uv_from_white(np.array([[1.05, 1, 0.95], [1.8, 1, 0.55]]), CAMERA)
    for sky in ([-0.15, 0.15], [-0.4, 0.4]):
        daylight, tungsten = SkyEvidence.seen(np.array(sky), CAMERA)(lights)
        assert daylight > tungsten + 3


@pytest.mark.parametrize("kind", ["foliage", "fields", "city"])
def test_each_kind_points_to_the_light_that_lit_it(kind):
    sensor = REFERENCE_FROM_XYZ @ on_bands(builtin.sensor("cie-1931"))
    lights = np.array([on_bands(builtin.light(name)) for name in ("D65", "2500")])
    surface = on_bands(builtin.surfaces("colorchecker")["neutral 5 (.70 D)" if kind == "city" else "foliage"])
    for index, light in enumerate(lights):
        evidence = ObjectEvidence(kind, uv_from_rgb(sensor @ (surface * light))[None], CAMERA)
        assert np.argmax(evidence(uv_from_rgb(lights @ sensor.T))) == index


def test_a_users_own_object_finds_the_light_and_can_be_stored(tmp_path, rng):
    chart = builtin.surfaces("colorchecker")
    percent = 100 * chart["bluish green"].values * rng.normal(1, 0.02, (5, len(chart.wavelengths_nm)))
    np.savetxt(tmp_path / "belt.csv", np.column_stack([chart.wavelengths_nm, percent.T]), delimiter=";")
    sensor = REFERENCE_FROM_XYZ @ on_bands(builtin.sensor("cie-1931"))
    light = on_bands(builtin.light(4200))
    image = np.ones((64, 64, 3)) * (sensor @ (on_bands(chart["bluish green"]) * light)) / (sensor @ light).max()
    write_prior(tmp_path / "belt.json", read_prior(tmp_path / "belt.csv"))
    keys = tmp_path / "belt.csv", str(tmp_path / "belt.json"), Spectra(chart.wavelengths_nm, percent / 100)
    whites = [greycard.estimate(image, space=CAMERA, regions={key: True}).white for key in keys]
    assert angle_deg(whites[0], sensor @ light) < 3
    assert_allclose(whites[1:], [whites[0]] * 2, rtol=1e-6)


def test_a_prior_of_version_1_opens_and_others_are_refused(tmp_path):
    fields = {"format": "greycard-object", "version": 1, "name": "card", "shares": [1]}
    fields |= {"means": [[-1] * 81], "axes": [[[0] * 81]]}
    path = tmp_path / "card.json"
    path.write_text(json.dumps(fields))
    assert_allclose(read_prior(path).samples, np.exp(-1))
    for change, message in (
        ({"version": 2}, "newer greycard"),
        ({"means": [[0]]}, "81 bands"),
        ({"shares": [2]}, "sum"),
    ):
        path.write_text(json.dumps(fields | change))
        with pytest.raises(greycard.FileError, match=message):
            read_prior(path)


@pytest.mark.parametrize("spectra", [Spectra([500, 600], [1, 1]), Spectra([400, 700], [0, 0])])
def test_spectra_without_a_colour_make_no_prior(spectra):
    with pytest.raises(greycard.GreycardError):
        ObjectPrior.fit(spectra)
