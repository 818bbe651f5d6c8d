"""The photos of a shoot as beliefs: placing them in groups, and pooling any of them into one belief."""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from greycard.errors import GreycardError
from greycard.inference.belief import Basis, Belief
from greycard.inference.combine.grouping import Clues, Scene, find_groups
from greycard.inference.combine.likeness import palette, sketch
from greycard.inference.combine.links import find_linked
from greycard.inference.combine.pooling import Normal, discounts, moved, pool, tabulated, with_others
from greycard.inference.combine.tuning import shipped
from greycard.inference.posterior import Posterior, Table
from greycard.inference.thumbnail import in_reference

_FLOOR_NATS = -20.0  # Far below anything that counts in a posterior.


@dataclass(frozen=True, eq=False, slots=True)
class Shot:
    """One photo of a shoot, before anything is decided.

    Attributes:
        stored: Its belief, perhaps packed.
        clues: What grouping needs; None if the photo does not show its light.
        kind: Only photos of one kind are grouped.
        sketch: Its surfaces, if its camera may have given it a cast of its own.
        group: A number from 1 that the shots under one light share. `place` sets it and the rest.
        scene: A number that the frames of one scene share; None for a scene of its own.
        offset_uv: (2,) how far its cast lies from that of its scene.
    """

    stored: Belief | bytes
    clues: Clues | None = None
    kind: Hashable = None
    sketch: np.ndarray | None = None
    group: int = 1
    scene: int | None = None
    offset_uv: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def of(
        cls, belief: Belief, linear: np.ndarray, time_s: float, camera: str | None = None, manual: bool = False
    ) -> "Shot":
        """Take a photo's belief and thumbnail. `manual` says that its camera had a white balance set."""
        if not belief.basis.shows_light:
            return cls(belief)
        space, posterior, prior = belief.space, belief.posterior, belief.posterior.prior
        light = Normal(posterior.median_uv, posterior.covariance_uv + 1e-10 * np.eye(2))
        reference_rgb = in_reference(linear, space)
        log_total = np.logaddexp.reduce(prior.log_values.ravel()) + 2 * np.log(prior.grid.step)
        palettes = np.array([palette(reference_rgb), palette(reference_rgb, light.mean_uv)])
        clues = Clues(light, palettes, time_s, camera, float(prior(light.mean_uv[None])[0] - log_total))
        if not space.rendered:  # An unknown sensor's lights cannot be compared with another camera's.
            return cls(belief, clues, "raw" if space.rgb_from_xyz is not None else ("unknown sensor", camera))
        return cls(belief, clues, ("manual", camera)) if manual else cls(belief, clues, "auto", sketch(reference_rgb))

    @property
    def belief(self) -> Belief:
        return self.stored if isinstance(self.stored, Belief) else pickle.loads(zlib.decompress(self.stored))

    def packed(self) -> "Shot":
        """Return the shot in a few kB, for a large shoot. Its light moves by about 0.01 degrees."""
        belief = self.belief
        tables = tuple(term for term in belief.posterior.evidence if isinstance(term, Table))
        others = (term for term in belief.posterior.evidence if not isinstance(term, Table))
        grid = belief.posterior.grid
        summed = np.maximum(tabulated(replace(belief.posterior, evidence=tables), grid), _FLOOR_NATS)
        posterior = Posterior(Table(grid, (np.rint(32 * summed) / 32).astype(np.float16)), tuple(others))
        return replace(self, stored=zlib.compress(pickle.dumps(replace(belief, posterior=posterior, mixture=None))))


def place(shots: Sequence[Shot]) -> list[Shot]:
    """Return the shots with their groups, scenes and offsets. Groups are numbered as they first appear."""
    kinds = defaultdict(list)
    for index, shot in enumerate(shots):
        if shot.clues is not None:
            kinds[shot.kind].append((index, shot.clues, shot.sketch))
    placed, leaders = list(shots), list(range(len(shots)))
    for members in kinds.values():
        indices, clues, sketches = zip(*members, strict=True)
        groups: list[list[Scene]] = []
        if sketches[0] is None:
            groups = find_groups(clues, shipped())
        else:
            for scene, offsets in find_linked(clues, sketches, shipped()):
                groups.append([scene])
                for member, offset_uv in zip(scene, offsets, strict=True):
                    placed[indices[member]] = replace(placed[indices[member]], offset_uv=offset_uv)
        for group in groups:
            for scene in group:
                for index in (indices[member] for member in scene):
                    placed[index] = replace(placed[index], scene=indices[scene[0]])
                    leaders[index] = indices[group[0][0]]
    numbers: dict[int, int] = {}
    return [
        replace(shot, group=numbers.setdefault(leader, len(numbers) + 1))
        for shot, leader in zip(placed, leaders, strict=True)
    ]


def pool_shots(shots: Sequence[Shot]) -> Belief:
    """Return one belief about the light of any shots, as that of a shot with no offset.

    Where some have measured the light, they alone count. The content is the mean of all. Faces and notes stay
    with each shot, and the space is that of the shot that counts most.
    """
    rendered, contents = set(), []
    voters: dict[Basis, list[tuple[Shot, Normal]]] = defaultdict(list)
    for shot in shots:  # Beliefs are unpacked one at a time, as a group may hold thousands.
        belief = shot.belief
        rendered.add(belief.space.rendered)
        contents += [] if belief.content is None or shot.clues is None else [belief.content]
        voters[belief.basis] += [] if shot.clues is None else [(shot, shot.clues.light)]
    if len(rendered) != 1:
        raise GreycardError("a group needs at least one photo, and either raw photos or rendered ones, not both")
    chosen = voters[Basis.MEASUREMENT] or voters[Basis.PICTURE]
    if not chosen:
        return replace(shots[0].belief, faces=(), notes=())
    counted, lights = zip(*chosen, strict=True)
    weights = _weights(lights, [shot.scene for shot in counted])
    surest = counted[int(np.argmin([np.trace(light.covariance_uv) for light in lights]))]
    belief = surest.belief
    if len(counted) > 1 or surest.offset_uv.any():
        own, grid = belief.posterior, belief.posterior.grid
        terms = (tabulated(shot.belief.posterior, moved(grid, shot.offset_uv)) for shot in counted)
        total = sum((weight * term for weight, term in zip(weights, terms, strict=True)), np.zeros(1))
        belief = replace(belief, posterior=with_others(own, grid, total))
    return replace(belief, content=np.mean(contents, axis=0) if contents else None, faces=(), notes=())


def _weights(lights: Sequence[Normal], scenes: Sequence[int | None]) -> np.ndarray:
    """Return how much each frame counts. Frames of a scene share most of their error, and scenes some."""
    members, tuning, weights = defaultdict(list), shipped(), np.empty(len(lights))
    for index, scene in enumerate(scenes):
        members[~index if scene is None else scene].append(index)
    frames = [[lights[index] for index in part] for part in members.values()]
    shares = discounts([pool(each, tuning.frame_correlation) for each in frames], tuning.scene_correlation)
    for part, each, share in zip(members.values(), frames, shares, strict=True):
        weights[part] = share * discounts(each, tuning.frame_correlation)
    return weights
