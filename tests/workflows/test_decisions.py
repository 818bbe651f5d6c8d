import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import greycard
from greycard.workflows.decisions import fingerprint
from tests.dng import CANON_5DS
from tests.shoot import click, opened, write_frame


@pytest.fixture
def file(shoot, here):
    session = opened(shoot, **here)
    click(session, 0)
    session.adjust(3, kelvin=5200, tint=4, strength=0.8)
    session.adjust(5, kelvin=4500)
    return session.file


def copies(paths, folder, **keywords):
    results = list(greycard.balance_files(paths, folder, **keywords))
    assert [result.error for result in results] == [None] * len(results)
    return [result.target.read_bytes() for result in results]


def test_the_result_is_the_same_whatever_is_passed_and_wherever_the_photos_lie(shoot, file, tmp_path, here):
    expected = copies(shoot, tmp_path / "plain", decisions=file, **here)
    assert not set(expected) & set(copies(shoot, tmp_path / "undecided", match=True, **here))
    assert copies(shoot, tmp_path / "matched", decisions=file, match=True, intent="neutral", **here) == expected
    assert copies(shoot / "a1.dng", tmp_path / "one", decisions=file) == expected[1:2]
    outside = shutil.copy(file, tmp_path / "outside.json")
    moved = shoot.rename(tmp_path / "moved")
    assert copies(moved, tmp_path / "inside", decisions=moved / file.name, **here) == expected
    (moved / "b1.dng").rename(moved / "b1 renamed.dng")
    assert copies(moved, tmp_path / "outside", decisions=outside, **here) == expected


def test_a_copy_made_under_other_decisions_is_not_done(shoot, file, tmp_path, here):
    copies(shoot, tmp_path / "out", decisions=file, **here)
    opened(shoot, **here).judge(5, "original")
    *same, changed = greycard.balance_files(shoot, tmp_path / "out", decisions=file, match=True, **here)
    assert all(result.skipped for result in same) and "other settings" in changed.error
    again = copies(shoot / "c.jpg", tmp_path / "out", decisions=file, overwrite=True)
    assert again == [(shoot / "c.jpg").read_bytes()]


def test_a_rated_photo_is_known_and_another_of_the_same_name_is_not(shoot, file, here):
    def lights():
        notes = []
        results = greycard.estimate_files(shoot, decisions=file, on_note=notes.append, **here)
        return [result.estimate.white.tolist() for result in results], notes

    expected, _ = lights()
    content = (shoot / "c.jpg").read_bytes()
    (shoot / "c.jpg").write_bytes(content[:2] + b"\xff\xfe\x00\x09Rated 5" + content[2:])
    assert lights() == (expected, [])
    Image.open(shoot / "c.jpg").rotate(90).save(shoot / "c.jpg")
    found, (note,) = lights()
    assert found[:5] == expected[:5] and found[5] != expected[5] and "c.jpg" in note


def test_identical_copies_keep_their_own_decisions_in_a_moved_folder(tmp_path, here):
    for name in ("x", "y"):
        (tmp_path / "shoot" / name).mkdir(parents=True)
        write_frame(tmp_path / "shoot" / name, 0)
    session = opened(tmp_path / "shoot", tmp_path / "d.json", **here)
    session.split(0, [1])
    session.adjust(0, kelvin=3000, tint=0)
    session.adjust(1, kelvin=6000, tint=0)
    (result,) = greycard.estimate_files((tmp_path / "shoot").rename(tmp_path / "moved") / "y", decisions=session.file)
    assert result.estimate.cct_kelvin == pytest.approx(6000, abs=5)


def test_decisions_about_other_photos_or_for_another_camera_are_refused(shoot, file, samples):
    with pytest.raises(greycard.GreycardError, match="other photos"):
        greycard.estimate_files(samples[".png"], decisions=file)
    with pytest.raises(greycard.GreycardError, match="without --camera"):
        greycard.estimate_files(shoot, decisions=file, camera=greycard.Camera(CANON_5DS))


def test_the_fingerprint_of_version_1_never_changes(tmp_path):
    (tmp_path / "a").write_bytes(bytes(range(251)) * 400)
    assert fingerprint(str(tmp_path / "a")) == "b7b8e69a6b27d371"


def test_sidecar_and_review_take_decisions(shoot, file, run, tmp_path):
    assert run("sidecar", shoot / "b1.dng", "--for", "rawtherapee", "--decisions", file)[0] == 0
    decided = (shoot / "b1.dng.pp3").read_text()
    (shoot / "b1.dng.pp3").unlink()
    run("sidecar", shoot / "b1.dng", "--for", "rawtherapee", "--kelvin", 5200, "--tint", 4, "--strength", 0.8)
    assert (shoot / "b1.dng.pp3").read_text() == decided
    assert run("review", shoot / "b1.dng", "-o", tmp_path / "page.html", "--decisions", file)[0] == 0
    assert any(f"<b>{kelvin} K" in (tmp_path / "page.html").read_text() for kelvin in range(5195, 5206))


def test_kelvin_and_tint_are_adobes(run, tmp_path, pixels):
    from tests.makers import write_nef

    raw = write_nef(tmp_path / "a.nef", np.full((64, 64, 3), 0.2), np.array([0.5, 1, 0.7]))
    assert "3200 K, tint -25" in run("sidecar", raw, "--for", "lightroom", "--kelvin", 3200, "--tint", -25)[1]
    assert_allclose(greycard.balance(pixels, light=greycard.Temperature(6504, 9.8)), pixels, atol=1)
    grey = np.full((8, 8, 3), 128, np.uint8)
    red, green, blue = greycard.balance(grey, light=greycard.Temperature(6504, 50))[0, 0]
    assert green < min(red, blue)
    Image.fromarray(grey).save(tmp_path / "a.png")
    assert run("balance", tmp_path / "a.png", "-o", tmp_path / "b.png", "--kelvin", 6504, "--tint", 50)[0] == 0
    assert Image.open(tmp_path / "b.png").getpixel((0, 0)) == (red, green, blue)


@pytest.mark.parametrize(
    "options", [["--tint", 5], ["--kelvin", 100], ["--kelvin", "nan"], ["--kelvin", 5000, "--match"]]
)
def test_a_wrong_temperature_is_a_wrong_call(run, samples, tmp_path, options):
    assert run("balance", samples[".png"], "-o", tmp_path / "out", *options)[0] == 2
    assert not (tmp_path / "out").exists()
