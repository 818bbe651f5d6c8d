import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from greycard import Camera, data
from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.inference.belief import Basis, Belief
from greycard.inference.decision import decide, share_to_remove
from greycard.inference.evidence.rendered import SceneEvidence, rendered_prior
from greycard.inference.evidence.sensor import sensor_prior
from greycard.inference.explanations import Verdict, verdict_chances
from greycard.notes import Note, Topic

WARM_UV = np.array([0.3, -0.35])


def near(uv, sd=0.03):
    return SceneEvidence(np.zeros(1), np.array([uv]), sd**2 * np.eye(2)[None])


def showing(*verdicts):
    """The content of a picture that leaves only these verdicts open."""
    return np.where(np.isin(data.load("rendered")["verdicts"], verdicts), 0.0, -40.0)


def photo(*verdicts, uv=WARM_UV, sd=0.03):
    return Belief(rendered_prior().add(near(uv, sd)), SRGB, content=showing(*verdicts))


def topics(estimate):
    return [note.topic for note in estimate.notes]


def test_the_scenes_evidence_is_the_mixture_that_scipy_gives(rng):
    roots, means, lights = rng.normal(0, 0.1, (3, 2, 2)), rng.normal(0, 0.3, (3, 2)), rng.normal(0, 0.3, (5, 4, 2))
    shares, covariances = np.array([0.2, 0.5, 0.3]), roots @ roots.mT + 0.01 * np.eye(2)
    parts = [stats.multivariate_normal(*each).pdf(lights) for each in zip(means, covariances, strict=True)]
    assert_allclose(SceneEvidence(np.log(shares), means, covariances)(lights), np.log(np.tensordot(shares, parts, 1)))


def test_chances_match_the_closed_form_for_a_gaussian_posterior(rng):
    fitted, uv, sd = data.load("rendered"), np.array([0.12, -0.1]), 0.06
    content, lights = rng.normal(size=len(fitted["verdicts"])), rng.normal(uv, sd, (200_000, 2))
    fits = [
        stats.multivariate_normal(centre, spread + (sd**2 + 0.02**2) * np.eye(2)).pdf(uv)
        for centre, spread in zip(fitted["centres_uv"], fitted["covariances_uv"], strict=True)
    ]
    expected = np.bincount(fitted["verdicts"], np.exp(content) * fits)
    actual = verdict_chances(content, lights, np.full(len(lights), 1 / len(lights)))
    assert_allclose(actual, expected / expected.sum(), atol=0.005)


def test_a_cast_goes_whole():
    found = decide(photo(Verdict.CAST))
    assert_allclose(uv_from_white(found.white, SRGB), WARM_UV, atol=0.01)
    assert not found.needs_review and not found.notes


@pytest.mark.parametrize("verdict", [Verdict.MOOD, Verdict.MADE])
def test_wanted_colour_stays_unless_the_intent_or_a_measurement_says_otherwise(verdict):
    belief = photo(verdict)
    found = decide(belief)
    assert_array_equal(found.white, 1)
    assert not found.needs_review and topics(found) == [Topic.COLOUR_KEPT]
    for removed in (decide(belief, "neutral"), decide(replace(belief, basis=Basis.MEASUREMENT))):
        assert_allclose(uv_from_white(removed.white, SRGB), WARM_UV, atol=0.01)


def test_the_posterior_tells_a_right_photo_from_a_cast():
    assert_array_equal(decide(photo(Verdict.RIGHT, Verdict.CAST, uv=[0.01, 0.0])).white, 1)
    green = decide(photo(Verdict.RIGHT, Verdict.CAST, uv=[-0.2, -0.2]))
    assert_allclose(uv_from_white(green.white, SRGB), [-0.2, -0.2], atol=0.03)  # The fitted costs keep a little.


def test_a_doubtful_result_needs_review_on_either_side_of_the_decision():
    cast = data.load("rendered")["verdicts"] == Verdict.CAST
    belief = photo(Verdict.MOOD, Verdict.CAST)
    found = [decide(replace(belief, content=belief.content + nats * cast)) for nats in np.arange(-12, 12, 0.25)]
    states = [(bool((each.white != 1).any()), each.needs_review) for each in found]
    assert list(dict.fromkeys(states)) == [(False, False), (False, True), (True, True), (True, False)]
    assert decide(photo(Verdict.CAST, sd=0.25)).needs_review


@given(st.lists(st.floats(1e-6, 1), min_size=4, max_size=4), st.floats(1, 100))
def test_a_likelier_cast_is_never_corrected_less(chances, factor):
    costs = data.load("decision")["costs"]
    less, more = (share_to_remove(np.multiply(chances, [1, 1, 1, each]), costs) for each in (1, factor))
    assert 0 <= less <= more <= 1


def test_a_larger_change_needs_better_odds():
    assert share_to_remove(np.array([0.2, 0, 0, 0.8]), np.ones(4), [0.1, 0.2, 1.5]).tolist() == [1, 1, 0]


def test_a_raw_mood_keeps_its_cameras_balance_but_reports_the_light():
    camera = Camera(SRGB.rgb_from_xyz)
    as_shot = white_from_uv([0.05, -0.05], camera)
    belief = Belief(sensor_prior(camera).add(near([0.45, -0.55], 0.01)), camera, as_shot=as_shot)
    light = decide(belief)
    mood = decide(replace(belief, content=showing(Verdict.MOOD)))
    assert_array_equal(mood.white, light.white)
    assert_allclose(mood.removed, as_shot)
    for other in (
        decide(replace(belief, content=showing(Verdict.MOOD)), "neutral"),
        decide(replace(belief, content=showing(Verdict.CAST))),
        decide(replace(belief, content=showing(Verdict.MADE, Verdict.CAST))),
    ):
        assert_array_equal(other.removed, light.white)


def test_a_light_past_every_temperature_says_so():
    found = decide(photo(Verdict.CAST, uv=[-0.6, 0.7]))
    assert found.cct_kelvin == 50000 and Topic.TEMPERATURE in topics(found)


def test_a_note_is_its_words_and_keeps_its_topic_between_processes():
    note = pickle.loads(pickle.dumps(Note(Topic.DOUBT, "a cast may remain")))
    assert (note, note.topic, "; ".join([note])) == ("a cast may remain", Topic.DOUBT, "a cast may remain")
