"""Each pixel's share of three lights, made up so as to follow a picture's own shading and edges."""

import numba
import numpy as np

_LEVELS_A_NAT = 32
_SMOOTH_SHARE = 0.2  # Of the pictures, whose lights ignore their edges.


@numba.njit(cache=True)
def along_edges(values: np.ndarray, guide: np.ndarray, reach: float, contrast: float) -> np.ndarray:
    """Smooth (rows, columns, n) values over `reach` pixels, but not across a step of `contrast` in the guide.

    It is the recursive filter of Gastal and Oliveira (2011).
    """
    result = values.copy()
    for turn in range(4):
        lines, edges = (result, guide) if turn % 2 else (result.transpose(1, 0, 2), guide.transpose(1, 0, 2))
        rate, length = (1.6 if turn < 2 else 3.2) / reach, lines.shape[1]
        pulls = np.empty(length)
        for line in range(len(lines)):
            for at in range(1, length):
                step = 0.0
                for channel in range(edges.shape[2]):
                    step += abs(edges[line, at, channel] - edges[line, at - 1, channel])
                pulls[at] = np.exp(-rate * (1 + reach / contrast * step))
                for each in range(lines.shape[2]):
                    lines[line, at, each] += pulls[at] * (lines[line, at - 1, each] - lines[line, at, each])
            for at in range(length - 1, 0, -1):
                for each in range(lines.shape[2]):
                    lines[line, at - 1, each] += pulls[at] * (lines[line, at, each] - lines[line, at - 1, each])
    return result


def stored(strengths: np.ndarray) -> np.ndarray:
    """Turn (..., 3) strengths into the logs of their shares, in 8 bits."""
    shares = strengths / (strengths.sum(axis=-1, keepdims=True) + 1e-9)
    return np.rint(-_LEVELS_A_NAT * np.log(shares + 1e-3).clip(max=0)).astype(np.uint8)


def restored(levels: np.ndarray) -> np.ndarray:
    return levels.astype(np.float32) / -_LEVELS_A_NAT


def _standard(planes: np.ndarray) -> np.ndarray:
    centred = planes - planes.mean(axis=(-2, -1), keepdims=True)
    return centred / (np.sqrt((centred * centred).mean(axis=(-2, -1), keepdims=True)) + 1e-3)


def _fields(count: int, side: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 2, side, side) sums of a slope, a pool and ripples."""
    steps, shape = np.linspace(-1, 1, side, dtype=np.float32), (count, 2, 1, 1)

    def normal(sd: float) -> np.ndarray:
        return sd * rng.standard_normal(shape, np.float32)

    slope = normal(0.8) * steps[:, None] + normal(1) * steps
    pool = -np.log((steps[:, None] - normal(0.6)) ** 2 + (steps - normal(0.7)) ** 2 + 0.1 * np.exp(normal(1)))
    orders = np.arange(1, 7, dtype=np.float32)[:, None]
    waves = np.cos(orders * (steps + 1) * 1.3) / (orders + 0.5)
    ripples = waves.T @ (rng.standard_normal((count, 2, 6, 6), np.float32)) @ waves
    return _standard(np.exp(normal(0.9)) * slope + normal(0.9) * pool + 1.2 * np.exp(normal(0.7)) * ripples)


def made_up_light(srgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the (N, 3, side, side) log strengths of a cool light, a warm one and a third, on encoded pictures."""
    count, _, _, side = srgb.shape
    grey = srgb.mean(axis=1, keepdims=True)
    guides = np.concatenate([np.sqrt(grey + 0.02), 0.7 * (srgb[:, ::2] - srgb[:, 1:2])], axis=1)
    planes = np.concatenate([_fields(count, side, rng), guides[:, :1]], axis=1)
    edged = rng.random(count) > _SMOOTH_SHARE
    for index in np.flatnonzero(edged):
        guide, values = (np.ascontiguousarray(each[index].transpose(1, 2, 0)) for each in (guides, planes))
        reach, contrast = side * rng.uniform(0.15, 0.8), 0.2 * np.exp(rng.normal(0, 0.6))
        planes[index, :2] = along_edges(values[..., :2].copy(), guide, reach, contrast).transpose(2, 0, 1)
        planes[index, 2] = along_edges(values[..., 2:].copy(), guide, side * rng.uniform(0.02, 0.15), 0.5)[..., 0]
    planes, shape = _standard(planes), (count, 2, 1, 1)
    # A window, or a lamp's pool, is the brightest part of a room. What is in the shadow of one is lit by the other.
    shading = planes[:, 2:] + rng.uniform(0, 1, (count, 1, 1, 1)) * np.maximum(planes[:, 2:] - 0.7, 0)
    following = rng.normal([[[0.25]], [[0.0]]], 0.7, shape) * edged[:, None, None, None]
    fields = _standard(planes[:, :2] + following * shading) + rng.normal([[[-0.05]], [[-0.7]]], 0.55, shape)
    fields *= np.exp(rng.uniform(np.log(0.9), np.log(4.5), shape))
    return np.stack([fields[:, 0] / 2, -fields[:, 0] / 2, fields[:, 1]], axis=1).astype(np.float32)
