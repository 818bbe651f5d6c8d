"""The editor's switch for mixed light. The `two_lights` fixture stands in for the network."""

import io

import numpy as np
import pytest
from PIL import Image

import greycard
from greycard.colorimetry import loops
from greycard.files.decisions import read_decisions
from greycard.notes import Topic, has_topic
from greycard.workflows.cube import export_cube
from greycard.workflows.editing.export import Export
from greycard.workflows.editing.pictures import Pictures, _load_machine_code
from tests.shoot import CARD, click, opened

pytestmark = pytest.mark.usefixtures("two_lights")


def pixels_of(file):
    return np.asarray(Image.open(file), dtype=float)


def shown(session, index=0):
    return pixels_of(io.BytesIO(Pictures(session).preview(index, *session.home(index))))


def written(path, folder, **keywords):
    (result,) = greycard.balance_files(path, folder, format="png", **keywords)
    return pixels_of(result.target)


def card_tint(pixels):
    row, column = (np.multiply(CARD[::-1], pixels.shape[:2])).astype(int)
    return np.ptp(pixels[row - 3 : row + 3, column - 3 : column + 3].mean(axis=(0, 1)))


@pytest.mark.parametrize("name", ["c.jpg", "a0.dng"])
def test_the_switch_gives_what_balance_gives_and_can_be_undone(name, shoot, tmp_path, here):
    session = opened(shoot / name, **here)
    assert session.reader.frames[0].has_mixed_light
    plain = shown(session)
    session.set_mixed(0, True)
    decided = written(shoot / name, tmp_path / "decided", decisions=session.file)
    assert np.abs(decided - written(shoot / name, tmp_path / "mixed", mixed=True)).mean() < 0.1
    preview = shown(session)
    decided = np.asarray(Image.fromarray(decided.astype(np.uint8)).resize(preview.shape[1::-1], Image.Resampling.BOX))
    assert np.abs(preview - decided).mean() < 3 < np.abs(preview - plain).mean()
    session.undo()
    assert (shown(session) == plain).all() and not read_decisions(session.file).groups[0].mixed


@pytest.mark.parametrize("name", ["c.jpg", "a0.dng"])
@pytest.mark.parametrize("steps", ["mixed click", "click mixed", "mixed click single"])
def test_a_clicked_grey_ends_neutral(name, steps, shoot, tmp_path, here):
    session = opened(shoot / name, **here)
    for step in steps.split():
        click(session, 0) if step == "click" else session.set_mixed(0, step == "mixed")
    assert card_tint(shown(session)) < 2.5
    assert card_tint(written(shoot / name, tmp_path / "out", decisions=session.file)) < 2.5


def test_sliders_move_all_the_lights(shoot, here):
    session = opened(shoot / "c.jpg", mixed=True, **here)
    before = session.mixed_light(0, *session.home(0))
    session.adjust(0, kelvin=before.cct_kelvin - 500)
    after = session.mixed_light(0, *session.home(0))
    assert all(new.cct_kelvin < old.cct_kelvin for new, old in zip(after.lights, before.lights, strict=True))
    assert len(after.lights) == 2
    session.adjust(0, strength=0)
    assert np.abs(shown(session) - pixels_of(shoot / "c.jpg")).mean() < 2


def test_sidecars_and_tables_take_the_main_light_and_say_so(shoot, tmp_path, here):
    session = opened(shoot / "a0.dng", mixed=True, **here)
    (export := Export()).sidecars(session, "rawtherapee")
    assert export.finished.wait(60) and export.error is None and export.unmixed == 1
    mixed = (shoot / "a0.dng.pp3").read_text()
    light = export_cube(shoot / "a0.dng", tmp_path / "a.cube", decisions=session.file)
    assert has_topic(light.notes, Topic.MIXED_LIGHT) and not light.lights
    session.set_mixed(0, False)
    (export := Export()).sidecars(session, "rawtherapee", replace=True)
    assert export.finished.wait(60) and (shoot / "a0.dng.pp3").read_text() == mixed


def test_a_preview_stays_the_same_once_machine_code_is_loaded(shoot, here):
    session = opened(shoot / "c.jpg", **here)
    session.set_mixed(0, True)
    before = shown(session)
    _load_machine_code(Pictures(session).photo(0), mixed=True)
    assert max(loops._pixels_seen.values()) > loops.PIXELS_BEFORE_COMPILING
    assert np.abs(shown(session) - before).mean() < 0.5
