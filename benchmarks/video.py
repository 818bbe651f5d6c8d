"""Flicker, cuts, changing light, and the time and memory that video takes."""

import csv
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import islice, repeat
from pathlib import Path

import av
import cv2
import numpy as np

import greycard
from benchmarks.harness import data_folder, interleaved_seconds, print_table, process_peak_mb
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import SRGB
from greycard.files.video.writer import rewrite
from greycard.workflows.video import balance_video
from training.shoots import with_cast

PAN_FRAMES = 48
Scene = tuple[np.ndarray, dict, np.ndarray]  # Pixels, the options that describe them, and the true light.


def raw_scenes(data: Path) -> Iterator[Scene]:
    folder = data / "photos" / "sony_imx135"
    with (folder / "ground_truth.csv").open() as file:
        for name, *light in islice(csv.reader(file), 1, None):
            pixels = cv2.imread(str(folder / f"{Path(name).stem}.png"), cv2.IMREAD_UNCHANGED)[..., ::-1]
            yield pixels, {"space": greycard.Camera()}, np.array(light[:3], float)


def rendered_scenes(data: Path) -> Iterator[Scene]:
    files = data / "files"
    for n, path in enumerate(sorted([*files.glob("portraits/group_*"), *files.glob("portraits/noface_*")])):
        pixels = cv2.imread(str(path))[..., ::-1]
        pixels = cv2.resize(
            pixels, None, fx=480 / pixels.shape[1], fy=480 / pixels.shape[1], interpolation=cv2.INTER_AREA
        )
        light = np.array([[1.5, 1, 0.6], [0.75, 1, 1.4]][n % 2])
        yield with_cast(pixels, np.log(light[::2])), {"intent": "neutral"}, light


def pan(pixels: np.ndarray) -> list[np.ndarray]:
    """Slide a window of half the width from one side to the other."""
    width = pixels.shape[1] // 2
    return [pixels[:, left : left + width] for left in np.linspace(0, width, PAN_FRAMES).astype(int)]


def single(frames: list, **options: object) -> list:
    return [greycard.estimate(frame, **options) for frame in frames]


def tracked(frames: list, **options: object) -> list:
    return list(map(greycard.Tracker(**options).update, frames))


METHODS: dict[str, Callable[..., list]] = {
    "each frame alone": single,
    "estimate_sequence": greycard.estimate_sequence,
    "Tracker": tracked,
}


def whites(method: str, frames: list, **options: object) -> np.ndarray:
    return np.array([light.white for light in METHODS[method](frames, **options)])


def panning(kind: str, scenes: list[Scene]) -> Iterator[tuple]:
    alone = None
    for method in METHODS:
        runs = [(whites(method, pan(pixels), **options), light) for pixels, options, light in scenes]
        steps = np.array([angle_deg(run[1:], run[:-1]).mean() for run, _ in runs])
        alone = steps if alone is None else alone
        error = np.mean([angle_deg(run, light).mean() for run, light in runs])
        yield kind, method, f"{steps.mean():.3f}", alone.mean() / steps.mean(), (alone / steps).min(), error


def cuts(data: Path) -> Iterator[tuple]:
    """Cut from one held-out photo to another, and compare with the same method run on the new shot alone."""
    photos = dict(np.load(data / "photos" / "gehler_shi_fold1.npz"))
    rng = np.random.default_rng(0)
    pairs = [
        (a, b) for a, b in rng.choice(len(photos["images"]), (150, 2)) if photos["camera"][a] == photos["camera"][b]
    ]
    for method in list(METHODS)[1:]:
        misses = []
        for pair in pairs:
            old, new = ([photos["images"][n][:, left : left + 56] for left in range(5)] for n in pair)
            options = {"space": greycard.Camera(photos["camera_from_xyz"][pair[1]]), "faces": False}
            misses.append(angle_deg(whites(method, old + new, **options)[7], whites(method, new, **options)[2]))
        yield method, len(pairs), f"{np.mean(np.array(misses) < 1):.0%}", max(misses)


def changing_light(scenes: list[Scene]) -> Iterator[tuple]:
    """Warm the light steadily during a pan, and compare the change that is found with the true one."""
    gains = np.exp(np.linspace(0, 1, PAN_FRAMES)[:, None] * [0, -0.2, -0.5])
    for method in METHODS:
        misses = []
        for pixels, options, light in scenes:
            frames = [(frame * gain).astype(np.uint16) for frame, gain in zip(pan(pixels), gains, strict=True)]
            run = whites(method, frames, **options)
            misses.append((angle_deg(light, light * gains[-1]), angle_deg(light * run[-1] / run[0], light * gains[-1])))
        yield method, *np.mean(misses, axis=0)


