"""Remake every fitted weight and constant in the package. Each step is seeded."""

import argparse
import subprocess
import sys
from pathlib import Path

from training.backbone import HUB_MODEL

# In order, as later steps run the package with what earlier ones made. Each takes this part of the data, if any.
STEPS = {
    "blank": ".",
    "scene": "photos",
    "objects": "spectra",
    "tones": ".",
    "correction": "everyday",
    "edges": "everyday",
    "faces": ".",
    "faces.threshold": ".",
    "skin": ".",
    "rendered": ".",
    "combine": "photos",
    "lights": None,
}
_FINE_TUNED = ("faces", "rendered")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds everyday/, photos/ and spectra/")
    parser.add_argument("--backbone", default=HUB_MODEL, help="a model on the hub, or a folder with model.safetensors")
    given = parser.parse_args()
    for name, part in STEPS.items():
        print(f"== training.{name}", flush=True)
        folder = [] if part is None else [given.data / part]
        backbone = ["--backbone", given.backbone] if name in _FINE_TUNED else []
        # A process of its own, since the package reads each file once.
        subprocess.run([sys.executable, "-m", f"training.{name}", *folder, *backbone], check=True)


if __name__ == "__main__":
    main()
