"""The training loop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from greycard.inference.evidence.features import describe
from greycard.inference.posterior import RAW_GRID, RENDERED_GRID, Grid
from training.scene.examples import Batch, raw_batch, rendered_batch
from training.scene.network import SceneNetwork
from training.scene.photos import Photos

BATCH = 32
LEARNING_RATE = 2e-2
SMALL_SIDE = 40  # Most steps see small views, which cost half as much; the last see the real size.
FULL_SIZE_SHARE = 0.12


@dataclass(frozen=True)
class Recipe:
    """What differs between the two networks.

    Attributes:
        angle_weight: The weight of a degree of angular error, beside a nat of cross-entropy.
        target_sd: How far the truth is blurred. Data sets disagree by about this much on what a scene's light is.
    """

    grid: Grid
    batch: Callable[[Photos, np.ndarray, int, np.random.Generator], Batch]
    steps: int
    width: int
    classes: int
    smoothness: float
    angle_weight: float
    target_sd: float


RECIPES = {
    "raw": Recipe(
        RAW_GRID, raw_batch, steps=9000, width=24, classes=12, smoothness=1000, angle_weight=0.17, target_sd=0.034
    ),
    "rendered": Recipe(
        RENDERED_GRID,
        rendered_batch,
        steps=9000,
        width=32,
        classes=18,
        smoothness=600,
        angle_weight=0.05,
        target_sd=0.025,
    ),
}


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _angle_deg(first_uv: Tensor, second_uv: Tensor, own_from_reference: Tensor) -> Tensor:
    first, second = (
        torch.einsum("nij,nj->ni", own_from_reference, torch.stack([uv[:, 0], 0 * uv[:, 0], uv[:, 1]], 1).exp())
        for uv in (first_uv, second_uv)
    )
    return torch.rad2deg(torch.atan2(torch.linalg.cross(first, second).norm(dim=1), (first * second).sum(1)))


def _losses(network: SceneNetwork, batch: Batch, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """Return the angular error of the posterior mean, and the cross-entropy of posterior and prior to the truth."""
    nodes, truth = _tensor(recipe.grid.nodes), _tensor(batch.light_uv)
    priors = network.log_priors()[torch.from_numpy(batch.unknown_sensor).long()]
    evidence = network(describe(batch.reference, recipe.grid), _tensor(batch.unknown_sensor))
    log_posterior, log_prior = (table.flatten(1).log_softmax(1) for table in (priors + evidence, priors))
    mean = log_posterior.exp() @ nodes.flatten(0, 1)
    target = (-0.5 * (((nodes - truth[:, None, None]) / recipe.target_sd) ** 2).sum(-1)).flatten(1).softmax(1)
    # The prior is also fitted alone, so that it is a real prior and the evidence a real likelihood.
    cross_entropy = -(target * (log_posterior + 0.3 * log_prior)).sum(1).mean()
    return _angle_deg(mean, truth, _tensor(batch.own_from_reference)).mean(), cross_entropy


def fit(photos: Photos, recipe: Recipe, seed: int) -> SceneNetwork:
    """Train a network on `photos`."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # Sums then keep their order, so a seed gives one result.
    torch.set_flush_denormal(True)
    steps, features = recipe.steps, describe(photos.images[:1], recipe.grid).planes.shape[1]
    network = SceneNetwork(features, recipe.width, recipe.classes, recipe.smoothness)
    decays = {"tables": 0.1, "settings": 0.1, "priors": 0.01}
    groups = [{"params": [value], "weight_decay": decays.get(name, 0.05)} for name, value in network.named_parameters()]
    optimiser = torch.optim.AdamW(groups, LEARNING_RATE, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
    )
    lights_uv, recent = photos.light_uv, []
    for step, chosen in enumerate(rng.integers(len(photos), size=(steps, BATCH)), start=1):
        side = 64 if step > (1 - FULL_SIZE_SHARE) * steps else SMALL_SIDE
        angle, cross_entropy = _losses(network, recipe.batch(photos[chosen], lights_uv, side, rng), recipe)
        optimiser.zero_grad()
        (recipe.angle_weight * angle + cross_entropy).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        recent.append(angle.item())
        if step % 500 == 0:
            print(f"step {step} of {steps}: training error {np.mean(recent[-500:]):.2f}°", flush=True)
    return network
