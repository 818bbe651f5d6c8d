import json
import pickle
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import LINEAR_SRGB, SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.inference.belief import Basis
from greycard.inference.combine.shoot import pool_shots
from greycard.workflows.named_lights import resolve_lights
from greycard.workflows.options import Options
from greycard.workflows.shoot import lights_of, match_shots, observe
from tests.casts import with_gains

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


def test_a_light_that_drifts_is_not_chained_into_one(astronaut):
    frames = [shot(astronaut[::8, ::8], 1e6 / mired, CANON) for mired in np.linspace(150, 350, 60)]
    for light, frame in zip(greycard.estimate_shoot(frames, space=CANON, faces=False), frames, strict=True):
        assert angle_deg(light.white, greycard.estimate(frame, space=CANON, faces=False).white) < 4


def test_groups_reach_the_output_and_follow_the_cameras_mode(run, tmp_path, astronaut):
    for index, mode in enumerate([1, 1, 0, 0]):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0xA403] = mode
        Image.fromarray(crops(astronaut)[index % 2]).save(tmp_path / f"{index}.jpg", exif=exif)
    rows = [json.loads(line) for line in run("estimate", tmp_path, "--match", "--json", "-j", 1)[1].splitlines()]
    assert [row["group"] for row in rows] == [1, 1, 2, 2]
    written = list(greycard.balance_files(tmp_path, tmp_path / "out", match=True, warmth_mired=30, jobs=1))
    assert [result.group for result in written] == [1, 1, 2, 2]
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


PLAIN = Options(faces=False)


@pytest.mark.parametrize("intent", ["natural", "neutral"])
@pytest.mark.parametrize("power", [0.3, 1])
def test_a_photo_given_twice_is_corrected_as_it_is_alone(intent, power):
    photo = with_gains(data.chelsea()[::2, ::2], np.array([1, 0.8, 0.45]) ** power)
    alone = greycard.estimate(photo, faces=False, intent=intent)
    assert angle_deg(greycard.estimate_shoot([photo] * 2, faces=False, intent=intent)[1].white, alone.white) < 0.3


def test_a_group_still_shows_its_skin_to_classify(astronaut):
    frame, options = shot(astronaut[::2, ::2], 3000, CANON), {"space": CANON, "regions": {"skin": (100, 55, 25, 20)}}
    lights = ["A", "FL2", "FL4", "FL11", "FL12", 3400]
    alone, pooled = (
        list(greycard.classify(light, lights).probabilities.values())
        for light in (greycard.estimate(frame, **options), greycard.estimate_shoot([frame] * 2, **options)[1])
    )
    assert_allclose(pooled, alone, atol=0.02)


def test_own_evidence_counts_once_for_a_group(astronaut):
    frame = shot(astronaut[::8, ::8], 4000, CANON)
    centre = uv_from_white(greycard.estimate(frame, space=CANON, faces=False).white, CANON) + 0.05
    options = {"space": CANON, "faces": False, "evidence": [lambda uv: -0.5 * ((uv - centre) ** 2).sum(-1) / 0.03**2]}
    alone, pooled = greycard.estimate(frame, **options), greycard.estimate_shoot([frame] * 20, **options)[0]
    assert angle_deg(alone.white, greycard.estimate(frame, space=CANON, faces=False).white) > 0.5
    assert angle_deg(pooled.white, alone.white) < 0.15


def test_a_group_chooses_one_known_light(astronaut):
    options = replace(PLAIN, lights=resolve_lights(["A", "D65"]))
    shots = [observe(Photo(shot(crop, 2900, CANON), CANON), options) for crop in crops(astronaut)]
    assert [round(light.cct_kelvin, -3) for light in match_shots(shots, options)] == [3000] * 4


def test_a_measurement_is_not_outvoted_and_any_shots_can_be_pooled(astronaut):
    guess = observe(Photo(shot(astronaut[::8, ::8], 6500, CANON), CANON), PLAIN)
    card = Photo(shot(np.full((64, 64, 3), 160), 5000, OTHER), OTHER)
    measured = observe(card, Options.of({"regions": {"grey": (8, 8, 40, 40)}}))
    shots = [guess] * 50 + [measured]
    assert pool_shots(shots).basis is Basis.MEASUREMENT
    assert_allclose([light.cct_kelvin for light in lights_of(shots, PLAIN)], 5000, rtol=0.01)
    with pytest.raises(greycard.GreycardError, match="not both"):
        pool_shots([guess, observe(Photo(astronaut, SRGB), PLAIN)])


def test_a_group_has_the_mean_content():
    shots = [observe(Photo(picture, SRGB), PLAIN) for picture in (data.coffee(), data.rocket())]
    assert_allclose(pool_shots(shots).content, (shots[0].belief.content + shots[1].belief.content) / 2)


@pytest.mark.parametrize("space", [SRGB, CANON])
def test_a_packed_shot_is_small_and_gives_the_photos_own_light(space):
    pixels = data.coffee() if space.rendered else shot(data.coffee(), 3500, space)
    options = replace(PLAIN, intent="neutral")
    packed = pickle.dumps(observe(Photo(pixels, space), options))
    (light,) = match_shots([pickle.loads(packed)], options)
    assert len(packed) < (13_000 if space.rendered else 7_000)
    assert angle_deg(light.white, greycard.estimate(pixels, space=space, faces=False, intent="neutral").white) < 0.05


def test_frames_with_casts_of_their_own_end_alike_and_other_scenes_stay_apart(rng):
    corners, frames = rng.integers(0, 90, (6, 2)), []
    for picture in (data.coffee(), data.chelsea()):
        frames += [
            with_gains(picture[y : y + 200, x : x + 300], np.exp(rng.normal(0, 0.07, 3)) / 1.3) for y, x in corners
        ]
    lights = greycard.estimate_shoot(frames, faces=False)
    assert [light.group for light in lights] == [1] * 6 + [2] * 6

    def apart(images):
        shared = [image[90 - y : 200 - y, 90 - x : 300 - x] for image, (y, x) in zip(images, corners, strict=True)]
        colours = np.array([SRGB.decode(part).mean(axis=(0, 1)) for part in shared])
        return np.log(colours / colours[:, 1:2]).std(axis=0).sum()

    after = [greycard.balance(frame, light=light) for frame, light in zip(frames, lights, strict=True)]
    assert apart(after[:6]) < apart(frames[:6]) / 4
    assert apart(after[6:]) < apart(frames[6:]) / 4


def test_one_view_at_another_hour_keeps_its_own_light():
    frames = [with_gains(data.rocket(), gains) for gains in ([1, 1, 1], [1, 0.9, 0.8])]
    start = datetime(2024, 5, 1)
    for gap, groups in ((timedelta(seconds=9), [1, 1]), (timedelta(hours=3), [1, 2])):
        assert [x.group for x in greycard.estimate_shoot(frames, times=[start, start + gap], faces=False)] == groups


def test_an_automatically_balanced_frame_follows_a_reference_of_its_scene(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA403] = 0
    frames = {
        "a": data.coffee()[:300, :450],
        "b": with_gains(data.coffee()[40:340, 60:510], [0.9, 1, 1.1]),
        "c": data.rocket(),
    }
    for name, pixels in frames.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.jpg", exif=exif, quality=95)
    first, second, other = (
        x.estimate for x in greycard.estimate_files(tmp_path, like=tmp_path / "a.jpg", faces=False, jobs=1)
    )
    assert second.white[2] / second.white[0] / (first.white[2] / first.white[0]) == pytest.approx(1.1 / 0.9, rel=0.05)
    assert "on its own" in other.notes[-1]
