"""The training loop."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from training.backbone import prepare_torch
from training.rendered.batches import UNKNOWN, Batch, draw_batch
from training.rendered.colour import chroma, gains, mixed, pixel_weights
from training.rendered.examples import Picture
from training.rendered.explanations import COUNT, Explanations, log_gaussian
from training.rendered.mixing import Mixing
from training.rendered.network import Reading, RenderedNetwork

STEPS = 40000
_BATCH = 48
_RATE, _BACKBONE_RATE, _MIXING_RATE = 3e-3, 6e-4, 4e-3
_WEIGHTS = {"surprise": 1.0, "error": 12.0, "verdict": 1.5, "count": 1.5, "lights": 0.2, "map": 35.0, "whole map": 8.0}
_SUBJECT_WEIGHT = 0.2


def light_losses(reading: Reading, light_uv: Tensor) -> tuple[Tensor, Tensor]:
    """Return for each picture the negative log-likelihood of its light, and the distance to it from the mean."""
    offsets = reading.means_uv - light_uv[:, None]
    surprise = -(reading.log_shares + log_gaussian(offsets, reading.covariances_uv)).logsumexp(1)
    mean = (reading.log_shares.exp()[..., None] * offsets).sum(1)
    return surprise, ((mean * mean).sum(1) + 1e-5).sqrt()


def _unsure(log_chances: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy. A few labels are wrong, so none is taken for certain."""
    return nll_loss((0.98 * log_chances.exp() + 0.005).log(), labels, ignore_index=UNKNOWN)


def _mixing_losses(mixing: Mixing, error_uv: Tensor, batch: Batch) -> list[Tensor]:
    """Return the losses of the count, the lights, their map, and the map with the (N, 2) error of the whole added."""
    relit, present = batch.relit, torch.ones(len(batch.count), 3)
    present[:, 2] = batch.count == 2
    present, offsets_uv = present[relit], mixing.offsets_uv[relit]
    shares = (mixing.share_scores[relit] + 30 * (present[..., None, None] - 1)).softmax(1)
    map_uv = chroma(mixed(gains(offsets_uv.flatten(0, 1)).reshape(-1, 3, 3).mT, shares))
    weights = pixel_weights(batch.colour[relit])
    whole_uv = (map_uv * weights).sum((2, 3))
    misses = map_uv - whole_uv[..., None, None] - batch.map_uv[relit]
    # The map is used only where several lights are believed in, so it need not hedge against there being one.
    uneven = torch.where(batch.count == 0, 0.15, torch.where(batch.count == UNKNOWN, 0.6, 1.0))[relit]
    weights = (weights + (weights > 1e-8) / weights[0].numel())[:, 0] / 2  # Dark pixels count too.
    weights = weights * (uneven / uneven.sum())[:, None, None]
    maps = [(_length(each) * weights).sum() for each in (misses, misses + error_uv[relit][..., None, None])]
    log_spreads = mixing.log_spreads[relit]
    distances = _length((offsets_uv - whole_uv[:, None] - batch.offsets_uv[relit]).mT)
    lights = ((distances / log_spreads.exp() + 2 * log_spreads) * present).sum(1) @ uneven / (2 * uneven.sum())
    return [_unsure(mixing.count_scores.log_softmax(1), batch.count), lights, *maps]


def _length(uv: Tensor) -> Tensor:
    return ((uv * uv).sum(1) + 1e-4).sqrt()


def _losses(reading: Reading, mixing: Mixing, explanations: Explanations, batch: Batch) -> Tensor:
    """Return the mean of each loss in `_WEIGHTS`. The verdict may not bend the light."""
    light = [
        each @ batch.light_weight / (batch.light_weight.sum() + 1) for each in light_losses(reading, batch.light_uv)
    ]
    verdicts = explanations(Reading(*(each.detach() for each in reading[:3]), reading.content))
    error_uv = (reading.log_shares.exp()[..., None] * reading.means_uv).sum(1) - batch.light_uv
    return torch.stack([*light, _unsure(verdicts, batch.verdict), *_mixing_losses(mixing, error_uv, batch)])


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
    fresh = [value for name, value in network.named_parameters() if not name.startswith(("backbone", "mixing"))]
    groups = [
        {"params": [value for value in network.backbone.parameters() if value.requires_grad], "weight_decay": 0.01},
        {"params": [*fresh, *naming.parameters()], "weight_decay": 0.05},
        {"params": network.mixing.parameters(), "weight_decay": 0.05},
        {"params": explanations.parameters(), "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        [_BACKBONE_RATE, _RATE, _MIXING_RATE, _RATE / 3],
        steps,
        pct_start=0.05,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    recent = []
    for step in range(1, steps + 1):
        batch = draw_batch(pictures, maps, _BATCH, rng)
        reading, mixing, scene = network.train().read(batch.colour, batch.brightness)
        losses = _losses(reading, mixing, explanations, batch)
        named = torch.tensor([numbers.get(subject, UNKNOWN) for subject in batch.subjects])
        loss = losses @ torch.tensor(list(_WEIGHTS.values()))
        optimiser.zero_grad()
        (loss + _SUBJECT_WEIGHT * cross_entropy(naming(scene), named, ignore_index=UNKNOWN)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 3, foreach=True)
        optimiser.step()
        schedule.step()
        recent.append(losses.detach())
        if step % 1000 == 0 or step == steps:
            with torch.no_grad():
                held = [_losses(*network.eval().read(*each[:2])[:2], explanations, each) for each in checks]
            trained, held_out = (torch.stack(each).mean(0).numpy().round(4) for each in (recent[-200:], held))
            print(f"step {step} of {steps}: {', '.join(_WEIGHTS)} {trained}; held out {held_out}", flush=True)
            if on_check:
                on_check(network, explanations)
    return network.eval(), explanations
