"""A shoot: the photos that share a light get one decision about it, each in its own camera's gains."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from math import nan
from typing import Any, Unpack

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space, SpaceName, as_space
from greycard.errors import GreycardError
from greycard.inference.belief import Basis, Belief
from greycard.inference.combine.pooling import moved, tabulated, with_others
from greycard.inference.combine.shoot import Shot, place, pool_shots
from greycard.inference.estimate import Estimate, credible_radius_deg
from greycard.inference.thumbnail import thumbnail
from greycard.notes import merged
from greycard.workflows.inputs import Image, load_photo, mask_for
from greycard.workflows.options import JudgingKeywords, Options
from greycard.workflows.pipeline import believe, conclude, light_of, with_main_light


@dataclass(frozen=True, eq=False, repr=False)
class GroupEstimate(Estimate):
    """An `Estimate` with `group`: a number from 1, which the photos under one light share."""

    group: int = 1


def estimate_shoot(
    images: Iterable[Image],
    *,
    space: Space | SpaceName | Sequence[Space | SpaceName | None] | None = None,
    times: Sequence[float | datetime | None] | None = None,
    **keywords: Unpack[JudgingKeywords],
) -> list[GroupEstimate]:
    """Group the images that share a light, and return for each its group's light, in its own space.

    Args:
        images: Paths, Pillow images or arrays, which are read one at a time.
        space: As in `estimate`, or a list with one for each image.
        times: When each was taken, in seconds or as datetimes; files say so themselves.
        **keywords: The others of `estimate`. Terms in `evidence` count once for each group. With `mixed`,
            the group's light is each image's main one, and its other lights shift with that.
    """
    if isinstance(images, str | os.PathLike) or getattr(images, "ndim", 4) != 4:
        raise GreycardError("a shoot is a list of images; for a folder, use estimate_files(folder, match=True)")
    options = Options.of(keywords, JudgingKeywords)
    if options.is_baseline:
        raise GreycardError(f"a shoot pools posteriors, and {options.method} has none: use the method bayes")
    spaces = space if isinstance(space, Sequence) and not isinstance(space, str) else None
    shots, mixes = [], []
    for index, image in enumerate(images):
        own: Any = space if spaces is None else _nth(spaces, index, "space")
        photo = load_photo(image, replace(options, space=None if own is None else as_space(own)))
        shots.append(_shot(photo, options, None if times is None else _nth(times, index, "times")))
        mixes += [light_of(photo, options)] if options.mixed else []
    for name, values in (("space", spaces), ("times", times)):
        if values is not None and len(values) > len(shots):
            raise GreycardError(f"{name} has {len(values)} entries for {len(shots)} images")
    lights = match_shots(shots, options)
    return list(map(with_main_light, mixes, lights) if options.mixed else lights)


def _nth(values: Sequence[Any], index: int, name: str) -> Any:
    if index >= len(values):
        raise GreycardError(f"{name} has {len(values)} entries, but there are more images")
    return values[index]


def observe(photo: Photo, options: Options) -> Shot:
    """Gather one photo's evidence, in a value of a few kB that can travel between processes."""
    return _shot(photo, options).packed()


def _shot(photo: Photo, options: Options, time: float | datetime | None = None) -> Shot:
    time = photo.captured_at if time is None else time
    if isinstance(time, datetime):  # The clock's own reading, since only some cameras record a zone.
        time = time.replace(tzinfo=UTC).timestamp()
    belief, linear = believe(photo, replace(options, evidence=())), thumbnail(photo, mask_for(photo, options))
    time_s = nan if time is None else float(time)
    return Shot.of(belief, linear, time_s, photo.camera_name, photo.balance_mode == "manual")


def match_shots(shots: Sequence[Shot], options: Options) -> Iterator[GroupEstimate]:
    """Yield each shot's estimate, after grouping, pooling, and one decision for each group."""
    placed, groups = place(shots), defaultdict(list)
    for shot in placed:
        groups[shot.group].append(shot)
    pending = {number: lights_of(members, options) for number, members in groups.items()}
    for shot in placed:
        yield next(pending[shot.group])
        if shot is groups[shot.group][-1]:
            del pending[shot.group]  # With its posterior.


def lights_of(shots: Sequence[Shot], options: Options, belief: Belief | None = None) -> Iterator[GroupEstimate]:
    """Decide once for any shots, and yield the light of each. `belief` takes the place of `pool_shots(shots)`."""
    belief = belief or pool_shots(shots)
    decided = conclude(belief if belief.basis is Basis.NO_COLOUR else belief.add(*options.evidence), options)
    for shot in shots:
        own = shot.belief
        light = conclude(replace(own, notes=()), options) if own.basis is Basis.NO_COLOUR else decided
        if len(shots) > 1 or shot.offset_uv.any():
            light = _carried(light, shot, own)
        light = replace(light, faces=own.faces, notes=merged(own.notes, light.notes), as_shot=own.as_shot)
        yield GroupEstimate(**{each.name: getattr(light, each.name) for each in fields(Estimate)}, group=shot.group)


def _carried(light: Estimate, shot: Shot, own: Belief) -> Estimate:
    """Return a group's light as that of one of its shots: in its space, and with its offset."""
    white, posterior = (
        white_from_uv(uv_from_white(light.white, light.space) + shot.offset_uv, own.space),
        light.posterior,
    )
    if posterior is not None and shot.offset_uv.any():
        grid = posterior.grid
        posterior = with_others(own.posterior, moved(grid, shot.offset_uv), tabulated(posterior, grid))
    radius_deg = light.radius_deg
    if not own.space.rendered and posterior is not None:  # The same doubt spans another angle on another sensor.
        radius_deg = credible_radius_deg(posterior, white, own.space)
    return replace(light, white=white, space=own.space, radius_deg=radius_deg, posterior=posterior)
