import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.inference.combine import change as changes
from greycard.workflows import frames as framing
from greycard.workflows.pipeline import believe
from tests.casts import with_gains

RAW = {"space": "camera", "faces": False}
WARM, COOL = np.array([0.75, 1, 0.35]), np.array([0.4, 1, 0.8])


def sensor(pixels, light):
    """What a sensor, whose colours are paler than sRGB's, would see of a picture."""
    linear = SRGB.decode(np.ascontiguousarray(pixels))
    return (0.8 * (0.6 * linear + 0.4 * linear.mean(axis=-1, keepdims=True)) * light).astype(np.float32)


def pan(pixels, count=30, step=6):
    return [pixels[40:280, n * step : n * step + 240] for n in range(count)]


def tracked(frames, **options):
    return list(map(greycard.Tracker(**options).update, frames))


def whites(lights):
    return np.array([light.white for light in lights])


def flicker(lights):
    return angle_deg(whites(lights)[1:], whites(lights)[:-1]).mean()


both = pytest.mark.parametrize("follow", [greycard.estimate_sequence, tracked])


@both
def test_a_pan_flickers_five_times_less(follow, astronaut):
    frames = pan(sensor(astronaut, WARM))
    assert flicker(follow(frames, **RAW)) < flicker([greycard.estimate(frame, **RAW) for frame in frames]) / 5


@both
@pytest.mark.parametrize("change", ["scene", "light", "both"])
def test_a_cut_leaves_nothing_of_the_old_shot(follow, change, astronaut):
    old = pan(sensor(astronaut, WARM), 6, step=1)
    new = pan(sensor(astronaut if change == "light" else data.coffee(), WARM if change == "scene" else COOL), 4, 1)
    apart = follow(old, **RAW) + follow(new, **RAW)
    assert_allclose(whites(follow(old + new, **RAW)), whites(apart), rtol=1e-6)


@both
def test_a_slow_change_of_light_is_followed_during_a_pan(follow, astronaut):
    lights = WARM * (COOL / WARM) ** np.linspace(0, 0.5, 30)[:, None]
    found = whites(follow([sensor(frame, light) for frame, light in zip(pan(astronaut), lights, strict=True)], **RAW))
    assert angle_deg(lights[0], lights[-1]) > 10
    assert angle_deg(lights[0] * found[-1] / found[0], lights[-1]) < 1.5


def test_the_flicker_of_a_timelapse_is_removed_from_the_result(astronaut, rng):
    lights = WARM * np.exp(rng.uniform(-0.012, 0.012, (20, 3)) * [1, 0, 1])
    found = whites(greycard.estimate_sequence([sensor(astronaut[::4, ::4], light) for light in lights], **RAW))
    assert np.log(lights / found).std(axis=0).max() < np.log(lights).std(axis=0).max() / 3


def test_an_object_that_crosses_the_frame_is_no_change_of_light(astronaut):
    frames = [sensor(astronaut[::2, ::2], WARM) for _ in range(30)]
    for n, frame in enumerate(frames):
        frame[80:170, max(8 * n - 90, 0) : 8 * n] = 0.3 * WARM * [0.4, 1, 1.6]
    found = whites(greycard.estimate_sequence(frames, **RAW))
    assert angle_deg(found, found[0]).max() < 0.3


@both
@pytest.mark.parametrize("options", [{}, {"method": "grey-world"}, {"order": "bgr"}])
def test_a_still_scene_gets_its_single_estimate_and_no_less_doubt(follow, options, astronaut):
    alone, last = greycard.estimate(astronaut, **options), follow([astronaut] * 4, **options)[-1]
    assert_allclose([*last.white, last.radius_deg], [*alone.white, alone.radius_deg], rtol=1e-6)
    assert last.faces == alone.faces


def test_the_posterior_moves_with_the_light_and_can_be_pickled(astronaut):
    light = pickle.loads(pickle.dumps(greycard.estimate_sequence(pan(sensor(astronaut, WARM), 12, 20), **RAW)[-1]))
    assert angle_deg(white_from_uv(light.posterior.mean_uv, light.space), light.white) < 0.3


@both
def test_black_frames_do_not_pull_the_shot(follow, astronaut):
    shot = [sensor(astronaut[::4, ::4], WARM)] * 3
    found = whites(follow([0 * shot[0]] * 3 + shot + [0 * shot[0]], **RAW))
    assert np.isfinite(found).all()
    assert_allclose(found[3:6], whites(follow(shot, **RAW)), rtol=1e-6)


