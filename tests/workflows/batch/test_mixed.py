"""Mixed light through the commands and batches. The `two_lights` fixture stands in for the network."""

import csv
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.files.tables.results import CSV_COLUMNS
from greycard.notes import Topic, has_topic
from greycard.studies.evaluation import evaluate
from greycard.workflows.video import balance_video
from tests.relit import mixed_light, window

EXAMPLES = Path(__file__).parents[3] / "examples"
CLIP = EXAMPLES / "pan.mp4"

pytestmark = pytest.mark.usefixtures("two_lights")


def test_the_table_json_and_csv_list_the_same_lights(shoot, run):
    photo = shoot / "c.jpg"
    lights = greycard.estimate(photo, mixed=True).lights
    listed = json.loads(run("estimate", photo, "--mixed", "--json")[1])["lights"]
    (row,) = csv.DictReader(run("estimate", photo, "--mixed", "--csv")[1].splitlines())
    lines = run("estimate", photo, "--mixed")[1].splitlines()[2:]
    assert tuple(row)[: len(CSV_COLUMNS)] == CSV_COLUMNS and row["light_3_share"] == "" and len(listed) == 2
    for number, (light, plain, line) in enumerate(zip(lights, listed, lines, strict=False), 1):
        expected = pytest.approx([light.share, light.cct_kelvin], rel=1e-5)
        assert [plain["share"], plain["cct_kelvin"]] == expected
        assert [float(row[f"light_{number}_{name}"]) for name in ("share", "cct_kelvin")] == expected
        assert f"{light.cct_kelvin:.0f} K" in line and f"{light.share:.0%}" in line
    assert "lights" not in json.loads(run("estimate", photo, "--json")[1])


def test_the_note_leads_to_a_command_that_works(shoot, tmp_path, run):
    command = "balance", shoot / "c.jpg", "-o", tmp_path / "out"
    _, out, err = run(*command)
    plain = (tmp_path / "out" / "c.jpg").read_bytes()
    assert "--mixed" in err and "try --mixed --overwrite" in out
    assert "made with other settings" in run(*command, "--mixed")[2]
    status, out, err = run(*command, "--mixed", "--overwrite")
    assert status == 0 and "corrected for 2 lights" in err and "try --mixed" not in out
    assert (tmp_path / "out" / "c.jpg").read_bytes() != plain
    assert "Skipped 1" in run(*command, "--mixed")[1]


def test_another_map_is_another_setting(shoot, tmp_path):
    def written(shares):
        light = mixed_light(shares)
        (result,) = greycard.balance_files(shoot / "c.jpg", tmp_path / "out", light=light, overwrite="outdated")
        return not (result.skipped or result.error)

    assert [written(each) for each in (window(8, 8), window(8, 8), window(8, 8)[::-1])] == [True, False, True]


@pytest.mark.parametrize("chooser", ["match", "like", "light", "lights"])
def test_a_chosen_light_is_the_main_one_and_results_keep_no_map(chooser, shoot, tmp_path, here):
    chosen = {"match": True, "like": shoot / "a0.dng", "light": greycard.Temperature(4000), "lights": "A,D65"}
    keywords, paths = {chooser: chosen[chooser], **here}, [shoot / "a1.dng", shoot / "a2.dng"]
    plain = list(greycard.balance_files(paths, tmp_path / "plain", **keywords))
    runs = [greycard.balance_files(paths, tmp_path / "mixed", mixed=True, **keywords)]
    runs += [] if chooser == "light" else [greycard.estimate_files(paths, mixed=True, **keywords)]
    for results in runs:
        for one, mixed in zip(plain, results, strict=True):
            light = mixed.estimate
            assert angle_deg(one.estimate.white, light.white) < 0.05 and mixed.group == one.group
            assert angle_deg(*(each.white for each in light.lights)) > 5
            assert light.shares is None and not any(each.posterior for each in light.lights)
            assert not has_topic(light.notes, Topic.MIXED_LIGHT)


def test_a_shoot_in_memory_has_its_maps(shoot):
    paths = [shoot / "a0.dng", shoot / "a1.dng"]
    for one, mixed in zip(greycard.estimate_shoot(paths), greycard.estimate_shoot(paths, mixed=True), strict=True):
        assert_allclose(mixed.white, one.white, rtol=1e-3)
        assert mixed.group == one.group and np.ptp(mixed.light_map[..., 2]) > 0.05


def test_a_references_map_is_not_laid_on_other_photos(shoot):
    reference = mixed_light(window(8, 8))
    (result,) = greycard.estimate_files(shoot / "c.jpg", like=reference)
    assert result.estimate.lights == ()


def test_a_clip_among_photos_gets_one_light_and_a_note(shoot, tmp_path, here):
    paths = [shoot / "c.jpg", shutil.copy(CLIP, shoot)]
    photo, clip = greycard.balance_files(paths, tmp_path / "out", mixed=True, **here)
    (note,) = (each for each in clip.estimate.notes if each.topic is Topic.MIXED_LIGHT)
    assert len(photo.estimate.lights) == 2 and "takes one light" in note
    photo, clip = greycard.balance_files(paths, tmp_path / "out", overwrite="outdated", **here)
    assert clip.skipped and not photo.skipped


def test_nobody_is_told_to_use_mixed_where_it_is_refused(shoot):
    frames = [np.asarray(Image.open(shoot / "c.jpg"))] * 2
    assert not any("--mixed" in note for light in greycard.estimate_sequence(frames) for note in light.notes)
    (result,) = greycard.write_sidecars(shoot / "a0.dng", "rawtherapee")
    (note,) = (each for each in result.estimate.notes if each.topic is Topic.MIXED_LIGHT)
    assert "a sidecar takes one light" in note


@pytest.mark.parametrize(
    "call",
    [
        greycard.Tracker,
        partial(greycard.estimate_sequence, []),
        partial(greycard.estimate_files, CLIP),
        partial(greycard.balance_files, CLIP, "out"),
        partial(balance_video, CLIP, "out.mp4"),
        partial(greycard.write_sidecars, EXAMPLES / "warm.jpg", "darktable"),
        partial(greycard.classify, "absent.jpg", "A,D65"),
        partial(greycard.recover_photo, "absent.jpg"),
        partial(evaluate, []),
        partial(greycard.estimate, "absent.jpg", method="grey-world"),
    ],
)
def test_what_takes_one_light_refuses_before_any_work(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(greycard.GreycardError, match="one light"):
        call(mixed=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words", ["sidecar a0.dng --for darktable", "balance c.jpg --cube c.cube", "balance c.jpg --cube c.cube -o out"]
)
def test_commands_say_that_they_take_one_light(words, shoot, run, monkeypatch):
    monkeypatch.chdir(shoot)
    before = set(shoot.iterdir())
    status, _, err = run(*words.split(), "--mixed")
    assert status == 2 and "takes one light" in err and set(shoot.iterdir()) == before
