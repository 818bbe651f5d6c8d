from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Save a small photo with a cast, under a name relative to the working folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, gains=(1, 0.85, 0.65), scene=data.astronaut, **options):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((scene()[::8, ::8] * np.array(gains)).astype(np.uint8)).save(name, **options)
        return Path(name)

    return write


@pytest.fixture
def in_threads(monkeypatch):
    """Spare the start of worker processes, in tests that are about something else."""
    monkeypatch.setattr("greycard.workflows.batch.parallel.Workers", lambda count, threads: ThreadPoolExecutor(count))
