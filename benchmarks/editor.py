"""The editor: how soon it starts, how fast it follows a slider, its memory, and what one click gains.

It needs Chromium on PATH, and a few minutes to read 2,000 photos of 24 MP.
"""

import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from skimage import data as pictures

import greycard
from benchmarks.harness import data_folder, interleaved_seconds, print_table
from benchmarks.scale import fill
from benchmarks.shoots import SHOOTS
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.photo import Photo
from greycard.files.decisions import Group, Member
from greycard.inference.combine.shoot import Shot
from greycard.workflows.editing import groups
from greycard.workflows.editing.clicks import measure
from greycard.workflows.editing.frames import THUMBNAIL_SIDE
from greycard.workflows.options import Options
from greycard.workflows.shoot import observe
from training.shoots import FRAMES, Frame, make_shoot

PHOTOS = 2000
GREYCARD = [sys.executable, "-m", "greycard"]
OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
CARD_SD, NOISE_SD = 0.005, 0.02  # How far a card is from neutral, and each of its pixels from the card.

# Moves a slider as a drag does, and returns the median milliseconds until the new picture is in the page.
_DRAG = """async () => {
  const slider = document.querySelector("#kelvin"), times = [];
  for (let step = 0; step < 60; step++) {
    const drawn = new Promise(done => new MutationObserver(done).observe(after, { attributeFilter: ["data-address"] }));
    const start = performance.now();
    slider.value = -250 + 2 * step;
    slider.dispatchEvent(new Event("input"));
    await drawn;
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[30];
}"""


def _get(url: str, body: object = None) -> Any:
    with build_opener(ProxyHandler({})).open(url, None if body is None else json.dumps(body).encode()) as response:
        return json.load(response)


