"""Spectra, the built-in tables and the readers of spectral files."""

import json

import colour
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from greycard import Camera, FileError, GreycardError, Spectra
from greycard.colorimetry.angles import angle_deg
from greycard.files.spectra import read_spectra
from greycard.spectral import builtin
from greycard.spectral.models import GaussianPrior, LinearModel
from greycard.spectral.rendering import render, rendering_matrix, sensor_matrix

FINE_NM = np.arange(380.0, 781.0)


@given(line_nm=st.integers(440, 660), step_nm=st.floats(0.3, 25), start_nm=st.floats(380, 400))
def test_resampling_keeps_the_energy_of_a_narrow_line(line_nm, step_nm, start_nm):
    coarse = Spectra(FINE_NM, line_nm == FINE_NM).resample(np.arange(start_nm, 760, step_nm))
    assert_allclose(np.trapezoid(coarse.values, coarse.wavelengths_nm), 1)
    assert coarse.values.min() >= 0


def test_a_finer_grid_passes_through_the_samples_and_holds_the_ends():
    spectra = Spectra([420, 400, 410], [1, 2, 4]).resample([390, 400, 405, 410, 420, 430])
    assert_allclose(spectra.values, [2, 2, 3, 4, 1, 1])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Spectra([400, 500], [1, np.nan]), "NaN or infinity at 500 nm"),
        (lambda: Spectra([400, 500], [1, 2, 3]), "must end in"),
        (lambda: Spectra([400, 400, 500], [1, 2, 3]), "400 nm appears twice"),
        (lambda: Spectra([400, 500], [1, 2]).resample([800, 900]), "do not overlap"),
        (lambda: builtin.light("D99"), "unknown light"),
        (lambda: builtin.light(-3000), "from 1000 to 25000"),
        (lambda: GaussianPrior.fit(builtin.surfaces("munsell")[:3], 3), "singular"),
        (lambda: LinearModel.fit(builtin.daylight([4000, 5000, 6000, 7000]), 4), "1 to 3 basis functions"),
    ],
)
def test_bad_spectra_name_the_cause(make, cause):
    with pytest.raises(GreycardError, match=cause):
        make()


def test_colour_science_distributions_go_both_ways():
    for original in (colour.SDS_ILLUMINANTS["FL2"], colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"]):
        back = Spectra.from_colour(original).to_colour()
        assert isinstance(original, type(back))
        assert_array_equal(back.values, original.values)
        assert_array_equal(back.wavelengths, original.wavelengths)


@pytest.mark.parametrize(
    ("name", "xy"),
    [
        ("a", (0.4476, 0.4074)),
        ("2856 K", (0.4476, 0.4074)),
        ("d65", (0.3127, 0.3290)),
        (6504, (0.3127, 0.3290)),
        ("F2", (0.3721, 0.3751)),
        ("led_b3", (0.3756, 0.3723)),
    ],
)
def test_lights_have_their_published_chromaticity(name, xy):
    xyz = render(builtin.light(name), Spectra([380, 780], [1, 1]), builtin.sensor("CIE 1931"))
    assert_allclose(xyz[:2] / xyz.sum(), xy, atol=3e-4)


def test_rendering_is_bilinear(rng):
    sensors, lights, surfaces = rng.random((5, 20)), rng.random((4, 20)), rng.random((6, 20))
    of_light, of_surface = rng.random(4), rng.random(6)
    expected = sensors @ ((of_light @ lights) * (of_surface @ surfaces))
    assert_allclose(rendering_matrix(sensors, of_light @ lights, surfaces) @ of_surface, expected)
    assert_allclose(rendering_matrix(sensors, of_surface @ surfaces, lights) @ of_light, expected)


def test_responses_do_not_depend_on_the_grid():
    light, cones = builtin.light("FL11"), builtin.sensor("smith-pokorny")
    grids = (FINE_NM, np.arange(400, 701, 10), np.geomspace(390, 760, 70))
    fine, *others = (sensor_matrix(cones, grid) @ light.resample(grid).values for grid in grids)
    assert_allclose(others, [fine, fine], rtol=0.02)


def test_three_components_hold_most_of_the_munsell_papers(rng):
    papers = builtin.surfaces("munsell")
    prior = GaussianPrior.fit(papers, 3)
    left_out = papers.values - prior.model.spectra(prior.model.weights(papers)).values
    assert len(papers.values) == 462
    assert_allclose((left_out**2).sum(), (np.linalg.svd(papers.values, compute_uv=False)[3:] ** 2).sum())
    drawn = prior.sample(100, rng, highest=1).values
    assert len(drawn) == 100 and drawn.min() >= 0 and drawn.max() <= 1


@pytest.mark.parametrize(
    "content",
    [
        "Wavelength (nm),a,b\n400,0.5,1\n410,1.5,2\n420,2.5,3\n",
        "Lamps\n\nnm;2700;3000\n420;2,5;3\n410;1,5;2\n400;0,5;1\n",
        "400 0.5 1\n410  1.5 2\n420 2.5 3\n",
        ",nm,a,b\n0,400,0.5,1\n1,410,1.5,2\n2,420,2.5,3\n",
        "a,b,wavelength\n0.5,1,400\n1.5,2,410\n2.5,3,420\n",
        "400nm,0.5,1\n410nm,1.5,2\n420nm,2.5,3\n",
        "name,400,410,420\na,0.5,1.5,2.5\nb,1,2,3\n",
        "<b>name</b>,4.00E+02,410,420\na,0.5,1.5,2.5\nb,1,2,3\n",
        "400,410,420\n0.5,1.5,2.5\n1,2,3\n",
        "id,nm400,nm410,nm420\n7,0.5,1.5,2.5\n8,1,2,3\n",
        'SPECT\nSPECTRAL_NORM "2"\nBEGIN_DATA_FORMAT\nID SPEC_400 SPEC_410 SPEC_420\nEND_DATA_FORMAT\n'
        'BEGIN_DATA\n"a 1" 1 3 5\nb 2 4 6\nEND_DATA\n',
        json.dumps(
            {
                "spectral_data": {
                    "index": {"main": ["a", "b"]},
                    "data": {"main": {"400": [0.5, 1], "410": [1.5, 2], "420": [2.5, 3]}},
                }
            }
        ),
    ],
)
def test_layouts_of_spectra_read_alike(tmp_path, content):
    (tmp_path / "spectra").write_text(content)
    spectra = read_spectra(tmp_path / "spectra")
    assert_array_equal(spectra.wavelengths_nm, [400, 410, 420])
    assert_array_equal(spectra.values, [[0.5, 1.5, 2.5], [1, 2, 3]])


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("sekonic_3262K.csv", colour.SpectralDistribution_Sekonic),
        ("uprtek_cv600.xls", colour.SpectralDistribution_UPRTek),
        ("fluorescent.spdx", colour.SpectralDistribution_IESTM2714),
    ],
)
def test_meter_files_agree_with_colour_science(shared, name, reader):
    path = shared / "files" / "spectra" / name
    expected, spectra = reader(str(path)).read(), read_spectra(path)
    assert_array_equal(spectra.wavelengths_nm, expected.wavelengths)
    assert_allclose(spectra.values[0], expected.values)


