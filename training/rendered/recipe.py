"""From the sample data to rendered.onnx, rendered.npz and decision.npz."""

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
from training.rendered.settings import choose_settings, log_prior, skin_weight, trials_of, widen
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


def store(
    network: RenderedNetwork, explanations: Explanations, held_out: Pictures, checks: list[Batch], maps: np.ndarray
) -> None:
    """Write the network into the package, with all that is measured on photos that it has not seen."""
    widen(network, checks)
    inputs = {"colour": checks[0].colour[:1], "brightness": checks[0].brightness[:1]}
    export(network, inputs, Reading._fields, FOLDER / "rendered.onnx")
    rng = np.random.default_rng(0)
    prior = log_prior(held_out["ordinary"], maps, rng)
    weight = skin_weight([*held_out["ordinary"], *held_out["colourful"], *held_out["face"]], maps, prior, rng)
    np.savez_compressed(FOLDER / "rendered.npz", log_prior=prior, skin_weight=weight, **explanations.arrays())
    np.savez(FOLDER / "decision.npz", **choose_settings(trials_of(held_out)))


def make(data: Path, *, backbone: str = HUB_MODEL, steps: int = STEPS, seed: int = 0) -> None:
    """Make the three files. The settings depend on the face network, the skin's fit and the correction."""
    pictures, held_out, checks = prepare(data, seed)
    maps = preset_maps(data / "everyday", held_out=False)
    store(*fit(pictures, checks, maps, backbone=backbone, steps=steps, seed=seed), held_out, checks, maps)
