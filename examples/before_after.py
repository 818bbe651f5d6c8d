"""Make the manual's pictures of the examples, each beside what greycard makes of it."""

from pathlib import Path

import numpy as np
from PIL import Image

import greycard

ROOT = Path(__file__).parent.parent


def side_by_side(*pictures: np.ndarray) -> np.ndarray:
    return np.hstack([np.pad(each, ((0, 0), (8, 0), (0, 0)), constant_values=255) for each in pictures])[:, 8:]


def main() -> None:
    warm, mixed = (np.asarray(Image.open(ROOT / "examples" / name)) for name in ("warm.jpg", "two-lights.jpg"))
    pair = side_by_side(warm, greycard.balance(warm))
    Image.fromarray(pair[:300]).save(ROOT / "docs/images/before-after.jpg", quality=88)
    three = side_by_side(mixed, greycard.balance(mixed), greycard.balance(mixed, mixed=True))
    Image.fromarray(three).reduce(2).save(ROOT / "docs/images/mixed.jpg", quality=88)


if __name__ == "__main__":
    main()
