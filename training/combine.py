"""Fit the constants of shoots and sequences: python -m training.combine PHOTOS. It takes about a minute."""

import sys
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.stats import chi2

from greycard import data
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import rgb_from_uv, uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.inference.combine.grouping import Clues, find_groups, scene_features
from greycard.inference.combine.likeness import Patches, match, overlaps, palette, sketch
from greycard.inference.combine.pooling import pool
from greycard.inference.combine.tuning import Tuning
from greycard.workflows.options import Options
from greycard.workflows.shoot import observe
from training.scene.photos import TRAINING_SETS
from training.shoots import Archive, in_reference, make_shoot, score, view

KINDS = [(1, 32), (1, 48), (2, 40), (8, 64), (8, 56)]  # Scenes under a light, and the side of the crops.
SHOOTS, PAIRS = 60, 1200
WALKS = 0.4
STRANGER_LINKS = 0.002  # The share of pairs of different scenes that may pass for one.
# Where the search starts. The signed values are added to the regression, which judges pairs and not groups.
SIGNED = {"bias": 0.0, "distance": 0.0}
POSITIVE = {"link_margin": 3, "link_softness": 0.5, "later": 2, "tie": 4, "most_ties": 8}
GATHERING = ["bias", "distance", "link_margin", "link_softness"]
LEAST_GAIN = 0.005


class Shoot:
    """A shoot's clues, with each frame's true light, and the numbers of its light and its scene."""

    def __init__(self, photos: Archive, rng: np.random.Generator, kind: tuple[int, int], timed: bool) -> None:
        frames = list(make_shoot(photos, rng, *kind, pace_s=np.exp(rng.uniform(np.log(5), np.log(80))), walks=WALKS))
        shots = (observe(Photo(frame.pixels, frame.camera), Options(faces=False)) for frame in frames)
        seen = [(frame, shot.clues) for frame, shot in zip(frames, shots, strict=True) if shot.clues]
        self.clues = [Clues(x.light, x.palettes, f.time_s if timed else np.nan, None, x.log_prior) for f, x in seen]
        self.truths_uv = np.array([uv_from_white(frame.truth, frame.camera) for frame, _ in seen])
        self.errors_uv = np.array([each.light.mean_uv for each in self.clues]) - self.truths_uv
        self.lights, scenes = np.array([(frame.light, frame.scene) for frame, _ in seen]).T
        self.pairs = np.triu(np.ones((len(seen), len(seen)), bool), 1)
        self.same_light = np.equal.outer(self.lights, self.lights)
        self.same_scene = np.equal.outer(scenes, scenes) & self.same_light

    def pauses_s(self) -> np.ndarray:
        """Return the pauses between the frames under one light; NaN if the times are unknown."""
        return np.diff([each.time_s for each in self.clues])[np.diff(self.lights) == 0]

    def cost(self, tuning: Tuning) -> float:
        """Degrees of error, plus half the spread under one light, plus 0.1 for each 1% of wrong merges."""
        found, groups = np.empty((len(self.clues), 2)), np.empty(len(self.clues))
        for number, group in enumerate(find_groups(self.clues, tuning)):
            scenes = [pool([self.clues[index].light for index in scene], tuning.frame_correlation) for scene in group]
            members = np.concatenate(group)
            found[members], groups[members] = pool(scenes, tuning.scene_correlation).mean_uv, number
        whites, truths = rgb_from_uv(found), rgb_from_uv(self.truths_uv)
        spread, merged, apart = score(whites, truths, self.lights, groups)
        return angle_deg(whites, truths).mean() + spread / 2 + 10 * merged / max(apart, 1)


