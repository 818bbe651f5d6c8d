import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from greycard.inference.combine.sequence import CausalSmoother, Observation, Reading, smooth


def observation(time_s, level, cut=False):
    return Observation(time_s, cut, Reading(None, np.array([level])), np.zeros(2))


@given(st.lists(st.tuples(st.floats(0, 3), st.floats(-0.2, 0.2), st.booleans()), min_size=1, max_size=20))
def test_streaming_equals_the_weighted_mean_over_the_shot(rows):
    steps, levels, cuts = map(np.array, zip(*rows, strict=True))
    cuts[0], times = True, np.cumsum(steps)
    apart, shots = np.abs(times[:, None] - times), np.cumsum(cuts)
    weights = np.cos(np.pi * apart / 8) ** 2 * (apart < 4) * (shots[:, None] == shots)
    frames = list(map(observation, times, levels, cuts))
    assert_allclose([mean[-1] for _, mean in smooth(frames, 4)], weights @ levels / weights.sum(1), atol=1e-9)
    causal = np.array([mean[-1] for mean in map(CausalSmoother(4).update, frames)])
    assert_allclose(causal[cuts], levels[cuts], atol=1e-9)
    assert levels.min() - 1e-9 <= causal.min() <= causal.max() <= levels.max() + 1e-9


def test_smoothing_holds_a_bounded_number_of_frames():
    def peak(count):
        tracemalloc.start()
        assert sum(1 for _ in smooth((observation(n / 30, 0.1, n == 0) for n in range(count)), 4)) == count
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    assert peak(2000)[0] < 1.5 * peak(400)[0]
