"""Spectral recovery: error and coverage on drawn and on measured spectra, and speed against a plain loop."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import data_folder, interleaved_seconds, print_table
from greycard import Camera, GreycardError, Spectra, estimate, recover
from greycard.colorimetry.angles import angle_deg
from greycard.files.sensitivities import camera_from_xyz
from greycard.files.spectra import read_spectra
from greycard.spectral import builtin, rivals
from greycard.spectral.marginal import log_posterior
from greycard.spectral.models import GaussianPrior
from greycard.spectral.quality import rendering_indices, temperatures
from greycard.spectral.rendering import render, sensor_matrix
from greycard.studies.brainard_freeman.scenes import GRID_NM, cones, light_prior, surface_prior
from tests.charts import chart_scene
from training.lights import CHART, NOISE, PAPERS, blends, grey_world_error, held, seen, split

CAMERA = "spectra/sensors/rta_Canon_EOS_5D_Mark_II.csv"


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


def trial(
    name: str,
    truths: Spectra,
    surfaces: Spectra | None,
    scenes: int,
    *,
    sensor: Spectra,
    patches: int = 8,
    gain_error: float = 0.0,
    falloff: float = 0.0,
    told: Spectra | Camera | None = None,
    **options,
) -> list:
    """Show `scenes` random lights random surfaces, or a chart if `surfaces` is None, at an unknown intensity.

    Each channel's gain is `gain_error` too high or too low. The light falls by `falloff` along the chart, in any
    direction. `recover` is `told` of other curves than those of `sensor`.
    """
    rng, rows, places = np.random.default_rng(0), [], builtin.COLORCHECKER_PLACES
    for _ in range(scenes):
        light = truths[rng.integers(len(truths.curves))]
        scene = surfaces[rng.integers(len(surfaces.curves), size=patches)] if surfaces else CHART
        responses = seen(light, scene, sensor, rng) * (1 + gain_error * rng.choice([-1, 1], len(sensor.curves)))
        if falloff:
            along = places @ rng.standard_normal(2)
            responses *= 1 - falloff * (along - along.min())[:, None] / np.ptp(along)
        known = {"chart": None if surfaces else CHART, "wavelengths_nm": PAPERS.wavelengths_nm}
        found = recover(responses, sensor=told or sensor, **known, **options)
        reflectances = scene.resample(found.wavelengths_nm).values
        rows.append(
            [
                rivals.relative_error(found.illuminant, light),
                grey_world_error(responses, light, PAPERS if surfaces else CHART, sensor),
                held(found, light),
                np.mean((found.surfaces_low.values <= reflectances) & (reflectances <= found.surfaces_high.values)),
                light.names == (next(iter(found.families)),),
            ]
        )
    bayes, grey, of_light, of_surfaces, right = np.mean(rows, axis=0)
    family = f"{right:.0%}" if set(truths.names) <= set(found.families) and len(found.families) > 1 else ""
    errors = [f"{bayes:.3f}", f"{grey:.3f}", f"{bayes / grey:.2f}"]
    return [name, scenes, *errors, f"{of_light:.0%}", f"{of_surfaces:.0%}" if surfaces else "", family]


def measured(data: Path) -> tuple[Spectra, Spectra, Spectra, dict]:
    """Return measured daylights, held-out lamps, four metered lamps, and the options that hold those lamps out."""
    days = read_spectra(data / "spectra" / "illuminants" / "stanford_daylight_1076.csv").resample(PAPERS.wavelengths_nm)
    files = ("sekonic_3262K.csv", "uprtek_cv600.xls", "fluorescent.spdx", "argyll_gti_viewer.sp")
    metered = Spectra.from_colour(
        [read_spectra(data / "files" / "spectra" / name).resample(PAPERS.wavelengths_nm) for name in files]
    )
    held_out, lamps = split(0)
    return replace(days, names=("daylight",) * len(days.values)), lamps, metered, held_out


def accuracy(data: Path) -> Iterator[list]:
    days, lamps, metered, held_out = measured(data)
    canon = read_spectra(data / CAMERA)
    eye, camera = {"sensor": cones()}, {"sensor": canon}
    for name, sensor in (("cones", eye), ("camera", camera)):
        yield trial(f"Daylights, 8 papers, {name}", days, PAPERS, 150, **sensor)
        yield trial(f"Held-out lamps, 8 papers, {name}", lamps, PAPERS, 200, **sensor, **held_out)
    objects = read_spectra(data / "spectra" / "surfaces" / "tm30_ces_99.csv")
    yield trial("Daylights, 8 TM-30 objects", days, objects, 100, **camera)
    yield trial("Daylights, 8 papers, `daylight`", days, PAPERS, 150, lights="daylight", **camera)
    yield trial("Daylights, 200 papers, `daylight`", days, PAPERS, 50, patches=200, lights="daylight", **camera)
    yield trial("Daylights, 200 papers, gains 5% off", days, PAPERS, 50, patches=200, gain_error=0.05, **camera)
    nine = Spectra(GRID_NM, np.exp(-0.5 * ((GRID_NM - np.linspace(420, 680, 9)[:, None]) / 15) ** 2))
    yield trial("Held-out lamps, 8 papers, nine channels", lamps, PAPERS, 30, sensor=nine, **held_out)
    yield from charts(days, lamps, metered, held_out, canon)


def charts(days: Spectra, lamps: Spectra, metered: Spectra, held_out: dict, canon: Spectra) -> Iterator[list]:
    camera = {"sensor": canon, **held_out}
    own_peaks = replace(canon, values=canon.values / canon.values.max(axis=1, keepdims=True))
    mixed = blends(days, lamps, np.random.default_rng(0))
    yield trial("Chart, daylights", days, None, 60, sensor=canon)
    yield trial("Chart, held-out lamps", lamps, None, 100, **camera)
    yield trial("Chart, daylight plus a held-out lamp", mixed, None, 100, **camera)
    yield trial("Chart, four metered lamps", metered, None, 40, sensor=canon)
    yield trial("Chart, held-out lamps, gains 5% off", lamps, None, 100, gain_error=0.05, **camera)
    yield trial("Chart, daylights, gains 5% off", days, None, 60, gain_error=0.05, sensor=canon)
    yield trial("Chart, held-out lamps, 25% falloff", lamps, None, 100, falloff=0.25, **camera)
    matrix = Camera(camera_from_xyz(canon))
    yield trial("Chart, curves of peak 1, with the matrix", lamps, None, 100, told=own_peaks, camera=matrix, **camera)
    yield trial("Chart, curves of peak 1, no matrix", lamps, None, 100, told=own_peaks, **camera)


def metrics(data: Path, scenes: int = 30) -> Iterator[list]:
    """How far each metric is from the true lamp's, and how often its 90% interval holds that, given a chart."""
    _, lamps, _, held_out = measured(data)
    canon, rng = read_spectra(data / CAMERA), np.random.default_rng(0)
    lamps = lamps[rng.integers(len(lamps.curves), size=scenes)]
    found = [recover(seen(lamps[at], CHART, canon, rng), sensor=canon, chart=CHART, **held_out) for at in range(scenes)]
    truths = [*temperatures(lamps), *rendering_indices(lamps)]
    for name, truth in zip(("cct_kelvin", "duv", "cri", "rf", "rg"), truths, strict=True):
        value, low, high = np.transpose([getattr(each, name) for each in found])
        inside = np.mean((low <= truth) & (truth <= high))
        yield [name, f"{np.median(np.abs(value - truth)):.3g}", f"{np.median(high - low):.3g}", f"{inside:.0%}"]


