"""Speed and peak memory with default options, interleaved with the peers.

The pictures are real photos with a real cast, to which nothing was tuned. Each is enlarged, and given noise and a
blown sky. Only those that the defaults really correct are used.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

import greycard
from benchmarks.harness import interleaved_seconds, print_table, process_cost
from benchmarks.peers import OPENCV, libraw_auto
from greycard.colorimetry.spaces import ADOBE_RGB, D65_XYZ, SRGB, bradford, xyz_from_xy
from greycard.workflows.still import balance_file
from tests.dng import write_dng
from tests.pictures import table_profile

Job = Callable[[], object]
Rows = Iterator[list[object]]

SMALL, FULL_HD, MP12, MP24 = (224, 224), (1920, 1080), (4240, 2830), (6000, 4000)
HEADER = ["Work", "ms", "Peak, MB", "Peer", "Its ms", "Its peak, MB", "Times as fast"]
PYTHON = [sys.executable, "-c"]
GREYCARD = [sys.executable, "-m", "greycard"]
OPENCV_LOOP = """
import sys, cv2
from multiprocessing import Pool
from pathlib import Path
def one(path):
    image = cv2.imread(path)
    image = cv2.xphoto.createLearningBasedWB().balanceWhite(image) if sys.argv[4] == "balance" else image
    cv2.imwrite(Path(sys.argv[2], path.name), image)
paths = sorted(Path(sys.argv[1]).iterdir())
list(map(one, paths)) if sys.argv[3] == "1" else Pool(2).map(one, paths, 1)
"""
RELEASED_LOOP = """
import sys, time, numpy, greycard
batch = numpy.load(sys.argv[1])
greycard.balance(batch[0])
start = time.perf_counter()
list(map(greycard.balance, batch))
print(time.perf_counter() - start)
"""
TRANSCODE = """
import sys, itertools, pathlib
from greycard.files.video.writer import rewrite
rewrite(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2], "plain.mp4"), itertools.repeat(None))
"""


def photos(data: Path, size: tuple[int, int], count: int = 4) -> list[np.ndarray]:
    def made() -> Iterator[np.ndarray]:
        for path in sorted((data / "judged").glob("cast_*.jpg")):
            small = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
            glare = np.interp(np.linspace(0, 1, len(small)), [0.04, 0.12], [255, 0])[:, None, None]
            small = np.minimum(small + glare, 255).astype(np.uint8)
            if is_corrected(small):
                image = cv2.resize(small, size, interpolation=cv2.INTER_CUBIC)
                image = cv2.add(image, np.random.default_rng(0).integers(0, 6, image.shape, np.uint8))
                yield from [image] * is_corrected(image)

    return list(islice(made(), count))


def is_corrected(image: np.ndarray | Image.Image) -> bool:
    return bool(np.abs(np.log(greycard.estimate(image).white)).max() > 0.2)


def allocated_mb(job: Job) -> int:
    """Return the most memory that NumPy arrays hold during a job; what other libraries hold inside is not seen."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def row(work: str, peer: str, seconds: list[float], peaks_mb: list) -> list[object]:
    ours, theirs = (f"{1e3 * each:.3g}" if each < 0.1 else f"{1e3 * each:,.0f}" for each in seconds)
    return [work, ours, peaks_mb[0], peer, theirs, peaks_mb[1], seconds[1] / seconds[0]]


def calls(work: str, ours: Callable, peer: str, theirs: Callable, inputs: list, repeats: int = 5, per: int = 1) -> list:
    """Compare two functions by their mean time over `inputs`, each of which holds `per` pictures."""
    jobs = [{"ours": partial(ours, each), "theirs": partial(theirs, each)} for each in inputs]
    seconds = np.mean([list(interleaved_seconds(pair, repeats).values()) for pair in jobs], axis=0) / per
    return row(work, peer, seconds.tolist(), [allocated_mb(job) for job in jobs[0].values()])


def pan(image: np.ndarray, count: int) -> list[np.ndarray]:
    """Return 1080p frames, each with noise of its own."""
    wide, rng = cv2.resize(image, (FULL_HD[0] + 3 * count, FULL_HD[1])), np.random.default_rng(0)
    frames = (wide[:, 3 * at : 3 * at + FULL_HD[0]] for at in range(count))
    return [cv2.add(frame, rng.integers(0, 4, frame.shape, np.uint8)) for frame in frames]


def tracked(frames: list[np.ndarray]) -> None:
    tracker = greycard.Tracker()
    for frame in frames:
        greycard.balance(frame, light=tracker.update(frame))


def each_of(function: Callable, pictures: list[np.ndarray]) -> None:
    for picture in pictures:
        function(picture)


