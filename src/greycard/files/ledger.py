"""The record of what greycard wrote: one hidden file in each folder that holds outputs.

It lies beside the outputs and not in them, since a copy may have to equal its source byte for byte, and
extended attributes do not survive memory cards or archives. It holds digests and no names. A line is appended
before its output takes its final name, so a run that stops anywhere leaves no output unrecorded, and a line
counts only while a file matches it. Losing lines is safe: an unknown file is never replaced.
"""

import hashlib
import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from greycard.errors import FileError
from greycard.files.atomic import NO_LINKS, lock

LEDGER_NAME = ".greycard-outputs"
_VERSION = "greycard-1"
_DIGITS = 24
_HEAD_BYTES = 8192


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


def content_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]


def _name_digest(name: str) -> str:
    return digest(os.fsencode(unicodedata.normalize("NFC", name)))


class Original:
    """An input, known by its name and content wherever it lies. Each digest is found when it is first needed."""

    def __init__(self, path: str) -> None:
        self.path = path

    @cached_property
    def label(self) -> str:
        """Its name and size, which rule most other files out."""
        size = os.path.getsize(self.path) if os.path.exists(self.path) else None
        return _name_digest(f"{os.path.basename(self.path)}/{size}")

    @cached_property
    def stamp(self) -> str:
        """What saves reading a file that has not moved. The head tells apart cards whose clocks and inodes agree."""
        with open(self.path, "rb") as file:
            status = os.fstat(file.fileno())
            return digest(
                f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}".encode() + file.read(_HEAD_BYTES)
            )

    @cached_property
    def content(self) -> str:
        return content_digest(self.path)

    def words(self) -> tuple[str, str, str]:
        try:
            return self.label, self.stamp, self.content
        except OSError as error:
            raise FileError(self.path, error.strerror or str(error)) from error


class Record(NamedTuple):
    """One output, as the words of its line. Those of the source are dashes if no one file made it."""

    name: str
    size: str
    mtime_ns: str
    content: str
    settings: str
    source_label: str = "-"
    source_stamp: str = "-"
    source_content: str = "-"

    @classmethod
    def of(cls, name: str, file: Path, settings: str, source_words: tuple[str, ...]) -> Self:
        """Describe `file`, which is about to be given `name`."""
        status = file.stat()
        size, mtime_ns = str(status.st_size), str(status.st_mtime_ns)
        return cls(_name_digest(name), size, mtime_ns, content_digest(file), settings, *source_words)

    def came_from(self, source: Original) -> bool:
        with suppress(OSError):
            return self.source_label == source.label and (
                self.source_stamp == source.stamp or self.source_content == source.content
            )
        return False

    def append_to(self, folder: Path) -> None:
        descriptor = os.open(folder / LEDGER_NAME, os.O_WRONLY | os.O_APPEND | os.O_CREAT | NO_LINKS, 0o666)
        with open(descriptor, "ab") as file:
            lock(descriptor, wait=True)  # Appending is not atomic on network file systems.
            file.write(f"\n{_VERSION} {' '.join(self)} .".encode())  # The ends mark a line that a full disk cut short.


class Ledger:
    """The records of one folder, as they were when it was read."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._current: dict[str, Record | None] = {}
        self._by_name: dict[str, list[Record]] = defaultdict(list)
        self._by_size: dict[str, list[Record]] = defaultdict(list)
        path = Path(folder, LEDGER_NAME)
        with suppress(OSError):
            for line in reversed(path.read_text("ascii", "replace").splitlines() if path.is_file() else ()):
                words = line.split()
                if len(words) == len(Record._fields) + 2 and (words[0], words[-1]) == (_VERSION, "."):
                    record = Record(*words[1:-1])
                    self._by_name[record.name].append(record)
                    self._by_size[record.size].append(record)

    def history(self, name: str) -> list[Record]:
        """Return the records of all that was written under a name, the latest first."""
        return self._by_name.get(_name_digest(name), [])

    def current(self, name: str) -> Record | None:
        """Return the record of the file that has this name now; None if it was changed, or is not greycard's."""
        if not self.history(name):
            return None
        if name not in self._current:
            self._current[name] = self._matching(name, self.history(name))
        return self._current[name]

    def last(self, name: str) -> Record:
        """Return the record of what greycard last left under a name that has a history."""
        return self.current(name) or self.history(name)[0]

    def holds_copy(self, name: str) -> bool:
        """Whether a file is an output, perhaps renamed. One that equals its source is known only by its own name."""
        if self.current(name):
            return True
        with suppress(OSError):
            alike = self._by_size.get(str(os.path.getsize(os.path.join(self._folder, name))), [])
            return bool(self._matching(name, [each for each in alike if each.content != each.source_content], False))
        return False

    def _matching(self, name: str, records: list[Record], trust_time: bool = True) -> Record | None:
        path = os.path.join(self._folder, name)
        with suppress(OSError):
            status = os.lstat(path)
            records = [each for each in records if each.size == str(status.st_size)]
            if records and not os.path.islink(path):
                timed = [each for each in records if trust_time and each.mtime_ns == str(status.st_mtime_ns)]
                content = timed[0].content if timed else content_digest(path)
                return next((each for each in timed or records if each.content == content), None)
        return None
