import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from greycard.inference.combine.pooling import Normal, pool


def normal(u, v, sd):
    return Normal(np.array([u, v], float), sd**2 * np.eye(2))


@given(st.integers(2, 40), st.floats(0, 0.95))
def test_pooling_equal_views_is_generalised_least_squares(count, correlation):
    means = np.random.default_rng(count).normal(size=(count, 2))
    errors = 0.1**2 * (correlation + (1 - correlation) * np.eye(count))
    weights = np.linalg.solve(errors, np.ones(count))
    pooled = pool([normal(*mean, 0.1) for mean in means], correlation)
    assert_allclose(pooled.mean_uv, weights @ means / weights.sum(), atol=1e-9)
    assert_allclose(pooled.covariance_uv, np.eye(2) / weights.sum(), atol=1e-12)


def test_a_sure_view_is_not_outvoted():
    pooled = pool([normal(0, 0, 0.005)] + [normal(0.05, 0, 0.05)] * 1000, 0.35)
    assert pooled.mean_uv[0] < 0.007
