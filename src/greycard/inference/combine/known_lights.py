"""Which of a few known lights lit the photo."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.inference import clusters
from greycard.inference.belief import Basis, Belief
from greycard.inference.estimate import Estimate, summarise
from greycard.inference.evidence.appearance import chroma_of, sensitivities_of
from greycard.inference.evidence.areas import usable_pixels
from greycard.inference.evidence.known import Sighting
from greycard.inference.evidence.objects import ObjectEvidence, student_density
from greycard.inference.posterior import Posterior
from greycard.notes import Note, Topic
from greycard.spectral import builtin
from greycard.spectral.objects import WAVELENGTHS_NM, builtin_prior

# How far a light's colour in a photo may lie from where its spectrum puts it.
_MEASURED_SD, _MATRIX_SD, _NO_MATRIX_SD = 0.025, 0.035, 0.15
_SIGMA_POINTS = np.sqrt(2) * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
_FITS_WITHIN_SDS, _LEAST_FIT = 3, 0.02
_ALIKE_UV = 0.03
_SURE = 0.8
_MOST_NAMED = 5
# Objects with few spectra would otherwise make clusters with no width.
_SHADING, _COLOUR_NOISE = (0.8, 1.25), 0.02


@dataclass(frozen=True, eq=False)
class Lights:
    """Known lights: their names, and their (count, bands) spectra on WAVELENGTHS_NM."""

    names: tuple[Hashable, ...]
    spectra: np.ndarray


@dataclass(frozen=True, eq=False)
class Classification:
    """Which light lit a photo.

    Attributes:
        probabilities: Each light's probability, in the order given. Under the paper's rules, its share of the votes.
        whites: Each light's (3,) linear RGB in the image's space, green = 1.
        fits: Whether any of the lights is believable. If none is, `best` is only the least unlikely.
        alike: The lights that the camera cannot tell from `best`, and that share its probability.
        notes: Reasons and warnings, in plain words.
        estimate: The photo's own estimate, which is not held to the lights.
        distances: The paper's d to each light's cluster, under the rules that use it.
    """

    probabilities: dict[Any, float]
    whites: dict[Any, np.ndarray]
    fits: bool
    alike: tuple[Any, ...]
    notes: tuple[Note, ...]
    estimate: Estimate
    distances: dict[Any, float] | None = None

    @property
    def best(self) -> Any:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def needs_review(self) -> bool:
        return not self.fits or sum(self.probabilities[name] for name in (self.best, *self.alike)) < _SURE

    @property
    def light(self) -> Estimate:
        """The light to balance for: the winner, or the photo's own estimate if no light fits."""
        white = self.whites[self.best] if self.fits else self.estimate.white
        return replace(self.estimate, white=white, needs_review=self.needs_review, notes=self.notes)

    def correction(self, name: Any) -> Correction:
        """Return one light's correction, which `write_cube` stores as a look-up table."""
        return Correction(self.whites[name], self.estimate.space)

    def as_dict(self) -> dict[str, Any]:
        """Return the plain fields, ready for JSON."""
        return {
            "best": str(self.best),
            "probabilities": {str(name): value for name, value in self.probabilities.items()},
            "fits": self.fits,
            "alike": [str(name) for name in self.alike],
            "needs_review": self.needs_review,
            "faces": [list(box) for box in self.estimate.faces],
            "notes": list(self.notes),
        } | ({"distances": {str(name): d for name, d in self.distances.items()}} if self.distances else {})

    def __repr__(self) -> str:
        shares = ", ".join(f"{name!r}: {value:.3f}" for name, value in self.probabilities.items())
        return f"Classification(best={self.best!r}, probabilities={{{shares}}}, fits={self.fits}, notes={self.notes})"


def _placement_sd(space: Space) -> float:
    if space.sensitivities is not None:
        return _MEASURED_SD
    return _NO_MATRIX_SD if space.rgb_from_xyz is None else _MATRIX_SD


def shows_light(estimate: Estimate) -> bool:
    """False for a picture that is black, of one colour or monochrome: its estimate rests on no evidence."""
    return estimate.basis.shows_light


def _posterior_of(estimate: Estimate) -> Posterior:
    if estimate.posterior is None:
        raise GreycardError("choosing among lights needs a posterior, which the classic methods do not have")
    return estimate.posterior


def posterior_shares(estimate: Estimate, lights: Lights) -> np.ndarray:
    """Return the posterior on the lights alone. Known objects are judged again, under each light's own spectrum."""
    if not shows_light(estimate):
        return np.full(len(lights.names), 1 / len(lights.names))
    posterior, sd = _posterior_of(estimate), _placement_sd(estimate.space)
    centres = chroma_of(lights.spectra, sensitivities_of(estimate.space))
    objects = [term for term in posterior.evidence if isinstance(term, ObjectEvidence)]
    rest = tuple(term for term in posterior.evidence if not isinstance(term, ObjectEvidence))
    nodes, probabilities = (replace(posterior, evidence=rest) if objects else posterior).support
    scores = probabilities @ student_density(nodes, centres, np.tile(sd**2 * np.eye(2), (len(centres), 1, 1)))
    for index, (spectrum, centre) in enumerate(zip(lights.spectra, centres, strict=True) if objects else ()):
        scores[index] *= np.exp(sum(term.under(spectrum)(centre + sd * _SIGMA_POINTS) for term in objects)).mean()
    return scores / scores.sum()


