import colour
import numpy as np
import pytest
from numpy.testing import assert_allclose

from greycard.colorimetry.temperature import MAX_CCT_KELVIN, Temperature, shift_mired, temperature_from_xy


def black_body(kelvin):
    return colour.UCS_uv_to_xy(colour.temperature.CCT_to_uv_Planck1900(kelvin))


@pytest.mark.parametrize("kelvin", [1500, 2856, 6500, 20_000, 49_000, 60_000, 1e6])
def test_black_bodies_report_their_temperature_up_to_the_bound(kelvin):
    assert temperature_from_xy(black_body(kelvin)) == pytest.approx((min(kelvin, 50_000), 0), rel=2e-3, abs=1e-4)


def test_a_deep_blue_reports_the_bound():
    assert temperature_from_xy((0.17, 0.1))[0] == MAX_CCT_KELVIN


@pytest.mark.parametrize(("start", "shift"), [(150, 100), (350, -200), (12, 60), (30, -18), (15, 0)])
def test_a_shift_follows_the_locus_on_both_sides_of_the_bound(start, shift):
    expected = black_body(1e6 / np.float64(start + shift))
    assert_allclose(shift_mired(black_body(1e6 / start), shift), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("kelvin", "tint"), [(2000, 0), (2850, -150), (3400, 20), (5500, 10), (12000, 150), (50000, 0)]
)
def test_adobes_numbers_agree_with_robertsons_method_both_ways(kelvin, tint):
    xyz = Temperature(kelvin, tint).xyz
    expected = colour.temperature.CCT_to_uv_Robertson1968([kelvin, tint / 3000])
    assert_allclose(colour.xy_to_UCS_uv(xyz[:2] / xyz.sum()), expected, atol=1e-5)
    back = Temperature.nearest(xyz)
    assert_allclose([1e6 / back.kelvin, back.tint], [1e6 / kelvin, tint], atol=0.1)
