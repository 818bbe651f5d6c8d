"""Users' own object priors: fitted to a file of reflectances, or stored as JSON."""

import json
from os import PathLike
from pathlib import Path

import numpy as np

from greycard.errors import GreycardError
from greycard.files.atomic import atomic_path
from greycard.files.blame import blamed
from greycard.files.spectra import read_spectra
from greycard.files.tables.reading import read_text
from greycard.spectral.objects import ARRAYS, WAVELENGTHS_NM, ObjectPrior

PRIOR_FORMAT = "greycard-object"
PRIOR_VERSION = 1

_LARGEST_LOG = 50


def read_prior(path: str | PathLike[str]) -> ObjectPrior:
    """Read what `write_prior` stored, or fit a prior to any file of reflectances."""
    text = read_text(path)
    with blamed(path, "is not a usable object prior"):
        if PRIOR_FORMAT not in text:
            return ObjectPrior.fit(read_spectra(path), Path(path).stem)
        try:
            return _from_fields(json.loads(text))
        except (KeyError, TypeError) as error:
            raise GreycardError(f"the object prior lacks a field, or has a wrong one: {error}") from error


def _from_fields(fields: dict) -> ObjectPrior:
    if float(fields["version"]) != PRIOR_VERSION:
        raise GreycardError(f"version {fields['version']} needs a newer greycard")
    shares, means, axes = (np.array(fields[key], dtype=np.float64) for key in ARRAYS)
    if axes.ndim != 3 or not axes.size or not means.shape == axes.shape[::2] == (*shares.shape, len(WAVELENGTHS_NM)):
        raise GreycardError(f"shares, means and axes must hold the same groups, with {len(WAVELENGTHS_NM)} bands")
    if not ((np.abs(means) < _LARGEST_LOG).all() and (np.abs(axes) < _LARGEST_LOG).all()):
        raise GreycardError("its means and axes must be logarithms of reflectance")
    if (shares < 0).any() or not np.isclose(shares.sum(), 1):
        raise GreycardError("its shares must be positive and sum to 1")
    return ObjectPrior(str(fields["name"]), shares, means, axes)


def write_prior(path: str | PathLike[str], prior: ObjectPrior, *, overwrite: bool = False) -> None:
    """Store a prior. The file holds its statistics, and not the measurements."""
    fields = {"format": PRIOR_FORMAT, "version": PRIOR_VERSION, "name": prior.name}
    with atomic_path(Path(path), overwrite=overwrite) as temporary:
        temporary.write_text(json.dumps(fields | {key: getattr(prior, key).tolist() for key in ARRAYS}) + "\n")
