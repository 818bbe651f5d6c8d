"""Finding the photos under files and folders."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple, TypeAlias

from greycard.files.stills import RAW_SUFFIXES, RENDERED_SUFFIXES
from greycard.files.video.containers import VIDEO_SUFFIXES

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]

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
    """

    path: str
    root_length: int = 0
    error: str | None = None

    @property
    def name(self) -> str:
        return self.path[self.root_length :]

    @property
    def guards(self) -> list[str]:
        """The file, and those of its folders that an output mirrors: their permissions say who may read it."""
        root = self.path[: self.root_length]
        return [self.path, *(root + str(folder) for folder in PurePath(self.name).parents[:-1])]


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
    for path in map(os.fspath, given):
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
