"""The scene network with gradients. greycard/inference/network.py describes it, and runs it without PyTorch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from greycard.inference.evidence.features import Features
from greycard.inference.evidence.sensor import ABSTENTION, HISTOGRAM_FLOOR, Weights

SIZE = 64
_FREQUENCY_SQ = torch.fft.fftfreq(SIZE)[:, None] ** 2 + torch.fft.rfftfreq(SIZE) ** 2


def _smooth_spectra(tables: Tensor, smoothness: float) -> Tensor:
    """Damp the fine detail of tables, so that the optimiser learns their broad shape first."""
    return torch.fft.rfft2(tables) / (1 + smoothness * _FREQUENCY_SQ)


class _GatedConvolution(torch.autograd.Function):
    """Sum over classes of gate * (histogram convolved with table). Autograd's own backward takes twice as long."""

    @staticmethod
    def forward(context: Any, histograms: Tensor, spectra: Tensor, gates: Tensor) -> Tensor:
        transformed = torch.fft.rfft2(histograms)
        products = torch.view_as_real(transformed * spectra).flatten(2)
        context.save_for_backward(transformed, spectra, gates, products)
        return torch.fft.irfft2(torch.view_as_complex((gates[:, None] @ products).view(len(gates), SIZE, -1, 2)))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        transformed, spectra, gates, products = context.saved_tensors
        incoming = torch.fft.rfft2(gradient)[:, None]
        parseval = torch.full((SIZE // 2 + 1,), 2 / SIZE**2)  # Inner columns stand for their mirror images too.
        parseval[[0, -1]] /= 2
        gated = torch.view_as_complex(torch.view_as_real(incoming) * gates[:, :, None, None, None])
        return (
            torch.fft.irfft2(gated * spectra.conj().resolve_conj()),
            (gated * transformed.conj()).sum(0) * parseval,
            (products @ torch.view_as_real(incoming * parseval).flatten(1)[..., None])[..., 0],
        )


class SceneNetwork(nn.Module):
    def __init__(self, features: int, width: int, classes: int, smoothness: float, settings: int = 4) -> None:
        super().__init__()
        self.smoothness, self.sections = smoothness, [width, classes, settings]
        self.first, self.second = nn.Linear(features, width), nn.Linear(width, width)
        self.third = nn.Linear(width, classes)
        self.summary, self.context = nn.Linear(width + 1, 32), nn.Linear(32, sum(self.sections))
        nn.init.zeros_(self.context.weight)
        nn.init.zeros_(self.context.bias)
        self.tables = nn.Parameter(torch.zeros(classes, SIZE, SIZE))
        self.settings = nn.Parameter(0.01 * torch.randn(settings, SIZE, SIZE))
        self.priors = nn.Parameter(torch.zeros(2, SIZE, SIZE))  # With a matrix, and without.

    def _smoothed(self, tables: Tensor) -> Tensor:
        return torch.fft.irfft2(_smooth_spectra(tables, self.smoothness))

    def log_priors(self) -> Tensor:
        return 4 * self._smoothed(self.priors)

    def forward(self, features: Features, unknown_sensor: Tensor) -> Tensor:
        """Return (batch, SIZE, SIZE) log-likelihoods."""
        planes, votes, cells = (torch.from_numpy(array) for array in features[:3])
        batch, kinds, _ = votes.shape

        def layer(linear: nn.Linear, values: Tensor, nudge: Tensor | float = 0.0) -> Tensor:
            bias = (linear.bias + nudge)[..., None].expand(batch, -1, 1)
            return torch.baddbmm(bias, linear.weight.expand(batch, -1, -1), values)

        hidden = layer(self.first, planes).relu_()
        count = votes[:, 0].sum(1, keepdim=True) + 1
        summary = (hidden @ votes[:, 0, :, None])[..., 0] / count
        context = self.context(self.summary(torch.cat([summary, unknown_sensor[:, None]], 1)).relu()) / 4
        nudge, gates, mixture = context.split(self.sections, dim=1)
        scores = layer(self.third, layer(self.second, hidden, nudge).relu_())
        shares = scores.clamp(-20, 20).exp().unflatten(1, (kinds, -1)) * votes[:, :, None]
        shares = shares / (shares.sum(-1, keepdim=True) + ABSTENTION * count[..., None, None])
        histograms = torch.full((*shares.shape[:3], SIZE * SIZE), HISTOGRAM_FLOOR)
        roots = histograms.scatter_add_(3, cells.long()[:, :, None].expand_as(shares), shares).sqrt()
        evidence = _GatedConvolution.apply(
            roots.view(batch, -1, SIZE, SIZE), _smooth_spectra(self.tables, self.smoothness), 2 * gates.sigmoid()
        )
        return evidence + torch.tensordot(mixture, 4 * self._smoothed(self.settings), 1)

    @torch.no_grad()
    def export(self) -> Weights:
        """Return the arrays that inference needs."""
        arrays = dict(self.state_dict())
        arrays |= {"tables": self._smoothed(self.tables), "settings": 4 * self._smoothed(self.settings)}
        arrays |= {
            "priors": self.log_priors(),
            **{name: arrays[name] / 4 for name in ("context.weight", "context.bias")},
        }
        return {name: array.numpy().astype(np.float32) for name, array in arrays.items()}
