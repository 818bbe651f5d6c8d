"""The correction of a photo that has been through a camera's tone curve.

A camera balances before its curve, which deepens a cast in the shadows and squeezes it out towards
white. A cast that was laid on afterwards is the same at every level. A photo does not say which it
has, so each channel of each pixel gets two answers:

- plain: the gains that make the light neutral;
- curved: stronger gains, which start above black and fade out towards white.

Of the values between the two it takes the one nearest to grey. So a grey under the light becomes
grey at any level, neutral whites and blacks stay, and a highlight stops at neutral.
"""

from collections.abc import Mapping

import numpy as np

from greycard.colorimetry.chroma import as_white

# Neutral pixels below and above these stay as they are: 24 and 225 of 255 in sRGB. They are promises, and not fitted.
BLACK, WHITE = 0.009, 0.75


def tone_terms(white: np.ndarray, fitted: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the (..., 11, 3) terms of `kernels.toned` for (..., 3) lights in linear sRGB.

    Args:
        white: The cast as it shows in the mid-tones.
        fitted: What training/correction.py makes. `channels` (3, 3) leads from linear sRGB to the channels
            that take the gains, `contrast` is the power on the curved gains, and `own_share` is how much of
            the fade follows a channel's own level and not the pixel's.
    """
    channels, own_share = fitted["channels"], fitted["own_share"]
    gains, back = 1 / as_white(white @ channels.T)[..., None, :], np.linalg.inv(channels)
    change = (back * gains ** fitted["contrast"]) @ channels - np.eye(3)
    rise = change.sum(axis=-1)  # Of each channel, on a neutral pixel.
    # These two bounds keep every channel rising along the greys, however strong the cast.
    change /= np.maximum(-rise, 1)[..., None]
    bend = 1 / np.maximum(rise, 1)
    terms = np.empty((*white.shape[:-1], 11, 3))
    terms[..., :3, :], terms[..., 3:6, :] = (back * gains) @ channels, change
    terms[..., 6:9, 0], terms[..., 6:9, 1], terms[..., 6:9, 2] = bend, np.maximum(rise, 0), 0
    terms[..., 9:, :] = channels[1], (BLACK, own_share / WHITE, (1 - own_share) / WHITE)
    return terms
