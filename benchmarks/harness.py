"""What the benchmarks share: the data folder, interleaved timing, and Markdown tables."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

# The kernel counts the launcher's memory as the command's too, so a bare interpreter launches it.
_LAUNCHER = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def data_folder(description: str | None) -> Path:
    """Parse the one argument that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds photos/, spectra/ and files/")
    return parser.parse_args().data


def interleaved_seconds(jobs: Mapping[str, Callable[[], object]], repeats: int = 7) -> dict[str, float]:
    """Return each job's median time. The jobs take turns, after one round that is not timed."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: float(np.median(values[1:])) for name, values in times.items()}


def process_cost(command: Iterable[object], environment: Mapping[str, str] | None = None) -> tuple[float, int]:
    """Run a command, and return its seconds and the peak resident memory of its largest process, in MB."""
    launcher = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    seconds, peak = subprocess.run(launcher, env=environment, capture_output=True, check=True).stdout.split()
    return float(seconds), round(int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def process_peak_mb(command: Iterable[object]) -> int:
    return process_cost(command)[1]


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    names = list(header)
    print("| " + " | ".join(names) + " |\n|" + "---|" * len(names), flush=True)
    for row in rows:
        print("| " + " | ".join(f"{v:.2f}" if isinstance(v, float) else str(v) for v in row) + " |", flush=True)
    print()
