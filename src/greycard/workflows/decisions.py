"""Applying saved decisions: finding each photo in them wherever it now lies, and giving it its options."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from greycard.colorimetry.chroma import rgb_from_uv
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import REFERENCE
from greycard.errors import FileError, GreycardError
from greycard.files.decisions import Decisions, Group, Member, read_decisions
from greycard.files.ledger import digest
from greycard.files.text import counted, first_few
from greycard.inference.belief import Basis
from greycard.notes import Note, Topic
from greycard.workflows.inputs import load_photo
from greycard.workflows.options import Options

_BLOCK_BYTES = 16384


def fingerprint(path: str) -> str:
    """Return a digest of a file's size and of its first, middle and last bytes. Decisions files store it."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            parts = [str(size).encode()]
            for start in (0, size // 2, max(size - _BLOCK_BYTES, 0)):
                file.seek(start)
                parts.append(file.read(_BLOCK_BYTES))
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from error
    return digest(b"".join(parts))[:16]


def stored_path(path: str, folder: str) -> str:
    """Return a photo's path as a decisions file in `folder` holds it."""
    real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    with suppress(ValueError):  # No relative path leads to another of Windows' drives.
        real = os.path.relpath(real, folder)
    return PurePath(real).as_posix()


def time_taken(photo: Photo) -> str | None:
    return None if photo.captured_at is None else photo.captured_at.replace(tzinfo=None).isoformat()


def locate(decisions: Decisions, paths: Iterable[str], options: Options) -> dict[str, tuple[Member, str]]:
    """Return, for each of the files that the decisions know, its entry and its fingerprint as it is now.

    A photo is known by its content, wherever it lies; its path tells identical copies apart. One whose content
    has changed, as a rating changes it, is known by its path and the time at which it was taken.
    """
    members = [member for group in decisions.groups for member in group.photos]
    files = {}
    for path in paths if members else ():
        with suppress(FileError):  # Reading it will give the cause.
            files[path] = stored_path(path, decisions.folder), fingerprint(path)
    found: dict[str, tuple[Member, str]] = {}

    def pair(label: Callable[[str, str], Hashable], *, by_time: bool = False) -> None:
        claimed, waiting = {member.key for member, _ in found.values()}, defaultdict(list)
        for member in members:
            if member.key not in claimed and (member.taken or not by_time):
                waiting[label(*member.key)].append(member)
        for path, key in files.items():
            if path not in found and (alike := waiting.get(label(*key))):
                taken = _time_in(path, options) if by_time else None
                if chosen := next((each for each in alike if not by_time or each.taken == taken), None):
                    alike.remove(chosen)
                    found[path] = chosen, key[1]

    pair(lambda path, content: (path, content))
    pair(lambda path, content: (*path.split("/")[-2:], content))
    pair(lambda path, content: (path.split("/")[-1], content))
    pair(lambda _, content: content)
    pair(lambda path, _: path, by_time=True)
    return found


def _time_in(path: str, options: Options) -> str | None:
    with suppress(GreycardError):
        return time_taken(load_photo(path, options, long_side=16))
    return None


def space_names(options: Options) -> dict[str, str | None]:
    """Return the names of what the user says the files hold, on which the gains for a light depend."""
    given = {"space": options.space, "camera": options.camera}
    return {option: None if space is None else space.name for option, space in given.items()}


def check_spaces(decisions: Decisions, options: Options) -> None:
    for option, name in space_names(options).items():
        if (used := getattr(decisions, option)) != name:
            how = f"without --{option}" if used is None else f"with --{option} for {used!r}"
            raise GreycardError(f"the decisions were made {how}, and give the same result only {how}")


def options_for(group: Group, member: Member, options: Options, number: int = 1) -> Options:
    """Return the options that give a photo its decided look.

    Of `options`, only how to read the file is kept; and how to find the people, on whom the main light falls.
    """
    from greycard.workflows.shoot import GroupEstimate

    doubt = group.doubt if group.verdict is None else None
    light = GroupEstimate(
        rgb_from_uv(np.add(group.light, member.offset)),
        REFERENCE,
        radius_deg=np.nan if group.radius_deg is None else group.radius_deg,
        needs_review=doubt is not None,
        notes=() if doubt is None else (Note(Topic.DOUBT, doubt),),
        basis=Basis.MEASUREMENT,
        group=number,
    )
    strength, warmth_mired = (0.0, 0.0) if group.verdict == "original" else (group.strength, group.warmth_mired)
    read = Options(
        space=options.space,
        camera=options.camera,
        max_megapixels=options.max_megapixels,
        light=light,
        strength=strength,
        warmth_mired=warmth_mired,
    )
    if not group.mixed or group.verdict == "original":
        return read
    return replace(read, mixed=True, intent=group.intent, faces=options.faces, face_model=options.face_model)


def decided_options(
    decisions: Decisions | str | os.PathLike[str],
    paths: list[str],
    options: Options,
    on_note: Callable[[Note], object] | None = None,
) -> dict[str, Options]:
    """Return the options of each of `paths` that the decisions know, and tell of the others."""
    if not isinstance(decisions, Decisions):
        decisions = read_decisions(decisions)
    check_spaces(decisions, options)
    found, tell = locate(decisions, paths, options), on_note or warnings.warn
    if paths and not found:
        raise GreycardError(f"the decisions are about other photos: they hold none of {first_few(paths)}")
    if others := [path for path in paths if path not in found]:
        words = f"judged afresh, as the decisions do not hold them, {counted(len(others), 'file')}: {first_few(others)}"
        tell(Note(Topic.READING, words))
    if options.light is not None or options.strength != 1 or options.warmth_mired:
        tell(Note(Topic.READING, "the photos in the decisions keep the light, strength and warmth that those give"))
    if options.mixed:
        tell(Note(Topic.MIXED_LIGHT, "the photos in the decisions have mixed light only where it was switched on"))
    homes = {each.key: (group, number) for number, group in enumerate(decisions.groups, 1) for each in group.photos}
    return {
        path: options_for(homes[member.key][0], member, options, homes[member.key][1])
        for path, (member, _) in found.items()
    }
