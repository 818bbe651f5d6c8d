import multiprocessing
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data

import greycard
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.workflows import stacks
from greycard.workflows.options import Options
from greycard.workflows.pipeline import light_of
from tests.pictures import linear_scene, stored

NEUTRAL = {"intent": "neutral"}


@pytest.fixture(scope="module")
def batch():
    scenes = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket(), data.astronaut()[::-1]]
    casts = [(1.3, 1, 0.7), (0.7, 1, 1.3), (0.8, 1, 0.8), (1.2, 1, 0.6), (1, 1, 1.4)]
    return np.array([stored(linear_scene(scene)[:80, :96] * cast) for scene, cast in zip(scenes, casts, strict=True)])


@pytest.fixture(scope="module")
def looped(batch):
    return np.array([greycard.balance(picture, **NEUTRAL) for picture in batch])


class Tensor:
    """All that NumPy and greycard see of a PyTorch tensor."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array

    def __array_wrap__(self, array):
        return Tensor(array)


@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("axis", [-1, 1])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_batch_equals_a_loop(batch, order, axis, dtype):
    pictures, keywords = batch if dtype == np.uint8 else batch / dtype(255), {"order": order, **NEUTRAL}
    given = Tensor(np.ascontiguousarray(np.moveaxis(pictures, -1, axis)))
    lights = greycard.estimate_batch(given, channel_axis=axis, **keywords)
    assert_array_equal([each.white for each in lights], [greycard.estimate(p, **keywords).white for p in pictures])
    result = greycard.balance_batch(given, channel_axis=axis, strength=0.7, **keywords)
    assert result.dtype == dtype and result.flags.c_contiguous
    assert_array_equal(np.moveaxis(result, axis, -1), [greycard.balance(p, strength=0.7, **keywords) for p in pictures])


def test_processes_give_the_same_and_name_a_bad_picture(batch, looped, monkeypatch):
    monkeypatch.setattr(stacks, "_PICTURES_PER_PROCESS", 1)
    monkeypatch.setattr(stacks, "_PICTURES_PER_JOB", 2)
    assert_array_equal(greycard.balance_batch(batch, **NEUTRAL), looped)
    assert len(greycard.estimate_batch(batch, evidence=[lambda uv: -(uv[..., 0] ** 2)])) == len(batch)
    floats = batch / 255
    floats[3] *= 255
    with pytest.raises(greycard.GreycardError, match=r"picture 3: .*divide by 255"):
        greycard.estimate_batch(floats, jobs=1)


def test_lights_may_be_given_for_all_or_for_each(batch, looped):
    lights = greycard.estimate_batch(batch, **NEUTRAL)
    assert_array_equal(greycard.balance_batch(batch, light=lights), looped)
    assert_array_equal(
        greycard.balance_batch(batch, light=[1.2, 1, 0.8])[2], greycard.balance(batch[2], light=[1.2, 1, 0.8])
    )
    with pytest.raises(greycard.GreycardError, match="5 pictures, but 2 lights"):
        greycard.balance_batch(batch, light=lights[:2])


def test_mosaics_and_an_empty_batch(batch):
    mosaics = batch[:2, ..., 1] * np.uint16(200)
    assert_array_equal(greycard.balance_batch(mosaics, pattern="RGGB")[1], greycard.balance(mosaics[1], pattern="RGGB"))
    assert greycard.balance_batch(batch[:0]).shape == batch[:0].shape and greycard.estimate_batch(batch[:0]) == []


def test_wrong_batches_are_refused(batch):
    for images, keywords, words in [
        (batch.transpose(0, 3, 1, 2), {}, "channel_axis=1"),
        (batch[0], {}, r"\(N, H, W, 3 or 4\)"),
        (batch, {"channel_axis": 7}, "channel_axis=7"),
        ([batch[0], batch[1, :50]], {}, "one size"),
        (batch, {"jobs": 0}, "jobs must be"),
    ]:
        with pytest.raises(greycard.GreycardError, match=words):
            greycard.balance_batch(images, **keywords)


def test_the_transform_gives_back_what_it_takes(batch, looped):
    last, first = (pickle.loads(pickle.dumps(greycard.Balancer(channel_axis=axis, **NEUTRAL))) for axis in (-1, 0))
    assert_array_equal(last(batch[0]), looped[0])
    assert_array_equal(first(Tensor(batch[0].transpose(2, 0, 1))).array, looped[0].transpose(2, 0, 1))
    image = first(Image.fromarray(batch[0]))
    assert image.mode == "RGB" and np.array_equal(image, looped[0])
    assert first(Image.fromarray(batch[0, ..., 1] * np.uint16(257))).getpixel((9, 9)) == (batch[0, 9, 9, 1],) * 3


def test_the_transform_starts_no_thread(batch, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread was started"))
    large = batch[0].repeat(20, axis=0).repeat(20, axis=1)
    assert (greycard.Balancer(**NEUTRAL)(large) != large).any()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_the_transform_works_in_a_fork_of_a_process_that_has_used_it(batch, looped):
    greycard.balance(batch[0].repeat(20, axis=0).repeat(20, axis=1), **NEUTRAL)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.map_async(greycard.Balancer(**NEUTRAL), batch).get(60)
    assert_allclose(results, looped.astype(int), atol=1)  # The large picture may have brought in the compiled loop.


def test_a_grey_picture_passes_through_a_balancer(batch):
    grey = batch[0, ..., :1].transpose(2, 0, 1)
    assert_array_equal(greycard.Balancer(channel_axis=0)(grey), grey)


def test_the_usual_slips_of_a_pipeline_are_named(batch):
    picture = np.rint(batch[0] / batch[0].max() * 255).astype(np.uint8)
    correction = greycard.find_correction(picture, light=3200)
    for message, call in {
        r"std \+ mean": lambda: greycard.estimate((picture / 255 - 0.45) / 0.22),
        "use estimate_batch": lambda: greycard.estimate(batch),
        "use estimate_files": lambda: greycard.estimate_batch(["a.jpg"]),
        r"must be \(H, W, 3 or 4\)": lambda: correction.apply(picture.transpose(2, 0, 1)),
        "divide by 255": lambda: correction.apply(picture.astype(np.float32)),
        "must run from 0 to 1": lambda: correction.map_colours([200, 150, 100]),
        "as rawpy gives it for a DNG": lambda: greycard.Camera(np.zeros((4, 3))),
    }.items():
        with pytest.raises(greycard.GreycardError, match=message):
            call()


def test_a_second_thread_changes_no_estimate(astronaut):
    photo, options = Photo(astronaut, SRGB), Options(intent="neutral")
    alone, helped = (light_of(photo, options, threads) for threads in (1, 2))
    assert alone.faces == helped.faces != ()
    assert_array_equal(alone.white, helped.white)
