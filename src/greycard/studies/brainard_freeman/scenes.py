"""The simulations of Brainard & Freeman (1994), and what happens when their priors are wrong."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from greycard.spectral import builtin, rivals
from greycard.spectral.models import GaussianPrior, LinearModel
from greycard.spectral.rendering import render
from greycard.spectral.spectra import Spectra
from greycard.workflows.spectrum.recover import recover

GRID_NM = np.arange(400.0, 701.0, 10.0)
PATCHES = 8
CONDITIONS = [(third_sd, noise) for third_sd in (0.1, 0.5, 1.0) for noise in (0.01, 0.1)]
METHODS = ("Bayes", "Grey world", "Subspace", "Prior mean")


def cones() -> Spectra:
    return builtin.sensor("smith-pokorny")


def papers() -> Spectra:
    return builtin.surfaces("munsell").resample(GRID_NM)


@cache
def light_prior() -> GaussianPrior:
    """CIE daylights of 6500 ± 4000 K, cut to 3000..25000 K, at intensities from 1 to 10."""
    rng = np.random.default_rng(0)
    kelvin = rng.normal(6500, 4000, 20_000)
    daylights = builtin.daylight(kelvin[(kelvin >= 3000) & (kelvin <= 25000)]).resample(GRID_NM).values
    lights = Spectra(GRID_NM, daylights * rng.uniform(1, 10, (len(daylights), 1)) / 100)
    return GaussianPrior.fit(lights, LinearModel(builtin.daylight_basis().resample(GRID_NM)))


@cache
def surface_prior(third_sd: float = 1.0) -> GaussianPrior:
    """The Munsell papers in three basis functions, with the third weight's SD scaled. Scenes stay in the model."""
    prior = GaussianPrior.fit(papers(), 3, diagonal=True)
    return GaussianPrior(prior.model, prior.mean, prior.covariance * [1, 1, third_sd**2])


@dataclass(frozen=True, eq=False)
class Trials:
    """The (scenes, bands) true lights, each method's estimates, and how much of each shape Bayes's 90% band holds."""

    truth: Spectra
    estimates: dict[str, Spectra]
    coverage: float

    def error(self, method: str, *, scaled: bool = True, squared: bool = False) -> float:
        """Return the mean of ‖e − ê‖ / ‖e‖, or of its square, which is Eq. 24."""
        return float((rivals.relative_error(self.estimates[method], self.truth, scaled=scaled) ** (1 + squared)).mean())


Runs = list[Trials]  # One for each seed.


def simulate(
    lights: Spectra,
    rng: np.random.Generator,
    *,
    surfaces: GaussianPrior | Spectra | None = None,
    noise: float = 0.01,
    assumed: GaussianPrior | None = None,
    mixture: bool = False,
) -> Trials:
    """Show each light eight surfaces, drawn from a prior or a measured set, and let every method estimate it.

    `assumed` is the prior over surfaces that the methods are told; by default, the paper's. With
    `mixture`, Bayes allows every family of lights and does not know the intensity.
    """
    assumed, model = assumed or surface_prior(), light_prior().model
    surfaces, mean_surface = surfaces or assumed, Spectra(GRID_NM, assumed.frame[0])
    mean_light = Spectra(GRID_NM, light_prior().frame[0])
    noise_sd = noise * render(mean_light, mean_surface, cones())
    options: dict = (
        {"lights": "any", "wavelengths_nm": GRID_NM}
        if mixture
        else {"lights": light_prior(), "absolute": True, "loss": "quadratic"}
    )
    estimates, covered = [], []
    for light in lights.curves:
        if isinstance(surfaces, Spectra):
            scene = surfaces[rng.integers(len(surfaces.curves), size=PATCHES)]
        else:
            scene = surfaces.sample(PATCHES, rng, highest=1)
        responses = rng.normal(render(Spectra(GRID_NM, light), scene, cones()), noise_sd)
        found = recover(responses, sensor=cones(), surfaces=assumed, noise=noise, samples=1024, rng=rng, **options)
        grey = rivals.grey_world(responses, sensor=cones(), lights=model, mean_surface=mean_surface)
        subspace = rivals.subspace(responses, sensor=cones(), lights=model, surfaces=assumed.model)
        estimates.append([found.illuminant.values, grey.values, subspace.values, mean_light.values])
        shapes = found.samples.values / found.samples.values.mean(axis=1, keepdims=True)
        low, high = replace(found.samples, values=shapes).band(0.9) * light.mean()
        covered.append((low <= light) & (light <= high))
    by_method = zip(METHODS, np.swapaxes(estimates, 0, 1), strict=True)
    return Trials(lights, {name: Spectra(GRID_NM, values) for name, values in by_method}, float(np.mean(covered)))


def fixed_light(rng: np.random.Generator, scenes: int = 10) -> Trials:
    """Figures 5 and 7. The paper does not name its light; this is daylight of 5500 K at the mean intensity."""
    light = builtin.daylight(np.full(scenes, 5500.0)).resample(GRID_NM)
    return simulate(Spectra(GRID_NM, light.values * 5.5 / 100), rng)


def six_conditions(rng: np.random.Generator, scenes: int) -> dict[tuple[float, float], Trials]:
    """Figure 6, by the third weight's SD and the noise."""
    return {
        (third_sd, noise): simulate(
            light_prior().sample(scenes, rng), rng, assumed=surface_prior(third_sd), noise=noise
        )
        for third_sd, noise in CONDITIONS
    }


def wrong_priors(rng: np.random.Generator, scenes: int) -> dict[tuple[str, str], Trials]:
    """Return trials by the kind of mistake in the prior, and by its size."""
    prior, daylights = surface_prior(), light_prior().sample(scenes, rng)
    second_sd = np.array([0, prior.covariance[1, 1] ** 0.5, 0])
    lamps = {}
    for family in ("daylight", "incandescent", "fluorescent", "led"):
        curves = builtin.family(family).resample(GRID_NM).values
        curves = curves[rng.integers(len(curves), size=scenes)]
        lamps[family] = Spectra(GRID_NM, curves * (daylights.values.mean(axis=1) / curves.mean(axis=1))[:, None])
    mistakes = {
        "Scenes of one hue: shift of the second weight, in SDs": {
            f"{shift:g}": simulate(daylights, rng, surfaces=replace(prior, mean=prior.mean + shift * second_sd))
            for shift in (0, 0.5, 1, 2)
        },
        "Assumed spread of surfaces, over the true one": {
            f"{ratio:g}": simulate(
                daylights, rng, surfaces=prior, assumed=replace(prior, covariance=prior.covariance * ratio**2)
            )
            for ratio in (0.25, 0.5, 2, 4)
        },
        "Measured surfaces": {
            name: simulate(daylights, rng, surfaces=builtin.surfaces(name).resample(GRID_NM))
            for name in builtin.SURFACES
        },
        "Other lights, the paper's daylight prior": {name: simulate(lights, rng) for name, lights in lamps.items()},
        "Other lights, the mixture prior": {
            name: simulate(lights, rng, mixture=True) for name, lights in lamps.items()
        },
    }
    return {(mistake, case): trials for mistake, cases in mistakes.items() for case, trials in cases.items()}
