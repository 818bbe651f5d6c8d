"""Reproducing Brainard & Freeman (1994): its figures, and its numbers beside ours."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from greycard.spectral.losses import Asymmetric, Delta, LocalMass, Loss, Quadratic, bayes_risk, best_estimate
from greycard.spectral.product import product_posterior
from greycard.studies.brainard_freeman import figures
from greycard.studies.brainard_freeman.scenes import METHODS, Trials, fixed_light, six_conditions, wrong_priors
from greycard.studies.publishing import markdown_table, plan_study, publish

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


def reproduce(folder: Path, *, overwrite: bool = False, scenes: int = 300) -> str:
    """Write figure-1.png to figure-8.png and results.md, and return the latter's text."""
    outputs = plan_study(folder, 8, overwrite)
    for_one, for_six, for_wrong = np.random.default_rng(1994).spawn(3)
    minima, risks = product_minima(), {variance: least_risk(variance) for variance in _PRIOR_VARIANCES}
    one, six, wrong = fixed_light(for_one), six_conditions(for_six, scenes), wrong_priors(for_wrong, scenes // 3)
    drawn = [
        figures.weights_figure(),
        figures.posterior_figure(),
        figures.risks_figure(LOSSES, minima),
        figures.prior_variance_figure(risks),
        figures.envelopes_figure(one, scaled=True),
        figures.conditions_figure(six),
        figures.envelopes_figure(one, scaled=False),
        figures.wrong_priors_figure(wrong),
    ]
    text = "\n".join(
        [
            "# Brainard and Freeman (1994), reproduced\n",
            "Errors are the mean of ‖e − ê‖ / ‖e‖, with the mean of its square (Eq. 24) in brackets.\n",
            markdown_table("Claims", ["Result", "Paper", "Ours"], _claims(minima, risks, one, six)),
            markdown_table(
                f"Figure 6, {scenes} scenes a row",
                ["Third weight's SD", "Noise", *METHODS, "Bayes, unscaled", "90% band holds"],
                ([*key, *(_error(t, m) for m in METHODS), _error(t, scaled=False), _held(t)] for key, t in six.items()),
            ),
            markdown_table(
                f"Wrong priors, {scenes // 3} scenes a row",
                ["Mistake", "Case", *METHODS[:2], "90% band holds"],
                (
                    [mistake, case, *(_error(trials, method) for method in METHODS[:2]), _held(trials)]
                    for mistake, cases in wrong.items()
                    for case, trials in cases.items()
                ),
            ),
        ]
    )
    publish(outputs, [*drawn, text])
    return text


def _claims(
    minima: Mapping[str, np.ndarray], risks: Mapping[float, float], one: Trials, six: Mapping[tuple, Trials]
) -> list[tuple[str, str, str]]:
    wins = sum(min(METHODS, key=trials.error) == "Bayes" for trials in six.values())
    guess, guess_squared = (np.mean([t.error("Prior mean", squared=s) for t in six.values()]) for s in (False, True))
    ratio, ratio_squared = (one.error("Bayes", squared=s) / one.error("Grey world", squared=s) for s in (False, True))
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
        ("Figure 5, Bayes over grey world", "about 0.5", f"{ratio:.2f} ({ratio_squared:.2f})"),
        ("Figure 5, subspace method", "very poor", _error(one, "Subspace")),
        ("Figure 6, conditions where Bayes is best", "6 of 6", f"{wins} of {len(six)}"),
        ("Guessing the prior mean", "about 0.20", f"{guess:.3f} ({guess_squared:.4f})"),
        ("Figure 7, Bayes unscaled", "0.10", _error(one, scaled=False)),
    ]


def _error(trials: Trials, method: str = "Bayes", *, scaled: bool = True) -> str:
    return f"{trials.error(method, scaled=scaled):.3f} ({trials.error(method, scaled=scaled, squared=True):.4f})"


def _held(trials: Trials) -> str:
    return f"{trials.coverage:.0%}"
