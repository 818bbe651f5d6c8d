"""Which photos share a light.

First the frames of one scene are gathered, by their colours: these share a light, and also their errors. Then
scenes are merged for as long as one light explains two groups better than two lights do, given the time between them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import lgamma, nan

import cv2
import numpy as np

from greycard.inference.pooling import Normal, pool

FRAME_CORRELATION = 0.8
SCENE_CORRELATION = 0.35
_BLOCK = 512  # Photos are compared with this many neighbours in time, so cost grows linearly with the shoot.
_BINS, _BIN_UV = 24, 1 / 24
# Log odds that two frames show one scene under one light: a constant, then factors on the overlap of their colours,
# on how much balancing each by its own estimate improves that overlap, and on the distance between the estimates.
_SAME_SCENE = (-10.0, 14.0, -10.0, -0.5)
_STRICT_NATS = 2.0
_LOG_DENSITY_OF_LIGHTS = 2.0
_CROWDING = 1.0
_GAPS_S = (5, 60, 600, 3600, 6 * 3600, 48 * 3600)
_LOG_ODDS_AT_GAPS = (2.0, 1.0, -1.0, -2.5, -5.0, -30.0)
_TOGETHER_S = 60
_NO_TIME = -1.0
_CLOCK_ERROR_S = 13 * 3600  # Two bodies' clocks may be set to different zones, so such a gap says nothing.
_TAILS = 6.0


@dataclass(frozen=True, eq=False, slots=True)
class View:
    """What grouping needs of one photo.

    Attributes:
        light: Its posterior's moments.
        palettes: (2, bins) uint8 from `palettes`.
        time_s: When it was taken; NaN if unknown.
        clock: Which camera's clock says so.
    """

    light: Normal
    palettes: np.ndarray
    time_s: float = nan
    clock: str | None = None


def palettes(reference_rgb: np.ndarray, light_uv: np.ndarray) -> np.ndarray:
    """Return root histograms of a thumbnail's log chroma, as taken and as balanced, wrapped around to stay small."""
    pixels = reference_rgb.reshape(-1, 3)
    logs = np.log(pixels[(pixels > 0).all(axis=1)])
    uv = logs[:, ::2] - logs[:, 1:2]
    roots = []
    for shift in (0, light_uv):
        cells = np.floor((uv - shift) * (2 / _BIN_UV)).astype(np.intp) % (2 * _BINS)
        counts = np.bincount(cells[:, 0] * 2 * _BINS + cells[:, 1], minlength=4 * _BINS**2).reshape(2 * _BINS, -1)
        smooth = cv2.blur(np.pad(counts.astype(np.float32), 1, "wrap"), (3, 3))[1:-1:2, 1:-1:2]
        roots.append(np.sqrt(smooth.clip(0).ravel() / max(smooth.max(), 1e-9)))
    return np.rint(255 * np.array(roots)).astype(np.uint8)


