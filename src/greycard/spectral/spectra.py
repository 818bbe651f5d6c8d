"""`Spectra`: curves over wavelength, and moving them between grids."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from greycard.errors import GreycardError


@dataclass(frozen=True, eq=False, init=False)
class Spectra:
    """Read-only spectral curves on one wavelength grid, which need not be even.

    Attributes:
        wavelengths_nm: (bands,) rising wavelengths. Any other order is sorted.
        values: (..., bands) power, reflectance or sensitivity.
        names: One name for each curve, or none.
    """

    wavelengths_nm: np.ndarray
    values: np.ndarray
    names: tuple[str, ...]

    def __init__(self, wavelengths_nm: ArrayLike, values: ArrayLike, names: tuple[str, ...] = ()) -> None:
        grid, curves = np.asarray(wavelengths_nm, dtype=np.float64), np.asarray(values, dtype=np.float64)
        order = np.argsort(grid, axis=None)
        if curves.shape[-1:] != grid.shape:
            raise GreycardError(f"values {curves.shape} must end in the shape of the wavelengths, {grid.shape}")
        if not np.isfinite(curves).all():
            at_nm = grid[np.argwhere(~np.isfinite(curves))[0, -1]]
            raise GreycardError(f"the spectra hold NaN or infinity at {at_nm:g} nm")
        if names and len(names) * grid.size != curves.size:
            raise GreycardError(f"{len(names)} names do not match values of shape {curves.shape}")
        for field, array in (("wavelengths_nm", _checked_grid(grid[order])), ("values", curves[..., order])):
            array.flags.writeable = False  # `frozen` guards the field, not its contents.
            object.__setattr__(self, field, array)
        object.__setattr__(self, "names", tuple(names))

    @property
    def curves(self) -> np.ndarray:
        """(count, bands) the values, one curve a row."""
        return self.values.reshape(-1, len(self.wavelengths_nm))

    @property
    def span(self) -> str:
        """The range of wavelengths, for messages."""
        return f"{self.wavelengths_nm[0]:g} to {self.wavelengths_nm[-1]:g} nm"

    def __getitem__(self, which: Any) -> "Spectra":
        """Choose curves by name, position, slice, list of positions or mask."""
        if isinstance(which, str):
            if which not in self.names:
                raise GreycardError(f"no spectrum is named {which!r}")
            which = self.names.index(which)
        names = tuple(np.array(self.names)[which].ravel().tolist()) if self.names else ()
        return Spectra(self.wavelengths_nm, self.curves[which], names)

    def __repr__(self) -> str:
        return f"Spectra(shape={self.values.shape}, {self.span})"

    def resample(self, wavelengths_nm: ArrayLike) -> "Spectra":
        """Return the curves on another grid, keeping the energy of narrow lines.

        A grid that only adds wavelengths is interpolated linearly; any other takes the mean over
        each of its bands. Beyond the measured range the end values are held, as CIE 15 advises.
        """
        grid = _checked_grid(np.sort(np.asarray(wavelengths_nm, dtype=np.float64), axis=None))
        if np.array_equal(grid, self.wavelengths_nm):
            return self
        if grid[0] > self.wavelengths_nm[-1] or grid[-1] < self.wavelengths_nm[0]:
            raise GreycardError(f"the wavelength ranges do not overlap: {self.span} and {grid[0]:g} to {grid[-1]:g} nm")
        return replace(self, wavelengths_nm=grid, values=_resampled(self.wavelengths_nm, self.values, grid))

    @classmethod
    def from_colour(cls, distribution: Any) -> "Spectra":
        """Take a colour-science `SpectralDistribution` or `MultiSpectralDistributions`."""
        names = getattr(distribution, "labels", None) or [distribution.name]
        return cls(distribution.wavelengths, distribution.values.T, tuple(map(str, names)))

    def to_colour(self) -> Any:
        """Give a colour-science `SpectralDistribution`, or `MultiSpectralDistributions` for several curves."""
        import colour

        grid = self.wavelengths_nm.copy()
        if self.values.ndim == 1:
            return colour.SpectralDistribution(self.values.copy(), grid, name="".join(self.names) or "spectrum")
        return colour.MultiSpectralDistributions(self.curves.T.copy(), grid, labels=list(self.names) or None)


def _checked_grid(rising_nm: np.ndarray) -> np.ndarray:
    if len(rising_nm) < 2 or not np.isfinite(rising_nm).all():
        raise GreycardError("spectra need at least two wavelengths, none of them NaN or infinite")
    repeated = rising_nm[1:][np.diff(rising_nm) == 0]
    if len(repeated):
        raise GreycardError(f"the wavelength {repeated[0]:g} nm appears twice")
    return rising_nm


def _resampled(source_nm: np.ndarray, values: np.ndarray, target_nm: np.ndarray) -> np.ndarray:
    def locate(at_nm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        at_nm = np.clip(at_nm, source_nm[0], source_nm[-1])
        left = np.minimum(np.searchsorted(source_nm, at_nm, side="right") - 1, len(source_nm) - 2)
        past_nm = at_nm - source_nm[left]
        fraction = past_nm / (source_nm[left + 1] - source_nm[left])
        return left, past_nm, values[..., left] * (1 - fraction) + values[..., left + 1] * fraction

    interpolated = locate(target_nm)[2]
    if np.isin(source_nm[(source_nm >= target_nm[0]) & (source_nm <= target_nm[-1])], target_nm).all():
        return interpolated
    padded_nm = np.pad(target_nm, 1, mode="reflect", reflect_type="odd")
    edges_nm = np.clip((padded_nm[1:] + padded_nm[:-1]) / 2, source_nm[0], source_nm[-1])
    areas = np.diff(source_nm) * (values[..., 1:] + values[..., :-1]) / 2
    left, past_nm, at_edges = locate(edges_nm)
    integral = (np.cumsum(areas, axis=-1) - areas)[..., left] + past_nm * (values[..., left] + at_edges) / 2
    widths_nm = np.diff(edges_nm)
    means = np.divide(np.diff(integral), widths_nm, out=interpolated, where=widths_nm > 0)
    return np.maximum(means, values.min(axis=-1, keepdims=True))  # Rounding must not make power negative.
