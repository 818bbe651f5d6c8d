"""Train the scene networks. With the defaults, this makes the shipped weights."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from greycard.data import FOLDER
from training.scene.fit import RECIPES, fit
from training.scene.photos import TRAINING_SETS, load


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.scene", description=__doc__)
    parser.add_argument("photos", type=Path, help="the folder of .npz data sets")
    parser.add_argument("--hold-out", choices=TRAINING_SETS, help="leave this data set out")
    parser.add_argument("--only", choices=RECIPES, help="train one of the two networks")
    parser.add_argument("--output", type=Path, help="the folder for the weights (default: the package, or runs/NAME)")
    parser.add_argument("--steps", type=int, help="train for this many steps, in place of each network's own number")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    output = options.output or (Path("runs", options.hold_out) if options.hold_out else FOLDER)
    output.mkdir(parents=True, exist_ok=True)

    photos = load(
        options.photos, [s for name, stems in TRAINING_SETS.items() if name != options.hold_out for s in stems]
    )
    for name in [options.only] if options.only else RECIPES:
        recipe = replace(RECIPES[name], steps=options.steps or RECIPES[name].steps)
        network = fit(photos, recipe, options.seed)
        np.savez(output / f"scene_{name}.npz", **network.export())


if __name__ == "__main__":
    main()
