"""The light of the photo that others are to follow."""

import os
from dataclasses import replace

from greycard.errors import FileError, GreycardError
from greycard.inference.belief import Basis
from greycard.inference.estimate import Estimate
from greycard.notes import Note, Topic
from greycard.workflows.batch.discover import PathLike, is_video
from greycard.workflows.batch.jobs import Task, one_light, photo_and_light, unmixed
from greycard.workflows.batch.lifeline import suspect
from greycard.workflows.following import Reference
from greycard.workflows.options import Options

# The lights under which people photograph a card. Beyond them a frame of one colour is likelier a wall or the sky.
_CARD_KELVIN, _CARD_DUV = (2500, 12000), 0.02


def reference_light(reference: PathLike | Estimate, options: Options) -> Estimate:
    """Return the light to hand on, with only the notes that concern the photos that take it."""
    options = replace(options, mixed=False)  # Its map would fit no other photo.
    light, notes = (reference, []) if isinstance(reference, Estimate) else _of_file(os.fspath(reference), options)
    if not light.basis.shows_light:
        raise GreycardError("the reference's estimate shows nothing of the light, so no photo can take it")
    if light.needs_review:
        notes.append(Note(Topic.REFERENCE, "the reference's light is uncertain: mark a grey card in it as a region"))
    return replace(unmixed(light), faces=(), notes=tuple(notes))


def _of_file(path: str, options: Options) -> tuple[Estimate, list[Note]]:
    suspect(path)
    photo, light = (None, one_light(Task(path, options))) if is_video(path) else photo_and_light(Task(path, options))
    if light.basis.shows_light:
        light = Reference.of(light, photo) if photo and photo.space.rendered else light
        return light, [
            Note(Topic.REFERENCE, f"in the reference, {each}") for each in light.notes if each.topic is Topic.REGION
        ]
    if light.basis is Basis.NOTHING and not (options.regions or options.is_baseline):
        light = one_light(Task(path, replace(options, regions={"grey": True})))
    if not light.basis.shows_light:
        raise FileError(path, "shows nothing of the light, so it cannot be the reference")
    is_usual = _CARD_KELVIN[0] <= light.cct_kelvin <= _CARD_KELVIN[1] and abs(light.duv) <= _CARD_DUV
    if not is_usual and light.space.rgb_from_xyz is not None:
        raise FileError(
            path,
            "is all one colour, which is not that of a grey card under a usual light, so it cannot be the reference; "
            "if it is a card, pass --region grey=all",
        )
    return light, [Note(Topic.REFERENCE, "the reference is all one colour, so it was taken for a grey card")]
