"""What the network sees of each pixel."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

_DARKEST = 2e-3  # Of the mean brightness: keeps logarithms of noise bounded.
_LEAST_CHANNEL = 0.02  # Of a pixel's brightness: saturated colours can leave the reference gamut.
_CONTEXT_PIXELS = 2.0
_LEAST_NOISE, _HIGHEST_NOISE_FLOOR = 1e-4, 0.5  # Of the mean brightness.
_LEAST_SIGNAL_TO_NOISE = 4.0
_FEW_PAIRS = 200  # Noise counts in full only where many more dark neighbours show it.
PLANES = 15


class Features(NamedTuple):
    """Per-pixel inputs for a batch of images.

    Attributes:
        planes: (batch, PLANES, pixels) descriptions that a change of light leaves alone.
        votes: (batch, 3, pixels) 1 where the pixel's colour, its edge to its neighbours, and its contrast with its
            surroundings count as evidence.
        uv: (batch, 3, 2, pixels) the log chroma of those three.
    """

    planes: Tensor
    votes: Tensor
    uv: Tensor


def _greyed(rgb: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """Make (batch, 3, pixels) values grey on average, and so blind to the light. Also returns the mean colour."""
    mean = rgb.sum(2, keepdim=True) / valid.sum(2, keepdim=True).clamp(min=1) + 1e-30
    return rgb / mean, mean


def _above_noise(rgb: Tensor) -> Tensor:
    """Return (batch, 1, pixels) 1 where a pixel is neither a hole nor lost in noise, as most of a night scene is.

    Noise is the typical change of colour between dark neighbours: a geometric mean, which edges hardly raise.
    """
    rgb = _greyed(rgb, (rgb.sum(1, keepdim=True) > 0).float())[0]
    thirds = torch.full((1, 3), 1 / 3)
    brightness, changes = thirds @ rgb, thirds @ ((torch.eye(3) - 1 / 3) @ (rgb[..., 1:] - rgb[..., :-1])).abs()
    dark = ((brightness > 0) & (brightness < _HIGHEST_NOISE_FLOOR)).float()
    pairs = dark[..., 1:] * dark[..., :-1]
    logs = ((changes / _LEAST_NOISE + 1).log() * pairs).sum(2, keepdim=True) / (pairs.sum(2, keepdim=True) + _FEW_PAIRS)
    floor = (_LEAST_SIGNAL_TO_NOISE * _LEAST_NOISE * logs.exp()).clamp(max=_HIGHEST_NOISE_FLOOR)
    return (brightness > floor).float()


def _edges(rgb: Tensor, valid: Tensor, side: int) -> Tensor:
    """Return the mean absolute difference of (batch, 3, pixels) values to their valid neighbours."""
    in_row = (torch.arange(1, side * side) % side > 0).float()  # The end of a row is not beside the start of the next.
    across, down = valid[..., 1:] * valid[..., :-1] * in_row, valid[..., side:] * valid[..., :-side]

    def around(across: Tensor, down: Tensor) -> Tensor:
        return pad(across, (1, 0)) + pad(across, (0, 1)) + pad(down, (side, 0)) + pad(down, (0, side))

    total = around((rgb[..., 1:] - rgb[..., :-1]).abs() * across, (rgb[..., side:] - rgb[..., :-side]).abs() * down)
    return total / (around(across, down) + 1e-6)


def _blurred(values: Tensor, valid: Tensor, side: int) -> Tensor:
    """Return the Gaussian mean of the valid pixels around each of (batch, channels, pixels) values."""
    weights = (-0.5 * ((torch.arange(side)[:, None] - torch.arange(side)) / _CONTEXT_PIXELS) ** 2).exp()
    weights = weights * (weights > 1e-3)
    total, count = ((weights @ each.unflatten(2, (side, side)) @ weights).flatten(2) for each in (values, valid))
    return total / (count + 1e-6)


def describe(reference: Tensor) -> Features:
    """Describe (batch, 3, side, side) linear images in the reference space, at any exposure.

    Zero pixels and those lost in noise are holes: they do not vote, and leave no trace in their neighbours.
    """
    batch, side = int(reference.shape[0]), int(reference.shape[-1])
    rgb = reference.flatten(2).relu()
    valid = _above_noise(rgb)
    rgb, mean = _greyed(rgb * valid, valid)
    edge = _edges(rgb, valid, side)
    texture = edge.sum(1, keepdim=True) / ((rgb + edge).sum(1, keepdim=True) + _DARKEST)
    around, texture = _blurred(torch.cat([rgb, texture], 1), valid, side).split([3, 1], 1)

    colours = torch.stack([rgb, edge, (rgb - around).abs(), around], 1)  # (batch, 4, 3, pixels)
    brightness = torch.full((1, 3), 1 / 3) @ colours
    uv_from_logs = torch.tensor([[1.0, -1, 0], [0, -1, 1]])
    chroma = uv_from_logs @ torch.maximum(colours, _LEAST_CHANNEL * brightness + 1e-6).log()
    brightness = brightness.flatten(2)
    level, fine_levels, level_around = (brightness + _DARKEST).log().split([1, 2, 1], 1)
    planes = [
        3 * chroma[:, :1].flatten(1, 2),
        3 * (chroma[:, 1:] - chroma[:, :1]).flatten(1, 2),
        level,
        fine_levels - level + 1.5,
        2 * (level_around - level),
        3 * (level - level.amax(2, keepdim=True)).exp(),
        6 * texture - 1,
        (torch.arange(side * side) // side * (2 / (side - 1)) - 1).expand(batch, 1, side * side),  # Height.
    ]
    mean_uv = uv_from_logs @ mean.log()
    return Features(torch.cat(planes, 1), valid * (brightness[:, :3] > _DARKEST), chroma[:, :3] + mean_uv[:, None])
