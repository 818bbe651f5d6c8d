"""Frames of one scene, each with a cast of its own from a camera's automatic balance, and how those casts differ."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from greycard.inference.combine.grouping import Clues, Scene, blocks_in_time
from greycard.inference.combine.likeness import LINK_ODDS, MILD_UV, UNSEEN_UV, Patches, match, overlaps
from greycard.inference.combine.tuning import Tuning

_NEIGHBOURS = 3  # Each frame is sought in this many before it, and in as many others of the likest colours.
_LONGEST_GAP_S = 600  # After this, a difference is more likely the light's own, as at sunset.


def find_linked(
    photos: Sequence[Clues], sketches: Sequence[np.ndarray], tuning: Tuning
) -> list[tuple[Scene, np.ndarray]]:
    """Return each scene, and (frames, 2) how far the cast of each of its frames lies from the middle one."""
    scenes = []
    for block in blocks_in_time(photos):
        clues = [photos[index] for index in block]
        links = _links(clues, [sketches[index] for index in block], tuning)
        labels, weights, pulls = np.arange(len(block)), np.zeros((len(block), len(block))), np.zeros((len(block), 2))
        for pair, shift_uv, weight in links:
            labels[labels == labels[pair[1]]] = labels[pair[0]]
            weights[np.ix_(pair, pair)] += weight * np.array([[1, -1], [-1, 1]])
            pulls[pair] += weight * np.array([-shift_uv, shift_uv])
        # Least squares. The frames' own lights have a faint say, which bounds the errors that add up along a walk.
        own = np.array([1 / np.trace(each.light.covariance_uv) for each in clues])
        own = np.minimum(own, MILD_UV**-2)  # However sure they are, a grey card's included, they do not undo a link.
        lights = np.linalg.solve(weights + np.diag(own), pulls + own[:, None] * [each.light.mean_uv for each in clues])
        for label in np.unique(labels):
            offsets = lights[labels == label] - np.median(lights[labels == label], axis=0)
            scenes.append((block[labels == label].tolist(), offsets * (np.hypot(*offsets.T) > UNSEEN_UV)[:, None]))
    return scenes


def _links(
    photos: list[Clues], sketches: list[np.ndarray], tuning: Tuning
) -> list[tuple[list[int], np.ndarray, float]]:
    """Return the pairs that show one scene, each with the shift from first to second, and its precision."""
    patches = lru_cache(maxsize=8 * _NEIGHBOURS)(lambda index: Patches(sketches[index]))
    likeness = overlaps(np.stack([photo.palettes for photo in photos], axis=1)).max(axis=0)
    links = []
    for later in range(len(photos)):
        near = max(later - _NEIGHBOURS, 0)
        for earlier in (*range(near, later), *np.argsort(likeness[later, :near])[-_NEIGHBOURS:].tolist()):
            if photos[later].time_s - photos[earlier].time_s > _LONGEST_GAP_S:
                continue
            found = match(patches(earlier), patches(later))
            linked = found.is_same_view(tuning, LINK_ODDS * len(photos))  # Among many, chance likenesses abound.
            if linked and np.hypot(*found.shift_uv) < 2 * MILD_UV:  # Each may be mildly off.
                doubt_uv = UNSEEN_UV + tuning.chance_shift * found.spread_uv
                links.append(([earlier, later], found.shift_uv, 16 * found.detail / doubt_uv**2))
    return links
