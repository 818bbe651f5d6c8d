"""The face network's targets say what the package reads from its outputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.inference.evidence import detectors
from training.everyday import Everyday
from training.faces.examples import Examples


@pytest.mark.parametrize("seed", range(5))
def test_perfect_outputs_decode_to_the_labelled_face(monkeypatch, seed):
    face, grey = np.array([[0.3, 0.3, 0.3, 0.4, 0.38, 0.45, 0.52, 0.45, 0.95]]), np.full((144, 144, 3), 128, np.uint8)
    labels = {"coco/a": face, "coco/b": face[:0]}
    examples = Examples(Everyday(dict.fromkeys(labels, grey), {}), labels, np.random.default_rng(seed))
    examples.subjects = dict.fromkeys(examples.subjects, [("coco/a", face[0])])  # noqa: RUF024
    example, _, view = examples.draw(96)
    outputs = [np.where(example.centres > 0, 9.0, -9.0), example.shapes, example.skin]
    monkeypatch.setattr(detectors, "run_network", lambda name, pictures: [each[None] for each in outputs])

    (found,), skin = detectors.network_faces(Photo(grey[:96, :96], SRGB))
    eyes = np.array([[0.38, 0.45, 1], [0.52, 0.45, 1]]) @ view.T
    assert_allclose(found.centre, view @ [0.45, 0.5, 1], atol=0.01)
    assert_allclose(found.eyes, eyes[np.argsort(eyes[:, 0])], atol=0.01)
    assert_allclose(found.size[1], np.linalg.norm(view @ [0, 0.4, 0]), atol=0.01)
    assert skin.at(found.centre[None]) == 1
