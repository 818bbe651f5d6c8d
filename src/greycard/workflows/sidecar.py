"""Handing the lights of raw files to a photo editor, in the sidecars that it reads."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.editors import darktable, lightroom, rawtherapee
from greycard.files.editors.dng_copy import write_copy
from greycard.files.editors.edit import Edit, edit_file, existing_spelling
from greycard.files.editors.matrices import AdobeProfile, rawtherapee_matrix
from greycard.files.stills import RAW_SUFFIXES, read_photo
from greycard.inference.estimate import Estimate
from greycard.notes import Topic
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, PathLike, Paths, Source, suffix_of
from greycard.workflows.batch.jobs import Task, one_light
from greycard.workflows.batch.names import contested, mirrored
from greycard.workflows.batch.runner import Batch, CorrectingKeywords, failed
from greycard.workflows.outputs import Planner, writing
from greycard.workflows.pipeline import correction_for

EDITORS = ("lightroom", "rawtherapee", "rawtherapee-5.9", "darktable")
_OBSERVERS = {"rawtherapee": "TWO_DEGREES", "rawtherapee-5.9": "TEN_DEGREES"}
_NOT_RAW = "not a raw file; `greycard balance` corrects it"
_NEEDS_COPY = "Lightroom ignores a sidecar beside a DNG; pass -o FOLDER for a copy with the new balance as shot"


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
    notes: tuple[str, ...] = ()
    kept: str | None = None
    skipped: str | None = None
    error: str | None = None


def write_sidecars(
    paths: Paths,
    editor: str,
    *,
    dng_copies: PathLike | None = None,
    adobe_profile: PathLike | None = None,
    overwrite: bool = False,
    **keywords: Unpack[CorrectingKeywords],
) -> Iterator[SidecarResult]:
    """Set the white balance in the sidecar of each raw file, as the results are drawn.

    Args:
        paths: Files and folders, or one of them.
        editor: One of `EDITORS`.
        dng_copies: A folder. DNG files get no sidecar, but a copy there with the new light as shot.
        adobe_profile: A .dcp file or a converted DNG of the camera, whose matrices then give Lightroom's numbers.
        overwrite: Replace a balance that was set before, and greycard's own copy. A darktable history always stays.
        **keywords: Those of `balance_files`.
    """
    editor = editor.strip().lower()
    if editor not in EDITORS:
        raise GreycardError(f"unknown editor {editor!r}: use one of {', '.join(EDITORS)}")
    if adobe_profile is not None and editor != "lightroom":
        raise GreycardError("an Adobe profile is of use for lightroom only")
    profile = None if adobe_profile is None else AdobeProfile.read(Path(adobe_profile))
    batch = Batch(paths, keywords, suffixes=PHOTO_SUFFIXES, output=dng_copies, copies=dng_copies is None)
    planner, copies = batch.planner(overwrite), {}
    if dng_copies is not None:
        dngs = [source for source in batch.sources if source.error is None and suffix_of(source.path) == ".dng"]
        copies = mirrored(dngs, dng_copies, suffix_of, planner)
    batch.tasks = [task if task.error or task.path in copies else _sifted(task, editor) for task in batch.tasks]
    targets = {
        task.path: copies.get(task.path) or _sidecar_of(task.path, editor) for task in batch.tasks if task.is_open
    }
    shared = contested(targets)
    batch.tasks = [
        replace(task, error=f"another raw file would share {targets[task.path]} with it; pass one of them")
        if task.path in shared
        else task
        for task in batch.tasks
    ]
    return _written(batch, planner, targets, _Writer(editor, overwrite, profile))


def _sifted(task: Task, editor: str) -> Task:
    """Mark the task as skipped if the editor would not read a sidecar for it."""
    if suffix_of(task.path) not in RAW_SUFFIXES:
        return replace(task, skipped=_NOT_RAW)
    return replace(task, skipped=_NEEDS_COPY) if (editor, suffix_of(task.path)) == ("lightroom", ".dng") else task


def _sidecar_of(path: str, editor: str) -> str:
    if editor == "lightroom":
        return str(existing_spelling(Path(path).with_suffix(".xmp")))
    return path + (".xmp" if editor == "darktable" else ".pp3")


def _written(batch: Batch, planner: Planner, targets: dict[str, str], writer: "_Writer") -> Iterator[SidecarResult]:
    for source, (task, own) in zip(batch.sources, batch.judged(one_light), strict=True):
        path, light = Path(task.path), task.matched or own
        target = Path(targets[task.path]) if task.path in targets else None
        if light is None or target is None:
            yield SidecarResult(path, target, skipped=task.skipped, error=task.error)
            continue
        try:
            neutral = _neutral(light, task)
            if suffix_of(target) == ".dng":
                edit = _copied(source, target, neutral, batch.settings(task), planner, writer.overwrite)
            else:
                planner.spare_inputs(target)
                edit = writer.write(task, target, neutral, light)
            yield SidecarResult(path, target, light, edit.setting, edit.notes, edit.why_kept)
        except GreycardError as error:
            yield SidecarResult(path, target, error=failed(task, error).error)


def _neutral(light: Estimate, task: Task) -> np.ndarray:
    """Return the camera's (3,) response that the editor is to make neutral."""
    if light.space.rendered:
        raise GreycardError("holds rendered pixels, not sensor values; `greycard balance` corrects it")
    if any(getattr(note, "topic", None) is Topic.FOUR_COLOURS for note in light.notes):
        raise GreycardError("its sensor has four colours, for which no editor's numbers are known")
    return correction_for(light, task.options).white


