"""Speed and peak memory through Python and the command line, interleaved with the peers."""

import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import greycard
from benchmarks.harness import data_folder, interleaved_seconds, print_table, process_peak_mb
from benchmarks.peers import OPENCV, libraw_auto
from benchmarks.portraits import yunet_file
from greycard.colorimetry.spaces import SRGB
from tests.dng import write_dng

Job = Callable[[], object]

SIZES = {"a thumbnail": (160, 120), "1080p": (1920, 1080), "24 MP": (6000, 4000), "100 MP": (12240, 8160)}
# Groups, a street, a landscape and an interior; each is enlarged, given a cast, and given noise.
PHOTOS = ("portraits/group_03.jpg", "camera/nikon_p6000_gps.jpg", "camera/orientation_1.jpg", "portraits/group_02.jpg")
GREYCARD = [shutil.which("greycard", path=Path(sys.executable).parent) or "greycard"]
PEER_LOOP = """
import sys, cv2
from multiprocessing import Pool
from pathlib import Path
def one(path):
    cv2.imwrite(Path(sys.argv[2], path.name), cv2.xphoto.createLearningBasedWB().balanceWhite(cv2.imread(path)))
paths = sorted(Path(sys.argv[1]).iterdir())
list(map(one, paths)) if sys.argv[3] == "1" else Pool(2).map(one, paths, 1)
"""
HEADER = ["Work", "ms", "Peak, MB", "Peer", "Its ms", "Its peak, MB", "Times as fast"]


def photo(data: Path, index: int, size: str) -> np.ndarray:
    small = cv2.imread(data / "files" / PHOTOS[index % len(PHOTOS)], cv2.IMREAD_COLOR_RGB)
    image = cv2.resize(cv2.multiply(small, (1, 0.93, 0.8, 1)), SIZES[size], interpolation=cv2.INTER_CUBIC)
    return cv2.add(image, np.random.default_rng(index).integers(0, 6, image.shape, np.uint8))


def allocated_mb(job: Job) -> int:
    """Return the most memory that NumPy arrays hold during a job; what OpenCV and LibRaw hold inside is not seen."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def row(work: str, peer: str, seconds: list[float], peaks_mb: list[int]) -> list[object]:
    ours, theirs = (f"{1e3 * each:.3g}" if each < 0.1 else f"{1e3 * each:,.0f}" for each in seconds)
    return [work, ours, peaks_mb[0], peer, theirs, peaks_mb[1], seconds[1] / seconds[0]]


def calls(work: str, ours: Callable, peer: str, theirs: Callable, inputs: list, repeats: int = 7) -> list[object]:
    """Compare two functions by their mean time over `inputs`."""
    jobs = [{"ours": partial(ours, each), "theirs": partial(theirs, each)} for each in inputs]
    seconds = np.mean([list(interleaved_seconds(pair, repeats).values()) for pair in jobs], axis=0)
    return row(work, peer, seconds.tolist(), [allocated_mb(job) for job in jobs[0].values()])


def arrays(data: Path) -> Iterator[list[object]]:
    learning, grey_world = (OPENCV[name]() for name in ("LearningBasedWB", "GrayworldWB"))
    peer, plain = ("LearningBasedWB", learning.balanceWhite), partial(greycard.balance, faces=False)
    for size in SIZES:
        images = [photo(data, index, size) for index in range(1 if size == "100 MP" else len(PHOTOS))]
        yield calls(f"`balance`, {size}, no faces", plain, *peer, images)
        yield calls(f"`balance`, {size}", greycard.balance, *peer, images)
        yield calls(
            f"`estimate`, {size}, no faces",
            partial(greycard.estimate, faces=False),
            "GrayworldWB",
            grey_world.balanceWhite,
            images,
        )
    images = [photo(data, index, "24 MP") for index in range(len(PHOTOS))]
    if model := yunet_file():
        yield calls("`balance`, 24 MP, YuNet", partial(greycard.balance, face_model=model), *peer, images)
    yield calls("`balance`, 24 MP, no faces", plain, "a copy", np.copy, images)
    learning.setRangeMaxVal(65535)
    images = [image * np.uint16(257) for image in images]
    yield calls("`balance`, 24 MP, 16 bit, no faces", plain, *peer, images)
    yield calls("The same, linear raw", partial(plain, space=greycard.Camera()), *peer, images)
    floats = [images[0] / np.float32(65535)]
    yield calls("`balance`, 24 MP, float32, no faces", plain, "a copy", np.copy, floats, 3)
    yield calls("The same, linear", partial(plain, space="linear-srgb"), "a copy", np.copy, [SRGB.decode(floats[0])], 3)


def raw_files(data: Path, folder: Path) -> Iterator[list[object]]:
    linear = [SRGB.decode(photo(data, index, "24 MP")) * np.float32([0.3, 0.7, 0.4]) for index in range(2)]
    paths = [write_dng(folder / f"{index}.dng", each) for index, each in enumerate(linear)]
    peer = "rawpy at half size, auto balance", libraw_auto
    yield calls("`estimate`, 24 MP raw file", greycard.estimate, *peer, paths, 5)
    yield calls("The same, no faces", partial(greycard.estimate, faces=False), *peer, paths, 5)


def commands(data: Path, folder: Path) -> Iterator[list[object]]:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def compare(work: str, arguments: list, peer: str, program: list, repeats: int) -> list[object]:
        pair = {"ours": GREYCARD + arguments, "theirs": [sys.executable, "-c", *program]}
        run = partial(subprocess.run, check=True, capture_output=True, env=environment)
        seconds = interleaved_seconds({name: partial(run, command) for name, command in pair.items()}, repeats)
        return row(work, peer, list(seconds.values()), [process_peak_mb(command) for command in pair.values()])

    imports = "`import numpy, cv2`", ["import numpy, cv2"]
    yield compare("`greycard --help`", ["--help"], *imports, 15)
    yield compare("`greycard estimate`, one small JPEG", ["estimate", data / "files" / PHOTOS[0]], *imports, 15)
    (out := folder / "out").mkdir()
    for size, count, name in (("24 MP", 24, "24 JPEGs of 24 MP"), ("a thumbnail", 1000, "1,000 thumbnails")):
        (photos := folder / str(count)).mkdir()
        coded = [cv2.imencode(".jpg", photo(data, index, size)[..., ::-1])[1] for index in range(len(PHOTOS))]
        for index in range(count):
            coded[index % len(coded)].tofile(photos / f"{index}.jpg")
        arguments, loop = ["balance", photos, "-o", out, "--overwrite"], [PEER_LOOP, photos, out]
        yield compare(f"`greycard balance`, {name}", arguments, "imread, LearningBasedWB, imwrite", [*loop, "1"], 2)
        yield compare("The same", arguments, "that loop on two processes", [*loop, "2"], 1)


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as name:
        print_table(HEADER, arrays(data))
        print_table(HEADER, raw_files(data, Path(name)))
        print_table(HEADER, commands(data, Path(name)))


if __name__ == "__main__":
    main()
