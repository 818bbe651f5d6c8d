import colour
import numpy as np
import pytest
import skimage.data

from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import NAMED_SPACES
from greycard.files.cube import write_cube


@pytest.mark.parametrize("name", ["srgb", "adobe-rgb", "camera"])
@pytest.mark.parametrize("white", [(1.5, 1, 0.45), (0.7, 1, 1.6)])
def test_a_table_follows_the_correction_from_black_to_white(tmp_path, name, white):
    correction = Correction(np.array(white), NAMED_SPACES[name])
    write_cube(tmp_path / "cast.cube", correction)
    photos = (getattr(skimage.data, each)()[::8, ::8].reshape(-1, 1, 3) for each in ("astronaut", "coffee", "rocket"))
    image = np.concatenate(list(photos)) / 255
    table = colour.read_LUT(str(tmp_path / "cast.cube"))
    looked_up = table.apply(image, interpolator=colour.algebra.table_interpolation_tetrahedral)
    errors = 255 * np.abs(looked_up - correction.apply(image).clip(0, 1))
    assert errors.mean() < 0.4 and np.percentile(errors, 99) < 4
