"""Finding the photos under files and folders, and giving each a place in an output folder."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeAlias

from greycard.errors import GreycardError
from greycard.files.stills import RAW_SUFFIXES, RENDERED_SUFFIXES, output_suffix
from greycard.files.video.containers import VIDEO_SUFFIXES

PathLike: TypeAlias = str | os.PathLike[str]

PHOTO_SUFFIXES = frozenset(RAW_SUFFIXES) | frozenset(RENDERED_SUFFIXES)
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES
_SIDECAR_SUFFIXES = frozenset({".aae", ".acr", ".arp", ".dop", ".on1", ".pp3", ".thm", ".xmp"})
# Hidden by their systems without a leading dot, and full of thumbnails and deleted photos.
_SYSTEM_FOLDERS = frozenset({"$RECYCLE.BIN", "@eaDir", "#recycle", "System Volume Information", "lost+found"})


class Source(NamedTuple):
    """One input. Plain strings, since a batch may hold a million of them.

    Attributes:
        path: The path as the user would write it.
        root_length: How much of `path` is the folder that was searched; the rest is mirrored in an output.
        error: Why it cannot be used, where that is known without opening it.
        target: Where its output goes, once `with_targets` has chosen.
    """

    path: str
    root_length: int = 0
    error: str | None = None
    target: str | None = None


Paths: TypeAlias = PathLike | Iterable[PathLike | Source]


def suffix_of(path: PathLike) -> str:
    return os.path.splitext(path)[1].lower()


def is_video(path: PathLike) -> bool:
    return suffix_of(path) in VIDEO_SUFFIXES


def find_files(
    paths: Paths, *, suffixes: Collection[str] = MEDIA_SUFFIXES, skip: PathLike | None = None
) -> list[Source]:
    """List the files that `paths` name or hold, each once: arguments in their order, a folder's files by name.

    Folders are searched in depth for `suffixes`, passing over hidden entries and the folder `skip`. A file that is
    named outright is taken whatever its suffix, except for the sidecars that a shell's `*` brings along.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    skipped = None if skip is None else os.path.realpath(skip)
    seen: set[str] = set()
    sources: list[Source] = []
    for entry in given:
        if isinstance(entry, Source):
            sources.append(entry)
            continue
        path = os.fspath(entry)
        if not os.path.isdir(path):
            folder, name = os.path.split(path)
            if _is_new(os.path.realpath(folder), name, seen) and not (
                len(given) > 1 and suffix_of(path) in _SIDECAR_SUFFIXES
            ):
                sources.append(Source(path, len(path) - len(name), _why_unusable(path)))
            continue
        found = list(_search(path, suffixes, skipped))
        if not found:
            sources.append(Source(path, error="the folder holds no photos"))
        sources += [
            source for real_folder, source in found if _is_new(real_folder, os.path.basename(source.path), seen)
        ]
    return sources


def _is_new(real_folder: str, name: str, seen: set[str]) -> bool:
    count = len(seen)
    seen.add(os.path.join(real_folder, name))
    return len(seen) > count


def _why_unusable(path: str) -> str | None:
    if os.path.isfile(path):
        return None
    return "not a regular file" if os.path.exists(path) else "no such file or folder"


def _search(root: str, suffixes: Collection[str], skipped: str | None) -> Iterator[tuple[str, Source]]:
    """Yield each file with the real path of its folder. Links to folders are followed, once."""
    root_length = len(os.path.join(root, ""))
    visited: set[str] = set()
    folders, links = [root], list[str]()  # Links wait, so that a folder is mirrored under its own name.
    while folders or links:
        folder = (folders or links).pop()
        real = os.path.realpath(folder)
        if real in visited or (folder != root and real == skipped):
            continue
        visited.add(real)
        try:
            names = sorted(name for name in os.listdir(folder) if name[0] != "." and name not in _SYSTEM_FOLDERS)
        except OSError as error:
            yield real, Source(folder, error=f"the folder cannot be read: {error.strerror}")
            continue
        below = []
        for name in names:
            path = os.path.join(folder, name)
            if os.path.isdir(path):
                below.append(path)
            elif suffix_of(name) in suffixes:
                yield real, Source(path, root_length, _why_unusable(path))
        for path in reversed(below):
            (links if os.path.islink(path) else folders).append(path)


