"""Estimating and balancing video files. Frames are streamed, so memory does not grow with a clip's length."""

import shutil
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np

from greycard.colorimetry.correction import Correction, core_count
from greycard.errors import MissingExtraError
from greycard.files.stills import check_quality
from greycard.files.video.containers import container_of
from greycard.inference.combine.steadiness import Summary
from greycard.inference.estimate import Estimate
from greycard.notes import Note, merged
from greycard.workflows.frames import INTERVAL_S, SMOOTHING_S, Observer, follow
from greycard.workflows.inputs import preview_side
from greycard.workflows.options import BalanceKeywords, Options
from greycard.workflows.outputs import copying
from greycard.workflows.pipeline import even_correction_for, light_of

_COMPARED_LONG_SIDE = 228
_PREFETCHED_ROWS = 8
_UNSEEN_GAIN = 0.02  # About one level in 255 at middle grey: less than compressing again would change.

Rows = Generator[tuple[float, Estimate], None, None]


def frame_lights(
    path: str | PathLike[str], options: Options, *, smoothing_s: float = SMOOTHING_S, threads: int | None = None
) -> Rows:
    """Yield the time in seconds and the light of each frame."""
    if find_spec("av") is None:
        raise MissingExtraError("video", "video")
    from greycard.files.video.frames import preview
    from greycard.files.video.reader import open_video

    with open_video(Path(path), threads=threads, max_megapixels=options.max_megapixels) as reader:
        sized = ((each.time, partial(preview, each, reader.space(each, options.space))) for each in reader.frames())
        if options.light is not None:
            yield from ((time_s, light_of(photo(1), options)) for time_s, photo in sized)
            return
        observer, side = Observer(options, INTERVAL_S), preview_side(options)
        observed = (observer.observe(photo(_COMPARED_LONG_SIDE), time, partial(photo, side)) for time, photo in sized)
        yield from follow(observed, options, smoothing_s, INTERVAL_S)


def steady_light(path: str | PathLike[str], options: Options) -> Estimate:
    """Return one light for a whole clip. If the light changes too much for that, it needs review and says so."""
    summary = Summary()
    for _, light in frame_lights(path, options):
        summary.add(light)
    return summary.steady_light()


def balance_video(
    source: str | PathLike[str],
    target: str | PathLike[str],
    *,
    quality: int | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    **keywords: Unpack[BalanceKeywords],
) -> Estimate:
    """Write a balanced copy of a video, and return its mean light. The notes name whatever could not be kept.

    Args:
        quality: 1 to 100, for lossy codecs; the default is 90.
        threads: How many the encoder may use; the default is all cores.
        **keywords: Those of `balance`. Without `light`, the light is followed through the clip.
    """
    options = Options.of(keywords, BalanceKeywords).for_one_light("a video")
    container_of(Path(target))
    with copying(source, target, options, quality, overwrite=overwrite) as temporary:
        return write_balanced_video(Path(source), temporary, options, quality=quality, threads=threads)


def write_balanced_video(
    source: Path, target: Path, options: Options, *, quality: int | None = None, threads: int | None = None
) -> Estimate:
    """Do as `balance_video` does, straight into `target`. A clip that needs no correction is not compressed again."""
    check_quality(quality)
    container, summary = container_of(target), Summary()
    # A decoder of its own runs some seconds ahead of the encoder: far cheaper than holding those frames in memory.
    rows = frame_lights(source, options, threads=(threads or core_count()) // 2 + 1)
    least = _UNSEEN_GAIN if options.light is None and not options.warmth_mired else 1e-9

    def corrections() -> Iterator[Correction]:
        for _, light in ahead:
            summary.add(light)
            yield even_correction_for(light, options)

    notes: tuple[Note, ...] = ()
    with closing(_prefetched(rows)) as ahead:
        rest = corrections()
        first = next((each for each in rest if np.ptp(np.log(each.white)) > least), None)
        if first is None and source.suffix.lower() in container.suffixes:
            shutil.copyfile(source, target)
        else:
            from greycard.files.video.writer import rewrite

            changes = None if first is None else chain(repeat(None, summary.frames - 1), [first], rest)
            notes = rewrite(source, target, changes, quality=quality, threads=threads)
    mean = summary.light()
    return replace(mean, notes=merged(mean.notes, notes))


def _prefetched(rows: Rows) -> Rows:
    """Yield the same rows, found a little earlier on a thread of their own."""
    with closing(rows), ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, rows, None) for _ in range(_PREFETCHED_ROWS))
        while (row := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, rows, None))
            yield row
