"""How the light differs from place to place in a picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greycard import data
from greycard.colorimetry.chroma import rgb_from_uv, uv_from_rgb

_TRANSITION_NATS = 1.0  # From one light to plainly several. It is not a step, so that like frames get like answers.


def _softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Mixture:
    """What the scene's network says of the number of lights and, if there are several, of each.

    The lights are the warmest, the coolest and perhaps a third.

    Attributes:
        count_scores: (3,) log-likelihoods of one, two and three lights.
        colours_uv: (3, 2) the lights, up to a shift.
        log_spreads: (3,) of the mean error in each.
        share_scores: (3, side, side) over the picture, squashed square.
        green: (rows, columns) linear values of that picture, whose sides are a multiple of `side`.
        rendered: Whether it is a rendered photo.
    """

    count_scores: np.ndarray
    colours_uv: np.ndarray
    log_spreads: np.ndarray
    share_scores: np.ndarray
    green: np.ndarray
    rendered: bool

    @property
    def log_odds(self) -> float:
        """The evidence for several lights against one."""
        return float(np.logaddexp(*self.count_scores[1:]) - self.count_scores[0])

    @property
    def _limits(self) -> np.ndarray:
        """The evidence that several lights need to be the likelier, and to be plain."""
        return data.load("mixed")["limits"][int(self.rendered)]

    @property
    def chances(self) -> np.ndarray:
        """(3,) the probability of one, two and three lights."""
        return _softmax(self.count_scores + np.array([self._limits[0], 0, 0]))

    @property
    def count(self) -> int:
        return 1 if self.log_odds <= self._limits[0] else 2 + int(self.count_scores[1:].argmax())

    @property
    def plainness(self) -> float:
        """From 0 to 1, how far the lights count for someone who did not ask about them."""
        return min(max((self.log_odds - float(self._limits[1])) / _TRANSITION_NATS, 0), 1)

    @cached_property
    def shares(self) -> np.ndarray:
        """(side, side, count) each cell's share of each light. The less sure the mixture, the more even they are."""
        shares = _softmax(np.moveaxis(self.share_scores[: self.count], 0, -1))
        return shares + (np.tensordot(self.weights, shares) - shares) * min(2 * self.chances[0], 1) ** 2

    @cached_property
    def weights(self) -> np.ndarray:
        """(side, side) how much each cell counts towards the whole: more if it is bright, and a hole not at all."""
        side = self.share_scores.shape[-1]
        weights = np.sqrt(self.green.reshape(side, -1, side, len(self.green) // side).mean(axis=(1, 3))) + 1e-9
        return weights / weights.sum()

    @cached_property
    def offsets_uv(self) -> np.ndarray:
        """(count, 2) how each light differs from the light of the whole picture."""
        colours_uv = self.colours_uv[: self.count].astype(np.float64)
        return colours_uv - np.tensordot(self.weights, uv_from_rgb(self.shares @ rgb_from_uv(colours_uv)))

    @cached_property
    def map_uv(self) -> np.ndarray:
        """(side, side, 2) the same for the light on each cell."""
        return uv_from_rgb(self.shares @ rgb_from_uv(self.offsets_uv))

    def offset_at(self, points: np.ndarray) -> np.ndarray:
        """Return the (2,) mean of `map_uv` at (N, 2) x and y, given as fractions of the picture."""
        columns, rows = (points.clip(0, 0.999) * len(self.shares)).astype(np.intp).T
        return self.map_uv[rows, columns].mean(axis=0)
