"""Store the portrait that `greycard reproduce` relights: python -m training.portrait

It is NASA's public-domain portrait of Eileen Collins, as scikit-image ships it.
"""

import cv2
import numpy as np
from skimage import data

from greycard.data import FOLDER


def main() -> None:
    head_and_shoulders = data.astronaut()[:340, 50:390]
    pixels = cv2.resize(head_and_shoulders, (160, 160), interpolation=cv2.INTER_AREA)
    np.savez_compressed(FOLDER / "portrait.npz", srgb=pixels)


if __name__ == "__main__":
    main()
