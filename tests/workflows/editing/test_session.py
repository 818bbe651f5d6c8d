import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageCms

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import DISPLAY_P3, SRGB
from greycard.files.decisions import Click, Group, Member, read_decisions
from greycard.files.metadata import icc
from greycard.inference.belief import Belief
from greycard.inference.posterior import RENDERED_GRID, Posterior, Table
from greycard.workflows.editing import groups
from greycard.workflows.editing.clicks import measure, with_clicks
from greycard.workflows.editing.export import Export
from greycard.workflows.editing.pictures import Pictures
from greycard.workflows.editing.session import Session
from greycard.workflows.options import Options
from tests.dng import CANON_5DS, write_dng
from tests.pictures import stored
from tests.shoot import OTHER_CAMERA, carded, click, grouping, opened, true_white, write_frame

TOGETHER = [(0, 1, 2), (3, 4), (5,)]


@pytest.fixture
def session(shoot, here):
    return opened(shoot, **here)


def whites(session):
    """What the saved file gives, by the way that the commands take."""
    results = greycard.estimate_files(session.paths, **session.keywords, decisions=session.file)
    return np.array([result.estimate.white for result in results])


def preview(session, index):
    return Image.open(io.BytesIO(Pictures(session).preview(index, *session.home(index))))


def test_untouched_groups_are_those_of_match(session, shoot, here):
    matched = list(greycard.estimate_files(shoot, match=True, **here))
    assert grouping(session) == TOGETHER and [each.group for each in matched] == [1, 1, 1, 2, 2, 3]
    assert_allclose(whites(session), [each.estimate.removed for each in matched], rtol=1e-5)


def test_a_grey_click_gives_the_whole_group_its_light_in_each_cameras_gains(session):
    before = whites(session)
    assert click(session, 2) == []
    after, truth = whites(session), np.array([true_white(index) for index in range(3)])
    assert angle_deg(before[:3], truth).min() > 0.5 and angle_deg(after[:3], truth).max() < 0.1
    assert angle_deg(after[0], after[1]) > 3
    assert (after[3:] == before[3:]).all()


def test_a_second_click_replaces_the_first_unless_it_is_added(session):
    session.join(3, 0)
    click(session, 3)
    wrong = angle_deg(whites(session)[0], true_white(0))
    click(session, 2, add=True)
    assert angle_deg(whites(session)[0], true_white(0)) == pytest.approx(wrong / 2, rel=0.2)
    click(session, 2)
    assert angle_deg(whites(session)[0], true_white(0)) < 0.1


def test_a_clipped_spot_is_refused_and_decides_nothing(tmp_path, astronaut):
    pixels = astronaut.copy()
    pixels[400:, 400:] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    session = opened(tmp_path)
    with pytest.raises(greycard.GreycardError, match="clipped"):
        click(session, 0)
    assert session.steps == (0, 0)


def test_a_face_click_measures_its_skin_and_keeps_no_colour(tmp_path, astronaut):
    Image.fromarray(astronaut).save(tmp_path / "a.png")
    session, colours = opened(tmp_path), []
    for point in (0.44, 0.24), (0.4, 0.2), (0.3, 0.7):  # The nose, an eye and the orange suit.
        click(session, 0, "skin", point)
        colours += [each.colour for each in session.home(0)[1].clicks]
    assert colours[0] == colours[1] != colours[2] and session.home(0)[0].intent == "neutral"


def test_a_face_click_is_evidence_of_the_cast(astronaut):
    def found(cast):
        photo = Photo(stored(0.6 * SRGB.decode(astronaut) * cast), SRGB)
        member = Member("a", "1", clicks=(measure(photo, "skin", 0.44, 0.24, Options())[0],))
        flat = Posterior(Table(RENDERED_GRID, np.zeros((64, 64), np.float32)))
        return with_clicks(Belief(flat, SRGB), [member]).posterior.support

    plain, blue = (lights[chances.argmax()] for lights, chances in map(found, (1, [0.75, 1, 1.4])))
    assert np.hypot(*plain) < 0.15
    assert_allclose(blue - plain, uv_from_white([0.75, 1, 1.4], SRGB), atol=0.08)


