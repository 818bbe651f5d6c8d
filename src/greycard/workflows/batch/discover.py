"""Finding the photos under files and folders."""

import mimetypes
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple, TypeAlias

from greycard.files.ledger import Ledger
from greycard.files.stills import RAW_SUFFIXES, RENDERED_SUFFIXES
from greycard.files.text import counted, first_few
from greycard.files.video.containers import VIDEO_SUFFIXES
from greycard.notes import Note, Topic

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]

PHOTO_SUFFIXES = frozenset(RAW_SUFFIXES) | frozenset(RENDERED_SUFFIXES)
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES
_SIDECAR_SUFFIXES = frozenset({".aae", ".acr", ".arp", ".dop", ".on1", ".pp3", ".thm", ".xmp"})
# Photos and videos that greycard may not read, and that not every system's table of types knows.
_OTHER_MEDIA = frozenset(
    [
        "3g2",
        "3gp",
        "asf",
        "braw",
        "crm",
        "dcm",
        "dpx",
        "dv",
        "fits",
        "flv",
        "gpr",
        "hdr",
        "insp",
        "insv",
        "j2k",
        "jp2",
        "jpf",
        "jpx",
        "jxl",
        "jxr",
        "lrv",
        "m2t",
        "mod",
        "mxf",
        "nev",
        "ogv",
        "psb",
        "psd",
        "qoi",
        "r3d",
        "tga",
        "tod",
        "ts",
        "vob",
        "wmv",
        "xcf",
    ]
)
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
    paths: Paths,
    *,
    suffixes: Collection[str] = MEDIA_SUFFIXES,
    skip: PathLike | None = None,
    copies: bool = True,
    on_note: Callable[[Note], object] | None = None,
) -> list[Source]:
    """List the files that `paths` name or hold, each once: arguments in their order, a folder's files by name.

    A file that is named outright is taken whatever it is, except for the sidecars that a shell's `*` brings along.

    Args:
        paths: Files and folders, or one of them.
        suffixes: What to take from folders, which are searched in depth but for their hidden entries.
        skip: An output folder, from which nothing is taken unless it is named itself.
        copies: Whether to take greycard's own outputs from folders.
        on_note: Called with each count of media that were passed over; by default, that is a warning.
    """
    given = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    output = "" if skip is None else os.path.join(os.path.realpath(skip), "")
    ledger = lru_cache(maxsize=8)(Ledger)
    seen: set[str] = set()
    sources: list[Source] = []
    passed: dict[str, list[str]] = defaultdict(list)

    def why_passed(path: str, real: str, in_output: bool) -> str | None:
        if suffix_of(path) not in suffixes:
            return "of a type that this command does not take"
        folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else real)
        if not copies and ledger(folder).holds_copy(name):
            return "" if in_output else "that greycard wrote itself (name a file outright to take it)"
        return "in the output folder" if in_output else None

    for path in given:
        if not os.path.isdir(path):
            folder, name = os.path.split(path)
            is_sidecar = len(given) > 1 and suffix_of(path) in _SIDECAR_SUFFIXES
            if _is_new(os.path.join(os.path.realpath(folder), name), seen) and not is_sidecar:
                sources.append(Source(path, len(path) - len(name), _why_unusable(path)))
            continue
        is_empty = True
        holds_output = bool(output) and not os.path.join(os.path.realpath(path), "").startswith(output)
        for real, source in _search(path):
            in_output = holds_output and real.startswith(output)
            why = None if os.path.isdir(real) else why_passed(source.path, real, in_output)
            is_empty &= why is not None
            if why:
                passed[why].append(source.path)
            elif why is None and _is_new(real, seen):
                sources.append(source)
        if is_empty:
            sources.append(Source(path, error="the folder holds no photos" + " to take" * bool(passed)))
    taken = {source.path for source in sources} if passed else set()
    for why, found in passed.items():
        if left := [path for path in dict.fromkeys(found) if path not in taken]:
            (on_note or warnings.warn)(_passed_over(left, why))
    return sources


def _passed_over(paths: list[str], why: str) -> Note:
    return Note(Topic.LEFT_OUT, f"passed over {counted(len(paths), 'file')} {why}: {first_few(paths)}")


def _is_new(real: str, seen: set[str]) -> bool:
    count = len(seen)
    seen.add(real)
    return len(seen) > count


def _is_media(name: str) -> bool:
    if suffix_of(name) in MEDIA_SUFFIXES or suffix_of(name)[1:] in _OTHER_MEDIA:
        return True
    kind = mimetypes.guess_type(f"a{suffix_of(name)}")[0] or ""
    return kind.startswith(("image/", "video/")) and suffix_of(name) not in _SIDECAR_SUFFIXES


def _why_unusable(path: str) -> str | None:
    if os.path.isfile(path):
        return None
    return "not a regular file" if os.path.exists(path) else "no such file or folder"


def _search(root: str) -> Iterator[tuple[str, Source]]:
    """Yield each photo and video of any type, after its real path. Links to folders are followed, once."""
    root_length = len(os.path.join(root, ""))
    visited: set[str] = set()
    folders, links = [root], list[str]()  # Links wait, so that a folder is mirrored under its own name.
    while folders or links:
        folder = (folders or links).pop()
        real = os.path.realpath(folder)
        if real in visited:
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
            elif _is_media(name):
                yield os.path.join(real, name), Source(path, root_length, _why_unusable(path))
        for path in reversed(below):
            (links if os.path.islink(path) else folders).append(path)
