import dataclasses

import numpy as np
import pytest

import greycard
from greycard.workflows.options import BalanceKeywords, Options

IMAGE = np.random.default_rng(0).integers(30, 220, (40, 40, 3), np.uint8)


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: greycard.estimate(IMAGE, **options),
        lambda **options: greycard.balance(IMAGE, light=3000, **options),
        lambda **options: greycard.classify(IMAGE, ["A"], **options),
        lambda **options: greycard.estimate_shoot([IMAGE], **options),
        lambda **options: greycard.estimate_sequence([IMAGE], **options),
        lambda **options: greycard.Tracker(**options),
        lambda **options: greycard.estimate_files([], **options),
        lambda **options: greycard.balance_files([], "unused", **options),
        lambda **options: greycard.write_sidecars([], "lightroom", **options),
    ],
)
def test_every_entry_point_names_a_misspelt_option_and_a_wrong_choice(call):
    with pytest.raises(greycard.GreycardError, match="'intnet'; did you mean intent"):
        call(intnet="neutral")
    with pytest.raises(greycard.GreycardError, match="natural, neutral"):
        call(intent="vivid")


def test_estimate_takes_no_option_that_only_a_correction_uses():
    with pytest.raises(TypeError, match="strength"):
        greycard.estimate(IMAGE, strength=0.5)


def test_every_keyword_is_a_field_and_none_can_be_changed():
    assert BalanceKeywords.__optional_keys__ <= {field.name for field in dataclasses.fields(Options)}
    with pytest.raises(dataclasses.FrozenInstanceError):
        Options().faces = False


@pytest.mark.parametrize("terms", [[3], [lambda uv: uv], "grey"])
def test_evidence_of_the_wrong_shape_is_refused(terms):
    with pytest.raises(greycard.GreycardError, match="log-likelihoods"):
        greycard.estimate(IMAGE, evidence=terms)
