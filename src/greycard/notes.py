"""What greycard tells the user about a result."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Self


class Topic(StrEnum):
    """What a note is about. Programs test this, since the words may change."""

    READING = auto()  # How the file was understood.
    FOUR_COLOURS = auto()  # The light is not in the sensor's own channels.
    PREBALANCED = auto()  # The camera has multiplied a raw file's data by its own gains.
    NOTHING_SHOWN = auto()  # The picture holds no evidence of the light.
    REGION = auto()  # A marked region or a face could not be used as it is.
    DOUBT = auto()  # Why the result needs review.
    COLOUR_KEPT = auto()  # The light's colour looks wanted.
    MIXED_LIGHT = auto()  # The picture has more than one light, or an output can hold only one.
    TEMPERATURE = auto()  # No temperature describes the light.
    KNOWN_LIGHT = auto()  # How the choice among known lights went.
    REFERENCE = auto()  # How the light of another photo was used.
    LEFT_OUT = auto()  # Something of the input that the output lacks.
    WRITING = auto()  # Anything else about the output.
    SPECTRUM = auto()  # How far a recovered spectrum can be trusted.


class Note(str):
    """A remark in plain words, with its `topic`."""

    topic: Topic

    def __new__(cls, topic: Topic, words: str) -> Self:
        note = super().__new__(cls, words)
        note.topic = topic
        return note

    def __reduce__(self) -> tuple[type, tuple[Topic, str]]:
        return Note, (self.topic, str(self))


def has_topic(notes: Iterable[Note], topic: Topic) -> bool:
    return any(note.topic is topic for note in notes)


def one_light_note(taker: str) -> Note:
    return Note(Topic.MIXED_LIGHT, f"{taker} takes one light, so mixed light is not corrected in it")


def reworded(notes: Iterable[Note], new: Note) -> tuple[Note, ...]:
    """Return the notes with `new` in the place of those on its topic."""
    return merged(new if note.topic is new.topic else note for note in notes)


def merged(*groups: Iterable[Note]) -> tuple[Note, ...]:
    """Return the notes of all the groups in order, each once."""
    return tuple(dict.fromkeys(note for group in groups for note in group))
