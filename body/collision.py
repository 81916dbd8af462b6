"""How far skin is from other bodies and from the rest of its own, and the penetration term that follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..base import Array
from ..geometry import length
from .distance import signed_distance
from .model import JOINTS, LINEAGE, BodyModel
from .solver import Planes

NEAR_M = 0.015
"""Skin that is this close gets a wall before it is inside, so that a step cannot carry it in."""
FREE_FROM = 0.6
"""A limb counts against its own body from this far along its upper bone, which spares armpits and the crotch."""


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

    def look(self, skin: Tensor, asked: Tensor, partner: int, mesh: Tensor, faces: Tensor, within_m: float) -> None:
        """Take in an obstacle, for the vertices that are numbered in `asked`."""
        if len(asked):
            distance, direction, vertex = signed_distance(skin[asked], mesh, faces)
            nearer = distance < self.distance[asked].clamp_max(within_m)
            at = asked[nearer]
            self.distance[at], self.direction[at] = distance[nearer], direction[nearer]
            self.partner[at], self.partner_vertex[at] = partner, vertex[nearer]


@dataclass(frozen=True, eq=False)
class _Part:
    vertices: Tensor
    even_vertices: Tensor
    faces: Tensor


@cache
def _part(model: BodyModel, device: torch.device, limb: tuple[str, str] | None = None, rest: bool = False) -> _Part:
    """The whole body; the free end of the limb with these two joints; or the rest of the body without that limb."""
    inside = np.ones(len(model.template), bool)
    if limb:
        root, bend = (JOINTS.index(name) for name in limb)
        start, end = model.joint_regressor[[root, bend]] @ model.template
        inside = model.skin_weights @ LINEAGE[:, root].numpy() > 0.5
        inside = ~inside if rest else inside & ((model.template - start) @ (end - start) > FREE_FROM * length(end - start) ** 2)
    even, faces = model.even_vertices, model.faces[inside[model.faces].all(1)].astype(np.int32)
    return _Part(*(torch.as_tensor(each, device=device) for each in (np.flatnonzero(inside), even[inside[even]], faces)))


_LIMBS = [(f"{side}_{a}", f"{side}_{b}") for side in ("left", "right") for a, b in (("shoulder", "elbow"), ("hip", "knee"))]


def gaps_to_others(skins: Tensor, model: BodyModel, person: int, within_m: float, evenly: bool = False) -> Gaps:
    """From one of the bodies [P, V, 3], which are NaN if absent: for all its vertices, or its `even_vertices`."""
    skin, whole = skins[person], _part(model, skins.device)
    gaps, asked = Gaps.blank(skin), whole.even_vertices if evenly else whole.vertices
    for other, mesh in enumerate(skins):
        if other != person:
            gaps.look(skin, _in_box(skin, asked, mesh, within_m), other, mesh, whole.faces, within_m)
    return gaps


def gaps_to_self(skins: Tensor, model: BodyModel, person: int, within_m: float, evenly: bool = False) -> Gaps:
    """Likewise between each limb and the rest of its own body; with `evenly`, from the limb's side only."""
    skin = skins[person]
    gaps = Gaps.blank(skin)
    for names in _LIMBS:
        limb, rest = _part(model, skin.device, names), _part(model, skin.device, names, rest=True)
        # A tree over the faces costs far more than this glance.
        if torch.cdist(skin[limb.even_vertices], skin[rest.even_vertices]).min() < within_m + 0.02:
            gaps.look(skin, limb.even_vertices if evenly else limb.vertices, person, skin, rest.faces, within_m)
            if not evenly:
                gaps.look(skin, _in_box(skin, rest.vertices, skin[limb.vertices], within_m), person, skin, limb.faces, within_m)
    return gaps


def _in_box(skin: Tensor, asked: Tensor, others: Tensor, margin_m: float) -> Tensor:
    points, (low, high) = skin[asked], others.T.contiguous().aminmax(dim=1)
    return asked[((points > low - margin_m) & (points < high + margin_m)).all(1)]


def walls(skin: Array, distance: Array, direction: Array, give_m: float, share: float = 0.5) -> Planes:
    """The term that holds vertices [T, V, 3] out of what they are a finite distance [T, V] from.

    This body gives up `share` of an overlap. Past 1.5 times `give_m` the penalty grows only as a logarithm.
    """
    deepest = np.argsort(distance, 1)[:, : np.isfinite(distance).sum(1).max()]
    at = np.arange(len(skin))[:, None], deepest
    gaps, normals = np.nan_to_num(distance[at], posinf=0), direction[at] * np.isfinite(distance[at])[..., None]
    points = skin[at] - np.maximum(gaps, share * gaps)[..., None] * normals
    return Planes.of(deepest, points, normals / give_m, soft_beyond=1.5, one_sided=True)


def pressing(skins: Array | Tensor, model: BodyModel, person: int, give_m: float, itself: bool = False) -> Planes:
    """The penetration term of one of the bodies [T, P, V, 3]: against the others, or against itself."""
    skins, find = torch.as_tensor(skins), gaps_to_self if itself else gaps_to_others
    gaps: Sequence[Gaps] = [find(frame, model, person, NEAR_M, evenly=True) for frame in skins]
    distance, direction = torch.stack([each.distance for each in gaps]), torch.stack([each.direction for each in gaps])
    return walls(skins[:, person].cpu().numpy(), distance.cpu().numpy(), direction.cpu().numpy(), give_m)