def find_groups(views: Sequence[View], across_scenes: bool = True) -> list[tuple[list[int], Normal]]:
    """Return each group's members, as indices into `views`, and its light.

    Without `across_scenes`, only frames whose very colours show that they share a light are grouped.
    """
    order = np.argsort([view.time_s for view in views], kind="stable")
    scenes = [
        _Scene(members, [views[index] for index in members])
        for block in np.array_split(order, -(-len(views) // _BLOCK))
        for members in (
            block[part].tolist() for part in _gather([views[index] for index in block], strict=not across_scenes)
        )
    ]
    groups = [[scene] for scene in scenes]
    while across_scenes:
        count, blocks = len(groups), np.array_split(np.arange(len(groups)), -(-len(groups) // _BLOCK))
        groups = [merged for block in blocks for merged in _merge([groups[index] for index in block])]
        if len(blocks) == 1 or len(groups) > 0.9 * count:
            break
    return [
        (sorted(index for scene in group for index in scene.members), pool([s.light for s in group], SCENE_CORRELATION))
        for group in groups
    ]


class _Scene:
    def __init__(self, members: list[int], views: list[View]) -> None:
        self.members, self.views = members, views
        self.light = pool([view.light for view in views], FRAME_CORRELATION)


def _agglomerate(scores: np.ndarray, join: Callable[[int, int], np.ndarray]) -> list[list[int]]:
    """Join the best pair until no score is positive; `join(kept, gone)` returns the new scores of `kept`."""
    parts = {index: [index] for index in range(len(scores))}
    joined = np.zeros(len(scores), bool)
    np.fill_diagonal(scores, -np.inf)
    while scores.max() > 0:
        kept, gone = sorted(divmod(int(scores.argmax()), len(scores)))
        parts[kept] += parts.pop(gone)
        joined[gone] = True
        scores[kept] = scores[:, kept] = np.where(joined, -np.inf, join(kept, gone))
        scores[gone] = scores[:, gone] = scores[kept, kept] = -np.inf
    return list(parts.values())


def _disagreement(offsets: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared Mahalanobis length of (..., 2) offsets, and the log determinant of (..., 2, 2)."""
    u, v, uu, uv, vv = offsets[..., 0], offsets[..., 1], *(covariances[..., i, j] for i, j in ((0, 0), (0, 1), (1, 1)))
    determinant = uu * vv - uv**2
    return (u * u * vv - 2 * u * v * uv + v * v * uu) / determinant, np.log(determinant)


def scene_features(views: Sequence[View]) -> np.ndarray:
    """Return (views, views, 4): what `_SAME_SCENE` weighs."""
    roots = np.stack([view.palettes for view in views], axis=1).astype(np.float32)
    roots /= np.maximum(np.linalg.norm(roots, axis=-1, keepdims=True), 1)
    as_taken, balanced = roots @ roots.mT
    means, covariances = np.array([v.light.mean_uv for v in views]), np.array([v.light.covariance_uv for v in views])
    distance_sq, _ = _disagreement(means[:, None] - means, covariances[:, None] + covariances)
    return np.stack([np.ones_like(as_taken), as_taken, balanced - as_taken, np.sqrt(distance_sq)], axis=-1)


def _gather(views: list[View], strict: bool) -> list[list[int]]:
    """Gather frames into scenes, by average linkage."""
    scores = scene_features(views) @ _SAME_SCENE - _STRICT_NATS * strict
    sizes = np.ones(len(views))

    def join(kept: int, gone: int) -> np.ndarray:
        sizes[kept] += sizes[gone]
        share = sizes[gone] / sizes[kept]
        return (1 - share) * scores[kept] + share * scores[gone]

    return _agglomerate(scores, join)


def _merge(groups: list[list[_Scene]]) -> list[list[_Scene]]:
    """Merge groups by the posterior odds of a mixture with an open number of lights (a Dirichlet process)."""
    lights = [pool([scene.light for scene in group], 0.0) for group in groups]
    means, covariances = np.array([x.mean_uv for x in lights]), np.array([x.covariance_uv for x in lights])
    sizes = np.array([len(group) for group in groups])
    log_gamma = np.array([0.0, *map(lgamma, range(1, 2 * sizes.sum() + 1))])
    views = [[view for scene in group for view in scene.views] for group in groups]
    starts, ends = (np.array([f.reduce([v.time_s for v in part]) for part in views]) for f in (np.fmin, np.fmax))
    names = [{view.clock for view in part} for part in views]
    clocks = np.array([[name in own for name in set().union(*names)] for own in names])

    def log_odds(index: int) -> np.ndarray:
        distance_sq, log_determinant = _disagreement(means - means[index], covariances + covariances[index])
        surprise = (_TAILS + 2) * np.log1p(distance_sq / _TAILS)
        evidence = -0.5 * (surprise + log_determinant) - np.log(2 * np.pi) - _LOG_DENSITY_OF_LIGHTS
        gaps = np.maximum(np.maximum(starts - ends[index], starts[index] - ends), 1)
        gaps[~(clocks @ clocks[index]) & (gaps > _TOGETHER_S) & (gaps < _CLOCK_ERROR_S)] = nan
        prior = np.nan_to_num(np.interp(np.log(gaps), np.log(_GAPS_S), _LOG_ODDS_AT_GAPS), nan=_NO_TIME)
        crowding = log_gamma[sizes + sizes[index]] - log_gamma[sizes] - log_gamma[sizes[index]]
        return evidence + prior + _CROWDING * crowding / (1 + np.nan_to_num(gaps) / _TOGETHER_S)

    def join(kept: int, gone: int) -> np.ndarray:
        both = pool([Normal(means[index], covariances[index]) for index in (kept, gone)], 0.0)
        means[kept], covariances[kept] = both.mean_uv, both.covariance_uv
        sizes[kept] += sizes[gone]
        clocks[kept] |= clocks[gone]
        starts[kept], ends[kept] = np.fmin(starts[kept], starts[gone]), np.fmax(ends[kept], ends[gone])
        return log_odds(kept)

    parts = _agglomerate(np.array([log_odds(index) for index in range(len(groups))]), join)
    return [[scene for index in part for scene in groups[index]] for part in parts]
