"""HEICs on an install that cannot write them."""

import os
import shutil
import sys

import pytest

import greycard
from tests.pictures import WARM

WHITE = (1, 1, 1)


@pytest.fixture
def balance(tmp_path, samples, monkeypatch, here):
    """Balance a folder of one HEIC, and return its result."""
    (tmp_path / "in").mkdir()
    shutil.copy(samples[".heic"], tmp_path / "in" / "IMG_1.HEIC")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    return lambda to="out", **options: next(greycard.balance_files(tmp_path / "in", tmp_path / to, **options, **here))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"light": WHITE}, "IMG_1.HEIC"),
        ({"light": WARM}, "IMG_1.jpg"),
        ({"light": WHITE, "format": "jpg"}, "IMG_1.jpg"),
        ({"light": WHITE, "quality": 90}, "IMG_1.jpg"),
    ],
)
def test_only_one_that_needs_nothing_stays_a_heic_and_either_counts_as_done(balance, samples, options, name):
    first, again = balance(**options), balance(**options)
    assert set(os.listdir(first.target.parent)) == {name, ".greycard-outputs"}
    assert (first.target.name, first.skipped, again.target.name, again.skipped) == (name, False, name, True)
    assert (first.target.read_bytes() == samples[".heic"].read_bytes()) == name.endswith(".HEIC")


def test_other_settings_are_not_done(balance):
    balance(light=WHITE)
    assert "other settings" in balance(light=WARM).error
    assert balance(light=WARM, overwrite=True).target.name == "IMG_1.jpg"


def test_the_original_is_not_its_own_copy(balance):
    assert balance("in", light=WHITE, overwrite=True).target.name == "IMG_1.jpg"
