"""Why a light may have the colour that it has. Each explanation is a Gaussian over lights, and has a verdict."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from greycard.inference.explanations import Verdict
from training.rendered.network import Reading, covariances

# Where each starts: its verdict, its centre, and the logs of its spreads. Training moves and reshapes them.
_STARTS = (
    (Verdict.RIGHT, (0.0, 0.0), (-0.8, -0.7)),
    (Verdict.RIGHT, (0.0, 0.0), (0.1, 0.1)),
    (Verdict.MOOD, (0.2, -0.2), (0.7, 0.5)),  # Golden hours.
    (Verdict.MOOD, (0.5, -0.5), (1.2, 1.3)),  # Sunsets and flames.
    (Verdict.MOOD, (-0.25, 0.3), (0.9, 0.9)),  # Dusk.
    (Verdict.MOOD, (0.0, 0.0), (1.7, 2.3)),  # Stages.
    (Verdict.MADE, (0.2, -0.2), (0.5, 0.3)),  # Sepia.
    (Verdict.MADE, (0.0, 0.0), (1.7, 2.3)),
    (Verdict.CAST, (0.15, -0.2), (0.0, 0.2)),  # Lamps.
    (Verdict.CAST, (0.3, -0.45), (0.8, 0.8)),
    (Verdict.CAST, (-0.25, 0.3), (0.7, 0.3)),  # Shade, and presets for lamps.
    (Verdict.CAST, (-0.15, -0.15), (0.5, 0.7)),  # Green.
    (Verdict.CAST, (0.18, 0.12), (0.5, 0.7)),  # Magenta and faded.
    (Verdict.CAST, (-0.5, 0.0), (1.0, 1.5)),  # Water.
    (Verdict.CAST, (0.0, 0.0), (1.7, 2.0)),
    (Verdict.RIGHT, (0.1, -0.2), (1.1, 1.4)),  # One hue fills the frame, and passes for the light.
)
COUNT = len(_STARTS)


def log_gaussian(offsets: Tensor, spreads: Tensor) -> Tensor:
    """Return log densities of (..., 2) offsets, given (..., 2, 2) covariances."""
    u, v, uu, uv, vv = offsets[..., 0], offsets[..., 1], spreads[..., 0, 0], spreads[..., 0, 1], spreads[..., 1, 1]
    determinant = uu * vv - uv * uv
    return -0.5 * ((u * u * vv - 2 * u * v * uv + v * v * uu) / determinant + determinant.log()) - math.log(2 * math.pi)


class Explanations(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.verdicts = torch.tensor([start[0] for start in _STARTS])
        self.centres_uv = nn.Parameter(torch.tensor([start[1] for start in _STARTS]))
        self.shapes = nn.Parameter(torch.tensor([(*start[2], 0.0) for start in _STARTS]))

    def forward(self, reading: Reading) -> Tensor:
        """Return the (batch, verdicts) log probability of each verdict, with the light integrated out."""
        offsets = reading.means_uv[:, :, None] - self.centres_uv
        fits = log_gaussian(offsets, reading.covariances_uv[:, :, None] + covariances(self.shapes))
        joint = (fits + reading.log_shares[..., None]).logsumexp(1) + reading.content
        return torch.stack([joint[:, self.verdicts == each].logsumexp(1) for each in Verdict], 1).log_softmax(1)

    def arrays(self) -> dict[str, np.ndarray]:
        values = {"verdicts": self.verdicts, "centres_uv": self.centres_uv, "covariances_uv": covariances(self.shapes)}
        return {name: each.detach().numpy() for name, each in values.items()}
