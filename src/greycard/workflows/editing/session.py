"""One sitting over a shoot: the groups in force, undo, and a save after every decision."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Unpack

import numpy as np

from greycard.colorimetry.correction import core_count
from greycard.colorimetry.photo import Photo
from greycard.errors import FileError, GreycardError
from greycard.files.decisions import ClickKind, Decisions, Group, Key, Member, read_decisions, write_decisions
from greycard.inference.combine.shoot import Shot
from greycard.inference.decision import Intent
from greycard.inference.estimate import Estimate
from greycard.notes import Note
from greycard.workflows.batch.discover import PHOTO_SUFFIXES, PathLike, Paths, is_video
from greycard.workflows.batch.runner import Batch, CorrectingKeywords
from greycard.workflows.batch.workers import Workers
from greycard.workflows.decisions import check_spaces, locate, options_for, space_names, stored_path
from greycard.workflows.editing import groups
from greycard.workflows.editing.clicks import measure, placed
from greycard.workflows.editing.frames import last_few
from greycard.workflows.editing.reader import Reader
from greycard.workflows.editing.workers import EarlyWorkers
from greycard.workflows.inputs import load_photo
from greycard.workflows.options import Options
from greycard.workflows.outputs import file_state
from greycard.workflows.pipeline import light_of, with_main_light

DEFAULT_NAME = "greycard-decisions.json"
_ENOUGH_TO_POOL = 6  # Frames that are read out of turn, where a saved group is changed before its turn.


@dataclass(frozen=True)
class Layout:
    """The groups in force at one `revision`. Each photo that is present has its group and its entry in `homes`."""

    revision: int
    groups: Sequence[Group]
    homes: dict[int, tuple[Group, Member]]


class Session:
    """A shoot that is being edited. Photos are named by their index in `batch`. Any thread may call any method.

    Args:
        paths: Files and folders, or one of them.
        file: The decisions file, which is continued if it exists. By default it lies with the first of `paths`.
        workers: Those that read the photos, if they have been started already. The session ends them.
        **keywords: Those of `balance_files`. They apply to the photos that the file does not hold yet.
    """

    def __init__(
        self,
        paths: Paths,
        file: PathLike | None = None,
        workers: EarlyWorkers | None = None,
        **keywords: Unpack[CorrectingKeywords],
    ) -> None:
        self.paths = [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        self._workers = workers or Workers(keywords.get("jobs") or core_count(), background=True)
        self.batch = batch = Batch(
            self.paths, {"executor": self._workers, **keywords}, suffixes=PHOTO_SUFFIXES, copies=False
        )
        self.keywords, self.options = keywords, batch.options
        batch.tasks = [
            replace(task, error="a video cannot be edited") if is_video(task.path) else task for task in batch.tasks
        ]
        if not any(task.is_open for task in batch.tasks):
            raise FileError(batch.tasks[0].path, str(batch.tasks[0].error))
        first = next(source for source in batch.sources if source.error is None)
        self.folder = Path(first.path[: first.root_length]).resolve()
        self.file = (self.folder / DEFAULT_NAME if file is None else Path(file)).resolve()
        self.save_error: str | None = None
        self.read_error: str | None = None
        self._file_state, self._indices = file_state(self.file), dict[Key, int]()
        self._decided: tuple[Group, ...] = self._resumed() if self._file_state and self._file_state[0] else ()
        self._undone: list[tuple[tuple[Group, ...], int]] = []
        self._history: list[tuple[tuple[Group, ...], int]] = []
        self._revision, self._layout, self._is_complete = 0, Layout(-1, (), {}), False
        self._lock, self._acting = threading.RLock(), threading.RLock()
        self._own_mix = last_few(self._found_mix)
        self.reader = Reader(batch, str(self.file.parent))
        threading.Thread(target=self._read, daemon=True).start()

    def _resumed(self) -> tuple[Group, ...]:
        """Return the saved groups, with the paths that their photos have now. Photos that are absent stay in them."""
        saved = read_decisions(self.file)
        check_spaces(saved, self.options)
        indices, moved = {task.path: index for index, task in enumerate(self.batch.tasks) if task.is_open}, {}
        for path, (member, content) in locate(saved, indices, self.options).items():
            moved[member.key] = now = replace(member, path=stored_path(path, saved.folder), fingerprint=content)
            self._indices[now.key] = indices[path]
        return tuple(
            replace(each, photos=tuple(moved.get(one.key, one) for one in each.photos)) for each in saved.groups
        )

    def _read(self) -> None:
        if isinstance(self._workers, EarlyWorkers):
            self._workers.wait_for_first()
        try:
            self.reader.run(set(self._indices), self._arrived, self.save)
            self._is_complete = True
        except Exception as error:
            self.read_error = f"reading stopped: {error}"
        self._workers.shutdown(cancel_futures=True)
        self.save()
        self.reader.done.set()
        self._touch()

    def _arrived(self, index: int) -> None:
        with self._lock:
            if frame := self.reader.frames.get(index):
                self._indices[frame.member.key] = index
            self._revision += 1

    def layout(self) -> Layout:
        with self._lock:
            if self._layout.revision != self._revision:
                shown, at = groups.overlaid(self._decided, list(self.reader.proposed)), self._indices
                homes = {at[each.key]: (group, each) for group in shown for each in group.photos if each.key in at}
                self._layout = Layout(self._revision, shown, homes)
            return self._layout

    def home(self, photo: int) -> tuple[Group, Member]:
        """Return a photo's group, and its entry there."""
        if home := self.layout().homes.get(photo):
            return home
        raise GreycardError(self.reader.errors.get(photo, "there is no such photo, or it has not been read yet"))

    def mixed_light(self, photo: int, group: Group, member: Member) -> Estimate | None:
        """Return the lights and the map that a photo gets in `group`; None if it gets one light."""
        options = options_for(group, member, self.options)
        if not options.mixed or not isinstance(options.light, Estimate):
            return None
        return with_main_light(self._own_mix(photo, group.intent), options.light)

    def _found_mix(self, photo: int, intent: Intent) -> Estimate:
        pixels = load_photo(self.batch.tasks[photo].path, self.options)
        return light_of(
            pixels, Options(mixed=True, intent=intent, faces=self.options.faces, face_model=self.options.face_model)
        )

    def decisions(self) -> Decisions:
        """Return what is to be saved. Until all photos are read, groups that nobody has touched are still forming."""
        with self._lock:
            shown = self.layout().groups[: None if self._is_complete else len(self._decided)]
        return Decisions(groups=tuple(shown), folder=str(self.file.parent), **space_names(self.options))

    def save(self) -> None:
        """Save now. A failure is kept in `save_error`, and the decisions stay in memory for the next attempt."""
        with self._acting:
            self._touch()
            try:
                if file_state(self.file) not in (self._file_state, None):
                    raise FileError(self.file, "was changed by another program or editor, so it is left as it is")
                if (decisions := self.decisions()).groups or self._file_state:
                    write_decisions(self.file, decisions)
                self._file_state, error = file_state(self.file), None
            except FileError as failure:
                error = str(failure)
            if error != self.save_error:
                self.save_error = error
                self._touch()

    def _touch(self) -> None:
        with self._lock:
            self._revision += 1

    def _settle(self, group: Group) -> Group:
        present = [(self._indices[each.key], each) for each in group.photos if each.key in self._indices]
        for index, _ in present[:: max(len(present) // _ENOUGH_TO_POOL, 1)]:
            with suppress(GreycardError):
                self.reader.frame(index)
        shots: list[Shot] = [
            replace(frame.shot, offset_uv=np.array(member.offset), scene=self.reader.scenes.get(member.key))
            for index, member in present
            if (frame := self.reader.frames.get(index))
        ]
        group = replace(group, photos=tuple(self._with_clicks_placed(each, group) for each in group.photos))
        return groups.settled(group, shots, self.options) if shots else group

    def _with_clicks_placed(self, member: Member, group: Group) -> Member:
        if not member.clicks or (group.mixed and member.key not in self._indices):
            return member
        light = self._own_mix(self._indices[member.key], group.intent) if group.mixed else None
        return replace(member, clicks=tuple(placed(click, light) for click in member.clicks))

    def _change(self, photos: Sequence[int], change: Callable[..., Group | tuple[Group, ...]]) -> None:
        """Replace the groups of `photos` by what `change` makes of them, as one step that can be undone."""
        with self._acting:
            layout = self.layout()
            old = [layout.homes.get(photo) or self.home(photo) for photo in photos]
            new = change(*(group for group, _ in old))
            new = new if isinstance(new, tuple) else (new,)
            keys = {each.key for group in new for each in group.photos}
            self._history.append((self._decided, photos[0]))
            self._undone.clear()
            self._decided = (*(each for each in self._decided if each.photos[0].key not in keys), *new)
            self.save()

    def judge(self, photo: int, verdict: Literal["accepted", "original"]) -> None:
        """Accept the correction of a photo's group, or keep its originals."""
        self._change([photo], lambda group: replace(group, verdict=verdict))

    def adjust(self, photo: int, **values: float) -> None:
        """Set `kelvin`, `tint` or `strength` by hand."""
        self._change([photo], lambda group: groups.adjusted(group, self.home(photo)[1].key, **values))

    def set_intent(self, photo: int, intent: Intent) -> None:
        self._change([photo], lambda group: groups.with_intent(group, intent, self._settle))

    def set_mixed(self, photo: int, mixed: bool) -> None:
        self._change([photo], lambda group: groups.with_mixed(group, mixed, self._settle))

    def click(self, photo: int, pixels: Photo, kind: ClickKind, x: float, y: float, add: bool = False) -> list[Note]:
        """Take a click on a photo, whose `pixels` the caller has read, and return any remarks on the spot."""
        click, notes = measure(pixels, kind, x, y, self.options)
        key = self.home(photo)[1].key
        self._change([photo], lambda group: groups.clicked(group, key, click, self._settle, add=add))
        return notes

    def reset(self, photo: int) -> None:
        self._change([photo], lambda group: groups.reset(group, self.options, self._settle))

    def split(self, photo: int, photos: Iterable[int]) -> None:
        """Make a new group of those of `photos` that are in the group of `photo`."""
        keys = {self.home(each)[1].key for each in photos}
        self._change([photo], lambda group: groups.split(group, keys, self._settle))

    def join(self, photo: int, other: int) -> None:
        """Put the group of `photo` into that of `other`."""
        self._change([photo, other], lambda group, target: groups.joined(group, target, self._settle))

    def undo(self) -> int | None:
        """Take back the last decision, and return the photo on which it was made."""
        return self._step(self._history, self._undone)

    def redo(self) -> int | None:
        return self._step(self._undone, self._history)

    def _step(self, source: list, target: list) -> int | None:
        with self._acting:
            if not source:
                return None
            decided, photo = source.pop()
            target.append((self._decided, photo))
            self._decided = decided
            self.save()
            return photo

    @property
    def steps(self) -> tuple[int, int]:
        """How many decisions can be undone, and how many redone."""
        return len(self._history), len(self._undone)
