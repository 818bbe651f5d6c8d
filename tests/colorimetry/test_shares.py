import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from greycard.colorimetry.mixed import MixedCorrection
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.shares import LONG_SIDE, follow_edges
from greycard.colorimetry.spaces import NAMED_SPACES, SRGB
from tests.relit import WHITES, lit, shrunk, tint, window


def enlarged(coarse, shape):
    return ndimage.zoom(coarse, np.divide(shape, coarse.shape), order=1, mode="nearest", grid_mode=True)


@pytest.mark.parametrize(("name", "dtype"), [("srgb", np.uint8), ("camera", np.uint16), ("acescg", np.float32)])
def test_a_blurred_step_returns_to_the_edge_and_leaves_no_halo(name, dtype):
    space, truth = NAMED_SPACES[name], window(672, 672)
    pixels = lit(0.8, truth, space, dtype)
    coarse = ndimage.gaussian_filter(shrunk(truth, 24), (0.6, 0.6, 0), mode="nearest")
    found = follow_edges(coarse, Photo(pixels, space))
    assert np.mean(np.abs(enlarged(coarse, truth.shape) - truth) > 0.1) > 0.08
    assert np.mean(tint(MixedCorrection(WHITES, found, space).apply(pixels)) > 3) < 0.01  # The window's corners.


def test_a_ramp_takes_none_of_the_pictures_texture(astronaut):
    ramp = np.linspace(-0.5, 1.5, 28).clip(0, 1) * np.ones((28, 1))
    coarse = np.stack([ramp, 1 - ramp], axis=-1)
    found = follow_edges(coarse, Photo(astronaut, SRGB))
    assert np.ptp(found, axis=0).max() < 0.02  # About a level.
    assert_allclose(found, enlarged(coarse, found.shape), atol=0.05)


def test_a_small_object_keeps_the_light_of_its_place_though_it_has_the_others_colour():
    truth = window(336, 336)
    pixels = lit(0.8, truth)
    pixels[100:112, 120:132] = pixels[100, 250]  # Five cells outside the window.
    found = follow_edges(shrunk(truth, 12), Photo(pixels, SRGB))
    assert enlarged(found, truth.shape)[100:112, 120:132, 1].max() < 0.01


@pytest.mark.parametrize("lights", [1, 2, 3])
@pytest.mark.parametrize("size", [(1, 1), (5, 900), (64, 64), (20, 31), (600, 400)])
@pytest.mark.parametrize("missing", [0.1, 1])
def test_any_picture_gets_shares_at_its_own_aspect(size, lights, missing, rng):
    pixels = rng.lognormal(0, 4, (*size, 4)).astype(np.float32)
    holes = rng.random(pixels.shape) < missing
    pixels[holes] = rng.choice([np.nan, np.inf, -np.inf, 0, -1], holes.sum())
    found = follow_edges(rng.dirichlet([0.2] * lights, (28, 28)), Photo(pixels, NAMED_SPACES["linear-srgb"]))
    assert found.dtype == np.float32 and found.min() >= 0
    assert_allclose(found.shape, [*np.multiply(size, min(LONG_SIDE / max(size), 1)), lights], atol=0.5)
    assert_allclose(found.sum(axis=-1), 1, atol=1e-5)
