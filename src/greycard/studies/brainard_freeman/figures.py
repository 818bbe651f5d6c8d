"""Figures 1 to 7 of Brainard & Freeman (1994), and an eighth on wrong priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from greycard.spectral.losses import Loss, bayes_risk
from greycard.spectral.product import LIMIT, product_posterior
from greycard.studies.brainard_freeman.scenes import CONDITIONS, GRID_NM, METHODS, Runs, Trials, papers, surface_prior
from greycard.studies.publishing import BLUE, GREY, ORANGE, new_figure

_NODES = 80
_ERROR = "Mean ‖e − ê‖ / ‖e‖"


def weights_figure() -> Figure:
    figure, panels = new_figure(
        "Figure 1. Weights of 462 Munsell papers, with the fitted normal densities", (11, 3.5), "abc"
    )
    prior = surface_prior()
    for index, (axes, weights) in enumerate(zip(panels, prior.model.weights(papers()).T, strict=True)):
        mean, sd, scores = prior.mean[index], prior.covariance[index, index] ** 0.5, np.linspace(-4, 4, 200)
        axes.hist(weights, bins=25, density=True, color=BLUE, alpha=0.5)
        axes.plot(mean + sd * scores, np.exp(-0.5 * scores**2) / (sd * np.sqrt(2 * np.pi)), color="black")
        axes.set(xlabel=f"Weight of basis function {index + 1}", ylabel="" if index else "Density")
    return figure


def posterior_figure() -> Figure:
    title = "Figure 2. The posterior of the product example, r = 1"
    figure, axes = new_figure(title, (6.5, 5.5), subplot_kw={"projection": "3d"})
    points, probabilities = product_posterior(nodes=(_NODES, _NODES))
    density = probabilities.reshape(_NODES, _NODES) * (_NODES / LIMIT) ** 2
    axes.plot_surface(*points.T.reshape(2, _NODES, _NODES), density, cmap="viridis", rcount=_NODES, ccount=_NODES)
    axes.set(xlabel="e", ylabel="s", zlabel="p(e, s | r)")
    axes.view_init(40, 20)
    return figure


def risks_figure(losses: Mapping[str, Loss], minima: Mapping[str, np.ndarray]) -> Figure:
    figure, panels = new_figure(
        "Figure 3. Four losses and their Bayes risks; red marks the least risk", (8.4, 13.5), "ab;cd;ef;gh"
    )
    points, probabilities = product_posterior(nodes=(_NODES, _NODES))
    guess = points[_NODES * (_NODES + 1) // 2]
    for left, right, (name, loss) in zip(panels[::2], panels[1::2], losses.items(), strict=True):
        risk = bayes_risk(points, points, probabilities, loss)
        for axes, values in ((left, loss(points - guess)), (right, risk)):
            image = axes.imshow(values.reshape(_NODES, _NODES).T, origin="lower", extent=(0, LIMIT, 0, LIMIT))
            figure.colorbar(image, ax=axes)
        left.set(title=f"{name} loss of guessing (2, 2)", xlabel="e", ylabel="s")
        right.set(title=f"{name} risk", xlabel="Estimate of e", ylabel="Estimate of s")
        if name == "Delta":
            ridge = np.linspace(1 / LIMIT, LIMIT, 200)
            right.plot(ridge, 1 / ridge, color="red")
        elif name == "Asymmetric":
            right.axvline(minima[name][0], color="red")
        else:
            right.plot(*minima[name], "o", color="red")
    return figure


def prior_variance_figure(risks: Mapping[float, float]) -> Figure:
    figure, axes = new_figure("Figure 4. Prior knowledge lowers the risk", (6, 4))
    axes.plot(list(risks), list(risks.values()), "o-", color=BLUE)
    axes.set(xlabel="Prior variance of e", ylabel="Least risk, local mass loss")
    return figure


def envelopes_figure(trials: Trials, *, scaled: bool) -> Figure:
    title = "Figure 5. One light, ten scenes; estimates scaled to fit" if scaled else "Figure 7. The same, unscaled"
    methods = METHODS[: 3 if scaled else 2]
    figure, panels = new_figure(title, (3.7 * len(methods), 3.8), "abc"[: len(methods)], sharey=True)
    truth = trials.truth.values[0]
    for axes, method in zip(panels, methods, strict=True):
        estimates = trials.estimates[method].values
        if scaled:
            estimates = estimates * (estimates @ truth / np.vecdot(estimates, estimates))[:, None]
        axes.plot(GRID_NM, truth, color="black", label="True light")
        axes.plot(GRID_NM, estimates.min(axis=0), "--", color=BLUE, label="Envelope of the estimates")
        axes.plot(GRID_NM, estimates.max(axis=0), "--", color=BLUE)
        error, squared = (trials.error(method, scaled=scaled, squared=squared) for squared in (False, True))
        axes.set(title=f"{method}: {error:.3f} (squared {squared:.4f})", xlabel="Wavelength (nm)")
    panels[0].set_ylabel("Power")
    panels[0].legend()
    return figure


def _bars(axes: Axes, cases: list[Runs], method: str, offset: float, **style: Any) -> BarContainer:
    errors = np.array([[trials.error(method) for trials in runs] for runs in cases])
    return axes.bar(np.arange(len(cases)) + offset, errors.mean(axis=1), 0.4, yerr=errors.std(axis=1, ddof=1), **style)


def conditions_figure(conditions: Mapping[tuple, Runs]) -> Figure:
    title = "Figure 6. Many lights, six conditions; whiskers are the SD over seeds"
    figure, panels = new_figure(title, (11, 3.8), "abc", sharey=True)
    third_sds, noises = (sorted(set(values)) for values in zip(*CONDITIONS, strict=True))
    guessing = np.mean([trials.error("Prior mean") for runs in conditions.values() for trials in runs])
    for axes, method in zip(panels, METHODS, strict=False):
        for noise, offset, colour in zip(noises, (-0.2, 0.2), (BLUE, ORANGE), strict=True):
            cases = [conditions[third_sd, noise] for third_sd in third_sds]
            bars = _bars(axes, cases, method, offset, color=colour, label=f"Noise {noise}")
            axes.bar_label(bars, fmt="%.3f", fontsize=8)
        axes.axhline(guessing, color=GREY, linestyle=":", label="Guessing the prior mean")
        axes.set_xticks(range(3), [f"{third_sd:g}" for third_sd in third_sds])
        axes.set(title=method, xlabel="SD of the third weight, over its full value")
    panels[0].set_ylabel(_ERROR)
    panels[0].legend()
    return figure


def wrong_priors_figure(mistakes: Mapping[tuple, Runs]) -> Figure:
    title = "Figure 8. Wrong priors. Above each bar: how much of the true light the 90% band holds"
    figure, panels = new_figure(title, (13, 7), "abc;de.", sharey=True)
    for axes, mistake in zip(panels, dict.fromkeys(kind for kind, _ in mistakes), strict=True):
        cases = {case: runs for (kind, case), runs in mistakes.items() if kind == mistake}
        for method, offset, colour in (("Grey world", 0.2, GREY), ("Bayes", -0.2, BLUE)):
            bars = _bars(axes, [*cases.values()], method, offset, color=colour, label=method)
        axes.bar_label(bars, [f"{np.mean([t.coverage for t in runs]):.0%}" for runs in cases.values()], fontsize=8)
        axes.set_xticks(range(len(cases)), list(cases), fontsize=9)
        axes.set_title(mistake, fontsize=10)
    figure.supylabel(_ERROR)
    panels[0].legend()
    return figure
