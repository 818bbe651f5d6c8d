import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import greycard


@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_kept_correction_does_as_balance_does(pixels, order, channels):
    image = np.dstack([pixels, np.full_like(pixels, 200)])[..., :channels]
    keywords = {"intent": "neutral", "order": order, "strength": 0.8, "warmth_mired": 10}
    correction = pickle.loads(pickle.dumps(greycard.find_correction(image, **keywords)))
    assert_array_equal(correction.apply(image[::-1], order=order), greycard.balance(image, **keywords)[::-1])


def test_its_table_holds_what_it_does_to_pixels(pixels, tmp_path):
    correction = greycard.find_correction(pixels, light=3200)
    greycard.write_cube(tmp_path / "warm.cube", correction)
    table = np.loadtxt(tmp_path / "warm.cube", skiprows=3).reshape(33, 33, 33, 3)
    assert_allclose(table[8, 16, 24], correction.apply(np.float32([[[0.75, 0.5, 0.25]]]))[0, 0], atol=1e-4)
