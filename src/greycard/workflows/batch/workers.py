"""Worker processes that may crash, one job at a time, without harm to the rest.

The standard process pool does not serve: one dead worker fails every pending job, forking is unsafe once
libvips or OpenCV have threads, and spawning runs an unguarded script a second time.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from greycard.errors import GreycardError

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "VIPS_CONCURRENCY")
# Otherwise glibc hands each photo's scratch arrays back to the kernel, which costs small photos a fifth of their time.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}


class WorkerCrashError(GreycardError):
    """The process that ran a job died."""


class Workers(ThreadPoolExecutor):
    """An executor whose every thread hands its jobs to a process of its own, with `threads` threads."""

    def __init__(self, count: int, threads: int = 1) -> None:
        super().__init__(count)
        self._environment = _KEEP_MEMORY | dict(os.environ) | dict.fromkeys(_THREAD_LIMITS, str(threads))
        self._environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        return super().submit(self._call, function, arguments, keywords)

    def _call(self, *job: Any) -> Any:
        request = pickle.dumps(pickle.dumps(job))  # Wrapped, so that a job that cannot load leaves the pipe in step.
        thread = threading.get_ident()
        if thread not in self._processes:
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
            self._processes[thread] = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
            )
        process = self._processes[thread]
        assert process.stdin and process.stdout
        try:
            process.stdin.write(request)
            process.stdin.flush()
            value, error = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            del self._processes[thread]
            process.communicate()
            raise WorkerCrashError(f"the process that was reading it crashed ({_ending(process.returncode)})") from None
        if error is not None:
            raise error
        return value

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop the workers. With `cancel_futures`, jobs that have begun are abandoned too, and tidy up."""
        super().shutdown(wait=False, cancel_futures=cancel_futures)
        if cancel_futures:
            for process in list(self._processes.values()):
                process.terminate()
        super().shutdown()
        while self._processes:
            self._processes.popitem()[1].communicate()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    return "killed, perhaps for want of memory" if status == -9 else str(signal.strsignal(-status)).lower()


def serve() -> None:
    """Answer pickled jobs from standard input until it closes."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the answers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinding removes a half-written file.
    with suppress(BrokenPipeError, EOFError, SystemExit):
        while request := pickle.load(sys.stdin.buffer):
            answer: tuple[Any, Exception | None]
            try:
                function, arguments, keywords = pickle.loads(request)
                answer = function(*arguments, **keywords), None
            except Exception as error:
                answer = None, error
            answers.write(pickle.dumps(answer))
            answers.flush()
    os._exit(0)  # Unloading the libraries takes as long as a small photo.
