"""Fit the correction of rendered photos, and measure it on held-out ones: python -m training.correction EVERYDAY"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import colour
import numpy as np
from scipy.optimize import minimize

from greycard.colorimetry.adaptation import adaptation_matrix
from greycard.colorimetry.chroma import rgb_from_uv, uv_from_rgb, white_from_uv
from greycard.colorimetry.highlights import CLIP_FRACTION
from greycard.colorimetry.kernels import toned
from greycard.colorimetry.spaces import D65_XY, SRGB
from greycard.colorimetry.tone import tone_terms
from greycard.data import FOLDER
from training.everyday import Everyday, load_everyday

_SETS = ("places", "coco", "flickr8k")
_HELD_OUT_SCENE_EVERY = 5
_MEASURED_PIXELS = 512
_OFF_DIAGONAL = ~np.eye(3, dtype=bool)


class Pairs(NamedTuple):
    """Pixels of N photos in linear sRGB, with and without a cast."""

    shown: np.ndarray  # (N, pixels, 3)
    right: np.ndarray  # (N, pixels, 3)
    white: np.ndarray  # (N, 3)


def _sampled(everyday: Everyday, names: list[str], count: int, rng: np.random.Generator) -> np.ndarray:
    names = [name for name in names if name.startswith(_SETS)]
    photos = (everyday.photos[name].reshape(-1, 3) for name in rng.choice(names, count))
    return np.array([rng.choice(photo, _MEASURED_PIXELS) for photo in photos]) / 255


def wrong_presets(encoded: np.ndarray, maps: np.ndarray, rng: np.random.Generator) -> Pairs:
    """Render (N, pixels, 3) photos as cameras did with a wrong preset. The light is the cast in the mid-tones."""
    terms = np.concatenate([encoded, encoded**2, encoded[..., [0, 0, 1]] * encoded[..., [1, 2, 2]]], axis=-1)
    shown = SRGB.curve.decode(np.clip(terms @ rng.choice(maps.reshape(-1, 9, 3), len(encoded)), 0, 1))
    right = SRGB.curve.decode(encoded)
    unclipped = shown.max(axis=-1, keepdims=True) <= CLIP_FRACTION
    sums = [(np.sqrt(each @ SRGB.reference_from_rgb.T) * unclipped).sum(axis=1) + 1e-6 for each in (shown, right)]
    return Pairs(shown, right, white_from_uv(2 * uv_from_rgb(sums[0] / sums[1]), SRGB))


def plain_gains(encoded: np.ndarray, in_srgb: bool, rng: np.random.Generator) -> Pairs:
    """Lay gains on finished photos, in their own channels or in the reference camera's."""
    count = len(encoded)
    uv = rng.normal(0, 1, (count, 1)) * [0.2, -0.27] + rng.normal(0, 0.06, (count, 2))
    right, white = SRGB.curve.decode(encoded) * rng.uniform(0.6, 1, (count, 1, 1)), white_from_uv(uv, SRGB)
    if in_srgb:
        shown = right * (white / (white @ SRGB.reference_from_rgb[1])[:, None])[:, None]
    else:
        shown = (right @ SRGB.reference_from_rgb.T * rgb_from_uv(uv)[:, None]) @ SRGB.rgb_from_reference.T
    return Pairs(shown.clip(0, 1), right, white)


def _kinds(draw: Callable[[int], np.ndarray], maps: np.ndarray, rng: np.random.Generator) -> dict[str, Pairs]:
    return {
        "wrong presets": wrong_presets(draw(2000), maps, rng),
        "gains in sRGB": plain_gains(draw(400), True, rng),
        "gains in camera channels": plain_gains(draw(300), False, rng),
    }


def _fitted(numbers: np.ndarray) -> dict[str, np.ndarray]:
    channels = np.zeros((3, 3))
    channels[_OFF_DIAGONAL] = numbers[:6]
    return {"channels": channels + np.diag(1 - channels.sum(axis=1)), "contrast": numbers[6], "own_share": numbers[7]}


def _corrected(pairs: Pairs, fitted: dict[str, np.ndarray]) -> np.ndarray:
    terms = np.moveaxis(tone_terms(pairs.white, fitted), 0, -1)[..., None]
    return np.stack(toned(tuple(np.moveaxis(pairs.shown, -1, 0)), terms, None), axis=-1)


def _lab(linear: np.ndarray) -> np.ndarray:
    return colour.XYZ_to_Lab(linear.clip(0, 1) @ SRGB.xyz_from_rgb.T, D65_XY)


def _error(linear: np.ndarray, right_lab: np.ndarray) -> float:
    return float(colour.delta_E(_lab(linear), right_lab, method="CIE 2000").mean())


def fit(pairs: Pairs) -> dict[str, np.ndarray]:
    """Return the numbers of `tone_terms` that leave the least mean ΔE2000."""
    right_lab = _lab(pairs.right)
    best = minimize(
        lambda numbers: _error(_corrected(pairs, _fitted(numbers)), right_lab),
        [*SRGB.reference_from_rgb[_OFF_DIAGONAL].clip(0), 1.2, 0.4],
        bounds=[(0, 0.45)] * 6 + [(1, 2), (0, 1)],  # Channels that only add keep every light's gains positive.
        options={"ftol": 1e-5, "eps": 1e-5},
    )
    return _fitted(best.x.round(3))


def train(everyday: Everyday, folder: Path, seed: int = 0) -> None:
    """Write data/correction.npz, and print the share of the error that it leaves. `folder` has wrong_presets.npz."""
    rng, maps = np.random.default_rng(seed), np.load(folder / "wrong_presets.npz")["maps"]
    held_out = np.arange(len(maps)) % _HELD_OUT_SCENE_EVERY == 0
    kinds = _kinds(lambda count: _sampled(everyday, everyday.training, count, rng), maps[~held_out], rng)
    shown, right, white = map(np.concatenate, zip(*kinds.values(), strict=True))
    fitted = fit(Pairs(shown[:, :16].copy(), right[:, :16], white))
    np.savez(FOLDER / "correction.npz", **fitted)
    kinds = _kinds(lambda count: _sampled(everyday, everyday.held_out, count, rng), maps[held_out], rng)
    for kind, pairs in kinds.items():
        right_lab = _lab(pairs.right)
        by_matrix = pairs.shown @ np.array([adaptation_matrix(white, SRGB).T for white in pairs.white])
        before, matrix, tone = (_error(each, right_lab) for each in (pairs.shown, by_matrix, _corrected(pairs, fitted)))
        print(
            f"{kind}: ΔE2000 {before:.1f}; the matrix leaves {matrix / before:.1%}, the correction {tone / before:.1%}"
        )


if __name__ == "__main__":
    train(load_everyday(Path(sys.argv[1]), _SETS), Path(sys.argv[1]))
