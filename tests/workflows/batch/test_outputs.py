"""What a batch may write, replace or count as done."""

import os
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

import greycard
from greycard.files.ledger import LEDGER_NAME, Record
from greycard.workflows.batch.runner import CorrectingKeywords
from greycard.workflows.options import Options
from greycard.workflows.outputs import Planner, settings_of, writing
from greycard.workflows.still import balance_file
from tests.dng import write_dng

pytestmark = pytest.mark.usefixtures("in_threads")


def balance(paths, output="out", **options):
    """Return each file's fate: the name that was written, "skipped", or the error."""
    results = greycard.balance_files(paths, output, **{"light": 5000, "on_note": str} | options)
    return [result.error or ("skipped" if result.skipped else result.target.name) for result in results]


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit_unseen(path):
    """Change one byte, and keep the size and the time, as a metadata editor may."""
    status, content = os.stat(path), bytearray(Path(path).read_bytes())
    content[-20] ^= 1
    Path(path).write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("spelling", ["a.jpg", "A.JPG"])
@pytest.mark.parametrize("place", [shutil.copy, os.link, lambda old, new: os.symlink(old.absolute(), new)])
def test_a_file_that_greycard_did_not_write_is_never_replaced(save, spelling, place):
    save("in/a.jpg"), os.mkdir("out")
    place(save("other.jpg", scene=data.coffee), f"out/{spelling}")
    before = contents()
    assert "no record of writing it" in balance("in", overwrite=True)[0]
    with pytest.raises(greycard.FileError, match="never overwritten"):
        balance_file("in/a.jpg", f"out/{spelling}", overwrite=True)
    assert contents() == before


def test_no_command_replaces_a_strangers_file(run, save):
    photo = write_dng(Path("a.dng"), np.full((64, 96, 3), 0.3))
    os.mkdir("out")
    for name in ("page.html", "look.cube", "A.cube", "a.dng", "a.jpg"):
        Path("out", name).write_text("mine")
    before = contents()
    for command, *options in (
        ["review", "-o", "out/page.html"],
        ["balance", "--cube", "out/look.cube"],
        ["balance", "-o", "out/a.jpg"],
        ["classify", "--lights", "D65,A", "--cubes", "out"],
        ["sidecar", "--for", "lightroom", "-o", "out"],
    ):
        status, _, err = run(command, photo, *options, "--overwrite")
        assert (status, "never overwritten" in err) == (1, True)
    assert contents() == before


@pytest.mark.parametrize("edit", [edit_unseen, lambda path: Image.open(path).rotate(180).save(path)])
def test_an_output_that_was_edited_is_never_replaced(save, edit):
    balance(save("a.jpg"))
    edit("out/a.jpg")
    before = contents()
    assert balance("a.jpg") == ["skipped"]
    assert "has been changed" in balance("a.jpg", overwrite=True)[0]
    assert contents() == before


def test_other_settings_are_not_done_and_need_overwrite(save):
    assert balance(save("a.jpg")) == ["a.jpg"]
    first = Path("out/a.jpg").read_bytes()
    assert balance("a.jpg", strength=1, max_megapixels=9, jobs=1) == ["skipped"]
    for other in ({"warmth_mired": 5}, {"quality": 50}, {"light": 4000}, {"intent": "neutral"}, {"space": "adobe-rgb"}):
        assert "other settings" in balance("a.jpg", **other)[0]
    assert Path("out/a.jpg").read_bytes() == first
    assert balance("a.jpg", light=4000, overwrite=True) + balance("a.jpg", light=4000) == ["a.jpg", "skipped"]
    assert Path("out/a.jpg").read_bytes() != first


def test_a_changed_reference_is_another_setting(save):
    options = {"light": None, "like": save("reference.png", scene=data.chelsea), "intent": "neutral"}
    assert balance(save("a.jpg"), **options) + balance("a.jpg", **options) == ["a.jpg", "skipped"]
    save("reference.png", (0.7, 0.9, 1), data.chelsea)
    assert "other settings" in balance("a.jpg", **options)[0]


@dataclass(frozen=True)
class Pull:
    towards: float

    def __call__(self, uv):
        return -((uv[..., 0] - self.towards) ** 2)


def test_settings_follow_the_values_of_options():
    def digest(**keywords):
        return settings_of(Options.of(keywords, CorrectingKeywords))

    def makers(x):
        yield {"mask": np.arange(16).reshape(4, 4) > x}
        yield {"regions": {"grey": (0, 0, x, 4)}}
        yield {"camera": greycard.Camera(black_level=x)}
        yield {"lights": ["A", 1000 * x]}
        yield {"evidence": [Pull(x)]}

    for first, same, other in zip(makers(4), makers(4), makers(5), strict=True):
        assert digest(**first) == digest(**same) != digest(**other)
    term = Pull(0).__call__  # What a plain function does cannot be known.
    assert digest(evidence=[term]) != digest(evidence=[term])


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_card_gets_names_of_its_own_and_keeps_them(save, overwrite):
    save("card/IMG_1.tif")
    balance("card")
    first = Path("out/IMG_1.tif").read_bytes()
    shutil.copytree("card", "old")
    edit_unseen("card/IMG_1.tif")  # Another photo, with the same path, size, time and first bytes.
    assert balance("card", overwrite=overwrite) == ["IMG_1_2.tif"]
    assert Path("out/IMG_1.tif").read_bytes() == first
    assert balance("card") + balance(["card", "old"]) == ["skipped"] * 3
    assert balance(["card", "old"], overwrite=True) == ["IMG_1_2.tif", "IMG_1.tif"]


