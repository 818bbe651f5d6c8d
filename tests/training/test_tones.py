import numpy as np
from numpy.testing import assert_allclose
from skimage import data

import greycard
from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ
from greycard.inference.evidence.appearance import sensitivities_of
from greycard.spectral.objects import builtin_prior
from training.tones import PATCH, Labelled, trials_of


def test_the_errors_that_are_levelled_are_those_of_the_estimator(monkeypatch):
    monkeypatch.setattr("training.tones._LIGHTS_A_SCENE", 4096)  # Over many scenes, the noise of fewer averages out.
    camera, light, prior = greycard.Camera(REFERENCE_FROM_XYZ), np.array([0.9, 1, 0.7]), builtin_prior("skin")
    image = (data.coffee()[8:392:6, :576:9] / 255) ** 2.2 * light * 0.8  # Under one light, as the trials assume.
    sensor, (x, y, width, height) = sensitivities_of(camera), PATCH
    copies = [image.copy() for _ in prior.means]
    for copy, skin in zip(copies, np.exp(prior.means), strict=True):
        copy[y : y + height, x : x + width] = sensor @ skin / sensor.sum(axis=1) * light
    whites = [greycard.estimate(copy, space=camera, regions={"skin": PATCH}).white for copy in copies]
    errors = trials_of(Labelled("coffee", image, camera, light), copies).errors_deg(prior.shares)
    assert_allclose(errors, angle_deg(whites, light), atol=0.15)
