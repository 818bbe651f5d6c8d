import csv
import pickle
import sys
from pathlib import Path

import colour
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from greycard import Camera, GreycardError, Spectra, estimate, recover
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.files.spectra import read_spectra
from greycard.inference.evidence.gaussian import gaussian_posterior
from greycard.notes import Topic
from greycard.spectral import builtin
from greycard.spectral.losses import LocalMass
from greycard.spectral.marginal import log_posterior
from greycard.spectral.models import GaussianPrior
from greycard.spectral.rendering import render
from greycard.spectral.rivals import relative_error
from greycard.studies.brainard_freeman.scenes import GRID_NM, light_prior, surface_prior
from greycard.workflows.spectrum.recover_photo import cells, recover_photo
from training.lights import grey_world_error, held, seen, split

EXAMPLES = Path(__file__).parents[3] / "examples"
CONES, PAPERS, CHART = builtin.sensor("smith-pokorny"), builtin.surfaces("munsell"), builtin.surfaces("colorchecker")
CURVES, WHITE = read_spectra(EXAMPLES / "camera.csv"), Spectra([380, 780], [1, 1])
EIGHT = render(builtin.light("D50"), PAPERS[5::60], CONES)


def as_the_paper(responses, third_sd=1.0, **options):
    return recover(
        responses,
        sensor=CONES,
        lights=light_prior(),
        surfaces=surface_prior(third_sd),
        absolute=True,
        **{"loss": "quadratic"} | options,
    )


def paper_scene(rng, patches, third_sd=1.0):
    """Return responses with 2% noise, and the log posterior of weights."""
    lights, surfaces = light_prior(), surface_prior(third_sd)
    noise_sd = 0.02 * render(Spectra(GRID_NM, lights.frame[0]), Spectra(GRID_NM, surfaces.frame[0]), CONES)
    responses = rng.normal(render(lights.sample(1, rng)[0], surfaces.sample(patches, rng), CONES), noise_sd)
    options = {"sensor": CONES, "lights": lights, "surfaces": surfaces, "noise_sd": noise_sd}
    return responses, lambda weights: log_posterior(weights, responses, **options)


@pytest.mark.parametrize(("patches", "third_sd"), [(8, 1.0), (8, 0.1), (20_000, 1.0)])
def test_the_mean_agrees_with_a_lattice_within_its_reported_error(rng, patches, third_sd):
    responses, log_density = paper_scene(rng, patches, third_sd)
    model, centre, root = light_prior().model, light_prior().mean, np.linalg.cholesky(light_prior().covariance)
    lattice = np.stack(np.meshgrid(*[np.linspace(-7, 7, 45)] * 3), axis=-1).reshape(-1, 3)
    for _ in range(7):  # The lattice closes in on the mass.
        nodes = centre + lattice @ root.T
        weights = np.exp((logs := log_density(nodes)) - logs.max())
        centre = np.average(nodes, axis=0, weights=weights)
        root = np.linalg.cholesky(np.cov(nodes.T, aweights=weights, ddof=0) + 0.02 * root @ root.T)
    found = [as_the_paper(responses, third_sd, rng=seed) for seed in range(16)]
    errors = np.array([relative_error(each.illuminant, model.spectra(centre), scaled=False) for each in found])
    assert 0.5 < np.sqrt(np.mean(errors**2)) / np.mean([each.sampling_error for each in found]) < 1.7
    assert errors.max() < (0.03 if patches == 8 else 5e-4)


def test_the_asymmetric_loss_finds_the_peak_of_eq_23_and_the_delta_loss_another(rng):
    responses, log_density = paper_scene(rng, 8)
    marginal, joint = (
        light_prior().model.weights(as_the_paper(responses, loss=loss).illuminant) for loss in ("asymmetric", "delta")
    )
    assert log_density(marginal) > log_density(marginal + rng.normal(0, 1e-4, (200, 3))).max()
    assert joint[0] > 1.02 * marginal[0]  # Without the determinant, nothing holds a bright light back.


