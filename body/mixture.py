"""A pose prior learnt from data, as SMPLify has it: a mixture of Gaussians over the joints' rotation vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import roma
import torch
from torch import Tensor

from ..base import Array
from .model import BETAS, UNKNOWNS, Posed, tensor
from .prior import with_slopes

TRUST = 0.5
"""Wrestlers are rare in the data behind such priors, so one standard deviation counts as this much."""


@dataclass(frozen=True, eq=False)
class PoseMixture:
    """A solver's term. Each frame is held by its likeliest Gaussian alone."""

    means: Tensor
    """[G, D]"""
    whitening: Tensor
    """[G, D, D]"""
    log_heights: Tensor
    """[G]"""

    @classmethod
    def of(cls, means: Array, covariances: Array, weights: Array) -> Self:
        log_heights = np.log(weights) - np.linalg.slogdet(covariances)[1] / 2
        return cls(tensor(means), tensor(np.linalg.inv(np.linalg.cholesky(covariances))), tensor(log_heights))

    def rows(self, body: Posed, with_shape: bool) -> tuple[Tensor, Tensor]:
        angles, slopes = with_slopes(roma.rotmat_to_rotvec, body.pose)
        residuals = torch.einsum("gij,tgj->tgi", self.whitening, angles.flatten(1)[:, None] - self.means)
        best = (self.log_heights - residuals.square().sum(-1) / 2).argmax(1)
        rows = torch.einsum("tdja,tjab->tdjb", self.whitening[best].unflatten(2, (-1, 3)), slopes).flatten(2)
        rows = torch.nn.functional.pad(rows, (3, UNKNOWNS - 3 - rows.shape[2] + BETAS * with_shape))
        return TRUST * residuals[torch.arange(len(best)), best], TRUST * rows
