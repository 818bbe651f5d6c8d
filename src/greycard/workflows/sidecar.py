"""Handing the lights of raw files to a photo editor, in the sidecars that it reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from greycard.errors import GreycardError
from greycard.files.editors.dng_copy import write_copy
from greycard.files.editors.edit import Edit
from greycard.files.editors.editor import Balance, Editor
from greycard.files.editors.known import EDITORS, EditorName
from greycard.files.editors.matrices import AdobeProfile
from greycard.files.stills import RAW_SUFFIXES
from greycard.inference.estimate import Estimate
from greycard.notes import Note, Topic, reworded
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, PathLike, Paths, suffix_of
from greycard.workflows.batch.jobs import Task, one_light, with_one_light
from greycard.workflows.batch.names import contested, mirrored
from greycard.workflows.batch.runner import Batch, CorrectingKeywords, failed
from greycard.workflows.options import choice
from greycard.workflows.outputs import Overwrite, Planner, writing
from greycard.workflows.pipeline import even_correction_for

_NOT_RAW = "not a raw file; `greycard balance` corrects it"
_MIXED = Note(
    Topic.MIXED_LIGHT,
    "a sidecar takes one light: for mixed light, draw a mask in your editor or use greycard balance --mixed",
)


@dataclass(frozen=True)
class SidecarResult:
    """What became of one photo. At most one of `kept`, `skipped` and `error` is set, each to a reason.

    Attributes:
        path: The photo.
        target: Its sidecar, or its copy.
        estimate: Its light.
        setting: The balance in the editor's own terms.
        notes: Warnings about the setting.
        kept: Why the balance that was there is still there.
        skipped: Why the editor would not read a sidecar for it.
        error: Why it failed.
    """

    path: Path
    target: Path | None = None
    estimate: Estimate | None = None
    setting: str | None = None
    notes: tuple[Note, ...] = ()
    kept: str | None = None
    skipped: str | None = None
    error: str | None = None


def write_sidecars(
    paths: Paths,
    editor: EditorName,
    *,
    dng_copies: PathLike | None = None,
    adobe_profile: PathLike | None = None,
    overwrite: Overwrite = False,
    **keywords: Unpack[CorrectingKeywords],
) -> Iterator[SidecarResult]:
    """Set the white balance in the sidecar of each raw file, as the results are drawn.

    Args:
        paths: Files and folders, or one of them.
        editor: One of `EDITORS`.
        dng_copies: A folder. DNG files get no sidecar, but a copy there with the new light as shot.
        adobe_profile: A .dcp file or a converted DNG of the camera, whose matrices then give Lightroom's numbers.
        overwrite: Replace a balance that was set before, and greycard's own copy. A darktable history always stays.
            "outdated" replaces only the copies that other settings made.
        **keywords: Those of `balance_files`, but for `mixed`: a sidecar takes one light.
    """
    chosen = editor_named(editor)
    if adobe_profile is not None and not chosen.takes_profile:
        raise GreycardError(f"an Adobe profile is of no use for {chosen.name}")
    profile = None if adobe_profile is None else AdobeProfile.read(Path(adobe_profile))
    batch = Batch(paths, keywords, suffixes=PHOTO_SUFFIXES, output=dng_copies, copies=dng_copies is None)
    batch.options.for_one_light("a sidecar")
    batch.tasks = [with_one_light(task, "a sidecar") for task in batch.tasks]
    planner, copies = batch.planner(overwrite), {}
    if dng_copies is not None:
        dngs = [source for source in batch.sources if source.error is None and suffix_of(source.path) == ".dng"]
        copies = mirrored(dngs, dng_copies, suffix_of, planner)
    batch.tasks = [task if task.error or task.path in copies else _sifted(task, chosen) for task in batch.tasks]
    targets = {
        task.path: copies.get(task.path) or str(chosen.sidecar(Path(task.path))) for task in batch.tasks if task.is_open
    }
    shared = contested(targets)
    batch.tasks = [
        replace(task, error=f"another raw file would share {targets[task.path]} with it; pass one of them")
        if task.path in shared
        else task
        for task in batch.tasks
    ]
    balance_of = partial(Balance, overwrite=overwrite not in (False, "outdated"), profile=profile)
    return _written(batch, planner, targets, chosen, balance_of)


def editor_named(name: str) -> Editor:
    return EDITORS[choice("editor", name, EDITORS)]


def _sifted(task: Task, editor: Editor) -> Task:
    """Mark the task as skipped if the editor would not read a sidecar for it."""
    suffix = suffix_of(task.path)
    reason = editor.skips.get(suffix) if suffix in RAW_SUFFIXES else _NOT_RAW
    return replace(task, skipped=reason) if reason else task


def _written(
    batch: Batch, planner: Planner, targets: dict[str, str], editor: Editor, balance_of: Callable[..., Balance]
) -> Iterator[SidecarResult]:
    for source, (task, own) in zip(batch.sources, batch.judged(one_light), strict=True):
        path, light = Path(task.path), task.matched or own
        target = Path(targets[task.path]) if task.path in targets else None
        if light is None or target is None:
            yield SidecarResult(path, target, skipped=task.skipped, error=task.error)
            continue
        light = replace(light, notes=reworded(light.notes + task.notes, _MIXED))
        try:
            neutral = even_correction_for(light, task.options).white
            balance = balance_of(path, neutral, light.space, light.notes, own_space=task.options.camera is None)
            if suffix_of(target) == ".dng":
                output = planner.output(target, source.path, batch.settings(task), source.guards)
                done = Edit("", why_kept=f"its copy {output.done}")
                edit = done if output.done else write_copy(balance, partial(writing, output))
            else:
                planner.spare_inputs(target)
                edit = editor.write(target, balance)
            yield SidecarResult(path, target, light, edit.setting, edit.notes, edit.why_kept)
        except GreycardError as error:
            yield SidecarResult(path, target, error=failed(task, error).error)