def arrays(large: list[np.ndarray], data: Path) -> Rows:
    learning, grey_world = (OPENCV[name]() for name in ("LearningBasedWB", "GrayworldWB"))
    peer, frames = ("LearningBasedWB", learning.balanceWhite), photos(data, FULL_HD, 8)
    yield calls("`balance`, 24 MP, 8 bit", greycard.balance, *peer, large)
    yield calls("The same", greycard.balance, "a copy", np.copy, large)
    yield calls('The same, `order="bgr"`', partial(greycard.balance, order="bgr"), *peer, [large[0][..., ::-1].copy()])
    yield calls("`estimate`, 24 MP", greycard.estimate, "GrayworldWB", grey_world.balanceWhite, large)
    yield calls("`balance`, 1080p", greycard.balance, *peer, frames, 9)
    clips = [pan(frame, 60) for frame in frames[:2]]
    yield calls("The same through `Tracker`, a frame", tracked, peer[0], partial(each_of, peer[1]), clips, 2, per=60)
    learning.setRangeMaxVal(65535)
    yield calls("`balance`, 24 MP, 16 bit", greycard.balance, *peer, [each * np.uint16(257) for each in large[:2]], 3)
    yield calls(
        "The same, float32", greycard.balance, "a copy", np.copy, [each / np.float32(255) for each in large[:2]]
    )


def batches(data: Path, folder: Path, released: Path | None) -> Rows:
    """The loops are timed on a fifth of the pictures, and scaled. The peak is that of this process alone."""
    batch = np.resize(photos(data, SMALL, 25), (1000, *SMALL, 3))
    jobs = {"ours": partial(greycard.balance_batch, batch), "loop": partial(each_of, greycard.balance, batch[:200])}
    seconds, peak = interleaved_seconds(jobs, 1), allocated_mb(jobs["ours"])
    work = "`balance_batch`, 1,000 of 224 × 224"
    yield row(work, "a loop of `balance`", [seconds["ours"], 5 * seconds["loop"]], [peak, ""])
    if released:
        np.save(folder / "batch.npy", batch[:200])
        looped = subprocess.check_output([*PYTHON, RELEASED_LOOP, folder / "batch.npy"], env=using(released))
        yield row("The same", "that loop in the earlier release", [seconds["ours"], 5 * float(looped)], [peak, ""])


def files(large: list[np.ndarray], folder: Path) -> Rows:
    raw = write_dng(folder / "a.dng", SRGB.decode(large[0]) * np.float32([0.4, 0.9, 0.55]))
    yield calls("`estimate`, a 24 MP raw file", greycard.estimate, "rawpy, half size, auto balance", libraw_auto, [raw])
    tables = table_profile(bradford(D65_XYZ, xyz_from_xy((0.3457, 0.3585))) @ ADOBE_RGB.xyz_from_rgb, 2.2)
    for name, profile in (("tables", tables), ("plain", None)):
        Image.fromarray(large[0]).save(folder / f"{name}.jpg", quality=95, icc_profile=profile)

    def balanced(name: str, _: object) -> None:
        # Under another profile the same pixels may pass for a mood, and be merely copied.
        light = balance_file(folder / f"{name}.jpg", folder / f"{name}-out.jpg", overwrite=True, intent="neutral")
        assert (light.white != 1).any()

    work = "`balance_file`, a 24 MP JPEG with a table-based ICC profile"
    yield calls(work, partial(balanced, "tables"), "the same in sRGB", partial(balanced, "plain"), [None], 2)


