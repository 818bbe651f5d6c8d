"""The network that reads a rendered photo: the likelihood of its light, and what it shows.

It first takes the picture's overall colour out, so that it cannot lean towards "no cast".
The backbone sees colour only coarsely, since the fine detail of a compressed photo gives a laid-on cast away.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, hardswish

from training.backbone import Backbone
from training.rendered.colour import SRGB_FROM_REFERENCE, chroma, gains, mixed, power
from training.rendered.mixing import Mixing, MixingNetwork, enlarged

_WIDTH, _VOTERS, _EDGE_VOTERS, _MODES, _POOLED = 32, 8, 2, 3, 320
_PLANES = 11


class Reading(NamedTuple):
    """The light's likelihood as a mixture of Gaussians, and the log weights of the decision's explanations."""

    log_shares: Tensor  # (batch, modes)
    means_uv: Tensor  # (batch, modes, 2)
    covariances_uv: Tensor  # (batch, modes, 2, 2)
    content: Tensor  # (batch, explanations)


def covariances(numbers: Tensor) -> Tensor:
    """Turn any (..., 3) numbers into (..., 2, 2) covariances, with axes along and across warm to cool."""
    along, across, lean = 0.08 * numbers[..., 0].exp(), 0.04 * numbers[..., 1].exp(), 0.3 * numbers[..., 2]
    lower = torch.stack([torch.stack([along, 0 * along], -1), torch.stack([lean * along, across], -1)], -2)
    root = torch.tensor([[0.62, 0.78], [-0.78, 0.62]]) @ lower
    return root @ root.transpose(-1, -2) + 0.008**2 * torch.tensor([[1.0, 0.0], [0.0, 1.0]])


def _blurred(values: Tensor, side: int) -> Tensor:
    return avg_pool2d(values, side, 1, side // 2, count_include_pad=False)


class RenderedNetwork(nn.Module):
    def __init__(self, explanations: int) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.deep = nn.Sequential(nn.Conv2d(96, _POOLED, 1), nn.BatchNorm2d(_POOLED), nn.Hardswish())
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(count, _WIDTH, 1), nn.BatchNorm2d(_WIDTH)) for count in (24, 48, _POOLED)
        )
        self.pixel = nn.Linear(_PLANES, _WIDTH)
        self.mixing = MixingNetwork(_WIDTH + _PLANES, 24, 48 + _WIDTH, 128)
        self.surroundings = nn.Linear(32, _WIDTH)
        self.voting = nn.Sequential(nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _VOTERS + 2))
        self.scene = nn.Sequential(nn.Dropout(0.2), nn.Linear(_POOLED, 128))
        self.summary = nn.Linear(4 * _VOTERS + _WIDTH + 2, 128)
        self.head = nn.Sequential(nn.Linear(128, 128), nn.Hardswish(), nn.Linear(128, _MODES * (_VOTERS + 7)))
        self.judge = nn.Sequential(nn.Dropout(0.3), nn.Linear(_POOLED + 128, explanations))
        for last in (self.head[-1], self.judge[-1], *(each[1] for each in self.lateral)):
            last.weight.data *= 0.2
        self.surroundings.weight.data *= 0.05
        self.surroundings.bias.data *= 0
        self.depth = nn.Parameter(
            torch.tensor([[[-3.0], [-1.0], [-1.0]], [[0.5], [1.0], [1.0]], [[0.0], [0.0], [0.0]]])
        )
        self.register_buffer("widening", torch.tensor(1.0))  # Measured on held-out photos.

    def forward(self, colour: Tensor, brightness: Tensor) -> tuple[Tensor, ...]:
        """Return the fields of `Reading` and `Mixing`."""
        reading, mixing, _ = self.read(colour, brightness)
        return *reading, *mixing

    def read(self, colour: Tensor, brightness: Tensor) -> tuple[Reading, Mixing, Tensor]:
        """Read (batch, 3, 56, 56) linear reference RGB, and (batch, 1, 112, 112) linear green. Black is a hole.

        The last result is a (batch, features) summary of the scene.
        """
        with torch.no_grad():
            anchor_uv, picture, planes, votes, valid, whole = _prepared(colour, brightness)
        stages = self.backbone(picture)
        deep = self.deep(stages[4])
        coarse = enlarged(self.lateral[2](deep), stages[3]) + self.lateral[1](stages[3])
        context = enlarged(enlarged(coarse, stages[1]) + self.lateral[0](stages[1]), planes)
        hidden = self.pixel(planes.flatten(2).transpose(1, 2)) + context.flatten(2).transpose(1, 2)
        scene = deep.mean((2, 3))
        setting = self.scene(scene)
        mixing, features = self.mixing(
            torch.cat([hidden.relu().transpose(1, 2).reshape(context.shape), planes], 1),
            planes[:, :2] / 3,
            valid.reshape(-1, 1, *planes.shape[2:]),
            stages[1],
            torch.cat([stages[3], coarse], 1),
            setting,
        )
        hidden = hidden + self.surroundings(features.flatten(2).transpose(1, 2))
        scores, own_uv = self.voting(hidden).transpose(1, 2).split([_VOTERS, 2], 1)

        # Each voter is a weighted mean of what pixels say of the light: their colour less what is their own.
        scores = 2 * scores + 30 * (valid - 1)
        weights = scores.softmax(2)
        says = votes[0] - 0.1 * own_uv, votes[1]
        moments = [torch.cat([each, (each * each).sum(1, keepdim=True)], 1).transpose(1, 2) for each in says]
        pooled = torch.cat([weights[:, _EDGE_VOTERS:] @ moments[0], weights[:, :_EDGE_VOTERS] @ moments[1]], 1)
        voters = pooled[..., :2]
        spread = ((pooled[..., 2] - (voters * voters).sum(2)).relu() + 1e-4).log() / 2 + 2
        mass = (scores.logsumexp(2) - 6).clamp(-10, 10) / 4

        summary = torch.cat([5 * voters.flatten(1), spread, mass, hidden.relu().mean(1), whole], 1)
        joint = hardswish(setting + self.summary(summary))
        modes = self.head(joint).reshape(-1, _MODES, _VOTERS + 7)
        trust, offset_uv, shape, share, curved = modes.split([_VOTERS, 2, 3, 1, 1], 2)
        means_uv = anchor_uv[:, None] + trust.softmax(2) @ voters + 0.1 * offset_uv
        # A tone curve deepens a cast below the highlights, which show it best. This can only enlarge the answer.
        size = ((means_uv * means_uv).sum(2, keepdim=True) + 1e-4).sqrt()
        blueness = ((means_uv[..., 1:] - means_uv[..., :1]) * 5).tanh()
        curved = 2 * curved + self.depth[0] + 5 * self.depth[1] * size.clamp(max=0.4) + 3 * self.depth[2] * blueness
        curved = curved.sigmoid()
        means_uv = means_uv * (1 + 0.6 * curved)
        shape = shape.clamp(-3, 3) + torch.linspace(-0.3, 0.7, _MODES)[:, None] * torch.tensor([1.0, 1.0, 0.0])
        content = self.judge(torch.cat([scene, joint], 1))
        # How deep the curve is, and so how large the cast, is never quite known.
        spreads = (
            covariances(shape) + (0.03 + 0.2 * curved[..., None]) ** 2 * means_uv[..., None] * means_uv[:, :, None]
        )
        return Reading(share[..., 0].log_softmax(1), means_uv, self.widening**2 * spreads, content), mixing, scene


def _prepared(colour: Tensor, brightness: Tensor) -> tuple:
    """Return the overall colour, and without it the backbone's picture and what is known of each coarse pixel."""
    present = (colour[:, 1:2] > 1e-5).float()
    top = mixed(SRGB_FROM_REFERENCE, colour).amax(1, keepdim=True)
    clipped, share = avg_pool2d(((top - 0.85) * 8).clamp(0, 1), 2), avg_pool2d(present, 2)
    coarse = avg_pool2d(colour, 2)
    cubes = (coarse * coarse * coarse * (1.02 - clipped)).mean((2, 3)) + 1e-15
    anchor_uv = chroma(cubes + 1e-4 * cubes.amax(1, keepdim=True)) / 3
    balanced = coarse / gains(anchor_uv)
    peak = balanced.mean(1, keepdim=True).amax((2, 3), keepdim=True) + 1e-5
    exposure = power(peak, -0.7)

    fine = (brightness * exposure).sqrt()
    smooth = avg_pool2d(fine, 4)
    shown = power(mixed(SRGB_FROM_REFERENCE, balanced * exposure).relu() + 1e-4, 1 / 2.2)
    picture = (enlarged((shown - smooth).contiguous(memory_format=torch.channels_last), fine) + fine).clamp(0, 1)

    relative = balanced / peak
    around = _blurred(relative, 3)
    edge = (relative - around).abs()
    level, contrast = relative.mean(1, keepdim=True), edge.mean(1, keepdim=True)
    pixel_uv, edge_uv = chroma(relative + 0.01 * level + 1e-4), chroma(edge + 0.1 * contrast + 1e-4)
    texture = (avg_pool2d(fine * fine, 4) - smooth * smooth).relu().sqrt()
    logs = (level + 0.003).log() / 2 + 1, ((contrast + 1e-3) / (level + 0.01)).log() / 2 + 1
    planes = [3 * pixel_uv, 2 * (edge_uv - pixel_uv), 8 * (pixel_uv - _blurred(pixel_uv, 3)), *logs]
    planes += [3 * level, 2 * clipped, 10 * texture]
    # How far colours differ at all tells a toned print from a grey scene.
    weights = level / (level.sum((2, 3), keepdim=True) + 1e-9)
    centred = pixel_uv - (weights * pixel_uv).sum((2, 3), keepdim=True)
    variety = (weights * centred.abs()).sum((1, 2, 3))[:, None]
    whole = torch.cat([(variety + 0.003).log() + 2, peak.flatten(1).log() / 2], 1)
    valid = (share > 0.9).float().flatten(2)
    return anchor_uv, picture, torch.cat(planes, 1), (pixel_uv.flatten(2), edge_uv.flatten(2)), valid, whole
