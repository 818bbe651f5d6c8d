"""Writing a file so that its final name never holds a part of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from greycard.errors import FileError


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a hidden path, with the suffix of `target`, that becomes `target` if the block succeeds."""
    if not overwrite and os.path.lexists(target):
        raise FileError(target, "already exists; pass --overwrite to replace it")
    temporary = target.with_name(f".greycard-{os.urandom(8).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(target)
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()
