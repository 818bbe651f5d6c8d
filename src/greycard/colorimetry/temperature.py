"""Correlated colour temperature and Duv, from a table of the Planckian locus in CIE 1960 uv; and Adobe's tint."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from greycard import data
from greycard.errors import GreycardError

# The locus all but stands still beyond this, so a higher figure would say nothing more.
MAX_CCT_KELVIN = 50_000.0
MIN_ADOBE_KELVIN, MAX_TINT = 2000.0, 150.0
_TINT_PER_UCS = -3000  # Along an isotherm, whose direction leads away from green.


def _ucs_from_xy(xy: ArrayLike) -> np.ndarray:
    x, y = np.asarray(xy)
    return np.array([4 * x, 6 * y]) / (12 * y - 2 * x + 3)


def _locus_at(mired: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the point of the locus and its unit normal, which points to the green side."""
    table = data.load("planckian")
    u, v, du, dv = (np.interp(mired, table["mired"], row) for row in (*table["ucs"], *table["tangent"]))
    return np.array([u, v]), np.array([-dv, du])


def _mired_from_xy(xy: ArrayLike) -> tuple[float, float]:
    """Return (mired, Duv) over the whole table, 1,000..100,000 K."""
    table, ucs = data.load("planckian"), _ucs_from_xy(xy)
    offsets = ucs[:, None] - table["ucs"]
    nearest = int(np.argmin((offsets**2).sum(axis=0)))
    near = slice(max(nearest - 1, 0), nearest + 2)
    past_isotherm = -(offsets[:, near] * table["tangent"][:, near]).sum(axis=0)
    mired = float(np.interp(0, past_isotherm, table["mired"][near]))
    point, normal = _locus_at(mired)
    return mired, float((ucs - point) @ normal)


def temperature_from_xy(xy: ArrayLike) -> tuple[float, float]:
    """Return (kelvin, Duv) of one chromaticity. Temperatures are held between 1,000 K and `MAX_CCT_KELVIN`."""
    mired, duv = _mired_from_xy(xy)
    return min(1e6 / mired, MAX_CCT_KELVIN), duv


def xy_from_temperature(cct_kelvin: float, duv: float = 0.0) -> np.ndarray:
    """Return the chromaticity that lies `duv` from the black body at `cct_kelvin`."""
    point, normal = _locus_at(1e6 / cct_kelvin)
    u, v = point + duv * normal
    return np.array([3 * u, 2 * v]) / (2 * u - 8 * v + 4)


def shift_mired(xy: ArrayLike, mired: float) -> np.ndarray:
    """Move a chromaticity along the locus at constant Duv; positive is towards red."""
    start, duv = _mired_from_xy(xy)
    moved = xy_from_temperature(1e6 / max(start + mired, 1.0), duv)
    return np.asarray(xy) + moved - xy_from_temperature(1e6 / start, duv)


@dataclass(frozen=True)
class Temperature:
    """A light as Lightroom states it: 2000 to 50000 K, and a tint of -150 to 150.

    A positive tint is a greener light, so the picture turns magenta. D65 is 6504 K with a tint of +10.
    """

    kelvin: float
    tint: float = 0.0

    def __post_init__(self) -> None:
        if not (MIN_ADOBE_KELVIN <= self.kelvin <= MAX_CCT_KELVIN and abs(self.tint) <= MAX_TINT):
            raise GreycardError(f"kelvin must be 2000 to 50000 and tint -150 to 150, not {self.kelvin} and {self.tint}")

    @classmethod
    def nearest(cls, xyz: np.ndarray) -> "Temperature":
        """Return a light's numbers, held within their ranges."""
        low, high = (MIN_ADOBE_KELVIN, -MAX_TINT), (MAX_CCT_KELVIN, MAX_TINT)
        return cls(*np.clip(temperature_and_tint(xyz), low, high).tolist())

    @property
    def xyz(self) -> np.ndarray:
        """(3,) the light, with Y = 1."""
        mired, points, along = _isotherms()
        point, direction = (
            np.array([np.interp(1e6 / self.kelvin, mired, column) for column in rows.T]) for rows in (points, along)
        )
        u, v = point + self.tint / _TINT_PER_UCS * direction / np.linalg.norm(direction)
        return np.array([3 * u, 2 * v, 4 - u - 10 * v]) / (2 * v)


def _isotherms() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mireds of Robertson's isotherms, (N, 2) where they cross the locus, and their (N, 2) directions."""
    mired, u, v, slope = data.load("editors")["isotherms"].T
    return mired, np.column_stack([u, v]), np.column_stack([np.ones_like(slope), slope]) / np.hypot(1, slope)[:, None]


def temperature_and_tint(xyz: np.ndarray) -> tuple[float, float]:
    """Return Adobe's numbers for a light: Robertson's temperature, and 3000 times the distance along his isotherm."""
    mired, points, along = _isotherms()
    offsets = np.array([4 * xyz[0], 6 * xyz[1]]) / (xyz @ [1, 15, 3]) - points
    past = offsets[:, 1] * along[:, 0] - offsets[:, 0] * along[:, 1]
    upper = next((n for n in range(1, len(past)) if past[n] <= 0), len(past) - 1)
    share = float(np.clip(past[upper - 1] / (past[upper - 1] - past[upper]), 0, 1))
    weights, pair = np.array([1 - share, share]), slice(upper - 1, upper + 1)
    direction = weights @ along[pair]
    tint = _TINT_PER_UCS * (weights @ offsets[pair]) @ direction / np.linalg.norm(direction)
    return 1e6 / max(float(weights @ mired[pair]), 1.0), float(tint)
