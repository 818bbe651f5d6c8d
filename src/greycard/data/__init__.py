"""Fitted tables and weights. `training/` makes each one, and README.md here gives its origin."""

from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent


@cache
def load(name: str) -> dict[str, np.ndarray]:
    """Return the read-only arrays of `name`.npz. Loading runs no code from the file."""
    with np.load(FOLDER / f"{name}.npz", allow_pickle=False) as archive:
        arrays = dict(archive)
    for array in arrays.values():
        array.flags.writeable = False
    return arrays
