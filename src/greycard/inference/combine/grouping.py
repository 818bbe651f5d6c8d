"""Which photos share a light.

First the frames of one scene are gathered, by their colours: these share a light, and also their errors. Then
scenes are merged for as long as one light explains two groups better than two lights do, given the time between them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import nan
from operator import itemgetter

import numpy as np

from greycard.inference.combine.likeness import overlaps
from greycard.inference.combine.pooling import Normal, pool
from greycard.inference.combine.tuning import Tuning

CROWD = 48  # The size of the shoots for which the odds were fitted. Among more frames, chance likenesses abound.
_BLOCK = 512  # Photos are compared with this many neighbours in time, so cost grows linearly with the shoot.
_ANOTHER_DAY_S = 13 * 3600  # Up to here, a gap may be two bodies' clocks set to different zones.
_SAME_LIGHT_UV = 0.01  # Lights this close count as one.

Scene = list[int]


@dataclass(frozen=True, eq=False, slots=True)
class Clues:
    """What grouping needs of one photo.

    Attributes:
        light: Its posterior's moments.
        palettes: (2, bins) as taken, and as balanced for that light.
        time_s: When it was taken; NaN if unknown.
        clock: Which camera's clock says so.
        log_prior: The log of the prior's density at its light; on a common one, photos may agree by chance.
    """

    light: Normal
    palettes: np.ndarray
    time_s: float = nan
    clock: str | None = None
    log_prior: float = 1.5


def find_groups(photos: Sequence[Clues], tuning: Tuning) -> list[list[Scene]]:
    """Return the scenes under each light, as indices into `photos`."""
    groups = [
        [block[part].tolist()]
        for block in blocks_in_time(photos)
        for part in _gather([photos[index] for index in block], tuning)
    ]
    while True:
        count, blocks = len(groups), _blocks(np.arange(len(groups)))
        groups = [each for block in blocks for each in _merge([groups[index] for index in block], photos, tuning)]
        if len(blocks) == 1 or len(groups) > 0.9 * count:
            return groups


def blocks_in_time(photos: Sequence[Clues]) -> list[np.ndarray]:
    return _blocks(np.argsort([photo.time_s for photo in photos], kind="stable"))


def _blocks(indices: np.ndarray) -> list[np.ndarray]:
    return np.array_split(indices, -(-len(indices) // _BLOCK))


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


def _stacked(lights: Sequence[Normal]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([light.mean_uv for light in lights]), np.array([light.covariance_uv for light in lights])


def _disagreement(offsets: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared Mahalanobis length of (..., 2) offsets, and the log determinant of (..., 2, 2)."""
    u, v, uu, uv, vv = offsets[..., 0], offsets[..., 1], *(covariances[..., i, j] for i, j in ((0, 0), (0, 1), (1, 1)))
    determinant = uu * vv - uv**2
    return (u * u * vv - 2 * u * v * uv + v * v * uu) / determinant, np.log(determinant)


def scene_features(photos: Sequence[Clues]) -> np.ndarray:
    """Return (photos, photos, 4): 1, the overlap of colours, what balancing adds to it, and the lights' distance."""
    as_taken, balanced = overlaps(np.stack([photo.palettes for photo in photos], axis=1))
    means, covariances = _stacked([photo.light for photo in photos])
    distance_sq, _ = _disagreement(means[:, None] - means, covariances[:, None] + covariances)
    return np.dstack([np.ones_like(as_taken), as_taken, np.maximum(balanced - as_taken, 0), np.sqrt(distance_sq)])


