"""Fit the constants of shoots and sequences: python -m training.combine PHOTOS. It takes about a minute."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize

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
STRANGER_LINKS = 0.002  # The share of pairs of different scenes that may pass for one.
# Where the search starts, as a round guess and the size of its first steps. Positive values are searched as logs.
SEARCHED = {"bias": (0, 1), "strangers": (-2, 1)}
SEARCHED_LOGS = {"link_margin": 3, "core_share": 0.5, "tie": 4, "tie_halved_s": 60, "most_ties": 8}


class Shoot:
    """A shoot's clues, with each frame's true light, and the numbers of its light and its scene."""

    def __init__(self, photos: Archive, rng: np.random.Generator, kind: tuple[int, int], timed: bool) -> None:
        frames = list(make_shoot(photos, rng, *kind, pace_s=np.exp(rng.uniform(np.log(5), np.log(80)))))
        shots = (observe(Photo(frame.pixels, frame.camera), Options(faces=False)) for frame in frames)
        seen = [(frame, shot.clues) for frame, shot in zip(frames, shots, strict=True) if shot.clues]
        self.clues = [Clues(x.light, x.palettes, f.time_s if timed else np.nan, None, x.log_prior) for f, x in seen]
        self.truths_uv = np.array([uv_from_white(frame.truth, frame.camera) for frame, _ in seen])
        self.lights, scenes = np.array([(frame.light, frame.scene) for frame, _ in seen]).T
        self.pairs = np.triu(np.ones((len(seen), len(seen)), bool), 1)
        self.same_light = np.equal.outer(self.lights, self.lights)
        self.same_scene = np.equal.outer(scenes, scenes) & self.same_light

    def cost(self, tuning: Tuning) -> float:
        """Degrees of error, plus half the spread under one light, plus 0.2 for each 1% of wrong merges."""
        found, groups = np.empty((len(self.clues), 2)), np.empty(len(self.clues))
        for number, group in enumerate(find_groups(self.clues, tuning)):
            scenes = [pool([self.clues[index].light for index in scene], tuning.frame_correlation) for scene in group]
            members = np.concatenate(group)
            found[members], groups[members] = pool(scenes, tuning.scene_correlation).mean_uv, number
        whites, truths = rgb_from_uv(found), rgb_from_uv(self.truths_uv)
        spread, merged, apart = score(whites, truths, self.lights, groups)
        return angle_deg(whites, truths).mean() + spread / 2 + 20 * merged / max(apart, 1)


def logistic(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the weights of a logistic regression, with a faint ridge that keeps them finite."""
    signed = features * np.where(labels, 1, -1)[:, None]
    return minimize(lambda w: np.logaddexp(0, -signed @ w).sum() + 1e-3 * w @ w, np.zeros(features.shape[1])).x


def fit_scenes(shoots: list[Shoot]) -> dict[str, Any]:
    """Fit what can be read off pairs of frames."""
    features = np.concatenate([scene_features(shoot.clues)[shoot.pairs] for shoot in shoots])
    same_scene = np.concatenate([shoot.same_scene[shoot.pairs] for shoot in shoots])
    same_light = np.concatenate([shoot.same_light[shoot.pairs] for shoot in shoots])
    errors = [np.array([each.light.mean_uv for each in shoot.clues]) - shoot.truths_uv for shoot in shoots]
    products = np.concatenate([(each @ each.T)[shoot.pairs] for each, shoot in zip(errors, shoots, strict=True)])
    squares = [np.add.outer(*[np.vecdot(each, each)] * 2) / 2 for each in errors]
    scales = np.concatenate([each[shoot.pairs] for each, shoot in zip(squares, shoots, strict=True)])
    balanced = np.concatenate([overlaps(np.array([x.palettes[1] for x in s.clues]))[s.pairs] for s in shoots])
    relit_overlap = np.quantile(balanced[~same_scene], 1 - STRANGER_LINKS)
    return {
        "frame_correlation": products[same_scene].sum() / scales[same_scene].sum(),
        "scene_correlation": products[same_light & ~same_scene].sum() / scales[same_light & ~same_scene].sum(),
        "same_scene": logistic(features, same_scene),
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


def search(shoots: list[Shoot], known: dict[str, Any], rng: np.random.Generator) -> Tuning:
    """Find the rest by the cross-entropy method, as groups change in jumps. Each round draws its own shoots."""

    def tuning(values: np.ndarray) -> Tuning:
        bias, strangers, *logs = values
        same_scene = known["same_scene"] + [bias, 0, 0, 0]
        positive = dict(zip(SEARCHED_LOGS, np.exp(logs), strict=True))
        return Tuning(**known | positive | {"same_scene": same_scene, "strangers": strangers})

    mean, steps = np.array([*SEARCHED.values(), *((np.log(value), 0.5) for value in SEARCHED_LOGS.values())]).T
    for _ in range(8):
        drawn, moves = rng.choice(len(shoots), len(shoots) // 2, replace=False), rng.normal(0, steps, (10, len(mean)))
        tried = mean + np.concatenate([moves, -moves])
        costs = [np.mean([shoots[index].cost(tuning(values)) for index in drawn]) for values in tried]
        best = tried[np.argsort(costs)[:6]]
        mean, steps = best.mean(axis=0), (steps + best.std(axis=0)) / 2
    print("cost", np.mean([shoot.cost(tuning(mean)) for shoot in shoots]))
    return tuning(mean)


def train(folder: Path, output: Path = data.FOLDER, seed: int = 0) -> None:
    sets = [dict(np.load(folder / f"{stem}.npz")) for stems in TRAINING_SETS.values() for stem in stems]
    known, rng = fit_views(sets, np.random.default_rng(seed)), np.random.default_rng(seed)
    shoots = [Shoot(sets[n // 10 % len(sets)], rng, KINDS[n % len(KINDS)], timed=n % 2 == 0) for n in range(SHOOTS)]
    tuning = search(shoots, known | fit_scenes(shoots), rng)
    print(tuning)
    np.savez(output / "combine.npz", **tuning._asdict())


if __name__ == "__main__":
    train(Path(sys.argv[1]))
