import numpy as np

from greycard.inference.combine.grouping import Clues, find_groups
from greycard.inference.combine.likeness import palette
from greycard.inference.combine.pooling import Normal
from greycard.inference.combine.tuning import shipped


def groups_of(photos):
    return [sorted(np.concatenate(group).tolist()) for group in find_groups(photos, shipped())]


def view(u, v, rng, time_s=np.nan, clock=None):
    """A scene of its own colours."""
    colours = np.exp(rng.normal(rng.uniform(-1, 1, 3), 0.03, (200, 3)))
    light = Normal(np.array([u, v], float), 0.05**2 * np.eye(2))
    return Clues(light, np.array([palette(colours), palette(colours, light.mean_uv)]), time_s, clock)


def test_time_decides_between_lights_that_look_alike(rng):
    def count(gap_s, clock=None):
        return len(groups_of([view(0.1, 0, rng, 0.0), view(0.13, -0.03, rng, gap_s, clock)]))

    assert (count(10), count(7 * 86400)) == (1, 2)


def test_a_second_body_joins_though_its_clock_is_hours_off(rng):
    views = [view(0.3, -0.4, rng, 20.0 * i + off, name) for name, off in (("a", 0), ("b", 7200)) for i in range(10)]
    assert len(groups_of(views)) == 1


def test_a_shoot_longer_than_a_block_is_joined_up(rng):
    lights = np.repeat([[0, 0], [0.5, -0.6]], 600, axis=0) + rng.normal(0, 0.02, (1200, 2))
    groups = groups_of([view(*light, rng, 10.0 * index) for index, light in enumerate(lights)])
    assert groups == [list(range(600)), list(range(600, 1200))]
