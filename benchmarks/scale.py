"""How a batch's time and memory grow from 2,000 photos to 20,000, and what a million would cost."""

import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from benchmarks.harness import data_folder, print_table, process_peak_mb
from greycard.colorimetry.correction import core_count
from greycard.files.ledger import LEDGER_NAME

SMALL, LARGE, FULL_SIZE = 2_000, 20_000, 16


def fill(folder: Path, count: int, size: tuple[int, int], kinds: int) -> Path:
    """Fill a folder with `count` JPEGs: links to `kinds` different pictures."""
    rng = np.random.default_rng(0)
    pictures = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    for index in range(count):
        path = folder / f"{index // 1000:02}" / f"{index:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        if index >= kinds:
            os.link(folder / "00" / f"{index % kinds:05}.jpg", path)
            continue
        picture = cv2.resize(pictures[index % 4][..., ::-1], size)
        picture = cv2.multiply(picture, (*rng.uniform(0.8, 1, 3), 1))
        cv2.imwrite(str(path), cv2.add(picture, rng.integers(0, 6, picture.shape, np.uint8)))
    return folder


def _cost(*arguments: object) -> tuple[float, float]:
    """Return a command's seconds, and the peak megabytes of its largest process."""
    start = time.perf_counter()
    peak_mb = process_peak_mb([sys.executable, "-m", "greycard", *arguments])
    return time.perf_counter() - start, peak_mb


def main() -> None:
    data_folder(__doc__)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folders = [fill(scratch / str(count), count, (48, 32), kinds=400) for count in (SMALL, LARGE)]
        rows = []
        for options in (["--json"], ["--json", "--match"]):
            (time_a, peak_a), (time_b, peak_b) = (_cost("estimate", x, "--no-faces", *options) for x in folders)
            growth = f"{time_b / time_a:.1f}x", f"{peak_b / peak_a:.2f}x"
            command = f"`estimate {' '.join(options)}`"
            rows.append([command, f"{time_a:.1f} s, {peak_a:.0f} MB", f"{time_b:.1f} s, {peak_b:.0f} MB", *growth])
        print_table(["Tiny JPEGs, no faces", f"{SMALL:,}", f"{LARGE:,}", "Time", "Memory"], rows)

        rows = []
        for count, folder in zip((SMALL, LARGE), folders, strict=True):
            output = scratch / f"balanced {count}"
            first_s, again_s = (_cost("balance", folder, "--no-faces", "-o", output)[0] for _ in range(2))
            record_mb = sum(path.stat().st_size for path in output.rglob(LEDGER_NAME)) / 1e6
            rows.append([f"{count:,}", f"{first_s:.1f} s", f"{again_s:.1f} s", f"{record_mb:.1f} MB"])
        print_table(["Tiny JPEGs", "`balance`", "Again, with all done", "Record of outputs"], rows)

        photos = fill(scratch / "full", FULL_SIZE, (6000, 4000), kinds=2)
        rows = []
        for command, *options in (["estimate", "--json"], ["balance", "-o", scratch / "out"]):
            each_s = _cost(command, photos, *options)[0] / FULL_SIZE
            core_hours = each_s * core_count() * 1e6 / 3600
            rows.append([f"`{command}`", f"{1 / each_s:.1f}", f"{core_hours:.0f}", f"{core_hours / 64:.1f}"])
        print_table(
            ["24 MP JPEGs", f"Photos a second, {core_count()} cores", "Core-hours a million", "Hours on 64 cores"], rows
        )


if __name__ == "__main__":
    main()
