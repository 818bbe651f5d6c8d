"""NumPy and the compiled loop, against the correction in float64 and against each other."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import greycard
from greycard.colorimetry import loops, strips
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.spaces import NAMED_SPACES, SRGB

WARM, COOL = np.array([1.5, 1, 0.45]), np.array([0.7, 1, 1.6])
# Between them these use every function of the kernel.
KINDS = [
    ("srgb", np.uint8),
    ("display-p3", np.uint16),
    ("srgb", np.float32),
    ("adobe-rgb", np.uint8),
    ("adobe-rgb", np.float64),
    ("camera", np.uint16),
    ("linear-srgb", np.float32),
]
LAYOUTS = {
    "packed": lambda image: image.copy(),
    "blue first": lambda image: image[..., ::-1].copy()[..., ::-1],
    "planes": lambda image: image.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "upside down": lambda image: image[::-1].copy()[::-1],
    "part of more": lambda image: np.pad(image, 1)[1:-1, 1:-1, 1:-1],
}


@pytest.fixture(params=[np.inf, 0], ids=["numpy", "compiled"])
def engine(request, monkeypatch):
    monkeypatch.setattr(loops, "PIXELS_BEFORE_COMPILING", request.param)


def noise(dtype, shape=(19, 531, 3)):
    """Every kind of colour, clipped ones among them."""
    values = np.random.default_rng(0).uniform(-0.03, 1.03, shape).clip(0, 1)
    return (values * np.iinfo(dtype).max + 0.5 if np.dtype(dtype).kind == "u" else values).astype(dtype)


@pytest.mark.parametrize("name", NAMED_SPACES)
@pytest.mark.parametrize(("dtype", "most"), [("u1", 4e-3), ("u2", 2e-4), ("f2", 1e-3), ("f4", 2e-4), (">u2", 2e-4)])
@pytest.mark.parametrize("white", [WARM, COOL])
def test_every_depth_stays_near_float64(name, dtype, most, white):
    space, pixels = NAMED_SPACES[name], noise(dtype)
    top, correction = space.levels(pixels.dtype)[1], Correction(white, space)
    exact = correction if top == 1 else Correction(white, replace(space, white_level=top))
    expected = exact.map_colours(pixels / top).clip(0, 1)
    result = correction.apply(pixels)
    assert result.dtype == pixels.dtype
    errors = np.abs(np.clip(result / top, 0, 1) - expected)
    # A pure gamma is vertical at black, and the standard's rounded constants leave Rec. 2020 a step at its knee.
    assert errors[expected > {"adobe-rgb": 0.1, "rec2020": 0.1}.get(name, -1)].max() <= most


@pytest.mark.parametrize(("name", "dtype"), KINDS)
def test_the_compiled_loop_differs_from_numpy_by_rounding_only(name, dtype, monkeypatch):
    pixels, correction, results = noise(dtype), Correction(WARM, NAMED_SPACES[name]), []
    if pixels.dtype.kind == "f":
        pixels[0, :4, 1] = np.nan, -0.5, 1.0005, np.nan
    for pixels_first in (np.inf, 0):
        monkeypatch.setattr(loops, "PIXELS_BEFORE_COMPILING", pixels_first)
        results.append(correction.apply(pixels).astype(float))
    assert_allclose(*results, rtol=0, atol=1 if pixels.dtype.kind == "u" else 3e-5)
    assert_array_equal(np.isnan(results[1]).any(axis=-1), np.isnan(pixels).any(axis=-1))
    assert np.mean(np.abs(results[0] - results[1]) > 0.5) < 0.01


@pytest.mark.parametrize("channels", [3, 4])
def test_layout_and_working_in_place_change_nothing(engine, channels):
    pixels, correction = noise(np.uint8, (7, 700, channels)), Correction(WARM, SRGB)
    pixels.flags.writeable = False
    expected = correction.apply(pixels)
    assert_array_equal(expected[..., 3:], pixels[..., 3:])
    for source in LAYOUTS.values():
        for target in LAYOUTS.values():
            assert_array_equal(correction.apply(source(pixels), out=target(0 * pixels)), expected)
        both = source(pixels)
        assert_array_equal(correction.apply(both, out=both), expected)
    assert_array_equal(correction.apply(pixels.reshape(-1, 1, channels)).reshape(pixels.shape), expected)
    assert correction.apply(pixels[:, :0]).shape == (7, 0, channels)


@pytest.mark.parametrize("channels", [3, 4])
def test_a_palette_changes_nothing(channels, monkeypatch):
    monkeypatch.setattr(loops, "PIXELS_BEFORE_COMPILING", np.inf)
    pixels, correction = noise(np.uint8, (120, 700, channels)), Correction(WARM, SRGB)
    expected = correction.apply(pixels)
    monkeypatch.setattr(strips, "_LEAST_PALETTE_PIXELS", 0)
    assert_array_equal(correction.apply(pixels, threads=2), expected)
    for layout in LAYOUTS.values():
        both = layout(pixels)
        assert_array_equal(correction.apply(both, out=both), expected)


def test_work_that_is_foreseen_starts_in_machine_code(monkeypatch):
    monkeypatch.setattr(loops, "_pixels_foreseen", 0)
    monkeypatch.setattr(loops.kernels, "by_arrays", lambda *_, **__: pytest.fail("NumPy was used"))
    loops.foresee(loops.PIXELS_BEFORE_COMPILING)
    assert (Correction(WARM, SRGB).apply(noise(np.uint8)) != noise(np.uint8)).any()


def test_threads_change_nothing(engine):
    pixels, correction = noise(np.uint8, (900, 701, 3)), Correction(WARM, SRGB)
    assert_array_equal(correction.apply(pixels, threads=3), correction.apply(pixels, threads=1))


def test_a_run_of_small_frames_changes_to_machine_code_where_nothing_can_be_written(tmp_path):
    """Files stand where the caches' folders would go, which stops even the superuser."""
    package = tmp_path / "greycard"
    shutil.copytree(Path(greycard.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (package / "colorimetry" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    script = """
import sys, numpy as np, greycard
from greycard.colorimetry import loops
assert greycard.__file__.startswith(sys.argv[1])
frame = np.full((100, 100, 3), (200, 150, 100), np.uint8)
first = greycard.balance(frame, light=3000)
assert "numba" not in sys.modules
loops.PIXELS_BEFORE_COMPILING = 3 * frame.size
last = [greycard.balance(frame, light=3000) for _ in range(10)][-1]
assert "numba" in sys.modules and (first == last).all() and (last != frame).any()
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG", "NUMBA"))}
    environment |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
