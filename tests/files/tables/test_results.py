"""Result tables keep the form of version 1. greycard 0.1.0 wrote the samples, from a bad file, a raw and a clip."""

import json
import shutil
from pathlib import Path

from greycard.files.tables.results import csv_header, csv_line, json_line
from tests.dng import write_dng

HERE = Path(__file__).parent
LINES = (HERE / "results-1.jsonl").read_text().splitlines()


def test_the_same_results_give_the_same_text():
    records = [{name: value for name, value in json.loads(line).items() if name != "version"} for line in LINES]
    assert [json_line(record) for record in records] == LINES
    assert [csv_header(), *map(csv_line, records)] == (HERE / "results-1.csv").read_text().splitlines()


def test_results_have_every_field_of_version_1_with_its_type(tmp_path, pixels, run):
    (tmp_path / "bad.jpg").write_text("not a picture")
    write_dng(tmp_path / "in.dng", pixels / 255, as_shot=(0.5, 1, 0.6))
    shutil.copy(HERE.parents[2] / "examples" / "pan.mp4", tmp_path)
    lines = run("estimate", tmp_path, "--json", "--match")[1].splitlines()
    for old, new in zip(map(json.loads, LINES), map(json.loads, lines[:3]), strict=True):
        assert {name: type(new[name]) for name in old} == {name: type(value) for name, value in old.items()}
