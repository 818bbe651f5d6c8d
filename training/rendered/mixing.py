"""The part of the network that tells how many lights there are, how they differ, and where each falls."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

_SIDE, _WIDTHS = 28, (32, 48, 64)
_POOLS_PIXELS = (1.5, 3.0, 6.0)


class Mixing(NamedTuple):
    """The lights are the warmest, the coolest and a third, each given from the light of the whole picture."""

    count_scores: Tensor  # (batch, 3) for one, two and three lights
    offsets_uv: Tensor  # (batch, 3, 2)
    log_spreads: Tensor  # (batch, 3) of each offset's error
    share_scores: Tensor  # (batch, 3, 28, 28)


def enlarged(values: Tensor, like: Tensor) -> Tensor:
    return interpolate(values, (int(like.shape[2]), int(like.shape[3])), mode="bilinear")


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class MixingNetwork(nn.Module):
    """A small U-Net. It also sees the mean colour, near each pixel, of the things that it takes for grey."""

    def __init__(self, planes: int, middle: int, deep: int, scene: int) -> None:
        super().__init__()
        fine, half, coarse = _WIDTHS
        steps = torch.arange(_SIDE)
        self.blurs = (-0.5 * ((steps[:, None] - steps) / torch.tensor(_POOLS_PIXELS)[:, None, None]) ** 2).exp()
        self.blurs = (self.blurs * (self.blurs > 1e-4))[:, None]
        self.greyness = nn.Conv2d(planes, len(_POOLS_PIXELS), 1)
        self.first = nn.Sequential(_layer(planes + 3 * len(_POOLS_PIXELS), fine, 1), _layer(fine, fine))
        self.down = nn.ModuleList([_layer(fine, half, stride=2), _layer(half, coarse, stride=2)])
        self.sides = nn.ModuleList([nn.Conv2d(middle, half, 1), nn.Conv2d(deep, coarse, 1)])
        self.across = nn.ModuleList([_layer(half, half), _layer(coarse, coarse)])
        self.whole = nn.Sequential(nn.Linear(2 * coarse + scene, 128), nn.ReLU(), nn.Linear(128, coarse))
        self.bottom = nn.Sequential(_layer(coarse, coarse), _layer(coarse, half))
        self.up = nn.ModuleList([nn.Sequential(_layer(half, half), _layer(half, fine, 1)), _layer(fine, fine)])
        self.scores = nn.Conv2d(fine, 3, 1)
        self.lights = nn.Sequential(nn.Linear(coarse + fine + 15, 128), nn.ReLU(), nn.Linear(128, 12))
        self.lights[-1].weight.data *= 0.1

    def forward(
        self, planes: Tensor, uv: Tensor, valid: Tensor, middle: Tensor, deep: Tensor, scene: Tensor
    ) -> tuple[Mixing, Tensor]:
        """Also return features of each pixel. `planes`, `uv` and `valid` are 28 wide, `middle` 14 and `deep` 7."""
        weights = ((2 * self.greyness(planes)).sigmoid() * valid + 1e-4)[:, :, None]
        weighted = weights * torch.cat([uv, torch.ones_like(valid)], 1)[:, None]
        sums, masses = (self.blurs @ weighted @ self.blurs).split([2, 1], 2)
        mean = (weights * uv[:, None]).mean((3, 4), keepdim=True) / weights.mean((3, 4), keepdim=True)
        nearby = torch.cat([6 * (sums / masses - mean), weights], 2).flatten(1, 2)
        fine = self.first(torch.cat([planes, nearby], 1).contiguous(memory_format=torch.channels_last))
        half = self.across[0](self.down[0](fine) + self.sides[0](middle))
        coarse = self.across[1](self.down[1](half) + self.sides[1](deep))
        whole = self.whole(torch.cat([coarse.mean((2, 3)), coarse.amax((2, 3)), scene], 1))
        half = self.up[0](half + enlarged(self.bottom(coarse + whole[..., None, None]), half))
        features = self.up[1](fine + enlarged(half, fine))
        scores = self.scores(features)
        shares = scores.softmax(1)

        # Each light's colour starts from that of the greys on which it falls.
        lit = (shares * weights[:, 0]).flatten(2)
        colours = lit @ (uv - mean[:, 0]).flatten(2).transpose(1, 2) / (lit.sum(2, keepdim=True) + 1)
        spread = (scores - scores.mean((2, 3), keepdim=True)).abs().mean((2, 3))
        summary = [whole, features.mean((2, 3)), 8 * colours.flatten(1), spread, 2 * shares.mean((2, 3)), lit.mean(2)]
        counts, offsets, spreads = self.lights(torch.cat(summary, 1)).split([3, 6, 3], 1)
        starts = torch.tensor([[0.12, -0.18], [-0.12, 0.18], [0.0, 0.0]])
        offsets_uv = starts + colours + 0.2 * offsets.reshape(-1, 3, 2)
        return Mixing(counts, offsets_uv, spreads.clamp(-3, 3) - 2.3, scores), features
