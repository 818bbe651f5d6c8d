"""Scoring methods on photos whose lights are known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from greycard.colorimetry.angles import angle_deg, reproduction_angle_deg
from greycard.colorimetry.photo import Photo
from greycard.inference.classic import CLASSIC_METHODS
from greycard.workflows.options import METHODS, JudgingKeywords, Method, Options, choice
from greycard.workflows.pipeline import light_of

STATISTICS = ("mean", "median", "trimean", "best_25", "worst_25")


def statistics(errors: np.ndarray) -> dict[str, float]:
    """Return the customary summary of angular errors; the last two are the means of the outer quarters."""
    lower, median, upper = np.quantile(errors, [0.25, 0.5, 0.75])
    ordered, quarter = np.sort(errors), max(len(errors) // 4, 1)
    values = (
        errors.mean(),
        median,
        (lower + 2 * median + upper) / 4,
        ordered[:quarter].mean(),
        ordered[-quarter:].mean(),
    )
    return dict(zip(STATISTICS, map(float, values), strict=True))


@dataclass(frozen=True, eq=False)
class Scores:
    """One method's results, each of shape (photos,). Radii are NaN for a method without a posterior."""

    recovery_deg: np.ndarray
    reproduction_deg: np.ndarray
    radius_deg: np.ndarray
    needs_review: np.ndarray

    @property
    def coverage(self) -> float | None:
        """The share of photos whose true light lies within the 90% radius."""
        return None if np.isnan(self.radius_deg).all() else float(np.mean(self.recovery_deg <= self.radius_deg))

    def as_dict(self) -> dict[str, Any]:
        return {
            "photos": len(self.recovery_deg),
            "recovery": statistics(self.recovery_deg),
            "reproduction": statistics(self.reproduction_deg),
            "coverage": self.coverage,
        }


def evaluate(
    labelled: Iterable[tuple[Photo, np.ndarray]],
    methods: Sequence[str] = ("bayes",),
    **keywords: Unpack[JudgingKeywords],
) -> dict[str, Scores]:
    """Score each method on photos and their true lights, which are in the photos' own spaces.

    It takes the keywords of `estimate`, with `intent="neutral"` as the default. Baselines use the pixels alone.
    """
    options = Options.of({"intent": "neutral", **keywords}, JudgingKeywords).for_one_light("evaluation")
    baseline = replace(options, regions={}, evidence=(), loss=None)
    rows: dict[Method, list[tuple]] = {choice("method", method, METHODS): [] for method in methods}
    for photo, truth in labelled:
        for method, results in rows.items():
            found = light_of(photo, replace(baseline if method in CLASSIC_METHODS else options, method=method))
            errors = angle_deg(found.white, truth), reproduction_angle_deg(found.white, truth)
            results.append((*errors, found.radius_deg, found.needs_review))
    return {method: Scores(*map(np.array, zip(*results, strict=True))) for method, results in rows.items()}
