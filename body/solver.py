"""Gauss-Newton for a body: what is known of it goes in as terms, and normal equations come out.

Every residual is the distance of a point on the body from a plane, in standard deviations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from ..base import Array
from .model import BETAS, LINEAGE, UNKNOWNS, Posed, Sites, tensor
from .prior import pose_prior

_REACH = torch.cat([LINEAGE.repeat_interleave(3, 1), torch.ones(len(LINEAGE), 3)], 1)
"""[J, UNKNOWNS]: which unknowns move each joint."""
_DAMPING = torch.diag(torch.tensor([10.0] * (UNKNOWNS - 3) + [1.0] * 3))
"""Keeps steps short where nothing is known. It slows the search and does not move its end."""


def jacobian(body: Posed, sites: Sites, points: Tensor, normals: Tensor, with_shape: bool = False) -> Tensor:
    """How fast points [T, N, 3] move along their normals with each unknown: [T, N, UNKNOWNS], then BETAS if asked.

    A point is taken to turn about each joint by its share in that joint's subtree. That is exact on a rigid part
    and close where skin weights blend.
    """
    axes = body.orientations.mT
    screws = torch.cat([axes, torch.linalg.cross(body.joints[:, :, None].expand_as(axes), axes)], -1).flatten(1, 2)
    screws = torch.cat([screws, torch.eye(6)[3:].expand(len(screws), 3, 6)], 1)
    lines = torch.cat([torch.linalg.cross(points, normals), normals], -1)
    by_pose = (lines @ screws.mT) * (sites.skin_weights @ _REACH)
    if not with_shape:
        return by_pose
    rest = body.shaped.model.joint_directions
    turn = (sites.skin_weights @ body.orientations.flatten(2)).unflatten(-1, (3, 3))
    shift = (sites.skin_weights @ (body.carry(rest) - body.orientations @ rest).flatten(2)).unflatten(-1, (3, BETAS))
    rest_normals = (normals[..., None] * turn).sum(-2)
    by_shape = (rest_normals[..., None] * sites.shape_directions + normals[..., None] * shift).sum(-2)
    return torch.cat([by_pose, by_shape], -1)


def keypoint_jacobian(body: Posed, with_shape: bool = False) -> Tensor:
    """[T, K, 3, UNKNOWNS], then BETAS if asked."""
    sites, points = body.shaped.model.keypoint_sites, body.keypoints
    thrice = Sites(sites.skin_weights.repeat_interleave(3, 0), sites.shape_directions.repeat_interleave(3, 0))
    axes = torch.eye(3).repeat(len(points), points.shape[1], 1)
    return jacobian(body, thrice, points.repeat_interleave(3, 1), axes, with_shape).unflatten(1, (-1, 3))


class Term(Protocol):
    def rows(self, body: Posed, with_shape: bool) -> tuple[Tensor, Tensor]:
        """Residuals [T, N] and their Jacobian, reweighted so that least squares is robust."""
        ...


def _softening(squared: Tensor, soft_beyond: float) -> Tensor:
    """The root of Cauchy's weight."""
    return (1 + squared / soft_beyond**2).rsqrt()


@dataclass(frozen=True, eq=False)
class Targets:
    """Where the keypoints should be."""

    points: Tensor
    """[T, K, 3]"""
    whitening: Tensor
    """[T, K, 3, 3], from metres to standard deviations; zero for an unknown point."""
    soft_beyond: float

    @classmethod
    def of(cls, points: Array, covariance: Array, soft_beyond: float = 2.5) -> Self:
        known = np.isfinite(points).all(-1)
        whitening = np.zeros((*known.shape, 3, 3))
        whitening[known] = np.linalg.inv(np.linalg.cholesky(np.broadcast_to(covariance, whitening.shape)[known]))
        return cls(tensor(np.nan_to_num(points)), tensor(whitening), soft_beyond)

    def rows(self, body: Posed, with_shape: bool) -> tuple[Tensor, Tensor]:
        residual = self.whitening @ (body.keypoints - self.points)[..., None]
        weight = _softening(residual.square().sum(-2, keepdim=True), self.soft_beyond)
        rows = (weight * self.whitening) @ keypoint_jacobian(body, with_shape)
        return (weight * residual).flatten(1), rows.flatten(1, 2)