def using(source: Path) -> dict[str, str]:
    """Return the environment in which Python imports the package in the folder `source`, and keeps its caches there."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "NUMBA"))}
    return kept | {"PYTHONPATH": str(source)}


class Commands:
    """Runs commands on copies of the package, whose caches start empty. A peak is that of the largest process."""

    def __init__(self, folder: Path, released: Path | None) -> None:
        self.ours, self.released, self.out = folder / "ours", released and folder / "released", folder / "out"
        for source, copy in [(Path(greycard.__file__).parents[1], self.ours), (released, self.released)]:
            if source and copy:
                shutil.copytree(source / "greycard", copy / "greycard", ignore=shutil.ignore_patterns("__pycache__"))

    def measure(self, command: list, source: Path, fresh: bool = False) -> tuple[float, int]:
        for stale in [self.out, *(source.rglob("__pycache__") if fresh else ())]:
            shutil.rmtree(stale, ignore_errors=True)
        self.out.mkdir()
        return process_cost(command, using(source))

    def compare(self, work: str, arguments: list, peers: dict[str, list], repeats: int, fresh: bool = False) -> Rows:
        """Take the median of runs in turn. With no `peers`, the peer is the earlier release, or two imports."""
        jobs = {name: (command, self.ours) for name, command in peers.items()}
        if not peers and self.released:
            jobs["the earlier release"] = GREYCARD + arguments, self.released
        jobs = jobs or {"`import numpy, cv2`": ([*PYTHON, "import numpy, cv2"], self.ours)}
        every = [(GREYCARD + arguments, self.ours), *jobs.values()]
        ours, *others = np.median([[self.measure(*job, fresh) for job in every] for _ in range(repeats)], axis=0)
        for index, (name, theirs) in enumerate(zip(jobs, others, strict=True)):
            yield row("The same" if index else work, name, [ours[0], theirs[0]], [round(ours[1]), round(theirs[1])])


def write_jpegs(folder: Path, images: list[np.ndarray], count: int) -> Path:
    folder.mkdir()
    coded = [cv2.imencode(".jpg", image[..., ::-1])[1] for image in images]
    coded = [each for each in coded if is_corrected(Image.open(BytesIO(each)))]
    for index in range(count):
        coded[index % len(coded)].tofile(folder / f"{index}.jpg")
    return folder


def lone_files(commands: Commands, data: Path, folder: Path) -> Rows:
    """A first run finds neither Python's nor Numba's cache of the package."""
    small, large = (
        write_jpegs(folder / str(size[0]), photos(data, size, 3), 1) / "0.jpg" for size in [(640, 480), MP12]
    )
    balance = ["balance", "-o", commands.out]
    for work, arguments in (
        ("`greycard estimate`, one small JPEG", ["estimate", small]),
        ("`greycard balance`, one small JPEG", [*balance, small]),
        ("`greycard balance`, one 12 MP JPEG", [*balance, large]),
    ):
        yield from commands.compare(f"{work}, first run", arguments, {}, 1, fresh=True)
        yield from commands.compare("The same, warm", arguments, {}, 5)
    yield from commands.compare("`greycard --help`", ["--help"], {}, 5)


def folders(commands: Commands, large: list[np.ndarray], folder: Path) -> Rows:
    """Start-up weighs on the small folder. Before it is timed, two files fill the cache of machine code."""
    balance = ["balance", "-o", commands.out]
    commands.measure([*GREYCARD, *balance, "--jobs", "1", write_jpegs(folder / "two", large, 2)], commands.ours)
    for count, repeats in ((24, 3), (120, 1)):
        jpegs = write_jpegs(folder / f"{count}-jpegs", large, count)
        loop = [*PYTHON, OPENCV_LOOP, jpegs, commands.out]
        peers = {
            "imread, LearningBasedWB, imwrite": [*loop, "1", "balance"],
            "that loop on two processes": [*loop, "2", "balance"],
            "imread and imwrite alone, on two": [*loop, "2", "copy"],
        }
        yield from commands.compare(f"`greycard balance`, {count} JPEGs of 24 MP", [*balance, jpegs], peers, repeats)


def video(commands: Commands, large: list[np.ndarray], folder: Path) -> Rows:
    """Start-up weighs on the short clip. Before it is timed, a shorter one fills the cache of machine code."""
    frames = pan(large[0], 75)
    clips = {count: folder / f"{count}.mp4" for count in (40, 150, 600)}
    for count, clip in clips.items():
        with av.open(clip, "w") as container:
            stream = container.add_stream("libx264", 30, {"preset": "ultrafast"}, width=FULL_HD[0], height=FULL_HD[1])
            for frame in islice(cycle(frames + frames[::-1]), count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
    balance = ["balance", "-o", commands.out]
    commands.measure([*GREYCARD, *balance, clips.pop(40)], commands.ours)
    for count, clip in clips.items():
        peers = {"a plain transcode with the same encoder": [*PYTHON, TRANSCODE, clip, commands.out]}
        yield from commands.compare(f"`greycard balance`, {count // 30} s of 1080p video", [*balance, clip], peers, 2)


def main() -> None:
    parts = ["arrays", "batches", "files", "lone", "folders", "video"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds judged/")
    parser.add_argument("--released", type=Path, help="the src folder of an earlier release, to compare with")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    data, released, large = given.data, given.released, photos(given.data, MP24)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commands = Commands(folder, released)
        tables = [
            *(arrays(large, data), batches(data, folder, commands.released), files(large, folder)),
            *(lone_files(commands, data, folder), folders(commands, large, folder), video(commands, large, folder)),
        ]
        print_table(
            HEADER, (line for part, rows in zip(parts, tables, strict=True) if part in given.only for line in rows)
        )


if __name__ == "__main__":
    main()
