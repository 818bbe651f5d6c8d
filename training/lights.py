"""Tune the prior over lights on the built-in lamps: python -m training.lights

The prior sees every other lamp, and the scenes use the rest. The benchmark swaps the two halves, and adds
measured daylights and metered lamps that nothing here has seen.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from greycard import Recovery, Spectra, data, recover
from greycard.files.spectra import read_spectra
from greycard.spectral import builtin, rivals
from greycard.spectral.lights import MIXED
from greycard.spectral.models import LinearModel
from greycard.spectral.rendering import render

NOISE = 0.02
# Beliefs, but for daylight's, which is tuned. Sodium and metal halide lamps are rare where colour is measured.
ODDS = {"daylight": 1.0, "incandescent": 1.0, "fluorescent": 1.0, "led": 1.0, "discharge": 0.2, MIXED: 0.5}
CAMERA = read_spectra(Path(__file__).parent.parent / "examples" / "camera.csv")
LAMPS = ("incandescent", "fluorescent", "led")
PAPERS, CHART = builtin.surfaces("munsell"), builtin.surfaces("colorchecker")
DAYLIGHT_MODEL = LinearModel(builtin.daylight_basis().resample(PAPERS.wavelengths_nm))


def split(first: int, odds: dict[str, float] | None = None) -> tuple[dict, Spectra]:
    """Return options for `recover` whose prior has half of the lamps, and the other half, as many of each family."""
    half, rest = {name: builtin.family(name) for name in builtin.FAMILIES}, []
    for name in LAMPS:
        unseen = np.arange(1 - first, len(builtin.measured_lamps(name).curves), 2)
        rest.append(np.resize(half[name].values[unseen], (200, 81)))
        half[name] = half[name][np.setdiff1d(np.arange(len(half[name].curves)), unseen)]
    lamps = Spectra(half["led"].wavelengths_nm, np.vstack(rest), tuple(np.repeat(LAMPS, 200)))
    odds = odds or {name: float(data.load("lights")[name]) for name in ODDS}
    return {"lights": [half, MIXED], "weights": odds}, lamps


def blends(first: Spectra, second: Spectra, rng: np.random.Generator, count: int = 200) -> Spectra:
    """Return sums of a light of each set, in which either gives 20% to 80% of the power."""
    one, other = (rng.choice(each.resample(PAPERS.wavelengths_nm).curves, count) for each in (first, second))
    share = rng.uniform(0.2, 0.8, (count, 1))
    summed = share * one / one.mean(axis=1, keepdims=True) + (1 - share) * other / other.mean(axis=1, keepdims=True)
    return Spectra(PAPERS.wavelengths_nm, summed, (MIXED,) * count)


def seen(light: Spectra, surfaces: Spectra, sensor: Spectra, rng: np.random.Generator) -> np.ndarray:
    """Return noisy responses at an unknown intensity."""
    responses = render(light, surfaces, sensor) * rng.lognormal(0, 3)
    return rng.normal(responses, NOISE * responses.mean(axis=0))


def grey_world_error(responses: np.ndarray, light: Spectra, surfaces: Spectra, sensor: Spectra) -> float:
    estimate = rivals.grey_world(responses, sensor=sensor, lights=DAYLIGHT_MODEL, mean_surface=surfaces)
    return float(rivals.relative_error(estimate, light))


def held(found: Recovery, light: Spectra) -> float:
    """Return the share of wavelengths at which the band holds the light."""
    truth = light.resample(found.wavelengths_nm).values
    truth = truth / truth.mean()
    return float(np.mean((found.illuminant_low.values <= truth) & (truth <= found.illuminant_high.values)))


def daylight_odds(rng: np.random.Generator, scenes: int = 240) -> float:
    """Return the highest odds on daylight at which the error under lamps stays below 0.875 of grey world's."""
    (options, lamps), candidates, errors = split(1, ODDS), (1.0, 1.5, 2.0, 3.0, 4.0), []
    for at in np.linspace(0, len(lamps.curves) - 1, scenes).astype(int):
        responses = seen(lamps[at], PAPERS[rng.integers(len(PAPERS.curves), size=8)], CAMERA, rng)
        found, row = recover(responses, sensor=CAMERA, samples=1024, **options), []
        is_daylight = np.array(found.samples.target.prior.families)[found.samples.parts] == "daylight"
        for odds in candidates:
            weights = found.samples.probabilities * np.where(is_daylight, odds, 1)
            samples = replace(found.samples, probabilities=weights / weights.sum())
            row.append(rivals.relative_error(replace(found, samples=samples).illuminant, lamps[at]))
        errors.append([*row, grey_world_error(responses, lamps[at], PAPERS, CAMERA)])
    *ours, grey = np.mean(errors, axis=0)
    print("Error under lamps, over grey world's:", dict(zip(candidates, (ours / grey).round(3).tolist(), strict=True)))
    return max((odds for odds, error in zip(candidates, ours, strict=True) if error < 0.875 * grey), default=1.0)


def stray(odds: dict[str, float], rng: np.random.Generator, scenes: int = 100) -> float:
    """Return the least factor with which a chart's 90% band holds 94% of tubes and LEDs.

    The aim is high because the two halves are more alike than either is like a new lamp.
    """
    (options, lamps), shares = split(1, odds), dict.fromkeys((0.5, 0.75, 1.0, 1.25, 1.5, 2.0), 0.0)
    lamps = lamps[np.array(lamps.names) != "incandescent"]
    for at in np.linspace(0, len(lamps.curves) - 1, scenes).astype(int):
        found = recover(seen(lamps[at], CHART, CAMERA, rng), sensor=CAMERA, chart=CHART, samples=512, **options)
        for factor in shares:
            target = replace(found.samples.target, prior=replace(found.samples.target.prior, stray=factor))
            shares[factor] += held(replace(found, samples=replace(found.samples, target=target)), lamps[at]) / scenes
    print("Held by the band:", {factor: round(share, 3) for factor, share in shares.items()})
    return min((factor for factor, share in shares.items() if share >= 0.94), default=max(shares))


def main() -> None:
    rng = np.random.default_rng(0)
    odds = ODDS | {"daylight": daylight_odds(rng)}
    np.savez(data.FOLDER / "lights.npz", **odds, stray=stray(odds, rng))
    print(odds)


if __name__ == "__main__":
    main()