def test_the_record_moves_with_its_folder_and_holds_no_names(save):
    save("shoot/secret client/a.jpg")
    balance("shoot", "shoot/out")
    shutil.copytree("shoot", "moved", copy_function=shutil.copyfile)  # With new times.
    assert balance("moved", "moved/out") == ["skipped"]
    assert balance("moved", "moved/out", overwrite=True) == ["a.jpg"]
    assert set(Path("moved/out/secret client", LEDGER_NAME).read_text().replace("greycard-1", "")) <= set(
        "0123456789abcdef \n."
    )


def test_a_ledger_of_version_1_is_read_past_torn_and_newer_lines(save):
    Path("a.jpg").write_text("original"), os.mkdir("out"), Path("out/a.jpg").write_text("copy")
    line = "greycard-1 509b0d4641a7c3ba088ffa28 4 0 6f5a6034e770acbfb3f797e6 abc "
    line += "8f0eaeef4981a2d344449773 0 0682c5f2076f099c34cfdd15 ."
    Path("out", LEDGER_NAME).write_bytes(f"\n{line[:70]}\ngreycard-2 later .\n{line}\n{line[:-9]}".encode() + b"\xff")
    assert Planner().output("out/a.jpg", "a.jpg", "abc").done == "already exists"


def test_its_own_copies_are_not_balanced_again(save):
    save("shoot/a.jpg"), save("shoot/b.jpg", scene=data.coffee)
    balance("shoot", "shoot/first")
    os.rename("shoot/first/b.jpg", "shoot/first/renamed.jpg")
    os.symlink("first/a.jpg", "shoot/link.jpg")
    save("shoot/first/mine.jpg")
    notes = []
    assert balance("shoot", on_note=notes.append) == ["a.jpg", "b.jpg", "mine.jpg"]
    assert [note[:40] for note in notes] == ["passed over 3 files that greycard wrote "]
    assert balance("shoot/first/a.jpg", "again") == ["a.jpg"]
    assert len(list(greycard.estimate_files("shoot/first", faces=False))) == 3


def test_an_original_is_not_mistaken_for_its_identical_copy(save):
    Image.open(save("in/a.jpg")).convert("L").save("in/a.jpg")
    balance_file("in/a.jpg", "in/copy.jpg")
    assert Path("in/a.jpg").read_bytes() == Path("in/copy.jpg").read_bytes()
    assert balance("in") == ["a.jpg"]
    with pytest.raises(greycard.FileError, match="never overwritten"):
        balance_file(save("b.jpg"), "in/a.jpg", overwrite=True)


def test_balance_file_replaces_its_own_output_or_an_empty_file(save):
    Path("fixed.png").touch()
    for photo in (save("a.jpg"), save("b.jpg", scene=data.coffee)):
        balance_file(photo, "fixed.png", overwrite=True, light=5000)
        assert Image.open("fixed.png").size == Image.open(photo).size
    with pytest.raises(greycard.FileError, match="made from another file"):
        balance_file("a.jpg", "fixed.png", light=5000)


def test_a_run_that_stops_between_the_record_and_the_rename_is_finished(save, monkeypatch):
    balance(save("a.jpg"))
    real = Record.append_to
    with monkeypatch.context() as patch:
        patch.setattr(Record, "append_to", lambda *arguments: real(*arguments) or 1 / 0)
        balance("a.jpg", light=4000, overwrite=True)
    assert balance("a.jpg") == ["skipped"]
    assert "other settings" in balance("a.jpg", light=4000)[0]


def test_what_a_parallel_run_wrote_meanwhile_stays(save):
    planned = Planner(overwrite=True).output("out/a.jpg", str(save("card2/a.jpg", scene=data.coffee)), "x")
    balance(save("card1/a.jpg"))
    before = contents()
    with pytest.raises(greycard.FileError, match="made from another file"):
        planned.settled()
    with pytest.raises(greycard.FileError, match="made from another file"):
        Planner(overwrite=True).output("out/a.jpg", "card2/a.jpg", "x")
    with pytest.raises(greycard.FileError, match="already exists"), writing(planned) as temporary:
        temporary.write_text("late")
    assert contents() == before


@pytest.mark.parametrize(
    ("file", "folder", "copy"),
    [(0o600, 0o755, 0o600), (0o440, 0o755, 0o640), (0o666, 0o755, 0o644), (0o644, 0o700, 0o600)],
)
def test_a_copy_or_a_page_is_no_more_readable_than_the_photo(run, save, file, folder, copy, request):
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    save("in/sub/a.jpg").chmod(file), os.chmod("in/sub", folder), save("in/public.jpg")
    for format in ("jpg", "png", "tif", "webp"):
        balance("in", format=format)
    run("review", "in", "-o", "out/sub/page.html", "--no-faces")
    assert [path.stat().st_mode & 0o777 for path in Path("out/sub").glob("[!.]*")] == [copy] * 5
    assert Path("out/public.jpg").stat().st_mode & 0o777 == 0o644
