"""The manual's examples run as printed, in a folder that holds only examples/."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from greycard.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, run):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"(?:^|&& )(?:\.venv/bin/)?greycard (.*)", code.replace("\\\n", " "), re.MULTILINE):
            command, _, redirect = line.partition(" > ")
            status, out, err = run(*shlex.split(command, comments=True))
            assert status == 0, f"greycard {line}\n{err}"
            if redirect:
                Path(redirect.split()[0]).write_text(out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_every_help_has_an_example(command, run):
    status, out, _ = run(*command, "--help")
    assert status == 0 and re.search(rf"Examples?:\s+greycard {' '.join(command)}", out)