def _gather(photos: list[Clues], tuning: Tuning) -> list[Scene]:
    """Gather frames into scenes, by the odds between their frames.

    The best links count most, as the two ends of a scene may share little. The mean link has a say too,
    or a light that drifts would be chained into one.
    """
    times = np.array([photo.time_s for photo in photos])
    gaps = np.abs(times[:, None] - times)
    crowd = np.log(max(len(photos) / CROWD, 1))
    doubt = np.nan_to_num((crowd + tuning.later) * gaps / (gaps + tuning.tie_halved_s), nan=crowd)
    mean = scene_features(photos) @ tuning.same_scene - doubt
    best, sizes = mean / tuning.link_softness, np.ones(len(photos))

    def join(kept: int, gone: int) -> np.ndarray:
        sizes[kept] += sizes[gone]
        share = sizes[gone] / sizes[kept]
        mean[kept] = mean[:, kept] = (1 - share) * mean[kept] + share * mean[gone]
        best[kept] = best[:, kept] = np.logaddexp(best[kept] + np.log1p(-share), best[gone] + np.log(share))
        return np.minimum(best[kept] * tuning.link_softness, mean[kept] + tuning.link_margin)

    return _agglomerate(mean.copy(), join)


def _ties(parts: list[list[Clues]], tuning: Tuning) -> np.ndarray:
    """Return (parts, parts) log odds from frames that follow each other, in one camera or among all of them."""
    timed = [(photo.time_s, photo.clock, part) for part, photos in enumerate(parts) for photo in photos]
    timed = sorted((entry for entry in timed if not np.isnan(entry[0])), key=itemgetter(0))
    ties = np.zeros((len(parts), len(parts)))
    latest: dict[str | None, int] = {}
    for index, (time_s, clock, part) in enumerate(timed):
        for earlier in {index - 1, latest.get(clock, -1)} - {-1}:
            ties[part, timed[earlier][2]] += tuning.tie / (1 + (time_s - timed[earlier][0]) / tuning.tie_halved_s)
        latest[clock] = index
    return ties + ties.T


def _merge(groups: list[list[Scene]], photos: Sequence[Clues], tuning: Tuning) -> list[list[Scene]]:
    """Merge groups of scenes by the odds of one light against two: a Bayes factor, times odds from the clocks."""

    def light(scene: Scene) -> Normal:
        return pool([photos[index].light for index in scene], tuning.frame_correlation)

    means, covariances = _stacked([pool(list(map(light, group)), 0.0) for group in groups])
    parts = [[photos[index] for scene in group for index in scene] for group in groups]
    starts, ends = (np.array([f.reduce([each.time_s for each in part]) for part in parts]) for f in (np.fmin, np.fmax))
    log_priors = np.array([sum(each.log_prior for each in part) / len(part) for part in parts])
    ties = _ties(parts, tuning)
    as_taken, balanced = overlaps(np.stack([np.mean([each.palettes for each in part], axis=0) for part in parts], 1))
    relit = (balanced > tuning.relit_overlap) & (balanced > as_taken + tuning.relit_gain)

    def log_odds(index: int) -> np.ndarray:
        spread = tuning.core_share * (covariances + covariances[index]) + _SAME_LIGHT_UV**2 * np.eye(2)
        distance_sq, log_determinant = _disagreement(means - means[index], spread)
        agreement = -0.5 * (distance_sq + log_determinant) - np.log(2 * np.pi) - (log_priors + log_priors[index]) / 2
        apart = np.maximum(starts - ends[index], starts[index] - ends) > _ANOTHER_DAY_S
        odds = agreement + tuning.strangers + np.minimum(ties[index], tuning.most_ties)
        return np.where(apart | relit[index], -np.inf, odds)

    def join(kept: int, gone: int) -> np.ndarray:
        both = pool([Normal(means[index], covariances[index]) for index in (kept, gone)], 0.0)
        means[kept], covariances[kept] = both.mean_uv, both.covariance_uv
        log_priors[kept] = (log_priors[kept] + log_priors[gone]) / 2
        starts[kept], ends[kept] = np.fmin(starts[kept], starts[gone]), np.fmax(ends[kept], ends[gone])
        relit[kept] = relit[:, kept] = relit[kept] | relit[gone]
        ties[kept] = ties[:, kept] = ties[kept] + ties[gone]
        return log_odds(kept)

    merged = _agglomerate(np.array([log_odds(index) for index in range(len(groups))]), join)
    return [[scene for index in part for scene in groups[index]] for part in merged]