def test_a_slider_gives_what_the_same_temperature_gives_a_file(session, shoot):
    session.adjust(1, kelvin=4100)
    session.adjust(1, tint=-12)
    session.adjust(0, strength=0.5)
    assert groups.temperature_of(*session.home(1)) == greycard.Temperature(4100, -12)
    assert groups.temperature_of(*session.home(2)).kelvin == pytest.approx(4100, abs=0.5)
    expected = greycard.balance(shoot / "a0.dng", light=greycard.Temperature(4100, -12), strength=0.5)
    assert np.abs(np.asarray(preview(session, 0), float).mean((0, 1)) - expected.mean((0, 1))).max() < 1


def test_undo_and_redo_restore_the_file_at_every_step(session):
    texts = [session.file.read_text()]
    for step in (
        lambda: click(session, 0),
        lambda: session.split(0, [1]),
        lambda: session.join(1, 3),
        lambda: session.set_intent(5, "neutral"),
        lambda: session.judge(3, "original"),
        lambda: session.reset(0),
    ):
        step()
        texts.append(session.file.read_text())
    assert len(set(texts)) == len(texts)
    for text in reversed(texts[:-1]):
        assert session.undo() is not None and session.file.read_text() == text
    assert session.undo() is None
    for text in texts[1:]:
        assert session.redo() is not None and session.file.read_text() == text


def test_a_click_leaves_with_its_photo_and_holds_when_others_join(session):
    click(session, 0)
    clicked = whites(session)
    session.split(0, [1])
    assert grouping(session) == [(0, 2), (1,), (3, 4), (5,)]
    assert (whites(session)[[0, 2]] == clicked[[0, 2]]).all() and session.home(1)[0].verdict is None
    session.join(0, 1)
    assert grouping(session) == TOGETHER and (whites(session) == clicked).all()
    session.split(0, [0])
    assert (whites(session)[0] == clicked[0]).all() and angle_deg(whites(session)[2], clicked[2]) > 0.5


@pytest.mark.parametrize(
    "wrong",
    [
        lambda session: session.join(0, 5),
        lambda session: session.join(0, 1),
        lambda session: session.split(0, [0, 1, 2]),
        lambda session: session.adjust(0, kelvin=100),
        lambda session: session.adjust(0, strength=3),
        lambda session: session.judge(6, "accepted"),
    ],
)
def test_what_makes_no_sense_is_refused(session, wrong):
    with pytest.raises(greycard.GreycardError):
        wrong(session)
    assert session.steps == (0, 0)


def test_frames_that_are_read_after_a_click_follow_it(shoot):
    released = threading.Event()

    class AfterTheFirst(ThreadPoolExecutor):
        def submit(self, job, task):
            return super().submit(lambda: (task.path.endswith("a0.dng") or released.wait(60)) and job(task))

    with AfterTheFirst(1) as executor:
        session = Session(shoot, executor=executor)
        while not (session.layout().homes or session.reader.done.wait(0.01)):
            pass
        click(session, 0)
        assert [len(group.photos) for group in read_decisions(session.file).groups] == [1]
        released.set()
        assert session.reader.done.wait(60)
        assert grouping(session) == TOGETHER
        assert angle_deg(whites(session)[:3], np.array([true_white(index) for index in range(3)])).max() < 0.1


def test_frames_with_casts_of_their_own_keep_their_differences():
    first, second = Member("a", "1", offset=(0.1, 0.0)), Member("b", "2", offset=(-0.1, 0.02))
    set_by_hand = groups.adjusted(Group(light=(0, 0), photos=(first, second)), first.key, kelvin=5000, tint=0)
    as_light = groups.temperature_of(set_by_hand, Member("c", "3", offset=first.offset))
    assert_allclose([as_light.kelvin, as_light.tint], [5000, 0], atol=0.2)
    alone = Group(light=(0.3, 0), photos=(Member("a", "1", clicks=(Click("grey", 0.5, 0.5, (0.3, 0)),)),))
    (both,) = groups.overlaid([alone], [Group(light=(0, 0), photos=(first, second))])
    assert both.light == (0.3, 0) and [each.offset for each in both.photos] == [(0, 0), (-0.2, 0.02)]