def finding(data: Path, scenes: int = 40) -> Iterator[list]:
    """Find drawn charts 110 to 320 pixels wide, at any turn and slanted up to 60°, and a real one."""
    camera, rng, errors = Camera.load(data / CAMERA), np.random.default_rng(0), []
    for index in range(scenes):
        pose = {"turn_deg": rng.uniform(0, 360), "slant_deg": rng.uniform(-60, 60), "width": rng.uniform(110, 320)}
        lamp, backdrop = ("A", "FL11", "LED-B3", "D65")[index % 4], ("coffee", "chelsea", "rocket")[index % 3]
        linear, white, _, _ = chart_scene(read_spectra(data / CAMERA), lamp, backdrop=backdrop, **pose)
        with suppress(GreycardError):
            errors.append(angle_deg(estimate(linear, space=camera, regions={"chart": "auto"}).white, white))
    yield ["Drawn charts", f"{len(errors)} of {scenes} found; the light's error is at most {max(errors):.2f}°"]
    real = estimate(data / "files" / "raw" / "canon_550d_chart.dng", regions={"chart": "auto"})
    yield ["canon_550d_chart.dng", f"{real.cct_kelvin:.0f} K, within {real.radius_deg:.1f}°"]
    photos, false = sorted((data / "files" / "camera").glob("[cno]*.jpg")), []
    for photo in photos:
        with suppress(GreycardError):
            false.append(estimate(photo, regions={"chart": "auto"}))
    yield ["Photos without a chart", f"{len(false)} of {len(photos)} taken for one"]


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
            found = recover(responses, noise=noise_sd / typical, absolute=True, loss="quadratic", **model)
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
    print_table(header, accuracy(data := data_folder(__doc__)))
    print_table(["Metric", "Median error", "Median width", "In the interval"], metrics(data))
    print_table(["Chart", "Result"], finding(data))
    header = ["Patches", "recover, ms", "Loop, same 2,048 samples, ms", "Gain", "Samples for equal error", "Gain then"]
    print_table(header, map(speed, (8, 100)))
    print_table(["Patches", "Light, `daylight`, ms", "Light, `any`, ms", "With surfaces, ms"], sizes())


if __name__ == "__main__":
    main()
