import numpy as np
from numpy.testing import assert_allclose

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.inference.combine.likeness import MILD_UV
from greycard.inference.combine.steadiness import Look
from greycard.inference.estimate import Estimate
from greycard.inference.posterior import RENDERED_GRID, Posterior, Table

CAST = np.array([0.2, -0.3])


def removed(times, shares, drifts):
    """The log chroma that a shot loses, if each decision removes a share of the drifting cast."""
    look, found = Look(0.0, np.zeros(2), smoothing_s=4), []
    for time_s, share, drift in zip(times, shares, drifts, strict=True):
        posterior = Posterior(Table(RENDERED_GRID, -200 * ((RENDERED_GRID.nodes - CAST - drift) ** 2).sum(axis=-1)))
        look.take(Estimate(white_from_uv(share * (CAST + drift), SRGB), SRGB, posterior=posterior), drift)
        found.append(uv_from_white(look.at(time_s, drift).white, SRGB))
    return np.array(found)


def test_a_shot_that_hovers_between_keeping_and_fixing_settles():
    times = np.arange(0, 60, 0.5)
    shares = removed(times, times % 6 < 3, np.zeros((120, 2)))[:, 0] / CAST[0]
    assert np.abs(np.diff(shares)).max() < 0.08
    assert np.ptp(shares[60:]) < 0.1


def test_a_cast_that_is_removed_is_followed_at_once():
    drifts = np.linspace(0, 1, 20)[:, None] * [0.3, -0.3]
    assert_allclose(removed(np.arange(20) / 10, np.ones(20), drifts), CAST + drifts, atol=1e-3)


def test_a_kept_colour_is_steadied_but_may_change_much():
    drifts = np.linspace(0, 1, 20)[:, None] * [0.3, -0.3]
    found = removed(np.arange(20) / 10, np.zeros(20), drifts)
    assert_allclose(found[:5], drifts[:5], atol=2e-3)
    assert np.hypot(*found[-1]) < 1.01 * MILD_UV
