"""Which photos share a light.

First the frames of one scene are gathered, by their colours: these share a light, and also their errors. Then
scenes are merged for as long as one light explains two groups better than two lights do, given the time between them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import nan
from operator import itemgetter

import cv2
import numpy as np

from greycard.inference.combine.pooling import Normal, pool

_BLOCK = 512  # Photos are compared with this many neighbours in time, so cost grows linearly with the shoot.
_BINS, _BIN_UV = 24, 1 / 24
_LEAST_CAST_UV = 0.012  # Half a degree.
_ANOTHER_DAY_S = 13 * 3600  # Up to here, a gap may be two bodies' clocks set to different zones.

# The rest were tuned on shoots made of the training photos, as benchmarks/shoots.py makes them.
_FRAME_CORRELATION, _SCENE_CORRELATION = 0.9, 0.6
# Log odds that two frames show one scene under one light: a constant, then factors on the overlap of their colours,
# on how much balancing each by its own estimate improves that overlap, and on the distance between the estimates.
_SAME_SCENE = (-18.0, 22.0, -17.5, -1.6)
_LEAST_GAIN = -0.03
_CROWD, _CROWD_NATS = 48, 1.4  # Among more frames than this, chance likenesses abound.
_BURST_S, _LATER_NATS = 5.0, 2.0
_LINK_SOFTNESS_NATS, _LINK_MARGIN_NATS = 0.5, 3.3
_RELIT_OVERLAP, _RELIT_GAIN = 0.95, 0.03
_CORE_SHARE = 0.33  # Of a posterior's variance; the rest is its far tails, and errors that like scenes share.
_SAME_LIGHT_UV = 0.01
_LOG_ODDS_OF_STRANGERS = -2.35
_TIE_NATS, _TIE_HALVED_S, _MOST_TIES_NATS = 4.3, 60.0, 6.0


@dataclass(frozen=True, eq=False, slots=True)
class View:
    """What grouping needs of one photo.

    Attributes:
        light: Its posterior's moments.
        palettes: (2, bins) uint8 from `palettes`.
        time_s: When it was taken; NaN if unknown.
        clock: Which camera's clock says so.
        log_prior: The log of the prior's density at its light; on a common one, photos may agree by chance.
    """

    light: Normal
    palettes: np.ndarray
    time_s: float = nan
    clock: str | None = None
    log_prior: float = 1.5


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
    groups = []
    for block in _blocks(np.argsort([view.time_s for view in views], kind="stable")):
        for part in _gather([views[index] for index in block], own_casts=not across_scenes):
            members = block[part].tolist()
            groups.append([_Scene(members, [views[index] for index in members])])
    while across_scenes:
        count, blocks = len(groups), _blocks(np.arange(len(groups)))
        groups = [merged for block in blocks for merged in _merge([groups[index] for index in block])]
        if len(blocks) == 1 or len(groups) > 0.9 * count:
            break
    return [
        (
            sorted(index for scene in group for index in scene.members),
            pool([s.light for s in group], _SCENE_CORRELATION),
        )
        for group in groups
    ]


def _blocks(indices: np.ndarray) -> list[np.ndarray]:
    return np.array_split(indices, -(-len(indices) // _BLOCK))


class _Scene:
    """Frames of one scene: their indices, their views, and the light that they show together."""

    def __init__(self, members: list[int], views: list[View]) -> None:
        self.members, self.views = members, views
        self.light = pool([view.light for view in views], _FRAME_CORRELATION)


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


def _overlaps(palettes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how much (n, 2, bins) palettes overlap as taken, and as balanced: two (n, n) arrays of 0 to 1."""
    roots = palettes.swapaxes(0, 1).astype(np.float32)
    roots /= np.maximum(np.linalg.norm(roots, axis=-1, keepdims=True), 1)
    as_taken, balanced = roots @ roots.mT
    return as_taken, balanced


def _same_scene(views: list[View], own_casts: bool) -> np.ndarray:
    """Return (views, views) log odds of one scene under one light."""
    as_taken, balanced = _overlaps(np.array([view.palettes for view in views]))
    means, covariances = np.array([v.light.mean_uv for v in views]), np.array([v.light.covariance_uv for v in views])
    distance_sq, _ = _disagreement(means[:, None] - means, covariances[:, None] + covariances)
    constant, on_overlap, on_gain, on_distance = _SAME_SCENE
    gain = np.maximum(balanced - as_taken, _LEAST_GAIN)
    log_odds = constant + on_overlap * as_taken + on_gain * gain + on_distance * np.sqrt(distance_sq)
    times = np.array([view.time_s for view in views])
    gaps, crowd = np.abs(times[:, None] - times), _CROWD_NATS * np.log(max(len(views) / _CROWD, 1))
    log_odds -= np.nan_to_num((crowd + _LATER_NATS) * gaps / (gaps + _BURST_S), nan=crowd)
    return np.where(_shifted(views), -np.inf, log_odds) if own_casts else log_odds