def _copied(
    source: Source, target: Path, neutral: np.ndarray, settings: str, planner: Planner, overwrite: bool
) -> Edit:
    output = planner.output(target, source.path, settings, source.guards)
    if output.done:
        return Edit("", why_kept=f"its copy {output.done}")
    with suppress(_KeptError), writing(output) as temporary:
        edit = write_copy(Path(source.path), temporary, neutral, overwrite=overwrite)
        if edit.why_kept:
            raise _KeptError
    return edit


class _KeptError(Exception):
    """Leaves a block of `writing` with nothing written."""


@dataclass(frozen=True)
class _Writer:
    editor: str
    overwrite: bool
    profile: AdobeProfile | None

    def write(self, task: Task, target: Path, neutral: np.ndarray, light: Estimate) -> Edit:
        photo = Path(task.path)
        if self.editor == "darktable":
            return edit_file(target, partial(darktable.edit, neutral=neutral))
        xyz, notes = self._light_xyz(photo, neutral, light.space if task.options.camera is None else None)
        if self.editor == "lightroom":
            edit = edit_file(target, partial(lightroom.edit, xyz=xyz, photo=photo, overwrite=self.overwrite))
            return replace(edit, notes=edit.notes + notes)
        observer = _OBSERVERS[self.editor]
        return edit_file(target, partial(rawtherapee.edit, xyz=xyz, observer=observer, overwrite=self.overwrite))

    def _light_xyz(self, photo: Path, neutral: np.ndarray, camera: Space | None) -> tuple[np.ndarray, tuple[str, ...]]:
        """Return the light that the editor's own matrix turns into `neutral`, and notes."""
        if suffix_of(photo) == ".dng" and (matrix := rawtherapee_matrix(photo)) is not None:
            return np.linalg.solve(matrix, neutral), ()
        if camera is None:  # The light came in the user's camera, and not the file's.
            camera = read_photo(photo, long_side=64).space
        if self.profile is not None and self.profile.fits(camera.name):
            return self.profile.calibration.light_xyz(neutral), ()
        if camera.rgb_from_xyz is None:
            raise GreycardError("its camera has no known colour matrix, so a light has no temperature")
        notes = () if self.profile is None else (f"the profile is for {self.profile.camera_name}, so it was not used",)
        return np.linalg.solve(camera.rgb_from_xyz, neutral), notes
