"""Classifying the lights of many photos."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Unpack, get_args

from greycard.inference.combine.known_lights import Classification, Lights
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, Paths
from greycard.workflows.batch.files import Result
from greycard.workflows.batch.jobs import Task
from greycard.workflows.batch.runner import Batch, RunKeywords
from greycard.workflows.classify import Rule, classified
from greycard.workflows.named_lights import KnownLights, resolve_lights
from greycard.workflows.options import choice


def classify_files(
    paths: Paths, lights: KnownLights, *, rule: Rule | str = "posterior", **keywords: Unpack[RunKeywords]
) -> Iterator[tuple[Path, Classification | Result]]:
    """Yield each photo with what `classify` says of it, or with a `Result` that holds its error."""
    job = partial(_classified, resolve_lights(lights), choice("rule", rule, get_args(Rule)))
    batch = Batch(paths, keywords, RunKeywords, suffixes=PHOTO_SUFFIXES)
    batch.options.for_one_light("classification")
    return (
        (Path(task.path), found or Result(Path(task.path), error=task.error))
        for task, found in batch.each(job, batch.tasks)
    )


def _classified(lights: Lights, rule: Rule, task: Task) -> Classification:
    return classified(task.path, lights, rule, task.options)
