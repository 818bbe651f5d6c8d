"""Estimating and balancing video files. Frames are streamed, so memory does not grow with a clip's length."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from greycard.colorimetry.correction import core_count
from greycard.colorimetry.spaces import Space
from greycard.errors import FileError, MissingExtraError
from greycard.files.atomic import atomic_path
from greycard.files.stills import check_quality
from greycard.files.video.containers import VIDEO_SUFFIXES
from greycard.inference.combine.sequence import Observation, Summary, smooth
from greycard.inference.estimate import Estimate
from greycard.workflows.inputs import PREVIEW_LONG_SIDE
from greycard.workflows.options import BalanceKeywords, Light, Options
from greycard.workflows.pipeline import correction_for, light_of
from greycard.workflows.sequence import SMOOTHING_S, Observer, check_positive

if TYPE_CHECKING:
    from av import VideoFrame

_ESTIMATE_INTERVAL_S = 0.19  # Five estimates a second; every frame is still compared with the one before.
_COMPARED_LONG_SIDE = 228
_STEADY_DEG = 1.5
_PREFETCHED_ROWS = 8

_Row = tuple[float, Estimate]


def _require_pyav() -> None:
    try:
        import av  # noqa: F401
    except ImportError as error:
        raise MissingExtraError("video", "video") from error


def estimate_video(
    path: str | PathLike[str],
    *,
    smoothing_s: float = SMOOTHING_S,
    space: Space | str | None = None,
    threads: int | None = None,
    max_megapixels: float = 500,
    **as_estimate: Any,
) -> Generator[_Row, None, None]:
    """Yield the time in seconds and the light of each frame, as `estimate_sequence` finds it."""
    _require_pyav()
    from greycard.files.video.frames import preview
    from greycard.files.video.reader import open_video

    check_positive(smoothing_s=smoothing_s)
    observer = Observer(_ESTIMATE_INTERVAL_S, **as_estimate)
    times: deque[float] = deque()
    with open_video(Path(path), threads=threads, max_megapixels=max_megapixels) as reader:

        def observe(frame: "VideoFrame") -> Observation:
            times.append(frame.time)
            at_size = partial(preview, frame, space=reader.space(frame, space))
            return observer.observe(at_size(_COMPARED_LONG_SIDE), frame.time, partial(at_size, PREVIEW_LONG_SIDE))

        for light in smooth(map(observe, reader.frames()), smoothing_s):
            yield times.popleft(), light


def steady_light(path: str | PathLike[str], **as_estimate: Any) -> Estimate:
    """Return one light for a whole clip. If the light changes too much for that, it needs review and says so."""
    summary = Summary()
    for _, light in estimate_video(path, **as_estimate):
        summary.add(light)
    light = summary.light()
    if summary.spread_deg <= _STEADY_DEG:
        return light
    note = f"the light varies by {summary.spread_deg:.1f} degrees within the clip, which one correction cannot follow"
    return replace(light, needs_review=True, notes=(*light.notes, note))


def _prefetched(rows: Generator[_Row, None, None]) -> Generator[_Row, None, None]:
    """Yield the same rows, found a little earlier on a thread of their own."""
    with closing(rows), ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, rows, None) for _ in range(_PREFETCHED_ROWS))
        while (row := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, rows, None))
            yield row


def balance_video(
    source: str | PathLike[str],
    target: str | PathLike[str],
    *,
    light: Light = None,
    strength: float = 1.0,
    warmth_mired: float = 0,
    quality: int | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    space: Space | str | None = None,
    max_megapixels: float = 500,
    **as_estimate: Any,
) -> Estimate:
    """Write a balanced copy of a video, and return its mean light. The notes name whatever could not be kept.

    Args:
        light: One light to remove from every frame; None follows the light through the clip.
        quality: 1 to 100, for lossy codecs; the default is 90.
        threads: How many the encoder may use; the default is all cores.
    """
    _require_pyav()
    from greycard.files.video.frames import corrected, preview
    from greycard.files.video.reader import open_video
    from greycard.files.video.writer import transcode

    source, target = Path(source), Path(target)
    if target.suffix.lower() not in VIDEO_SUFFIXES:
        raise FileError(target, f"a video must be written as one of {', '.join(sorted(VIDEO_SUFFIXES))}")
    if source.exists() and target.exists() and source.samefile(target):
        raise FileError(target, "is the original, which is never changed; choose another output")
    check_quality(quality)
    summary = Summary()
    # A second decoder runs some seconds ahead: far cheaper than holding those frames in memory.
    as_estimate |= {"space": space, "threads": max((threads or core_count()) // 2, 1), "max_megapixels": max_megapixels}
    ahead = _prefetched(estimate_video(source, **as_estimate))
    with open_video(source, threads=threads, max_megapixels=max_megapixels) as reader, closing(ahead):

        def balanced(frame: "VideoFrame") -> "VideoFrame":
            found = (
                next(ahead)[1]
                if light is None
                else light_of(
                    preview(frame, 1, reader.space(frame, space)), Options.of({"light": light}, BalanceKeywords)
                )
            )
            summary.add(found)
            return corrected(frame, correction_for(found, Options(strength=strength, warmth_mired=warmth_mired)))

        with atomic_path(target, overwrite=overwrite) as temporary:
            notes = transcode(reader, temporary, balanced, quality=quality, threads=threads)
    mean = summary.light()
    return replace(mean, notes=mean.notes + notes)
