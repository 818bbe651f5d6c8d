"""All that is known of a light, before anything is decided about it."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.inference.mixture import Mixture
from greycard.inference.posterior import Evidence, Posterior
from greycard.notes import Note

Box = tuple[int, int, int, int]


class Basis(Enum):
    """What a belief or an estimate rests on."""

    NO_COLOUR = auto()  # The picture is black and white.
    NOTHING = auto()  # It is black, of one colour or too small, so the posterior is the bare prior.
    PICTURE = auto()  # It was inferred from what the picture shows.
    MEASUREMENT = auto()  # A grey, a chart or the user gave the light, so none of its colour is kept.

    @property
    def shows_light(self) -> bool:
        return self in (Basis.PICTURE, Basis.MEASUREMENT)


@dataclass(frozen=True, eq=False)
class Belief:
    """A posterior over the light, with what the decision needs beside it. Shoots and videos pool these.

    Attributes:
        posterior: Over reference log chroma.
        space: The image's space.
        basis: What the posterior rests on.
        content: (features,) what the picture shows, whatever its cast; that of several pictures is their mean.
            None where no colour can be wanted, as in an array of sensor data.
        faces: (x, y, width, height) of each face used.
        notes: What was noticed so far.
        as_shot: (3,) the camera's own light, for raw files.
        mixture: How the light differs from place to place in one picture. Pooling leaves it behind.
        offset_uv: (2,) from the light of that whole picture to the posterior's, such as that on its people.
    """

    posterior: Posterior
    space: Space
    basis: Basis = Basis.PICTURE
    content: np.ndarray | None = None
    faces: tuple[Box, ...] = ()
    notes: tuple[Note, ...] = ()
    as_shot: np.ndarray | None = None
    mixture: Mixture | None = None
    offset_uv: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def add(self, *evidence: Evidence) -> "Belief":
        basis = Basis.PICTURE if evidence and self.basis is Basis.NOTHING else self.basis
        return replace(self, posterior=self.posterior.add(*evidence), basis=basis)
