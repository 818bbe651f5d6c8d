"""The whole flow, from the command to the files, in a real browser."""

import io
import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from PIL import Image

from greycard.app.editor.server import Server
from greycard.files.decisions import read_decisions
from tests.shoot import CARD, opened

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
MARKUP = "<img src=x onerror=alert(1)> & 'b'.jpg"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE.split())


@contextmanager
def editing(browser, *arguments):
    """Yield the page of a running `greycard edit`, once it has read its photos, and the process."""
    command = [sys.executable, "-m", "greycard", "edit", *map(str, arguments), "--no-browser", "--jobs", "1"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores Ctrl-C.
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as process,
        browser.new_page() as page,
    ):
        try:
            url, faults = re.search(r"http\S+", process.stdout.readline())[0], []
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: faults.append(dialog.message))
            page.on("request", lambda asked: asked.url.startswith((url, "data:")) or faults.append(asked.url))
            page.goto(url)
            expect(page.locator("#tally")).to_have_text(re.compile(r"^\d+ photos in (?!.*reading)"))
            yield page, process
            assert faults == []
        finally:
            process.kill()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def card_colour(page, pane):
    """Return the colour of the grey card as it is on the screen, beside the pin."""
    expect(page.locator(f"#{pane}")).not_to_have_class("waiting")
    shown = np.asarray(Image.open(io.BytesIO(page.locator(f"#{pane}").screenshot())).convert("RGB").resize((50, 50)))
    return shown[39:41, 44:46].mean(axis=(0, 1))


def click_card(page):
    before = page.locator("#before")
    expect(before).not_to_have_class("waiting")
    old, box = page.locator("#after").get_attribute("data-address"), before.bounding_box()
    before.click(position={"x": CARD[0] * box["width"], "y": CARD[1] * box["height"]})
    expect(page.locator("#after")).not_to_have_attribute("data-address", old)


def test_a_shoot_goes_from_a_click_to_its_files(browser, shoot, here, tmp_path, run):
    (shoot / "c.jpg").rename(shoot / f"c{MARKUP}")
    (shoot / f"d{MARKUP}").write_text("no photo")
    file = opened(shoot, **here).file
    content = json.loads(file.read_text())
    for group in content["groups"]:  # The order must not depend on how sure today's networks are.
        group["doubt"] = "a cast may remain"
    file.write_text(json.dumps(content))

    with editing(browser, shoot) as (page, process):
        name, row, tally = page.locator("#name"), page.locator(".row[aria-current=true]"), page.locator("#tally")
        expect(tally).to_contain_text("6 photos in 3 groups · 3 groups to look at")
        press(page, "u")
        expect(page.locator("#failed li")).to_contain_text(f"d{MARKUP}: is not an image")
        press(page, "Escape", "g")
        click_card(page)
        expect(row).to_contain_text("Grey clicked")
        expect(page.locator("#offer")).to_contain_text("Next to look at: 2 photos")
        press(page, "ArrowRight")
        expect(name).to_have_text("a1.dng")  # Another camera, which follows.
        assert np.ptp(card_colour(page, "after")) < 3 < 20 < np.ptp(card_colour(page, "before"))

        press(page, "s")
        expect(tally).to_contain_text("in 4 groups")
        press(page, "j", "Enter")
        expect(row).to_contain_text("3 photos")
        press(page, "z")
        expect(tally).to_contain_text("in 4 groups")
        press(page, "Shift+Z", "Enter")
        expect(name).to_have_text("b0.dng")

        page.locator("#kelvin-number").fill("5000")
        press(page, "Enter")
        page.locator("#tint-number").fill("0")
        press(page, "Enter")
        expect(row).to_contain_text("5000 K")
        press(page, "Shift+Digit4")
        box = page.locator("#strength").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"], box["y"] + 10)
        expect(page.locator("#after")).to_have_attribute("data-address", re.compile("strength=0$"))
        assert np.abs(card_colour(page, "after") - card_colour(page, "before")).max() < 2
        page.mouse.move(box["x"] + box["width"], box["y"] + 10)
        page.mouse.up()

        press(page, "n")
        expect(name).to_have_text(f"c{MARKUP}")
        press(page, "i")
        expect(page.locator("#intent")).to_have_text("Neutral")
        press(page, "f", "Alt+Shift+ArrowUp", "Space")
        expect(row).to_contain_text("Face clicked")
        press(page, "o")
        expect(row).to_contain_text("Original kept")

        press(page, "c")
        page.get_by_label("Folder", exact=True).fill(str(tmp_path / "out"))
        press(page, "Enter")
        expect(page.locator("#outcome")).to_contain_text("Wrote 6 files. 1 failed.")
        press(page, "Escape", "x")
        page.get_by_label("Editor").select_option("rawtherapee")
        page.locator("#write-start").click()
        expect(page.locator("#outcome")).to_contain_text("Wrote 5 files.")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        expect(page.locator("#alarm")).to_contain_text("does not answer")

    _, by_hand, _ = read_decisions(file).groups
    assert (by_hand.photos[0].kelvin, by_hand.photos[0].tint, by_hand.strength) == (5000, 5, 2)
    assert (tmp_path / "out" / f"c{MARKUP}").read_bytes() == (shoot / f"c{MARKUP}").read_bytes()
    (shoot / f"d{MARKUP}").unlink()
    moved = shoot.rename(tmp_path / "moved")
    assert run("balance", moved, "-o", tmp_path / "again", "--decisions", moved / file.name, "-j", 1)[0] == 0
    for copy in (tmp_path / "out").glob("*.jpg"):
        assert (tmp_path / "again" / copy.name).read_bytes() == copy.read_bytes()
    with editing(browser, moved) as (page, _):
        expect(page.locator(".row")).to_contain_text(["Grey clicked", "Set by hand", "Original kept"])


