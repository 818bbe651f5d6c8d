"""Words for people: counts, temperatures, and file names, which may hold any byte, as text that does nothing."""

import re
from os import PathLike

# Controls, line separators, marks that reverse the direction of text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BLUEST_KELVIN = 50000
_MOST_NAMED = 5


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match[0])[1:-1]


def printable(text: str | PathLike[str]) -> str:
    """Return `text` on one line, with whatever a terminal would act on, or could not encode, as an escape."""
    return _UNSAFE.sub(_escape, str(text))


def kelvin_text(cct_kelvin: float) -> str:
    """Return a temperature with its unit. One at the bound stands for all that are bluer."""
    return f"{cct_kelvin:.0f} K" if round(cct_kelvin) < _BLUEST_KELVIN else f">{_BLUEST_KELVIN} K"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
