"""Hel-Or and Wandell's figures, drawn again. Figure 3 is a diagram, and holds no data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from greycard.inference.clusters import BRIGHTEST_SHARE, Cluster, brightest, cluster_distance, sensor_outputs
from greycard.studies.hel_or_wandell import scene

_A_AND_C = ("A", "C")
_CHANNEL_COLOURS = ("tab:red", "tab:green", "tab:blue")


def _figure(title: str, rows: int, columns: int, panel: tuple[float, float] = (4.6, 4.0)) -> tuple[Figure, Any]:
    figure = Figure(figsize=(panel[0] * columns, panel[1] * rows + 0.4), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns)


def _curves(axes: Axes, curves: np.ndarray, title: str, quantity: str, names: Sequence[str] = (), **style: Any) -> None:
    lines = axes.plot(scene.BANDS_NM, np.transpose(curves), **style)
    axes.set(title=title, xlabel="Wavelength (nm)", ylabel=quantity, ylim=(0, None))
    if names:
        axes.legend(lines, names, fontsize="small")


def _red_and_blue(surfaces: np.ndarray, names: Sequence[str]) -> np.ndarray:
    return sensor_outputs(scene.lights(*names), surfaces, scene.camera())[..., ::2]


def _label(axes: Axes, title: str) -> None:
    axes.set(title=title, xlabel="R sensor", ylabel="B sensor")
    axes.legend(fontsize="small")


def _scatter(axes: Axes, points: np.ndarray, names: Sequence[str], alpha: float = 0.7) -> None:
    for index, (each, name) in enumerate(zip(points, names, strict=True)):
        marker = "+o"[index % 2]
        axes.plot(*each.T, marker, color=f"C{index}", markerfacecolor="none", markersize=4, alpha=alpha, label=name)


def _ellipses(axes: Axes, points: np.ndarray, names: Sequence[str] = (), **style: Any) -> None:
    """Draw each of (lights, count, 2) clusters as its mean and an ellipse of two standard deviations."""
    turn = np.linspace(0, 2 * np.pi, 100)
    for index, cluster in enumerate(map(Cluster.of, points)):
        outline = 2 * np.linalg.cholesky(cluster.covariance) @ [np.cos(turn), np.sin(turn)] + cluster.mean[:, None]
        drawn: dict[str, Any] = {"color": f"C{index}"} | style
        axes.plot(*outline, label=names[index] if names else None, **drawn)
        axes.plot(*cluster.mean, "+o"[index % 2], **drawn)


def _distance(points: np.ndarray) -> str:
    return f"d = {cluster_distance(*map(Cluster.of, points)):.2f}"


def one_surface() -> Figure:
    figure = Figure(figsize=(14, 6), layout="constrained")
    figure.suptitle("Figure 1: one surface under two lights")
    panels = figure.subplot_mosaic("abdf\naceg")
    surface = scene.measured_skin()[3]
    _curves(panels["a"], surface, "a) Surface", "Reflectance")
    for name, light, (source, signal, output) in zip(
        _A_AND_C, scene.lights(*_A_AND_C), map(list, ("bdf", "ceg")), strict=True
    ):
        _curves(panels[source], light, f"{source}) Light {name}", "Relative power")
        _curves(panels[signal], light * surface, f"{signal}) Colour signal", "Relative power")
        panels[output].bar(list("RGB"), scene.camera() @ (light * surface), color=_CHANNEL_COLOURS)
        panels[output].set(title=f"{output}) Sensor outputs")
    panels["g"].sharey(panels["f"])
    panels["g"].autoscale()
    return figure


def munsell_clusters() -> Figure:
    figure = Figure(figsize=(13, 8), layout="constrained")
    figure.suptitle("Figure 2: the Munsell surfaces under lights A and C")
    panels = figure.subplot_mosaic("aa1\naa2\nlc3")
    points = _red_and_blue(scene.munsell(), _A_AND_C)
    _scatter(panels["a"], points, _A_AND_C)
    _label(panels["a"], "a) Clusters")
    subsets = ("Brightest 30%", BRIGHTEST_SHARE, 5.57), ("All", 1.0, 1.79), ("Darkest 30%", -BRIGHTEST_SHARE, 1.41)
    for key, (name, share, published) in zip("123", subsets, strict=True):
        _ellipses(panels[key], brightest(points, share), _A_AND_C)
        _label(panels[key], f"b) {name}: {_distance(brightest(points, share))} (paper {published})")
    _curves(panels["l"], scene.lights(*_A_AND_C), "Lights", "Relative power", _A_AND_C)
    panels["c"].set_prop_cycle(color=_CHANNEL_COLOURS)
    _curves(panels["c"], scene.camera(), "Kodak DCS-200", "Sensitivity", "RGB")
    return figure


def constrained_subsets() -> Figure:
    figure, axes = _figure("Figure 4: a known surface lies in a part of each cluster", 1, 1, (6.5, 5))
    _scatter(axes, _red_and_blue(scene.munsell(), _A_AND_C), _A_AND_C, alpha=0.4)
    _ellipses(axes, _red_and_blue(scene.skin(), _A_AND_C), color="black")
    _label(axes, "Munsell surfaces, with an ellipse around skin")
    return figure


def skin_spectra() -> Figure:
    figure, (left, right) = _figure("Figure 5: human skin", 1, 2)
    _curves(left, scene.skin(), "a) Spectra that span the skin prior", "Reflectance", color="sienna", linewidth=0.5)
    for surfaces, marker, name in ((scene.munsell(), "o", "Munsell"), (scene.skin(), "+", "Skin")):
        right.plot(*_red_and_blue(surfaces, "A")[0].T, marker, markerfacecolor="none", markersize=4, label=name)
    _label(right, "b) Under light A")
    return figure


def _both_sets(panels: Sequence[Axes], letters: str, names: Sequence[str]) -> None:
    for axes, letter, kind, surfaces in zip(
        panels, letters, ("Munsell", "Skin"), (scene.munsell(), scene.skin()), strict=True
    ):
        points = _red_and_blue(surfaces, names)
        _scatter(axes, points, names, alpha=0.35)
        _ellipses(axes, points)
        _label(axes, f"{letter}) {kind}" + (f": {_distance(points)}" if len(names) == 2 else ""))


def skin_distance() -> Figure:
    figure, panels = _figure("Figure 6: the distance between lights A and C", 1, 2)
    _both_sets(panels, "ab", _A_AND_C)
    return figure


def four_lights() -> Figure:
    figure, (first, *others) = _figure("Figure 7: the simulation's lights and clusters", 1, 3)
    _curves(first, scene.lights(*scene.FOUR_LIGHTS), "a) Four lights", "Relative power", scene.FOUR_LIGHTS)
    _both_sets(others, "bc", scene.FOUR_LIGHTS)
    return figure


def _portraits(panels: Sequence[Axes], names: Sequence[str], titles: Sequence[str]) -> None:
    for axes, light, title in zip(panels, scene.lights(*names), titles, strict=True):
        axes.imshow(scene.portrait().shown_under(light))
        axes.set_title(title)
        axes.set_axis_off()


def relit_face() -> Figure:
    figure, panels = _figure("Figure 8: a face, relit", 1, 2, (3.4, 3.4))
    _portraits(panels, ("D65", "A"), ("a) White light (D65)", "b) Light A"))
    return figure


def faces_and_lights() -> Figure:
    figure, panels = _figure("Figure 9: the portrait under each of eight lights", 4, 4, (2.8, 2.3))
    _portraits(panels[::2].ravel(), scene.EIGHT_LIGHTS, scene.EIGHT_LIGHTS)
    for axes, light in zip(panels[1::2].ravel(), scene.lights(*scene.EIGHT_LIGHTS), strict=True):
        _curves(axes, light, "", "Relative power")
    return figure


def eight_lights() -> Figure:
    figure, panels = _figure("Figure 10: the clusters of eight lights", 1, 2, (5.5, 5))
    _both_sets(panels, "ab", scene.EIGHT_LIGHTS)
    return figure


FIGURES: dict[int, Callable[[], Figure]] = {
    1: one_surface,
    2: munsell_clusters,
    4: constrained_subsets,
    5: skin_spectra,
    6: skin_distance,
    7: four_lights,
    8: relit_face,
    9: faces_and_lights,
    10: eight_lights,
}
