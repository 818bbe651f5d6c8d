"""Photos with known lights, one at a time: what evaluation and calibration work on."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import UNKNOWN_SENSOR
from greycard.errors import FileError
from greycard.files.ground_truth import read_archive, read_ground_truth, table_in
from greycard.files.stills import detect_format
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


def as_sensor_photo(image: Image, options: Options) -> Photo:
    """Read an image of a data set. Beyond 8 bits and with no profile, that is linear data from an unknown sensor."""
    if options.space is None and options.camera is None:
        if isinstance(image, np.ndarray) and image.dtype != np.uint8:
            options = replace(options, space=UNKNOWN_SENSOR)
        elif isinstance(image, str | PathLike) and detect_format(Path(image)) != "raw":
            options = replace(options, camera=UNKNOWN_SENSOR)
    return load_photo(image, options)


def labelled_photos(
    path: Path, truth: Path | None = None, options: Options | None = None
) -> Iterator[tuple[Photo, np.ndarray]]:
    """Yield each photo of an .npz archive, or of a folder with a CSV of ground truth, and its light."""
    options = options or Options()
    if path.suffix.lower() == ".csv":
        path, truth = path.parent, path
    if not path.is_dir():
        yield from zip(*read_archive(path, options.camera or options.space), strict=True)
        return
    for file, light in read_ground_truth(truth or table_in(path), photo_files(path)).items():
        yield as_sensor_photo(file, options), light
