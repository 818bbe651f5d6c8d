"""Make docs/images/before-after.jpg: examples/warm.jpg beside what greycard makes of it."""

from pathlib import Path

import numpy as np
from PIL import Image

import greycard

ROOT = Path(__file__).parent.parent


def main() -> None:
    before = np.asarray(Image.open(ROOT / "examples/warm.jpg"))
    pair = np.hstack([before, np.full_like(before[:, :8], 255), greycard.balance(before)])
    Image.fromarray(pair[:300]).save(ROOT / "docs/images/before-after.jpg", quality=88)


if __name__ == "__main__":
    main()
