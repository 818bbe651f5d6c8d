import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data

from greycard.inference.networks import open_network

torch = pytest.importorskip("torch")

from training.export import export  # noqa: E402
from training.rendered import casts, colour, examples  # noqa: E402
from training.rendered.network import Reading, RenderedNetwork  # noqa: E402

NO_CHANGE = np.eye(9, 3, dtype=np.float32)[None]


@pytest.fixture
def batch(rng):
    photos = [each[:256:2, :256:2] for each in (data.astronaut(), data.coffee(), data.chelsea())]
    pictures = {"ordinary": [examples.Picture(each, np.zeros(2), "") for each in photos]}
    return examples.draw_batch(pictures, NO_CHANGE, 24, rng)


def test_the_exported_file_agrees_with_the_network(batch, tmp_path):
    torch.manual_seed(0)
    network, inputs = RenderedNetwork(5).eval(), {"colour": batch.colour[:1], "brightness": batch.brightness[:1]}
    export(network, inputs, Reading._fields, tmp_path / "rendered.onnx")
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
    sizes = batch.light_uv.norm(dim=1)
    assert (
        sizes[batch.verdict == examples.Verdict.CAST].min() > 2 * sizes[batch.verdict == examples.Verdict.RIGHT].max()
    )