@pytest.mark.parametrize("loss", ["quadratic", "delta", "asymmetric", "local-mass", LocalMass(0.3, np.arange(61) / 30)])
def test_each_loss_prefers_its_own_estimate(loss):
    options = {"sensor": CONES, "lights": "daylight"}
    found = recover(EIGHT, loss=loss, **options)
    others = Spectra(found.wavelengths_nm, found.samples.values[:200])
    assert found.risk() <= found.risk(others).min() + 1e-6
    assert relative_error(found.illuminant, builtin.light("D50")) < 0.15


@pytest.mark.parametrize("unit", [1e-9, 65535])
def test_units_do_not_matter(unit):
    plain, scaled = (recover(EIGHT * factor, sensor="Smith-Pokorny") for factor in (1, unit))
    assert_allclose(scaled.illuminant.values, plain.illuminant.values, rtol=1e-5)
    assert_allclose(scaled.surfaces_high.values, plain.surfaces_high.values, rtol=1e-5)
    assert_allclose(scaled.intensity, plain.intensity * unit, rtol=1e-5)


def test_the_result_explains_the_responses_and_can_be_pickled():
    found = pickle.loads(pickle.dumps(recover(EIGHT, sensor=CONES, lights="daylight")))
    assert_allclose(found.intensity * render(found.illuminant, found.surfaces, CONES), EIGHT, atol=0.1 * EIGHT.mean())


def test_bands_and_families_are_calibrated_on_scenes_from_the_prior(rng):
    surfaces, prior = GaussianPrior.fit(PAPERS, 8), recover(EIGHT, sensor=CONES).samples.target.prior
    lights, held, claims = prior.sample(150, rng), [], []
    for index, family in enumerate(lights.names):
        light, scene = lights[index], surfaces.sample(8, rng, highest=1)
        responses = render(light, scene, CONES)
        found = recover(
            rng.normal(responses, 0.02 * responses.mean(axis=0)), sensor=CONES, surfaces=surfaces, samples=512
        )
        held.append(
            [
                np.mean((found.illuminant_low.values <= light.values) & (light.values <= found.illuminant_high.values)),
                np.mean((found.surfaces_low.values <= scene.values) & (scene.values <= found.surfaces_high.values)),
            ]
        )
        likeliest, probability = next(iter(found.families.items()))
        claims.append([probability, likeliest == family])
    assert_allclose(np.mean(held, axis=0), 0.9, atol=0.05)
    assert np.ptp(np.mean(claims, axis=0)) < 0.1


@pytest.mark.parametrize(
    ("lamp", "family"),
    [("A", "incandescent"), ("FL2", "fluorescent"), ("FL11", "fluorescent"), ("LED-B3", "led"), ("D65", "daylight")],
)
def test_a_known_chart_tells_the_lamp(lamp, family):
    found = recover(render(builtin.light(lamp), CHART, CURVES), sensor=CURVES, chart="colorchecker", noise=0.005)
    assert found.families[family] > 0.8 and found.families[family] + found.families["mixed"] > 0.95
    assert relative_error(found.illuminant, builtin.light(lamp)) < 0.12
    assert len(found.notes) == 1 + (found.families[family] < 0.9)


def test_flare_on_a_chart_does_not_change_the_lamp():
    responses = render(builtin.light("A"), CHART, CURVES)
    found = recover(responses + 0.05 * responses.mean(axis=0), sensor=CURVES, chart=CHART, noise=0.01)
    assert found.families["incandescent"] > 0.9


def test_more_channels_resolve_the_lamp(rng):
    sensor = Spectra(GRID_NM, np.exp(-0.5 * ((GRID_NM - np.linspace(420, 680, 9)[:, None]) / 15) ** 2))
    found = recover(render(builtin.light("LED-B2"), PAPERS[::20], sensor), sensor=sensor)
    assert relative_error(found.illuminant, builtin.light("LED-B2")) < 0.1


def test_own_lamps_in_any_form_become_families():
    lamps = {"booth": colour.SDS_ILLUMINANTS["D50"], "desk": builtin.black_body([2600, 2900]), "flash": 12000}
    found = recover(
        EIGHT, sensor=CONES.to_colour(), lights=lamps, surfaces=Spectra(PAPERS.wavelengths_nm, PAPERS.values * 100)
    )
    assert found.families["booth"] > 0.95
    assert_allclose(found.surfaces.values, PAPERS[5::60].values, atol=0.25)


