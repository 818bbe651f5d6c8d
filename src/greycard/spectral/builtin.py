"""The spectra that ship with greycard. Names may be in any letter case."""

import re
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from greycard import data
from greycard.errors import GreycardError
from greycard.spectral.spectra import Spectra

SENSORS = ("smith-pokorny", "cie-1931", "kodak-dcs200")
SURFACES = ("munsell", "vrhel", "colorchecker")
FAMILIES = ("daylight", "incandescent", "fluorescent", "led")

_SECOND_RADIATION_CONSTANT_NM_K = 1.4388e7


@cache
def _table(name: str) -> Spectra:
    tables = data.load("spectra")
    return Spectra(tables[name][0], tables[name][1:], tuple(map(str, tables.get(f"{name}-names", ()))))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def find(name: str, known: tuple[str, ...]) -> str | None:
    """Return the one of `known` that `name` spells, whatever its letter case and hyphens."""
    return next((each for each in known if _plain(each) == _plain(name)), None)


def _known(name: str, known: tuple[str, ...], kind: str) -> str:
    found = find(name, known)
    if found is None:
        raise GreycardError(f"unknown {kind} {name!r}: use one of {', '.join(known)}")
    return found


def sensor(name: str) -> Spectra:
    """Return the (3, bands) sensitivities of one of SENSORS."""
    return _table(_known(name, SENSORS, "sensor"))


def surfaces(name: str) -> Spectra:
    """Return the (count, bands) reflectances of one of SURFACES."""
    return _table(_known(name, SURFACES, "set of surfaces"))


def light_names() -> tuple[str, ...]:
    """Return the names of the CIE's standard lights."""
    return _table("standard").names


def light(name_or_kelvin: str | float) -> Spectra:
    """Return one (bands,) light: a CIE table such as "A", "D65", "F2" or "LED-B3", or a temperature.

    A temperature, such as 3200 or "5500K", is a black body below 5000 K and CIE daylight from there on.
    """
    typed = _plain(str(name_or_kelvin))
    if re.fullmatch(r"[\d.]+k?", typed) and typed.count(".") < 2 and typed[0] != ".":
        kelvin = float(typed.removesuffix("k"))
        if not 1000 <= kelvin <= 25000 or str(name_or_kelvin).lstrip().startswith("-"):
            raise GreycardError(f"a light's temperature must be from 1000 to 25000 K, not {name_or_kelvin}")
        return black_body(kelvin) if kelvin < 5000 else daylight(kelvin)
    name = find(re.sub(r"^f(?=\d)", "fl", typed), light_names())
    if name is None:
        raise GreycardError(f"unknown light {name_or_kelvin!r}: use a temperature or one of {', '.join(light_names())}")
    return _table("standard")[name]


def daylight_basis() -> Spectra:
    """Return S0, S1 and S2, the CIE's linear model of daylight."""
    return _table("daylight-basis")


def daylight(kelvin: ArrayLike) -> Spectra:
    """Return CIE daylight at (...) temperatures, 100 at 560 nm. Below 4000 K the formula is extrapolated."""
    inverse = 1e3 / np.asarray(kelvin, dtype=np.float64)
    warm, cool = [-4.6070, 2.9678, 0.09911, 0.244063], [-2.0064, 1.9018, 0.24748, 0.237040]
    x = np.where(inverse >= 1 / 7, np.polyval(warm, inverse), np.polyval(cool, inverse))
    y = np.polyval([-3.0, 2.87, -0.275], x)
    divisor = 0.0241 + 0.2562 * x - 0.7341 * y
    weights = [divisor, -1.3515 - 1.7703 * x + 5.9114 * y, 0.0300 - 31.4424 * x + 30.0717 * y]
    basis = daylight_basis()
    return Spectra(basis.wavelengths_nm, np.stack(weights, axis=-1) / divisor[..., None] @ basis.values)


def black_body(kelvin: ArrayLike) -> Spectra:
    """Return Planck's law at (...) temperatures, 100 at 560 nm."""
    grid_nm = daylight_basis().wavelengths_nm
    exponent = _SECOND_RADIATION_CONSTANT_NM_K / np.asarray(kelvin, dtype=np.float64)[..., None]
    return Spectra(grid_nm, 100 * (560 / grid_nm) ** 5 * np.expm1(exponent / 560) / np.expm1(exponent / grid_nm))


@cache
def family(name: str) -> Spectra:
    """Return typical (count, bands) lights of one of FAMILIES, each at its own scale."""
    name = _known(name, FAMILIES, "family of lights")
    if name == "daylight":
        return daylight(1e6 / np.linspace(1e6 / 4000, 1e6 / 20000, 40))
    measured = _table(name)
    if name == "incandescent":  # The measured lamps lack dimmed bulbs and studio lamps.
        return Spectra(measured.wavelengths_nm, [*measured.values, *black_body(np.linspace(2200, 3400, 7)).values])
    return measured
