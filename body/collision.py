"""How far skin is from other bodies and from the rest of its own, and the penetration term that follows."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..base import Array
from ..geometry import length
from .distance import Surface
from .model import JOINTS, LINEAGE, BodyModel
from .solver import Planes

NEAR_M = 0.015
"""Skin that is this close gets a wall before it is inside, so that a step cannot carry it in."""
FREE_FROM = 0.6
"""A limb counts against its own body from this far along its upper bone, which spares armpits and the crotch."""


@dataclass(frozen=True)
class Firmness:
    error_m: float
    """The depth that costs one standard deviation."""
    give_m: float = 0.0
    """How far flesh gives at no cost, on top of that."""
    soft_beyond: float = 1.5
    """Past this many standard deviations, the penalty grows only as a logarithm."""
    share: float = 0.5
    """How much of an overlap this side gives up."""


@dataclass(frozen=True, eq=False)
class Gaps:
    """From each vertex of one body to the nearest obstacle. Every tensor has a row for each vertex."""

    distance: Tensor
    """Negative inside; infinite where nothing is near, or nothing was asked."""
    direction: Tensor
    partner: Tensor
    partner_vertex: Tensor

    @classmethod
    def blank(cls, skin: Tensor) -> Self:
        numbers = skin.new_zeros(2, len(skin), dtype=torch.int32)
        return cls(torch.full_like(skin[:, 0], torch.inf), torch.zeros_like(skin), numbers[0], numbers[1])

    def look(self, skin: Tensor, asked: Tensor, partner: int, mesh: Tensor, surface: Surface, within_m: float) -> None:
        """Take in an obstacle, for the vertices that are numbered in `asked`."""
        if len(asked):
            distance, direction, vertex = surface.signed_distance(skin[asked], mesh, within_m)
            nearer = distance < self.distance[asked]
            at = asked[nearer]
            self.distance[at], self.direction[at] = distance[nearer], direction[nearer]
            self.partner[at], self.partner_vertex[at] = partner, vertex[nearer]


@dataclass(frozen=True, eq=False)
class _Part:
    vertices: Tensor
    surface: Surface


@cache
def _part(model: BodyModel, device: torch.device, limb: tuple[str, str] | None = None, rest: bool = False) -> _Part:
    """The whole body; the free end of the limb with these two joints; or the rest of the body without that limb."""
    inside = np.ones(len(model.template), bool)
    if limb:
        root, bend = (JOINTS.index(name) for name in limb)
        start, end = model.joint_regressor[[root, bend]] @ model.template
        inside = model.skin_weights @ LINEAGE[:, root].numpy() > 0.5
        inside = (
            ~inside
            if rest
            else inside & ((model.template - start) @ (end - start) > FREE_FROM * length(end - start) ** 2)
        )
    surface = Surface(model.template, model.faces[inside[model.faces].all(1)], device)
    return _Part(torch.as_tensor(np.flatnonzero(inside), device=device), surface)


_LIMBS = [
    (f"{side}_{a}", f"{side}_{b}") for side in ("left", "right") for a, b in (("shoulder", "elbow"), ("hip", "knee"))
]


def gaps_to_others(skins: Tensor, model: BodyModel, person: int, within_m: float) -> Gaps:
    """From one of the bodies [P, V, 3], which are NaN if absent."""
    skin, whole, gaps = skins[person], _part(model, skins.device), Gaps.blank(skins[person])
    for other, mesh in enumerate(skins):
        if other != person:
            gaps.look(skin, _in_box(skin, whole.vertices, mesh, within_m), other, mesh, whole.surface, within_m)
    return gaps


def gaps_to_self(skins: Tensor, model: BodyModel, person: int, within_m: float) -> Gaps:
    """Likewise between each limb and the rest of its own body."""
    skin, gaps = skins[person], Gaps.blank(skins[person])
    for names in _LIMBS:
        limb, rest = _part(model, skin.device, names), _part(model, skin.device, names, rest=True)
        gaps.look(skin, limb.vertices, person, skin, rest.surface, within_m)
        if gaps.distance[limb.vertices].isfinite().any():
            near = _in_box(skin, rest.vertices, skin[limb.vertices], within_m)
            gaps.look(skin, near, person, skin, limb.surface, within_m)
    return gaps


def _in_box(skin: Tensor, asked: Tensor, others: Tensor, margin_m: float) -> Tensor:
    points, (low, high) = skin[asked], others.T.contiguous().aminmax(dim=1)
    return asked[((points > low - margin_m) & (points < high + margin_m)).all(1)]


def walls(model: BodyModel, skin: Array, distance: Array, direction: Array, firmness: Firmness) -> Planes:
    """The term that holds vertices [T, V, 3] out of what they are a finite distance [T, V] from.

    Only the deepest vertex of each patch counts, so that finely meshed hands do not outvote the trunk.
    """
    frame, vertex = np.nonzero(np.isfinite(distance))
    order = np.argsort(distance[frame, vertex], stable=True)
    order = order[np.unique((frame * len(model.patches) + model.patches[vertex])[order], return_index=True)[1]]
    at = frame[order], vertex[order]
    slot = at[0], np.arange(len(order)) - np.searchsorted(at[0], at[0])
    vertices = np.zeros((len(skin), slot[1].max(initial=-1) + 1), int)
    points, normals = np.zeros((2, *vertices.shape, 3))
    gaps = distance[at] + firmness.give_m
    vertices[slot], normals[slot] = at[1], direction[at] / firmness.error_m
    points[slot] = skin[at] - np.maximum(gaps, firmness.share * gaps)[:, None] * direction[at]
    return Planes.of(vertices, points, normals, firmness.soft_beyond, one_sided=True)


def pressing(skins: Array | Tensor, model: BodyModel, person: int, firmness: Firmness, itself: bool = False) -> Planes:
    """The penetration term of one of the bodies [T, P, V, 3]: against the others, or against itself."""
    skins, find = torch.as_tensor(skins), gaps_to_self if itself else gaps_to_others
    gaps = [find(frame, model, person, NEAR_M) for frame in skins]
    parts = (
        skins[:, person],
        torch.stack([each.distance for each in gaps]),
        torch.stack([each.direction for each in gaps]),
    )
    skin, distance, direction = (part.cpu().numpy() for part in parts)
    return walls(model, skin, distance, direction, firmness)
