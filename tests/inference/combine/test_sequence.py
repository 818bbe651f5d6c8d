import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.inference.combine.sequence import CausalSmoother, Observation, smooth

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


def test_faces_are_sought_once_a_second(monkeypatch, astronaut):
    asked = []

    def estimate(photo, faces):
        asked.append(faces)
        return greycard.Estimate(np.ones(3), photo.space)

    monkeypatch.setattr(sequence, "estimate", estimate)
    greycard.estimate_sequence([astronaut] * 10, frame_rate=4)
    assert np.flatnonzero(asked).tolist() == [0, 4, 8]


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


def observation(time_s, level, cut=False):
    return Observation(time_s, cut, greycard.Estimate(np.ones(3), SRGB), np.array([level, 0.0]), np.zeros(2))


@given(st.lists(st.tuples(st.floats(0, 3), st.floats(-0.2, 0.2), st.booleans()), min_size=1, max_size=20))
def test_streaming_equals_the_weighted_mean_over_the_shot(rows):
    steps, levels, cuts = map(np.array, zip(*rows, strict=True))
    cuts[0], times = True, np.cumsum(steps)
    apart, shots = np.abs(times[:, None] - times), np.cumsum(cuts)
    weights = np.cos(np.pi * apart / 8) ** 2 * (apart < 4) * (shots[:, None] == shots)
    frames = list(map(observation, times, levels, cuts))
    assert_allclose(uv_from_white(whites(smooth(frames, 4)), SRGB)[:, 0], weights @ levels / weights.sum(1), atol=1e-9)
    causal = uv_from_white(whites(map(CausalSmoother(4).update, frames)), SRGB)[:, 0]
    assert_allclose(causal[cuts], levels[cuts], atol=1e-9)
    assert levels.min() - 1e-9 <= causal.min() <= causal.max() <= levels.max() + 1e-9


def test_smoothing_holds_a_bounded_number_of_frames():
    def peak(count):
        tracemalloc.start()
        assert sum(1 for _ in smooth((observation(n / 30, 0.1, n == 0) for n in range(count)), 4)) == count
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    assert peak(2000)[0] < 1.5 * peak(400)[0]
