"""Least squares over a run of frames, where each frame is tied only to its near neighbours."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solveh_banded

from ..base import Array

ACCELERATION = (1.0, -2.0, 1.0)
VELOCITY = (-1.0, 1.0)


class Chain:
    """The normal equations of T frames with D unknowns each. Solving takes time linear in T."""

    def __init__(self, hessian: Array, gradient: Array) -> None:
        """Start from the terms that stay within a frame: J'J [T, D, D] and J'r [T, D]."""
        self.gradient = gradient.astype(float)
        self.blocks = np.zeros((len(ACCELERATION), *hessian.shape))
        """`blocks[k, t]` ties frame t to frame t + k."""
        self.blocks[0] = hessian

    def add_difference(
        self, stencil: tuple[float, ...], values: Array, jacobian: Array | None, sigma: Array | float
    ) -> None:
        """Penalise a finite difference in time of values [T, N], whose Jacobian is [T, N, D], or None if they are
        the unknowns themselves.

        `sigma` broadcasts against the differences, [T - len(stencil) + 1, N].
        """
        count = len(values) - len(stencil) + 1
        if count < 1:
            return
        weight = np.broadcast_to(1 / np.square(sigma), (count, values.shape[1]))
        residual = sum(tap * values[i : i + count] for i, tap in enumerate(stencil))
        for i, tap in enumerate(stencil):
            if jacobian is None:
                self.gradient[i : i + count] += tap * weight * residual
                for j in range(i, len(stencil)):
                    np.einsum("tdd->td", self.blocks[j - i, i : i + count])[:] += stencil[j] * tap * weight
                continue
            weighted = (tap * weight[..., None].astype(jacobian.dtype) * jacobian[i : i + count]).swapaxes(1, 2)
            self.gradient[i : i + count] += np.einsum("tdn,tn->td", weighted, residual)
            for j in range(i, len(stencil)):
                self.blocks[j - i, i : i + count] += stencil[j] * (weighted @ jacobian[j : j + count])

    def solve(self) -> Array:
        """The Gauss-Newton step, [T, D]."""
        frames, size = self.gradient.shape
        rows = np.concatenate([*self.blocks, np.zeros_like(self.blocks[0])], -1)
        band = np.stack([rows[:, i, i : i + len(self.blocks) * size] for i in range(size)], 1)
        band = band.reshape(frames * size, -1).T[: frames * size]
        return -solveh_banded(band, self.gradient.ravel(), lower=True, overwrite_ab=True).reshape(frames, size)


def windows(frames: int, size: int, margin: int) -> Iterator[tuple[slice, slice]]:
    """Cover a long take in bounded memory: yield the frames to solve together, and those among them to keep."""
    for start in range(0, frames, size):
        stop = min(frames, start + size)
        yield slice(max(0, start - margin), min(frames, stop + margin)), slice(start, stop)


def runs(flags: Array) -> list[slice]:
    """Each unbroken stretch of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
