"""The review page: each photo before and after, with the doubtful ones first."""

import base64
import hashlib
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import PIL.Image

from greycard.app import plot
from greycard.app.pages import templates
from greycard.errors import GreycardError
from greycard.notes import Topic, has_topic
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, PathLike, Paths, is_video, suffix_of
from greycard.workflows.batch.files import Result
from greycard.workflows.batch.jobs import Task, photo_and_light, without_map
from greycard.workflows.batch.runner import Batch, CorrectingKeywords
from greycard.workflows.light_map import map_key, map_picture
from greycard.workflows.outputs import writing
from greycard.workflows.pipeline import correction_for
from greycard.workflows.still import displayable

# Pictures shrink as the page grows, so that 2,000 photos take some 40 MB.
_LARGE_SIDE, _SMALL_SIDE, _MOST_LARGE = 512, 256, 300
_QUALITY = 72


@dataclass(frozen=True)
class Card:
    """One photo on the page: two JPEGs, the original's (height, width), the SVG path of the doubt, and a map."""

    result: Result
    name: str
    before: bytes = b""
    after: bytes = b""
    size: tuple[int, int] = (1, 1)
    outline: str = ""
    map: bytes = b""

    @property
    def has_mixed_light(self) -> bool:
        light = self.result.estimate
        return light is not None and (bool(self.map) or has_topic(light.notes, Topic.MIXED_LIGHT))


def write_review(
    paths: Paths, target: PathLike, *, overwrite: bool = False, **keywords: Unpack[CorrectingKeywords]
) -> list[Result]:
    """Write one self-contained page about the photos in `paths`. The keywords are those of `balance_files`."""
    if suffix_of(target) not in (".html", ".htm"):
        raise GreycardError(f"the page's name must end in .html, which {target} does not")
    batch = Batch(paths, keywords, suffixes=PHOTO_SUFFIXES, copies=False)
    batch.tasks = [
        replace(task, error="a video has no place on the page") if is_video(task.path) else task for task in batch.tasks
    ]
    guards = dict.fromkeys(path for source in batch.sources if source.error is None for path in source.guards)
    output = batch.planner(overwrite).output(target, private_as=guards)
    job = partial(_card, _LARGE_SIDE if len(batch.tasks) <= _MOST_LARGE else _SMALL_SIDE)
    cards = [
        Card(Result(Path(task.path), error=task.error), task.path)
        if card is None
        else replace(card, result=replace(card.result, path=Path(task.path)), name=source.name)
        for source, (task, card) in zip(batch.sources, batch.each(job, batch.matched()), strict=True)
    ]
    with writing(output) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(page(cards))
    return [card.result for card in cards]


def _card(side: int, task: Task) -> Card:
    photo, light = photo_and_light(task)
    before, after = (displayable(photo, chosen) for chosen in (None, correction_for(light, task.options)))
    mapped = _jpeg(map_picture(light, after), side * 2 // 3) if len(light.lights) > 1 else b""
    outline = "" if light.posterior is None else plot.doubt_outline(light.posterior)
    result = Result(Path(task.path), replace(without_map(light), posterior=None))
    return Card(result, task.path, _jpeg(before, side), _jpeg(after, side), photo.size, outline, mapped)


def _jpeg(pixels: np.ndarray, side: int) -> bytes:
    picture, stream = PIL.Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((side, side), PIL.Image.Resampling.HAMMING)
    picture.save(stream, "JPEG", quality=_QUALITY, optimize=True)
    return stream.getvalue()


def page(cards: Sequence[Card]) -> Iterator[str]:
    """Yield the page in pieces. It loads nothing from outside, and is complete without its script."""
    shown = [(index, card, card.result.estimate) for index, card in enumerate(cards) if card.result.estimate]
    groups = defaultdict(list)
    for _, card, light in shown:
        if card.result.group:
            groups[card.result.group].append(light)
    script = templates.get_template("review.js").render()
    return templates.get_template("review.html").generate(
        shown=shown,
        doubtful=sorted(
            (each for each in shown if each[2].needs_review), key=lambda each: -np.nan_to_num(each[2].radius_deg)
        ),
        others=sorted((each for each in shown if not each[2].needs_review), key=lambda each: each[1].result.group or 0),
        failed=[card for card in cards if card.result.error is not None],
        groups=groups,
        mixed=[card for card in cards if card.has_mixed_light],
        map_key=map_key,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
