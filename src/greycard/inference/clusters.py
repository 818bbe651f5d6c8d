"""Hel-Or and Wandell's method: a cluster in sensor space for each light and class of surfaces.

Their distance d is a squared Mahalanobis distance, with no term for a cluster's size. They used calibrated
images; here the exposure is unknown, so pixels are scaled to each cluster's brightness before they are compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

BRIGHTEST_SHARE = 0.3
OBJECT_SHARE_OF_VOTES = 0.8


@dataclass(frozen=True, eq=False)
class Cluster:
    """The (..., sensors) mean M and (..., sensors, sensors) covariance Λ of sensor outputs; one a light, if several."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "Cluster":
        """Summarise (..., count, sensors) outputs."""
        mean = points.mean(axis=-2)
        offsets = points - mean[..., None, :]
        return cls(mean, offsets.mT @ offsets / max(points.shape[-2] - 1, 1))


def sensor_outputs(lights: np.ndarray, surfaces: np.ndarray, sensitivities: np.ndarray) -> np.ndarray:
    """Eq. 3, p = R E S: (..., bands) lights, (count, bands) surfaces and (sensors, bands) to (..., count, sensors)."""
    return surfaces @ (lights[..., None, :] * sensitivities).mT


def brightest(points: np.ndarray, share: float = BRIGHTEST_SHARE) -> np.ndarray:
    """Return the share of (..., count, sensors) points with the largest sums; the darkest, for a negative share."""
    order = np.argsort(-np.sign(share) * points.sum(axis=-1), axis=-1)
    return np.take_along_axis(points, order[..., : max(round(abs(share) * points.shape[-2]), 1), None], axis=-2)


def cluster_distance(first: Cluster, second: Cluster) -> np.ndarray:
    """Section 3.1: d = (M₁ − M₂)ᵀ (Λ₁ + Λ₂)⁻¹ (M₁ − M₂)."""
    return _squared_length((first.mean - second.mean)[..., None, :], first.covariance + second.covariance)[..., 0]


def point_distance(points: np.ndarray, cluster: Cluster) -> np.ndarray:
    """Section 3.1: d = (P − M)ᵀ Λ⁻¹ (P − M), from (..., count, sensors) points to (..., count)."""
    return _squared_length(points - cluster.mean[..., None, :], cluster.covariance)


def _squared_length(offsets: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    # A light with no power in one channel makes a flat cluster.
    least = 1e-12 * np.trace(covariance, axis1=-2, axis2=-1)[..., None, None] + 1e-300
    return np.vecdot(offsets @ np.linalg.inv(covariance + least * np.eye(offsets.shape[-1])), offsets)


def _exposed(pixels: np.ndarray, clusters: Cluster) -> np.ndarray:
    """Return (count, sensors) pixels as (lights, count, sensors), each copy as bright as that light's cluster."""
    return pixels * (clusters.mean.sum(axis=-1) / pixels.sum(axis=-1).mean())[:, None, None]


def distances(pixels: np.ndarray, clusters: Cluster) -> np.ndarray:
    """Return d from the cluster of (count, sensors) pixels to each light's. The least wins."""
    return cluster_distance(Cluster.of(_exposed(pixels, clusters)), clusters)


def votes(pixels: np.ndarray, clusters: Cluster) -> np.ndarray:
    """Return the share of (count, sensors) pixels that lie nearest to each light's cluster."""
    return nearest(point_distance(_exposed(pixels, clusters), clusters)).mean(axis=1)


def nearest(distance: np.ndarray) -> np.ndarray:
    """Give 1 to the least along the first axis, shared among ties."""
    least = distance <= distance.min(axis=0) * (1 + 1e-6)
    return least / least.sum(axis=0)


def weighted_votes(pixels: np.ndarray, clusters: Cluster, objects: Sequence[tuple[np.ndarray, Cluster]]) -> np.ndarray:
    """Section 6: the pixels of known objects vote among their own clusters and weigh more. With none, plain votes."""
    if not objects:
        return votes(pixels, clusters)
    known = np.mean([votes(*each) for each in objects], axis=0)
    return OBJECT_SHARE_OF_VOTES * known + (1 - OBJECT_SHARE_OF_VOTES) * votes(pixels, clusters)
