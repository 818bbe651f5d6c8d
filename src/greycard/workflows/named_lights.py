"""Known lights as users name them: standards, temperatures, files and spectra."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from greycard.errors import FileError, GreycardError
from greycard.inference.combine.known_lights import Lights
from greycard.spectral import builtin
from greycard.spectral.objects import on_bands
from greycard.spectral.spectra import Spectra, is_spectra

MOST_LIGHTS = 2000

# A name, a temperature in kelvin, a file, or spectra; colour-science's are iterable.
KnownLight: TypeAlias = str | float | os.PathLike[str] | Spectra
KnownLights: TypeAlias = Lights | KnownLight | Mapping[Any, "KnownLights"] | Iterable["KnownLights"]


def resolve_lights(lights: KnownLights) -> Lights:
    """Resolve what `classify` takes as `lights`, reading any files. The result may be passed in its place."""
    if isinstance(lights, Lights):
        return lights
    found: dict[Hashable, np.ndarray] = {}
    for name, spectrum in _named_spectra(lights):
        label, copies = name, 1
        while label in found and not np.array_equal(found[label], spectrum):
            label = f"{name} ({(copies := copies + 1)})"
        found[label] = spectrum
        if len(found) > MOST_LIGHTS:
            raise GreycardError(f"more than {MOST_LIGHTS} lights were given; use `estimate` for a continuous answer")
    if not found:
        raise GreycardError("no lights were given: name some, such as A, D65 or 3200")
    return Lights(tuple(found), np.array(list(found.values())))


def _named_spectra(lights: Any) -> Iterator[tuple[Hashable, np.ndarray]]:
    if isinstance(lights, Mapping):
        for key, light in lights.items():
            members = list(_named_spectra(light))
            yield from ((key if len(members) == 1 else f"{key} {name}", spectrum) for name, spectrum in members)
    elif is_spectra(lights) and not isinstance(lights, list | tuple):
        spectra = Spectra.from_colour(lights)
        yield from _curves(spectra, spectra.names[0] if len(spectra.names) == 1 else "light")
    elif isinstance(lights, Real):
        yield from _curves(builtin.light(float(lights)), lights.item() if isinstance(lights, np.generic) else lights)
    elif isinstance(lights, os.PathLike) or (isinstance(lights, str) and os.path.isfile(lights)):
        yield from _from_file(Path(lights))
    elif isinstance(lights, str):
        names = [name.strip() for name in re.split("[,;]", lights) if name.strip()]
        if names != [lights]:
            yield from _named_spectra(names)
        elif re.search(r"\.[a-zA-Z]\w+$|[/\\]", lights):
            yield from _from_file(Path(lights))
        else:
            yield from _curves(builtin.light(lights), lights)
    elif isinstance(lights, Iterable):
        for light in lights:
            yield from _named_spectra(light)
    else:
        raise GreycardError(f"a light is a name, a temperature, a spectrum file or Spectra, not {lights!r}")


def _from_file(path: Path) -> list[tuple[Hashable, np.ndarray]]:
    from greycard.files.spectra import read_spectra

    spectra = read_spectra(path)
    try:
        return list(_curves(spectra, path.stem))
    except GreycardError as error:
        raise FileError(path, str(error)) from error


def _curves(spectra: Spectra, name: Any) -> Iterator[tuple[Hashable, np.ndarray]]:
    curves = np.maximum(on_bands(spectra), 0)
    names = [name] if len(curves) == 1 else spectra.names or [f"{name} {count + 1}" for count in range(len(curves))]
    yield from zip(names, curves / curves.max(axis=1, keepdims=True), strict=True)
