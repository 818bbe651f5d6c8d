"""Worker processes that may crash, one job at a time, without harm to the rest.

The standard process pool does not serve: one dead worker fails every pending job, forking is unsafe once
libvips has threads, and spawning runs an unguarded script a second time.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from greycard.colorimetry import loops
from greycard.errors import GreycardError
from greycard.workflows.batch.lifeline import abandon, ending, obey_parent, put_off_collection

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "VIPS_CONCURRENCY")
# Otherwise glibc hands each photo's scratch arrays back to the kernel, which costs small photos a fifth of their time.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(8 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}
_BACKGROUND_NICENESS = 5  # A third of the usual share. Much less would stall them on a busy machine.


class WorkerCrashError(GreycardError):
    """The process that ran a job died."""


class Workers(ThreadPoolExecutor):
    """An executor whose every thread hands its jobs to a process of its own, with `threads` threads.

    Those in the `background` give way to other work, where the system allows.
    """

    def __init__(self, count: int, threads: int = 1, *, background: bool = False) -> None:
        super().__init__(count)
        self._background = background
        self._environment = _KEEP_MEMORY | dict(os.environ) | dict.fromkeys(_THREAD_LIMITS, str(threads))
        self._environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        return super().submit(self._call, function, arguments, keywords)

    def _call(self, *job: Any) -> Any:
        request = pickle.dumps(pickle.dumps(job))  # Wrapped, so that a job that cannot load leaves the pipe in step.
        thread = threading.get_ident()
        process = self._processes.get(thread) or self._started(thread)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(request)
            process.stdin.flush()
            value, error = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            _stop(self._processes.pop(thread))
            raise WorkerCrashError(f"the process that was reading it crashed ({ending(process.returncode)})") from None
        if error is not None:
            raise error
        return value

    def _started(self, thread: int) -> subprocess.Popen[bytes]:
        if sys.platform != "win32":  # Inherited, so that Ctrl-C cannot break into a worker's imports.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        self._processes[thread] = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        if self._background and sys.platform != "win32":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._processes[thread].pid, os.nice(0) + _BACKGROUND_NICENESS)
        return self._processes[thread]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop the workers. With `cancel_futures`, jobs that have begun are abandoned too, and tidy up."""
        super().shutdown(wait=False, cancel_futures=cancel_futures)
        for process in list(self._processes.values()) if cancel_futures else ():
            _hang_up(process)
        super().shutdown()
        while self._processes:
            _stop(self._processes.popitem()[1])


def _hang_up(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    with suppress(OSError):
        process.stdin.close()


def _stop(process: subprocess.Popen[bytes]) -> None:
    with process:
        _hang_up(process)


def serve() -> None:
    """Answer pickled jobs from standard input. When that closes, even by the parent's death, stop at once."""
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Windows, loading a library waits for a read of standard input.
    os.dup2(2, 1)  # Whatever a library prints must not land among the answers.
    obey_parent()
    put_off_collection()
    loops.foresee(loops.PIXELS_BEFORE_COMPILING // 2)  # One large photo in a batch is a sign of more.
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(questions))
        abandon()

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            answer: tuple[Any, Exception | None]
            try:
                function, arguments, keywords = pickle.loads(requests.get())
                answer = function(*arguments, **keywords), None
            except Exception as error:
                answer = None, error
            answers.write(pickle.dumps(answer))
            answers.flush()
    abandon()
