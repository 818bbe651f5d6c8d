import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import LINEAR_SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.inference.combine.pooling import Normal, pool
from greycard.inference.combine.shoot import View, find_groups, palettes

CANON = greycard.Camera([[0.6250, -0.0711, -0.0808], [-0.5153, 1.2794, 0.2636], [-0.1249, 0.2198, 0.5610]])
OTHER = greycard.Camera([[0.5858, -0.0211, -0.0930], [-0.8254, 1.6018, 0.2354], [-0.1732, 0.1888, 0.7448]])


def shot(picture, kelvin, camera):
    """The linear raw data that `camera` would record of a picture under a black body."""
    to_canon = CANON.rgb_from_xyz @ LINEAR_SRGB.xyz_from_rgb
    light = CANON.rgb_from_xyz @ xyz_from_xy(xy_from_temperature(kelvin))
    seen = (picture / 255) ** 2.2 @ to_canon.T * light / to_canon.sum(axis=1)
    return 0.5 * seen @ (camera.rgb_from_xyz @ np.linalg.inv(CANON.rgb_from_xyz)).T


def crops(picture, count=4):
    return [picture[16 * index : 16 * index + 440 : 4, 60 - 16 * index :: 4] for index in range(count)]


def normal(u, v, sd):
    return Normal(np.array([u, v], float), sd**2 * np.eye(2))


def view(u, v, rng, time_s=np.nan, clock=None):
    """A scene of its own colours."""
    colours = np.exp(rng.normal(rng.uniform(-1, 1, 3), 0.03, (200, 3)))
    return View(normal(u, v, 0.05), palettes(colours, np.array([u, v])), time_s, clock)


@given(st.integers(2, 40), st.floats(0, 0.95))
def test_pooling_equal_views_is_generalised_least_squares(count, correlation):
    means = np.random.default_rng(count).normal(size=(count, 2))
    errors = 0.1**2 * (correlation + (1 - correlation) * np.eye(count))
    weights = np.linalg.solve(errors, np.ones(count))
    pooled = pool([normal(*mean, 0.1) for mean in means], correlation)
    assert_allclose(pooled.mean_uv, weights @ means / weights.sum(), atol=1e-9)
    assert_allclose(pooled.covariance_uv, np.eye(2) / weights.sum(), atol=1e-12)


def test_a_grey_card_is_not_outvoted():
    pooled = pool([normal(0, 0, 0.005)] + [normal(0.05, 0, 0.05)] * 1000, 0.35)
    assert pooled.mean_uv[0] < 0.007


def test_two_lights_across_two_bodies(astronaut):
    cameras = [CANON, OTHER] * 4
    frames = [shot(x, k, c) for x, k, c in zip(crops(astronaut) * 2, [2900] * 4 + [6500] * 4, cameras, strict=True)]
    lights = greycard.estimate_shoot(frames, space=cameras, faces=False)
    assert [light.group for light in lights] == [1] * 4 + [2] * 4
    assert_allclose([light.xy for light in lights[:4]], [lights[0].xy] * 4)
    assert angle_deg(lights[0].white, lights[1].white) > 1  # One light, but each body's own gains.


def test_copies_of_one_frame_add_little_certainty(astronaut):
    frame = shot(crops(astronaut)[0], 4000, CANON)
    alone = greycard.estimate(frame, space=CANON, faces=False)
    assert greycard.estimate_shoot([frame] * 60, space=CANON, faces=False)[0].radius_deg > 0.6 * alone.radius_deg
    (single,) = greycard.estimate_shoot([frame], space=CANON, faces=False)
    assert single.as_dict() == alone.as_dict()


def test_time_decides_between_lights_that_look_alike(rng):
    def count(gap_s, clock=None):
        return len(find_groups([view(0.1, 0, rng, 0.0), view(0.13, -0.03, rng, gap_s, clock)]))

    assert (count(10), count(7 * 86400)) == (1, 2)


def test_a_second_body_joins_though_its_clock_is_hours_off(rng):
    views = [view(0.3, -0.4, rng, 20.0 * i + off, name) for name, off in (("a", 0), ("b", 7200)) for i in range(10)]
    assert len(find_groups(views)) == 1


def test_a_shoot_longer_than_a_block_is_joined_up(rng):
    lights = np.repeat([[0, 0], [0.5, -0.6]], 600, axis=0) + rng.normal(0, 0.02, (1200, 2))
    groups = find_groups([view(*light, rng, 10.0 * index) for index, light in enumerate(lights)])
    assert [members for members, _ in groups] == [list(range(600)), list(range(600, 1200))]


def test_a_light_that_drifts_is_not_chained_into_one(astronaut):
    frames = [shot(astronaut[::8, ::8], 1e6 / mired, CANON) for mired in np.linspace(150, 350, 60)]
    for light, frame in zip(greycard.estimate_shoot(frames, space=CANON, faces=False), frames, strict=True):
        assert angle_deg(light.white, greycard.estimate(frame, space=CANON, faces=False).white) < 4


def test_rendered_photos_with_casts_of_their_own_keep_them(astronaut):
    casts = [(1, 1, 1), (1, 0.97, 0.93), (0.93, 0.97, 1)]
    images = [
        (picture[::4, ::4] * np.array(cast)).astype(np.uint8)
        for picture in (astronaut, data.rocket())
        for cast in casts
    ]
    start = datetime(2024, 5, 1)
    lights = greycard.estimate_shoot(images, times=[start + timedelta(seconds=i) for i in range(6)], faces=False)
    assert_allclose([x.white for x in lights], [greycard.estimate(image, faces=False).white for image in images])


def test_groups_reach_the_output_and_follow_the_cameras_mode(run, tmp_path, astronaut):
    for index, mode in enumerate([1, 1, 0, 0]):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0xA403] = mode
        Image.fromarray(crops(astronaut)[index % 2]).save(tmp_path / f"{index}.jpg", exif=exif)
    rows = [json.loads(line) for line in run("estimate", tmp_path, "--match", "--json", "-j", 1)[1].splitlines()]
    assert [row["group"] for row in rows] == [1, 1, 2, 3]
    written = list(greycard.balance_files(tmp_path, tmp_path / "out", match=True, warmth_mired=30, jobs=1))
    assert [result.group for result in written] == [1, 1, 2, 3]
    assert_allclose([result.estimate.white for result in written], [row["white"] for row in rows])


def test_odd_shoots(astronaut):
    assert greycard.estimate_shoot([]) == []
    black = np.zeros((8, 8, 3), np.uint8)
    assert [light.group for light in greycard.estimate_shoot([black, black])] == [1, 2]
    for wrong in (
        {"images": astronaut},
        {"images": [black], "times": [1, 2]},
        {"images": [black] * 2, "space": ["srgb"]},
    ):
        with pytest.raises(greycard.GreycardError):
            greycard.estimate_shoot(**wrong)
