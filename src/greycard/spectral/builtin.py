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
FAMILIES = ("daylight", "incandescent", "fluorescent", "led", "discharge")
# The (24, 2) column and row of each patch of a ColorChecker, from dark skin to black.
COLORCHECKER_PLACES = np.column_stack(np.divmod(np.arange(24), 6)[::-1])

_SECOND_RADIATION_CONSTANT_NM_K = 1.4388e7
_MODELLED_LEDS = 80
# The range of the peak of an LED's diode, green phosphor and red phosphor, then of the SD of each.
_EMITTERS_NM = np.array([(442, 460), (510, 545), (605, 640), (8, 11), (36, 48), (34, 48)])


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
    if name == "discharge":  # The CIE's high-pressure sodium and metal halide lamps.
        return _table("standard")[[each.startswith("HP") for each in light_names()]]
    return Spectra.from_colour([measured_lamps(name), *_modelled_lamps(name)])


def measured_lamps(name: str) -> Spectra:
    """Return the lamps of "incandescent", "fluorescent" or "led" that come from published tables."""
    return _table(name)


def _modelled_lamps(name: str) -> list[Spectra]:
    """The tables date from 2013. They lack dimmed bulbs, studio lamps, and the LEDs of high fidelity sold since."""
    if name != "led":
        return [black_body(np.linspace(2200, 3400, 7))] * (name == "incandescent")
    # A blue diode and a green and a red phosphor, mixed to look like a black body or daylight of 2700 to 6500 K.
    rng, observer, lamps = np.random.default_rng(0), sensor("cie-1931"), []
    for kelvin in 1e6 / np.linspace(1e6 / 2700, 1e6 / 6500, _MODELLED_LEDS):
        peaks_nm, widths_nm = rng.uniform(*_EMITTERS_NM.T).reshape(2, -1, 1)
        offsets = (observer.wavelengths_nm - peaks_nm) / widths_nm
        emitters = np.exp(-0.5 * (offsets / np.where(offsets > 0, 1.2, 0.8)) ** 2)  # With a longer tail to the red.
        emitters[0] += rng.uniform(0.1, 0.3) * np.exp(-0.5 * ((observer.wavelengths_nm - peaks_nm[0] - 22) / 16) ** 2)
        target = light(kelvin).resample(observer.wavelengths_nm).values
        lamps.append(np.linalg.solve(observer.values @ emitters.T, observer.values @ target) @ emitters)
    return [Spectra(observer.wavelengths_nm, lamps)]
