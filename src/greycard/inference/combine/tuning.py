"""The fitted constants of shoots and sequences, from `python -m training.combine`."""

from functools import cache
from typing import NamedTuple

import numpy as np

from greycard import data


class Tuning(NamedTuple):
    """Arrays are the weights of logistic regressions; odds are in nats."""

    frame_correlation: float  # Of the errors of two frames of one scene.
    scene_correlation: float  # Of the errors of two scenes under one light.
    same_scene: np.ndarray  # On `grouping.scene_features`.
    later: float  # What a long time between two frames takes from those odds.
    link_margin: float  # How far below even the mean odds between two parts of one scene may lie.
    link_softness: float  # Near 0 the best link between two parts decides; at 1 their mean odds do.
    relit_overlap: float  # One scene under two lights: its balanced palettes overlap by more than this,
    relit_gain: float  # and balancing improved their overlap by more than this.
    core_share: float  # Of a posterior's variance; the rest is its far tails, and errors that like scenes share.
    strangers: float  # The odds that two scenes share a light, before anything is seen.
    tie: float  # What one frame that follows another adds to them,
    tie_halved_s: float  # the pause that halves it,
    most_ties: float  # and the most that such frames add in all.
    same_view: np.ndarray  # On the first two of `Match.features`.
    same_shot: np.ndarray  # On all three, and the overlap of the palettes.
    chance_shift: float  # The shift that motion alone can feign, as a share of `Match.spread_uv`.


@cache
def shipped() -> Tuning:
    arrays = data.load("combine")
    return Tuning._make(arrays[name] if arrays[name].ndim else float(arrays[name]) for name in Tuning._fields)
