"""Many pictures in memory: a batch in one array, or one at a time from a data loader."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.loops import foresee
from greycard.colorimetry.spaces import SRGB
from greycard.errors import GreycardError
from greycard.inference.estimate import Estimate
from greycard.workflows.balance import balanced
from greycard.workflows.batch.parallel import run_each, run_here, threads_per_job
from greycard.workflows.inputs import load_photo
from greycard.workflows.options import BalanceKeywords, EstimateKeywords, Light, Options, TasteKeywords
from greycard.workflows.pipeline import light_of
from greycard.workflows.still import displayable

Picture = TypeVar("Picture")

# A process takes as long to start as to estimate so many pictures, and a larger picture as long to send as to estimate.
_PICTURES_PER_PROCESS, _MOST_BYTES_SENT = 64, 2**21
_PICTURES_PER_JOB = 8


def estimate_batch(
    images: ArrayLike, *, channel_axis: int = -1, jobs: int | None = None, **keywords: Unpack[EstimateKeywords]
) -> list[Estimate]:
    """Find the light in each picture of a batch, as `estimate` does.

    Args:
        images: (N, H, W, C) or (N, C, H, W), in anything that NumPy can view, such as a CPU tensor.
        channel_axis: -1 for channels last, or 1 for channels first.
        jobs: The most cores to use; all by default. A large batch of small pictures is shared among processes.
        **keywords: Those of `estimate`.
    """
    options = Options.of(keywords)
    return list(_lights(_channels_last(images, channel_axis, options, batch=True), options, jobs))


def balance_batch(
    images: ArrayLike,
    *,
    channel_axis: int = -1,
    jobs: int | None = None,
    light: Light | Sequence[Estimate] = None,
    **keywords: Unpack[TasteKeywords],
) -> np.ndarray:
    """Return a NumPy array of the same shape and type, with each picture as `balance` makes it.

    It takes the arguments of `estimate_batch` and of `balance`. `light` may also be a list of one `Estimate` a picture.
    """
    listed = isinstance(light, Sequence) and all(isinstance(each, Estimate) for each in light)
    options = Options.of({**keywords, "light": None if listed else light}, BalanceKeywords)
    pictures = _channels_last(images, channel_axis, options, batch=True)
    if listed and len(light) != len(pictures):  # type: ignore[arg-type]
        raise GreycardError(f"there are {len(pictures)} pictures, but {len(light)} lights")  # type: ignore[arg-type]
    lights: Any = light if listed else _lights(pictures, options, jobs)
    foresee(pictures.size // 3)
    result = np.empty_like(np.moveaxis(pictures, -1, channel_axis), pictures.dtype.newbyteorder("="))
    for found, picture, place in zip(lights, pictures, np.moveaxis(result, channel_axis, -1), strict=True):
        place[...] = balanced(picture, replace(options, light=found), threads_per_job(1, jobs))
    return result


class Balancer:
    """`balance` as a transform for data loaders. It can be pickled or forked, and keeps to the calling thread.

    It gives back what it takes: an array, a CPU tensor or a Pillow image, which comes back in 8-bit sRGB.
    An array or tensor of one channel has no cast, and passes through.

    Args:
        channel_axis: -1 for (H, W, C) pictures, or 0 for (C, H, W).
        **keywords: Those of `balance`.
    """

    def __init__(self, *, channel_axis: int = -1, **keywords: Unpack[BalanceKeywords]) -> None:
        self._axis, self._options = channel_axis, Options.of(keywords, BalanceKeywords)

    def __call__(self, image: Picture) -> Picture:
        return self._pillow(image) if hasattr(image, "getbands") else self._array(image)

    def _array(self, image: Any) -> Any:
        if np.ndim(image) == 3 and np.shape(image)[self._axis] == 1:  # Most data sets hold a few grey pictures.
            return image
        pixels = balanced(_channels_last(image, self._axis, self._options, batch=False), self._options, threads=1)
        return getattr(image, "__array_wrap__", np.asarray)(np.ascontiguousarray(np.moveaxis(pixels, -1, self._axis)))

    def _pillow(self, image: Any) -> Any:
        from PIL.Image import fromarray

        photo = load_photo(image, self._options)
        pixels = balanced(photo, replace(self._options, order="rgb"), threads=1)
        plain = photo.space is SRGB and pixels.dtype == np.uint8
        return fromarray(pixels if plain else displayable(replace(photo, pixels=pixels)))


def _channels_last(images: ArrayLike, axis: int, options: Options, *, batch: bool) -> np.ndarray:
    try:
        array = np.asarray(images)
    except (TypeError, ValueError, RuntimeError) as error:
        raise GreycardError(f"the pictures must be of one size and type, which NumPy can view: {error}") from error
    if array.dtype.kind in "UO":
        raise GreycardError("the pictures must be an array, or a list of arrays; for paths, use estimate_files")
    last, first = 2 + batch, int(batch)
    if options.pattern and array.ndim == last and axis == -1:
        return array
    if array.ndim != last + 1 or axis not in (-1, last, first, -3) or array.shape[axis] not in (3, 4):
        count = "N, " * batch
        raise GreycardError(
            f"the shape must be ({count}H, W, 3 or 4), or ({count}3 or 4, H, W) with channel_axis={first}; "
            f"not {array.shape} with channel_axis={axis}"
        )
    return np.moveaxis(array, axis, -1)


def _lights(pictures: np.ndarray, options: Options, jobs: int | None) -> Iterator[Estimate]:
    if jobs is not None and jobs < 1:
        raise GreycardError(f"jobs must be 1 or more, not {jobs}")
    parts = [(at, pictures[at : at + _PICTURES_PER_JOB]) for at in range(0, len(pictures), _PICTURES_PER_JOB)]
    job, processes = (
        partial(_part_lights, options),
        min(threads_per_job(1, jobs), len(pictures) // _PICTURES_PER_PROCESS),
    )
    has_callers_code = options.evidence or not isinstance(options.loss, str | None)  # Which may not pickle.
    stays = processes < 2 or pictures[0].nbytes > _MOST_BYTES_SENT or has_callers_code or options.light is not None
    with closing(run_here(job, parts) if stays else run_each(job, parts, jobs=processes)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
            yield from outcome


def _part_lights(options: Options, part: tuple[int, np.ndarray]) -> list[Estimate]:
    start, pictures = part
    lights: list[Estimate] = []
    try:
        for picture in pictures:
            lights.append(light_of(load_photo(picture, options), options))
    except GreycardError as error:
        raise GreycardError(f"picture {start + len(lights)}: {error}") from error
    return lights
