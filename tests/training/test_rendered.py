import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data

from greycard.inference.networks import open_network

torch = pytest.importorskip("torch")

from training.export import export  # noqa: E402
from training.rendered import batches, casts, colour, examples, relighting, shares, tracing  # noqa: E402
from training.rendered.mixing import Mixing  # noqa: E402
from training.rendered.network import Reading, RenderedNetwork  # noqa: E402

NO_CHANGE = np.eye(9, 3, dtype=np.float32)[None]


@pytest.fixture
def batch(rng):
    photos = [each[:256:2, :256:2] for each in (data.astronaut(), data.coffee(), data.chelsea())]
    pictures = {"ordinary": [examples.Picture(each, np.zeros(2), "") for each in photos]}
    return batches.draw_batch(pictures, NO_CHANGE, 32, rng)


def test_the_exported_file_agrees_with_the_network(batch, tmp_path):
    torch.manual_seed(0)
    network, inputs = RenderedNetwork(5).eval(), {"colour": batch.colour[:1], "brightness": batch.brightness[:1]}
    export(network, inputs, Reading._fields + Mixing._fields, tmp_path / "rendered.onnx")
    others = {"colour": batch.colour[1:2].numpy(), "brightness": batch.brightness[1:2].numpy()}
    with torch.no_grad():
        expected = network(batch.colour, batch.brightness)
    for actual, wanted in zip(open_network(tmp_path / "rendered.onnx").run(None, others), expected, strict=True):
        assert_allclose(actual[0], wanted[1], atol=1e-3)


def test_the_label_of_plain_gains_is_those_gains(batch):
    uv = torch.tensor([[0.3, -0.2]])
    right = 0.5 * batch.colour
    assert_allclose(casts.cast_between(right, right * colour.gains(uv)), uv.expand(len(right), 2), atol=1e-3)


def test_a_picture_is_labelled_a_cast_only_where_one_shows(batch):
    sizes, verdict = batch.light_uv.norm(dim=1)[~batch.relit], batch.verdict[~batch.relit]
    assert sizes[verdict == examples.Verdict.CAST].min() > 2 * sizes[verdict == examples.Verdict.RIGHT].max()


def test_the_labelled_map_is_the_colour_that_a_grey_wall_takes(rng):
    wall = torch.full((12, 3, 56, 56), 0.5)
    strengths = torch.linspace(-2, 2, 56) * torch.tensor([1.0, -1.0, 0.0])[:, None, None] + 0 * wall
    _, lit = relighting.relit(wall, torch.zeros(12, 2), strengths, NO_CHANGE, rng)
    seen = colour.chroma(colour.mixed(colour.REFERENCE_FROM_SRGB, colour.decoded(colour.halved(lit.srgb))))
    assert_allclose(seen, lit.map_uv, atol=0.03)
    assert (lit.lights_uv[:, 0] - lit.lights_uv[:, 1]).numpy().dot(casts.WARM).min() >= 0


def test_made_up_shares_are_smooth_but_for_the_edges_of_the_picture(rng):
    guide = np.zeros((20, 40, 1), np.float32)
    guide[:, 20:] = 1
    noisy = guide + rng.normal(0, 0.2, guide.shape).astype(np.float32)
    assert_allclose(shares.along_edges(noisy, guide, 30, 0.1), guide, atol=0.12)


def test_traced_light_follows_the_inverse_square_and_stops_at_a_box(rng):
    boxes = np.zeros((2, 3, tracing.BOXES), np.float32)
    boxes[1, :, 0], boxes[:, :, 1] = 40, [(23, 4, 19), (25, 5, 21)]
    lamp = np.array([[(20, 10, 20), (20, 10, 20), (0, -1, 0), (1, 1, 0)]], float)
    eye, floor = np.array([22.0, 2, 10]), np.array([(20.0, 0, 20), (10, 0, 20), (27, 0, 20)])
    _, points, light = tracing.trace(boxes, np.zeros((2, 6, 3)), lamp, eye, floor - eye, rng)
    assert_allclose(points, floor, atol=0.02)
    assert_allclose(light[:, 0, 1, 0], [1 / 100, np.sqrt(0.5) / 200, 0], rtol=0.01)