def test_a_bad_fit_is_flagged():
    responses = render(builtin.light("A"), CHART, CURVES)
    assert "one colour" in recover(responses[-6:], sensor=CURVES).notes[-1]
    assert "do not trust" in recover(responses[::-1], sensor=CURVES, chart=CHART).notes[-1]
    assert (
        "unlike any in the prior"
        in recover(responses, sensor=CURVES, chart=CHART, lights="daylight", noise=0.005).notes[1]
    )


@given(responses=arrays(np.float64, st.tuples(st.integers(1, 12), st.just(3)), elements=st.floats(-1, 1e4)))
def test_any_responses_give_a_possible_light_or_a_message(responses):
    try:
        found = recover(responses, sensor=CONES, samples=256)
    except GreycardError as error:
        assert "no light" in str(error)
    else:
        assert found.illuminant.values.min() >= 0
        assert_allclose([found.illuminant.values.mean(), sum(found.families.values())], 1)
        assert (found.surfaces_low.values <= found.surfaces_high.values).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"responses": EIGHT[:, :2]}, "2 channels, but the sensor has 3"),
        ({"responses": EIGHT * [1, np.nan, 1]}, "NaN or infinity, first at patch 1, channel 2"),
        ({"responses": np.zeros((4, 3))}, "no light"),
        ({"responses": np.zeros((0, 3))}, "must have shape"),
        ({"sensor": Spectra(CONES.wavelengths_nm + 500, CONES.values)}, "do not overlap"),
        ({"lights": Spectra([800, 900], [1, 1])}, "do not overlap"),
        ({"surfaces": PAPERS[[3, 3, 3]]}, "singular"),
        ({"surface_dimension": 2, "noise": 0}, "singular"),
        ({"sensor": "nikon"}, "unknown sensor"),
        ({"sensor": Camera()}, "no spectral sensitivities"),
        ({"lights": "neon"}, "unknown lights"),
        ({"chart": "colorchecker"}, "24 patches, but the responses have 8"),
        ({"weights": {"neon": 2}}, "for one of daylight"),
        ({"weights": {"led": -1}}, "0 or more"),
        ({"gain_sd": 5}, "from 0 to 1"),
        ({"nosie": 5}, "did you mean noise"),
        ({"chart": colour.CCS_COLOURCHECKERS["BabelColor Average"]}, "unknown surfaces"),
        ({"noise": -1}, "noise must be"),
        ({"credible": 90}, "between 0 and 1"),
        ({"absolute": True}, "absolute units"),
    ],
)
def test_bad_input_names_the_cause(changes, cause):
    with pytest.raises(GreycardError, match=cause):
        recover(**{"responses": EIGHT, "sensor": CONES} | changes)


def coverage(lamp, responses, **options):
    return held(recover(responses, **{"sensor": CURVES, "chart": CHART} | options), lamp)


def test_the_default_beats_grey_world_on_daylights_and_on_lamps(rng):
    options, lamps = split(0)
    for lights in (builtin.daylight(rng.uniform(4500, 10000, 30)), lamps[::15]):
        errors = []
        for index in range(len(lights.curves)):
            responses = seen(lights[index], PAPERS[rng.integers(462, size=8)], CONES, rng)
            ours = relative_error(recover(responses, sensor=CONES, samples=512, **options).illuminant, lights[index])
            errors.append([ours, grey_world_error(responses, lights[index], PAPERS, CONES)])
        assert np.divide(*np.mean(errors, axis=0)) < 0.95  # The benchmark has scenes enough to show 0.9.


@pytest.mark.parametrize(("lamp", "share"), [("A", 0.65), ("FL11", 0.5), ("LED-B2", 0.5)])
def test_a_lamp_with_daylight_is_mixed_and_inside_the_band(lamp, share):
    pair = Spectra.from_colour([builtin.light(lamp), builtin.light(10000)])
    light = Spectra(pair.wavelengths_nm, [share, 1 - share] @ (pair.values / pair.values.mean(axis=1, keepdims=True)))
    found = recover(render(light, CHART, CURVES), sensor=CURVES, chart=CHART)
    assert found.families["fluorescent"] < 0.5 and found.families["mixed"] > 0.15
    assert held(found, light) > 0.85


