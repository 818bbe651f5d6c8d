import base64
import io
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from PIL import Image
from skimage import data

import greycard
from greycard.app.plot import doubt_outline, position
from greycard.app.review import Card, page, write_review
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.inference.posterior import RENDERED_GRID, Posterior, Table
from greycard.workflows.batch.files import Result
from greycard.workflows.shoot import GroupEstimate
from tests.dng import write_dng

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;<script>{0}.jpg"


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.names = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][0] == "h3":
            self.names.append(data)

    def sources(self):
        return [attributes["src"] for _, attributes in self.tags if "src" in attributes]


def card(name, radius_deg=2.0, group=1, flagged=True):
    light = GroupEstimate(np.ones(3), SRGB, radius_deg, flagged and radius_deg > 5, group=group)
    Image.new("RGB", (8, 8), "grey").save(jpeg := io.BytesIO(), "JPEG")
    return Card(Result(name, light), name, jpeg.getvalue(), jpeg.getvalue())


def test_the_page_shows_before_after_and_faces(run, tmp_path, astronaut):
    warm = (astronaut * np.array([1, 0.85, 0.6])).astype(np.uint8)
    Image.fromarray(warm).save(tmp_path / "a.png")
    target = tmp_path / "review.html"
    assert run("review", tmp_path, "-o", target)[0] == 0
    tags = Tags(target.read_text())
    before, after = (np.asarray(Image.open(io.BytesIO(base64.b64decode(s.split(",")[1])))) for s in tags.sources())
    assert np.abs(before.mean(axis=(0, 1)) - warm.mean(axis=(0, 1))).max() < 1.5
    assert np.abs(after.mean(axis=(0, 1)) - greycard.balance(warm).mean(axis=(0, 1))).max() < 1.5
    boxes = [
        tuple(int(a[key]) for key in ("x", "y", "width", "height"))
        for tag, a in tags.tags
        if tag == "rect" and "x" in a
    ]
    assert boxes == list(greycard.estimate(tmp_path / "a.png").faces) != []
    target.write_text("kept")
    assert (run("review", tmp_path, "-o", target)[0], target.read_text()) == (1, "kept")


def test_names_stay_text_and_groups_and_failures_are_listed(tmp_path, astronaut):
    for name in (HOSTILE, "b.jpg"):
        Image.fromarray(astronaut[::8, ::8]).save(tmp_path / name)
    (tmp_path / "<b>broken.jpg").write_text("no picture")
    with ThreadPoolExecutor(1) as pool:
        results = write_review(tmp_path, tmp_path / "review.html", match=True, executor=pool)
    text = (tmp_path / "review.html").read_text()
    tags = Tags(text)
    assert [result.group for result in results] == [None, 1, 1]
    assert tags.names == [HOSTILE, "b.jpg"]
    assert [a["data-group"] for tag, a in tags.tags if tag in ("button", "article")] == ["1"] * 3
    assert [source[:11] for source in tags.sources()] == ["data:image/"] * 4
    assert "&lt;b&gt;broken.jpg" in text


def test_a_raws_after_is_its_balanced_copy_with_the_wanted_colour_kept(tmp_path):
    photo = write_dng(tmp_path / "a.dng", (0.3 + data.chelsea() / 1000) * (0.6, 0.8, 0.4))
    light = replace(greycard.estimate(photo), wanted_uv=np.array([0.12, -0.2]))
    options = {"light": light, "strength": 0.8, "warmth_mired": 10}
    write_review(photo, tmp_path / "review.html", **options)
    after = Image.open(io.BytesIO(base64.b64decode(Tags((tmp_path / "review.html").read_text()).sources()[1][23:])))
    assert np.abs(np.mean(after, axis=(0, 1)) - greycard.balance(photo, **options).mean(axis=(0, 1))).max() < 2


def test_the_most_doubtful_come_first():
    cards = [card("sure", 1), card("doubtful", 6), card("lost", 12), card("wide but unchanged", 20, flagged=False)]
    assert Tags("".join(page(cards))).names == ["lost", "doubtful", "sure", "wide but unchanged"]


def test_the_outline_holds_nine_tenths_of_the_posterior(rng):
    mean, covariance = np.array([0.1, -0.15]), np.array([[0.004, -0.003], [-0.003, 0.005]])
    offsets = RENDERED_GRID.nodes - mean
    posterior = Posterior(Table(RENDERED_GRID, -0.5 * np.vecdot(offsets @ np.linalg.inv(covariance), offsets)))
    outline = np.array(re.findall(r"\d+", doubt_outline(posterior)), np.int32).reshape(-1, 2)
    draws = white_from_uv(rng.multivariate_normal(mean, covariance, 1500), SRGB)
    lights = [greycard.Estimate(white, SRGB) for white in draws]
    inside = Polygon(outline).contains_points([position(light.cct_kelvin, light.duv) for light in lights])
    assert np.mean(inside) == pytest.approx(0.9, abs=0.04)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_two_thousand_photos_in_a_browser(tmp_path):
    cards = [card(HOSTILE)] + [card(f"{index}.jpg", group=1 + index % 4) for index in range(1999)]
    (tmp_path / "review.html").write_text("".join(page(cards)))
    (tmp_path / "driver.html").write_text("""<iframe src="review.html" width="1200" height="800"></iframe><script>
    onload = () => {
      const page = frames[0].document, search = page.querySelector("input");
      const shown = () => page.querySelectorAll("article:not([hidden])").length;
      const seen = [page.querySelector("h3").textContent, page.images.length, shown()];
      page.querySelector("button[data-group='2']").click();
      seen.push(shown());
      search.value = "1997.JPG";
      search.dispatchEvent(new Event("input"));
      document.body.textContent = btoa(JSON.stringify([...seen, shown()]));
    }</script>""")
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--allow-file-access-from-files",
    ]
    command = [
        "chromium",
        *options,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "driver.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert json.loads(base64.b64decode(re.search(r"<body>([^<]*)", dom)[1])) == [HOSTILE, 4000, 2000, 500, 1]


@pytest.mark.usefixtures("two_lights")
def test_mixed_light_is_marked_and_mapped(shoot, tmp_path, run):
    for name, options in ("plain.html", []), ("mixed.html", ["--mixed"]):
        assert run("review", shoot / "c.jpg", "-o", tmp_path / name, *options)[0] == 0
    plain, mixed = ((tmp_path / name).read_text() for name in ("plain.html", "mixed.html"))
    assert "Mixed light" in plain and "--mixed" in plain and plain.count("<img") == 2
    light = greycard.estimate(shoot / "c.jpg", mixed=True)
    assert all(f"{each.cct_kelvin:.0f} K on {each.share:.0%}" in mixed for each in light.lights)
    drawn = Image.open(io.BytesIO(base64.b64decode(re.findall(r'base64,([^"]+)', mixed)[2])))
    red, _, blue = np.asarray(drawn.resize(light.shares.shape[1::-1]), dtype=float).T
    assert np.corrcoef((red / blue).T.ravel(), light.light_map[..., 0].ravel())[0, 1] > 0.9
