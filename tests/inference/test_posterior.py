import pickle

import colour
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from greycard.colorimetry.angles import angle_deg, reproduction_angle_deg
from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.spaces import DISPLAY_P3, SRGB
from greycard.colorimetry.temperature import temperature_from_xy, xy_from_temperature
from greycard.inference.estimate import summarise
from greycard.inference.posterior import RENDERED_GRID, Posterior, Table

lights = st.tuples(st.floats(-0.4, 0.4), st.floats(-0.4, 0.4)).map(np.array)


def gaussian(mean, sd):
    return lambda uv: -0.5 * (((uv - mean) / sd) ** 2).sum(axis=-1)


def tabled(evidence):
    return Table(RENDERED_GRID, evidence(RENDERED_GRID.nodes).astype(np.float32))


@given(mean=lights, sd=st.sampled_from([1e-4, 0.003, 0.02, 0.1]))
def test_evidence_of_any_width_gives_the_closed_form(mean, sd):
    posterior = Posterior(tabled(gaussian(0, 0.2))).add(gaussian(mean, sd))
    variance = 1 / (1 / 0.2**2 + 1 / sd**2)
    assert_allclose(posterior.mean_uv, mean * variance / sd**2, atol=0.01 * sd)
    assert_allclose(posterior.median_uv, mean * variance / sd**2, atol=0.03 * sd)
    assert_allclose(posterior.covariance_uv, variance * np.eye(2), atol=0.02 * variance)


def test_the_median_minimises_the_expected_distance(rng):
    def mixture(uv):
        return np.logaddexp(np.log(0.7) + gaussian(0, 0.05)(uv), np.log(0.3) + gaussian([0.4, -0.4], 0.05)(uv))

    draws = rng.normal(0, 0.05, (20_000, 2)) + (rng.random((20_000, 1)) < 0.3) * [0.4, -0.4]
    expected = optimize.minimize(lambda uv: np.linalg.norm(draws - uv, axis=1).mean(), [0.1, 0.1]).x
    assert_allclose(Posterior(tabled(mixture)).median_uv, expected, atol=0.004)


@pytest.mark.parametrize("sd", [0.005, 0.04, 0.15])
def test_the_radius_holds_nine_draws_in_ten(sd, rng):
    result = summarise(Posterior(tabled(lambda uv: 0 * uv[..., 0])).add(gaussian([0.1, -0.2], sd)), SRGB)
    draws = white_from_uv(rng.normal([0.1, -0.2], sd, (20_000, 2)), SRGB)
    assert np.mean(angle_deg(draws, result.white) <= result.radius_deg) == pytest.approx(0.9, abs=0.015)


def test_a_posterior_survives_pickling():
    posterior = Posterior(tabled(gaussian(0, 0.2))).add(tabled(gaussian(0.1, 0.05)))
    assert_allclose(pickle.loads(pickle.dumps(posterior)).mean_uv, posterior.mean_uv)


@given(uv=lights)
def test_chroma_round_trips(uv):
    assert_allclose(uv_from_white(white_from_uv(uv, DISPLAY_P3), DISPLAY_P3), uv, atol=1e-9)


@pytest.mark.parametrize("name", ["A", "D50", "D65", "D75", "FL2", "FL11", "HP1"])
def test_temperature_matches_colour_science(name):
    xy = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"][name]
    kelvin, duv = colour.uv_to_CCT(colour.xy_to_UCS_uv(xy), method="Ohno 2013")
    assert temperature_from_xy(xy) == (pytest.approx(kelvin, rel=1e-3), pytest.approx(duv, abs=2e-5))
    assert_allclose(xy_from_temperature(kelvin, duv), xy, atol=1e-4)


def test_angles():
    assert angle_deg([1, 0, 0], [5, 5, 0]) == pytest.approx(45)
    assert reproduction_angle_deg([2, 1, 1], [2, 1, 0]) == pytest.approx(np.degrees(np.arccos(np.sqrt(2 / 3))))
