"""What to do about a light: how much of its colour to remove, and whether a person should look."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from greycard import data
from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.temperature import MAX_CCT_KELVIN
from greycard.inference.belief import Basis, Belief
from greycard.inference.estimate import Estimate, summarise
from greycard.inference.explanations import Verdict, verdict_chances
from greycard.notes import Note, Topic

Intent = Literal["natural", "neutral"]

# Distances in log chroma. The first is about 4 ΔE2000 over a photo; the second leaves white plainly tinted.
SEEN_CHANGE_UV, SEEN_CAST_UV = 0.11, 0.2
_INVISIBLE_UV = 0.003  # Under half an 8-bit level at middle grey.
_TRANSITION_NATS = 0.8  # From keeping a colour to removing it whole. It is not a step, so that video can glide.


def decide(belief: Belief, intent: Intent = "natural", light_uv: np.ndarray | None = None) -> Estimate:
    """Turn a belief into an estimate. `light_uv` takes the place of the posterior's median as the light."""
    if belief.basis is Basis.NO_COLOUR:
        found = Estimate(np.ones(3), belief.space, 0.0)
    elif belief.basis is Basis.NOTHING:
        found = _unshown(belief)
    else:
        light_uv = belief.posterior.median_uv if light_uv is None else light_uv
        content = belief.content if intent == "natural" and belief.basis is Basis.PICTURE else None
        found = (_for_photo if belief.space.rendered else _for_sensor)(belief, light_uv, content)
    notes = belief.notes + found.notes
    if belief.basis.shows_light and found.cct_kelvin >= MAX_CCT_KELVIN:
        notes += (Note(Topic.TEMPERATURE, "the light is bluer than any temperature describes"),)
    return replace(found, faces=belief.faces, notes=notes, as_shot=belief.as_shot, basis=belief.basis)


def share_to_remove(chances: np.ndarray, costs: np.ndarray, size_uv: ArrayLike = SEEN_CAST_UV) -> np.ndarray:
    """Return how much of the light's colour to remove, given (..., verdicts) chances and its (...) size.

    `costs` are those of acting against each verdict: of changing what was right or wanted, and of leaving a cast.
    The harm of a wrong change grows faster with its size than that of a cast left, so a larger one needs better odds.
    """
    weighed = chances * costs + 1e-30
    harm = weighed[..., : Verdict.CAST].sum(axis=-1) * np.maximum(np.divide(size_uv, SEEN_CAST_UV), 1)
    log_odds = np.log(weighed[..., Verdict.CAST] / harm)
    return np.clip(0.5 + log_odds / _TRANSITION_NATS, 0, 1)


def visible_risks(
    cast_chance: float, removed_uv: np.ndarray, casts_uv: np.ndarray, probabilities: np.ndarray
) -> tuple[float, float]:
    """Return the chance that removing (2,) `removed_uv` visibly spoils a photo, and that it leaves a visible cast."""
    left = probabilities @ (np.hypot(*(casts_uv - removed_uv).T) > SEEN_CAST_UV)
    return (1 - cast_chance) * float(np.hypot(*removed_uv) > SEEN_CHANGE_UV), cast_chance * float(left)


def share_wanted(belief: Belief) -> float:
    """Return how much of its lights' colour a picture should keep, given that something about them is to be mended."""
    if belief.content is None:
        return 0.0
    lights, probabilities = belief.posterior.support
    right, mood, made, cast = verdict_chances(belief.content, lights - _seen_uv(belief), probabilities)
    # A sensor records nothing that was made, and gains from the estimate even where its camera was nearly right.
    chances = np.array([0, mood, made * belief.space.rendered, cast + right])
    return 1 - float(share_to_remove(chances, _settings()["costs"] if belief.space.rendered else np.ones(len(Verdict))))


def _seen_uv(belief: Belief) -> np.ndarray:
    return np.zeros(2) if belief.as_shot is None else uv_from_white(belief.as_shot, belief.space)


def _settings() -> Mapping[str, np.ndarray]:
    return data.load("decision")


def _unshown(belief: Belief) -> Estimate:
    kept = np.ones(3) if belief.space.rendered else belief.as_shot
    action = "a typical light is assumed" if kept is None else "no cast is removed"
    note = Note(Topic.NOTHING_SHOWN, f"the picture is one colour, black or too small to show the light, so {action}")
    found = summarise(belief.posterior, belief.space, None if kept is None else uv_from_white(kept, belief.space))
    return replace(found, white=found.white if kept is None else kept, needs_review=True, notes=(note,))


def _for_photo(belief: Belief, light_uv: np.ndarray, content: np.ndarray | None) -> Estimate:
    support, settings = belief.posterior.support, _settings()
    chances = np.eye(len(Verdict))[Verdict.CAST] if content is None else verdict_chances(content, *support)
    removed_uv = share_to_remove(chances, settings["costs"], np.hypot(*light_uv)) * light_uv
    found = summarise(belief.posterior, belief.space, removed_uv)
    if np.hypot(*removed_uv) < _INVISIBLE_UV:  # A photo that needs nothing keeps every pixel.
        found = replace(found, white=np.ones(3))
    spoilt, left = np.greater(visible_risks(chances[Verdict.CAST], removed_uv, *support), settings["risk_limits"])
    notes = []
    if spoilt:
        notes.append(Note(Topic.DOUBT, "the colour that was removed may have been wanted"))
    elif left:
        notes.append(Note(Topic.DOUBT, "a cast may remain"))
    elif np.hypot(*(light_uv - removed_uv)) > SEEN_CHANGE_UV and chances.argmax() != Verdict.RIGHT:
        notes.append(_KEPT)
    return replace(found, needs_review=bool(spoilt or left), notes=tuple(notes))


def _for_sensor(belief: Belief, light_uv: np.ndarray, content: np.ndarray | None) -> Estimate:
    """The light is reported whole. A mood keeps the colour that the camera's own balance, or daylight, gave it."""
    found = summarise(belief.posterior, belief.space, light_uv)
    if content is None:
        return found
    kept = share_wanted(belief)
    return replace(found, wanted_uv=kept * (light_uv - _seen_uv(belief)), notes=found.notes + (_KEPT,) * bool(kept))


_KEPT = Note(Topic.COLOUR_KEPT, "the light's colour looks wanted, so it is kept; the intent neutral removes it")
