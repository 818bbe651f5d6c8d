"""The planner, which alone decides what may be written or replaced.

An input is never written. A file is replaced only if greycard wrote it, nobody has changed it since, and the
user asked. An output is done only if the same input and the same settings made it.
"""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import Enum
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from greycard.errors import FileError
from greycard.files.atomic import atomic_path, narrow
from greycard.files.ledger import Ledger, Original, Record, content_digest, digest
from greycard.inference.estimate import Estimate
from greycard.workflows.options import Options

PathLike: TypeAlias = str | os.PathLike[str]
Overwrite: TypeAlias = bool | Literal["outdated"]  # The last replaces only what other settings made.

_NEVER = "so it is never overwritten: move it, or choose another output"
_CHANGED = "has been changed since greycard wrote it"


@dataclass(frozen=True, slots=True)
class Output:
    """Leave to write one file. It travels to the workers.

    Attributes:
        path: Where it goes.
        source: The one input that it is made from, if there is one.
        settings: A digest of whatever else decides its content; with a dash, it never counts as done.
        private_as: Files and folders. Whoever cannot read them all cannot read the output.
        found: The `file_state` of what was at `path` when this was planned.
        replaces: The digest of that file's content.
        done: Why nothing needs to be written, if so.
    """

    path: str
    source: str | None = None
    settings: str = "-"
    private_as: tuple[str, ...] = ()
    found: tuple[int, ...] | None = None
    replaces: str | None = None
    done: str | None = None

    def under(self, folder: str) -> "Output":
        """Return the same leave, with relative paths taken from `folder`."""
        path, *private_as = (os.path.join(folder, each) for each in (self.path, *self.private_as))
        source = self.source and os.path.join(folder, self.source)
        return replace(self, path=path, source=source, private_as=tuple(private_as))

    def settled(self) -> "Output":
        """Plan again if the file has changed: another run, or a worker that then died, may have written it."""
        if file_state(self.path) == self.found:
            return self
        return Planner().output(self.path, self.source, self.settings, self.private_as)


def file_state(path: PathLike) -> tuple[int, ...] | None:
    """Return a value that changes when the file is written; None if there is no file."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _identity(path: PathLike) -> tuple[int, int] | None:
    """Return what all names of one file share, through links and letter case."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Planner:
    """Decides on the outputs of one run, given all that the run reads and whether the user asked to overwrite."""

    def __init__(self, inputs: Iterable[PathLike] = (), overwrite: Overwrite = False) -> None:
        self._inputs, self._overwrite = {_identity(path) for path in inputs} - {None}, overwrite
        self.ledger = lru_cache(maxsize=8)(Ledger)

    def is_input(self, target: PathLike) -> bool:
        return _identity(target) in self._inputs

    def spare_inputs(self, target: PathLike) -> None:
        """Refuse a target that is an input. A sidecar, which is edited and not replaced, needs no more leave."""
        if self.is_input(target):
            raise FileError(target, "is an input, which is never overwritten: choose another output")

    def output(
        self,
        target: PathLike,
        source: str | None = None,
        settings: str = "-",
        private_as: Iterable[str] = (),
        *,
        named: bool = False,
    ) -> Output:
        """Return leave to write `target`, or raise a `FileError` that says why there is none.

        The output of another source is replaced only if the user `named` the target itself.
        """
        self.spare_inputs(target)
        output = Output(os.fspath(target), source, settings, tuple(private_as), file_state(target))
        if output.found is None:
            return output
        if output.found[0] == 0 and stat.S_ISREG(os.lstat(target).st_mode) and self._overwrite:
            return replace(output, replaces=digest(b""))  # Such as `tempfile` makes. It holds nothing to lose.
        folder, name = os.path.split(output.path)
        ledger = self.ledger(folder)
        if not ledger.history(name):
            raise FileError(target, f"already exists and greycard has no record of writing it, {_NEVER}")
        current, record = ledger.current(name), ledger.last(name)
        same_source = source is None or record.came_from(Original(source))
        if same_source and record.settings == settings != "-" and self._overwrite in (False, "outdated"):
            return replace(output, done="already exists" if current else _CHANGED)
        if current and self._overwrite and (same_source or named):
            return replace(output, replaces=current.content)
        if not current:
            raise FileError(target, f"{_CHANGED}, {_NEVER}")
        if not (same_source or named):
            raise FileError(target, "has been made from another file meanwhile; run the command again")
        how = "" if settings == "-" else ", made with other settings" if same_source else ", made from another file"
        raise FileError(target, f"already exists{how}; pass --overwrite to replace it")


