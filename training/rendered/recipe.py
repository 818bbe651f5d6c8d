"""From the sample data to rendered.onnx, explanations.npz and decision.npz."""

from pathlib import Path

import numpy as np

from greycard.data import FOLDER
from training.backbone import HUB_MODEL, prepare_torch
from training.everyday import load_everyday
from training.export import export
from training.rendered.casts import preset_maps
from training.rendered.examples import Batch, Picture, draw_batch, gather, sources_of
from training.rendered.explanations import Explanations
from training.rendered.fit import STEPS, fit
from training.rendered.network import Reading, RenderedNetwork
from training.rendered.settings import choose_settings, log_prior, trials_of, widen
from training.scene.photos import TRAINING_SETS, load

Pictures = dict[str, list[Picture]]


def prepare(data: Path, seed: int) -> tuple[Pictures, Pictures, list[Batch]]:
    """Return the pictures to train on, those held out, and batches of views of the latter."""
    prepare_torch(seed)
    rng, folder = np.random.default_rng(seed), data / "everyday"
    everyday, raw = load_everyday(folder), load(data / "photos", [s for stems in TRAINING_SETS.values() for s in stems])
    held_out = gather(everyday, sources_of(everyday.held_out, folder), None, rng)
    maps = preset_maps(folder, held_out=True)
    checks = [draw_batch(held_out, maps, 64, rng) for _ in range(30)]
    return gather(everyday, sources_of(everyday.training, folder), raw, rng), held_out, checks


def store(network: RenderedNetwork, explanations: Explanations, checks: list[Batch], prior: np.ndarray) -> None:
    widen(network, checks)
    inputs = {"colour": checks[0].colour[:1], "brightness": checks[0].brightness[:1]}
    export(network, inputs, Reading._fields, FOLDER / "rendered.onnx")
    np.savez_compressed(FOLDER / "explanations.npz", log_prior=prior, **explanations.arrays())


def make(data: Path, *, backbone: str = HUB_MODEL, steps: int = STEPS, seed: int = 0) -> None:
    """Write the three files into the package. The settings depend on the face network and the correction."""
    pictures, held_out, checks = prepare(data, seed)
    maps = preset_maps(data / "everyday", held_out=False)
    network, explanations = fit(pictures, checks, maps, backbone=backbone, steps=steps, seed=seed)
    store(network, explanations, checks, log_prior(pictures["ordinary"][::3], maps, np.random.default_rng(seed)))
    np.savez(FOLDER / "decision.npz", **choose_settings(trials_of(held_out)))