def test_empty_and_wrong_input(astronaut):
    assert greycard.estimate_sequence(iter([])) == []
    with pytest.raises(greycard.GreycardError, match="frames, height"):
        greycard.estimate_sequence(astronaut)
    with pytest.raises(greycard.GreycardError, match="frame_rate"):
        greycard.Tracker(frame_rate=0)
    with pytest.raises(greycard.GreycardError, match="not a video"):
        greycard.estimate_sequence("photo.jpg")
    tracker = greycard.Tracker(faces=False)
    tracker.update(astronaut, time_s=2)
    with pytest.raises(greycard.GreycardError, match="must not fall"):
        tracker.update(astronaut, time_s=1)


def test_faces_are_sought_once_a_second(monkeypatch, astronaut):
    sought = []

    def noting(photo, options):
        sought.append(options.faces)
        return believe(photo, replace(options, faces=False))

    monkeypatch.setattr(framing, "believe", noting)
    greycard.estimate_sequence([astronaut] * 10, frame_rate=4)
    assert np.flatnonzero(sought).tolist() == [0, 4, 8]


@both
@pytest.mark.parametrize("noise", [1, 12])
def test_dark_frames_hold_the_balance(follow, noise, rng):
    lit = with_gains(data.chelsea()[::3, ::3], [1, 0.8, 0.45])
    frames = [lit] * 3 + [rng.integers(0, noise, lit.shape, np.uint8) for _ in range(12)] + [lit]
    found = whites(follow(frames, frame_rate=2, faces=False, intent="neutral"))
    assert angle_deg(found[0], np.ones(3)) > 5
    assert angle_deg(found, found[0]).max() < 0.01


@both
def test_a_frame_still_shows_its_skin_to_classify(follow, astronaut):
    frame, options = sensor(astronaut[::2, ::2], WARM), {"space": "camera", "regions": {"skin": (100, 55, 25, 20)}}
    still, moving = (
        list(greycard.classify(light, ["A", "FL2", "FL4", "FL11", "FL12", 3400]).probabilities.values())
        for light in (greycard.estimate(frame, **options), follow([frame] * 3, **options)[-1])
    )
    assert_allclose(moving, still, atol=1e-4)


@both
def test_own_evidence_moves_a_sequence_as_it_moves_a_still(follow):
    frame, term = sensor(data.coffee()[::4, ::4], WARM), lambda uv: -0.5 * ((uv[..., 0] - 0.2) / 0.03) ** 2
    alone = greycard.estimate(frame, evidence=[term], **RAW)
    assert angle_deg(alone.white, greycard.estimate(frame, **RAW).white) > 1
    assert_allclose(follow([frame] * 3, evidence=[term], **RAW)[-1].white, alone.white, rtol=1e-5)


@pytest.mark.parametrize(
    "scene", [data.rocket()[::4, ::4], np.full((90, 120, 3), (170, 165, 150))], ids=["photo", "wall"]
)
def test_a_still_scene_whose_cast_drifts_ends_steady(scene, rng):
    casts = np.exp(np.sin(np.linspace(0, 6, 30))[:, None] * [0.08, 0, -0.1])
    frames = [with_gains(rng.normal(scene, 1).clip(0, 255).astype(np.uint8), cast) for cast in casts]
    lights = greycard.estimate_sequence(frames, frame_rate=10, faces=False)
    after = [greycard.balance(frame, light=light) for frame, light in zip(frames, lights, strict=True)]
    colours = np.array([[SRGB.decode(image).mean(axis=(0, 1)) for image in run] for run in (frames, after)])
    before, left = angle_deg(colours, colours.mean(axis=1, keepdims=True)).mean(axis=1)
    assert left < before / 4


def test_a_steady_camera_is_seldom_searched_and_a_cut_is_still_seen(monkeypatch, astronaut, rng):
    searches, search = [], changes.match
    monkeypatch.setattr(changes, "match", lambda *pair: searches.append(pair) or search(*pair))
    steady = [sensor(astronaut[::2, ::2], WARM) * rng.normal(1, 0.02, (256, 256, 3)) for _ in range(20)]
    other = sensor(data.coffee(), WARM)
    assert_allclose(tracked([*steady, other], **RAW)[-1].white, tracked([other], **RAW)[0].white)
    assert len(searches) < len(steady) / 3
