"""Fitting the face network."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from greycard.data import FOLDER
from greycard.inference.evidence.detectors import STRIDE, TYPICAL_HEIGHT
from training.backbone import HUB_MODEL, prepare_torch
from training.everyday import Everyday
from training.export import export
from training.faces.examples import Example, Examples
from training.faces.labels import load_faces
from training.faces.network import FaceNetwork

STEPS = 12000
# Side and count. Small views teach most for their cost; large ones teach large faces and whole scenes.
_BATCHES = ((64, 64), (96, 32), (64, 64), (96, 32), (64, 64), (160, 12))
_HEAD_RATE, _BACKBONE_RATE = 4e-3, 2e-3
_SHAPE_WEIGHTS = torch.tensor([2.0, 2, 1, 1, 2, 2, 2, 2])[:, None, None]


def _losses(outputs: tuple[Tensor, ...], wanted: Example) -> Tensor:
    """Return the focal loss of faces (Lin et al. 2017), the loss of their shapes, and that of skin."""
    logits, shapes, skin = outputs
    chance, centres = logits.sigmoid(), torch.as_tensor(wanted.centres)
    missed = centres * (1 - chance) * softplus(-logits)
    false = torch.as_tensor(wanted.background) * chance * softplus(logits)
    misplaced = centres * (_SHAPE_WEIGHTS * (shapes - torch.as_tensor(wanted.shapes)).abs()).sum(1)
    skin_loss = binary_cross_entropy_with_logits(skin, *map(torch.as_tensor, (wanted.skin, wanted.skin_weights)))
    return torch.stack([(missed + false).sum() / 32, 0.3 * misplaced.sum() / 32, 9 * skin_loss])


def fit_faces(
    folder: Path,
    everyday: Everyday,
    *,
    backbone: str = HUB_MODEL,
    steps: int = STEPS,
    seed: int = 0,
    path: Path = FOLDER / "faces.onnx",
) -> FaceNetwork:
    """Train on the photos of `folder`, which is `everyday` among the sample data, and write the network."""
    prepare_torch(seed)
    cv2.setNumThreads(1)
    examples = Examples(everyday, load_faces(folder, everyday), np.random.default_rng(seed))
    network = FaceNetwork()
    network.backbone.load_pretrained(backbone, frozen_stages=1)
    network.backbone.freeze_filters()
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    head = [values for name, values in network.named_parameters() if not name.startswith("backbone")]
    groups = [{"params": head}, {"params": list(network.backbone.parameters())}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [_HEAD_RATE, _BACKBONE_RATE], steps, pct_start=0.06)
    recent = torch.zeros(3)
    for step in range(steps):
        side, count = _BATCHES[step % len(_BATCHES)]
        drawn, names, views = zip(*(examples.draw(side) for _ in range(count)), strict=True)
        batch = Example(*map(np.stack, zip(*drawn, strict=True)))
        outputs = network(torch.as_tensor(batch.picture))
        losses = _losses(outputs, batch)
        optimiser.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
        optimiser.step()
        schedule.step()
        false = outputs[0].detach().sigmoid().numpy() * batch.background
        for index in np.flatnonzero(false.max(axis=(1, 2)) > 0.3):
            row, column = np.unravel_index(false[index].argmax(), false[index].shape)
            height = TYPICAL_HEIGHT * outputs[1][index, 3, row, column].exp().item()
            examples.remember(names[index], views[index], STRIDE * (np.array([column, row]) + 0.5), height)
        recent += (losses.detach() - recent) / 100
        if step % 250 == 0:
            print(f"faces: step {step} of {steps}, losses {recent.numpy().round(3)}", flush=True)
    inputs = {"pictures": torch.zeros(1, 3, 64, 64)}
    export(network, inputs, ["centres", "shapes", "skin"], path, free_axes={"pictures": [0, 2, 3]})
    return network
