"""Correlated colour temperature and Duv, from a table of the Planckian locus in CIE 1960 uv."""

import numpy as np
from numpy.typing import ArrayLike

from greycard import data

# The locus all but stands still beyond this, so a higher figure would say nothing more.
MAX_CCT_KELVIN = 50_000.0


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
