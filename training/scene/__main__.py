"""Train the network for sensor data. With the defaults, this makes the shipped weights."""

import argparse
from pathlib import Path

from greycard.data import FOLDER
from training.scene.fit import STEPS, train
from training.scene.photos import TRAINING_SETS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.scene", description=__doc__)
    parser.add_argument("photos", type=Path, help="the folder of .npz data sets")
    parser.add_argument("--hold-out", choices=TRAINING_SETS, help="leave this data set out")
    parser.add_argument("--output", type=Path, help="the folder for the weights (default: the package, or runs/NAME)")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    output = options.output or (Path("runs", options.hold_out) if options.hold_out else FOLDER)
    train(options.photos, output, options.seed, options.steps, options.hold_out)


if __name__ == "__main__":
    main()
