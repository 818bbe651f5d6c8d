"""The face network: the backbone's first four stages, and a small head."""

import torch
from torch import Tensor, nn

from training.backbone import Backbone

_WIDTH, _SKIN_WIDTH = 48, 8
_RARE = -4.0  # The logit at which faces and skin start.


def _pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def _separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False), *_pointwise(inputs, outputs), nn.ReLU()
    )


def _doubled(values: Tensor) -> Tensor:
    return nn.functional.interpolate(values, scale_factor=2.0)


class FaceNetwork(nn.Module):
    """Takes (batch, 3, height, width) normalised pictures whose sides are multiples of 16."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone(stages=4)
        self.coarse = nn.Sequential(_pointwise(48, 128), nn.ReLU(), _pointwise(128, _WIDTH))
        self.middle, self.fine = _pointwise(24, _WIDTH), _pointwise(16, _SKIN_WIDTH)
        self.merge = nn.Sequential(nn.ReLU(), _separable(_WIDTH, _WIDTH), _separable(_WIDTH, _WIDTH))
        self.face, self.shape = nn.Conv2d(_WIDTH, 1, 1), nn.Conv2d(_WIDTH, 8, 1)
        self.context = _pointwise(_WIDTH, _SKIN_WIDTH)
        self.skin = nn.Sequential(nn.ReLU(), nn.Conv2d(_SKIN_WIDTH, 1, 3, padding=1))
        for layer in (self.face, self.skin[-1]):
            layer.bias.data.fill_(_RARE)
        self.shape.weight.data.mul_(0.1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logit of a face's centre and its 8 shape terms at stride 8, and the logit of skin at stride 4.

        greycard.inference.evidence.detectors reads the shape terms.
        """
        fine, middle, _, coarse = self.backbone(pictures)
        merged = self.merge(self.middle(middle) + _doubled(self.coarse(coarse)))
        skin = self.skin(self.fine(fine) + _doubled(self.context(merged)))
        return torch.squeeze(self.face(merged), 1), self.shape(merged), torch.squeeze(skin, 1)