@pytest.mark.parametrize("header", ["name,,410,420", "name,400,41o,420", "name,400,410,#REF!"])
def test_a_band_whose_wavelength_is_lost_is_not_dropped(tmp_path, header):
    (tmp_path / "spectra").write_text(f"{header},430\na,1,2,3,4\nb,5,6,7,8\nc,1,3,5,7\n")
    with pytest.raises(FileError, match="wavelength"):
        read_spectra(tmp_path / "spectra")


def test_argyll_field_names_win_over_stale_keywords(shared):
    spectra = read_spectra(shared / "files" / "spectra" / "argyll_gti_viewer.sp")
    assert_array_equal(spectra.wavelengths_nm, np.arange(340, 731, 10))
    assert spectra.values[0, 0] == 5 / 50


PIECES = ["400", "410", "420", "0.5", "1,5", "nm", "380nm", "a", "#", '"', "{", "}", "<a>", "</a>", "SPEC_400", "Total"]
PIECES += [",", ",", ";", " ", "\t", "\n", "\n", "BEGIN_DATA_FORMAT\n", "END_DATA_FORMAT\n", "BEGIN_DATA\n", "END_DATA"]


@given(texts=st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), min_size=10, max_size=10))
def test_any_text_gives_spectra_or_a_message(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("spectra") / "lamp.csv"
    for text in texts:
        path.write_text(text)
        try:
            assert np.isfinite(read_spectra(path).values).all()
        except FileError as error:
            assert "lamp.csv" in str(error)


def test_sensitivities_that_mix_the_observer_give_back_the_matrix(tmp_path):
    matrix = np.array([[0.6, 0.1, -0.05], [-0.4, 1.2, 0.2], [0.05, 0.1, 0.6]])
    observer = builtin.sensor("cie-1931")
    columns = np.column_stack([observer.wavelengths_nm, (matrix @ observer.values)[::-1].T])
    np.savetxt(tmp_path / "camera.csv", columns, delimiter=",", header="nm,Blue,Green,Red")
    found = Camera.load(tmp_path / "camera.csv").camera_from_xyz
    assert_allclose(found / found[1, 1], matrix / matrix[1, 1], atol=3e-3)


def test_a_rawtoaces_camera_predicts_its_own_white_under_tungsten(shared):
    path = shared / "files" / "spectra" / "rawtoaces_canon_xti.json"
    white, lamp = Spectra([380, 780], [1, 1]), builtin.light("A")
    predicted = Camera.load(path).camera_from_xyz @ render(lamp, white, builtin.sensor("cie-1931"))
    assert angle_deg(predicted, render(lamp, white, read_spectra(path))) < 3