def paper_shares(
    photo: Photo, linear: np.ndarray, sightings: Sequence[Sighting], lights: Lights, rule: str
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each light's share of the votes, and its distance if the rule has one, given a thumbnail."""
    to_reference, sensitivities = photo.space.reference_from_rgb.T, sensitivities_of(photo.space)
    pixels = linear[linear.any(axis=-1)] @ to_reference
    munsell = builtin.surfaces("munsell").resample(WAVELENGTHS_NM).curves
    outputs = clusters.sensor_outputs(lights.spectra, munsell, sensitivities)
    objects = [
        (usable_pixels(photo, each.area) @ to_reference, _object_clusters(each, lights, sensitivities))
        for each in sightings
        if each.kind != "sky"  # It reflects no light, so it has no cluster.
    ]
    if not len(pixels):  # A small object may be all that is usable.
        pixels = np.concatenate([each for each, _ in objects] or [np.ones((1, 3))])
    if rule == "paper" or (rule == "object" and not objects):
        return clusters.weighted_votes(pixels, clusters.Cluster.of(outputs), objects), None
    if rule == "brightest":
        pixels, outputs = clusters.brightest(pixels), clusters.brightest(outputs)
    pairs = objects if rule == "object" else [(pixels, clusters.Cluster.of(outputs))]
    distances = np.mean([clusters.distances(*pair) for pair in pairs], axis=0)
    return clusters.nearest(distances), distances


def _object_clusters(sighting: Sighting, lights: Lights, sensitivities: np.ndarray) -> clusters.Cluster:
    kind = sighting.kind
    if kind == "grey":
        spectra = np.ones((1, len(WAVELENGTHS_NM)))
    else:
        spectra = (builtin_prior(kind) if isinstance(kind, str) else kind).samples.reshape(-1, len(WAVELENGTHS_NM))
    shaded = np.concatenate([factor * spectra for factor in _SHADING])
    found = clusters.Cluster.of(clusters.sensor_outputs(lights.spectra, shaded, sensitivities))
    return clusters.Cluster(found.mean, found.covariance + (_COLOUR_NOISE * found.mean[..., None] * np.eye(3)) ** 2)


def _any_fits(posterior: Posterior, centres: np.ndarray, sd: float) -> bool:
    """Whether the probability near some light is more than a sliver of that near the posterior's peak."""
    nodes, probabilities = posterior.support
    places = [nodes[np.argmax(probabilities)], *centres]
    peak, *masses = (probabilities @ (np.hypot(*(nodes - uv).T) < _FITS_WITHIN_SDS * sd) for uv in places)
    return bool(max(masses) >= _LEAST_FIT * peak)


def classification(
    estimate: Estimate, lights: Lights, shares: np.ndarray, distances: np.ndarray | None = None
) -> Classification:
    """Name the shares, and say whether any light fits and which cannot be told from the winner."""
    centres = chroma_of(lights.spectra, sensitivities_of(estimate.space))
    fits = shows_light(estimate) and _any_fits(_posterior_of(estimate), centres, _placement_sd(estimate.space))
    twins = np.flatnonzero(np.linalg.norm(centres - centres[np.argmax(shares)], axis=-1) < _ALIKE_UV)
    if distances is not None:  # The nearest cluster takes all, even by a margin that means nothing.
        shares = np.isin(np.arange(len(shares)), twins) / len(twins)
    best = int(np.argmax(shares))
    alike = tuple(lights.names[index] for index in twins if index != best)
    notes = []
    if not shows_light(estimate):
        notes.append("none of the lights can be chosen, as the picture does not show its light")
    elif not fits:
        notes.append(
            f"none of the lights fits: the photo's is near {estimate.cct_kelvin:.0f} K, Duv {estimate.duv:+.3f}"
        )
    elif alike:
        others = alike if len(alike) <= _MOST_NAMED else [f"{len(alike)} others"]
        notes.append(f"the camera cannot tell {lights.names[best]} from {', '.join(map(str, others))}")
    if estimate.space.rgb_from_xyz is None and estimate.space.sensitivities is None:
        notes.append("the camera has no matrix, so the colours of the lights are guesses")

    def named(values: Any) -> dict[Any, Any]:
        return dict(zip(lights.names, values, strict=True))

    whites = named(white_from_uv(centres, estimate.space))
    told = (*estimate.notes, *(Note(Topic.KNOWN_LIGHT, words) for words in notes))
    by_name = None if distances is None else named(distances.tolist())
    return Classification(named(shares.tolist()), whites, fits, alike, told, estimate, by_name)


def likeliest(belief: Belief, lights: Lights) -> tuple[Belief, np.ndarray | None]:
    """Return the belief with a note of the outcome, and the winner's (2,) log chroma; None if no light fits."""
    own = replace(summarise(belief.posterior, belief.space), notes=belief.notes, basis=belief.basis)
    result = classification(own, lights, posterior_shares(own, lights))
    if not result.fits:
        return replace(belief, notes=(*result.notes, Note(Topic.KNOWN_LIGHT, "its own estimate was used"))), None
    outcome = Note(
        Topic.KNOWN_LIGHT, f"the light is {result.best}, with probability {result.probabilities[result.best]:.2f}"
    )
    chosen = replace(belief, basis=Basis.MEASUREMENT, notes=(*result.notes, outcome))
    return chosen, uv_from_white(result.whites[result.best], belief.space)