def test_a_click_does_not_reach_across_a_long_pause(tmp_path, here):
    for index, minutes in enumerate((0, 5, 30)):
        write_frame(tmp_path, index, minutes)
    session = opened(tmp_path, **here)
    assert grouping(session) == [(0, 1), (2,)] and session.home(0)[0].light == session.home(2)[0].light


def test_a_restart_carries_on_and_keeps_photos_that_are_absent(session, shoot, here):
    click(session, 0)
    session.split(3, [4])
    text = session.file.read_text()
    assert grouping(opened(shoot, intent="neutral", **here)) == [(0, 1, 2), (3,), (4,), (5,)]
    assert session.file.read_text() == text
    part = opened([shoot / "a1.dng"], **here)
    part.adjust(0, strength=0.5)
    whole = opened(shoot, **here)
    assert whole.home(0)[0].strength == 0.5 and whole.home(0)[1].clicks and len(whole.layout().homes) == 6


def test_a_failed_save_is_reported_and_nothing_is_lost(shoot, tmp_path, here):
    session = opened(shoot, tmp_path / "saves" / "d.json", **here)
    (tmp_path / "saves").rename(tmp_path / "old")
    (tmp_path / "saves").write_text("a file in the folder's place")
    session.judge(0, "original")
    assert "cannot be written" in session.save_error
    (tmp_path / "saves").unlink()
    session.save()
    assert session.save_error is None and read_decisions(session.file).groups[0].verdict == "original"


def test_what_another_editor_saved_or_any_other_file_is_not_overwritten(session, shoot, here):
    opened(shoot, **here).judge(3, "original")
    text = session.file.read_text()
    session.judge(0, "accepted")
    assert "another program" in session.save_error and session.file.read_text() == text
    with pytest.raises(greycard.FileError, match="not a decisions file"):
        Session(shoot, shoot / "c.jpg")


def test_writing_again_replaces_only_the_copies_whose_decision_changed(session, tmp_path):
    def written():
        export = Export()
        export.copies(session, str(tmp_path / "out"))
        assert export.finished.wait(60) and export.error is None and export.done == export.total == 6
        return [state for _, state, _ in export.outcomes]

    assert written() == ["written"] * 6
    click(session, 3)
    session.judge(0, "accepted")
    assert written() == ["left"] * 3 + ["written"] * 2 + ["left"]


def test_previews_match_the_outputs_and_carry_their_profile(tmp_path, astronaut, here):
    warm = carded(astronaut) * [1.3, 1, 0.7]
    Image.fromarray(stored(warm, DISPLAY_P3)).save(tmp_path / "a.png", icc_profile=icc.profile_of(DISPLAY_P3))
    brighter = (50730, 10, 1, (1, 1))
    write_dng(
        tmp_path / "b.dng", warm * [0.2, 0.3, 0.15], camera_from_xyz={17: OTHER_CAMERA, 21: CANON_5DS}, tags=[brighter]
    )
    session = opened(tmp_path, **here)
    for index in range(2):
        click(session, index)
    results = greycard.balance_files(tmp_path, tmp_path / "out", format="png", decisions=session.file, **here)
    for index, result in enumerate(results):
        shown, output = preview(session, index), Image.open(result.target)
        small = [np.asarray(each.resize((8, 8), Image.Resampling.BOX), float) for each in (shown, output)]
        assert np.abs(small[0] - small[1]).mean() < 1
        assert np.ptp(np.asarray(shown.resize((128, 128)))[104:116, 104:116].mean((0, 1))) < 2  # The card is grey.
        name = ImageCms.getProfileDescription(io.BytesIO(shown.info["icc_profile"]))
        assert ("P3", "sRGB")[index] in name
