"""What a change of white balance does to a sidecar, and how it reaches the disk."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from greycard.errors import FileError, GreycardError
from greycard.files.atomic import atomic_path
from greycard.notes import Note, Topic

LARGEST_BYTES = 64 * 2**20
HAND_SET = "its white balance was set before; pass --overwrite to replace it"


@dataclass(frozen=True)
class Edit:
    """A sidecar's new content, or the reason to keep the old.

    Attributes:
        setting: The balance in the editor's own terms.
        content: The whole new file; None to keep the old one.
        why_kept: The reason, if `content` is None.
        notes: Warnings about the setting.
    """

    setting: str
    content: bytes | None = None
    why_kept: str | None = None
    notes: tuple[Note, ...] = ()


def beyond_range(editor: str, beyond: bool) -> tuple[Note, ...]:
    return (Note(Topic.WRITING, f"the light lies beyond {editor}'s range, so the nearest setting is used"),) * bool(
        beyond
    )


def existing_spelling(path: Path) -> Path:
    """Return `path`, or the file beside it whose suffix is in capitals, as some cameras and copies leave it."""
    capitals = path.with_suffix(path.suffix.upper())
    return capitals if not os.path.lexists(path) and os.path.lexists(capitals) else path


def edit_file(path: Path, edit: Callable[[bytes], Edit]) -> Edit:
    """Pass the file's content, which is empty if there is none, through `edit`, and write the result."""
    real = Path(os.path.realpath(path))
    exists = os.path.lexists(real)
    if real.suffix.lower() != path.suffix.lower() or (exists and not real.is_file()):
        raise FileError(path, "is not a sidecar file")
    try:
        if exists and real.stat().st_size > LARGEST_BYTES:
            raise GreycardError(f"is larger than the limit of {LARGEST_BYTES // 2**20} MB")
        old = real.read_bytes() if exists else b""
        result = edit(old)
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}") from error
    except GreycardError as error:
        raise FileError(path, f"{error}; it was left as it is") from error
    if result.content not in (None, old):
        if exists and not real.stat().st_mode & 0o222:
            raise FileError(path, "is read-only; it was left as it is")
        with atomic_path(real, overwrite=exists) as temporary:
            temporary.write_bytes(result.content or b"")
            if exists:
                shutil.copymode(real, temporary)
    return result
