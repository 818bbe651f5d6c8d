"""The network for rendered photos, and what it sees of each pixel."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from greycard import data
from greycard.inference.posterior import Grid
from greycard.inference.products import product

_DARKEST = 2e-3  # Of the mean brightness: keeps logarithms of noise bounded.
_LEAST_CHANNEL = 0.02  # Of a pixel's brightness: saturated colours can leave the reference gamut.
_CONTEXT_PIXELS = 2.0


class Features(NamedTuple):
    """Per-pixel inputs for a batch of images.

    Attributes:
        planes: (batch, features, pixels) float32 descriptions that a change of light leaves alone.
        votes: (batch, 3, pixels) float32 1 where the pixel's colour, its edge to its neighbours, and its
            contrast with its surroundings count as evidence.
        cells: (batch, 3, pixels) the flat grid cell of the chroma of those three, wrapped round.
        mean_uv: (batch, 2) chroma of the mean colour.
    """

    planes: np.ndarray
    votes: np.ndarray
    cells: np.ndarray
    mean_uv: np.ndarray


@cache
def _blur_matrix(length: int) -> np.ndarray:
    offsets = np.arange(length)[:, None] - np.arange(length)
    weights = np.exp(-0.5 * (offsets / _CONTEXT_PIXELS) ** 2)
    return np.where(weights > 1e-3, weights, 0).astype(np.float32)


def _edges(rgb: np.ndarray, valid: np.ndarray, width: int) -> np.ndarray:
    """Return the mean absolute difference of (batch, 3, pixels) values to their valid neighbours."""
    total, count = np.zeros_like(rgb), np.full_like(valid, 1e-6)
    for step in (1, width):
        both = valid[..., step:] * valid[..., :-step]
        if step == 1:
            both[..., width - 1 :: width] = 0  # The end of a row is not beside the start of the next.
        difference = np.abs(rgb[..., step:] - rgb[..., :-step]) * both
        for side in (slice(step, None), slice(None, -step)):
            total[..., side] += difference
            count[..., side] += both
    return total / count


def describe(reference: np.ndarray, grid: Grid) -> Features:
    """Describe (batch, 3, side, side) float32 linear images in the reference space, at any exposure.

    Zero pixels are holes: they do not vote, and they leave no trace in their neighbours.
    """
    batch, _, side, _ = reference.shape
    rgb = np.maximum(reference.reshape(batch, 3, -1), 0)
    valid = (rgb.sum(axis=1, keepdims=True) > 0).astype(np.float32)
    count = np.maximum(valid.sum(axis=2, keepdims=True), 1)
    mean = rgb.sum(axis=2, keepdims=True) / count + np.float32(1e-30)
    rgb /= mean  # Now grey on average, so that all below is blind to the light.
    edge = _edges(rgb, valid, side)
    texture = edge.sum(axis=1, keepdims=True) / (
        rgb.sum(axis=1, keepdims=True) + edge.sum(axis=1, keepdims=True) + _DARKEST
    )

    blur = _blur_matrix(side)
    stack = np.concatenate([rgb, texture, valid], axis=1)
    around = (blur @ stack.reshape(batch, 5, side, side) @ blur).reshape(batch, 5, -1)
    around = around[:, :4] / (around[:, 4:] + np.float32(1e-6))

    colours = np.stack([rgb, edge, np.abs(rgb - around[:, :3]), around[:, :3]], axis=1)  # (batch, 4, 3, pixels)
    brightness = colours.sum(axis=2) / 3
    logs = np.log(np.maximum(colours, _LEAST_CHANNEL * brightness[:, :, None] + np.float32(1e-6)))
    chroma = logs[:, :, ::2] - logs[:, :, 1:2]
    level = np.log(brightness + _DARKEST)

    peak = level[:, :1].max(axis=2, keepdims=True)
    height = np.linspace(-1, 1, side, dtype=np.float32).repeat(side)
    planes = np.concatenate(
        [
            3 * chroma[:, 0],
            3 * (chroma[:, 1:] - chroma[:, :1]).reshape(batch, 6, -1),
            level[:, :1],
            level[:, 1:3] - level[:, :1] + 1.5,
            2 * (level[:, 3:] - level[:, :1]),
            np.exp(level[:, :1] - peak) * 3,
            6 * around[:, 3:] - 1,
            np.broadcast_to(height, valid.shape),
        ],
        axis=1,
    )
    mean_uv = np.log(mean[:, ::2] / mean[:, 1:2])
    shift = (mean_uv - np.array(grid.origin_uv, np.float32)[:, None]) / grid.step
    index = np.rint(chroma[:, :3] / grid.step + shift[:, None]).astype(np.int32) & (grid.size - 1)
    votes = valid * (brightness[:, :3] > _DARKEST)
    return Features(planes, votes, index[:, :, 0] * grid.size + index[:, :, 1], mean_uv[..., 0])


Weights = dict[str, np.ndarray]

ABSTENTION = 0.2  # A class whose pixels weigh less than this, on average, has little say.
HISTOGRAM_FLOOR = 1e-6  # Keeps the slope of the square root finite in training.


def prepared(stored: Weights) -> Weights:
    """Return weights as `scene_evidence` takes them: float32, with the tables transformed."""
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    weights["spectra"] = np.stack([cv2.dft(table) for table in weights.pop("tables")])
    return weights


@cache
def shipped_weights() -> Weights:
    return prepared(data.load("scene_rendered"))


def scene_evidence(features: Features, weights: Weights, unknown_sensor: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return two (size, size) log-likelihoods of the lights on the grid, for a batch of one image.

    The first is the pixels' vote, which moves with their colours. The second says which lights suit
    this kind of scene (indoors, say, or open country), and stays where it is.
    """
    planes, votes, cells = features.planes[0], features.votes[0], features.cells[0]
    classes, size, _ = weights["spectra"].shape

    def layer(name: str, values: np.ndarray) -> np.ndarray:
        result = product(weights[f"{name}.weight"], values)
        result += weights[f"{name}.bias"][:, None]
        return result

    hidden = layer("first", planes)
    hidden.clip(0, np.inf, out=hidden)
    summary = np.append(hidden @ votes[0] / (votes[0].sum() + 1), np.float32(unknown_sensor))
    context = layer("context", np.maximum(layer("summary", summary[:, None]), 0))
    nudge, gates, mixture = np.split(context, [len(hidden), len(hidden) + classes])
    hidden = layer("second", hidden)
    hidden += nudge
    scores = layer("third", hidden.clip(0, np.inf, out=hidden))
    shares = np.exp(scores.clip(-20, 20, out=scores), out=scores).reshape(len(votes), -1, votes.shape[1])
    shares *= votes[:, None]
    shares /= shares.sum(axis=2, keepdims=True) + ABSTENTION * (votes[0].sum() + 1)

    histograms = np.array(
        [np.bincount(index, share, size * size) for index, kind in zip(cells, shares, strict=True) for share in kind],
        dtype=np.float32,
    )
    # The floor adds the same to every light, so it need not be taken off again.
    roots = np.sqrt(histograms + np.float32(HISTOGRAM_FLOOR)) * (2 / (1 + np.exp(-gates)))
    total = np.zeros((size, size), np.float32)
    for root, spectrum in zip(roots.reshape(classes, size, size), weights["spectra"], strict=True):
        total += cv2.mulSpectrums(cv2.dft(root), spectrum, 0)
    setting = mixture[:, 0] @ weights["settings"].reshape(len(mixture), -1)
    return cv2.idft(total, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT), setting.reshape(size, size)