def with_targets(sources: Sequence[Source], output: PathLike, format: str | None = None) -> list[Source]:
    """Give each source a target under `output`, or the reason why it can have none.

    Targets differ even where letter case does not count, do not depend on the order of the sources,
    and are never one of the inputs. One source may be given a file's name as `output`.
    """
    output = os.fspath(output)
    usable = [source for source in sources if source.error is None]
    if suffix_of(output) in MEDIA_SUFFIXES and not os.path.isdir(output):
        if len(sources) > 1 or format is not None:
            raise GreycardError(f"the output {output} is named like a file: that takes one input and no format")
        targets = {source.path: output for source in usable}
    elif os.path.lexists(output) and not os.path.isdir(output):
        raise GreycardError(f"the output {output} is a file, not a folder")
    else:
        targets = _distinct({source.path: _mirrored(source, output, format) for source in usable})
    inputs = {file_identity(source.path) for source in usable} - {None}
    planned = []
    for source in sources:
        target = targets.get(source.path)
        error = source.error if target is None else _why_protected(source.path, target, inputs)
        planned.append(source._replace(target=None if error else target, error=error))
    return planned


def file_identity(path: PathLike) -> tuple[int, int] | None:
    """Return what all names of one file share, through links and letter case; None if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _why_protected(path: str, target: str, inputs: Collection[object]) -> str | None:
    identity = file_identity(target)
    if identity is None:
        return None
    if identity in inputs:
        return f"its output {target} is an input, which is never overwritten: choose another output folder"
    if suffix_of(path) in RAW_SUFFIXES and _key(_real_stem(path)) == _key(_real_stem(target)):
        return f"its output {target} may be the camera's own copy, which is never overwritten: choose another folder"
    return None


def _real_stem(path: str) -> str:
    return os.path.splitext(os.path.realpath(path))[0]


def _mirrored(source: Source, output: str, format: str | None) -> str:
    stem, suffix = os.path.splitext(source.path[source.root_length :])
    new_suffix = suffix if is_video(source.path) else output_suffix(Path(source.path), format)
    return os.path.join(output, stem + (suffix if new_suffix.lower() == suffix.lower() else new_suffix))


def _key(path: str) -> str:
    """Return one key for all the spellings that macOS or Windows take for the same name."""
    return unicodedata.normalize("NFC", path).casefold()


def _distinct(targets: dict[str, str]) -> dict[str, str]:
    """Rename the targets that clash, after what tells their sources apart, or else with a number."""
    rivals = defaultdict(list)
    for path, target in targets.items():
        rivals[_key(target)].append(path)
    clashes = [sorted(paths, key=os.path.abspath) for _, paths in sorted(rivals.items()) if len(paths) > 1]
    taken = {key for key, paths in rivals.items() if len(paths) == 1}
    renamed = dict(targets)
    for paths in clashes:
        for path, tag in zip(paths, _tags(paths, targets), strict=True):
            stem, suffix = os.path.splitext(targets[path])
            name, number = stem + tag + suffix, 1
            while _key(name) in taken or (name != targets[path] and _key(name) in rivals):
                number += 1
                name = f"{stem}{tag}_{number}{suffix}"
            taken.add(_key(name))
            renamed[path] = name
    return renamed


def _tags(paths: list[str], targets: dict[str, str]) -> Iterator[str]:
    """Yield for each path the folders, and the former suffix, in which it differs from the others."""
    folders = [Path(path).absolute().parent.resolve().parts for path in paths]
    start = _shared_length(folders)
    end = _shared_length([parts[start:][::-1] for parts in folders])
    for path, parts in zip(paths, folders, strict=True):
        words = [word.strip(":\\/") for word in parts[start : len(parts) - end]]
        if suffix_of(path) != suffix_of(targets[path]) and folders.count(parts) > 1:
            words.append(os.path.splitext(path)[1][1:])
        yield "".join(f"_{word}" for word in words)


def _shared_length(sequences: list[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))
