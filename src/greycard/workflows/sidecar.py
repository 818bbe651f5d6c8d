"""Handing the lights of raw files to a photo editor, in the sidecars that it reads."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from greycard.colorimetry.adaptation import adjusted_white
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.editors import darktable, lightroom, rawtherapee
from greycard.files.editors.dng_copy import write_copy
from greycard.files.editors.edit import Edit, edit_file, existing_spelling
from greycard.files.editors.matrices import AdobeProfile, rawtherapee_matrix
from greycard.files.stills import RAW_SUFFIXES, read_photo
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.discover import (
    PHOTO_SUFFIXES,
    PathLike,
    Paths,
    Source,
    file_identity,
    find_files,
    suffix_of,
)
from greycard.workflows.batch.files import Result, estimate_files
from greycard.workflows.batch.parallel import cause_of
from greycard.workflows.options import Options

EDITORS = ("lightroom", "rawtherapee", "rawtherapee-5.9", "darktable")
_OBSERVERS = {"rawtherapee": "TWO_DEGREES", "rawtherapee-5.9": "TEN_DEGREES"}
_FOUR_COLOURS = "the sensor has four colours"  # Such a light is not in the camera's own channels.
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
    strength: float = 1.0,
    warmth_mired: float = 0.0,
    overwrite: bool = False,
    **options: Any,
) -> Iterator[SidecarResult]:
    """Set the white balance in the sidecar of each raw file, as the results are drawn.

    Args:
        paths: Files and folders, or one of them.
        editor: One of `EDITORS`.
        dng_copies: A folder. DNG files get no sidecar, but a copy there with the new light as shot.
        adobe_profile: A .dcp file or a converted DNG of the camera, whose matrices then give Lightroom's numbers.
        overwrite: Replace a balance that was set before, and a copy that exists. A darktable history always stays.
        **options: Those of `estimate_files`.
    """
    editor = editor.strip().lower()
    if editor not in EDITORS:
        raise GreycardError(f"unknown editor {editor!r}: use one of {', '.join(EDITORS)}")
    Options(strength=strength, warmth_mired=warmth_mired)  # Refuses values out of range.
    if adobe_profile is not None and editor != "lightroom":
        raise GreycardError("an Adobe profile is of use for lightroom only")
    profile = None if adobe_profile is None else AdobeProfile.read(Path(adobe_profile))
    writer = _Writer(editor, strength, warmth_mired, overwrite, profile, options.get("camera") is not None)
    sources = find_files(paths, suffixes=PHOTO_SUFFIXES, skip=dng_copies)
    plans = _without_clashes([_plan(source, editor, dng_copies) for source in sources], options.get("like"))
    lights = estimate_files([Source(str(plan.path)) for plan in plans if _is_open(plan)], **options)

    return (writer.carry_out(plan, next(lights)) if _is_open(plan) else plan for plan in plans)


def _is_open(plan: SidecarResult) -> bool:
    return plan.error is None and plan.skipped is None


def _plan(source: Source, editor: str, dng_copies: PathLike | None) -> SidecarResult:
    """Say where a photo's balance will go, or why nowhere."""
    path, suffix = Path(source.path), suffix_of(source.path)
    if source.error is not None:
        return SidecarResult(path, error=source.error)
    if suffix not in RAW_SUFFIXES:
        return SidecarResult(path, skipped=_NOT_RAW)
    if suffix == ".dng" and dng_copies is not None:
        return SidecarResult(path, Path(dng_copies, source.path[source.root_length :]))
    if editor != "lightroom":
        return SidecarResult(path, path.with_name(path.name + (".xmp" if editor == "darktable" else ".pp3")))
    if suffix == ".dng":
        return SidecarResult(path, skipped=_NEEDS_COPY)
    return SidecarResult(path, existing_spelling(path.with_suffix(".xmp")))


def _without_clashes(plans: list[SidecarResult], like: Any) -> list[SidecarResult]:
    """Refuse the targets that two photos claim, and those that are inputs."""
    claims = Counter(os.path.realpath(plan.target).casefold() for plan in plans if plan.target)
    inputs = {
        file_identity(path) for path in (like, *(plan.path for plan in plans)) if isinstance(path, str | os.PathLike)
    }

    def checked(plan: SidecarResult) -> SidecarResult:
        if plan.target is None:
            return plan
        if claims[os.path.realpath(plan.target).casefold()] > 1:
            return replace(plan, error=f"another raw file would share {plan.target} with it; pass one of them")
        if (file_identity(plan.target) or ()) in inputs:
            return replace(plan, error=f"its output {plan.target} is an input, which is never overwritten")
        return plan

    return [checked(plan) for plan in plans]


@dataclass(frozen=True)
class _Writer:
    editor: str
    strength: float
    warmth_mired: float
    overwrite: bool
    profile: AdobeProfile | None
    calibrated: bool  # Whether lights come in the user's camera, and not the file's.

    def carry_out(self, plan: SidecarResult, result: Result) -> SidecarResult:
        light = result.estimate
        if light is None or plan.target is None:
            return replace(plan, error=result.error)
        try:
            if light.space.rendered:
                raise GreycardError("holds rendered pixels, not sensor values; `greycard balance` corrects it")
            if any(_FOUR_COLOURS in note for note in light.notes):
                raise GreycardError("its sensor has four colours, for which no editor's numbers are known")
            edit = self._write(plan.path, plan.target, light)
        except GreycardError as error:
            return replace(plan, error=cause_of(error, str(plan.path)))
        return replace(plan, estimate=light, setting=edit.setting, notes=edit.notes, kept=edit.why_kept)

    def _write(self, photo: Path, target: Path, light: Estimate) -> Edit:
        neutral = adjusted_white(light.removed, light.space, self.strength, self.warmth_mired, light.as_shot)
        if suffix_of(target) == ".dng":
            if os.path.lexists(target) and not self.overwrite:
                return Edit("", why_kept="the copy exists; pass --overwrite to replace it")
            return write_copy(photo, target, neutral, overwrite=self.overwrite)
        if self.editor == "darktable":
            return edit_file(target, partial(darktable.edit, neutral=neutral))
        xyz, notes = self._light_xyz(photo, neutral, light.space)
        if self.editor == "lightroom":
            edit = edit_file(target, partial(lightroom.edit, xyz=xyz, photo=photo, overwrite=self.overwrite))
            return replace(edit, notes=edit.notes + notes)
        observer = _OBSERVERS[self.editor]
        return edit_file(target, partial(rawtherapee.edit, xyz=xyz, observer=observer, overwrite=self.overwrite))

    def _light_xyz(self, photo: Path, neutral: np.ndarray, camera: Space) -> tuple[np.ndarray, tuple[str, ...]]:
        """Return the light that the editor's own matrix turns into `neutral`, and notes."""
        if suffix_of(photo) == ".dng" and (matrix := rawtherapee_matrix(photo)) is not None:
            return np.linalg.solve(matrix, neutral), ()
        if self.calibrated:
            camera = read_photo(photo, long_side=64).space
        if self.profile is not None and self.profile.fits(camera.name):
            return self.profile.calibration.light_xyz(neutral), ()
        if camera.rgb_from_xyz is None:
            raise GreycardError("its camera has no known colour matrix, so a light has no temperature")
        notes = () if self.profile is None else (f"the profile is for {self.profile.camera_name}, so it was not used",)
        return np.linalg.solve(camera.rgb_from_xyz, neutral), notes
