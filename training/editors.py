"""Tabulate the loci by which photo editors define a temperature: python -m training.editors"""

import colour
import numpy as np
from colour.temperature.robertson1968 import DATA_ISOTEMPERATURE_LINES_ROBERTSON1968

from greycard.data import FOLDER

SHAPE = colour.SpectralShape(360, 830, 5)


def spectrum(kelvin: float) -> np.ndarray:
    """A black body up to 4000 K, and CIE daylight above."""
    if kelvin <= 4000:
        return colour.sd_blackbody(kelvin, SHAPE).values
    return colour.sd_CIE_illuminant_D_series(colour.temperature.CCT_to_xy_CIE_D(kelvin), False)[SHAPE.wavelengths]


def main() -> None:
    kelvin = np.rint(np.concatenate([np.geomspace(1500, 4000, 150), np.geomspace(4001, 25000, 150)]))
    spectra = np.array([spectrum(each) for each in kelvin])
    two = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][SHAPE.wavelengths]
    ten = colour.MSDS_CMFS["CIE 1964 10 Degree Standard Observer"][SHAPE.wavelengths]
    # RawTherapee's 10-degree table lacks the row for 560 nm, so the later rows come 5 nm early.
    ten = np.vstack([ten[SHAPE.wavelengths != 560], np.zeros(3)])
    two_xyz, ten_xyz = (xyz / xyz[:, 1:2] for xyz in (spectra @ two, spectra @ ten))
    isotherms = np.array(DATA_ISOTEMPERATURE_LINES_ROBERTSON1968)
    isotherms[isotherms[:, 0] == 325, 1] = 0.24702  # Adobe's DNG SDK keeps this misprint for 0.24792.
    np.savez(FOLDER / "editors.npz", kelvin=kelvin, TWO_DEGREES=two_xyz, TEN_DEGREES=ten_xyz, isotherms=isotherms)


if __name__ == "__main__":
    main()