@pytest.mark.parametrize("surfaces", [CHART, PAPERS], ids=["chart", "unknown"])
def test_wrong_gains_stay_inside_the_band_only_if_they_are_doubted(surfaces):
    lamp = builtin.light("D55")
    responses, known = render(lamp, surfaces, CURVES) * [1.05, 1, 0.95], CHART if surfaces is CHART else None
    options = {"chart": known, "lights": "daylight", "noise": 0.005 if known else 0.02}
    assert coverage(lamp, responses, **options) > 0.85 > 0.6 > coverage(lamp, responses, gain_sd=0, **options)


def test_light_that_falls_off_across_a_chart_gives_the_same_lamp():
    responses = render(builtin.light("LED-B3"), CHART, CURVES)
    shaded = responses * (1 - builtin.COLORCHECKER_PLACES @ [0.04, 0.03])[:, None]
    even, uneven = (recover(each, sensor=CURVES, chart=CHART) for each in (responses, shaded))
    assert relative_error(uneven.illuminant, even.illuminant) < 0.05
    assert uneven.families == pytest.approx(even.families, abs=0.1)


def test_curves_of_equal_peaks_take_their_scale_from_the_matrix_or_from_a_chart():
    flat = Spectra(CURVES.wavelengths_nm, CURVES.values / CURVES.values.max(axis=1, keepdims=True), CURVES.names)
    lamp, camera = builtin.light("D50"), Camera(Camera.load(EXAMPLES / "camera.csv").camera_from_xyz)
    responses = render(lamp, PAPERS[::10], CURVES)
    right = recover(responses, sensor=CURVES, lights="daylight")
    for order in ([0, 1, 2], [2, 0, 1]):
        scaled = recover(responses[:, order], sensor=flat[order], camera=camera, lights="daylight")
        assert relative_error(scaled.illuminant, right.illuminant) < 0.02
    assert recover(responses, sensor=flat).notes[-1].topic is Topic.READING
    assert coverage(lamp, render(lamp, CHART, CURVES), sensor=flat) > 0.85


def test_weights_multiply_the_odds_of_a_family():
    plain, weighted = (
        recover(EIGHT, sensor=CONES, lights=["daylight", "led"], weights=weights, samples=8192).families
        for weights in (None, {"LED": 4})
    )
    assert_allclose(weighted["led"] / weighted["daylight"], 4 * plain["led"] / plain["daylight"], rtol=0.15)
    assert list(recover(EIGHT, sensor=CONES, lights="mixed").families) == ["mixed"]


def test_the_metrics_hold_what_colour_science_says_of_the_true_lamp():
    lamp = colour.SDS_ILLUMINANTS["FL2"]
    patches = colour.SDS_COLOURCHECKERS["BabelColor Average"]
    found = recover(render(lamp, patches, CURVES), sensor=CURVES, chart=patches, noise=0.01)
    tm30 = colour.colour_fidelity_index(lamp, additional_data=True, method="ANSI/IES TM-30-18")
    truths = {"cct_kelvin": (tm30.CCT, 1200), "duv": (tm30.D_uv, 0.025), "rf": (tm30.R_f, 15), "rg": (tm30.R_g, 15)}
    for name, (truth, widest) in (truths | {"cri": (colour.colour_rendering_index(lamp), 20)}).items():
        interval = getattr(found, name)
        assert interval.high - widest < interval.low < truth < interval.high, name


def test_without_colour_science_the_report_keeps_cct_and_names_the_extra(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "colour", None)
    arguments = ["--sensor", EXAMPLES / "camera.csv", "--chart", "colorchecker", "--weight", "led=2"]
    status, printed, _ = run("spectrum", EXAMPLES / "chart.csv", *arguments, "-o", tmp_path)
    assert status == 0 and "[colour]" in printed
    _, cct, _ = csv.reader((tmp_path / "metrics.csv").read_text().splitlines())
    assert float(cct[2]) < 4103 < float(cct[3])  # LED-B3's, in CIE 15.


