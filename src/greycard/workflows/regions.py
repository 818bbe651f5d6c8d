"""Reading the files that `regions=` may name: reflectances as keys, and mask images as values."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from greycard.errors import FileError, GreycardError
from greycard.inference.evidence.areas import Area, area_of_mask
from greycard.inference.evidence.chart_finder import ChartMark
from greycard.inference.evidence.known import Kind, kind_named
from greycard.spectral.objects import ObjectPrior
from greycard.spectral.spectra import is_spectra


def read_regions(regions: Mapping[Any, Any] | None) -> dict[Kind, Any]:
    """Return `regions` with every file read. The result is small, picklable, and passes through here unchanged."""
    if regions is not None and not isinstance(regions, Mapping):
        raise GreycardError(f"regions must be a dict such as {{'grey': mask}}, not a {type(regions).__name__}")
    places: dict[Kind, list[Any]] = {}
    for key, where in (regions or {}).items():
        kind = _kind(key)
        places.setdefault(kind, []).append(ChartMark.of(where) if kind == "chart" else _place(where))
    return {kind: found[0] if len(found) == 1 else found for kind, found in places.items()}


def _kind(key: Any) -> Kind:
    if is_spectra(key):
        return ObjectPrior.fit(key)
    try:
        return kind_named(key)
    except GreycardError:
        if not (isinstance(key, os.PathLike) or (isinstance(key, str) and ("." in key or os.path.isfile(key)))):
            raise
    from greycard.files.priors import read_prior

    return read_prior(key)


def _place(where: Any) -> Any:
    if isinstance(where, list) and any(isinstance(each, str | os.PathLike) for each in where):
        return [_place(each) for each in where]
    return _read_mask(where) if isinstance(where, str | os.PathLike) else where


def _read_mask(path: str | os.PathLike[str]) -> Area:
    """The object is what is painted on a transparent layer, or else what is light on a dark ground."""
    from greycard.files.stills import read_photo

    pixels = read_photo(path).pixels
    if pixels.shape[2] == 4 and pixels[..., 3].min() < pixels[..., 3].max():
        marks = pixels[..., 3]
    else:
        marks = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    if not marks.any():
        raise FileError(path, "the mask is black all over; paint the object white")
    return area_of_mask(marks > marks.max() / 2)
