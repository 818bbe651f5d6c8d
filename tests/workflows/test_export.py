import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from tests.dng import CANON_5DS

onnx = pytest.importorskip("onnx")


@pytest.mark.parametrize("camera", [None, greycard.Camera(CANON_5DS, offset_uv=(0.05, -0.1), bias_uv=(0.03, 0.02))])
def test_the_exported_model_agrees_with_estimate(camera, tmp_path, run):
    path, profile = tmp_path / "awb.onnx", tmp_path / "camera.json"
    if camera:
        camera.save(profile)
    assert run("export", "-o", path, *(["--camera", profile] if camera else []))[0] == 0
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    for image in (data.coffee(), data.chelsea(), data.rocket()):
        small = SRGB.decode(np.asarray(Image.fromarray(image).resize((64, 64), Image.Resampling.NEAREST)))
        small = np.minimum(small * np.float32([0.6, 1.3, 0.8]), 1)
        posterior, white, lights = session.run(None, {"thumbnail": small})
        expected = greycard.estimate(small, space=camera or greycard.Camera(), faces=False)
        nodes = expected.posterior.grid.nodes
        density = np.exp(expected.posterior.log_density(nodes))
        assert_allclose(posterior, density / density.sum(), atol=1e-4)
        assert_allclose(lights, white_from_uv(nodes, expected.space), rtol=1e-6)
        assert white[1] == 1 and angle_deg(white, expected.white) < 0.15


def test_export_replaces_no_file_of_the_user(tmp_path, run):
    (tmp_path / "mine.onnx").write_text("mine")
    assert run("export", "-o", tmp_path / "mine.onnx", "--overwrite")[0] == 1
    assert (tmp_path / "mine.onnx").read_text() == "mine"
