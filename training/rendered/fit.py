"""The training loop."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from training.backbone import prepare_torch
from training.rendered.examples import UNKNOWN, Batch, Picture, draw_batch
from training.rendered.explanations import COUNT, Explanations, log_gaussian
from training.rendered.network import Reading, RenderedNetwork

STEPS = 40000
_BATCH = 32
_RATE, _BACKBONE_RATE = 3e-3, 6e-4
_ERROR_WEIGHT, _VERDICT_WEIGHT, _SUBJECT_WEIGHT = 12.0, 1.5, 0.25


def light_losses(reading: Reading, light_uv: Tensor) -> tuple[Tensor, Tensor]:
    """Return for each picture the negative log-likelihood of its light, and the distance to it from the mean."""
    offsets = reading.means_uv - light_uv[:, None]
    surprise = -(reading.log_shares + log_gaussian(offsets, reading.covariances_uv)).logsumexp(1)
    mean = (reading.log_shares.exp()[..., None] * offsets).sum(1)
    return surprise, ((mean * mean).sum(1) + 1e-5).sqrt()


def _losses(reading: Reading, explanations: Explanations, batch: Batch) -> Tensor:
    """Return the mean surprise, error and cross-entropy of the verdict. The verdict may not bend the light."""
    light = [
        each @ batch.light_weight / (batch.light_weight.sum() + 1) for each in light_losses(reading, batch.light_uv)
    ]
    verdicts = explanations(Reading(*(each.detach() for each in reading[:3]), reading.content))
    # A few labels are wrong, so no verdict is taken for certain.
    return torch.stack([*light, nll_loss((0.98 * verdicts.exp() + 0.005).log(), batch.verdict, ignore_index=UNKNOWN)])


def fit(
    pictures: dict[str, list[Picture]],
    checks: list[Batch],
    maps: np.ndarray,
    *,
    backbone: str,
    steps: int,
    seed: int,
    on_check: Callable[[RenderedNetwork, Explanations], None] | None = None,
) -> tuple[RenderedNetwork, Explanations]:
    """Train on `pictures`, and print the losses on held-out `checks` now and then."""
    prepare_torch(seed)
    rng = np.random.default_rng(seed)
    network, explanations = RenderedNetwork(COUNT), Explanations()
    network.backbone.load_pretrained(backbone, frozen_stages=2)
    network.backbone.freeze_filters()
    # Naming the kind of place keeps the backbone's knowledge of scenes, which the verdicts alone are too few to do.
    subjects = sorted({each.subject for found in pictures.values() for each in found} - {""})
    naming = nn.Linear(network.scene[1].in_features, len(subjects))
    numbers = {subject: number for number, subject in enumerate(subjects)}
    fresh = [value for name, value in network.named_parameters() if not name.startswith("backbone")]
    groups = [
        {"params": [value for value in network.backbone.parameters() if value.requires_grad], "weight_decay": 0.01},
        {"params": [*fresh, *naming.parameters()], "weight_decay": 0.05},
        {"params": explanations.parameters(), "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        [_BACKBONE_RATE, _RATE, _RATE / 3],
        steps,
        pct_start=0.05,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    recent = []
    for step in range(1, steps + 1):
        batch = draw_batch(pictures, maps, _BATCH, rng)
        reading, scene = network.train().read(batch.colour, batch.brightness)
        losses = _losses(reading, explanations, batch)
        named = torch.tensor([numbers.get(subject, UNKNOWN) for subject in batch.subjects])
        loss = losses @ torch.tensor([1, _ERROR_WEIGHT, _VERDICT_WEIGHT])
        optimiser.zero_grad()
        (loss + _SUBJECT_WEIGHT * cross_entropy(naming(scene), named, ignore_index=UNKNOWN)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3, foreach=True)
        optimiser.step()
        schedule.step()
        recent.append(losses.detach())
        if step % 1000 == 0 or step == steps:
            with torch.no_grad():
                held = [_losses(network.eval()(each.colour, each.brightness), explanations, each) for each in checks]
            trained, held_out = (torch.stack(each).mean(0).numpy().round(4) for each in (recent[-200:], held))
            print(f"step {step} of {steps}: surprise, error, verdict {trained}; held out {held_out}", flush=True)
            if on_check:
                on_check(network, explanations)
    return network.eval(), explanations
