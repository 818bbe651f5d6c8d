"""Child processes that stop tidily when their parent does, and whose crash the parent can put into words.

Stopping raises no exception. One that is raised inside a codec's callback or an import is printed, and lost.
"""

import gc
import mmap
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from greycard.errors import FileError
from greycard.files.atomic import discard_leftover, discard_unfinished

_LOADING_S = 3
_suspect = mmap.mmap(-1, 16384)  # Shared across a fork: what the child is reading and writing.


def suspect(path: str = "", target: str = "") -> None:
    """Name the file to blame if this process crashes from now on, and the output that is being made of it."""
    _suspect[:] = os.fsencode(f"{path}\0{target}").ljust(len(_suspect), b"\0")[: len(_suspect)]


def ending(status: int) -> str:
    """Say how a process ended, given its status as `subprocess` has it."""
    if status >= 0:
        return f"exit status {status}"
    return "killed, perhaps for want of memory" if status == -9 else str(signal.strsignal(-status)).lower()


def abandon(*_: object) -> NoReturn:
    """End this process now, and leave no half-written file."""
    discard_unfinished()
    os._exit(1)


def obey_parent() -> None:
    """Leave it to the parent to say what Ctrl-C means."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, abandon)


def put_off_collection() -> None:
    """Seek no garbage while a new process loads its libraries, which leave none. That takes a sixth off the time."""
    gc.disable()
    timer = threading.Timer(_LOADING_S, gc.enable)
    timer.daemon = True
    timer.start()


def supervise() -> None:
    """Fork, and return in the child. The parent waits, and exits as the child does, or raises if it crashed.

    Called before any library is loaded, this takes a millisecond, where a worker would load them all again.
    """
    held, holder = os.pipe()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # The child keeps this, as do its workers.
    if (child := os.fork()) == 0:
        os.close(holder)
        obey_parent()
        threading.Thread(target=lambda: abandon(os.read(held, 1)), daemon=True).start()
        return
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:
        os.close(holder)
        with suppress(ChildProcessError):
            os.waitpid(child, 0)
        raise
    if status >= 0:
        os._exit(status)
    path, _, target = os.fsdecode(_suspect[:].rstrip(b"\0")).partition("\0")
    if target:
        discard_leftover(Path(target))
    raise FileError(path or "greycard", f"{'the process that was reading it ' * bool(path)}crashed ({ending(status)})")
