"""Writing a file so that its final name never holds a part of it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from greycard.errors import FileError

NO_LINKS = getattr(os, "O_NOFOLLOW", 0)
_unfinished: set[Path] = set()


def check_free(*targets: Path, overwrite: bool = False) -> None:
    """Refuse targets that exist, unless they may be replaced. Call it before the first of a set is written."""
    for target in targets:
        if not overwrite and os.path.lexists(target):
            raise FileError(target, "already exists; pass --overwrite to replace it")


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = False, mode: int = 0o666) -> Iterator[Path]:
    """Yield an empty hidden file, with the suffix of `target`, that becomes `target` if the block succeeds.

    The hidden name follows from the target's, so a rerun clears what a killed run left. The file's
    permissions are within `mode`, and within those of the file that it replaces.
    """
    check_free(target, overwrite=overwrite)
    temporary = _hidden(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _claimed(temporary, target, mode & (target.stat().st_mode if target.exists() else mode) | 0o600):
            _unfinished.add(temporary)
            try:
                yield temporary
                check_free(target, overwrite=overwrite)
                temporary.replace(target)
            except BaseException:
                temporary.unlink(missing_ok=True)
                raise
            finally:
                _unfinished.discard(temporary)
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error
    except FileError as error:
        if Path(error.path) == temporary:
            raise FileError(target, error.cause) from error
        raise


def _hidden(target: Path) -> Path:
    import hashlib  # Slow to import, and `--help` needs none.

    digest = hashlib.blake2b(os.fsencode(target.name), digest_size=8).hexdigest()
    return target.with_name(f".greycard-{digest}{target.suffix}")


def discard_leftover(target: Path) -> None:
    """Remove what a process that crashed had written of `target`."""
    with suppress(OSError, FileError), _claimed(_hidden(target), target, 0o600):
        _hidden(target).unlink()


def discard_unfinished() -> None:
    """Remove the files that this process is writing, just before it exits without unwinding."""
    for temporary in list(_unfinished):
        with suppress(OSError):
            temporary.unlink()


def narrow(path: Path, mode: int) -> None:
    """Take from a file the permissions that `mode` lacks."""
    with suppress(OSError):  # FAT and some network file systems have none to change.
        path.chmod(path.stat().st_mode & mode)


def lock(descriptor: int, *, wait: bool) -> bool:
    """Lock an open file until it is closed. False if another process holds it."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError as error:  # Some network file systems have no locks.
            return not isinstance(error, BlockingIOError)
    return True


@contextmanager
def _claimed(temporary: Path, target: Path, mode: int) -> Iterator[None]:
    """Keep other writers away from `temporary`, by a lock that ends with the process."""
    if sys.platform == "win32":  # It refuses to rename or delete a file that another writer has open.
        temporary.unlink(missing_ok=True)
        temporary.touch()
        yield
        return
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | NO_LINKS, mode)
    try:
        if not lock(descriptor, wait=False):
            raise FileError(target, "is being written by another run")
        if not (temporary.exists() and os.path.samestat(os.fstat(descriptor), temporary.stat())):
            raise FileError(target, "was just written by another run")
        os.ftruncate(descriptor, 0)
        narrow(temporary, mode)
        yield
    finally:
        os.close(descriptor)
