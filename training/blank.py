"""Set the thresholds below which a picture shows nothing of its light."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, UNKNOWN_SENSOR
from greycard.data import FOLDER
from greycard.files.ground_truth import read_archive
from greycard.inference.evidence.blank import Signs, signs_of
from greycard.inference.thumbnail import thumbnail
from training.everyday import load_everyday
from training.scene.photos import TRAINING_SETS

_SHARE_LOST = 1 / 2000  # Of the real photos, to each threshold.
_STOPS_UNDER = 3  # A photo this much darker than the darkest real ones is still judged.


def _measured(photos: Iterable[Photo]) -> Signs:
    """Return each sign as an array over the photos."""
    thumbnails = ((thumbnail(photo), photo.space) for photo in photos)
    return Signs(*np.transpose([signs_of(linear, space) for linear, space in thumbnails if linear.any()]))


def _noise(rng: np.random.Generator) -> Iterator[Photo]:
    """Yield frames of one colour with noise, some smaller than a thumbnail."""
    for space in (SRGB, UNKNOWN_SENSOR) * 500:
        height, width = rng.integers(48, 160, 2)
        frame = rng.normal(rng.uniform(0.5, 1, 3) * 2 ** rng.uniform(1, 7), rng.uniform(2, 10), (height, width, 3))
        yield Photo(frame.clip(0, 255).astype(np.uint8), space)


def train(data: Path, output: Path = FOLDER, seed: int = 0) -> None:
    """Write blank.npz, given the folder of sample data."""
    stems = [stem for each in TRAINING_SETS.values() for stem in each]
    raw = _measured(photo for stem in stems for photo in read_archive(data / "photos" / f"{stem}.npz")[0])
    everyday = load_everyday(data / "everyday", ("coco",))
    rendered = _measured(Photo(everyday.photos[name], SRGB) for name in everyday.training)
    least = Signs(
        level=np.quantile(rendered.level, _SHARE_LOST),  # The raw thumbnails are scaled, so they cannot say.
        variety=np.quantile(raw.variety, _SHARE_LOST),  # Some everyday photos are grey, so they cannot.
        structure=np.max(_measured(_noise(np.random.default_rng(seed))).structure),
    )
    np.savez(output / "blank.npz", black=least.level / 2**_STOPS_UNDER, **least._asdict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m training.blank", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds photos/ and everyday/")
    train(parser.parse_args().data)
