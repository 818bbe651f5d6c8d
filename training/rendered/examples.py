"""The pictures that the network learns from, and random views of them."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.spaces import SRGB
from greycard.inference.evidence.rendered import SIDE
from greycard.inference.explanations import Verdict
from greycard.spectral import builtin
from training.everyday import Everyday
from training.rendered import drawn
from training.rendered.casts import cast_between, with_casts
from training.rendered.colour import REFERENCE_FROM_SRGB, chroma, decoded, halved, mixed, pixel_weights, power, tensor
from training.rendered.relighting import relit
from training.rendered.rooms import room
from training.rendered.shares import made_up_light, restored
from training.scene.photos import Photos

UNKNOWN = -100  # A verdict that the loss passes over.
# A laid-on cast below the first size leaves a photo right, and from the second up it wants removing.
_FAINT_UV, _PLAIN_UV = 0.045, 0.11
_CAST_SHARE, _WINDOW_SHARE = 0.66, 0.15
# Light that strays less than the first from its mean is one light, and from the second up it is plainly mixed.
_EVEN_UV, _UNEVEN_UV = 0.035, 0.075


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


class Batch(NamedTuple):
    colour: Tensor  # As the network takes them.
    brightness: Tensor
    light_uv: Tensor  # (N, 2)
    light_weight: Tensor  # (N,)
    verdict: Tensor  # (N,)
    subjects: list[str]
    count: Tensor  # (N,) one less than the number of lights
    relit: Tensor  # (N,) whether the rest is known to the pixel
    map_uv: Tensor  # (N, 2, 28, 28) from the light of the whole
    offsets_uv: Tensor  # (N, 3, 2) likewise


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


def _view(picture: Picture, whole: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """Crop, flip and turn a picture, and its strengths if it has them, as planes.

    `whole` keeps most of it, as a verdict on the whole may not fit a part.
    """
    side, images = len(picture.srgb), [each for each in (picture.srgb, picture.strengths) if each is not None]
    extent = side * (1 - rng.random() ** 1.5 * (0.3 if whole else 0.8) * rng.uniform(0.4, 1, 2))
    corner = rng.uniform(0, side - extent)
    how = Image.Resampling(rng.choice([Image.BICUBIC, Image.BILINEAR, Image.NEAREST], p=(0.5, 0.3, 0.2)))
    flip, turns = rng.choice([-1, 1]), rng.integers(1, 4) * (rng.random() < 0.03)
    views = (Image.fromarray(each).resize((SIDE, SIDE), how, (*corner, *(corner + extent))) for each in images)
    return [np.rot90(np.asarray(each)[:, ::flip], turns).transpose(2, 0, 1) for each in views]


def _add_window(picture: Tensor, strengths: Tensor, view: Tensor, rng: np.random.Generator) -> None:
    """Open a bright window on `view` in a picture, and let the cool light fill it."""
    (top, left), (height, width) = rng.integers(0, (20, 46)), rng.integers(10, 34, 2)
    window = np.s_[:, 2 * top : 2 * (top + height), 2 * left : 2 * (left + width)]
    outside = power(view[window], rng.uniform(0.4, 1)) * rng.uniform(0.9, 1.3)
    picture *= rng.uniform(0.7, 1)
    picture[window] = outside.clamp(max=1)
    strengths[0] -= rng.uniform(0, 3)
    strengths[0, top : top + height, left : left + width] = 12


def draw_batch(pictures: dict[str, list[Picture]], maps: np.ndarray, count: int, rng: np.random.Generator) -> Batch:
    """Return views of random pictures, with casts laid on many of those that were right."""
    shares = np.array([SOURCES[name].share for name in pictures])
    names = rng.choice(list(pictures), count, p=shares / shares.sum())
    chosen = [pictures[name][rng.integers(len(pictures[name]))] for name in names]
    verdict = np.array([SOURCES[name].verdict for name in names])
    views = [_view(each, kind != Verdict.RIGHT, rng) for each, kind in zip(chosen, verdict, strict=True)]
    fine = torch.from_numpy(np.array([view[0] for view in views], order="C")) / 255
    several = rng.random(count) < [SOURCES[name].relit for name in names]
    strengths = torch.from_numpy(made_up_light(halved(fine[several]).numpy(), rng))
    for index, strength in zip(np.flatnonzero(several), strengths, strict=True):
        if known := views[index][1:]:
            strength[:] = tensor(restored(known[0][:, ::2, ::2]) * rng.uniform(1, 2.2) + rng.normal(0, 0.4, (3, 1, 1)))
        elif rng.random() < _WINDOW_SHARE:
            _add_window(fine[index], strength, fine[rng.choice(np.flatnonzero(verdict == Verdict.RIGHT))], rng)

    def jitter(sd: float) -> Tensor:
        return tensor(np.exp(rng.normal(0, sd, (count, 1, 1, 1))))

    srgb = halved(fine)
    grey = srgb.mean(1, keepdim=True)
    dimmed = tensor(np.where(rng.random(count) < 0.06, rng.uniform(0.3, 1, count), 1))[:, None, None, None]
    right = (power(torch.lerp(grey, srgb, 1.1 * jitter(0.22)), jitter(0.18)) * jitter(0.07) * dimmed).clamp(0, 1)
    shown, laid = right.clone(), (verdict == Verdict.RIGHT) & (rng.random(count) < _CAST_SHARE) & ~several
    shown[laid] = with_casts(right[laid], maps, rng)
    own_uv = tensor(np.array([each.own_uv for each in chosen]))
    map_uv, offsets_uv = torch.zeros(count, 2, SIDE // 4, SIDE // 4), torch.zeros(count, 3, 2)
    three = torch.zeros(count, dtype=torch.bool)
    if several.any():
        right[several], lit = relit(right[several], own_uv[several], strengths, maps, rng)
        shown[several], map_uv[several], offsets_uv[several], three[several] = lit
        own_uv[several] = 0
    right, colour = (mixed(REFERENCE_FROM_SRGB, decoded(each)).relu() for each in (right, shown.clamp_min(0.002)))
    cast_uv = cast_between(right, colour) * tensor(laid | several)[:, None]
    size = cast_uv.norm(dim=1).numpy()
    verdict = np.where(size > _PLAIN_UV, Verdict.CAST, np.where(size > _FAINT_UV, UNKNOWN, verdict))
    weights = pixel_weights(colour)
    whole_uv = (map_uv * weights).sum((2, 3))
    map_uv, offsets_uv = map_uv - whole_uv[..., None, None], offsets_uv - whole_uv[:, None]
    uneven = (map_uv.norm(dim=1, keepdim=True) * weights).sum((1, 2, 3)).numpy()
    lights = np.where(uneven > _UNEVEN_UV, 1 + three.numpy(), np.where(uneven > _EVEN_UV, UNKNOWN, 0))
    doubtful = np.isin(names, ("cast", "mood")) | ((names == "indoors") & ~several & (rng.random(count) < 0.6))
    lights[doubtful] = UNKNOWN  # These real photos may have any number.
    verdict = np.where(lights > 0, Verdict.CAST, np.where(uneven > _EVEN_UV, UNKNOWN, verdict))

    # A large photo is sampled, not averaged, so its detail is sharper and noisier than a thumbnail's.
    detail = (fine[:, 1:2] + 0.03) / interpolate(srgb[:, 1:2] + 0.03, scale_factor=2)
    noise = 0.03 * tensor(rng.random((count, 1, 1, 1)) ** 2) * torch.randn(detail.shape)
    brightness = interpolate(colour[:, 1:2], scale_factor=2) * power(detail + noise, 2 * jitter(0.3))
    present = (srgb.amax(1, keepdim=True) > 0).float()
    for index in np.flatnonzero(rng.random(count) < 0.1):  # A mask, or a page on which the photo is set.
        (top, left), (height, width) = rng.integers(0, 40, 2), rng.integers(8, 57, 2)
        covered = torch.zeros(present.shape[1:], dtype=torch.bool)
        covered[:, max(top - 15, 0) : top + height - 7, max(left - 15, 0) : left + width - 7] = True
        covered = covered if covered.float().mean() < 0.45 else ~covered
        if rng.random() < 0.6:
            present[index][covered] = 0
        else:
            colour[index][:, covered[0]] = 1
            brightness[index][covered.repeat_interleave(2, 1).repeat_interleave(2, 2)] = 1
    light_uv = cast_uv + own_uv
    weight = tensor(np.array([SOURCES[name].light_weight for name in names]))
    brightness = brightness * interpolate(present, scale_factor=2)
    one = light_uv, weight, torch.tensor(verdict), [each.subject for each in chosen]
    return Batch(colour * present, brightness, *one, torch.tensor(lights), torch.tensor(several), map_uv, offsets_uv)
