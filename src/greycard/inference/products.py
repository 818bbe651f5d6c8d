"""Matrix products that stay on the calling thread.

OpenBLAS shares a large product out among its threads, which then spin for a tenth of a second. That gains
microseconds here, and takes a core from the correction that follows or from the next photo of a batch.
"""

import numpy as np

_LARGEST_UNSHARED = 2**18  # Multiplications.


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return (m, k) `left` times (k, n) `right`, for a large n, in pieces that OpenBLAS will not share out."""
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    step = max(_LARGEST_UNSHARED // left.size, 1)
    for start in range(0, right.shape[1], step):
        np.matmul(left, right[:, start : start + step], out=result[:, start : start + step])
    return result
