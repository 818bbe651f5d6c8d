"""The review page: each photo before and after, with the doubtful ones first."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from greycard.app.review_page import Card, page
from greycard.app.review_plot import doubt_outline
from greycard.colorimetry.photo import Photo
from greycard.errors import GreycardError
from greycard.files.atomic import atomic_path, check_free
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, PathLike, Paths, Source, find_files, is_video
from greycard.workflows.batch.files import Progress, Result, Runner, failure, judge_for, matched
from greycard.workflows.batch.jobs import Judge
from greycard.workflows.options import Options
from greycard.workflows.pipeline import correction_for
from greycard.workflows.still import displayable

# Pictures shrink as the page grows, so that 2,000 photos take some 40 MB.
_LARGE_SIDE, _SMALL_SIDE, _MOST_LARGE = 512, 256, 300
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 72, cv2.IMWRITE_JPEG_OPTIMIZE, 1)


def write_review(
    paths: Paths,
    target: PathLike,
    *,
    strength: float = 1.0,
    warmth_mired: float = 0.0,
    overwrite: bool = False,
    match: bool = False,
    executor: Executor | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[Result]:
    """Write one self-contained page about the photos in `paths`. The options are those of `balance_files`."""
    target = Path(target)
    if target.suffix.lower() not in (".html", ".htm"):
        raise GreycardError(f"the page's name must end in .html, which {target} does not")
    check_free(target, overwrite=overwrite)
    judge = judge_for(match=match, **options)
    sources = [
        source._replace(error="a video has no place on the page") if is_video(source.path) else source
        for source in find_files(paths, suffixes=PHOTO_SUFFIXES)
    ]
    run = Runner(executor, jobs, progress, steps=len(sources) * (2 if match else 1))
    side = _LARGE_SIDE if len(sources) <= _MOST_LARGE else _SMALL_SIDE
    cards = list(_cards(sources, judge, run, match, partial(_card, judge, side, strength, warmth_mired)))
    with atomic_path(target, overwrite=overwrite) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(page(cards))
    return [card.result for card in cards]


def _cards(sources: list[Source], judge: Judge, run: Runner, match: bool, job: Any) -> Iterator[Card]:
    earlier = list(matched(sources, judge, run)) if match else [failure(source) for source in sources]
    tasks = [None if result.error else (run.address(str(result.path)), result.estimate) for result in earlier]
    for source, result, outcome in zip(sources, earlier, run.each(job, tasks), strict=True):
        if isinstance(outcome, Card):
            name = source.path[source.root_length :]
            yield replace(outcome, result=replace(outcome.result, path=result.path), name=name)
        else:
            yield Card(failure(source, outcome) if isinstance(outcome, Exception) else result, source.path)


def _card(judge: Judge, side: int, strength: float, warmth_mired: float, task: tuple[str, Estimate | None]) -> Card:
    path, light = task
    photo = judge.read(path)
    light = light or judge.light(path, photo)
    small = _shrunk(photo, side)
    to_taste = replace(light, white=correction_for(light, Options(strength=strength, warmth_mired=warmth_mired)).white)
    before, after = (
        cv2.imencode(".jpg", displayable(small, chosen)[..., ::-1], _JPEG_OPTIONS)[1].tobytes()
        for chosen in (None, to_taste)
    )
    outline = "" if light.posterior is None else doubt_outline(light.posterior)
    return Card(Result(Path(path), replace(light, posterior=None)), path, before, after, photo.size, outline)


def _shrunk(photo: Photo, side: int) -> Photo:
    scale = side / max(photo.pixels.shape[:2])
    if scale >= 1:
        return photo
    height, width = (max(1, round(length * scale)) for length in photo.pixels.shape[:2])
    pixels = photo.pixels.astype("float32") if photo.pixels.dtype.kind == "f" else photo.pixels
    return replace(photo, pixels=cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
