"""The belief that a scene gives as a whole, before any known object is added."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.inference.belief import Basis, Belief
from greycard.inference.evidence.blank import shows_nothing
from greycard.inference.evidence.gaussian import gaussian_posterior
from greycard.inference.evidence.rendered import read_scene, rendered_prior
from greycard.inference.evidence.sensor import sensor_posterior, sensor_prior
from greycard.inference.posterior import Posterior
from greycard.inference.thumbnail import thumbnail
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

    def belief(self) -> Belief:
        photo, space = self.photo, self.photo.space
        posterior = rendered_prior() if space.rendered else sensor_prior(space)
        basis, content, notes = Basis.PICTURE, None, photo.notes
        if photo.monochrome:
            basis = Basis.NO_COLOUR
        elif space.rendered and _is_black_and_white(self._linear):
            basis, notes = Basis.NO_COLOUR, (*notes, Note(Topic.READING, "it is black and white, so it has no cast"))
        elif shows_nothing(self._linear, space):
            basis = Basis.NOTHING
        else:
            if space.rendered or photo.raw_file:
                evidence, content = read_scene(photo, self.mask)
            posterior = posterior.add(evidence) if space.rendered and not self.gaussian else self.without(None)
        return Belief(posterior, space, basis, content, notes=notes, as_shot=photo.as_shot)

    def without(self, hidden: np.ndarray | None) -> Posterior:
        """Return the posterior without the thumbnail's `hidden` pixels, which other evidence accounts for."""
        if self.gaussian:
            return gaussian_posterior(self._linear, self.photo.space, hidden)
        if self.photo.space.rendered:
            return rendered_prior().add(read_scene(self.photo, self.mask, hidden)[0])
        return sensor_posterior(self._linear, self.photo.space, hidden)


def _is_black_and_white(linear: np.ndarray) -> bool:
    """Whether a thumbnail shows something, and all of it in greys."""
    red, green, blue = linear.transpose(2, 0, 1)
    if (np.abs(red - green) + np.abs(blue - green)).sum() / 2 >= _GREY_WITHIN * green.sum():
        return False
    return bool(green.std() > _LEAST_SHADING * green.mean())
