import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from greycard.colorimetry.spaces import UNKNOWN_SENSOR
from greycard.inference.evidence.sensor import camera_inputs
from greycard.inference.networks import open_network
from training.scene.photos import Photos


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def photos(rng):
    images = rng.random((8, 3, 64, 64), np.float32) ** 2 * 0.9
    images[:, :, 20:30, 5:25] = 0
    return Photos(images, rng.uniform(0.7, 1.3, (8, 3)), np.tile(np.eye(3), (8, 1, 1)), np.array(["camera"] * 8))


def test_the_exported_file_agrees_with_the_trained_network(torch, photos, tmp_path):
    from training.scene.network import SensorNetwork, save

    torch.manual_seed(0)
    network = SensorNetwork().requires_grad_(False)
    for parameter in network.parameters():
        parameter += (5 if parameter.ndim == 3 else 0.1) * torch.randn_like(parameter)
    save(network, tmp_path / "sensor.onnx")
    inputs = camera_inputs(UNKNOWN_SENSOR) | {"reference_from_rgb": np.eye(3, dtype=np.float32)}
    actual = open_network(tmp_path / "sensor.onnx").run(None, inputs | {"linear": np.moveaxis(photos.images[1], 0, 2)})
    expected = network(torch.tensor(photos.images), torch.ones(8, 1), torch.zeros(2))
    assert expected[1].std() > 0.5
    assert_allclose(actual, [table[1] for table in expected], atol=0.02)  # Rounding moves a vote by a cell.


def test_the_fourier_products_match_numpys_transform(torch, rng):
    from training.scene.network import _Fourier

    fourier, table = _Fourier(), rng.normal(size=(64, 64))
    spectrum = fourier.forward(torch.tensor(table, dtype=torch.float32))
    expected = np.fft.rfft2(table)[np.arange(-16, 17), :17].ravel()
    assert_allclose(spectrum[0], [expected.real, expected.imag], atol=2e-3)
    low = np.abs(np.fft.fftfreq(64, 1 / 64)) <= 16
    assert_allclose(fourier.inverse(spectrum)[0], np.fft.ifft2(np.fft.fft2(table) * np.outer(low, low)).real, atol=1e-4)


def test_a_seed_gives_one_result(torch, photos):
    from training.scene.fit import fit

    first, second = (fit(photos, steps=3, seed=1).state_dict() for _ in range(2))
    torch.set_flush_denormal(False)
    assert first["tables"].abs().max() > 0
    for key, array in first.items():
        assert_array_equal(array, second[key])
