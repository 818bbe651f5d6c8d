"""Tabulate the Planckian locus: python -m training.planckian"""

import colour
import numpy as np

from greycard.data import FOLDER


def main() -> None:
    mired = np.arange(10.0, 1001.0, 2.0)
    before, ucs, after = (colour.temperature.CCT_to_uv_Planck1900(1e6 / (mired + step)).T for step in (-0.1, 0, 0.1))
    tangent = (after - before) / np.linalg.norm(after - before, axis=0)
    np.savez(FOLDER / "planckian.npz", mired=mired, ucs=ucs, tangent=tangent)


if __name__ == "__main__":
    main()
