"""What the user can do to a group. Each function returns new groups, with the light that follows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from greycard.colorimetry.chroma import rgb_from_uv, uv_from_white, uv_from_xyz
from greycard.colorimetry.spaces import REFERENCE
from greycard.colorimetry.temperature import Temperature
from greycard.errors import GreycardError
from greycard.files.decisions import Click, Group, Key, Member
from greycard.inference.combine.shoot import Shot, place, pool_shots
from greycard.inference.decision import Intent
from greycard.notes import Topic
from greycard.workflows.editing.clicks import has_click, stored_uv, with_clicks
from greycard.workflows.options import Options
from greycard.workflows.pipeline import conclude

Settle: TypeAlias = Callable[[Group], Group]  # `settled`, given the shots and the options.

_LONG_PAUSE_S = 600


def propose(members: Sequence[Member], shots: Sequence[Shot], options: Options) -> tuple[list[Group], list[int | None]]:
    """Group photos by their light, as `--match` does, and estimate each group's. Each photo's scene is returned too."""
    parts: dict[int, list[tuple[Member, Shot]]] = {}
    shots = place(shots)
    for member, shot in zip(members, shots, strict=True):
        parts.setdefault(shot.group, []).append((replace(member, offset=stored_uv(shot.offset_uv)), shot))
    taste = Group(light=(0, 0), photos=(), intent=options.intent, strength=options.strength)
    taste = replace(taste, warmth_mired=options.warmth_mired, mixed=options.mixed)
    proposed = []
    for photos, placed in (zip(*part, strict=True) for part in parts.values()):
        whole = settled(replace(taste, photos=photos), placed, options)
        proposed += [replace(whole, photos=tuple(photos[index] for index in run)) for run in _runs(placed)]
    return proposed, [shot.scene for shot in shots]


def _runs(shots: Sequence[Shot]) -> list[list[int]]:
    """Divide a group at long pauses. The parts share an estimate, but may differ by more than a click's error."""
    times = np.array([shot.clues.time_s if shot.clues else np.nan for shot in shots])
    order = np.argsort(times)
    return [sorted(run.tolist()) for run in np.split(order, np.flatnonzero(np.diff(times[order]) > _LONG_PAUSE_S) + 1)]


def settled(group: Group, shots: Sequence[Shot], options: Options) -> Group:
    """Return the group with the light that its shots, its clicks and its intent give, or that was set by hand.

    Once the user has a verdict, the doubt that was there stays on record, and the group keeps its place in the list.
    """
    measured = has_click(group.photos, "grey")
    belief = with_clicks(pool_shots(shots[:1] if measured else shots), group.photos)
    found = conclude(belief, replace(options, intent=group.intent, mixed=False))
    said = {note.topic: str(note) for note in found.notes}
    doubt = said.get(Topic.DOUBT) or said.get(Topic.NOTHING_SHOWN, "the light is uncertain")
    group = replace(
        group,
        light=stored_uv(uv_from_white(found.removed, found.space)),
        raw=not found.space.rendered,
        radius_deg=round(found.radius_deg, 1),
        doubt=group.doubt if group.verdict else doubt if found.needs_review else None,
        note=said.get(Topic.COLOUR_KEPT),
    )
    return _as_set(group)


def _as_set(group: Group) -> Group:
    for member in group.photos:
        if member.kelvin is not None:
            uv = uv_from_xyz(Temperature(member.kelvin, member.tint).xyz)
            return replace(group, light=stored_uv(uv - member.offset), radius_deg=None, note=None)
    return group


def temperature_of(group: Group, member: Member) -> Temperature:
    """Return the light of one of a group's photos."""
    if member.kelvin is not None:
        return Temperature(member.kelvin, member.tint)
    return Temperature.nearest(REFERENCE.xyz_from_rgb @ rgb_from_uv(np.add(group.light, member.offset)))


def _unmarked(photos: Iterable[Member], keep: Collection[str] = ()) -> tuple[Member, ...]:
    """Return the photos with no light set by hand, and only the clicks of the kinds in `keep`."""
    return tuple(
        replace(each, kelvin=None, tint=0.0, clicks=tuple(click for click in each.clicks if click.kind in keep))
        if each.is_marked
        else each
        for each in photos
    )


