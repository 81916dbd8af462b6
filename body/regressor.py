"""Points inside a body as weighted sums of its skin."""

import numpy as np

from ..base import Array


def regressor(skin: Array, target: Array, start: Array) -> Array:
    """The weights [V] nearest to `start` that sum to one and give the target [N, 3] from the skins [N, V, 3]."""
    near = np.argsort(np.linalg.norm(skin.mean(0) - target.mean(0), axis=1))[:120]
    offsets = (skin - target[:, None]).swapaxes(1, 2).reshape(-1, skin.shape[1]) / np.sqrt(len(skin))
    rows = np.vstack([offsets[:, near], np.full(len(near), 100.0), 2e-3 * np.eye(len(near))])
    wanted = np.concatenate([-offsets @ start, [100 * (1 - start.sum())], np.zeros(len(near))])
    weights = start.copy()
    weights[near] += np.linalg.lstsq(rows, wanted)[0]
    return weights / weights.sum()
