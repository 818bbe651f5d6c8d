"""Time and peak memory of `mixed=True` at 24 MP, beside those of one light, on real photos enlarged."""

import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import greycard
from benchmarks.harness import data_folder, print_table
from benchmarks.speed import GREYCARD, HEADER, MP24, Commands, Rows, calls
from greycard.colorimetry.spaces import SRGB
from tests.dng import write_dng

# So that one light is corrected too, and not merely copied.
ONE, MIXED = (partial(greycard.balance, intent="neutral", mixed=mixed) for mixed in (False, True))


def has_two_lights(image: np.ndarray | Path) -> bool:
    return len(greycard.estimate(image, intent="neutral", mixed=True).lights) > 1


def rows(data: Path, folder: Path) -> Rows:
    noise = np.random.default_rng(0).integers(0, 6, (*MP24[::-1], 3), np.uint8)
    small = (cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in sorted(data.glob("mixed/*_daylight.jpg")))
    enlarged = (cv2.add(cv2.resize(each, MP24, interpolation=cv2.INTER_CUBIC), noise) for each in small)
    image = next(filter(has_two_lights, enlarged))
    yield calls("`balance`, 24 MP, 8 bit, `mixed=True`", MIXED, "one light", ONE, [image])
    yield calls("The same, 16 bit", MIXED, "one light", ONE, [image * np.uint16(257)], 3)

    commands, jpeg = Commands(folder, None), folder / "room.jpg"
    cv2.imwrite(jpeg, image[..., ::-1])
    raw = write_dng(folder / "room.dng", SRGB.decode(image) * np.float32([0.4, 0.9, 0.55]))
    for name, path in (("JPEG", jpeg), ("raw file", raw)):
        assert has_two_lights(path)
        one = ["balance", "--intent", "neutral", "-o", commands.out, path]
        commands.measure([*GREYCARD, *one, "--mixed"], commands.ours)  # Compiles.
        work = f"`greycard balance --mixed`, one 24 MP {name}"
        yield from commands.compare(work, [*one, "--mixed"], {"one light": GREYCARD + one}, 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table(HEADER, rows(data_folder(__doc__), Path(name)))
