"""Hel-Or and Wandell's figures, drawn again."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from greycard.inference.clusters import BRIGHTEST_SHARE, Cluster, brightest, cluster_distance, sensor_outputs
from greycard.studies.hel_or_wandell import scene
from greycard.studies.publishing import new_figure

_A_AND_C = ("A", "C")
_CHANNEL_COLOURS = ("tab:red", "tab:green", "tab:blue")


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
    figure, drawn = new_figure("Figure 1: one surface under two lights", (14, 6), "abdf;aceg")
    panels = dict(zip("abcdefg", drawn, strict=True))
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
    title = "Figure 2: the Munsell surfaces under lights A and C"
    figure, (whole, *parts, lights, camera) = new_figure(title, (13, 8), "aab;aac;efd")
    points = _red_and_blue(scene.munsell(), _A_AND_C)
    _scatter(whole, points, _A_AND_C)
    _label(whole, "a) Clusters")
    subsets = ("Brightest 30%", BRIGHTEST_SHARE, 5.57), ("All", 1.0, 1.79), ("Darkest 30%", -BRIGHTEST_SHARE, 1.41)
    for axes, (name, share, published) in zip(parts, subsets, strict=True):
        _ellipses(axes, brightest(points, share), _A_AND_C)
        _label(axes, f"b) {name}: {_distance(brightest(points, share))} (paper {published})")
    _curves(lights, scene.lights(*_A_AND_C), "Lights", "Relative power", _A_AND_C)
    camera.set_prop_cycle(color=_CHANNEL_COLOURS)
    _curves(camera, scene.camera(), "Kodak DCS-200", "Sensitivity", "RGB")
    return figure


def constrained_subsets() -> Figure:
    figure, axes = new_figure("Figure 4: a known surface lies in a part of each cluster", (6.5, 5.4))
    _scatter(axes, _red_and_blue(scene.munsell(), _A_AND_C), _A_AND_C, alpha=0.4)
    _ellipses(axes, _red_and_blue(scene.skin(), _A_AND_C), color="black")
    _label(axes, "Munsell surfaces, with an ellipse around skin")
    return figure


def skin_spectra() -> Figure:
    figure, (left, right) = new_figure("Figure 5: human skin", (9.2, 4.4), "ab")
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
    figure, panels = new_figure(
        "Figure 6: the distance between lights A and C", (9.2, 4.4), "ab", sharex=True, sharey=True
    )
    _both_sets(panels, "ab", _A_AND_C)
    return figure


def four_lights() -> Figure:
    figure, (first, *others) = new_figure("Figure 7: the simulation's lights and clusters", (13.8, 4.4), "abc")
    _curves(first, scene.lights(*scene.FOUR_LIGHTS), "a) Four lights", "Relative power", scene.FOUR_LIGHTS)
    _both_sets(others, "bc", scene.FOUR_LIGHTS)
    return figure


def _portraits(panels: Sequence[Axes], names: Sequence[str], titles: Sequence[str]) -> None:
    for axes, light, title in zip(panels, scene.lights(*names), titles, strict=True):
        axes.imshow(scene.portrait().shown_under(light))
        axes.set_title(title)
        axes.set_axis_off()


def relit_face() -> Figure:
    figure, panels = new_figure("Figure 8: a face, relit", (6.8, 3.8), "ab")
    _portraits(panels, ("D65", "A"), ("a) White light (D65)", "b) Light A"))
    return figure


def faces_and_lights() -> Figure:
    figure, panels = new_figure("Figure 9: the portrait under each of eight lights", (11.2, 9.6), "abcd;ijkl;efgh;mnop")
    _portraits(panels[:8], scene.EIGHT_LIGHTS, scene.EIGHT_LIGHTS)
    for axes, light in zip(panels[8:], scene.lights(*scene.EIGHT_LIGHTS), strict=True):
        _curves(axes, light, "", "Relative power")
    return figure


def eight_lights() -> Figure:
    title = "Figure 10: the clusters of eight lights. Each Munsell cluster is drawn over the others' ellipses"
    figure, (*panels, right) = new_figure(title, (15, 6), "abcdii;efghii")
    papers, skins = (_red_and_blue(surfaces, scene.EIGHT_LIGHTS) for surfaces in (scene.munsell(), scene.skin()))
    for index, (axes, name) in enumerate(zip(panels, scene.EIGHT_LIGHTS, strict=True)):
        _ellipses(axes, papers, color="0.8", linewidth=0.8, markersize=0)
        axes.plot(*papers[index].T, ".", color=f"C{index}", markersize=2)
        _ellipses(axes, papers[[index]], color=f"C{index}")
        axes.set(title=f"a) Munsell, {name}", xlabel="R sensor", ylabel="" if index % 4 else "B sensor")
    _ellipses(right, skins, scene.EIGHT_LIGHTS)
    _label(right, "b) Skin")
    return figure


def two_approaches() -> Figure:
    title = "Figure 3: two approaches to illumination classification"
    figure, (classic, by_content) = new_figure(title, (11, 5.5), "a;b")
    portrait = scene.portrait()
    picture = portrait.shown_under(scene.lights("D65")[0])
    marked = np.where(portrait.face[..., None], picture, 0.7 + 0.3 * picture)
    for axes, name, shown, paths in (
        (classic, "a) Classic: every pixel counts alike", picture, {0.5: ("All pixels", "Clusters of\nall surfaces")}),
        (
            by_content,
            "b) By content: a known object's pixels meet its own clusters, and count more",
            marked,
            {0.78: ("Skin pixels", "Clusters\nof skin"), 0.22: ("Other pixels", "Clusters of\nall surfaces")},
        ),
    ):
        axes.imshow(shown, extent=(0, 1, 0, 1))
        axes.set(title=name, xlim=(0, 4.6), ylim=(0, 1))
        axes.set_axis_off()
        for height, (pixels, clusters) in paths.items():
            steps = [(1, 0.5), (1.7, height), (2.9, height), (4.1, 0.5)]
            for words, start, end in zip((pixels, clusters, "The nearest\nlight"), steps, steps[1:], strict=False):
                axes.text(*end, words, ha="center", va="center", bbox={"boxstyle": "round,pad=0.5", "color": "0.88"})
                arrow = {"arrowstyle": "->", "shrinkA": 4 if start is steps[0] else 44, "shrinkB": 44}
                axes.annotate("", end, start, arrowprops=arrow)
    return figure


FIGURES: list[Callable[[], Figure]] = [one_surface, munsell_clusters, two_approaches, constrained_subsets, skin_spectra]
FIGURES += [skin_distance, four_lights, relit_face, faces_and_lights, eight_lights]
