"""Colour arithmetic on (batch, 3, height, width) tensors."""

import numpy as np
import torch
from torch import Tensor

from greycard.colorimetry.spaces import SRGB

REFERENCE_FROM_SRGB = torch.tensor(SRGB.reference_from_rgb, dtype=torch.float32)
SRGB_FROM_REFERENCE = torch.tensor(SRGB.rgb_from_reference, dtype=torch.float32)


def tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def mixed(matrices: Tensor, images: Tensor) -> Tensor:
    """Apply a (3, channels) matrix, or one for each image."""
    return (matrices @ images.flatten(2)).reshape(-1, 3, *images.shape[2:])


def power(values: Tensor, exponent: Tensor | float) -> Tensor:
    """Several times faster than `**`."""
    return (values.clamp_min(1e-9).log() * exponent).exp()


def halved(images: Tensor) -> Tensor:
    """Average 2x2 blocks, several times faster than `avg_pool2d` does."""
    rows = images[:, :, ::2] + images[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def pixel_weights(colour: Tensor) -> Tensor:
    """Return how much each 2x2 block of linear images counts towards the light of the whole."""
    weights = halved(colour[:, 1:2]).sqrt() + 1e-9
    return weights / weights.sum((2, 3), keepdim=True)


def decoded(srgb: Tensor) -> Tensor:
    return torch.where(srgb < 0.04045, srgb / 12.92, power((srgb + 0.055) / 1.055, 2.4))


def encoded(linear: Tensor) -> Tensor:
    return torch.where(linear < 0.0031308, linear * 12.92, 1.055 * power(linear, 1 / 2.4) - 0.055)


def chroma(rgb: Tensor) -> Tensor:
    """Turn positive (batch, 3, ...) values into (batch, 2, ...) log chroma."""
    logs = rgb.log()
    return logs[:, ::2] - logs[:, 1:2]


def gains(uv: Tensor) -> Tensor:
    """Turn (batch, 2) log chroma into (batch, 3, 1, 1) factors."""
    return torch.stack([uv[:, 0], 0 * uv[:, 0], uv[:, 1]], 1).exp()[..., None, None]
