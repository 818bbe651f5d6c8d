"""`Spectra`: curves over wavelength, and moving them between grids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from greycard.errors import GreycardError, MissingExtraError


class Distribution(Protocol):
    """colour-science's `SpectralDistribution` or `MultiSpectralDistributions`."""

    @property
    def wavelengths(self) -> Any: ...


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
    def from_colour(cls, source: "SpectraLike") -> "Spectra":
        """Take colour-science's distributions, its charts, or a dict or list of spectra. `Spectra` pass through."""
        if isinstance(source, Spectra):
            return source
        if not is_spectra(source):
            raise GreycardError(f"a {type(source).__name__} is neither Spectra nor spectra of colour-science")
        if not isinstance(source, Mapping | Sequence):
            given: Any = source
            return cls(given.wavelengths, given.values.T, tuple(map(str, getattr(given, "labels", [given.name]))))
        sets = [cls.from_colour(each) for each in (source.values() if isinstance(source, Mapping) else source)]
        names = list(source) if isinstance(source, Mapping) else [name for each in sets for name in each.names]
        grid_nm = shared_grid(*sets)
        curves = np.vstack([each.resample(grid_nm).curves for each in sets])
        return cls(grid_nm, curves, tuple(map(str, names)) if len(names) == len(curves) else ())

    def to_colour(self) -> Any:
        """Give a colour-science `SpectralDistribution`, or `MultiSpectralDistributions` for several curves."""
        colour, grid = colour_science("giving colour-science its own objects"), self.wavelengths_nm.copy()
        if self.values.ndim == 1:
            return colour.SpectralDistribution(self.values.copy(), grid, name="".join(self.names) or "spectrum")
        return colour.MultiSpectralDistributions(self.curves.T.copy(), grid, labels=list(self.names) or None)


SpectraLike: TypeAlias = Spectra | Distribution | Mapping[Any, Any] | Sequence[Any]


def is_spectra(source: object) -> bool:
    """Whether `Spectra.from_colour` takes this."""
    members = list(source.values()) if isinstance(source, Mapping) else source
    if isinstance(members, list | tuple):
        return bool(members) and all(map(is_spectra, members))
    return isinstance(source, Spectra) or (hasattr(source, "wavelengths") and hasattr(source, "values"))


def colour_science(feature: str) -> Any:
    """Import colour-science, which `feature` needs."""
    try:
        import colour
    except ImportError as error:
        raise MissingExtraError(feature, "colour") from error
    return colour


def shared_grid(first: Spectra, *others: Spectra) -> np.ndarray:
    """Return an even grid over the range that all the spectra cover, as fine as `first` down to 1 nm."""
    everything = (first, *others)
    latest = max(everything, key=lambda spectra: spectra.wavelengths_nm[0])
    earliest = min(everything, key=lambda spectra: spectra.wavelengths_nm[-1])
    low_nm, high_nm = latest.wavelengths_nm[0], earliest.wavelengths_nm[-1]
    if low_nm >= high_nm:
        raise GreycardError(f"the wavelength ranges do not overlap: {earliest.span} and {latest.span}")
    steps = np.diff(first.wavelengths_nm)
    own_nm = first.wavelengths_nm[(first.wavelengths_nm >= low_nm) & (first.wavelengths_nm <= high_nm)]
    if np.ptp(steps) < 1e-6 and steps[0] >= 1 and len(own_nm) > 1:
        return own_nm
    step_nm = max(np.floor(np.median(steps)), 1)
    return np.linspace(low_nm, high_nm, max(round((high_nm - low_nm) / step_nm), 1) + 1)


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
