"""Finding the everyday photos that were taken indoors, where light is often mixed."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from training.backbone import Backbone
from training.rendered.examples import Picture

_INDOOR_PLACES = re.compile(
    "room|hall|shop|store|bar$|salon|gym|corridor|kitchen|lobby|office|restaurant|shower|stair|indoor|gallery"
    "|food|laundromat|terminal|auditorium|supermarket|bowling|assembly|subway|interior"
)


@torch.no_grad()
def _indoors(pictures: Sequence[Picture], backbone: str) -> np.ndarray:
    """Return whether each is of an indoor place. In the sets with no places, a linear fit to the others decides."""
    network = Backbone().eval()
    network.load_pretrained(backbone)
    small = torch.tensor(np.array([Image.fromarray(each.srgb).resize((128, 128)) for each in pictures]))
    features = torch.cat([network(part.permute(0, 3, 1, 2) / 255)[-1].mean((2, 3)) for part in small.split(32)])
    features = np.column_stack([features, np.ones(len(pictures))])
    unsorted = np.array([each.subject in ("coco", "flickr8k") for each in pictures])
    inside = np.array([bool(_INDOOR_PLACES.search(each.subject)) for each in pictures])
    guess = features @ np.linalg.lstsq(features[~unsorted], inside[~unsorted])[0] > 0.35
    return np.where(unsorted, guess, inside)


def with_indoors(pictures: dict[str, list[Picture]], backbone: str) -> dict[str, list[Picture]]:
    """Move the right photos that were taken indoors to a source of their own."""
    result, right = dict(pictures, ordinary=[], colourful=[], indoors=[]), ("ordinary", "colourful")
    photos = [(source, each) for source in right for each in pictures[source]]
    for (source, each), inside in zip(photos, _indoors([each for _, each in photos], backbone), strict=True):
        result["indoors" if inside else source].append(each)
    return result
