import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import LINEAR_SRGB, SRGB
from greycard.inference.classic import grey_edge
from greycard.inference.thumbnail import planes_at, thumbnail


@pytest.mark.parametrize("side", [64, 112])
def test_a_picture_of_twice_the_side_is_averaged(side, rng):
    image = rng.uniform(0.1, 0.9, (2 * side, 2 * side, 3)).astype(np.float32)
    expected = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    for pixels in (image, np.asfortranarray(image)):
        assert_allclose(thumbnail(Photo(pixels, LINEAR_SRGB), side=side), expected, rtol=1e-6)


@pytest.mark.parametrize("size", [(40, 70), (112, 112), (144, 200)])
def test_a_small_picture_to_look_at_is_interpolated(size):
    image = cv2.resize(data.coffee(), size, interpolation=cv2.INTER_AREA)
    expected = cv2.resize(SRGB.decode(image), (112, 112), interpolation=cv2.INTER_LINEAR)
    assert_allclose(thumbnail(Photo(image, SRGB), side=112, keep_clipped=True), expected, atol=1e-4)


@pytest.mark.parametrize(("keep_clipped", "holes"), [(False, [0, 1, 2, 3, 4]), (True, [2, 3, 4])])
def test_which_pixels_are_holes(keep_clipped, holes):
    image, mask = np.full((8, 8, 4), 0.6), np.ones((8, 8), bool)
    image[0, :, :3], image[1, :, 0], image[2, :, 3], image[3, :, 1], mask[4] = 0, 1, 0, np.inf, False
    small = thumbnail(Photo(image, SRGB), mask, 8, keep_clipped)
    assert_array_equal(np.flatnonzero(~small.any(axis=(1, 2))), holes)
    assert (np.delete(small, holes, axis=0) > 0).all()


def test_grey_edge_matches_opencvs_gradients():
    linear = thumbnail(Photo(data.rocket(), SRGB))
    linear[20:30, :9] = 0
    gradient = np.hypot(cv2.Sobel(linear, -1, 1, 0), cv2.Sobel(linear, -1, 0, 1))
    kept = cv2.erode(linear.any(axis=-1).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    assert_allclose(grey_edge(linear), np.linalg.norm(gradient[kept].astype(float), 6, axis=0), rtol=1e-5)


@pytest.mark.parametrize("channels", [3, 4])
def test_every_layout_is_sampled_as_indexing_would(rng, channels):
    image = rng.integers(0, 256, (20, 30, channels), np.uint8)
    planar = image.transpose(2, 0, 1).copy().transpose(1, 2, 0)
    rows, columns = rng.integers(0, 10, 5), rng.integers(0, 10, 7)
    for view in (image, image[..., ::-1], planar, planar[..., ::-1], image[::-2, 3:], image.swapaxes(0, 1)):
        assert np.array_equal(planes_at(view, rows, columns).transpose(1, 2, 0), view[rows][:, columns])
