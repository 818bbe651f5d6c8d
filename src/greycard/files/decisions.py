"""The decisions file: what the user did in the editor, beside the lights that came of it.

Applying the file reads only those lights, so it gives the same result when the estimator has changed. Lights are
in reference log chroma, which belongs to no one camera. A field that has its default is left out. Mixed light is the
exception: how a photo's lights lie around the stored one is found again.
"""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias

from greycard.errors import FileError
from greycard.files.atomic import atomic_path
from greycard.files.blame import blamed

FORMAT, VERSION = "greycard-decisions", 1
_MOST_BYTES = 256 << 20

Uv: TypeAlias = tuple[float, float]
Key: TypeAlias = tuple[str, str]
ClickKind: TypeAlias = Literal["grey", "skin"]
_Check: TypeAlias = Callable[[Any], Any]


def _number(low: float, high: float) -> _Check:
    def check(value: Any) -> float:
        if type(value) not in (int, float) or not low <= value <= high:
            raise ValueError(f"must be a number from {low:g} to {high:g}, not {value!r:.40}")
        return float(value)

    return check


def _one_of(*choices: object) -> _Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"must be {' or '.join(map(json.dumps, choices))}, not {value!r:.40}")
        return value

    return check


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be text, not {value!r:.40}")
    return value


def _uv(value: Any) -> tuple[float, ...]:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError(f"must be two numbers, not {value!r:.40}")
    return tuple(map(_number(-20, 20), value))


def _list_of(kind: type) -> _Check:
    def check(value: Any) -> tuple:
        if not isinstance(value, list):
            raise ValueError("must be a list")
        return tuple(_parsed(kind, each, f"no. {number}: ") for number, each in enumerate(value, 1))

    return check


def _stored(check: _Check, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True, slots=True)
class Click:
    """Something grey or a face, at fractions of the upright photo's width and height, and the colour found there.

    `sd` is how closely a grey gives the light, and `level` is where skin lies on the tone curve. Under mixed
    light, `local` is how far the light at the spot lies from the photo's main light.
    """

    kind: ClickKind = _stored(_one_of("grey", "skin"))
    x: float = _stored(_number(0, 1))
    y: float = _stored(_number(0, 1))
    colour: Uv = _stored(_uv)
    sd: float = _stored(_number(1e-4, 100), 0.01)
    level: float = _stored(_number(-1, 1), 0.0)
    local: Uv = _stored(_uv, (0.0, 0.0))


@dataclass(frozen=True, slots=True)
class Member:
    """A photo of a group, with what the user did on it.

    Attributes:
        path: From the folder of the decisions file, with forward slashes.
        fingerprint: A digest of a part of its content.
        taken: When it was taken, by its camera's clock.
        offset: How far its own cast lies from the group's light.
        clicks: Those on this photo.
        kelvin, tint: Its light, if the user set the group's by hand while looking at it.
    """

    path: str = _stored(_text)
    fingerprint: str = _stored(_text)
    taken: str | None = _stored(_text, None)
    offset: Uv = _stored(_uv, (0.0, 0.0))
    clicks: tuple[Click, ...] = _stored(_list_of(Click), ())
    kelvin: float | None = _stored(_number(2000, 50000), None)
    tint: float = _stored(_number(-150, 150), 0.0)

    @property
    def key(self) -> Key:
        return self.path, self.fingerprint

    @property
    def is_marked(self) -> bool:
        return bool(self.clicks) or self.kelvin is not None


