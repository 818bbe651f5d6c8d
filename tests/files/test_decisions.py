import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from greycard.colorimetry.spaces import xy_from_xyz
from greycard.errors import FileError
from greycard.files.decisions import Click, Member, decisions_text, read_decisions
from greycard.workflows.decisions import options_for
from greycard.workflows.options import Options

SAMPLE = Path(__file__).with_name("decisions-1.json")  # Every release must read it. Never edit it.


def test_version_1_opens_whole():
    found = read_decisions(SAMPLE)
    first, second = found.groups
    assert (found.space, found.camera) == ("camera", "Bench camera")
    assert (first.verdict, first.intent, first.strength, first.warmth_mired) == ("accepted", "neutral", 0.8, 15)
    assert first.photos[0].clicks[0] == Click("grey", 0.5, 0.25, (0.4, -0.56), sd=0.0056)
    assert first.photos[1] == Member("../café.dng", "3270fc40c880b87e", None, (0.01, -0.02), (), 3400, -7.5)
    assert (second.raw, second.intent, second.strength, second.warmth_mired) == (False, "natural", 1, 0)
    assert json.loads(decisions_text(found)) == json.loads(SAMPLE.read_text())


def test_version_1_keeps_its_meaning():
    first, second = read_decisions(SAMPLE).groups
    options = options_for(first, first.photos[1], Options())
    assert_allclose(xy_from_xyz(options.light.space.xyz_from_rgb @ options.light.white), [0.418925, 0.41464], atol=1e-5)
    assert (options.strength, options.warmth_mired) == (0.8, 15)
    assert options_for(second, second.photos[0], Options()).strength == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_has_saved_again_is_the_same(tmp_path, encoding):
    text = json.dumps(json.loads(SAMPLE.read_text()), indent="\t", ensure_ascii=False, sort_keys=True)
    (tmp_path / "d.json").write_text(text, encoding, newline="\r\n")
    assert decisions_text(read_decisions(tmp_path / "d.json")) == decisions_text(read_decisions(SAMPLE))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "a newer greycard wrote it"),
        ('"version": 1, ', "", "damaged"),
        ("greycard-decisions", "greycard-camera", "not a decisions file"),
        ("\n]}", "", "not valid JSON"),
        ('"strength": 0.8', '"strength": NaN', "groups no. 1: strength must be a number"),
        ('"strength"', '"strenght"', "unknown field 'strenght'"),
        ('"original"', '["original"]', "groups no. 2: verdict must be"),
        ('"light": [0.1, -0.1], ', "", "light is missing"),
        ('"x": 0.5', '"x": "0.5"', "photos no. 1: clicks no. 1: x must be"),
        ('"b.jpg", "fingerprint": "b8461910162516d8"', '"day 1/a.dng", "fingerprint": "10cdcca5b0767c39"', "twice"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, old, new, words):
    (tmp_path / "d.json").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(FileError, match=words):
        read_decisions(tmp_path / "d.json")
