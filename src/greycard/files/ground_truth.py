"""Reading photos whose lights are known: .npz archives, or a CSV beside image files."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import FileError
from greycard.files.camera import Camera
from greycard.files.tables.channels import RGB
from greycard.files.tables.reading import read_table

_NAME_HEADERS = ("file", "filename", "file name", "image", "name", "path", "image name", "id")


def read_archive(path: Path, space: Space | None = None) -> tuple[list[Photo], np.ndarray]:
    """Read `images` (N, H, W, 3) and `illuminant` (N, 3), in the space of `camera_from_xyz` if that is there too."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            images, lights, matrices = archive["images"], archive["illuminant"], archive.get("camera_from_xyz")
    except KeyError as error:
        raise FileError(path, "a data set needs the arrays `images` and `illuminant`") from error
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise FileError(path, f"cannot be read as an .npz archive: {error}") from error
    if images.ndim != 4 or images.shape[-1] != 3 or lights.shape != (len(images), 3) or not len(images):
        raise FileError(path, f"needs shapes (N, H, W, 3) and (N, 3), not {images.shape} and {lights.shape}")
    if not (lights > 0).all():
        raise FileError(path, "every illuminant must be three positive numbers")
    if space is not None or matrices is None:
        spaces = [space or Camera()] * len(images)
    else:
        distinct, which = np.unique(np.broadcast_to(matrices, (len(images), 3, 3)), axis=0, return_inverse=True)
        cameras = [Camera(matrix) for matrix in distinct]
        spaces = [cameras[index] for index in which]
    return [Photo(image, each) for image, each in zip(images, spaces, strict=True)], lights


def table_in(folder: Path) -> Path:
    """Return the one CSV file in a folder."""
    tables = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".csv" and path.name[0] != ".")
    if len(tables) != 1:
        raise FileError(folder, f"holds {len(tables)} CSV files; name the ground truth with --truth")
    return tables[0]


def read_ground_truth(path: Path, files: Iterable[Path]) -> dict[Path, np.ndarray]:
    """Read rows of file name, R, G, B, and find each name among `files`.

    A name may differ in letter case, and may leave out its folders and its suffix.
    """
    table = read_table(path)
    name_column = table.column(*_NAME_HEADERS) or 0
    known = defaultdict(list)
    for file in files:
        parts = [part.casefold() for part in file.absolute().parts]
        for start in range(len(parts)):
            known[tuple(parts[start:])].append(file)
            known[(*parts[start:-1], file.stem.casefold())].append(file)
    lights = {}
    for row, line, light in zip(table.rows, table.lines, table.numbers(table.channels(RGB, name_column)), strict=True):
        name = row[name_column]
        matches = known.get(Path(name.replace("\\", "/").casefold()).parts, [])
        if len(matches) != 1:
            raise FileError(path, f"line {line}: {len(matches) or 'no'} photos are named {name!r}")
        if matches[0] in lights:
            raise FileError(path, f"line {line}: {name!r} has a light already")
        if not (light > 0).all():
            raise FileError(path, f"line {line}: a light must be three positive numbers")
        lights[matches[0]] = light
    return lights
