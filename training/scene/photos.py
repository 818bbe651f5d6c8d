"""The training photos, and the random views of them that the network learns from."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from greycard.colorimetry.chroma import rgb_from_uv, uv_from_rgb
from greycard.colorimetry.highlights import CLIP_FRACTION
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ

TRAINING_SETS = {"intel_tau": ("intel_tau_canon", "intel_tau_nikon"), "cube_plus": ("cube_plus",), "nus8": ("nus8",)}


@dataclass(frozen=True)
class Photos:
    """Linear raw thumbnails with their true lights."""

    images: np.ndarray  # (N, 3, 64, 64) float32 in 0..1
    lights: np.ndarray  # (N, 3)
    reference_from_camera: np.ndarray  # (N, 3, 3)
    cameras: np.ndarray  # (N,) names

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: np.ndarray | slice) -> "Photos":
        return Photos(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def light_uv(self) -> np.ndarray:
        return uv_from_rgb(np.matvec(self.reference_from_camera, self.lights))

    def balanced(self) -> np.ndarray:
        """Return the images in the reference space, with the true light made white."""
        return np.maximum(transform(self.reference_from_camera / rgb_from_uv(self.light_uv)[..., None], self.images), 0)


def load(folder: Path, stems: list[str]) -> Photos:
    archives = [np.load(folder / f"{stem}.npz") for stem in stems]
    images, lights, matrices, cameras = (
        np.concatenate([archive[key] for archive in archives])
        for key in ("images", "illuminant", "camera_from_xyz", "camera")
    )
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2)).astype(np.float32) / 65535
    return Photos(planes, lights / lights[:, 1:2], REFERENCE_FROM_XYZ @ np.linalg.inv(matrices), cameras)


def transform(matrices: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Apply (N, 3, 3) matrices to (N, 3, side, side) images."""
    return (matrices.astype(np.float32) @ images.reshape(len(images), 3, -1)).reshape(images.shape)


def without_clipped(images: np.ndarray) -> np.ndarray:
    return images * (images.max(axis=1, keepdims=True) <= CLIP_FRACTION)


def _resampling(count: int, side: int, extent: np.ndarray, blur: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (count, side, 64) weights that take a stretch of `extent` pixels to `side`, with some blur."""
    start = rng.uniform(0, 64 - extent)
    centres = start[:, None] + (np.arange(side) + 0.5) * (extent[:, None] / side) - 0.5
    centres = np.where(blur[:, None] > 0, centres, np.rint(centres)).clip(0, 63)
    distance = np.abs(centres[..., None] - np.arange(64)).astype(np.float32)
    weights = np.maximum(np.maximum(blur, 1)[:, None, None].astype(np.float32) - distance, 0)
    return weights / weights.sum(axis=2, keepdims=True)


def random_views(images: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """Crop, flip, blur and mask (N, 3, 64, 64) images, giving (N, 3, side, side)."""
    count = len(images)
    blur = np.where(rng.random(count) < 0.35, rng.uniform(0.8, 1.6, count), 0)
    least = np.where(blur > 0, 28, side)  # Enlarging without blur would repeat pixels.
    rows, columns = (_resampling(count, side, rng.uniform(least, 64), blur, rng) for _ in range(2))
    flip = rng.random(count) < 0.5
    columns[flip] = columns[flip, ::-1]
    stack = np.concatenate([images, images.sum(axis=1, keepdims=True) == 0], axis=1, dtype=np.float32)
    stack = rows[:, None] @ stack @ columns.transpose(0, 2, 1)[:, None]
    views = stack[:, :3] * (stack[:, 3:] == 0)
    for index in np.flatnonzero(rng.random(count) < 0.5):  # So that a blacked-out chart is no cue.
        top, left = rng.integers(-side // 4, side, 2)
        height, width = rng.integers(side // 4, side * 2 // 3, 2)
        views[index, :, max(top, 0) : top + height, max(left, 0) : left + width] = 0
    turn = rng.random(count) < 0.05
    views[turn] = views[turn].swapaxes(2, 3)
    return views