def logistic(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the weights of a logistic regression, with a faint ridge that keeps them finite."""
    signed = features * np.where(labels, 1, -1)[:, None]
    return minimize(lambda w: np.logaddexp(0, -signed @ w).sum() + 1e-3 * w @ w, np.zeros(features.shape[1])).x


def correlation(pairs: np.ndarray) -> float:
    """Return the correlation within (count, 2, 2) pairs of errors, whose mean is taken as zero."""
    return float(2 * np.sum(pairs[:, 0] * pairs[:, 1]) / np.sum(pairs**2))


def fit_scenes(shoots: list[Shoot]) -> dict[str, Any]:
    """Fit what can be read off pairs of frames."""
    features = np.concatenate([scene_features(shoot.clues)[shoot.pairs] for shoot in shoots])
    same_scene = np.concatenate([shoot.same_scene[shoot.pairs] for shoot in shoots])
    same_light = np.concatenate([shoot.same_light[shoot.pairs] for shoot in shoots])
    errors = np.concatenate([shoot.errors_uv[np.argwhere(shoot.pairs)] for shoot in shoots])
    balanced = np.concatenate([overlaps(np.array([x.palettes[1] for x in s.clues]))[s.pairs] for s in shoots])
    relit_overlap = np.quantile(balanced[~same_scene], 1 - STRANGER_LINKS)
    return {
        "frame_correlation": correlation(errors[same_scene]),
        "scene_correlation": correlation(errors[same_light & ~same_scene]),
        "same_scene": logistic(features, same_scene),
        "core_share": np.median(features[same_light & ~same_scene, 3] ** 2) / chi2(2).median(),
        "strangers": np.log(np.sum(same_light & ~same_scene) / np.sum(~same_light)),
        "tie_halved_s": np.nanmean(np.concatenate([shoot.pauses_s() for shoot in shoots])),
        "relit_overlap": relit_overlap,
        "relit_gain": np.quantile(features[same_light & (balanced > relit_overlap), 2], 0.99),
    }


def fit_views(sets: list[Archive], rng: np.random.Generator) -> dict[str, Any]:
    """Fit the tests on matched patches, from a view with the next frame, a step aside, and another photo."""
    rows, feigned = [], []
    for number in range(PAIRS):
        photos, rendered = sets[number % len(sets)], bool(rng.integers(2))
        image, other = (in_reference(photos, index, rendered) for index in rng.choice(len(photos["images"]), 2, False))
        centre, side = rng.uniform(24, 40, 2), rng.uniform(36, 52)
        first = view(image, rng, centre, side, 0)
        patches = Patches(sketch(first))
        for source, motion in ((image, rng.exponential(0.2)), (image, 1), (other, 1)):
            zoom, turn = rng.normal(0, 0.1 * motion, 2)
            second = view(source, rng, centre + rng.normal(0, 8 * motion, 2), side * np.exp(zoom), turn / 2)
            cast_uv = rng.normal(0, 0.02 * motion, 2)
            second *= rgb_from_uv(cast_uv)
            found = match(patches, Patches(sketch(second)))
            rows.append([*found.features, overlaps(np.array([palette(first), palette(second)]))[0, 1]])
            if source is image and found.share > 0.5:
                feigned.append(np.hypot(*(found.shift_uv - cast_uv)) / max(found.spread_uv, 1e-6))
    features, kinds = np.array(rows), np.arange(len(rows)) % 3
    same_view = logistic(features[kinds != 0, :2], kinds[kinds != 0] == 1)
    same_view[0] -= max(np.quantile(features[kinds == 2, :2] @ same_view, 1 - STRANGER_LINKS), 0)
    same_shot = logistic(features[kinds != 1], kinds[kinds != 1] == 0)
    for name, odds in (("same view", features[:, :2] @ same_view), ("same shot", features @ same_shot)):
        print(name, "for the next frame, a step aside, another photo:", (odds.reshape(-1, 3) > 0).mean(axis=0))
    return {"same_view": same_view, "same_shot": same_shot, "chance_shift": np.quantile(feigned, 0.99)}


def search(shoots: list[Shoot], known: dict[str, Any]) -> Tuning:
    """Find the rest one at a time, stepping while the cost falls. Groups change in jumps, so there is no gradient."""

    def tuning(values: dict[str, float]) -> Tuning:
        own = {name: np.exp(value) if name in POSITIVE else value for name, value in values.items()}
        same_scene = known["same_scene"] + [own.pop("bias"), 0, 0, own.pop("distance")]
        return Tuning(**known | own | {"same_scene": same_scene})

    def cost(values: dict[str, float]) -> float:
        return float(np.mean([shoot.cost(tuning(values)) for shoot in shoots]))

    def descend(best: dict[str, float], names: list[str]) -> dict[str, float]:
        least = cost(best)
        for name in names:
            start = best
            for step in np.array([1, -1]) * (0.6 if name in POSITIVE else 1):
                while (found := cost(tried := best | {name: best[name] + step})) < least - LEAST_GAIN:
                    best, least = tried, found
                if best is not start:
                    break
            print(f"{name} {best[name]:.2f}: cost {least:.3f}", flush=True)
        return best

    # Scenes come first, with no merging: or that would make up for split scenes, and count their errors as unshared.
    start = SIGNED | {name: np.log(value) for name, value in POSITIVE.items()}
    gathered = descend(start | {"strangers": -np.inf}, [*GATHERING, "bias"])
    del gathered["strangers"]
    return tuning(descend(gathered, [name for name in start if name not in GATHERING]))


def scene_correlation(shoots: list[Shoot], tuning: Tuning) -> float:
    """Return the correlation of errors between the scenes of a group as they are found, which may be parts of one."""
    pairs = []
    for shoot in shoots:
        for group in find_groups(shoot.clues, tuning):
            pairs += combinations([shoot.errors_uv[scene].mean(axis=0) for scene in group], 2)
    return correlation(np.array(pairs))


def train(folder: Path, output: Path = data.FOLDER, seed: int = 0) -> None:
    sets = [dict(np.load(folder / f"{stem}.npz")) for stems in TRAINING_SETS.values() for stem in stems]
    known, rng = fit_views(sets, np.random.default_rng(seed)), np.random.default_rng(seed)
    shoots = [Shoot(sets[n // 10 % len(sets)], rng, KINDS[n % len(KINDS)], timed=n % 2 == 0) for n in range(SHOOTS)]
    tuning = search(shoots, known | fit_scenes(shoots))
    tuning = tuning._replace(scene_correlation=scene_correlation(shoots, tuning))
    print(tuning)
    np.savez(output / "combine.npz", **tuning._asdict())


if __name__ == "__main__":
    train(Path(sys.argv[1]))
