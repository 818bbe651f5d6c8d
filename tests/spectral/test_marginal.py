"""Eq. 23, the losses, and the paper's results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from benchmarks.spectral import equation_23
from greycard import GreycardError, Spectra
from greycard.spectral import rivals
from greycard.spectral.losses import Asymmetric, LocalMass, Quadratic, bayes_risk, best_estimate
from greycard.spectral.marginal import Patches, log_posterior
from greycard.spectral.models import GaussianPrior, LinearModel
from greycard.spectral.product import product_posterior
from greycard.spectral.rendering import render, sensor_matrix
from greycard.studies.brainard_freeman import experiments as brainard_freeman
from greycard.studies.brainard_freeman.scenes import GRID_NM, cones, light_prior, papers, six_conditions, surface_prior

LIGHTS = light_prior()
CANDIDATES = LIGHTS.mean * np.array([[1, 1, 1], [0.7, 0.2, 1], [1.3, -1, 0.5], [1, 2, -1]])


def scene(rng, surfaces, patches=3, noise_sd=2.0):
    return rng.normal(render(LIGHTS.model.spectra(LIGHTS.mean), surfaces.sample(patches, rng), cones()), noise_sd)


def test_marginal_matches_quadrature_of_eq_18(rng):
    surfaces, noise_sd = GaussianPrior.fit(papers(), 2), np.array([30.0, 20.0, 10.0])
    responses, sensors = scene(rng, surfaces), sensor_matrix(cones(), GRID_NM)
    axes = [
        mean + np.linspace(-7, 7, 301) * sd
        for mean, sd in zip(surfaces.mean, np.diag(surfaces.covariance) ** 0.5, strict=True)
    ]
    weights = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    prior = stats.multivariate_normal(surfaces.mean, surfaces.covariance).pdf(weights)

    def by_definition(candidate):
        clean = (surfaces.model.spectra(weights).values * LIGHTS.model.spectra(candidate).values) @ sensors.T
        joints = [stats.norm.pdf(response, clean, noise_sd).prod(axis=-1) * prior for response in responses]
        masses = integrate.trapezoid(integrate.trapezoid(joints, axes[1]), axes[0])
        return np.log(masses).sum() + stats.multivariate_normal(LIGHTS.mean, LIGHTS.covariance).logpdf(candidate)

    actual = log_posterior(CANDIDATES, responses, sensor=cones(), lights=LIGHTS, surfaces=surfaces, noise_sd=noise_sd)
    assert_allclose(actual, [by_definition(candidate) for candidate in CANDIDATES], rtol=1e-7)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_marginal_is_the_mended_eq_23_up_to_a_constant(rng, dimension):
    surfaces = GaussianPrior.fit(papers(), dimension)
    responses, sensors = scene(rng, surfaces, 5), sensor_matrix(cones(), GRID_NM)
    printed = [equation_23(candidate, responses, sensors, LIGHTS, surfaces, 2.0) for candidate in CANDIDATES]
    actual = log_posterior(CANDIDATES, responses, sensor=cones(), lights=LIGHTS, surfaces=surfaces, noise_sd=2.0)
    assert np.ptp(actual) > 0.1
    assert np.ptp(actual - printed) < 1e-7


def test_a_summary_stands_for_the_patches_and_negative_power_is_impossible(rng):
    responses = scene(rng, surface_prior(), 500)
    options = {"sensor": cones(), "lights": LIGHTS, "surfaces": surface_prior(), "noise_sd": 2.0}
    one_by_one = sum(log_posterior(CANDIDATES, response, **options) for response in responses)
    log_prior = stats.multivariate_normal(LIGHTS.mean, LIGHTS.covariance).logpdf(CANDIDATES)
    assert_allclose(log_posterior(CANDIDATES, Patches.of(responses), **options), one_by_one - 499 * log_prior)
    assert log_posterior(LIGHTS.mean * [1, 100, 1], responses, **options) == -np.inf


def test_the_product_examples_minima():
    minima = brainard_freeman.product_minima()
    assert_allclose(minima["Quadratic"], 1.3024, atol=2e-4)
    assert_allclose(minima["Delta"].prod(), 1, atol=1e-3)
    assert_allclose(minima["Local mass"], 0.989, atol=2e-3)

    def marginal(e):
        return (stats.norm.cdf((4 * e - 1) / 0.18**0.5) - stats.norm.cdf(-1 / 0.18**0.5)) / e

    peak = optimize.minimize_scalar(lambda e: -marginal(e), bounds=(0.1, 1))
    assert_allclose(minima["Asymmetric"][0], peak.x, atol=2e-3)
    risk = bayes_risk([0.35, 3.0], *product_posterior(), "asymmetric")
    assert_allclose(risk, -marginal(0.35) / integrate.quad(marginal, 0, 4)[0], rtol=1e-3)


def test_the_delta_risk_is_flat_along_the_ridge():
    ridge = np.array([0.5, 1, 1.5, 2.5])
    risks = bayes_risk(np.column_stack([ridge, 1 / ridge]), *product_posterior(), "delta")
    assert_allclose(risks, risks[0], rtol=0.01)
    assert bayes_risk([9, 9], *product_posterior(), "delta") == 0


def test_prior_knowledge_lowers_the_risk():
    risks = [brainard_freeman.least_risk(variance) for variance in (0.01, 0.5, 2, np.inf)]
    assert_allclose(risks, [-0.616, -0.161, -0.087, -0.069], atol=1e-3)


@pytest.mark.parametrize("loss", [Quadratic([1, 5]), LocalMass(0.3), LocalMass(0.2, [1, 0.05]), Asymmetric([1])])
def test_risk_is_the_expected_loss_and_the_estimate_minimises_it(loss):
    points, probabilities = product_posterior(nodes=(40, 40), prior_variances=(3, np.inf))
    cell = 0.1 if isinstance(loss, Asymmetric) else 1
    by_definition = loss(points[:, None] - points) @ probabilities / cell
    assert_allclose(bayes_risk(points, points, probabilities, loss), by_definition, atol=1e-10)
    best = best_estimate(points, probabilities, loss)
    assert bayes_risk(best, points, probabilities, loss) <= by_definition.min() + 1e-9


def test_local_mass_takes_the_heavier_of_two_peaks_at_any_scale(rng):
    points = np.vstack([rng.normal(0, 0.05, (400, 2)), rng.normal(1, 0.05, (600, 2))])
    for scale in (1e-4, 1e4):
        assert_allclose(best_estimate(points * scale, np.ones(1000), "Local mass") / scale, 1, atol=0.02)


@pytest.mark.parametrize(
    ("loss", "cause"), [("cubic", "unknown loss"), (Quadratic([1]), "2 weights"), (Asymmetric([2]), "axes")]
)
def test_bad_losses_name_the_cause(loss, cause):
    with pytest.raises(GreycardError, match=cause):
        best_estimate(*product_posterior(nodes=(5, 5)), loss)


@pytest.mark.parametrize("channels", [3, 5])
def test_each_rival_is_exact_when_its_assumption_holds(rng, channels):
    sensor = Spectra(GRID_NM, np.exp(-0.5 * ((GRID_NM - np.linspace(440, 640, channels)[:, None]) / 30) ** 2))
    light, model = LIGHTS.model.spectra(CANDIDATES[2]), LinearModel.fit(papers(), channels - 1)
    surfaces = model.spectra(model.weights(papers()[rng.integers(462, size=8)]))
    responses = render(light, surfaces, sensor)
    grey = rivals.grey_world(responses, sensor=sensor, lights=LIGHTS.model, mean_surface=surfaces)
    assert rivals.relative_error(grey, light, scaled=False) < 1e-9
    options = {"sensor": sensor, "lights": LIGHTS.model, "surfaces": model}
    assert_allclose(rivals.subspace(responses, **options).values, light.values / np.linalg.norm(light.values))
    with pytest.raises(GreycardError, match="too few patches"):
        rivals.subspace(responses[: channels - 2], **options)


def test_bayes_is_best_in_all_six_conditions(rng):
    recomputed = [0.042, 0.074, 0.066, 0.080, 0.071, 0.079]  # By plain sampling from the prior.
    conditions = six_conditions(rng, 80).values()
    assert_allclose([trials.error("Bayes") for trials in conditions], recomputed, atol=0.016)
    assert all(
        trials.error("Bayes") < min(trials.error("Grey world"), trials.error("Subspace")) for trials in conditions
    )
    assert 0.85 < np.mean([trials.coverage for trials in conditions]) < 0.95


def test_reproduce_writes_every_figure_once(tmp_path, run):
    text = brainard_freeman.reproduce(tmp_path, seeds=2, scenes=3)
    assert "| (0.99, 0.99) | (0.99, 0.99) |" in text
    assert all("±" in line for line in text.splitlines() if line.startswith(("| Figure 7", "| 0.", "| Other")))
    assert (tmp_path / "results.md").read_text(encoding="utf-8") == text
    assert all((tmp_path / f"figure-{number}.png").read_bytes()[1:4] == b"PNG" for number in range(1, 9))
    status, _, errors = run("reproduce", "Brainard-Freeman", "-o", tmp_path)
    assert status == 1 and "--overwrite" in errors