def adjusted(
    group: Group, key: Key, kelvin: float | None = None, tint: float | None = None, strength: float | None = None
) -> Group:
    """Set by hand the strength, or the temperature or tint that one photo's light has. The others follow."""
    if strength is not None and not 0 <= strength <= 2:
        raise GreycardError(f"strength must be 0 to 2, not {strength}")
    group = replace(group, verdict="accepted", strength=group.strength if strength is None else strength)
    if kelvin is None and tint is None:
        return group
    now = temperature_of(group, next(each for each in group.photos if each.key == key))
    light = Temperature(round(now.kelvin if kelvin is None else kelvin), round(now.tint if tint is None else tint, 1))
    photos = _unmarked(group.photos, keep=("grey", "skin"))
    photos = tuple(replace(each, kelvin=light.kelvin, tint=light.tint) if each.key == key else each for each in photos)
    return _as_set(replace(group, photos=photos))


def clicked(group: Group, key: Key, click: Click, settle: Settle, *, add: bool = False) -> Group:
    """Take a click in place of the earlier ones, or `add` it to those of its kind.

    Whoever points at a face wants it to look right, so none of the light's colour is kept.
    """
    photos = _unmarked(group.photos, keep=[click.kind] * add)
    photos = tuple(replace(each, clicks=(*each.clicks, click)) if each.key == key else each for each in photos)
    intent = "neutral" if click.kind == "skin" else group.intent
    return settle(replace(group, photos=photos, intent=intent, verdict="accepted"))


def with_intent(group: Group, intent: Intent, settle: Settle) -> Group:
    """Go back to the estimate, under an intent. Clicks on faces are a part of the estimate, and stay."""
    return settle(replace(group, photos=_unmarked(group.photos, keep=["skin"]), intent=intent, verdict="accepted"))


def with_mixed(group: Group, mixed: bool, settle: Settle) -> Group:
    """Switch mixed light on or off. The main light stays, unless it must move for a clicked spot to stay right."""
    group = replace(group, mixed=mixed, verdict="accepted")
    return settle(group) if any(each.clicks for each in group.photos) else group


def reset(group: Group, options: Options, settle: Settle) -> Group:
    """Forget all that the user said of a group, but for which photos are in it."""
    fresh = replace(group, photos=_unmarked(group.photos), verdict=None, mixed=options.mixed)
    return settle(replace(fresh, intent=options.intent, strength=options.strength, warmth_mired=options.warmth_mired))


def split(group: Group, keys: Collection[Key], settle: Settle) -> tuple[Group, Group]:
    """Return what stays, and a new group of `keys`. Clicks go with their photos.

    What stays keeps a light that the user has seen and approved, unless that came from a photo that leaves.
    """
    staying, leaving = (tuple(each for each in group.photos if (each.key in keys) == goes) for goes in (False, True))
    if not (staying and leaving):
        raise GreycardError("select some of the group's photos to split off, but not all")

    def afresh(photos: tuple[Member, ...]) -> Group:
        middle = np.median([each.offset for each in photos], axis=0)
        photos = tuple(replace(each, offset=stored_uv(each.offset - middle)) for each in photos)
        verdict = group.verdict if any(each.is_marked for each in photos) else None
        return settle(replace(group, photos=photos, verdict=verdict))

    holds = group.verdict == "original" or (group.verdict and not any(each.is_marked for each in leaving))
    return replace(group, photos=staying) if holds else afresh(staying), afresh(leaving)


def joined(group: Group, other: Group, settle: Settle) -> Group:
    """Put a group into `other`. The light of one that the user has approved holds, and that of `other` first."""
    if group is other or group.raw != other.raw:
        raise GreycardError("choose another group; raw files and rendered photos never share a light")
    leader, follower = (group, other) if group.verdict and not other.verdict else (other, group)
    both = replace(leader, photos=leader.photos + _unmarked(follower.photos))
    return both if leader.verdict else settle(both)


def overlaid(decided: Sequence[Group], proposed: Iterable[Group]) -> list[Group]:
    """Return the groups that are in force: the decided ones first, and then the proposals about other photos.

    A photo that is proposed together with decided ones follows them, so a click reaches frames that are read later.
    """
    homes = {each.key: (index, each) for index, group in enumerate(decided) for each in group.photos}
    groups = list(decided)
    for proposal in proposed:
        free = [each for each in proposal.photos if each.key not in homes]
        if len(free) == len(proposal.photos):
            groups.append(proposal)
        elif free:
            known = [(*homes[each.key], each) for each in proposal.photos if each.key in homes]
            home = Counter(index for index, *_ in known).most_common(1)[0][0]
            shift = np.median([np.subtract(own.offset, new.offset) for at, own, new in known if at == home], axis=0)
            followers = (replace(each, offset=stored_uv(each.offset + shift)) for each in free)
            groups[home] = replace(groups[home], photos=(*groups[home].photos, *followers))
    return groups
