"""Running one job on many items: on this machine's cores, on any executor, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from greycard.colorimetry.correction import core_count
from greycard.errors import FileError, GreycardError, MissingExtraError
from greycard.workflows.batch.workers import Workers

Item = TypeVar("Item")
Value = TypeVar("Value")

# Enough jobs in flight to work around a slow file, and few enough that their results take little memory.
_LEAST_IN_FLIGHT = 128
_IN_FLIGHT_PER_JOB = 4
_CONNECT_SECONDS = 10


def threads_per_job(count: int, jobs: int | None = None, executor: Executor | None = None) -> int:
    """Return how many threads each of `count` jobs may use, so that together they fill the cores once."""
    if executor is not None:
        return 1
    return max(1, min(core_count(), jobs or core_count()) // max(count, 1))


def run_each(
    job: Callable[[Item], Value], items: Sequence[Item], *, jobs: int | None = None, executor: Executor | None = None
) -> Generator[Value | Exception, None, None]:
    """Yield, in order, what `job` returns or raises for each item, with bounded work in flight.

    Without an executor the job runs in `jobs` processes (by default one a core), so it must be picklable and
    defined in a module.
    """
    if jobs is not None and jobs < 1:
        raise GreycardError(f"jobs must be 1 or more, not {jobs}")
    count = jobs or core_count()
    in_flight = max(_LEAST_IN_FLIGHT, _IN_FLIGHT_PER_JOB * count)
    if executor is not None:
        done = 0
        try:
            for outcome in _stream(job, items, executor, in_flight):
                done += 1
                yield outcome
        except BrokenExecutor:  # A process pool dies with one worker, and cannot say which item was to blame.
            yield from _in_workers(job, items[done:], jobs, in_flight)
    else:
        yield from _in_workers(job, items, jobs, in_flight)


def run_here(job: Callable[[Item], Value], items: Sequence[Item]) -> Generator[Value | Exception, None, None]:
    """Do as `run_each` does, in this process: quicker to start, but a crash ends it."""
    for item in items:
        outcome: Value | Exception
        try:
            outcome = job(item)
        except Exception as error:
            outcome = error
        yield outcome


def _in_workers(
    job: Callable[[Item], Value], items: Sequence[Item], jobs: int | None, in_flight: int
) -> Iterator[Value | Exception]:
    workers = Workers(jobs or core_count(), threads_per_job(len(items), jobs))
    try:
        yield from _stream(job, items, workers, in_flight)
    finally:
        workers.shutdown(cancel_futures=True)


def _stream(
    job: Callable[[Item], Value], items: Sequence[Item], executor: Executor, in_flight: int
) -> Iterator[Value | Exception]:
    waiting = iter(items)
    futures: deque[Future[Value]] = deque()
    try:
        for _ in items:
            futures.extend(executor.submit(job, item) for item in islice(waiting, in_flight - len(futures)))
            outcome: Value | Exception
            try:
                outcome = futures.popleft().result()
            except BrokenExecutor:
                raise
            except CancelledError:
                raise GreycardError("the executor or cluster shut down before the batch was done") from None
            except Exception as error:
                outcome = error
            yield outcome
    finally:
        for future in futures:
            future.cancel()


def cause_of(error: Exception, path: str) -> str:
    """Say why the file at `path` failed, without repeating its name."""
    if isinstance(error, FileError) and os.path.abspath(error.path) == os.path.abspath(path):
        return error.cause
    if isinstance(error, GreycardError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory for it"
    return f"{type(error).__name__}: {error}"


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """Connect to a Dask scheduler; yield an executor, and how many jobs its workers run at once."""
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise MissingExtraError("A cluster", "cluster") from None
    try:
        get_address_host_port(address)  # The client takes 20 s to give up on a mistyped address.
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GreycardError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