def _shifted(views: list[View]) -> np.ndarray:
    """Return (views, views) whether two frames' colours would overlap better if one were given a cast."""
    roots = np.array([view.palettes[0] for view in views], np.float32)
    centre, shifted = roots @ roots.T, np.zeros((len(views), len(views)), bool)
    for step in ((0, 1), (1, 0), (1, -1)):
        ahead = roots @ np.roll(roots.reshape(-1, _BINS, _BINS), step, axis=(1, 2)).reshape(roots.shape).T
        # The top of the parabola through the overlaps one bin behind, at rest and one bin ahead.
        shifted |= np.abs(ahead - ahead.T) > 2 * _LEAST_CAST_UV / _BIN_UV * (2 * centre - ahead - ahead.T)
    return shifted


def _gather(views: list[View], own_casts: bool) -> list[list[int]]:
    """Gather frames into scenes.

    The best links count most, as the two ends of a scene may share little; the mean link has a say too,
    or a light that drifts would be chained into one.
    """
    mean = _same_scene(views, own_casts)
    best, sizes = mean / _LINK_SOFTNESS_NATS, np.ones(len(views))

    def join(kept: int, gone: int) -> np.ndarray:
        sizes[kept] += sizes[gone]
        share = sizes[gone] / sizes[kept]
        mean[kept] = mean[:, kept] = (1 - share) * mean[kept] + share * mean[gone]
        best[kept] = best[:, kept] = np.logaddexp(best[kept] + np.log1p(-share), best[gone] + np.log(share))
        return np.minimum(best[kept] * _LINK_SOFTNESS_NATS, mean[kept] + _LINK_MARGIN_NATS)

    return _agglomerate(mean.copy(), join)


def _ties(parts: list[list[View]]) -> np.ndarray:
    """Return (parts, parts) log odds from frames that follow each other, in one camera or among all of them."""
    timed = [(view.time_s, view.clock, part) for part, views in enumerate(parts) for view in views]
    timed = sorted((entry for entry in timed if not np.isnan(entry[0])), key=itemgetter(0))
    ties = np.zeros((len(parts), len(parts)))
    latest: dict[str | None, int] = {}
    for index, (time_s, clock, part) in enumerate(timed):
        for earlier in {index - 1, latest.get(clock, -1)} - {-1}:
            ties[part, timed[earlier][2]] += _TIE_NATS / (1 + (time_s - timed[earlier][0]) / _TIE_HALVED_S)
        latest[clock] = index
    return ties + ties.T


def _merge(groups: list[list[_Scene]]) -> list[list[_Scene]]:
    """Merge groups of scenes by the odds of one light against two: a Bayes factor, times odds from the clocks."""
    lights = [pool([scene.light for scene in group], 0.0) for group in groups]
    means, covariances = np.array([x.mean_uv for x in lights]), np.array([x.covariance_uv for x in lights])
    views = [[view for scene in group for view in scene.views] for group in groups]
    starts, ends = (np.array([f.reduce([v.time_s for v in part]) for part in views]) for f in (np.fmin, np.fmax))
    log_priors = np.array([np.mean([view.log_prior for view in part]) for part in views])
    ties = _ties(views)
    as_taken, balanced = _overlaps(np.array([np.mean([view.palettes for view in part], axis=0) for part in views]))
    relit = (balanced > _RELIT_OVERLAP) & (balanced > as_taken + _RELIT_GAIN)  # One scene under two lights.

    def log_odds(index: int) -> np.ndarray:
        spread = _CORE_SHARE * (covariances + covariances[index]) + _SAME_LIGHT_UV**2 * np.eye(2)
        distance_sq, log_determinant = _disagreement(means - means[index], spread)
        agreement = -0.5 * (distance_sq + log_determinant) - np.log(2 * np.pi) - (log_priors + log_priors[index]) / 2
        apart = np.maximum(starts - ends[index], starts[index] - ends) > _ANOTHER_DAY_S
        return np.where(
            apart | relit[index], -np.inf, agreement + _LOG_ODDS_OF_STRANGERS + np.minimum(ties[index], _MOST_TIES_NATS)
        )

    def join(kept: int, gone: int) -> np.ndarray:
        both = pool([Normal(means[index], covariances[index]) for index in (kept, gone)], 0.0)
        means[kept], covariances[kept] = both.mean_uv, both.covariance_uv
        log_priors[kept] = (log_priors[kept] + log_priors[gone]) / 2
        starts[kept], ends[kept] = np.fmin(starts[kept], starts[gone]), np.fmax(ends[kept], ends[gone])
        relit[kept] = relit[:, kept] = relit[kept] | relit[gone]
        ties[kept] = ties[:, kept] = ties[kept] + ties[gone]
        return log_odds(kept)

    parts = _agglomerate(np.array([log_odds(index) for index in range(len(groups))]), join)
    return [[scene for index in part for scene in groups[index]] for part in parts]
