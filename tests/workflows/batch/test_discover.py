import os
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greycard.files.stills import output_suffix
from greycard.workflows.batch.discover import Source, find_files, is_video, suffix_of
from greycard.workflows.batch.names import mirrored
from greycard.workflows.outputs import Planner


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def touch(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(name)

    return touch


def targets(sources, output, format=None):
    def suffix(path):
        return suffix_of(path) if is_video(path) else output_suffix(path, format)

    return mirrored([source for source in sources if not source.error], output, suffix, Planner())


def plan(paths, output="out"):
    sources = find_files(paths, skip=output, on_note=str)
    return {source.path: source.error for source in sources} | targets(sources, output)


def test_folders_are_mirrored_without_sidecars_hidden_files_or_the_output(make):
    make("in/B.JPG", "in/day 1/é.NEF", "in/day 1/é.xmp", "in/._B.JPG", "in/.cache/c.jpg", "in/@eaDir/d.jpg")
    make("in/out/B.JPG", "in/notes.txt", "in/clip.MOV")
    assert plan("in", "in/out") == {
        "in/B.JPG": "in/out/B.JPG",
        "in/clip.MOV": "in/out/clip.MOV",
        "in/day 1/é.NEF": "in/out/day 1/é.jpg",
    }


def test_a_file_is_found_once_despite_repeats_and_looping_links(make):
    make("in/real/a.jpg", "elsewhere/b.jpg")
    os.symlink("..", "in/real/loop")
    os.symlink("real", "in/alias")
    os.symlink("../elsewhere", "in/linked")
    found = find_files(["in", "in/real", "./in/real/a.jpg"])
    assert [source.path for source in found] == ["in/real/a.jpg", "in/linked/b.jpg"]


def test_a_shell_star_may_bring_sidecars(make):
    make("a.CR2", "a.xmp")
    assert [source.path for source in find_files(["a.CR2", "a.xmp"])] == ["a.CR2"]


def test_what_cannot_be_read_is_named_with_its_cause(make):
    make("empty/notes.txt")
    os.mkfifo("pipe.jpg")
    assert plan(["absent.jpg", "empty", "pipe.jpg"]) == {
        "absent.jpg": "no such file or folder",
        "empty": "the folder holds no photos",
        "pipe.jpg": "not a regular file",
    }


def test_a_raw_and_its_jpeg_both_survive_and_the_jpeg_keeps_its_name(make):
    make("in/IMG_1.CR2", "in/IMG_1.JPG")
    assert plan("in") == {"in/IMG_1.CR2": "out/IMG_1_CR2.jpg", "in/IMG_1.JPG": "out/IMG_1.JPG"}


def test_one_name_on_two_cards_is_told_apart_by_the_card(make):
    make("card1/DCIM/a.jpg", "card2/DCIM/a.jpg")
    expected = {"card1/DCIM/a.jpg": "out/DCIM/a_card1.jpg", "card2/DCIM/a.jpg": "out/DCIM/a_card2.jpg"}
    assert plan(["card1", "card2"]) == plan(["card2", "card1"]) == expected


def test_a_new_name_does_not_take_another_files(make):
    make("in/a.jpg", "in/a.NEF", "in/a_NEF.jpg")
    assert plan("in") == {"in/a.jpg": "out/a.jpg", "in/a.NEF": "out/a_NEF_2.jpg", "in/a_NEF.jpg": "out/a_NEF.jpg"}


names = st.tuples(
    st.sampled_from(["/x/", "/y/", "/X/", "/x/y/"]),
    st.sampled_from(["a", "A", "a_2", "a_x", "a_NEF", "é", "e\u0301"]),
    st.sampled_from([".jpg", ".JPG", ".NEF", ".png"]),
)


@given(st.lists(names, unique=True, max_size=25), st.sampled_from([None, "jpg"]))
def test_targets_differ_on_any_file_system_and_ignore_order(parts, format):
    sources = [Source("".join(part), len(part[0])) for part in parts]
    planned = targets(sources, "/absent", format)
    assert len({unicodedata.normalize("NFD", target).lower() for target in planned.values()}) == len(sources)
    assert targets(sources[::-1], "/absent", format) == planned


def test_media_that_are_passed_over_are_counted(make):
    make("in/a.jpg", "in/b.gif", "in/c.WMV", "in/d.jxl", "in/a.xmp", "in/notes.txt", "in/clip.mp4", "in/out/e.jpg")
    notes = []
    found = find_files("in", suffixes={".jpg"}, skip="in/out", on_note=notes.append)
    assert [source.path for source in found] == ["in/a.jpg"]
    assert notes == [
        "passed over 4 files of a type that this command does not take: in/b.gif, in/c.WMV, in/clip.mp4, in/d.jxl",
        "passed over 1 file in the output folder: in/out/e.jpg",
    ]
    with pytest.warns(UserWarning, match="passed over 3 files"):
        find_files("in")
