"""A small path tracer for matte boxes inside a box, which keeps the light of each source apart."""

import numba
import numpy as np

BOXES = 32
_BOUNCES, _SAMPLES = 3, 3
_jit = numba.njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)


@_jit
def _span(boxes, box, axis, origin, way):
    """Return the distances along a ray at which it enters and leaves a box's extent on one axis."""
    start, inverse = np.float32(origin[axis]), np.float32(1 / (way[axis] + 1e-9))
    one, other = (boxes[0, axis, box] - start) * inverse, (boxes[1, axis, box] - start) * inverse
    return one if one < other else other, other if one < other else one


@_jit
def _nearest(boxes, origin, way):
    """Return the box that a ray meets first, and about how far off. Box 0 is the room, which it meets last."""
    least = np.int32(2**30)
    for box in range(BOXES):  # One integer holds both, so that the loop runs in vectors.
        x, y, z = (
            _span(boxes, box, 0, origin, way),
            _span(boxes, box, 1, origin, way),
            _span(boxes, box, 2, origin, way),
        )
        enter, leave = max(x[0], y[0], z[0]), min(x[1], y[1], z[1])
        key = np.int32(np.int32(enter * np.float32(1e4)) * BOXES + box)
        least = min(least, key if (enter > 0) & (enter < leave) else np.int32(2**30))
    return least % BOXES, least / BOXES / 1e4


@_jit
def _hit(boxes, origin, way):
    """Return the distance along a ray to the nearest face, its box and its axis."""
    box, distance, axis = _nearest(boxes, origin, way)[0], 1e9, 0
    for each in range(3):
        enter, leave = _span(boxes, box, each, origin, way)
        if (-enter if box else leave) < distance:
            distance, axis = -enter if box else leave, each
    return abs(distance), box, axis


@_jit
def _direct(boxes, source, point, axis, facing, rng):
    """Return the light that a random point of a source throws on a face."""
    low, high, aim, (_, power, focus) = source
    way = (
        rng.uniform(low[0], high[0]) - point[0],
        rng.uniform(low[1], high[1]) - point[1],
        rng.uniform(low[2], high[2]) - point[2],
    )
    squared = way[0] ** 2 + way[1] ** 2 + way[2] ** 2
    onto = way[axis] * facing / np.sqrt(squared)
    beam = 1 - focus - focus * (way[0] * aim[0] + way[1] * aim[1] + way[2] * aim[2]) / np.sqrt(squared)
    if min(onto, beam) <= 0 or _nearest(boxes, point, way)[1] < 0.99:
        return 0.0
    return power * onto * beam / (squared + 0.2)


@_jit
def trace(boxes, colours, sources, eye, rays, rng):
    """Return what each of (N, 3) rays meets, and the light that falls there.

    Args:
        boxes: (2, 3, BOXES) float32 opposite corners.
        colours: (boxes, 6, 3) the reflectance of each face.
        sources: (sources, 4, 3) two corners, a direction, and then its light's number, its power and its focus.

    Returns:
        The (N,) number of each face, (N, 3) points, and (N, 2, 3, 3) direct and bounced RGB from each light.
    """
    faces, points, light = np.empty(len(rays), np.intp), np.empty(rays.shape), np.zeros((len(rays), 2, 3, 3))
    carried, turned = np.empty(3), np.empty(3)
    for pixel in range(len(rays)):
        for _ in range(_SAMPLES):
            point, way = (eye[0], eye[1], eye[2]), (rays[pixel, 0], rays[pixel, 1], rays[pixel, 2])
            carried[:] = 1 / _SAMPLES
            for bounce in range(_BOUNCES):
                distance, box, axis = _hit(boxes, point, way)
                distance, facing = distance - 1e-3, 1 if way[axis] < 0 else -1
                point = point[0] + distance * way[0], point[1] + distance * way[1], point[2] + distance * way[2]
                face = 2 * axis + (facing > 0)
                for each in range(3):
                    if bounce:
                        carried[each] *= colours[box, face, each] * (1.8 if bounce == _BOUNCES - 1 else 1)
                    else:
                        faces[pixel], points[pixel, each] = 6 * box + face, point[each]
                    turned[each] = rng.normal()
                for source in sources:
                    if bounce == 0 or rng.random() < 0.5:
                        fallen = _direct(boxes, source, point, axis, facing, rng)
                        for each in range(3):
                            light[pixel, min(bounce, 1), int(source[3, 0]), each] += (
                                carried[each] * fallen * (2 if bounce else 1)
                            )
                turned /= np.sqrt(turned[0] ** 2 + turned[1] ** 2 + turned[2] ** 2)
                turned[axis] += facing
                way = turned[0], turned[1], turned[2]
    return faces, points, light