def chart_photo(lamp):
    responses = render(builtin.light(lamp), CHART, CURVES)
    return (0.8 * responses / responses.max()).reshape(4, 6, 3).repeat(20, axis=0).repeat(20, axis=1)


def test_a_photos_spectrum_has_the_colour_of_its_estimate():
    image, camera = chart_photo("LED-B2"), Camera.load(EXAMPLES / "camera.csv")
    known = {"space": camera, "faces": False, "regions": {"grey": (42, 62, 16, 16)}}
    found = recover_photo(image, patches={"red": (42, 42, 16, 16)}, **known)
    assert angle_deg(render(found.illuminant, WHITE, CURVES), estimate(image, **known).white) < 1
    assert found.families["daylight"] < 0.05
    assert found.surfaces.names == ("red",)
    assert relative_error(found.surfaces["red"], CHART["red"]) < 0.35


def test_a_chart_in_a_photo_gives_the_lamp():
    patches = {str(number): box for number, box in enumerate(cells((0, 0, 120, 80), 6, 4))}
    found = recover_photo(chart_photo("FL11"), space="camera", sensor=CURVES, chart="colorchecker", patches=patches)
    assert relative_error(found.illuminant, builtin.light("FL11")) < 0.15
    with pytest.raises(GreycardError, match="no longer describe"):
        recover_photo(chart_photo("A"), sensor=CURVES)


@pytest.mark.parametrize("lamp", ["A", "D50", "D75"])
def test_the_papers_estimator_finds_the_light_on_munsell_papers(lamp):
    camera, light = Camera.load(EXAMPLES / "camera.csv"), builtin.light(lamp)
    linear = render(light, PAPERS, CURVES).reshape(21, 22, 3)
    dim, bright = (gaussian_posterior(linear * gain, camera).mean_uv for gain in (1e-6, 1))
    assert_allclose(dim, bright, atol=1e-5)
    assert angle_deg(white_from_uv(dim, camera), render(light, WHITE, CURVES)) < 3
    assert_allclose(gaussian_posterior(np.zeros((64, 64, 3)), SRGB).mean_uv, 0, atol=1e-3)


def test_the_command_writes_what_recover_finds(run, tmp_path):
    table = tmp_path / "light.csv"
    table.write_text((EXAMPLES / "chart.csv").read_text().replace("dark skin", "=cmd $x_$").replace(",", ";"))
    arguments = ["spectrum", table, "--sensor", EXAMPLES / "camera.csv", "--lights", "LED,daylight"]
    status, printed, _ = run(*arguments, "-o", tmp_path / "out")
    assert status == 0 and "three channels do not determine a spectrum" in printed

    responses = np.loadtxt(EXAMPLES / "chart.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
    expected = recover(responses, sensor=CURVES, lights=["led", "daylight"])
    light = read_spectra(tmp_path / "out" / "light.csv")
    assert_allclose(light["power"].values, expected.illuminant.values, rtol=1e-5)
    assert_allclose(light["high"].values, expected.illuminant_high.values, rtol=1e-5)
    assert read_spectra(tmp_path / "out" / "surfaces.csv").names[0] == "'=cmd $x_$"
    families = list(csv.reader((tmp_path / "out" / "families.csv").read_text().splitlines()))[1:]
    assert {name: float(share) for name, share in families} == pytest.approx(expected.families, abs=1e-5)
    assert (tmp_path / "out" / "light.png").read_bytes()[1:4] == b"PNG"

    assert "--overwrite" in run(*arguments, "-o", tmp_path / "out")[2]
    assert "is an input" in run(*arguments, "-o", tmp_path, "--overwrite")[2]
    assert run("spectrum", table, "-o", tmp_path / "other")[0] == 2


def test_the_command_takes_a_photo(run, tmp_path):
    status, printed, _ = run(
        "spectrum", EXAMPLES / "warm.jpg", "--patch", "top=0,0,40,40", "--grid", "2x1", "-o", tmp_path / "a.csv"
    )
    assert status == 0 and "white balanced before" in printed
    assert read_spectra(tmp_path / "a-surfaces.csv").names[::3] == ("top 1", "top 2")
    assert read_spectra(tmp_path / "a.csv").names == ("power", "low", "high")
