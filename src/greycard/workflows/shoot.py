"""A shoot: the photos that share a light get one estimate of it, each in its own camera's gains."""

import os
import pickle
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from functools import lru_cache
from math import nan
from typing import Any

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.headers import balance_mode
from greycard.inference.classic import CLASSIC_METHODS
from greycard.inference.combine.pooling import Normal
from greycard.inference.combine.shoot import View, find_groups, palettes
from greycard.inference.estimate import Estimate, summarise
from greycard.inference.posterior import Grid
from greycard.inference.thumbnail import thumbnail
from greycard.workflows.estimate import estimate
from greycard.workflows.inputs import Image, load_photo
from greycard.workflows.options import METHODS, Options, choice


@dataclass(frozen=True, eq=False, repr=False)
class GroupEstimate(Estimate):
    """An `Estimate` with `group`: a number from 1, which the photos under one light share."""

    group: int = 1


@dataclass(frozen=True, eq=False, slots=True)
class Shot:
    """One photo, judged on its own.

    Attributes:
        own: Its estimate.
        view: What grouping needs; None if the photo holds no evidence.
        grid: Its posterior's grid.
        kind: Only photos of one kind can share a light; None for one that stands alone.
        fixed: Whether one light gives every scene the same cast, as in raw data.
    """

    own: Estimate
    view: View | None = None
    grid: Grid | None = None
    kind: Hashable = None
    fixed: bool = False


def estimate_shoot(
    images: Iterable[Image],
    *,
    space: Space | str | Sequence[Space | str | None] | None = None,
    times: Sequence[float | datetime | None] | None = None,
    order: str = "rgb",
    **as_estimate: Any,
) -> list[GroupEstimate]:
    """Group the images that share a light, and return for each its group's light, in its own space.

    Args:
        images: Paths, Pillow images or arrays, which are read one at a time.
        space: As in `estimate`, or a list with one for each image.
        times: When each was taken, in seconds or as datetimes; files say so themselves.
        order: "bgr" for arrays from OpenCV.
        **as_estimate: The other options of `estimate`.
    """
    if isinstance(images, str | os.PathLike) or getattr(images, "ndim", 4) != 4:
        raise GreycardError("a shoot is a list of images; for a folder, use estimate_files(folder, match=True)")
    check_poolable(as_estimate.get("method", "bayes"))
    spaces = None if space is None or isinstance(space, Space | str) else space
    shots = []
    for index, image in enumerate(images):
        photo = load_photo(
            image, Options.of({"space": space if spaces is None else _nth(spaces, index, "space"), "order": order})
        )
        path = image if isinstance(image, str | os.PathLike) else None
        shots.append(observe(photo, path, None if times is None else _nth(times, index, "times"), **as_estimate))
    for name, values in (("space", spaces), ("times", times)):
        if values is not None and len(values) > len(shots):
            raise GreycardError(f"{name} has {len(values)} entries for {len(shots)} images")
    return list(match_shots(shots))


def check_poolable(method: str) -> None:
    if choice("method", method, METHODS) in CLASSIC_METHODS:
        raise GreycardError(f"a shoot pools posteriors, and {method} has none: use the method bayes")


def _nth(values: Sequence[Any], index: int, name: str) -> Any:
    if index >= len(values):
        raise GreycardError(f"{name} has {len(values)} entries, but there are more images")
    return values[index]


def observe(
    photo: Photo, path: str | os.PathLike[str] | None = None, time: float | datetime | None = None, **as_estimate: Any
) -> Shot:
    """Judge one photo, which came from `path` if that is given."""
    own = estimate(photo, **as_estimate)
    if own.posterior is None or not own.posterior.evidence:
        return Shot(own)
    time = photo.captured_at if time is None else time
    if isinstance(time, datetime):  # The clock's own reading, since only some cameras record a zone.
        time = time.replace(tzinfo=UTC).timestamp()
    light = Normal(uv_from_white(own.white, own.space), own.posterior.covariance_uv + 1e-10 * np.eye(2))
    colours = palettes(thumbnail(photo) @ photo.space.reference_from_rgb.T, light.mean_uv)
    prior = own.posterior.prior
    log_prior = (
        prior(light.mean_uv[None])[0] - np.logaddexp.reduce(prior.log_values.ravel()) - 2 * np.log(prior.grid.step)
    )
    view = View(light, colours, nan if time is None else float(time), photo.camera_name, float(log_prior))
    if not photo.space.rendered:  # An unknown sensor's lights cannot be compared with another camera's.
        kind = "raw" if photo.space.rgb_from_xyz is not None else ("unknown sensor", photo.camera_name)
        return Shot(own, view, own.posterior.grid, kind, fixed=True)
    mode = None if path is None else balance_mode(path)
    return Shot(own, view, own.posterior.grid, None if mode == "auto" else (mode, photo.camera_name), mode == "manual")


def lightened(shot: Shot) -> Shot:
    """Return a shot that takes 3 kB: without its posterior, and sharing its space with others of the same."""
    if shot.view is None:
        return shot
    space = _shared_space(pickle.dumps(shot.own.space))
    return replace(shot, own=replace(shot.own, posterior=None, space=space))


_shared_space = lru_cache(maxsize=64)(pickle.loads)


def match_shots(shots: Sequence[Shot]) -> Iterator[GroupEstimate]:
    """Yield each shot's estimate after pooling. Groups are numbered in the order in which they first appear."""
    kinds = defaultdict(list)
    for index, shot in enumerate(shots):
        if shot.kind is not None and shot.view is not None:
            kinds[shot.kind].append((index, shot.view))
    shared: dict[int, Normal] = {}
    for members in kinds.values():
        indices, views = zip(*members, strict=True)
        for group, light in find_groups(views, across_scenes=shots[indices[0]].fixed):
            if len(group) > 1:
                shared |= {indices[member]: light for member in group}
    numbers: dict[object, int] = {}
    summary = lru_cache(maxsize=256)(lambda light, grid, space: summarise(light.posterior(grid), space))
    for index, shot in enumerate(shots):
        values = {field.name: getattr(shot.own, field.name) for field in fields(Estimate)}
        if index in shared:
            pooled = summary(shared[index], shot.grid, shot.own.space)
            values |= {name: getattr(pooled, name) for name in ("radius_deg", "needs_review", "posterior")}
            values["white"] = pooled.white.copy()
            # The last note of a doubtful photo is that doubt, which the group's now replaces.
            values["notes"] = shot.own.notes[: -1 if shot.own.needs_review else None] + pooled.notes
        elif shot.own.posterior is None and shot.view is not None and shot.grid is not None:
            values["posterior"] = shot.view.light.posterior(shot.grid)
        yield GroupEstimate(**values, group=numbers.setdefault(shared.get(index, index), len(numbers) + 1))
