"""Constancy: how close together six casts of one photo end up, as the mean ΔE2000 between each two results.

The casts are gains on linear sRGB. Either green stays as it is, so that highlights clip, or all is dimmed so that none
does. Each result is brought to the photo's own mean luminance, since exposure is not a white balancer's to restore.
"""

import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import colour
import numpy as np
from PIL import Image

import greycard
from benchmarks.harness import data_folder, print_table
from benchmarks.peers import OPENCV, opencv_balance
from benchmarks.portraits import CASTS_UV
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from training.everyday import is_held_out

WHITES = white_from_uv(CASTS_UV, SRGB)
GAINS = {"clipped": WHITES, "dimmed": WHITES / WHITES.max(axis=1, keepdims=True)}
_PHOTOS_PER_SET, _COMPARED_SIDE = 20, 32


def held_out_photos(folder: Path) -> list[np.ndarray]:
    photos = []
    for stem in ("places", "coco", "flickr8k"):
        with zipfile.ZipFile(folder / f"{stem}.zip") as archive:
            names = sorted(filter(is_held_out, archive.namelist()))
            chosen = names[:: len(names) // _PHOTOS_PER_SET][:_PHOTOS_PER_SET]
            photos += [np.asarray(Image.open(archive.open(name)).convert("RGB")) for name in chosen]
    return photos


def with_casts(photo: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return (casts, H, W, 3) uint8 copies of a photo."""
    linear = np.minimum(SRGB.decode(photo) * gains[:, None, None].astype(np.float32), 1)
    return np.rint(255 * SRGB.curve.encode(linear)).astype(np.uint8)


def spread(photo: np.ndarray, results: list[np.ndarray]) -> float:
    step = max(photo.shape) // _COMPARED_SIDE
    xyz = colour.sRGB_to_XYZ(np.array([each[::step, ::step] for each in (photo, *results)]) / 255)
    luminance = xyz[..., 1:2].mean(axis=(1, 2), keepdims=True)
    lab = colour.XYZ_to_Lab(xyz * luminance[0] / luminance)[1:]
    first, second = np.triu_indices(len(results), 1)
    return float(colour.delta_E(lab[first], lab[second]).mean())


def main() -> None:
    data = data_folder(__doc__)
    sets = {
        "Everyday": held_out_photos(data / "everyday"),
        "Good": [np.asarray(Image.open(path).convert("RGB")) for path in sorted(data.glob("judged/good_*.jpg"))],
    }
    balancers: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "No correction": np.asarray,
        "greycard, neutral": partial(greycard.balance, intent="neutral"),
        "Shades of grey": partial(greycard.balance, method="shades-of-grey"),
        **{name: partial(opencv_balance, name) for name in OPENCV},
    }
    trials = {
        f"{name}, {kind}": [(photo, with_casts(photo, gains)) for photo in photos]
        for name, photos in sets.items()
        for kind, gains in GAINS.items()
    }

    def row(name: str, balanced: Callable[[np.ndarray], list[np.ndarray]]) -> list[object]:
        return [name, *(np.mean([spread(photo, balanced(casts)) for photo, casts in each]) for each in trials.values())]

    def given(casts: np.ndarray) -> list[np.ndarray]:
        return [greycard.balance(cast, light=white) for cast, white in zip(casts, WHITES, strict=True)]

    rows = [row(name, lambda casts, each=each: list(map(each, casts))) for name, each in balancers.items()]
    print_table(["Method", *trials], [*rows, row("greycard, given each cast", given)])


if __name__ == "__main__":
    main()
