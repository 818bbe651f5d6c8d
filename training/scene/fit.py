"""The training loop."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from greycard.data import FOLDER
from greycard.inference.posterior import RAW_GRID
from training.scene.examples import Batch, raw_batch
from training.scene.network import SensorNetwork, save
from training.scene.photos import TRAINING_SETS, Photos, load

STEPS = 9000
BATCH = 32
LEARNING_RATE = 2e-2
SMALL_SIDE = 40  # Most steps see small views, which cost half as much; the last see the real size.
FULL_SIZE_SHARE = 0.12
_ANGLE_WEIGHT = 0.17  # Of a degree of angular error, beside a nat of cross-entropy.
_TARGET_SD = 0.034  # The truth is blurred: data sets disagree by about this much on what a scene's light is.


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _angle_deg(first_uv: Tensor, second_uv: Tensor, own_from_reference: Tensor) -> Tensor:
    first, second = (
        torch.einsum("nij,nj->ni", own_from_reference, torch.stack([uv[:, 0], 0 * uv[:, 0], uv[:, 1]], 1).exp())
        for uv in (first_uv, second_uv)
    )
    return torch.rad2deg(torch.atan2(torch.linalg.cross(first, second).norm(dim=1), (first * second).sum(1)))


def _losses(network: SensorNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the angular error of the posterior mean, and the cross-entropy of posterior and prior to the truth."""
    nodes, truth = _tensor(RAW_GRID.nodes), _tensor(batch.light_uv)
    prior, votes, setting = network(_tensor(batch.reference), _tensor(batch.unknown_sensor[:, None]), torch.zeros(2))
    log_posterior, log_prior = (table.flatten(1).log_softmax(1) for table in (prior + votes + setting, prior))
    mean = log_posterior.exp() @ nodes.flatten(0, 1)
    target = (-0.5 * (((nodes - truth[:, None, None]) / _TARGET_SD) ** 2).sum(-1)).flatten(1).softmax(1)
    # The prior is also fitted alone, so that it is a real prior and the evidence a real likelihood.
    cross_entropy = -(target * (log_posterior + 0.3 * log_prior)).sum(1).mean()
    return _angle_deg(mean, truth, _tensor(batch.own_from_reference)).mean(), cross_entropy


def fit(photos: Photos, steps: int, seed: int) -> SensorNetwork:
    """Train a network on `photos`."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # Sums then keep their order, so a seed gives one result.
    torch.set_flush_denormal(True)
    network = SensorNetwork()
    decays = {"tables": 0.1, "settings": 0.1, "priors": 0.01}
    groups = [{"params": [value], "weight_decay": decays.get(name, 0.05)} for name, value in network.named_parameters()]
    optimiser = torch.optim.AdamW(groups, LEARNING_RATE, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
    )
    lights_uv, recent = photos.light_uv, []
    for step, chosen in enumerate(rng.integers(len(photos), size=(steps, BATCH)), start=1):
        side = 64 if step > (1 - FULL_SIZE_SHARE) * steps else SMALL_SIDE
        angle, cross_entropy = _losses(network, raw_batch(photos[chosen], lights_uv, side, rng))
        optimiser.zero_grad()
        (_ANGLE_WEIGHT * angle + cross_entropy).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        recent.append(angle.item())
        if step % 500 == 0:
            print(f"step {step} of {steps}: training error {np.mean(recent[-500:]):.2f}°", flush=True)
    return network


def train(photos: Path, output: Path = FOLDER, seed: int = 0, steps: int = STEPS, hold_out: str | None = None) -> None:
    """Write sensor.onnx into `output`, given the folder of .npz data sets. `hold_out` names a set to leave out."""
    stems = [stem for name, each in TRAINING_SETS.items() if name != hold_out for stem in each]
    output.mkdir(parents=True, exist_ok=True)
    save(fit(load(photos, stems), steps, seed), output / "sensor.onnx")
