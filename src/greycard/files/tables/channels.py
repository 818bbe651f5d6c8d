"""Telling channels by the names of their columns."""

import re
from collections.abc import Sequence

from greycard.errors import GreycardError

RGB = ("R", "G", "B")

_WORDS = {"r": "red rot rouge rojo rosso", "g": "green grün vert verde", "b": "blue blau bleu azul blu"}
_LETTERS = {word: letter for letter, words in _WORDS.items() for word in words.split()} | {c: c for c in "rgbxyzlms"}
_NOT_A_LEVEL = re.compile(r"gains?|mul|mult|multipliers?|coeffs?|coefficients?|log|sd|std|stdev|sigma|var|error")
_NUMBERED = re.compile(r"(\D*)(\d+)\W*")


def channel_order(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return the position among `names` of each wanted channel.

    "R", "red", "illum_r" and "QE Red (%)" name one channel. Columns that have no names, or only numbers, are in order.
    """
    found = [_position(names, name) for name in wanted]
    if None not in found and len(set(found)) == len(wanted):
        return [position for position in found if position is not None]
    if len(names) != len(wanted):
        raise GreycardError(f"there are {len(names)} columns of numbers for the {len(wanted)} channels {_list(wanted)}")
    if not any(names):
        return list(range(len(names)))
    numbered = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    if len(numbered) == len(names) and len({match[1] for match in numbered}) == 1:
        return sorted(range(len(names)), key=lambda position: int(numbered[position][2]))
    raise GreycardError(f"the columns are named {_list(names)}, but the channels needed are {_list(wanted)}")


def usual_names(names: Sequence[str]) -> Sequence[str]:
    """Return R, G, B, or X, Y, Z, or L, M, S if `names` holds those in any order, and otherwise `names`."""
    letters = {_letter(name) for name in names}
    return next((tuple(usual.upper()) for usual in ("rgb", "xyz", "lms") if set(usual) <= letters), names)


def _position(names: Sequence[str], wanted: str) -> int | None:
    """Take the name as it is spelt, then in any case, then by the channel that it speaks of."""
    for key in (str, lambda name: _words(name) or None, _letter):
        matches = [position for position, name in enumerate(names) if key(wanted) and key(name) == key(wanted)]
        if len(matches) == 1:
            return matches[0]
    return None


def _letter(name: str) -> str | None:
    words = _words(re.sub(r"\(.*\)|\[.*\]", "", name))
    letters = {_LETTERS[word] for word in words if word in _LETTERS} or set(map(_LETTERS.get, _words(name))) - {None}
    return letters.pop() if len(letters) == 1 and not any(map(_NOT_A_LEVEL.fullmatch, _words(name))) else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _list(names: Sequence[str]) -> str:
    return ", ".join(name or "(no name)" for name in names)
