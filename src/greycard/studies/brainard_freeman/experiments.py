"""Reproducing Brainard & Freeman (1994): its figures, and its numbers beside ours."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from greycard.spectral.losses import Asymmetric, Delta, LocalMass, Loss, Quadratic, bayes_risk, best_estimate
from greycard.spectral.product import product_posterior
from greycard.studies.brainard_freeman import figures
from greycard.studies.brainard_freeman.scenes import METHODS, Runs, Trials, fixed_light, six_conditions, wrong_priors
from greycard.studies.publishing import markdown_table, over_seeds, plan_study, publish

LOSSES: dict[str, Loss] = {
    "Quadratic": Quadratic(),
    "Delta": Delta(),
    "Local mass": LocalMass(0.2),
    "Asymmetric": Asymmetric(),
}
_PRIOR_VARIANCES = (0.01, 0.03, 0.1, 0.25, 0.5, 1.0, 2.0)


def product_minima() -> dict[str, np.ndarray]:
    """Return the (e, s) of least risk under each loss. The marginal of e has a flat peak: it needs more nodes."""
    even, fine = product_posterior(), product_posterior(nodes=(2000, 200))
    return {name: best_estimate(*(fine if name == "Asymmetric" else even), loss) for name, loss in LOSSES.items()}


def least_risk(prior_variance: float) -> float:
    """Return one point of Figure 4."""
    posterior = product_posterior(prior_variances=(prior_variance, np.inf), nodes=(120, 120))
    return float(bayes_risk(best_estimate(*posterior, LOSSES["Local mass"]), *posterior, LOSSES["Local mass"]))


def reproduce(folder: Path, *, overwrite: bool = False, seeds: int = 8, scenes: int = 25) -> str:
    """Write figure-1.png to figure-8.png and results.md, and return the latter's text."""
    outputs = plan_study(folder, 8, overwrite)
    minima, risks = product_minima(), {variance: least_risk(variance) for variance in _PRIOR_VARIANCES}
    one = [fixed_light(np.random.default_rng([5, seed])) for seed in range(5 * seeds)]
    six = _gathered([six_conditions(np.random.default_rng([6, seed]), scenes) for seed in range(seeds)])
    few = scenes // 3
    wrong = _gathered([wrong_priors(np.random.default_rng([8, seed]), few) for seed in range(seeds)])
    typical = sorted(one, key=lambda trials: trials.error("Bayes", scaled=False))[len(one) // 2]
    drawn = [
        figures.weights_figure(),
        figures.posterior_figure(),
        figures.risks_figure(LOSSES, minima),
        figures.prior_variance_figure(risks),
        figures.envelopes_figure(typical, scaled=True),
        figures.conditions_figure(six),
        figures.envelopes_figure(typical, scaled=False),
        figures.wrong_priors_figure(wrong),
    ]
    parts = [
        "# Brainard and Freeman (1994), reproduced\n",
        "Errors are the mean of ‖e − ê‖ / ‖e‖, ± the SD over seeds. Figures 3 and 4 involve no chance. Figures 5 and 7 "
        f"rest on ten scenes, as in the paper: they are run with {len(one)} seeds, and the median run is drawn.\n",
        markdown_table("The paper's claims", ["Result", "Paper", "Ours"], _claims(minima, risks, one, six)),
        markdown_table(
            f"Figure 6: {seeds} seeds of {scenes} scenes",
            ["Third weight's SD", "Noise", *METHODS, "Bayes, unscaled", "90% band holds"],
            (
                [*key, *(_error(runs, m) for m in METHODS), _error(runs, scaled=False), _held(runs)]
                for key, runs in six.items()
            ),
        ),
        markdown_table(
            f"Wrong priors: {seeds} seeds of {few} scenes",
            ["Mistake", "Case", *METHODS[:2], "90% band holds"],
            ([*key, *(_error(runs, method) for method in METHODS[:2]), _held(runs)] for key, runs in wrong.items()),
        ),
    ]
    publish(outputs, [*drawn, text := "\n".join(parts)])
    return text


def _gathered(runs: Sequence[Mapping[tuple, Trials]]) -> dict[tuple, Runs]:
    return {key: [run[key] for run in runs] for key in runs[0]}


def _claims(
    minima: Mapping[str, np.ndarray], risks: Mapping[float, float], one: Runs, six: Mapping[tuple, Runs]
) -> list[tuple[str, str, str]]:
    by_seed = list(zip(*six.values(), strict=True))
    wins = (sum(min(METHODS, key=trials.error) == "Bayes" for trials in run) for run in by_seed)
    guess, guess_squared = (
        over_seeds(np.mean([trials.error("Prior mean", squared=squared) for trials in run]) for run in by_seed)
        for squared in (False, True)
    )
    ratio, ratio_squared = (
        over_seeds((t.error("Bayes", squared=squared) / t.error("Grey world", squared=squared) for t in one), ".2f")
        for squared in (False, True)
    )
    least, most = min(risks), max(risks)
    return [
        ("Figure 3, quadratic loss", "(1.30, 1.30)", "({:.2f}, {:.2f})".format(*minima["Quadratic"])),
        ("Figure 3, delta loss", "anywhere on a ridge", f"anywhere with e s = {minima['Delta'].prod():.2f}"),
        ("Figure 3, local mass loss", "(0.99, 0.99)", "({:.2f}, {:.2f})".format(*minima["Local mass"])),
        ("Figure 3, asymmetric loss", "(0.35, any)", f"({minima['Asymmetric'][0]:.2f}, any)"),
        (
            "Figure 4, least risk",
            "falls with the variance",
            f"{risks[most]:.3f} at {most:g}, {risks[least]:.3f} at {least:g}",
        ),
        ("Figure 5, Bayes over grey world", "about 0.5", f"{ratio}; squared, {ratio_squared}"),
        ("Figure 5, subspace method", "very poor", _error(one, "Subspace")),
        ("Figure 6, conditions where Bayes is best", "6", over_seeds(wins, ".1f")),
        ("Guessing the prior mean", "about 0.20", f"{guess}; squared, {guess_squared}"),
        (
            "Figure 7, Bayes unscaled",
            "0.10",
            f"{_error(one, scaled=False)}; squared, {_error(one, scaled=False, squared=True)}",
        ),
    ]


def _error(runs: Runs, method: str = "Bayes", **how: bool) -> str:
    return over_seeds(trials.error(method, **how) for trials in runs)


def _held(runs: Runs) -> str:
    return over_seeds((trials.coverage for trials in runs), ".0%")
