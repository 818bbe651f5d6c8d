"""The oracles are scenes that were lit by known shares, and `Correction` for each pixel's own light."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from greycard import Correction, GreycardError, MixedCorrection
from greycard.colorimetry import loops
from greycard.colorimetry.spaces import NAMED_SPACES, SRGB
from tests.colorimetry.test_loops import LAYOUTS, noise
from tests.relit import WHITES, lit, shrunk, tint, window

THREE = np.vstack([WHITES, [0.85, 1, 0.7]])
STEP = shrunk(window(1280, 1920), 32)


def ramp(columns):
    return np.linspace([1, 0], [0, 1], columns)[None]


@pytest.mark.parametrize("name", NAMED_SPACES)
@pytest.mark.parametrize(("dtype", "most"), [("u1", 1), ("u2", 4), ("f2", 1e-3), ("f4", 1e-4)])
def test_even_shares_give_the_correction_for_the_sum_of_the_lights(name, dtype, most):
    space, pixels, shares = NAMED_SPACES[name], noise(dtype), np.array([0.2, 0.5, 0.3])
    result = MixedCorrection(THREE, np.broadcast_to(shares, (5, 7, 3)), space).apply(pixels)
    expected = Correction(shares @ THREE, space).apply(pixels)
    close = np.isclose(result, expected.astype(float), rtol=0, atol=most)
    assert close[expected > 0.1 * expected.max()].all() and close.mean() > 0.995  # A pure gamma is vertical at black.


@pytest.mark.parametrize("name", ["srgb", "display-p3", "linear-srgb", "camera"])
def test_each_place_is_corrected_as_its_own_light_would_be(name, astronaut):
    space, shares = NAMED_SPACES[name], np.vstack([np.eye(3), np.full(3, 1 / 3)])
    tile = astronaut[::4, ::4]
    result = MixedCorrection(THREE, shares.repeat(16, axis=0)[None], space).apply(np.tile(tile, (1, 4, 1)))
    for part, white in zip(np.hsplit(result, 4), shares @ THREE, strict=True):
        errors = np.abs(part.astype(int) - Correction(white, space).apply(tile))[:, 32:-32]
        assert errors.mean() < 0.6 and errors.max() <= 6


@pytest.mark.parametrize("name", ["srgb", "camera"])
def test_light_adds_so_a_grey_between_two_lights_is_grey(name):
    space = NAMED_SPACES[name]
    pixels = lit(np.linspace(0, 1, 40)[:, None, None], ramp(600), space, np.uint16)
    assert tint(MixedCorrection(WHITES, ramp(150), space).apply(pixels)).max() <= 2


@pytest.mark.parametrize("step", [1, 8, 64])
def test_an_edge_finer_than_the_map_has_no_halo_at_any_size(step):
    pixels = lit(0.8, window(1280, 1920)[step // 2 :: step, step // 2 :: step])
    assert tint(pixels).min() > 50
    assert tint(MixedCorrection(WHITES, STEP, SRGB).apply(pixels)).max() <= 2


def test_noise_does_not_turn_into_colour(rng):
    surfaces = 0.6 * rng.lognormal(0, 0.1, (640, 960, 1))
    assert np.mean(tint(MixedCorrection(WHITES, STEP, SRGB).apply(lit(surfaces, window(640, 960)))) > 3) < 0.01


@pytest.mark.parametrize(("name", "levels"), [("srgb", (0, 10, 23, 226, 240, 255)), ("camera", (0, 255))])
def test_blacks_and_clipped_highlights_stay_neutral(name, levels):
    pixels = np.broadcast_to(np.uint8(levels)[:, None, None], (len(levels), 300, 3))
    assert_array_equal(MixedCorrection(WHITES, ramp(50), NAMED_SPACES[name]).apply(pixels), pixels)


@pytest.mark.parametrize(("name", "dtype", "channels"), [("srgb", "u1", 3), ("camera", "u2", 3), ("prophoto", "f4", 4)])
def test_the_compiled_loop_agrees_with_numpy_in_any_layout(name, dtype, channels, monkeypatch, rng):
    pixels, results = noise(dtype, (61, 1100, channels)), []
    correction = MixedCorrection(THREE, rng.dirichlet([1, 1, 1], (9, 14)), NAMED_SPACES[name])
    if dtype == "f4":
        pixels[0, :3, 1] = np.nan, -0.5, 1.5
    monkeypatch.setattr(loops, "_MIXED_STRIP_PIXELS", 8000)
    for pixels_first in (np.inf, 0):
        monkeypatch.setattr(loops, "PIXELS_BEFORE_COMPILING", pixels_first)
        results.append(correction.apply(pixels))
    assert_allclose(results[0].astype(float), results[1], rtol=0, atol=1e-4 if dtype == "f4" else 1)
    assert np.isnan(results[1]).any(axis=-1).sum() == np.isnan(pixels).sum()
    assert_array_equal(results[1][..., 3:], pixels[..., 3:])
    for layout in LAYOUTS.values():
        both = layout(pixels)
        assert_array_equal(correction.apply(both, out=both, threads=2), results[1])
    swapped = [2, 1, 0, 3][:channels]
    assert_array_equal(correction.apply(pixels[..., swapped], order="bgr")[..., swapped], results[1])


def test_memory_does_not_grow_with_the_picture_or_the_map(monkeypatch):
    monkeypatch.setattr(loops, "PIXELS_BEFORE_COMPILING", np.inf)
    shares = window(1500, 1500)
    pixels, correction = lit(0.8, shares), MixedCorrection(WHITES, shares, SRGB)
    tracemalloc.start()
    correction.apply(pixels, out=pixels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6 and tint(pixels).max() <= 2


def test_it_is_a_value_that_can_be_kept(astronaut):
    shares = STEP.copy()
    correction = MixedCorrection(WHITES, shares, SRGB)
    expected = correction.apply(astronaut[:40])
    shares[...] = 0.5
    assert_array_equal(pickle.loads(pickle.dumps(correction)).apply(astronaut[:40]), expected)
    assert_allclose(correction.white, STEP.mean(axis=(0, 1), dtype=float) @ WHITES, rtol=1e-5)
    assert MixedCorrection(np.ones((2, 3)), STEP, SRGB).changes_nothing and not correction.changes_nothing


@pytest.mark.parametrize(
    ("whites", "shares", "message"),
    [
        (WHITES[0], STEP, "three positive"),
        (-WHITES, STEP, "three positive"),
        (THREE, STEP, "must have shape"),
        (WHITES, STEP[:0], "must have shape"),
        (WHITES, STEP * np.nan, "finite"),
        (WHITES, STEP - 0.1, "negative"),
        (WHITES, STEP * [1, 0], "some light"),
    ],
)
def test_bad_arguments_are_refused(whites, shares, message):
    with pytest.raises(GreycardError, match=message):
        MixedCorrection(whites, shares, SRGB)
