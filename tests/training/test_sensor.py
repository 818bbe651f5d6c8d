from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from greycard import data
from greycard.inference.evidence.features import describe
from greycard.inference.evidence.sensor import prepared, scene_evidence
from greycard.inference.posterior import RAW_GRID
from training.scene.photos import Photos


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def photos(rng):
    images = rng.random((8, 3, 64, 64), np.float32) ** 2 * 0.9
    images[:, :, 20:30, 5:25] = 0
    return Photos(images, rng.uniform(0.7, 1.3, (8, 3)), np.tile(np.eye(3), (8, 1, 1)), np.array(["camera"] * 8))


@pytest.mark.parametrize("unknown_sensor", [False, True])
def test_inference_agrees_with_training(torch, photos, unknown_sensor):
    from training.scene.network import SceneNetwork

    features = describe(photos.images[:1], RAW_GRID)
    torch.manual_seed(0)
    network = SceneNetwork(features.planes.shape[1], width=24, classes=12, smoothness=300)
    for parameter in network.parameters():
        parameter.data += (3 if parameter.ndim == 3 else 0.1) * torch.randn_like(parameter)
    expected = network(features, torch.tensor([float(unknown_sensor)]))[0].detach().numpy()
    assert expected.std() > 1
    assert_allclose(sum(scene_evidence(features, prepared(network.export()), unknown_sensor)), expected, atol=2e-3)


def test_the_written_gradient_matches_autograd(torch):
    from training.scene.network import _GatedConvolution

    torch.manual_seed(0)
    inputs = [torch.randn(*shape, requires_grad=True) for shape in ((2, 3, 64, 64), (3, 64, 64), (2, 3))]
    histograms, tables, gates = inputs
    plain = torch.fft.irfft2((torch.fft.rfft2(histograms) * torch.fft.rfft2(tables) * gates[..., None, None]).sum(1))
    ours, probe = _GatedConvolution.apply(histograms, torch.fft.rfft2(tables), gates), torch.randn(2, 64, 64)
    for actual, expected in zip(*(torch.autograd.grad(result, inputs, probe) for result in (ours, plain)), strict=True):
        assert_allclose(actual, expected, atol=1e-4 * expected.abs().max().item())


@pytest.mark.parametrize("name", ["raw", "rendered"])
def test_a_seed_gives_one_result(torch, photos, name):
    from training.scene.fit import RECIPES, fit

    first, second = (fit(photos, replace(RECIPES[name], steps=3), seed=1).export() for _ in range(2))
    torch.set_flush_denormal(False)
    assert np.abs(first["tables"]).max() > 0
    for key, array in first.items():
        assert_array_equal(array, second[key])


def test_the_weights_stay_under_two_megabytes():
    assert 0 < sum(path.stat().st_size for path in data.FOLDER.glob("scene_*.npz")) < 2e6