def drifting_cast(data: Path) -> Iterator[tuple]:
    """Let the cast of a still scene drift for four seconds, with noise, and see how steady its mean colour ends."""
    rng, phases = np.random.default_rng(0), np.linspace(0, 1, 60)[:, None]
    photos = [cv2.imread(str(path))[..., ::-1] for path in sorted((data / "judged").glob("good_*.jpg"))[:6]]
    photos = [cv2.resize(photo, (160, 120), interpolation=cv2.INTER_AREA) for photo in photos]
    wall = np.full((120, 160, 3), (170, 165, 150))
    for name, scenes in {"photos": photos, "a plain wall": [wall, wall]}.items():
        for method, follow in METHODS.items():
            sways = []
            for n, scene in enumerate(scenes):
                casts = (np.sin(2 * np.pi * phases) if n % 2 else 2 * phases - 1) * [0.1, -0.12]
                frames = [with_cast(rng.normal(scene, 2).clip(0, 255).astype(np.uint8), cast) for cast in casts]
                lights = follow(frames, faces=False, **({} if follow is single else {"frame_rate": 15}))
                after = [greycard.balance(frame, light=light) for frame, light in zip(frames, lights, strict=True)]
                colours = np.array([[SRGB.decode(x).mean(axis=(0, 1)) for x in run] for run in (frames, after)])
                sways.append(angle_deg(colours, colours.mean(axis=1, keepdims=True)).mean(axis=1))
            before, left = np.mean(sways, axis=0)
            yield name, method, before, left, before / left


def write_clip(source: Path, target: Path, size: tuple[int, int], count: int, first: int = 0, grain: int = 0) -> None:
    """Scale a real clip, add up to `grain` levels of noise, and repeat it to `count` frames."""
    rng = np.random.default_rng(0)
    with av.open(source) as clip:
        frames = [frame.to_ndarray(format="rgb24") for frame in islice(clip.decode(video=0), first, first + count)]
    with av.open(target, "w") as output:
        stream = output.add_stream("libx264", 30, {"preset": "veryfast", "crf": "20"}, width=size[0], height=size[1])
        for n in range(count):
            pixels = cv2.add(
                cv2.resize(frames[n % len(frames)], size), rng.integers(0, grain + 1, (*size[::-1], 3), np.uint8)
            )
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        output.mux(stream.encode())


def speed(source: Path, folder: Path, grain: int) -> tuple:
    clip, target, count = folder / "1080p.mp4", folder / "out.mp4", 60
    write_clip(source, clip, (1920, 1080), count, first=50, grain=grain)

    jobs = {
        "plain": lambda: rewrite(clip, folder / "plain.mp4", repeat(None)),
        "balance": lambda: balance_video(clip, target, overwrite=True, intent="neutral"),
    }
    seconds = interleaved_seconds(jobs, repeats=5)
    return (
        f"{count} frames, {'grainy' if grain else 'smooth'}",
        seconds["plain"],
        seconds["balance"],
        seconds["balance"] / seconds["plain"],
    )


def peak_megabytes(source: Path, folder: Path, count: int) -> int:
    clip = folder / f"{count}.mp4"
    write_clip(source, clip, (160, 90), count)
    return process_peak_mb(
        [sys.executable, "-m", "greycard", "balance", clip, "-o", folder / f"out{count}", "--warmth", "20"]
    )


def main() -> None:
    data = data_folder(__doc__)
    raw, source = list(raw_scenes(data)), data / "files" / "video" / "faces_audio.mp4"
    print_table(
        ["Pans", "Method", "Change a frame, °", "Times steadier", "In the worst pan", "Error, °"],
        [*panning("raw", raw), *panning("rendered", list(rendered_scenes(data)))],
    )
    print_table(["Method", "Cuts", "Within 1° two frames later", "Worst, °"], cuts(data))
    print_table(["Method", "The light changes by, °", "Error in the change, °"], changing_light(raw))
    print_table(["Still scene", "Method", "Sway before, °", "After, °", "Times steadier"], drifting_cast(data))
    with tempfile.TemporaryDirectory() as name:
        print_table(
            ["1080p", "Plain transcode, s", "Balance, s", "Ratio"],
            (speed(source, Path(name), grain) for grain in (3, 0)),
        )
        print_table(["Frames", "Peak memory, MB"], [(n, peak_megabytes(source, Path(name), n)) for n in (200, 2000)])


if __name__ == "__main__":
    main()
