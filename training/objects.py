"""Fit the object priors and the typical camera: python -m training.objects ../shared/data/spectra"""

import argparse
import csv
from pathlib import Path

import numpy as np

from greycard.colorimetry.chroma import uv_from_rgb
from greycard.colorimetry.spaces import SRGB
from greycard.data import FOLDER
from greycard.spectral import builtin
from greycard.spectral.objects import ARRAYS, WAVELENGTHS_NM, ObjectPrior
from greycard.spectral.spectra import Spectra

TONES = ("very_light", "light", "intermediate", "tan", "brown", "dark")
# One person gave several neighbouring readings, so whole runs of readings are held out.
RUN_LENGTH, HELD_OUT_EVERY = 100, 4

_FAMILY_SHARES = {"daylight": 0.5, "incandescent": 0.15, "fluorescent": 0.2, "led": 0.15}
_LIGHTS_PER_FAMILY = 16
_NOT_FOLIAGE = ("flower", "lichen", "dry", "dried", "dead", "red_", "cheatgrass")
_FIELD = ("grass", "soil", "straw", "dry", "spurge", "weed", "husk", "barley", "sand", "cabbage", "lettuce")
_CITY = ("asphalt", "brick", "concrete", "cinder", "roof", "metal", "steel", "aluminum", "cedar", "tar_paper")


def read_curves(path: Path) -> Spectra:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    with path.open() as file:
        names = next(csv.reader(file))[1:]
    return Spectra(table[:, 0], table[:, 1:].T, tuple(names)).resample(WAVELENGTHS_NM)


def read_skin(folder: Path, *, held_out: bool) -> tuple[Spectra, np.ndarray]:
    """Return one side of the split of the ISSA readings, without duplicates, and the ITA class of each."""
    with (folder / "skin" / "issa_labels.csv").open() as file:
        labels = list(csv.DictReader(file))
    chosen = (np.arange(len(labels)) // RUN_LENGTH % HELD_OUT_EVERY == 0) == held_out
    chosen &= np.array([label["duplicate"] == "0" for label in labels])
    tones = np.array([label["ita_class"] for label in labels])
    return read_curves(folder / "skin" / "issa_15256.csv")[chosen], tones[chosen]


def _named(sets: list[Spectra], words: tuple[str, ...], *, wanted: bool = True) -> Spectra:
    curves = [
        curve
        for spectra in sets
        for name, curve in zip(spectra.names, spectra.curves, strict=True)
        if any(word in name.lower() for word in words) == wanted
    ]
    return Spectra(WAVELENGTHS_NM, curves)


def as_reference(camera: Spectra, reference: Spectra, surfaces: np.ndarray) -> np.ndarray:
    """Return a camera's (3, bands) curves, through the matrix that best maps it to the reference camera under D65."""
    daylight = builtin.light("D65").resample(WAVELENGTHS_NM).values
    signals = surfaces * daylight
    curves = np.linalg.lstsq(signals @ camera.values.T, signals @ reference.values.T)[0].T @ camera.values
    return curves / (curves @ daylight)[:, None]


def camera_covariance(cameras: np.ndarray, skin: ObjectPrior) -> np.ndarray:
    """Return the (2, 2) covariance, between (count, 3, bands) cameras, of skin's log chroma less the light's."""
    lights = np.array([builtin.light(name).resample(WAVELENGTHS_NM).values for name in ("D65", "A", "FL2", "LED-B3")])
    offsets = uv_from_rgb(lights * np.exp(skin.means.mean(axis=0)) @ cameras.mT) - uv_from_rgb(lights @ cameras.mT)
    return np.cov((offsets - offsets.mean(axis=0)).reshape(-1, 2).T)


def tone_curve_gain(skin: Spectra, rng: np.random.Generator) -> np.ndarray:
    """Return the mean and SD of the factor by which a camera's rendering stretches skin's log chroma.

    A rendering is a random exposure, a random S-curve on each sRGB channel, and a random saturation.
    """
    daylight = builtin.light("D65").resample(WAVELENGTHS_NM).values
    observer = SRGB.rgb_from_xyz @ builtin.sensor("cie-1931").resample(WAVELENGTHS_NM).values
    rgb = skin.curves * daylight @ observer.T / (observer @ daylight)
    exposure, contrast, saturation = np.exp(rng.normal([0, 0.35, 0], [0.5, 0.15, 0.1], (len(rgb), 3))).T[..., None]
    powered = (rgb * exposure / 0.18) ** contrast
    rendered = powered / (powered + 4.5)
    grey = rendered @ SRGB.xyz_from_rgb[1][:, None]
    before, after = (
        uv_from_rgb(np.maximum(each, 1e-4) @ SRGB.reference_from_rgb.T)
        for each in (rgb, grey + saturation * (rendered - grey))
    )
    gains = np.vecdot(before, after) / np.vecdot(before, before)
    return np.array([gains.mean(), gains.std()])


def common_lights() -> dict[str, np.ndarray]:
    """Return (count, bands) lights under which photos are taken, and the (count,) share of each."""
    families = [builtin.family(name) for name in _FAMILY_SHARES]
    chosen = [each[np.linspace(0, len(each.curves) - 1, _LIGHTS_PER_FAMILY).astype(int)] for each in families]
    return {
        "lights": np.concatenate([each.resample(WAVELENGTHS_NM).curves for each in chosen]),
        "light-shares": np.repeat(list(_FAMILY_SHARES.values()), _LIGHTS_PER_FAMILY) / _LIGHTS_PER_FAMILY,
    }


def fit_objects(folder: Path, seed: int = 0) -> None:
    """Write objects.npz from the measured spectra in `folder`. training.tones then weighs the tones of skin."""
    skin, tones = read_skin(folder, held_out=False)
    by_tone = np.concatenate([np.flatnonzero(tones == tone) for tone in TONES])
    plants = [read_curves(folder / "foliage" / name) for name in ("usgs_plants.csv", "vrhel_leaves.csv")]
    things, made = (read_curves(folder / "surfaces" / name) for name in ("vrhel_170.csv", "usgs_manmade.csv"))
    priors = [
        ObjectPrior.fit(skin[by_tone], "skin", list(tones[by_tone])),
        ObjectPrior.fit(_named(plants, _NOT_FOLIAGE, wanted=False), "foliage"),
        ObjectPrior.fit(_named([plants[0], things], _FIELD), "fields"),
        ObjectPrior.fit(_named([made, things], _CITY), "city"),
        ObjectPrior.fit(read_curves(folder / "sky" / "kider_sky_radiance.csv"), "sky"),
        ObjectPrior.fit(read_curves(folder / "illuminants" / "stanford_daylight_1076.csv"), "daylight"),
    ]
    surfaces = read_curves(folder / "surfaces" / "rawtoaces_190.csv").values
    measured = {path.stem: read_curves(path) for path in sorted(folder.glob("sensors/rta_*.csv"))}
    cameras = np.array([as_reference(each, measured["rta_Canon_EOS_5DS"], surfaces) for each in measured.values()])
    tables = {
        "camera": cameras.mean(axis=0),
        "camera-covariance": camera_covariance(cameras, priors[0]),
        "tone-curve-gain": tone_curve_gain(skin, np.random.default_rng(seed)),
        **common_lights(),
    }
    for prior in priors:
        tables |= {f"{prior.name}-{field}": getattr(prior, field) for field in ARRAYS}
    np.savez(FOLDER / "objects.npz", **{name: table.astype(np.float32) for name, table in tables.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spectra", type=Path, help="the folder that holds skin/, foliage/, sky/ and sensors/")
    fit_objects(parser.parse_args().spectra)