@dataclass(frozen=True, eq=False)
class Planes:
    """Planes that vertices should lie on: a line of sight that grazes them, or a partner's skin."""

    vertices: Tensor
    """[T, N] indices."""
    normals: Tensor
    """[T, N, 3], of length one over the standard deviation; zero for padding."""
    offsets: Tensor
    """[T, N], the product of the normal with a point of the plane."""
    soft_beyond: float
    one_sided: bool
    """Whether a vertex is free on the side that the normal points to."""

    @classmethod
    def of(cls, vertices: Array, points: Array, normals: Array, soft_beyond: float, one_sided: bool = False) -> Self:
        offsets = np.einsum("...i,...i->...", points, normals)
        return cls(
            torch.as_tensor(vertices, dtype=torch.long), tensor(normals), tensor(offsets), soft_beyond, one_sided
        )

    def rows(self, body: Posed, with_shape: bool) -> tuple[Tensor, Tensor]:
        points = body.vertices.gather(1, self.vertices[..., None].expand(-1, -1, 3))
        residual = (points * self.normals).sum(-1) - self.offsets
        weight = _softening(residual.square(), self.soft_beyond) * (residual < 0 if self.one_sided else 1)
        every = body.shaped.model.vertex_sites
        directions = every.shape_directions[self.vertices] if with_shape else torch.empty(0)
        sites = Sites(every.skin_weights[self.vertices], directions)
        return weight * residual, jacobian(body, sites, points, weight[..., None] * self.normals, with_shape)


def normal_equations(
    body: Posed, terms: Sequence[Term], with_shape: bool = False, prior_weight: float = 1.0
) -> tuple[Tensor, Tensor]:
    """J'J and J'r of each frame, for the terms and the pose prior."""
    hessian, gradient = pose_prior(body.pose, prior_weight)
    hessian = hessian + _DAMPING
    if with_shape:
        hessian = torch.nn.functional.pad(hessian, (0, BETAS, 0, BETAS))
        gradient = torch.nn.functional.pad(gradient, (0, BETAS))
    for term in terms:
        residual, rows = term.rows(body, with_shape)
        hessian = hessian.baddbmm(rows.mT, rows)
        gradient = gradient + (residual[:, None] @ rows)[:, 0]
    return hessian, gradient


def settle(body: Posed, terms: Sequence[Term], steps: int) -> Posed:
    """Improve each frame's pose on its own."""
    for _ in range(steps):
        hessian, gradient = normal_equations(body, terms)
        body = body.shaped.posed(body.pose.stepped(-torch.linalg.solve(hessian.double(), gradient.double()).float()))
    return body


def keypoint_covariance(body: Posed, terms: Sequence[Term]) -> Array:
    """[T, K, 3, 3]: how firmly the terms and the prior hold each keypoint."""
    rows = keypoint_jacobian(body).double()
    return (rows @ torch.linalg.inv(normal_equations(body, terms)[0].double())[:, None] @ rows.mT).numpy()


def shape_evidence(body: Posed, terms: Sequence[Term]) -> tuple[Array, Array]:
    """What the frames say of the betas, whatever the pose, as the mean A and b of `A betas = b`."""
    hessian, gradient = (part.double().numpy() for part in normal_equations(body, terms, with_shape=True))
    pose, shape = slice(UNKNOWNS), slice(UNKNOWNS, None)
    gain = np.linalg.solve(hessian[:, pose, pose], hessian[:, pose, shape]).mT
    matrix = (hessian[:, shape, shape] - gain @ hessian[:, pose, shape]).mean(0)
    slope = (gradient[:, shape] - (gain @ gradient[:, pose, None])[..., 0]).mean(0)
    return matrix, matrix @ body.shaped.betas - slope


def likeliest_betas(matrix: Array, vector: Array, prior_weight: float = 1.0) -> Array:
    """Solve `shape_evidence` under the paper's shape prior.

    The mean of the frames counts as one frame, since their errors (clothing, the detector's habits) repeat.
    """
    return np.linalg.solve(matrix + prior_weight * np.eye(BETAS), vector)
