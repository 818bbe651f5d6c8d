"""Fit the face network: python -m training.faces DATA"""

import argparse
from pathlib import Path

from training.backbone import HUB_MODEL
from training.everyday import load_everyday
from training.faces.fit import STEPS, fit_faces

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sample data, which holds everyday/")
    parser.add_argument("--backbone", default=HUB_MODEL, help="a model on the hub, or a folder that holds one")
    parser.add_argument("--steps", type=int, default=STEPS)
    given = parser.parse_args()
    folder = given.data / "everyday"
    fit_faces(folder, load_everyday(folder), backbone=given.backbone, steps=given.steps)
