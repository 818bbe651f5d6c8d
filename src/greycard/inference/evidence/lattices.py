"""Finding lattices of plain squares in a picture, at any turn or slant.

A lattice is a (3, 3) homography from (column, row), whole at the squares' centres, to (x, y) in pixels.
"""

from collections.abc import Iterator

import numpy as np

_LEAST_AREA, _MOST_SQUARES, _MOST_SEEDS, _LEAST_MEMBERS = 9, 1500, 100, 8
_FILL = (0.9, 1.04)  # A shape's area over that of a parallelogram with its second moments. An ellipse has 1.047.
_REACHES = (1.5, 2.5, 3.5, 5.5)
_OFF_NODE = 0.2  # In cells.


def project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map (..., 2) points."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / np.maximum(mapped[..., 2:], 1e-9)


def homography_between(sources: np.ndarray, targets: np.ndarray, stiffness: float = 0.0) -> np.ndarray:
    """Fit (N, 2) pairs of points. `stiffness` holds back perspective where too few points show it."""
    origin, size = targets.mean(axis=0), targets.std(axis=0).sum()
    targets, design = (targets - origin) / size, np.zeros((len(sources), 2, 8))
    design[:, 0, :3] = design[:, 1, 3:6] = np.column_stack([sources, np.ones(len(sources))])
    design[..., 6:] = -targets[..., None] * sources[:, None]
    system = np.vstack([design.reshape(-1, 8), stiffness * np.eye(8)[6:]])
    solution = np.linalg.lstsq(system, np.append(targets, [0, 0]))[0]
    return np.array([[size, 0, origin[0]], [0, size, origin[1]], [0, 0, 1]]) @ np.append(solution, 1).reshape(3, 3)


def lattices(plain: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each lattice that the parallelograms of an (H, W) mask form, with one of them at (0, 0)."""
    centres, roots = _parallelograms(plain)
    areas, tried = np.linalg.det(roots), np.zeros(len(centres), bool)
    for seed in np.argsort(-areas)[:_MOST_SEEDS]:
        alike = np.flatnonzero(np.abs(np.log(areas / areas[seed])) < 1.4)
        if tried[seed] or len(alike) < _LEAST_MEMBERS:
            continue
        steps = _steps(np.linalg.solve(roots[seed], (centres[alike] - centres[seed]).T).T)
        if steps is None:
            continue
        lattice = np.vstack([np.column_stack([roots[seed] @ steps.T, centres[seed]]), [0, 0, 1]])
        for reach in _REACHES:
            cells = project(np.linalg.pinv(lattice), centres[alike])
            members = (np.abs(cells - cells.round()).max(axis=1) < _OFF_NODE) & (np.abs(cells).max(axis=1) < reach)
            if members.sum() < 3:
                break
            lattice = homography_between(cells[members].round(), centres[alike[members]], stiffness=0.3)
        if members.sum() >= _LEAST_MEMBERS:
            tried[alike[members]] = True
            yield lattice


def _steps(offsets: np.ndarray) -> np.ndarray | None:
    """Return the (2, 2) steps to two neighbours, given (N, 2) offsets in a frame where the seed is a unit square."""
    lengths = np.hypot(*offsets.T)
    near = [index for index in np.argsort(lengths)[1:9] if 0.9 < lengths[index] < 3]
    for other in near[1:]:
        cosine = offsets[near[0]] @ offsets[other] / (lengths[near[0]] * lengths[other])
        if abs(cosine) < 0.35 and lengths[other] < 1.4 * lengths[near[0]]:
            return offsets[[near[0], other]]
    return None


def _parallelograms(plain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 2) centres of the mask's parallelograms, and (N, 2, 2) maps from a unit square to each."""
    import pyvips

    labels = pyvips.Image.new_from_array(plain.astype(np.uint8)).labelregions().numpy()[plain]
    y, x = np.array(np.nonzero(plain)) + 0.5
    areas = np.bincount(labels)
    kept = np.argsort(-areas)[: min((areas >= _LEAST_AREA).sum(), _MOST_SQUARES)]
    x, y, xx, xy, yy = (np.bincount(labels, each)[kept] / areas[kept] for each in (x, y, x * x, x * y, y * y))
    moments = np.stack([xx - x * x, xy - x * y, xy - x * y, yy - y * y], axis=-1).reshape(-1, 2, 2)
    roots = np.linalg.cholesky(12 * moments + np.eye(2))  # With the width of a pixel.
    fill = areas[kept] / np.linalg.det(roots)
    even = (fill > _FILL[0]) & (fill < _FILL[1])
    return np.column_stack([x, y])[even], roots[even]
