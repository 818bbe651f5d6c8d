"""The options that every entry point shares: as keywords for callers, and as one checked value for the work."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.chroma import rgb_from_uv, uv_from_xyz
from greycard.colorimetry.correction import Order
from greycard.colorimetry.spaces import REFERENCE, Space, SpaceName, as_space
from greycard.colorimetry.temperature import Temperature
from greycard.errors import GreycardError, UnknownOptionError
from greycard.files.stills import MAX_MEGAPIXELS
from greycard.inference.belief import Basis
from greycard.inference.decision import Intent
from greycard.inference.estimate import Estimate
from greycard.inference.posterior import Evidence
from greycard.workflows.mosaics import Pattern, Sites, read_pattern

if TYPE_CHECKING:
    from greycard.inference.combine.known_lights import Lights
    from greycard.spectral.losses import Loss

Method = Literal["bayes", "gaussian", "grey-world", "white-patch", "shades-of-grey", "grey-edge"]
LossName = Literal["quadratic", "delta", "local-mass", "asymmetric"]
Light: TypeAlias = Estimate | Temperature | ArrayLike | None

METHODS: tuple[Method, ...] = get_args(Method)
_KELVIN = (1500, 50000)


class JudgingKeywords(TypedDict, total=False):
    """The keywords of `estimate`, but for `space`."""

    intent: Intent
    mixed: bool
    method: Method
    faces: bool
    face_model: str | PathLike[str] | None
    regions: Mapping[Any, Any] | None
    mask: ArrayLike | None
    evidence: Iterable[Evidence]
    loss: "Loss | LossName | None"
    order: Order
    pattern: Pattern | None
    camera: Space | None
    max_megapixels: float


class EstimateKeywords(JudgingKeywords, total=False):
    """The keywords of `estimate`."""

    space: Space | SpaceName | None


class TasteKeywords(EstimateKeywords, total=False):
    """The keywords of `balance`, but for `light`."""

    strength: float
    warmth_mired: float


class BalanceKeywords(TasteKeywords, total=False):
    """The keywords of `balance`."""

    light: Light


@dataclass(frozen=True, eq=False)
class Options:
    """Checked options, with every file that they name read. `estimate` and `balance` describe the fields.

    `lights` are known lights, of which the likeliest is used.
    """

    space: Space | None = None
    camera: Space | None = None
    order: Order = "rgb"
    pattern: Sites | None = None
    max_megapixels: float = MAX_MEGAPIXELS
    method: Method = "bayes"
    faces: bool = True
    face_model: str | PathLike[str] | None = None
    regions: Mapping[Any, Any] = field(default_factory=dict)
    mask: np.ndarray | None = None
    evidence: tuple[Evidence, ...] = ()
    lights: "Lights | None" = None
    loss: "Loss | LossName | None" = None
    intent: Intent = "natural"
    mixed: bool = False
    light: Estimate | np.ndarray | None = None
    strength: float = 1.0
    warmth_mired: float = 0.0

    @classmethod
    def of(cls, keywords: Mapping[str, Any], allowed: Any = EstimateKeywords) -> Self:
        """Check a caller's keywords, whose names must be those of the TypedDict `allowed`."""
        check_names(keywords, allowed)
        given = {name: value for name, value in keywords.items() if value is not None}
        return cls(**{name: _READERS[name](value) if name in _READERS else value for name, value in given.items()})

    def __post_init__(self) -> None:
        if not (0 <= self.strength <= 2 and abs(self.warmth_mired) <= 200):
            raise GreycardError(
                f"strength must be 0 to 2 and warmth -200 to 200 mired, not {self.strength} and {self.warmth_mired}"
            )
        if not self.max_megapixels > 0:
            raise GreycardError(f"max_megapixels must be above 0, not {self.max_megapixels}")
        if self.is_baseline and (self.regions or self.evidence or self.loss is not None):
            raise GreycardError(f"{self.method} has no posterior, so it takes neither regions, evidence nor a loss")
        if self.is_baseline and self.mixed:
            raise GreycardError(f"{self.method} finds one light: for mixed light, use the method bayes")

    @property
    def is_mixed(self) -> bool:
        """Whether each part of a picture is to have its own light, which is found or given."""
        return self.mixed or (isinstance(self.light, Estimate) and self.light.shares is not None)

    def for_one_light(self, taker: str) -> Self:
        """Return these options, or refuse them if they ask for mixed light, which `taker` cannot hold."""
        if self.is_mixed:
            raise GreycardError(f"{taker} takes one light for the whole picture; mixed light is for copies of photos")
        return self

    @property
    def is_baseline(self) -> bool:
        """Whether the method is a classic one, which has no posterior."""
        return self.method not in ("bayes", "gaussian")


def check_names(keywords: Mapping[str, Any], allowed: Any) -> None:
    """Refuse a keyword that the TypedDict `allowed` lacks."""
    for name in keywords.keys() - allowed.__optional_keys__:
        hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, allowed.__optional_keys__, 1))
        raise UnknownOptionError(f"there is no option {name!r}{hint}")


def choice(what: str, name: object, choices: Iterable[str]) -> Any:
    """Return the choice that `name` spells, in any letter case, with spaces or underscores, grey or gray."""
    spelt = str(name).strip().lower().replace("_", "-").replace(" ", "-").replace("gray", "grey")
    if spelt not in choices:
        raise GreycardError(f"unknown {what} {name!r}: use one of {', '.join(choices)}")
    return spelt


def _light(light: Light) -> Estimate | np.ndarray:
    """Return an `Estimate`, a temperature of shape (), or (3,) linear RGB."""
    if isinstance(light, Estimate):
        return light
    if isinstance(light, Temperature):
        return Estimate(rgb_from_uv(uv_from_xyz(light.xyz)), REFERENCE, basis=Basis.MEASUREMENT)
    try:
        values = np.asarray(light, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    is_rgb = values.shape == (3,) and (np.isfinite(values) & (values > 0)).all()
    if is_rgb or (values.shape == () and _KELVIN[0] <= values <= _KELVIN[1]):
        return values
    raise GreycardError(
        f"light must be an Estimate, a Temperature, three positive numbers, or {_KELVIN[0]} to {_KELVIN[1]} K, "
        f"not {light!r}"
    )


def _evidence(terms: Any) -> tuple[Evidence, ...]:
    listed = tuple(terms) if isinstance(terms, Iterable) else (terms,)
    for term in listed:
        values = term(np.zeros((3, 4, 2))) if callable(term) else None
        if np.shape(values) != (3, 4):  # type: ignore[arg-type]
            raise GreycardError(f"evidence must map (..., 2) log chroma to (...) log-likelihoods; {term!r} does not")
    return listed


def _regions(regions: Any) -> Mapping[Any, Any]:
    from greycard.workflows.regions import read_regions

    return read_regions(regions)


def _lights(lights: Any) -> "Lights":
    from greycard.workflows.named_lights import resolve_lights

    return resolve_lights(lights)


_READERS: dict[str, Callable[[Any], Any]] = {
    "space": as_space,
    "camera": as_space,
    "order": lambda name: choice("order", name, get_args(Order)),
    "pattern": read_pattern,
    "method": lambda name: choice("method", name, METHODS),
    "intent": lambda name: choice("intent", name, get_args(Intent)),
    "mask": lambda mask: np.asarray(mask, dtype=bool),
    "regions": _regions,
    "evidence": _evidence,
    "lights": _lights,
    "light": _light,
}
