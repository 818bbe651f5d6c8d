"""The classic estimators, as baselines. Each maps a linear thumbnail to the light's RGB, at any scale."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_NORM = 6


def _minkowski_mean(values: np.ndarray) -> np.ndarray:
    return (values.astype(np.float64) ** _NORM).sum(axis=(0, 1)) ** (1 / _NORM)


def grey_world(linear: np.ndarray) -> np.ndarray:
    """The mean surface is grey (Buchsbaum 1980)."""
    return linear.sum(axis=(0, 1), dtype=np.float64)


def white_patch(linear: np.ndarray) -> np.ndarray:
    """Some surface reflects all the light in each channel (Land and McCann 1971)."""
    return linear.max(axis=(0, 1)).astype(np.float64)


def shades_of_grey(linear: np.ndarray) -> np.ndarray:
    """The 6-norm of the surfaces is grey (Finlayson and Trezzi 2004)."""
    return _minkowski_mean(linear)


def grey_edge(linear: np.ndarray) -> np.ndarray:
    """The 6-norm of Sobel's gradients is grey (van de Weijer, Gevers and Gijsenij 2007)."""
    padded = np.pad(linear, ((1, 1), (1, 1), (0, 0)), mode="reflect")
    down, across = padded[2:] - padded[:-2], padded[:, 2:] - padded[:, :-2]
    gradient = np.hypot(down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:], across[:-2] + 2 * across[1:-1] + across[2:])
    away_from_holes = sliding_window_view(padded.any(axis=-1), (3, 3)).all(axis=(2, 3))
    return _minkowski_mean(gradient * np.expand_dims(away_from_holes, -1))


CLASSIC_METHODS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "grey-world": grey_world,
    "white-patch": white_patch,
    "shades-of-grey": shades_of_grey,
    "grey-edge": grey_edge,
}
