"""The pictures that the network learns from."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.spaces import SRGB
from greycard.inference.explanations import Verdict
from greycard.spectral import builtin
from training.everyday import Everyday
from training.rendered import drawn
from training.rendered.colour import REFERENCE_FROM_SRGB, chroma, decoded, mixed, tensor
from training.rendered.rooms import room
from training.scene.photos import Photos


@dataclass(frozen=True)
class Source:
    """A kind of picture: its share of a batch, its verdict, its light's weight, and the share that is relit."""

    share: float
    verdict: Verdict
    light_weight: float
    relit: float = 0.0


SOURCES = {
    "ordinary": Source(0.19, Verdict.RIGHT, 1.0, 0.25),
    "colourful": Source(0.27, Verdict.RIGHT, 1.0, 0.12),
    "indoors": Source(0.28, Verdict.RIGHT, 1.0, 0.58),
    "room": Source(0.17, Verdict.RIGHT, 0.7, 0.9),
    "face": Source(0.06, Verdict.RIGHT, 0.7, 0.05),
    "measured": Source(0.28, Verdict.RIGHT, 1.0, 0.62),
    "studio": Source(0.06, Verdict.RIGHT, 1.0, 0.05),
    "chart": Source(0.025, Verdict.RIGHT, 1.0, 0.2),
    "cast": Source(0.09, Verdict.CAST, 0.25),
    "mood": Source(0.11, Verdict.MOOD, 0.0),
    "toned": Source(0.02, Verdict.MADE, 0.3),
    "graphic": Source(0.03, Verdict.MADE, 0.0),
    "specimen": Source(0.02, Verdict.MADE, 0.0),
    "plain": Source(0.005, Verdict.MADE, 0.0),
}


_AGREEING = {None: SOURCES, "keep": SOURCES.keys() - {"cast"}, "fix": {"cast"}, "unsure": {"cast", "mood"}}


class Picture(NamedTuple):
    srgb: np.ndarray  # (side, side, 3) uint8
    own_uv: np.ndarray  # (2,) its light
    subject: str  # The folder that it came from.
    strengths: np.ndarray | None = None  # (side, side, 3) of its lights as they are stored, if they are known.


def _column(path: Path, name: str) -> dict[str, str]:
    with path.open(newline="") as file:
        return {row["file"]: row[name] for row in csv.DictReader(file)}


def sources_of(names: Iterable[str], everyday: Path) -> dict[str, list[str]]:
    """Sort everyday photos by their labels, and leave out those on which the two sets of labels disagree.

    labels.csv lists the photos whose colour is far from neutral, as the folder's verdicts.csv does for fewer.
    """
    labels = _column(Path(__file__).with_name("labels.csv"), "label")
    verdicts, sources = _column(everyday / "verdicts.csv", "verdict"), defaultdict(list)
    for name in names:
        label = labels.get(name, "face" if name.startswith("faces/") else "ordinary")
        if label in _AGREEING[verdicts.get(name)]:
            sources[label].append(name)
        elif verdicts.get(name) == "fix" and label != "mood":
            sources["cast"].append(name)
    return sources


def _own_light(srgb: np.ndarray, source: str) -> np.ndarray:
    """Guess a photo's light from its bright, nearly white things, as none was measured.

    With a right photo taken to have no cast at all, a network learns to leave rooms a little warm.
    """
    if source not in ("ordinary", "colourful", "cast", "toned"):
        return np.zeros(2)
    small = tensor(np.asarray(Image.fromarray(srgb).resize((28, 28), Image.BOX)) / 255).permute(2, 0, 1)[None]
    linear = mixed(REFERENCE_FROM_SRGB, decoded(small)) + 1e-4
    uv, bright = chroma(linear).flatten(2)[0], (linear.mean(1) ** 2 * (small.amax(1) < 0.97)).flatten() + 1e-9
    tinted = source in ("cast", "toned")
    centre = uv @ bright**1.5 / (bright**1.5).sum() if tinted else torch.zeros(2)
    for _ in range(2):
        weights = bright * (-0.5 * ((uv - centre[:, None]) ** 2).sum(0) / (0.15 if tinted else 0.07) ** 2).exp()
        centre = (uv @ weights + 0.03 * bright.sum() * centre) / (weights.sum() + 0.03 * bright.sum())
    return centre.numpy() * (1.15 if tinted else 0.6)  # A camera's cast is deeper in the mid-tones.


def _developed(balanced: np.ndarray, blown: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render a (3, side, side) rightly balanced reference image with a random look, and white where it was `blown`."""
    green = balanced[1][balanced[1] > 0]
    exposure = np.sqrt(0.16 / green.mean() * 0.7 / np.quantile(green, 0.97)) * np.exp(rng.normal(0, 0.2))
    linear = (np.minimum(balanced.transpose(1, 2, 0) * exposure, 1) @ SRGB.rgb_from_reference.T).clip(0, 1)
    linear[blown] = 1
    curved = max(rng.uniform(-0.3, 1), 0)
    contrast = 1 + 0.5 * curved
    shoulder = 5 ** (contrast - 1) * (1 + 2 * curved) - 1
    raised = linear**contrast
    return np.rint(255 * SRGB_CURVE.encode(raised * (1 + shoulder) / (1 + shoulder * raised))).astype(np.uint8)


def _papers_srgb() -> np.ndarray:
    papers = builtin.surfaces("munsell")
    seen = builtin.sensor("cie-1931").resample(papers.wavelengths_nm).values
    seen = SRGB.rgb_from_xyz @ (seen * builtin.light("D65").resample(papers.wavelengths_nm).values)
    return (papers.curves @ seen.T / seen.sum(axis=1)).clip(0, 1)


def gather(
    everyday: Everyday, sources: dict[str, list[str]], measured: Photos | None, rng: np.random.Generator
) -> dict[str, list[Picture]]:
    """Return the pictures of each source: the named everyday photos, the raw ones rendered, and drawn ones."""
    pictures = {
        source: [(everyday.photos[name], name.rpartition("/")[0]) for name in found]
        for source, found in sources.items()
    }
    if measured is not None:
        pairs = zip(measured.balanced(), measured.images.max(axis=1) > 0.93, strict=True)
        pictures["measured"] = [(_developed(*each, rng), "") for each in pairs]
    names = [name for found in sources.values() for name in found]
    count, papers = max(len(names) // 16, 1), _papers_srgb()
    pictures["chart"] = [(drawn.chart(papers, rng), "") for _ in range(count)]
    sitters = [*rng.choice(sources["face"], count), *rng.choice(names, count // 2)]
    pictures["studio"] = [(drawn.on_backdrop(everyday.photos[name], rng), "") for name in sitters]
    for draw in (drawn.toned, drawn.graphic, drawn.specimen, drawn.plain):
        chosen = rng.choice(names, count * (2 if draw is drawn.graphic else 1))
        pictures[draw.__name__] = [(draw(everyday.photos[name], rng), "") for name in chosen]
    views = [everyday.photos[name] for source in ("ordinary", "colourful") for name in sources[source]]
    rooms = (room(views, papers, rng) for _ in range(len(names) // 4))
    return {
        source: [Picture(srgb, _own_light(srgb, source), subject) for srgb, subject in found]
        for source, found in pictures.items()
    } | {"room": [Picture(srgb, np.zeros(2), "", strengths) for srgb, strengths in rooms]}
