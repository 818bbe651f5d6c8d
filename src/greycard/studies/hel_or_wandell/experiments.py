"""Hel-Or and Wandell, "Object-Based Illumination Classification": the distances, the experiments and the figures."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from greycard.inference import clusters
from greycard.inference.clusters import BRIGHTEST_SHARE, Cluster, brightest, cluster_distance, sensor_outputs
from greycard.studies.hel_or_wandell import scene
from greycard.studies.hel_or_wandell.figures import FIGURES
from greycard.studies.publishing import markdown_table, over_seeds, plan_study, publish

SEEDS = 10
LIGHT_NOISE = 0.1  # The SD in each band, as a share of the light's mean.
MODES = ("All pixels", "Brightest 30%", "Plain votes", "Skin pixels", "Weighted votes")

_SUBSTITUTES = f"""\
Substituted, as the paper's data are not available:
- Skin: the clusters come from the prior fitted to ISSA, all tones alike, in place of Wyszecki and Stiles's curves.
- Images: one sRGB portrait, each pixel given a smooth spectrum of its colour, seen by the DCS-200's curves.
  Skin is three boxes. Exposure is unknown, so pixels are scaled to each cluster's brightness.
- Backdrop: how well all pixels do depends on the picture, so each table is also run with a random Munsell colour
  on the backdrop in each trial.
- Table 1: the paper names neither its lights nor its noise. Here they are {", ".join(scene.FOUR_LIGHTS)},
  with an SD of {LIGHT_NOISE:.0%} of the light's mean in each 10 nm band.
- Table 2: simulated, in place of 12 real photos. The face takes each of Vrhel's 30 measured skins,
  under each of {", ".join(scene.EIGHT_LIGHTS)}, with the same noise.
  The spread is for these skins on one portrait. `python -m benchmarks.real_faces` tests the claim on real photos.
- The paper gives no scale for its lights, no measure of brightness and no weights for its votes. Here brightness is
  the sum of the sensor outputs, and objects hold {clusters.OBJECT_SHARE_OF_VOTES:.0%} of the votes.
"""


def distance_a_to_c(surfaces: np.ndarray, share: float = 1.0, *, equal_peaks: bool = True) -> float:
    """Return d between lights A and C in the plane of R and B, for the brightest (or darkest, if negative) share."""
    spectra = scene.lights("A", "C")
    if not equal_peaks:
        spectra /= spectra[:, scene.BANDS_NM == 560]
    first, second = brightest(sensor_outputs(spectra, surfaces, scene.camera())[..., ::2], share)
    return float(cluster_distance(Cluster.of(first), Cluster.of(second)))


def _classifier(spectra: np.ndarray) -> Callable[[np.ndarray, np.ndarray], list[np.intp]]:
    """Return a function from all pixels and skin pixels to the light that each of MODES picks."""
    outputs = sensor_outputs(spectra, scene.munsell(), scene.camera())
    every, bright, skin = Cluster.of(outputs), Cluster.of(brightest(outputs)), scene.clusters_of(scene.skin(), spectra)
    return lambda pixels, skin_pixels: [
        clusters.distances(pixels, every).argmin(),
        clusters.distances(brightest(pixels), bright).argmin(),
        clusters.votes(pixels, every).argmax(),
        clusters.distances(skin_pixels, skin).argmin(),
        clusters.weighted_votes(pixels, every, [(skin_pixels, skin)]).argmax(),
    ]


def hits(
    names: Sequence[str], portraits: Iterable[scene.Portrait], repaint: bool, rng: np.random.Generator
) -> np.ndarray:
    """Light each portrait by one of the named lights in turn. Returns (trials, modes) whether each mode was right."""
    spectra, paints, outcomes = scene.lights(*names), scene.munsell(), []
    picks = _classifier(spectra)
    for truth, portrait in zip(cycle(range(len(names))), portraits):
        light = np.maximum(rng.normal(spectra[truth], LIGHT_NOISE * spectra[truth].mean()), 0)
        outcomes.append(np.equal(picks(*portrait.seen(light, rng.choice(paints) if repaint else None)), truth))
    return np.array(outcomes)


def _table(
    title: str, paper: tuple[str, str], names: Sequence[str], portraits: list[scene.Portrait], seeds: int
) -> str:
    """Tabulate the hits, and say whether skin beats all pixels on the portrait as it is."""
    plain, repainted = (
        np.array([hits(names, portraits, repaint, np.random.default_rng(seed)).mean(axis=0) for seed in range(seeds)]).T
        for repaint in (False, True)
    )
    published = dict(zip(("All pixels", "Skin pixels"), paper, strict=True))
    rows = (
        [mode, published.get(mode, ""), *(over_seeds(shares, ".1%") for shares in both)]
        for mode, *both in zip(MODES, plain, repainted, strict=True)
    )
    header = ["Mode", "Paper", "Ours, the unaltered portrait", "Ours, any backdrop"]
    table = markdown_table(f"{title} (hits, ± the SD over {seeds} seeds of {len(portraits)} trials)", header, rows)
    verdicts = [
        "holds: skin beats all pixels" if skin > every else "reverses: all pixels beat skin"
        for every, skin in (each[[MODES.index(mode) for mode in published]].mean(axis=1) for each in (plain, repainted))
    ]
    return "{}\nOn the unaltered portrait the paper's claim {}. With a backdrop of any colour it {}.\n".format(
        table, *verdicts
    )


def tables(seeds: int = SEEDS) -> str:
    """Return our figures beside the paper's, as Markdown."""
    subsets = [
        ("Munsell, all", "1.79", scene.munsell(), 1.0),
        ("Munsell, brightest 30%", "5.57", scene.munsell(), BRIGHTEST_SHARE),
        ("Munsell, darkest 30%", "1.41", scene.munsell(), -BRIGHTEST_SHARE),
        ("Skin", "larger than Munsell's", scene.skin(), 1.0),
    ]
    distances = [
        [name, paper, *(f"{distance_a_to_c(surfaces, share, equal_peaks=peaks):.2f}" for peaks in (True, False))]
        for name, paper, surfaces, share in subsets
    ]
    header = ["Surfaces", "Paper", "Ours, equal peaks", "Ours, equal at 560 nm"]
    parts = [markdown_table("Figures 2 and 6: the distance d between lights A and C", header, distances)]
    one = [scene.portrait()] * 40
    many = [scene.portrait().with_skin(skin) for skin in scene.measured_skin()]
    many = [face for face in many for _ in scene.EIGHT_LIGHTS]
    parts.append(_table("Table 1: one face, four noisy lights", ("26/40", "37/40"), scene.FOUR_LIGHTS, one, seeds))
    parts.append(
        _table("Table 2, simulated: 30 skins, eight lights", ("7/12", "11/12"), scene.EIGHT_LIGHTS, many, seeds)
    )
    return "\n".join([*parts, _SUBSTITUTES])


def reproduce(folder: Path, *, overwrite: bool = False) -> str:
    """Write figure-1.png to figure-10.png and results.md, and return the latter's text."""
    outputs, text = plan_study(folder, len(FIGURES), overwrite), tables()
    publish(outputs, [*(draw() for draw in FIGURES), text])
    return text
