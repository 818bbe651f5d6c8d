"""Read the built-in spectra from Debian's psychtoolbox-3-common and colour-science: python -m training.spectra"""

import re
from pathlib import Path

import colour
import numpy as np
from scipy.io import loadmat

from greycard.data import FOLDER
from greycard.spectral.spectra import Spectra

PSYCHTOOLBOX = Path("/usr/share/psychtoolbox-3/PsychColorimetricData/PsychColorimetricMatFiles")
GRID_NM = np.arange(380.0, 781.0, 5.0)

# Houser's collection mixes lamps with theoretical models. These are lamps, told by their names,
# without the copies of CIE tables and of each other; numbers count from 1.
HOUSER_LAMPS = {
    "incandescent": [11, 300, 306, 323, 324, 333, 348, 349, 350, 369, 394, 395, 396],
    "fluorescent": [4, 5, 6, *range(46, 62), 307, 315, 326, 331, 332, *range(334, 338), *range(342, 346)],
    "led": [22, 23, *range(138, 238), *range(242, 250), 328, *range(378, 393), *range(397, 401)],
}
CIE_LAMPS = {"incandescent": "A", "fluorescent": r"FL[\d.]+", "led": "LED-.+"}


def psychtoolbox(name: str) -> Spectra:
    content = loadmat(PSYCHTOOLBOX / f"{name}.mat")
    start, step, count = content["S_" + name.split("_", 1)[1]].ravel().astype(int)
    return Spectra(start + step * np.arange(count), content[name] if name.startswith("T_") else content[name].T)


def tables() -> dict[str, Spectra]:
    def stacked(distributions: dict, grid_nm: np.ndarray = GRID_NM) -> Spectra:
        curves = [np.interp(grid_nm, curve.wavelengths, curve.values) for curve in distributions.values()]
        return Spectra(grid_nm, curves, tuple(distributions))

    observer = Spectra.from_colour(colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"])
    standard = stacked({name: curve for name, curve in colour.SDS_ILLUMINANTS.items() if not name.startswith("ISO")})
    houser = psychtoolbox("spd_houser")
    result = {
        "smith-pokorny": Spectra(GRID_NM, psychtoolbox("T_cones_sp").values, ("L", "M", "S")),
        "cie-1931": Spectra(GRID_NM, observer.values[:, np.isin(observer.wavelengths_nm, GRID_NM)], ("X", "Y", "Z")),
        "kodak-dcs200": Spectra(GRID_NM, psychtoolbox("T_DCS200").values, ("R", "G", "B")),
        "munsell": psychtoolbox("sur_nickerson").resample(np.arange(400, 701, 5)),  # The rest is zero padding.
        "vrhel": psychtoolbox("sur_vrhel").resample(np.arange(390, 731, 5)),
        "colorchecker": stacked(dict(colour.SDS_COLOURCHECKERS["BabelColor Average"]), np.arange(380.0, 731.0, 10.0)),
        "daylight-basis": psychtoolbox("B_cieday"),
        "standard": standard,
    }
    for family, numbers in HOUSER_LAMPS.items():
        of_cie = [bool(re.fullmatch(CIE_LAMPS[family], name)) for name in standard.names]
        curves = np.maximum(np.vstack([standard.values[of_cie], houser.values[np.array(numbers) - 1]]), 0)
        result[family] = Spectra(GRID_NM, curves / curves.max(axis=1, keepdims=True))
    return result


def main() -> None:
    arrays = {}
    for name, spectra in tables().items():
        arrays[name] = np.vstack([spectra.wavelengths_nm, spectra.values]).astype(np.float32)
        if spectra.names:
            arrays[f"{name}-names"] = np.array(spectra.names)
    np.savez_compressed(FOLDER / "spectra.npz", **arrays)


if __name__ == "__main__":
    main()
