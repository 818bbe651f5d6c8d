"""Raw files against their arrays and against LibRaw, and peak memory."""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import greycard
from benchmarks.harness import data_folder, print_table, process_peak_mb
from benchmarks.peers import libraw_auto
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import SRGB
from tests.dng import BAYER, X_TRANS, write_dng

EXAMPLE = Path(__file__).parent.parent / "examples" / "warm.jpg"
SETS = ("intel_tau_canon", "intel_tau_nikon", "cube_plus", "nus8")
PHOTOS_A_SET = 12


def thumbnails(data: Path, rng: np.random.Generator):
    for name in SETS:
        with np.load(data / "photos" / f"{name}.npz") as photos:
            images, lights, matrices = photos["images"], photos["illuminant"], photos["camera_from_xyz"]
        for index in rng.choice(len(images), PHOTOS_A_SET, replace=False):
            yield images[index] / np.float32(65535), lights[index], matrices[index]


def accuracy(data: Path, folder: Path) -> None:
    rng, path = np.random.default_rng(0), folder / "small.dng"
    noise = rng.standard_normal((1024, 1536, 1), np.float32)
    kinds = {
        "Bayer, 1536 x 1024, pixels repeated": (cv2.INTER_NEAREST, BAYER, 0),
        "Bayer, enlarged smoothly": (cv2.INTER_LINEAR, BAYER, 0),
        "X-Trans, pixels repeated": (cv2.INTER_NEAREST, X_TRANS, 0),
        "Bayer, with noise of 30% of the mean level": (cv2.INTER_NEAREST, BAYER, 0.3),
    }
    errors = {kind: [] for kind in kinds}
    for image, truth, matrix in thumbnails(data, rng):
        of_array = greycard.estimate(image, space=greycard.Camera(matrix), faces=False).white
        for kind, (interpolation, pattern, noisiness) in kinds.items():
            large = cv2.resize(image, (1536, 1024), interpolation=interpolation) + noisiness * image.mean() * noise
            write_dng(path, large, camera_from_xyz=matrix, pattern=pattern, black=2048)
            white = greycard.estimate(path, faces=False).white
            errors[kind].append(angle_deg([white, white, libraw_auto(path)], [of_array, truth, truth]))
    print_table(
        ["Thumbnail written as a DNG", "From its array, °", "Error, °", "Error of LibRaw's auto, °"],
        ([kind, *np.mean(rows, axis=0).tolist()] for kind, rows in errors.items()),
    )


def large_photo(height: int, width: int) -> np.ndarray:
    """Return BGR tiles of the example, with a little noise, which makes a JPEG as large as a camera's."""
    tile = cv2.resize(cv2.imread(EXAMPLE), (2000, 2000))
    tile = cv2.add(tile, np.random.default_rng(0).integers(0, 10, tile.shape, np.uint8))
    return np.tile(tile, (height // 2000, width // 2000, 1))


def write_inputs(folder: Path) -> None:
    photo = large_photo(4000, 6000)
    cv2.imwrite(folder / "24.jpg", photo)
    cv2.imwrite(folder / "24.png", photo)
    cv2.imwrite(folder / "24.webp", photo, [cv2.IMWRITE_WEBP_QUALITY, 80])
    cv2.imwrite(folder / "24.avif", photo, [cv2.IMWRITE_AVIF_QUALITY, 70])
    cv2.imwrite(folder / "24.tif", photo * np.uint16(257), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    write_dng(folder / "24.dng", SRGB.decode(photo)[..., ::-1] * np.float32([0.3, 0.7, 0.4]))
    photo = large_photo(12000, 20000)
    cv2.imwrite(folder / "240.jpg", photo)
    cv2.imwrite(folder / "240.tif", photo, [cv2.IMWRITE_TIFF_COMPRESSION, 1])


def memory(folder: Path) -> None:
    cases = [
        ("24 MP JPEG", "24.jpg", ".jpg", 72),
        ("24 MP PNG", "24.png", ".png", 72),
        ("24 MP 16-bit TIFF", "24.tif", ".tif", 144),
        ("24 MP raw, to JPEG", "24.dng", ".jpg", 144),
        ("24 MP WebP", "24.webp", ".webp", 72),
        ("24 MP AVIF", "24.avif", ".avif", 72),
        ("240 MP JPEG", "240.jpg", ".jpg", 720),
        ("240 MP TIFF", "240.tif", ".tif", 720),
    ]
    rows = []
    for name, source, suffix, decoded_mb in cases:
        # With no change to make, the file would only be copied.
        command = ["balance", folder / source, "-o", folder / f"out{suffix}", "--overwrite", "--warmth", "10"]
        peak_mb = process_peak_mb([sys.executable, "-m", "greycard", *command])
        rows.append((name, decoded_mb, peak_mb, peak_mb / decoded_mb))
    print_table(["File", "Decoded, MB", "Peak of the process, MB", "Ratio"], rows)


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as name:
        accuracy(data, Path(name))
        write_inputs(Path(name))
        memory(Path(name))


if __name__ == "__main__":
    main()
