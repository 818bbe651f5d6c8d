"""Where the faces are in the everyday photos."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from training.everyday import Everyday

NOT_A_FACE = -1.0
# The tight crops are aligned, so one label serves them all: the median of YuNet's on a hundred.
_TIGHT_CROP = (0.06, -0.11, 0.87, 1.1, 0.29, 0.29, 0.69, 0.29, 1.0)


def load_faces(folder: Path, everyday: Everyday) -> dict[str, np.ndarray]:
    """Return each photo's (faces, 9) box, eyes and score, in fractions of its side.

    The animals and objects that YuNet took for faces are listed in not_faces.csv, and score NOT_A_FACE.
    """
    with Path(__file__).with_name("not_faces.csv").open() as file:
        mistakes = {tuple(row) for row in csv.reader(file)}
    found = defaultdict(list)
    with (folder / "faces.csv").open() as file:
        for name, *values in list(csv.reader(file))[1:]:
            found[name].append([*values[:8], NOT_A_FACE if (name, *values[:2]) in mistakes else values[8]])
    return {
        name: np.array([_TIGHT_CROP] if name.startswith("faces/") else found[name], float).reshape(-1, 9)
        for name in everyday.photos
    }