def test_a_failed_save_is_shown_until_one_succeeds(browser, shoot, tmp_path):
    (tmp_path / "saves").write_text("a file in the folder's place")
    file = tmp_path / "saves" / "d.json"
    with editing(browser, shoot / "a0.dng", shoot / "a1.dng", "--decisions", file) as (page, process):
        press(page, "o")
        expect(page.locator(".row")).to_contain_text("Original kept")
        expect(page.locator("#alarm")).to_contain_text("Your decisions are not saved")
        with page.expect_download() as download:
            page.locator("#download").click()
        assert read_decisions(download.value.path()).groups[0].verdict == "original"
        (tmp_path / "saves").unlink()
        page.get_by_text("Try again").first.click()
        expect(page.locator("#saved")).to_have_text("Saved")
        process.kill()
    assert read_decisions(file).groups[0].verdict == "original"


@pytest.mark.usefixtures("two_lights")
def test_mixed_light_is_found_switched_and_mapped(browser, shoot, here):
    server = Server(session := opened([shoot / "a0.dng", shoot / "c.jpg"], **here))
    threading.Thread(target=server.run, daemon=True).start()
    with browser.new_page() as page:
        faults, left = [], page.locator("#before")
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(server.url)
        expect(page.locator("#mixed-count")).to_have_text("2 with mixed light")
        expect(page.locator("#remarks")).to_contain_text("M corrects")
        first = page.locator("#name").inner_text()
        press(page, "Shift+M")
        expect(page.locator("#name")).not_to_have_text(first)
        press(page, "m")
        expect(left).to_have_attribute("data-address", re.compile("/map"))
        expect(page.locator("#lights li")).to_have_text([re.compile(r"\d K on \d+%")] * 2)
        press(page, "l")
        expect(left).to_have_attribute("data-address", re.compile("/before"))
        assert sorted(group.mixed for group in read_decisions(session.file).groups) == [False, True]
        press(page, "z")
        expect(page.locator("[data-do=mixed]")).to_have_attribute("aria-pressed", "false")
    server.stop()
    assert faults == []
