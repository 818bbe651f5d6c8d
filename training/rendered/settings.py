"""Choosing the decision's settings on held-out photos, through the package's own code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import logsumexp

from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.inference.decision import share_to_remove, visible_risks
from greycard.inference.evidence.known import evidence_of, find_known_objects
from greycard.inference.evidence.rendered import read_scene
from greycard.inference.explanations import Verdict, verdict_chances
from greycard.inference.posterior import RENDERED_GRID, log_gaussians
from greycard.workflows.options import Options
from greycard.workflows.pipeline import believe
from training.colour_difference import delta_e
from training.rendered.batches import Batch
from training.rendered.casts import cast_between, with_casts
from training.rendered.colour import REFERENCE_FROM_SRGB, decoded, mixed, tensor
from training.rendered.examples import SOURCES, Picture
from training.rendered.fit import light_losses
from training.rendered.network import Reading, RenderedNetwork

# How far photos that should stay may move on average, in ΔE2000. Within that, as many casts as possible are removed.
_ALLOWED_MOVE = {Verdict.RIGHT: 0.13, Verdict.MOOD: 0.72, Verdict.MADE: 0.12}
_SPOILT = 4.0
_SPOILT_CAUGHT, _RIGHT_FLAGGED_FOR_CASTS = 0.9, 0.03
_PRIOR_BLUR_UV = 0.45  # So wide that it holds back no cast of a common size.


def _linear(srgb: torch.Tensor) -> torch.Tensor:
    return mixed(REFERENCE_FROM_SRGB, decoded(srgb)).relu()


def log_prior(pictures: Sequence[Picture], maps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a smooth density on the grid of the casts of every kind."""
    right = tensor(np.array([each.srgb[:128:8, :128:8] for each in pictures]) / 255).permute(0, 3, 1, 2).contiguous()
    casts = cast_between(_linear(right), _linear(with_casts(right, maps, rng))).numpy().astype(np.float64)
    blur = np.tile(_PRIOR_BLUR_UV**2 * np.eye(2), (len(casts), 1, 1))
    density = np.exp(log_gaussians(RENDERED_GRID.nodes.reshape(-1, 2), casts, blur)).mean(axis=0)
    return np.log(density / density.max() + 1e-3).reshape(RENDERED_GRID.size, -1).astype(np.float32)


@torch.no_grad()
def widen(network: RenderedNetwork, checks: Sequence[Batch]) -> None:
    """Scale the network's doubt, which it learned on photos that it knows, to fit photos that it does not."""
    reading = Reading(*map(torch.cat, zip(*(network.read(*each[:2])[0] for each in checks), strict=True)))
    lights, weights = torch.cat([each.light_uv for each in checks]), torch.cat([each.light_weight for each in checks])

    def surprise(factor: float) -> float:
        return float(
            light_losses(reading._replace(covariances_uv=factor**2 * reading.covariances_uv), lights)[0] @ weights
        )

    network.widening *= min(np.linspace(0.8, 2, 49), key=surprise)


def skin_weight(pictures: Sequence[Picture], maps: np.ndarray, prior: np.ndarray, rng: np.random.Generator) -> float:
    """Return the share of found skin's evidence that makes the true light likeliest, beside the scene's."""
    weights, scores, nodes = np.linspace(0, 1, 11), [], RENDERED_GRID.nodes
    for each in pictures:
        right = tensor(each.srgb / 255).permute(2, 0, 1)[None].contiguous()
        shown = with_casts(right, maps, rng)
        photo = Photo((255 * shown[0].permute(1, 2, 0)).round().byte().numpy(), SRGB)
        if found := find_known_objects(photo, faces=True, regions={}, mask=None, face_model=None)[0]:
            light_uv = (cast_between(_linear(right), _linear(shown)).numpy() + each.own_uv).astype(np.float64)
            skin, scene = evidence_of([replace(seen, marked=True) for seen in found], SRGB), read_scene(photo)[0]
            everywhere = prior + scene(nodes) + weights[:, None, None] * skin(nodes)
            scores.append(weights * skin(light_uv) - logsumexp(everywhere, axis=(1, 2)))
    print(f"skin in {len(scores)} photos gains {(np.mean(scores, axis=0) - np.mean(scores, axis=0)[0]).round(3)} nats")
    return float(weights[np.mean(scores, axis=0).argmax()])


@dataclass(frozen=True)
class Trial:
    """A held-out picture: its label, the chance of each verdict, its light, and how far removing that moves it."""

    verdict: Verdict
    chances: np.ndarray
    light_uv: np.ndarray
    support: tuple[np.ndarray, np.ndarray]
    move: float


def trial_of(srgb: np.ndarray, verdict: Verdict) -> Trial | None:
    belief = believe(Photo(srgb, SRGB), Options())
    if belief.content is None:
        return None
    support, light_uv = belief.posterior.support, belief.posterior.median_uv
    small = np.ascontiguousarray(srgb[::6, ::6])
    move = delta_e(small, Correction(white_from_uv(light_uv, SRGB), SRGB).apply(small))
    return Trial(verdict, verdict_chances(belief.content, *support), light_uv, support, move)


def trials_of(pictures: dict[str, list[Picture]]) -> list[Trial]:
    sources = (name for name in pictures if name not in ("measured", "chart", "studio", "room"))
    trials = (trial_of(each.srgb, SOURCES[name].verdict) for name in sources for each in pictures[name])
    return [each for each in trials if each is not None]


def choose_settings(trials: Sequence[Trial]) -> dict[str, np.ndarray]:
    """Return the costs of acting against each verdict, and the risks past which a result needs review."""
    verdicts, chances, moves = (np.array([getattr(t, name) for t in trials]) for name in ("verdict", "chances", "move"))
    sizes = np.array([np.hypot(*each.light_uv) for each in trials])
    costs = np.full(len(Verdict), 0.3)
    costs[Verdict.CAST] = 1

    def moved() -> np.ndarray:
        return share_to_remove(chances, costs, sizes) * moves

    while over := [each for each, limit in _ALLOWED_MOVE.items() if moved()[verdicts == each].mean() > limit]:
        costs[over] *= 1.05
    shares = share_to_remove(chances, costs, sizes)
    spoiling, leaving = np.transpose(
        [
            visible_risks(each.chances[Verdict.CAST], share * each.light_uv, *each.support)
            for each, share in zip(trials, shares, strict=True)
        ]
    )
    spoilt = (verdicts != Verdict.CAST) & (moved() > _SPOILT) & (spoiling > 0)
    limits = (
        np.quantile(spoiling[spoilt], 1 - _SPOILT_CAUGHT) if spoilt.any() else 0.5,
        np.quantile(leaving[verdicts != Verdict.CAST], 1 - _RIGHT_FLAGGED_FOR_CASTS),
    )
    flagged = (spoiling > limits[0]) | (leaving > limits[1])
    for each in Verdict:
        own = verdicts == each
        print(
            f"{own.sum()} held out as {each.name.lower()}: {shares[own].mean():.0%} of the colour removed, "
            f"moved {moved()[own].mean():.2f} of {moves[own].mean():.2f}, {flagged[own].mean():.0%} flagged, "
            f"{(spoilt & ~flagged)[own].sum()} spoilt with no flag"
        )
    return {"costs": costs, "risk_limits": np.array(limits)}
