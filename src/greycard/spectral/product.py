"""The smallest bilinear problem, r = e s + noise: Brainard & Freeman (1994), Eq. 7."""

import numpy as np

LIMIT = 4.0


def product_posterior(
    response: float = 1.0,
    *,
    noise_variance: float = 0.18,
    prior_means: tuple[float, float] = (2.0, 2.0),
    prior_variances: tuple[float, float] = (np.inf, np.inf),
    nodes: tuple[int, int] = (200, 200),
) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 2) lattice points (e, s) on [0, 4]² and their (N,) probabilities, ready for `spectral.losses`.

    The priors are normal; an infinite variance makes one uniform.
    """
    axes = [(np.arange(count) + 0.5) * LIMIT / count for count in nodes]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    squares = (response - points.prod(axis=1)) ** 2 / noise_variance
    squares += ((points - prior_means) ** 2 / prior_variances).sum(axis=1)
    weights = np.exp(-0.5 * (squares - squares.min()))
    return points, weights / weights.sum()
