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
from greycard.colorimetry.spaces import SRGB
from greycard.errors import FileError, GreycardError
from greycard.files.sidecars import darktable, lightroom, rawtherapee
from greycard.files.sidecars.dng_copy import write_copy
from greycard.files.sidecars.edit import Edit, edit_file, existing_spelling
from greycard.files.stills import RAW_SUFFIXES, read_photo
from greycard.inference.estimate import Estimate
from greycard.workflows.batch import estimate_files
from greycard.workflows.discover import PHOTO_SUFFIXES, PathLike, Paths, Source, file_identity, find_files, suffix_of
from greycard.workflows.parallel import cause_of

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
        overwrite: Replace a balance that was set before, and a copy that exists. A darktable history always stays.
        **options: Those of `estimate_files`.
    """
    editor = editor.strip().lower()
    if editor not in EDITORS:
        raise GreycardError(f"unknown editor {editor!r}: use one of {', '.join(EDITORS)}")
    adjusted_white(np.ones(3), SRGB, strength, warmth_mired)  # Refuses values out of range.
    sources = find_files(paths, suffixes=PHOTO_SUFFIXES, skip=dng_copies)
    plans = _without_clashes([_plan(source, editor, dng_copies) for source in sources], options.get("like"))
    lights = estimate_files([Source(str(plan.path)) for plan in plans if _is_open(plan)], **options)

    def carry_out(plan: SidecarResult) -> SidecarResult:
        result = next(lights)
        if (light := result.estimate) is None:
            return replace(plan, error=result.error)
        try:
            if light.space.rendered:
                raise GreycardError("holds rendered pixels, not sensor values; `greycard balance` corrects it")
            neutral = adjusted_white(light.white, light.space, strength, warmth_mired, light.as_shot)
            edit = _write(plan, light, neutral, editor, overwrite, own_matrix=options.get("camera") is None)
        except GreycardError as error:
            return replace(plan, error=cause_of(error, str(plan.path)))
        return replace(plan, estimate=light, setting=edit.setting, notes=edit.notes, kept=edit.why_kept)

    return (carry_out(plan) if _is_open(plan) else plan for plan in plans)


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


def _write(
    plan: SidecarResult, light: Estimate, neutral: np.ndarray, editor: str, overwrite: bool, own_matrix: bool
) -> Edit:
    assert plan.target is not None
    if suffix_of(plan.target) == ".dng":
        if os.path.lexists(plan.target) and not overwrite:
            return Edit("", why_kept="the copy exists; pass --overwrite to replace it")
        return write_copy(plan.path, plan.target, neutral, overwrite=overwrite)
    if editor == "darktable":
        return edit_file(plan.target, partial(darktable.edit, neutral=neutral))
    # The editor turns its numbers into gains by the file's matrix, and knows nothing of a calibration.
    camera_from_xyz = (light.space if own_matrix else read_photo(plan.path, long_side=64).space).rgb_from_xyz
    if camera_from_xyz is None:
        raise FileError(plan.path, "its camera has no known colour matrix, so a light has no temperature")
    xyz = np.linalg.solve(camera_from_xyz, neutral)
    if editor == "lightroom":
        return edit_file(plan.target, partial(lightroom.edit, xyz=xyz, photo=plan.path, overwrite=overwrite))
    return edit_file(plan.target, partial(rawtherapee.edit, xyz=xyz, observer=_OBSERVERS[editor], overwrite=overwrite))
