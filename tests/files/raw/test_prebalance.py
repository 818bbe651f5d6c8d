"""Raw data that the camera has balanced already."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import greycard
from greycard.files.metadata.ifd import ASCII, BYTE, LONG, Field, Layout, serialise
from greycard.files.raw import sensor
from greycard.files.raw.prebalance import is_prebalanced
from greycard.files.stills import read_photo
from greycard.notes import Topic
from tests.makers import HEADER, write_canon_multiple_exposure, write_nef, write_pef, write_small_nef

AS_SHOT, LIGHT = np.array([0.5, 1, 0.65]), np.array([0.62, 1, 0.48])
CARD = np.full((240, 320, 3), 0.2) * LIGHT
WRITERS = {"a.nef": write_nef, "a.pef": write_pef, "b.pef": partial(write_pef, signature=b"PENTAX \0II")}


def is_noted(found):
    return Topic.PREBALANCED in [note.topic for note in found.notes]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("exposures", [1, 2])
def test_a_multiple_exposure_gives_the_same_light_as_a_single_one(tmp_path, name, exposures):
    path = WRITERS[name](tmp_path / name, CARD, AS_SHOT, exposures)
    found = greycard.estimate(path, method="grey-world")
    assert_allclose([found.white, found.as_shot], [LIGHT, AS_SHOT], rtol=2e-3)
    assert is_noted(found) == (exposures > 1)
    assert np.ptp(greycard.balance(path, light=LIGHT)[100, 100]) <= 1
    whole = read_photo(path).pixels[100, 100]
    assert_allclose(whole / whole[1], LIGHT, rtol=2e-3)


def test_clipped_highlights_of_a_multiple_exposure_are_known_and_stay_white(tmp_path):
    scene = CARD.copy()
    scene[:60] = 5
    path = write_nef(tmp_path / "a.nef", scene, AS_SHOT, exposures=2)
    assert (read_photo(path, long_side=64).pixels[:10] == 65535).all()
    assert (read_photo(path).pixels[:50] == 65535).all()
    assert greycard.balance(path, light=LIGHT)[:50].min() >= 254


def test_a_small_nef_is_grey_under_the_light_as_shot(tmp_path):
    path = write_small_nef(tmp_path / "a.nef", (240, 320), AS_SHOT)
    assert_allclose(greycard.estimate(path, method="grey-world").white, AS_SHOT, rtol=2e-3)
    assert np.ptp(greycard.balance(path, light=AS_SHOT)[100, 100]) <= 1


def test_unrecorded_gains_are_taken_to_be_for_daylight(tmp_path):
    path = write_canon_multiple_exposure(tmp_path / "a.cr2", np.full((240, 320, 3), 0.2))
    found = greycard.estimate(path, method="grey-world")
    assert is_noted(found) and found.cct_kelvin == pytest.approx(6504, abs=20)
    assert np.ptp(greycard.balance(path, strength=0, faces=False)[100, 100]) <= 1


def test_libraw_never_divides_by_gains_behind_our_back(tmp_path, monkeypatch):
    monkeypatch.setattr(sensor, "is_prebalanced", lambda *_: False)  # As for a DNG that keeps the maker's note.
    path = write_nef(tmp_path / "a.nef", CARD, AS_SHOT, exposures=2)
    assert np.ptp(greycard.balance(path, method="grey-world")[100, 100]) <= 1


def test_sonys_small_raws_and_canons_cr3_are_recognised():
    def tiff(tags):
        return HEADER + serialise(tags, Layout(), 8)

    def cr3(mode):
        note = tiff({0x4021: Field.of(LONG, [16, mode, 0, 2])})
        return b"\0\0\0\x0cftypcrx " + (len(note) + 8).to_bytes(4) + b"CMT3" + note

    sony = {271: Field.of(ASCII, b"SONY\0")}
    assert [is_prebalanced(tiff(sony), demosaiced) for demosaiced in (False, True)] == [False, True]
    assert not is_prebalanced(tiff(sony | {50706: Field.of(BYTE, [1, 4, 0, 0])}), True)
    assert [is_prebalanced(cr3(mode), False) for mode in (0, 1)] == [False, True]
