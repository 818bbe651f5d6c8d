"""The belief that a scene gives as a whole, before any known object is added."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greycard.colorimetry.chroma import rgb_from_uv, white_from_uv
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.shares import tents
from greycard.inference.belief import Basis, Belief
from greycard.inference.evidence.blank import shows_nothing
from greycard.inference.evidence.gaussian import gaussian_posterior
from greycard.inference.evidence.rendered import SceneReading, read_scene, rendered_prior
from greycard.inference.evidence.sensor import sensor_posterior, sensor_prior
from greycard.inference.posterior import Posterior
from greycard.inference.thumbnail import SIDE, thumbnail
from greycard.notes import Note, Topic

_GREY_WITHIN = 0.004  # Of a pixel's brightness, on average: what rounding and compression leave.
_LEAST_SHADING = 0.1


@dataclass(frozen=True, eq=False)
class Scene:
    """A photo's pixels, where `mask` is true. With `gaussian`, Brainard and Freeman's prior replaces the networks'."""

    photo: Photo
    mask: np.ndarray | None = None
    gaussian: bool = False

    @cached_property
    def _linear(self) -> np.ndarray:
        return thumbnail(self.photo, self.mask)

    @cached_property
    def _as_one_light(self) -> Posterior:
        """The posterior from linear data, as if the same light fell everywhere."""
        return self._judged(self._linear, None)

    @cached_property
    def _reading(self) -> SceneReading:
        photo, white = self.photo, self.photo.as_shot
        if white is None and not photo.space.rendered:
            white = white_from_uv(np.zeros(2) if photo.raw_file else self._as_one_light.mean_uv, photo.space)
        return read_scene(photo, self.mask, white=white)

    def belief(self) -> Belief:
        photo, space = self.photo, self.photo.space
        prior = rendered_prior() if space.rendered else sensor_prior(space)
        belief = Belief(prior, space, Basis.NO_COLOUR, notes=photo.notes, as_shot=photo.as_shot)
        if photo.monochrome:
            return belief
        if space.rendered and _is_black_and_white(self._linear):
            return replace(
                belief, notes=(*photo.notes, Note(Topic.READING, "it is black and white, so it has no cast"))
            )
        if shows_nothing(self._linear, space):
            return replace(belief, basis=Basis.NOTHING)
        _, content, mixture = self._reading
        seen = content if space.rendered or photo.raw_file else None
        belief = replace(belief, posterior=self.posterior(), basis=Basis.PICTURE, content=seen, mixture=mixture)
        if mixture.count == 1 or (space.rendered and not self.gaussian):
            return belief
        # A model that knows one light leans to the strongest, which is not that of the whole picture.
        return replace(belief, offset_uv=belief.posterior.mean_uv - self.posterior(offset_uv=np.zeros(2)).mean_uv)

    def posterior(self, hidden: np.ndarray | None = None, offset_uv: np.ndarray | None = None) -> Posterior:
        """Return the posterior without the thumbnail's `hidden` pixels, which other evidence accounts for.

        With `offset_uv`, it is of the one among mixed lights that differs by so much from that of the whole picture.
        """
        space = self.photo.space
        if space.rendered and not self.gaussian:
            evidence = (self._reading if hidden is None else read_scene(self.photo, self.mask, hidden)).evidence
            return rendered_prior().add(evidence if offset_uv is None else evidence.moved(offset_uv))
        if offset_uv is None:
            return self._as_one_light if hidden is None else self._judged(self._linear, hidden)
        map_uv = np.moveaxis(self._reading.mixture.map_uv - offset_uv, -1, 0)
        enlarging = tents(SIDE, map_uv.shape[1])
        evened = (
            self._linear
            @ space.reference_from_rgb.T
            / rgb_from_uv((enlarging @ map_uv @ enlarging.T).transpose(1, 2, 0))
        )
        return self._judged(np.maximum(evened @ space.rgb_from_reference.T, 0), hidden)

    def _judged(self, linear: np.ndarray, hidden: np.ndarray | None) -> Posterior:
        return (gaussian_posterior if self.gaussian else sensor_posterior)(linear, self.photo.space, hidden)


def _is_black_and_white(linear: np.ndarray) -> bool:
    """Whether a thumbnail shows something, and all of it in greys."""
    red, green, blue = linear.transpose(2, 0, 1)
    if (np.abs(red - green) + np.abs(blue - green)).sum() / 2 >= _GREY_WITHIN * green.sum():
        return False
    return bool(green.std() > _LEAST_SHADING * green.mean())
