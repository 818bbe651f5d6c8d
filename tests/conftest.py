from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from greycard.cli.main import main
from greycard.colorimetry import loops
from greycard.colorimetry.spaces import DISPLAY_P3
from greycard.files.metadata import icc
from greycard.workflows.still import balance_file
from tests.dng import write_dng
from tests.pictures import SUFFIXES, WARM, linear_scene, stored

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def no_pixels_seen(monkeypatch):
    """Machine code rounds otherwise than NumPy, so no earlier test or timer may decide when it takes over."""
    monkeypatch.setattr("greycard.workflows.editing.pictures._load_machine_code", lambda *_: None)
    monkeypatch.setattr(loops, "_pixels_seen", Counter())
    monkeypatch.setattr(loops, "_pixels_foreseen", 0)


@pytest.fixture(scope="session")
def shared():
    """The folder of sample data; tests that use it skip where it is absent."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def astronaut():
    """A well-balanced public-domain portrait: (512, 512, 3) uint8 sRGB, read-only."""
    from skimage import data

    image = data.astronaut()
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def pixels(astronaut):
    return stored(linear_scene(astronaut)[:96] * WARM)


@pytest.fixture(scope="session")
def samples(tmp_path_factory, pixels):
    """One small file of each format, by suffix, with a profile and EXIF where it holds them."""
    folder = tmp_path_factory.mktemp("samples")
    tags = Image.Exif()
    tags[271] = "Maker"
    Image.fromarray(pixels).save(folder / "seed.png", exif=tags, icc_profile=icc.profile_of(DISPLAY_P3))
    for suffix in SUFFIXES:
        balance_file(folder / "seed.png", folder / f"in{suffix}", light=(1, 1, 1))
    write_dng(folder / "in.dng", pixels / 255)
    return {suffix: folder / f"in{suffix}" for suffix in [*SUFFIXES, ".dng"]}


@pytest.fixture
def run(capsys):
    """Call the command line in this process; returns (exit status, stdout, stderr)."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def shoot(tmp_path):
    """The folder of `tests.shoot`."""
    from tests.shoot import write_shoot

    return write_shoot(tmp_path / "shoot")


@pytest.fixture
def here():
    """Keywords that keep a batch in this process, which is quicker to start."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as executor:
        yield {"executor": executor}


@pytest.fixture
def two_lights(monkeypatch):
    """Have every picture that this process reads show an unwanted lamp on its right, whatever the network says."""
    from greycard.inference.combine import mixed
    from greycard.inference.evidence import scene

    read_scene = scene.read_scene

    def read(*arguments, **keywords):
        reading = read_scene(*arguments, **keywords)
        scores = np.zeros_like(reading.mixture.share_scores)
        scores[0] = np.linspace(-6, 6, scores.shape[2])
        lights = {
            "count_scores": np.array([0.0, 50, 0]),
            "colours_uv": np.array([[0.15, -0.25], [-0.15, 0.25], [0, 0]]),
        }
        return reading._replace(mixture=replace(reading.mixture, share_scores=scores, **lights))

    monkeypatch.setattr(scene, "read_scene", read)
    monkeypatch.setattr(mixed, "share_wanted", lambda _: 0.0)
