"""The network for sensor data: pixels vote for lights, in classes that training learns.

A small network weighs each pixel for each class. Each class fills a histogram of chroma, whose square root is
convolved with the class's table of how such colours lie around the light. The sum over the classes is the
log-likelihood.
"""

from pathlib import Path

import torch
from torch import Tensor, nn

from greycard.inference.posterior import RAW_GRID
from training.export import export
from training.scene.features import PLANES, describe

SIZE = RAW_GRID.size
_WIDTH, _CLASSES, _SETTINGS = 24, 12, 4
_ABSTENTION = 0.2  # A class whose pixels weigh less than this, on average, has little say.
_HISTOGRAM_FLOOR = 1e-6  # Keeps the slope of the square root finite. It adds the same to every light.
_SMOOTHNESS = 1000
_HIGHEST_FREQUENCY = 16


class _Fourier:
    """The low frequencies of (..., SIZE, SIZE) tables, by matrix products, which every ONNX runtime has.

    A spectrum is (..., 2, frequencies): real and imaginary parts.
    """

    def __init__(self) -> None:
        down = torch.arange(-_HIGHEST_FREQUENCY, _HIGHEST_FREQUENCY + 1) / SIZE
        across = down[_HIGHEST_FREQUENCY:]
        angles = -2 * torch.pi * down[:, None] * torch.arange(SIZE)
        cos, sin = angles.cos(), angles.sin()
        self.down = torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
        self.across = torch.stack([cos, sin])[:, _HIGHEST_FREQUENCY:].mT.contiguous()
        self.back = (self.across * torch.where(across > 0, 2, 1) / SIZE**2).mT.contiguous()  # Mirror images count too.
        # Fine detail is damped, so that the optimiser learns the tables' broad shape first.
        self.damping = 1 / (1 + _SMOOTHNESS * (down[:, None] ** 2 + across**2)).flatten()

    def forward(self, tables: Tensor) -> Tensor:
        rows = (tables.reshape(-1, 1, SIZE, SIZE) @ self.across).flatten(1, 2)
        return (self.down @ rows).reshape(-1, 2, len(self.damping))

    def inverse(self, spectra: Tensor) -> Tensor:
        rows = self.down.T @ spectra.reshape(-1, len(self.down), _HIGHEST_FREQUENCY + 1)
        return (rows.reshape(-1, 2, SIZE, _HIGHEST_FREQUENCY + 1) @ self.back).sum(1)

    def smooth(self, tables: Tensor) -> Tensor:
        return self.forward(tables) * self.damping


class SensorNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fourier = _Fourier()
        self.first, self.second = nn.Linear(PLANES, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.third = nn.Linear(_WIDTH, _CLASSES)
        self.summary, self.context = nn.Linear(_WIDTH + 1, 32), nn.Linear(32, _WIDTH + _CLASSES + _SETTINGS)
        nn.init.zeros_(self.context.weight)
        nn.init.zeros_(self.context.bias)
        self.tables = nn.Parameter(torch.zeros(_CLASSES, SIZE, SIZE))
        self.settings = nn.Parameter(0.01 * torch.randn(_SETTINGS, SIZE, SIZE))
        self.priors = nn.Parameter(torch.zeros(2, SIZE, SIZE))  # With a matrix, and without.

    def forward(self, reference: Tensor, unknown_sensor: Tensor, bias_uv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the log prior, and the log-likelihoods of the votes and of the setting, each (batch, SIZE, SIZE).

        The votes move with the pixels' colours. The setting says which lights suit this kind of scene (indoors, say,
        or open country), and stays where it is.

        Args:
            reference: (batch, 3, side, side) linear images in the reference space.
            unknown_sensor: (batch, 1) 1 where the camera's matrix is a guess.
            bias_uv: (2,) how far the camera's lights lie from where its scenes point.
        """
        planes, votes, uv = describe(reference)
        batch, fourier = int(reference.shape[0]), self.fourier

        def layer(linear: nn.Linear, values: Tensor, nudge: Tensor | float = 0.0) -> Tensor:
            return linear.weight[None] @ values + (linear.bias + nudge).unsqueeze(-1)

        hidden = layer(self.first, planes).relu()
        count = votes[:, :1].sum(2) + 1
        summary = (hidden @ votes[:, :1].transpose(1, 2)).flatten(1) / count
        context = self.context(self.summary(torch.cat([summary, unknown_sensor], 1)).relu()) / 4
        nudge, gates, mixture = context.split([_WIDTH, _CLASSES, _SETTINGS], 1)
        scores = layer(self.third, layer(self.second, hidden, nudge).relu())
        shares = scores.clamp(-20, 20).exp().reshape(batch, 3, _CLASSES // 3, -1) * votes[:, :, None]
        shares = shares / (shares.sum(3, keepdim=True) + _ABSTENTION * count[:, :, None, None])

        steps = uv / RAW_GRID.step + ((bias_uv - torch.tensor(RAW_GRID.origin_uv)) / RAW_GRID.step + 0.5)[:, None]
        cells = torch.tensor([[SIZE, 1.0]]) @ (steps.floor() - SIZE * (steps / SIZE).floor())  # Wrapped round.
        histograms = shares.new_zeros(batch, 3, _CLASSES // 3, SIZE**2).scatter_add(
            3, cells.long().expand_as(shares), shares
        )
        seen = fourier.forward((histograms + _HISTOGRAM_FLOOR).sqrt()).reshape(batch, _CLASSES, 2, -1)
        real, imaginary = fourier.smooth(self.tables).split(1, 1)
        turned = seen.flip(2) * torch.cat([-imaginary, imaginary], 1)
        spectrum = 2 * gates.sigmoid()[:, None] @ (seen * real + turned).flatten(2)

        priors, settings = (
            4 * fourier.inverse(fourier.smooth(each)).flatten(1) for each in (self.priors, self.settings)
        )
        prior = torch.cat([1 - unknown_sensor, unknown_sensor], 1) @ priors
        return prior.view(-1, SIZE, SIZE), fourier.inverse(spectrum), (mixture @ settings).view(-1, SIZE, SIZE)


class _OnThumbnail(nn.Module):
    """The network as greycard/inference/evidence/sensor.py calls it."""

    def __init__(self, network: SensorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, linear: Tensor, reference_from_rgb: Tensor, unknown_sensor: Tensor, bias_uv: Tensor
    ) -> list[Tensor]:
        reference = reference_from_rgb @ (linear / linear.max().clamp(min=1e-37)).reshape(-1, 3).T
        tables = self.network(reference.reshape(1, 3, 64, 64), unknown_sensor.reshape(1, 1), bias_uv)
        return [table.reshape(SIZE, SIZE) for table in tables]


def save(network: SensorNetwork, path: Path) -> None:
    inputs = {
        "linear": torch.ones(64, 64, 3),
        "reference_from_rgb": torch.eye(3),
        "unknown_sensor": torch.zeros(1),
        "bias_uv": torch.zeros(2),
    }
    export(_OnThumbnail(network), inputs, ["prior", "votes", "setting"], path, halve=False)
