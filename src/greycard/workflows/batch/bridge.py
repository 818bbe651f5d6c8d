"""Shoots and videos, called with `Options`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from greycard.colorimetry.photo import Photo
from greycard.inference.estimate import Estimate
from greycard.workflows import shoot, video
from greycard.workflows.options import Options
from greycard.workflows.pipeline import given_light


def _keywords(options: Options) -> dict[str, Any]:
    return {
        name: getattr(options, name) for name in ("intent", "method", "faces", "face_model", "regions", "mask", "loss")
    }


def observe(photo: Photo, path: str, options: Options) -> shoot.Shot:
    return shoot.observe(photo, path, **_keywords(options))


def frame_lights(path: str, options: Options) -> Iterator[tuple[float, Estimate]]:
    import numpy as np

    for time_s, own in video.estimate_video(path, space=options.space, **_keywords(options)):
        yield (
            time_s,
            own if options.light is None else given_light(Photo(np.empty((0, 0, 3)), own.space), options.light),
        )


def steady_light(path: str, options: Options) -> Estimate:
    if options.light is not None:
        return next(frame_lights(path, options))[1]
    return video.steady_light(path, space=options.space, **_keywords(options))


def write_balanced_video(
    source: Path, target: Path, options: Options, *, quality: int | None, threads: int
) -> Estimate:
    more = {name: getattr(options, name) for name in ("light", "strength", "warmth_mired", "space", "max_megapixels")}
    return video.balance_video(
        source, target, quality=quality, threads=threads, overwrite=True, **more, **_keywords(options)
    )