@contextmanager
def writing(output: Output) -> Iterator[Path]:
    """Yield an empty hidden file to fill. If the block succeeds, it is recorded and takes the output's name."""
    target = Path(output.path)
    if output.done:
        raise FileError(target, f"{output.done}; pass --overwrite to replace it")
    source_words = () if output.source is None else Original(output.source).words()
    with atomic_path(target, overwrite=output.replaces is not None, mode=_mode(output.private_as)) as temporary:
        narrow(temporary, _mode(output.private_as, temporary.stat().st_gid))
        yield temporary
        record = Record.of(target.name, temporary, output.settings, source_words)
        # Planning trusts sizes and times, which some editors keep. Only the content is proof.
        if os.path.lexists(target) and (target.is_symlink() or content_digest(target) != output.replaces):
            raise FileError(target, f"{_CHANGED if output.replaces else 'has appeared during the run'}, {_NEVER}")
        record.append_to(target.parent)


def copying(
    source: PathLike, target: PathLike, options: Options, quality: int | None, *, overwrite: bool
) -> AbstractContextManager[Path]:
    """Plan the balanced copy of one file, and return its `writing`."""
    path = os.fspath(source)
    settings = settings_of(options, quality=quality)
    return writing(Planner([path], overwrite).output(target, path, settings, [path], named=True))


def _mode(originals: Iterable[str], group: int | None = None) -> int:
    """Return the widest permissions for a file of `group` that shows what `originals` hold."""
    mode = 0o666
    for status in map(os.stat, filter(os.path.exists, originals)):
        readers = (status.st_mode << 2 if stat.S_ISDIR(status.st_mode) else status.st_mode) & 0o044
        if group not in (None, status.st_gid) and readers != 0o044:
            readers = 0  # The same bits would admit other people.
        mode &= 0o600 | readers | readers >> 1
    return mode


def settings_of(options: Options, **more: object) -> str:
    """Return a digest of all that decides an output but its input. Defaults are left out, so options can be added."""
    usual = Options(max_megapixels=options.max_megapixels)
    given = {field.name: getattr(options, field.name) for field in fields(Options)}
    given = {name: value for name, value in given.items() if _plain(value) != _plain(getattr(usual, name))}
    if options.face_model is not None:
        given["face_model"] = Original(os.fspath(options.face_model)).words()[-1]
    return digest(repr(_plain(given | {name: value for name, value in more.items() if value is not None})).encode())


def _plain(value: object) -> object:
    """Return `value` as nested lists that are the same in every run; never the same twice, if it cannot be known."""
    if value is None or isinstance(value, str | Enum):
        return str(value)
    if isinstance(value, Real | np.bool_):
        return float(value)
    if isinstance(value, np.ndarray):
        rounded = value.round(6) + 0.0 if value.dtype.kind == "f" else value
        return [value.shape, digest(rounded.tobytes())]
    if isinstance(value, Estimate):
        mix = [] if value.shares is None else [value.lights, value.shares]
        space = value.space
        return _plain([value.white, value.wanted_uv, space.xyz_from_rgb, space.rendered, value.basis, *mix])
    if isinstance(value, Mapping):
        return sorted(map(_plain, value.items()), key=repr)
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if is_dataclass(value):
        return [type(value).__name__, *(_plain(getattr(value, field.name)) for field in fields(value))]
    return secrets.token_hex()
