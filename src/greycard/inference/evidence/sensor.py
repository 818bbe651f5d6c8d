"""The prior over the light in sensor data, and the evidence of its scene. training/scene/network.py is the network."""

from functools import cache
from typing import NamedTuple

import numpy as np

from greycard.colorimetry.spaces import UNKNOWN_SENSOR, Space
from greycard.inference.evidence.blank import FEWEST_PIXELS
from greycard.inference.networks import run_network
from greycard.inference.posterior import RAW_GRID, Posterior, Table
from greycard.inference.thumbnail import SIDE


class SceneTables(NamedTuple):
    """Log values of the lights on `RAW_GRID`.

    Attributes:
        prior: What is known before any pixel is seen.
        votes: The pixels' evidence, which moves with their colours.
        setting: Which lights suit this kind of scene (indoors, say, or open country). It stays where it is.
    """

    prior: np.ndarray
    votes: np.ndarray
    setting: np.ndarray


def camera_inputs(space: Space) -> dict[str, np.ndarray]:
    """Return what the network is told of a camera."""
    return {
        "reference_from_rgb": space.reference_from_rgb.astype(np.float32),
        "unknown_sensor": np.array([space.rgb_from_xyz is None], np.float32),
        "bias_uv": np.array(space.bias_uv, np.float32),
    }


def scene_tables(linear: np.ndarray, space: Space) -> SceneTables:
    return SceneTables(*run_network("sensor", linear=linear.astype(np.float32, copy=False), **camera_inputs(space)))


@cache
def _prior(unknown_sensor: bool) -> Table:
    space = UNKNOWN_SENSOR if unknown_sensor else Space("any camera", np.eye(3), rendered=False)
    return Table(RAW_GRID, scene_tables(np.ones((SIDE, SIDE, 3)), space).prior)


def sensor_prior(space: Space) -> Posterior:
    """Return what is known of the light before any pixel is seen."""
    return Posterior(_prior(space.rgb_from_xyz is None))


def sensor_posterior(linear: np.ndarray, space: Space, hidden: np.ndarray | None = None) -> Posterior:
    """Return the posterior given a thumbnail in `space`. `hidden` marks pixels that other evidence accounts for."""
    voters = linear if hidden is None else linear * ~hidden[..., None]
    if np.count_nonzero(voters[..., 1]) < FEWEST_PIXELS:
        return sensor_prior(space)
    tables = scene_tables(voters, space)
    evidence = tables.votes + tables.setting
    return sensor_prior(space).add(Table(RAW_GRID, evidence - evidence.max()))
