"""Train the network for rendered photos, and choose the decision's settings. The defaults make the shipped files."""

import argparse
from pathlib import Path

from training.backbone import HUB_MODEL
from training.rendered.fit import STEPS
from training.rendered.recipe import make


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.rendered", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds everyday/ and photos/")
    parser.add_argument("--backbone", default=HUB_MODEL, help="a model on the hub, or a folder with model.safetensors")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    make(options.data, backbone=options.backbone, steps=options.steps, seed=options.seed)


if __name__ == "__main__":
    main()
