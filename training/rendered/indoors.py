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
def indoors(pictures: Sequence[Picture], backbone: str) -> list[Picture]:
    """Return those of indoor places, and of the sets with no places those that a linear fit finds alike."""
    network = Backbone().eval()
    network.load_pretrained(backbone)
    small = torch.tensor(np.array([Image.fromarray(each.srgb).resize((128, 128)) for each in pictures]))
    features = torch.cat([network(part.permute(0, 3, 1, 2) / 255)[-1].mean((2, 3)) for part in small.split(32)])
    features = np.column_stack([features, np.ones(len(pictures))])
    unsorted = np.array([each.subject in ("coco", "flickr8k") for each in pictures])
    inside = np.array([bool(_INDOOR_PLACES.search(each.subject)) for each in pictures])
    guess = features @ np.linalg.lstsq(features[~unsorted], inside[~unsorted])[0] > 0.35
    return [each for each, chosen in zip(pictures, np.where(unsorted, guess, inside), strict=True) if chosen]
