"""The scene network: pixels vote for lights, in classes that training has learned.

A small network weighs each pixel for each class. Each class fills a histogram of chroma, whose square
root is convolved with the class's table of how such colours lie around the light. The sum over the
classes is the log-likelihood. training/scene/network.py is the same function with gradients.
"""

from functools import cache

import cv2
import numpy as np

from greycard import data
from greycard.inference.evidence.features import Features
from greycard.inference.products import product

Weights = dict[str, np.ndarray]

ABSTENTION = 0.2  # A class whose pixels weigh less than this, on average, has little say.
HISTOGRAM_FLOOR = 1e-6  # Keeps the slope of the square root finite in training.


def prepared(stored: Weights) -> Weights:
    """Return weights as `scene_evidence` takes them: float32, with the tables transformed."""
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    weights["spectra"] = np.stack([cv2.dft(table) for table in weights.pop("tables")])
    return weights


@cache
def shipped_weights(rendered: bool) -> Weights:
    return prepared(data.load("scene_rendered" if rendered else "scene_raw"))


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
