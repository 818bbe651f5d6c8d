"""Random views of the pictures, with casts laid on or relit, and what the network should say of each."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.inference.evidence.rendered import SIDE
from greycard.inference.explanations import Verdict
from training.rendered.casts import WARM, cast_between, with_casts
from training.rendered.colour import REFERENCE_FROM_SRGB, decoded, halved, mixed, pixel_weights, power, tensor
from training.rendered.examples import SOURCES, Picture
from training.rendered.relighting import relit
from training.rendered.shares import made_up_light, restored

UNKNOWN = -100  # A label that the loss passes over.
# A laid-on cast below the first size leaves a photo right, and from the second up it wants removing.
_FAINT_UV, _PLAIN_UV = 0.045, 0.11
_CAST_SHARE, _WINDOW_SHARE, _REPAINTED_SHARE = 0.66, 0.15, 0.12
# Light that strays less than the first from its mean is one light, and from the second up it is plainly mixed.
_EVEN_UV, _UNEVEN_UV = 0.035, 0.075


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


def _repaint(picture: Tensor, rng: np.random.Generator) -> None:
    """Paint a wall or a shirt into a picture, mostly in a hue that a light could have."""
    rows, columns = np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    if rng.random() < 0.6:
        inside = rng.choice([-1, 1]) * columns + rng.normal(0, 0.15) * rows > rng.uniform(0, 0.7)
    else:
        (y, x), (height, width) = rng.uniform(-0.7, 0.9, 2), rng.uniform(0.3, 0.8, 2)
        inside = np.hypot((rows - y) / height, (columns - x) / width) < 1
    uv = rng.choice([-1, 1]) * rng.uniform(0.25, 1.3) * WARM + rng.normal(0, rng.choice([0.06, 0.25]), 2)
    paint = white_from_uv(uv, SRGB) ** (1 / 2.2)
    shading = tensor(np.exp(rng.normal(0, 0.12) * rows + rng.normal(0, 0.12) * columns) * rng.uniform(0.35, 0.85))
    grey = picture.mean(0) + 0.05
    shading *= power(grey / grey.mean(), max(rng.uniform(-0.5, 0.6), 0))
    painted = (tensor(paint / paint.max())[:, None, None] * shading).clamp(max=1)
    picture[:] = torch.where(torch.from_numpy(inside), painted, picture)


def _jitter(count: int, rng: np.random.Generator, sd: float) -> Tensor:
    return tensor(np.exp(rng.normal(0, sd, (count, 1, 1, 1))))


def _inputs(colour: Tensor, fine: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return what the network takes, given coarse linear colours and the encoded views from which they came."""
    count, srgb = len(colour), halved(fine)
    # A large photo is sampled, not averaged, so its detail is sharper and noisier than a thumbnail's.
    detail = (fine[:, 1:2] + 0.03) / interpolate(srgb[:, 1:2] + 0.03, scale_factor=2)
    noise = 0.03 * tensor(rng.random((count, 1, 1, 1)) ** 2) * torch.randn(detail.shape)
    brightness = interpolate(colour[:, 1:2], scale_factor=2) * power(detail + noise, 2 * _jitter(count, rng, 0.3))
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
    return colour * present, brightness * interpolate(present, scale_factor=2)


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

    for index in np.flatnonzero((verdict == Verdict.RIGHT) & (rng.random(count) < _REPAINTED_SHARE)):
        _repaint(fine[index], rng)

    jitter = partial(_jitter, count, rng)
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

    light_uv = cast_uv + own_uv
    weight = tensor(np.array([SOURCES[name].light_weight for name in names]))
    inputs = _inputs(colour, fine, rng)
    one = light_uv, weight, torch.tensor(verdict), [each.subject for each in chosen]
    return Batch(*inputs, *one, torch.tensor(lights), torch.tensor(several), map_uv, offsets_uv)
