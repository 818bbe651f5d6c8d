"""Writing a file so that its final name never holds a part of it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from greycard.errors import FileError


def check_free(*targets: Path, overwrite: bool = False) -> None:
    """Refuse targets that exist, unless they may be replaced. Call it before the first of a set is written."""
    for target in targets:
        if not overwrite and os.path.lexists(target):
            raise FileError(target, "already exists; pass --overwrite to replace it")


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a hidden path, with the suffix of `target`, that becomes `target` if the block succeeds.

    The hidden name follows from the target's, so a rerun clears what a killed run left.
    """
    import hashlib  # Slow to import, and a run that only reads needs none.

    check_free(target, overwrite=overwrite)
    digest = hashlib.blake2b(os.fsencode(target.name), digest_size=8).hexdigest()
    temporary = target.with_name(f".greycard-{digest}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _claimed(temporary, target):
            try:
                yield temporary
                check_free(target, overwrite=overwrite)
                temporary.replace(target)
            except BaseException:
                temporary.unlink(missing_ok=True)
                raise
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error


@contextmanager
def _claimed(temporary: Path, target: Path) -> Iterator[None]:
    """Keep other writers away from `temporary`, by a lock that ends with the process."""
    if sys.platform == "win32":  # It refuses to rename or delete a file that another writer has open.
        temporary.unlink(missing_ok=True)
        yield
        return
    import fcntl

    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(target, "is being written by another run") from None
        except OSError:  # Some network file systems have no locks.
            pass
        if not (temporary.exists() and os.path.samestat(os.fstat(descriptor), temporary.stat())):
            raise FileError(target, "was just written by another run")
        os.ftruncate(descriptor, 0)
        yield
    finally:
        os.close(descriptor)
