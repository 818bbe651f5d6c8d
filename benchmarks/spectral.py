"""Spectral recovery: error and coverage on drawn and on measured spectra, and speed against a plain loop."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import data_folder, interleaved_seconds, print_table
from greycard import Spectra, recover
from greycard.files.spectra import read_spectra
from greycard.spectral import builtin, rivals
from greycard.spectral.marginal import log_posterior
from greycard.spectral.models import GaussianPrior, LinearModel
from greycard.spectral.rendering import render, sensor_matrix
from greycard.studies.brainard_freeman.scenes import GRID_NM, cones, light_prior, surface_prior

NOISE = 0.02
PAPERS = builtin.surfaces("munsell")


def equation_23(
    weights: np.ndarray,
    responses: np.ndarray,
    sensors: np.ndarray,
    lights: GaussianPrior,
    surfaces: GaussianPrior,
    noise_sd: float,
) -> float:
    """The log of Eq. 23 for one light, term by term as the paper has it, with the sign of Eq. 22 mended."""
    light = weights @ lights.model.basis.values
    if light.min() < 0:
        return -np.inf
    rendering = (sensors * light) @ surfaces.model.basis.values.T
    least_squares = np.linalg.lstsq(rendering, responses.T)[0]
    first_precision = rendering.T @ rendering / noise_sd**2
    gaps, offset = least_squares - surfaces.mean[:, None], weights - lights.mean
    return -0.5 * (
        offset @ np.linalg.solve(lights.covariance, offset)
        + ((responses.T - rendering @ least_squares) ** 2).sum() / noise_sd**2
        + (gaps * np.linalg.solve(np.linalg.inv(first_precision) + surfaces.covariance, gaps)).sum()
        + len(responses) * np.linalg.slogdet(first_precision + np.linalg.inv(surfaces.covariance)).logabsdet
    )


def held(low: Spectra, truth: np.ndarray, high: Spectra) -> float:
    return float(np.mean((low.values <= truth) & (truth <= high.values)))


def trial(
    name: str, truths: Spectra, surfaces: object, scenes: int, *, sensor: Spectra, patches: int = 8, **options
) -> list:
    """Show `scenes` random lights random surfaces, or a chart if `surfaces` is None, at an unknown intensity."""
    rng, rows, chart = np.random.default_rng(0), [], builtin.surfaces("colorchecker")
    daylight_model = LinearModel(builtin.daylight_basis().resample(PAPERS.wavelengths_nm))
    for _ in range(scenes):
        light = truths[rng.integers(len(truths.curves))]
        if isinstance(surfaces, GaussianPrior):
            scene = surfaces.sample(patches, rng, highest=1)
        else:
            scene = surfaces[rng.integers(len(surfaces.curves), size=patches)] if surfaces else chart
        responses = render(light, scene, sensor) * rng.lognormal(0, 3)
        responses = rng.normal(responses, NOISE * responses.mean(axis=0))
        known = {"chart": None if surfaces else chart, "wavelengths_nm": PAPERS.wavelengths_nm}
        found = recover(responses, sensor=sensor, **known, **options)
        grey = rivals.grey_world(
            responses, sensor=sensor, lights=daylight_model, mean_surface=PAPERS if surfaces else chart
        )
        truth = light.resample(found.wavelengths_nm).values
        rows.append(
            [
                rivals.relative_error(found.illuminant, light),
                rivals.relative_error(grey, light),
                held(found.illuminant_low, truth / truth.mean(), found.illuminant_high),
                held(found.surfaces_low, scene.resample(found.wavelengths_nm).values, found.surfaces_high),
                light.names[0] == next(iter(found.families)) if light.names else 0,
            ]
        )
    bayes, grey_error, of_light, of_surfaces, right = np.mean(rows, axis=0)
    family = f"{right:.0%}" if set(truths.names) <= set(builtin.FAMILIES) and len(found.families) > 1 else ""
    errors = [f"{bayes:.3f}", f"{grey_error:.3f}", f"{bayes / grey_error:.2f}"]
    return [name, scenes, *errors, f"{of_light:.0%}", f"{of_surfaces:.0%}" if surfaces else "", family]


def accuracy(data: Path) -> Iterator[list]:
    rng, folder, eye = np.random.default_rng(1), data / "spectra", {"sensor": cones()}
    drawn_surfaces = GaussianPrior.fit(PAPERS, 12)
    for lights in ("daylight", "any"):
        drawn = recover([1, 1, 1], lights=lights, **eye).samples.target.prior.sample(2000, rng)
        yield trial(f"Drawn from the priors, `{lights}`", drawn, drawn_surfaces, 400, lights=lights, **eye)

    measured = read_spectra(folder / "illuminants" / "stanford_daylight_1076.csv")
    days = Spectra(measured.wavelengths_nm, measured.values, ("daylight",) * len(measured.values))
    camera = {"sensor": read_spectra(folder / "sensors" / "npl_Nikon_D5100.csv")}
    objects = read_spectra(folder / "surfaces" / "tm30_ces_99.csv")
    yield trial("Daylights, 8 papers, `daylight`", days, PAPERS, 500, lights="daylight", **eye)
    yield trial("The same, Nikon D5100", days, PAPERS, 300, lights="daylight", **camera)
    yield trial("Daylights, 8 TM-30 objects, `daylight`", days, objects, 300, lights="daylight", **eye)
    yield trial("Daylights, 200 papers, `daylight`", days, PAPERS, 100, patches=200, lights="daylight", **eye)
    yield trial("Daylights, 8 papers, `any`", days, PAPERS, 200, **eye)

    # The prior sees every other built-in lamp, and the scenes use the rest, as many of each family.
    half = {name: builtin.family(name)[::2] for name in builtin.FAMILIES}
    rest = [np.resize(builtin.family(name).values[1::2], (200, 81)) for name in builtin.FAMILIES[1:]]
    lamps = Spectra(half["led"].wavelengths_nm, np.vstack(rest), tuple(np.repeat(builtin.FAMILIES[1:], 200)))
    nine = Spectra(GRID_NM, np.exp(-0.5 * ((GRID_NM - np.linspace(420, 680, 9)[:, None]) / 15) ** 2))
    yield trial("Held-out lamps, 8 papers, Nikon D5100", lamps, PAPERS, 300, lights=half, **camera)
    yield trial("Held-out lamps, known chart, Nikon D5100", lamps, None, 200, lights=half, **camera)
    yield trial("Held-out lamps, 8 papers, nine channels", lamps, PAPERS, 60, lights=half, sensor=nine)
    files = ("sekonic_3262K.csv", "uprtek_cv600.xls", "fluorescent.spdx", "argyll_gti_viewer.sp")
    curves = [
        read_spectra(data / "files" / "spectra" / name).resample(PAPERS.wavelengths_nm).values[0] for name in files
    ]
    yield trial(
        "Four metered lamps, known chart, Nikon D5100",
        Spectra(PAPERS.wavelengths_nm, curves, files),
        None,
        40,
        **camera,
    )


def speed(patches: int) -> list:
    """Time the paper's problem. The loop draws from the prior, so it needs more samples to be as exact."""
    rng, lights, surfaces = np.random.default_rng(0), light_prior(), surface_prior()
    sensors, ratios, needed = sensor_matrix(cones(), GRID_NM), [], []
    typical = sensors @ (lights.frame[0] * surfaces.frame[0])
    noise_sd, draws = NOISE * typical.mean(), rng.multivariate_normal(lights.mean, lights.covariance, 400_000)
    offsets = draws - lights.mean
    log_prior = -0.5 * np.vecdot(offsets @ np.linalg.inv(lights.covariance), offsets)
    model = {"sensor": cones(), "lights": lights, "surfaces": surfaces}
    for _ in range(5):
        responses = rng.normal(
            render(lights.sample(1, rng)[0], surfaces.sample(patches, rng, highest=1), cones()), noise_sd
        )

        def ours(responses: np.ndarray = responses) -> tuple[Spectra, float]:
            found = recover(responses, noise=noise_sd / typical, absolute=True, **model)
            return found.illuminant, found.sampling_error

        def loop(responses: np.ndarray = responses) -> list[float]:
            return [equation_23(draw, responses, sensors, lights, surfaces, noise_sd) for draw in draws[:2048]]

        logs = log_posterior(draws, responses, noise_sd=noise_sd, **model) - log_prior
        weights = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
        mean, (_, error) = weights @ draws, ours()
        gram = lights.model.basis.values @ lights.model.basis.values.T
        variance = weights**2 @ np.vecdot((draws - mean) @ gram, draws - mean) / (mean @ gram @ mean)
        seconds = interleaved_seconds({"ours": ours, "loop": loop}, repeats=3)
        needed.append(len(draws) * variance / error**2)
        ratios.append([1e3 * seconds["ours"], 1e3 * seconds["loop"], seconds["loop"] / seconds["ours"]])
    ours_ms, loop_ms, ratio = np.median(ratios, axis=0)
    samples = np.median(needed)
    return [patches, ours_ms, loop_ms, f"{ratio:.0f}x", f"{samples:,.0f}", f"{ratio * samples / 2048:,.0f}x"]


def sizes() -> Iterator[list]:
    for patches in (8, 1000, 100_000):
        scene = PAPERS[np.random.default_rng(0).integers(462, size=patches)]
        responses = render(builtin.light("D55"), scene, cones())
        jobs = {
            "daylight": lambda r=responses: recover(r, sensor=cones(), lights="daylight").illuminant,
            "any": lambda r=responses: recover(r, sensor=cones()).illuminant,
            "surfaces": lambda r=responses: recover(r, sensor=cones()).surfaces,
        }
        yield [patches, *(1e3 * seconds for seconds in interleaved_seconds(jobs, repeats=3).values())]


def main() -> None:
    header = ["Scenes", "Count", "Error", "Grey world", "Ratio", "Light in band", "Surfaces in band", "Family right"]
    print_table(header, accuracy(data_folder(__doc__)))
    header = ["Patches", "recover, ms", "Loop, same 2,048 samples, ms", "Gain", "Samples for equal error", "Gain then"]
    print_table(header, map(speed, (8, 100)))
    print_table(["Patches", "Light, `daylight`, ms", "Light, `any`, ms", "With surfaces, ms"], sizes())


if __name__ == "__main__":
    main()