@dataclass(frozen=True, kw_only=True, eq=False)
class Group:
    """The photos under one light.

    Attributes:
        light: The colour that is made neutral, at a strength of 1.
        raw: Whether they hold sensor data.
        mixed: Whether each part of a photo gets its own light. `light` is then the main one, and the rest follow it.
        verdict: What the user made of the result; None before they say.
        radius_deg, doubt, note: How sure the estimate was, why it needed a look, and what else there is to say.
    """

    light: Uv = _stored(_uv)
    raw: bool = _stored(_one_of(True, False), False)
    verdict: Literal["accepted", "original"] | None = _stored(_one_of("accepted", "original"), None)
    intent: Literal["natural", "neutral"] = _stored(_one_of("natural", "neutral"), "natural")
    mixed: bool = _stored(_one_of(True, False), False)
    strength: float = _stored(_number(0, 2), 1.0)
    warmth_mired: float = _stored(_number(-200, 200), 0.0)
    radius_deg: float | None = _stored(_number(0, 180), None)
    doubt: str | None = _stored(_text, None)
    note: str | None = _stored(_text, None)
    photos: tuple[Member, ...] = _stored(_list_of(Member))


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """The groups, the names of the space and the camera that were given, and the folder from which paths start."""

    space: str | None = _stored(_text, None)
    camera: str | None = _stored(_text, None)
    groups: tuple[Group, ...] = _stored(_list_of(Group))
    folder: str = ""


def _parsed(kind: type, content: Any, place: str = "") -> Any:
    if not isinstance(content, dict):
        raise ValueError(f"{place}must be an object")
    known, values = {each.name: each for each in fields(kind) if each.metadata}, {}
    for name in content.keys() - known.keys():
        raise ValueError(f"{place}has an unknown field {name!r:.40}")
    for name, each in known.items():
        try:
            if content.get(name) is not None:
                values[name] = each.metadata["check"](content[name])
            elif each.default is MISSING:
                raise ValueError("is missing")
        except ValueError as error:
            raise ValueError(f"{place}{name} {error}") from None
    return kind(**values)


def read_decisions(path: str | os.PathLike[str]) -> Decisions:
    """Read a decisions file, or raise a `FileError` that says what is wrong with it."""
    with blamed(Path(path)), open(path, "rb") as file:
        encoded = file.read(_MOST_BYTES)
    try:
        content = json.loads(encoded)
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not a decisions file, as it is not valid JSON: {error}") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise FileError(path, "is not a decisions file of `greycard edit`")
    version = content.pop("version", None)
    if version != VERSION:
        is_newer = isinstance(version, int | float) and version > VERSION
        advice = "a newer greycard wrote it, so upgrade" if is_newer else "it is damaged"
        raise FileError(path, f"has version {version!r:.40}, and this greycard reads version {VERSION}: {advice}")
    try:
        found = _parsed(Decisions, content)
    except ValueError as error:
        raise FileError(path, f"is damaged: {error}") from None
    keys = [member.key for group in found.groups for member in group.photos]
    if len(set(keys)) < len(keys):
        raise FileError(path, "is damaged: a photo is listed twice")
    groups = tuple(group for group in found.groups if group.photos)
    return Decisions(space=found.space, camera=found.camera, groups=groups, folder=str(Path(path).resolve().parent))


def _plain(value: Any) -> dict[str, Any]:
    stored = ((each, getattr(value, each.name)) for each in fields(value) if each.metadata)
    return {each.name: given for each, given in stored if given != each.default}


def _with_rows(content: Mapping[str, Any], name: str, rows: list[str], indent: str) -> str:
    """Return an object whose last field is a list, with one of its `rows` to a line."""
    head = json.dumps({key: value for key, value in content.items() if key != name})[:-1]
    return f'{head}, "{name}": [' + ",".join(f"\n{indent}  {row}" for row in rows) + f"\n{indent}]}}"


def decisions_text(decisions: Decisions) -> str:
    groups = [
        _with_rows(_plain(group), "photos", [json.dumps(each, default=_plain) for each in group.photos], "  ")
        for group in decisions.groups
    ]
    return _with_rows({"format": FORMAT, "version": VERSION, **_plain(decisions)}, "groups", groups, "") + "\n"


def write_decisions(path: Path, decisions: Decisions) -> None:
    """Replace the file in one step, once its content is on the disk."""
    with atomic_path(path, overwrite=True) as temporary, temporary.open("wb") as file:
        file.write(decisions_text(decisions).encode())
        file.flush()
        os.fsync(file.fileno())
