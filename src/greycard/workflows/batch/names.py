"""Giving each input a name of its own in an output folder."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count, takewhile
from pathlib import Path

from greycard.errors import GreycardError
from greycard.files.ledger import Original
from greycard.workflows.batch.discover import PathLike, Source, suffix_of
from greycard.workflows.outputs import Planner


def mirrored(
    sources: Iterable[Source], output: PathLike, suffix_for: Callable[[str], str], planner: Planner
) -> dict[str, str]:
    """Return each source's target under `output`, by its path.

    Targets differ even where letter case does not count, and do not depend on the order of the sources.
    A photo keeps the name that an earlier run gave it, and never takes that of another photo's copy.
    """
    if os.path.lexists(output) and not os.path.isdir(output):
        raise GreycardError(f"the output {output} is a file, not a folder")
    wanted = {}
    for source in sources:
        (stem, suffix), new = os.path.splitext(source.name), suffix_for(source.path)
        wanted[source.path] = os.path.join(output, stem + (suffix if new.lower() == suffix.lower() else new))
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    for path, target in sorted(_distinct(wanted).items()):
        folder, name = os.path.split(target)
        folders[folder][path] = name
    for folder, names in folders.items():
        if os.path.isdir(folder):
            names |= _among_earlier(folder, names, planner)
        wanted |= {path: os.path.join(folder, name) for path, name in names.items()}
    return wanted


def contested(targets: Mapping[str, str]) -> set[str]:
    """Return the paths whose target is another's too, for outputs whose names are not ours to choose."""
    keys = {path: _key(os.path.realpath(target)) for path, target in targets.items()}
    claims = Counter(keys.values())
    return {path for path, key in keys.items() if claims[key] > 1}


def _among_earlier(folder: str, wanted: dict[str, str], planner: Planner) -> dict[str, str]:
    """Fit the names that sources want to what `folder` holds. The planner will refuse a name that is not ours."""
    listed = set(os.listdir(folder)) if os.access(folder, os.R_OK) else set()
    ledger, present = planner.ledger(folder), {_key(name): name for name in sorted(listed)}
    copies = defaultdict(list)
    for name in sorted(listed):
        for label in {record.source_label for record in ledger.history(name)}:
            copies[label].append(name)
    names: dict[str, str] = {}
    taken: set[str] = set()
    for path, name in wanted.items() if copies else ():
        source, start = Original(path), _key(Path(path).stem)
        for copy in sorted(copies.get(source.label, ()), key=name.__ne__):
            fits = _key(copy) not in taken and _key(copy).startswith(start) and suffix_of(copy) == suffix_of(name)
            if fits and ledger.last(copy).came_from(source):
                names[path] = copy
                taken.add(_key(copy))
                break
    reserved = {*present, *map(_key, wanted.values())}
    for path in (path for path in wanted if path not in names):
        name = wanted[path] if wanted[path] in listed else present.get(_key(wanted[path]), wanted[path])
        if _key(name) in present and ledger.history(name) and not planner.is_input(os.path.join(folder, name)):
            name = next(each for each in _numbered(wanted[path]) if _key(each) not in reserved)
            reserved.add(_key(name))
        names[path] = name
    return names


def _numbered(name: str) -> Iterator[str]:
    stem, suffix = os.path.splitext(name)
    return (f"{stem}_{number}{suffix}" for number in count(2))


def _key(path: str) -> str:
    """Return one key for all the spellings that macOS or Windows take for the same name."""
    return unicodedata.normalize("NFC", path).casefold()


def _distinct(targets: dict[str, str]) -> dict[str, str]:
    """Rename the targets that clash, after what tells their sources apart, or else with a number."""
    rivals = defaultdict(list)
    for path, target in targets.items():
        rivals[_key(target)].append(path)
    clashes = [sorted(paths, key=os.path.abspath) for _, paths in sorted(rivals.items()) if len(paths) > 1]
    taken = {key for key, paths in rivals.items() if len(paths) == 1}
    renamed = dict(targets)
    for paths in clashes:
        for path, tag in zip(paths, _tags(paths, targets), strict=True):
            stem, suffix = os.path.splitext(targets[path])
            name, others = stem + tag + suffix, _numbered(stem + tag + suffix)
            while _key(name) in taken or (name != targets[path] and _key(name) in rivals):
                name = next(others)
            taken.add(_key(name))
            renamed[path] = name
    return renamed


def _tags(paths: list[str], targets: dict[str, str]) -> Iterator[str]:
    """Yield for each path the folders, and the former suffix, in which it differs from the others."""
    folders = [Path(path).absolute().parent.resolve().parts for path in paths]
    start = _shared_length(folders)
    end = _shared_length([parts[start:][::-1] for parts in folders])
    for path, parts in zip(paths, folders, strict=True):
        words = [word.strip(":\\/") for word in parts[start : len(parts) - end]]
        if suffix_of(path) != suffix_of(targets[path]) and folders.count(parts) > 1:
            words.append(os.path.splitext(path)[1][1:])
        yield "".join(f"_{word}" for word in words)


def _shared_length(sequences: list[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))
