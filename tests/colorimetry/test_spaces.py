import colour
import numpy as np
import pytest
from numpy.testing import assert_allclose

from greycard.colorimetry.spaces import D65_XY, as_space
from greycard.errors import GreycardError

ORACLES = {
    "srgb": "sRGB",
    "display-p3": "Display P3",
    "adobe-rgb": "Adobe RGB (1998)",
    "rec2020": "ITU-R BT.2020",
    "prophoto": "ProPhoto RGB",
    "acescg": "ACEScg",
}


@pytest.mark.parametrize("name", ORACLES)
def test_spaces_match_colour_science(name):
    oracle, space = colour.RGB_COLOURSPACES[ORACLES[name]].copy(), as_space(name)
    oracle.use_derived_transformation_matrices()  # The published ones are rounded.
    assert_allclose(space.xyz_from_rgb, colour.RGB_to_XYZ(np.eye(3), oracle, D65_XY, "Bradford").T, atol=1e-9)
    ramp = np.linspace(0, 1, 101)
    assert_allclose(space.curve.decode(ramp), oracle.cctf_decoding(ramp), atol=1e-7)
    assert_allclose(space.curve.encode(ramp), oracle.cctf_encoding(ramp), atol=1e-7)


def test_names_may_be_spelt_as_people_write_them():
    spelt = ["sRGB", "Display P3", "AdobeRGB", "Rec. 2020", "ProPhoto RGB", "ACEScg"]
    assert [as_space(name).name for name in spelt] == list(ORACLES)
    with pytest.raises(GreycardError, match=r"unknown space 'rgb'.*rec2020"):
        as_space("rgb")
