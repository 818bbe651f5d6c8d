"""Rendering with the real editors: pytest -m slow -s prints how far from grey each leaves the light.

RAWTHERAPEE_CLI names the program to use in place of rawtherapee-cli.
"""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import tifffile

from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.files.editors.darktable import NAMESPACE
from greycard.files.editors.xmp import Packet
from tests.dng import CANON_5DS, D65, ILLUMINANT_A, rationals, write_dng
from tests.makers import write_nef, write_small_nef

pytestmark = pytest.mark.slow

LIGHTS = [(2300, 0), (2856, 0), (3990, 0.002), (4200, 0.02), (5500, -0.015), (6504, 0.003), (12000, 0)]
RAWTHERAPEE = os.environ.get("RAWTHERAPEE_CLI", "rawtherapee-cli")
GREY = ("--method", "grey-world")


def card(folder, kelvin=2856, duv=0, **options):
    light = CANON_5DS @ xyz_from_xy(xy_from_temperature(kelvin, duv))
    pixels = np.full((240, 320, 3), 0.15) * light / light[1]
    return write_dng(folder / "card.dng", pixels, **{"as_shot": (0.7, 1, 0.7), **options})


def call(program, folder, *arguments):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    home = {name: str(folder / "home") for name in ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")}
    return subprocess.run([program, *arguments], env=os.environ | home, capture_output=True, text=True, timeout=300)


@cache
def rawtherapee_mode():
    with TemporaryDirectory() as folder:
        older = re.search(r"version (5\.9|5\.10)\b", call(RAWTHERAPEE, Path(folder), "-v").stdout)
    return f"rawtherapee-{older[1]}" if older else "rawtherapee"


def by_rawtherapee(raw):
    call(RAWTHERAPEE, raw.parent, "-q", "-o", raw.with_suffix(".tif"), "-s", "-t", "-b16", "-Y", "-c", raw)
    return tifffile.imread(raw.with_suffix(".tif"))


def by_darktable(raw):
    options = ("--core", "--disable-opencl", "--conf", "plugins/imageio/format/tiff/bpp=16")
    call("darktable-cli", raw.parent, raw, raw.with_suffix(".tif"), *options)
    return tifffile.imread(raw.with_suffix(".tif"))


def degrees_from_grey(pixels, box=(100, 80, 100, 80)):
    x, y, width, height = box
    linear = SRGB.decode(np.ascontiguousarray(pixels[y : y + height, x : x + width, :3])).mean(axis=(0, 1), dtype=float)
    assert 0.01 < linear.max() < 0.9
    degrees = float(angle_deg(linear, np.ones(3)))
    print(f"{degrees:.3f}° from grey")
    return degrees


@pytest.mark.parametrize("light", LIGHTS, ids=str)
def test_rawtherapee_renders_the_light_grey(run, tmp_path, light):
    raw = card(tmp_path, *light)
    assert run("sidecar", raw, "--for", rawtherapee_mode(), *GREY)[0] == 0
    assert degrees_from_grey(by_rawtherapee(raw)) < 0.5


@pytest.mark.parametrize("light", LIGHTS, ids=str)
def test_darktable_renders_the_light_grey(run, tmp_path, light):
    raw = card(tmp_path, *light)
    assert run("sidecar", raw, "--for", "darktable", *GREY)[0] == 0
    assert degrees_from_grey(by_darktable(raw)) < 0.5


@pytest.mark.parametrize("render", [by_rawtherapee, by_darktable])
def test_without_a_sidecar_the_card_is_not_grey(tmp_path, render):
    assert degrees_from_grey(render(card(tmp_path))) > 5


@pytest.mark.parametrize("render", [by_rawtherapee, by_darktable])
def test_a_dng_copy_renders_grey_as_shot(run, tmp_path, render):
    assert run("sidecar", card(tmp_path), "--for", "lightroom", "-o", tmp_path / "copy", *GREY)[0] == 0
    assert degrees_from_grey(render(tmp_path / "copy/card.dng")) < 0.5


def test_a_merged_profile_of_an_old_rawtherapee_renders_grey(shared, run, tmp_path):
    raw = card(tmp_path)
    shutil.copyfile(shared / "files/sidecars/rawtherapee_4.2.NEF.pp3", tmp_path / "card.dng.pp3")
    assert run("sidecar", raw, "--for", rawtherapee_mode(), *GREY)[0] == 0
    assert degrees_from_grey(by_rawtherapee(raw)) < 0.5


def test_a_merged_sidecar_of_a_photo_that_darktable_only_imported_renders_grey(run, tmp_path):
    raw = card(tmp_path)
    imported = {"xmp_version": "5", "auto_presets_applied": "0", "history_end": "0", "history": "<rdf:Seq></rdf:Seq>"}
    (tmp_path / "card.dng.xmp").write_bytes(Packet(b"").updated(NAMESPACE, "darktable", imported))
    assert run("sidecar", raw, "--for", "darktable", *GREY)[0] == 0
    assert degrees_from_grey(by_darktable(raw)) < 0.5


ANALOG, UNIT = rationals(50727, (1.2, 1, 1.1), 5), rationals(50723, np.diag([0.95, 1, 1.03]))
UNDER_A = CANON_5DS * [[1.1], [1], [0.9]]
ODD_DNGS = {
    "analog balance": {"tags": [ANALOG]},
    "calibration": {"tags": [UNIT]},
    "a camera in its table": {"tags": [ANALOG, UNIT], "make": "Canon", "model": "Canon EOS 6D"},
    "linear": {"tags": [ANALOG], "pattern": None, "black": 0},
    "floats": {"tags": [ANALOG], "dtype": np.float32},
    "a white as xy": {"tags": [rationals(50729, (0.38, 0.377), 5)], "as_shot": None},
    "daylight first": {"camera_from_xyz": {23: CANON_5DS, ILLUMINANT_A: UNDER_A}},
    "daylight second": {"camera_from_xyz": {ILLUMINANT_A: UNDER_A, D65: CANON_5DS}},
}


@pytest.mark.parametrize("kind", ODD_DNGS)
def test_rawtherapee_renders_grey_whatever_else_a_dng_says_of_its_camera(run, tmp_path, kind):
    raw = card(tmp_path, **ODD_DNGS[kind])
    assert run("sidecar", raw, "--for", rawtherapee_mode(), *GREY)[0] == 0
    assert degrees_from_grey(by_rawtherapee(raw)) < 0.5


AS_SHOT, LIT = np.array([0.5, 1, 0.65]), np.full((240, 320, 3), 0.12) * [0.62, 1, 0.48]
SCALED = {
    "multiple.nef": lambda path: write_nef(path, LIT, AS_SHOT, exposures=2),
    "small.nef": lambda path: write_small_nef(path, LIT.shape[:2], AS_SHOT),
    "planes.dng": lambda path: write_dng(
        path,
        LIT * [0.5, 1, 0.75],
        as_shot=AS_SHOT,
        pattern=None,
        black=0,
        white=60000,
        tags=[(50717, 4, 3, [30000, 60000, 45000])],
    ),
}


@pytest.mark.parametrize("name", SCALED)
@pytest.mark.parametrize("render", [by_rawtherapee, by_darktable])
def test_data_whose_channels_were_scaled_render_grey(run, tmp_path, name, render):
    raw, editor = SCALED[name](tmp_path / name), "darktable" if render is by_darktable else rawtherapee_mode()
    assert run("sidecar", raw, "--for", editor, *GREY)[0] == 0
    assert degrees_from_grey(render(raw)) < 0.5


@pytest.mark.parametrize("name", ["canon_550d_chart.dng", "canon_eos_6d_lossy.dng"])
def test_our_numbers_for_a_cameras_own_light_render_as_rawtherapees_do(shared, run, tmp_path, name):
    raw = shutil.copyfile(shared / "files/raw" / name, tmp_path / name)
    theirs = SRGB.decode(by_rawtherapee(raw)).mean(axis=(0, 1), dtype=float)
    assert run("sidecar", raw, "--for", rawtherapee_mode(), "--strength", 0)[0] == 0
    ours = SRGB.decode(by_rawtherapee(raw)).mean(axis=(0, 1), dtype=float)
    assert angle_deg(ours / theirs, np.ones(3)) < 0.5