@contextmanager
def _editing(page: Page, path: Path, file: Path, *options: str) -> Iterator[tuple[str, psutil.Process]]:
    """Yield the address and the serving process, as soon as the page shows a photo before and after."""
    command = [*GREYCARD, "edit", path, "--decisions", file, "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(url := re.search(r"http\S+", process.stdout.readline())[0])
            for pane in ("before", "after"):
                page.locator(f"#{pane}[data-photo]").wait_for()
            parent = psutil.Process(process.pid)
            yield url, parent if sys.platform == "win32" else parent.children()[0]
        finally:
            page.goto("about:blank")
            process.kill()


def _start_row(page: Page, photos: Path, scratch: Path) -> list[object]:
    one, estimates, starts = next(photos.rglob("*.jpg")), [], []
    for attempt in range(5):
        start = time.perf_counter()
        subprocess.run([*GREYCARD, "estimate", one], capture_output=True, check=True)
        estimates.append(time.perf_counter() - start)
        start = time.perf_counter()
        with _editing(page, photos, scratch / f"start {attempt}.json"):
            starts.append(time.perf_counter() - start)
        time.sleep(1)  # Its workers are ending.
    estimate_s, start_s = np.median(estimates), np.median(starts)
    return [f"{estimate_s:.2f} s", f"{start_s:.2f} s", f"{start_s / estimate_s:.1f}x"]


def _frame_ms() -> float:
    """Return the time to balance one 1080p frame for a given light, and to encode it as the editor does."""
    frame = np.asarray(Image.fromarray(pictures.coffee()).resize((1920, 1080)))

    def job() -> None:
        Image.fromarray(greycard.balance(frame, light=4500)).save(io.BytesIO(), "JPEG", quality=90)

    return 1000 * interleaved_seconds({"frame": job}, 41)["frame"]


def _slider_rows(page: Page, paths: dict[str, Path], scratch: Path) -> Iterator[list[object]]:
    frame_ms = _frame_ms()
    for name, path in paths.items():
        with _editing(page, path, scratch / f"{name}.json", *["--mixed"] * ("mixed" in name)):
            time.sleep(4)  # The user looks at the photo.
            redraw_ms = page.evaluate(_DRAG)
        yield [name, f"{frame_ms:.0f} ms", f"{redraw_ms:.0f} ms", f"{redraw_ms / frame_ms:.1f}x"]


def _shoot_row(page: Page, photos: Path, scratch: Path) -> list[object]:
    start, samples = time.perf_counter(), []
    with _editing(page, photos, file := scratch / "all.json") as (url, server):
        while (read := _get(f"{url}state")["read"]) is not None:
            samples.append((read, server.memory_info().rss))
            time.sleep(2)
        read_s, peak = time.perf_counter() - start, server.memory_info().rss
        click = partial(_get, f"{url}do/click", {"photo": 0, "kind": "grey", "x": 0.5, "y": 0.1})
        click_s = interleaved_seconds({"click": click})["click"]
    each = np.polyfit(*np.transpose([sample for sample in samples if sample[0] > PHOTOS / 10]), 1)[0]
    sizes = f"{peak / 1e6:.0f} MB", f"{each / 1e3:.0f} kB", f"{THUMBNAIL_SIDE**2 * 2 / 1e3:.0f} kB"
    return [f"{read_s:.0f} s", *sizes, f"{1000 * click_s:.0f} ms", f"{file.stat().st_size / 1e3:.0f} kB"]


def _clicked(group: Group, frames: list[Frame], shots: list[Shot], rng: np.random.Generator, card: bool) -> Group:
    """Click in the group's first frame: on a card that is laid into it, or else on its own greyest spot."""
    member, options = group.photos[0], Options(faces=False)
    frame = frames[int(member.path)]
    pixels = frame.pixels.copy()
    if card:
        colour = 0.2 * frame.truth / frame.truth.max() * np.exp(rng.normal(0, CARD_SD, 3))
        pixels[:7, :7], (row, column) = colour * (1 + rng.normal(0, NOISE_SD, (7, 7, 3))), (3, 3)
    else:
        spots = np.lib.stride_tricks.sliding_window_view(pixels, (3, 3), (0, 1)).transpose(0, 1, 3, 4, 2)
        worst = np.where(spots.min(axis=(2, 3, 4)) > 0.01, angle_deg(spots + 1e-9, frame.truth).max(axis=(2, 3)), 90)
        row, column = np.add(np.unravel_index(worst.argmin(), worst.shape), 1)
    x, y = (float(column) + 0.5) / pixels.shape[1], (float(row) + 0.5) / len(pixels)
    try:
        click, _ = measure(Photo(pixels, frame.camera), "grey", x, y, options)
    except greycard.GreycardError:
        return group
    own = [shots[int(each.path)] for each in group.photos]
    return groups.clicked(group, member.key, click, partial(groups.settled, shots=own, options=options))


def _error_deg(found: list[Group], frames: list[Frame]) -> float:
    pairs = [(group.light, frames[int(each.path)]) for group in found for each in group.photos]
    return float(np.mean([angle_deg(white_from_uv(light, frame.camera), frame.truth) for light, frame in pairs]))


def _click_row(photos: dict[str, np.ndarray], scenes: int, side: int, timed: bool) -> list[object]:
    shoots, rng, options, rows = np.random.default_rng(0), np.random.default_rng(1), Options(faces=False), []
    for _ in range(SHOOTS):
        frames = list(make_shoot(photos, shoots, scenes, side))
        frames = [frames[index] for index in shoots.permutation(len(frames))]
        shots = [observe(Photo(frame.pixels, frame.camera), options) for frame in frames]
        shots = [
            replace(shot, clues=replace(shot.clues, time_s=frame.time_s)) if timed and shot.clues else shot
            for shot, frame in zip(shots, frames, strict=True)
        ]
        found, _ = groups.propose([Member(str(index), "") for index in range(len(frames))], shots, options)
        after = [[_clicked(group, frames, shots, rng, card) for group in found] for card in (True, False)]
        rows.append([len(found) / len(frames), *(_error_deg(each, frames) for each in (found, *after))])
    share, before, *after = np.mean(rows, axis=0)
    return [f"{1 / share:.1f}", f"{before:.2f}°", *(f"{each:.2f}° ({each / before:.0%})" for each in after)]


def clicks(data: Path) -> None:
    photos = dict(np.load(data / "photos" / "gehler_shi_fold1.npz"))
    kinds = {"One scene, 75% crops": (1, 48), "One scene, 50% crops": (1, 32), "Eight scenes, whole": (FRAMES, 64)}
    print_table(
        [
            "Frames under a light",
            "Times",
            "Frames a click",
            "Mean error",
            "After a card",
            "After the scene's greyest spot",
        ],
        (
            [name, "known" if timed else "none", *_click_row(photos, *kind, timed)]
            for name, kind in kinds.items()
            for timed in (True, False)
        ),
    )


def timings(data: Path) -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as driver:
        scratch = Path(name)
        photos = fill(scratch / "photos", PHOTOS, (6000, 4000), kinds=8)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE.split())
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        print_table(["`estimate` on one", "First photo in the page", "Ratio"], [_start_row(page, photos, scratch)])
        paths = {"JPEG, 24 MP": next(photos.rglob("*.jpg")), "Raw": data / "files" / "raw" / "canon_d30.CRW"}
        paths["Raw, mixed light"] = data / "files" / "raw" / "canon_550d_chart.dng"
        print_table(["Photo", "A 1080p frame", "A slider's redraw", "Ratio"], _slider_rows(page, paths, scratch))
        print_table(
            [f"Reading {PHOTOS:,}", "Memory", "A photo adds", "Its thumbnail", "A click, saved", "The file"],
            [_shoot_row(page, photos, scratch)],
        )


if __name__ == "__main__":
    folder = data_folder(__doc__)
    clicks(folder)
    timings(folder)
