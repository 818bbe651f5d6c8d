"""A session as the plain values that the page shows."""

from collections import Counter, defaultdict
from typing import Any
from weakref import WeakKeyDictionary

from greycard.files.decisions import Group, Member
from greycard.files.editors.known import EDITORS
from greycard.files.stills import FORMATS, RAW_SUFFIXES
from greycard.files.text import kelvin_text, printable
from greycard.workflows.batch.discover import suffix_of
from greycard.workflows.editing.clicks import has_click
from greycard.workflows.editing.export import Export
from greycard.workflows.editing.groups import temperature_of
from greycard.workflows.editing.session import Session
from greycard.workflows.light_map import map_key

_MOST_LISTED = 200
_summaries: WeakKeyDictionary[Group, dict[str, Any]] = WeakKeyDictionary()


def shoot(session: Session) -> dict[str, Any]:
    """Return what never changes."""
    folder, suffixes = session.folder, {suffix_of(source.path) for source in session.batch.sources}
    return {
        "title": printable(folder.name),
        "file": printable(session.file),
        "output": printable(folder.parent / f"{folder.name}-balanced"),
        "names": [printable(source.name) for source in session.batch.sources],
        "editors": list(EDITORS) if suffixes & RAW_SUFFIXES else [],
        "hasDng": ".dng" in suffixes,
        "formats": [each.suffixes[0][1:] for each in FORMATS.values() if each.writable],
    }


def state(session: Session) -> dict[str, Any]:
    """Return the groups: the doubtful first, and of those the largest; then the rest in the order of their photos."""
    layout, reader, members = session.layout(), session.reader, defaultdict(list)
    for index, (group, _) in sorted(layout.homes.items()):
        members[group].append(index)
    ordered = sorted(members, key=lambda group: -len(members[group]) if group.doubt else 0)
    for group in ordered:
        if group not in _summaries:
            _summaries[group] = _summary(group, layout.homes[members[group][0]][1])
    errors = dict(reader.errors)
    return {
        "revision": layout.revision,
        "groups": [_summaries[group] | {"photos": members[group]} for group in ordered],
        "mixedLight": sorted(index for index, frame in dict(reader.frames).items() if frame.has_mixed_light),
        "failed": [[index, printable(cause)] for index, cause in sorted(errors.items())],
        "read": None if reader.done.is_set() else len(errors.keys() | set(reader.frames)),
        "steps": session.steps,
        "saveError": session.save_error and printable(session.save_error),
        "readError": session.read_error and printable(session.read_error),
    }


def _summary(group: Group, first: Member) -> dict[str, Any]:
    by_hand = any(each.kelvin is not None for each in group.photos)
    clicks = (kind for kind in ("grey", "skin") if has_click(group.photos, kind))
    is_cast = any(group.light) or any(any(each.offset) for each in group.photos)
    look = group.light, group.verdict == "original", group.strength, group.warmth_mired, first.offset
    return {
        "kelvin": round(temperature_of(group, first).kelvin),
        "unchanged": not (group.warmth_mired or (group.strength and (group.raw or group.mixed or is_cast))),
        "mixed": group.mixed and group.verdict != "original",
        "raw": group.raw,
        "doubt": group.doubt and printable(group.doubt),
        "verdict": group.verdict,
        "source": "hand" if by_hand else next(clicks, "estimate"),
        "look": f"{hash((look, group.mixed and group.intent)):x}",  # Its pictures change when this does.
    }


def photo(session: Session, index: int) -> dict[str, Any]:
    """Return the settings of one photo."""
    group, member = session.home(index)
    light, frame = temperature_of(group, member), session.reader.frames.get(index)
    notes = [group.note, *(frame.thumbnail.notes if frame else ())]
    mixed = session.mixed_light(index, group, member)
    return {
        "lights": [[each.colour, kelvin_text(each.cct_kelvin), each.share] for each in map_key(mixed)] if mixed else [],
        "kelvin": round(light.kelvin),
        "tint": round(light.tint),
        "strength": group.strength,
        "intent": group.intent,
        "radius": group.radius_deg,
        "clicks": [{"kind": click.kind, "x": click.x, "y": click.y} for click in member.clicks],
        "notes": [printable(note) for note in notes if note],
    }


def export(run: Export | None) -> dict[str, Any] | None:
    if run is None:
        return None
    finished, outcomes = run.finished.is_set(), list(run.outcomes)
    counts = Counter(state for _, state, _ in outcomes)
    return {
        "done": run.done,
        "total": run.total,
        "finished": finished,
        "stopped": run.stopped,
        "written": counts["written"],
        "left": [
            [printable(why), n]
            for why, n in Counter(why or "" for _, state, why in outcomes if state == "left").items()
        ],
        "failed": counts["failed"],
        "failures": [printable(f"{path}: {why}") for path, state, why in outcomes if state == "failed"][:_MOST_LISTED],
        "advice": run.advice if counts["written"] else None,
        "unmixed": run.unmixed,
        "error": run.error and printable(run.error),
    }
