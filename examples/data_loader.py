"""Balance pictures in the workers of a PyTorch data loader: python examples/data_loader.py [FOLDER OF JPEGS]."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import greycard


class Pictures(Dataset):
    def __init__(self, folder: Path, transform: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self.paths, self.transform = sorted(folder.glob("*.jpg")), transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        pixels = np.array(Image.open(self.paths[index]).convert("RGB").resize((224, 224)))
        return self.transform(torch.from_numpy(pixels).permute(2, 0, 1)) / 255


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    pictures = Pictures(folder, greycard.Balancer(channel_axis=0, intent="neutral"))
    for batch in DataLoader(pictures, batch_size=32, num_workers=2):
        print(tuple(batch.shape), "mean RGB:", batch.mean(dim=(0, 2, 3)).numpy().round(3))


if __name__ == "__main__":
    main()
