"""How an editor describes itself, and what it is asked to set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.editors.edit import Edit, edit_file
from greycard.files.editors.matrices import AdobeProfile, plane_ranges
from greycard.notes import Note, Topic

if TYPE_CHECKING:
    from greycard.files.raw.sensor import Sensor


@dataclass(frozen=True, eq=False)
class Balance:
    """The white balance to give one raw file.

    Attributes:
        photo: The raw file.
        neutral: (3,) the sensor's response to the colour that is to look grey.
        space: The space in which that was estimated.
        notes: Those of the estimate.
        own_space: Whether `space` is the file's own, and not a camera that the user gave.
        overwrite: Whether to replace a balance that was set before.
        profile: Adobe's matrices, for the editors that take them.
    """

    photo: Path
    neutral: np.ndarray
    space: Space
    notes: tuple[Note, ...] = ()
    own_space: bool = True
    overwrite: bool = False
    profile: AdobeProfile | None = None

    def __post_init__(self) -> None:
        if self.space.rendered:
            raise GreycardError("holds rendered pixels, not sensor values; `greycard balance` corrects it")
        if any(note.topic is Topic.FOUR_COLOURS for note in self.notes):
            raise GreycardError("its sensor has four colours, for which no editor's numbers are known")

    @cached_property
    def sensor(self) -> "Sensor":
        """The file, read again with none of the user's options and closed. That is slow, and seldom needed."""
        from greycard.files.raw.sensor import open_sensor

        with open_sensor(self.photo, None, inf) as sensor:
            sensor.close()
        return sensor

    def camera(self) -> Space:
        """Return the camera as its file describes it, which is all that an editor knows."""
        return self.space if self.own_space else self.sensor.space

    def stored_neutral(self, *, restores_small_raws: bool) -> np.ndarray:
        """Return the neutral for an editor whose gains multiply the stored values, whatever was done to those.

        Some decoders take the camera's gains out of a small raw again; none does so for a multiple exposure.
        """
        neutral = self.neutral * plane_ranges(self.photo)
        prebalanced = any(note.topic is Topic.PREBALANCED for note in self.notes)
        if prebalanced and not (restores_small_raws and self.sensor.demosaiced):
            neutral = neutral * self.sensor.applied
        return neutral / neutral[1]


def light_xyz(camera_from_xyz: np.ndarray | None, neutral: np.ndarray) -> np.ndarray:
    """Return the light that a camera sees as `neutral`."""
    if camera_from_xyz is None:
        raise GreycardError("its camera has no known colour matrix, so a light has no temperature")
    return np.linalg.solve(camera_from_xyz, neutral)


@dataclass(frozen=True, eq=False)
class Editor:
    """A program that reads a raw file's white balance from a sidecar.

    Attributes:
        name: What the user calls it.
        sidecar: Gives the path of a photo's sidecar.
        prepare: Given a balance, returns the function from a sidecar's old content to its `Edit`.
        advice: What the user should know once sidecars are written.
        skips: Why it reads no sidecar beside a file, by the file's suffix in lower case.
        takes_profile: Whether an Adobe profile improves its numbers.
    """

    name: str
    sidecar: Callable[[Path], Path]
    prepare: Callable[[Balance], Callable[[bytes], Edit]]
    advice: str
    skips: Mapping[str, str] = field(default_factory=dict)
    takes_profile: bool = False

    def write(self, target: Path, balance: Balance) -> Edit:
        """Set the balance in the sidecar `target`, and change nothing else there."""
        return edit_file(target, self.prepare(balance))
