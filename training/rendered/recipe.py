"""From the sample data to rendered.onnx, rendered.npz, mixed.npz and decision.npz."""

from pathlib import Path

import numpy as np

from greycard.data import FOLDER
from training.backbone import HUB_MODEL, prepare_torch
from training.everyday import load_everyday
from training.export import export
from training.rendered.batches import Batch, draw_batch
from training.rendered.casts import preset_maps
from training.rendered.examples import Picture, gather, sources_of
from training.rendered.explanations import Explanations
from training.rendered.fit import STEPS, fit
from training.rendered.indoors import with_indoors
from training.rendered.limits import mixed_limits
from training.rendered.mixing import Mixing
from training.rendered.network import Reading, RenderedNetwork
from training.rendered.settings import choose_settings, log_prior, skin_weight, trials_of, widen
from training.scene.photos import TRAINING_SETS, load

_HELD_OUT = "nus8"  # The raw photos on which the evidence for several lights is weighed.

Pictures = dict[str, list[Picture]]


def prepare(data: Path, seed: int, backbone: str = HUB_MODEL) -> tuple[Pictures, Pictures, list[Batch]]:
    """Return the pictures to train on, those held out, and batches of views of the latter."""
    prepare_torch(seed)
    rng, folder = np.random.default_rng(seed), data / "everyday"
    everyday = load_everyday(folder)
    raw = load(data / "photos", [stem for name, stems in TRAINING_SETS.items() if name != _HELD_OUT for stem in stems])
    held_out = with_indoors(gather(everyday, sources_of(everyday.held_out, folder), None, rng), backbone)
    maps = preset_maps(folder, held_out=True)
    checks = [draw_batch(held_out, maps, 64, rng) for _ in range(30)]
    return with_indoors(gather(everyday, sources_of(everyday.training, folder), raw, rng), backbone), held_out, checks


def store(
    network: RenderedNetwork, explanations: Explanations, held_out: Pictures, checks: list[Batch], data: Path
) -> None:
    """Write the network into the package, with all that is measured on photos that it has not seen."""
    widen(network, checks)
    inputs = {"colour": checks[0].colour[:1], "brightness": checks[0].brightness[:1]}
    export(network, inputs, Reading._fields + Mixing._fields, FOLDER / "rendered.onnx")
    rng, maps = np.random.default_rng(0), preset_maps(data / "everyday", held_out=False)
    right = [*held_out["ordinary"], *held_out["colourful"], *held_out["indoors"]]
    np.savez(FOLDER / "mixed.npz", limits=mixed_limits(right, load(data / "photos", TRAINING_SETS[_HELD_OUT])))
    prior = log_prior(held_out["ordinary"], maps, rng)
    weight = skin_weight([*right, *held_out["face"]], maps, prior, rng)
    np.savez_compressed(FOLDER / "rendered.npz", log_prior=prior, skin_weight=weight, **explanations.arrays())
    np.savez(FOLDER / "decision.npz", **choose_settings(trials_of(held_out)))


def make(data: Path, *, backbone: str = HUB_MODEL, steps: int = STEPS, seed: int = 0) -> None:
    """Make the four files. The settings depend on the face network, the skin's fit and the correction."""
    pictures, held_out, checks = prepare(data, seed, backbone)
    maps = preset_maps(data / "everyday", held_out=False)
    store(*fit(pictures, checks, maps, backbone=backbone, steps=steps, seed=seed), held_out, checks, data)
