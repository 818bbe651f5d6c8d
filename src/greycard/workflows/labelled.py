"""Photos with known lights, one at a time: what evaluation and calibration work on."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import UNKNOWN_SENSOR, Space
from greycard.errors import FileError
from greycard.files.headers import is_linear_export
from greycard.files.tables.ground_truth import read_archive, read_ground_truth, table_in
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, Paths, find_files
from greycard.workflows.inputs import Image, load_photo
from greycard.workflows.options import Options


def photo_files(paths: Paths) -> list[Path]:
    """List the photos under files and folders; any that is missing is an error."""
    sources = find_files(paths, suffixes=PHOTO_SUFFIXES)
    for source in sources:
        if source.error:
            raise FileError(source.path, source.error)
    return [Path(source.path) for source in sources]


def as_sensor_photo(image: Image, space: Space | str | None = None) -> Photo:
    """Read an image of a data set. Beyond 8 bits and with no profile, that is linear data from an unknown sensor."""
    if space is None and (is_linear_export(image) if isinstance(image, str | PathLike) else _is_deep_array(image)):
        space = UNKNOWN_SENSOR
    return load_photo(image, Options.of({"space": space}))


def _is_deep_array(image: Image) -> bool:
    return isinstance(image, np.ndarray) and image.dtype != np.uint8


def labelled_photos(
    path: Path, truth: Path | None = None, space: Space | None = None
) -> Iterator[tuple[Photo, np.ndarray]]:
    """Yield each photo of an .npz archive, or of a folder with a CSV of ground truth, and its light."""
    if path.suffix.lower() == ".csv":
        path, truth = path.parent, path
    if not path.is_dir():
        yield from zip(*read_archive(path, space), strict=True)
        return
    for file, light in read_ground_truth(truth or table_in(path), photo_files(path)).items():
        yield as_sensor_photo(file, space), light
