"""Telling people apart by build and dress, which gives one person one name across gaps and takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..base import Array
from ..geometry.skeleton import LIMBS
from .smoothing import bone_lengths

SAME_LIMBS, BY_LIMBS_ALONE = 0.07, 0.035
"""The mean relative difference in the lengths of limbs, past which two people are not one; and with no colours."""
SAME_COLOURS = 0.4
"""Likewise for the Hellinger distance between their colours."""


@dataclass(frozen=True, eq=False)
class Look:
    limbs_m: Array
    colours: Array
    """[PARTS, BINS], the share of each colour on each part of the body; empty from keypoint files."""

    @classmethod
    def of(cls, keypoints: Array, colours: Array) -> Self:
        return cls(bone_lengths(keypoints)[: len(LIMBS)], colours)

    def unlikeness(self, other: Self) -> float:
        """Below 1, the two can be one person."""
        ratios = np.abs(np.log(self.limbs_m / other.limbs_m))
        limbs = np.nanmean(ratios) / SAME_LIMBS if np.isfinite(ratios).any() else np.inf
        if not (self.colours.size and other.colours.size):
            return float(limbs * SAME_LIMBS / BY_LIMBS_ALONE)
        colours = np.sqrt(max(0, 1 - np.sqrt(self.colours * other.colours).sum(1).mean())) / SAME_COLOURS
        return float(np.sqrt((limbs**2 + colours**2) / 2))


def choose_names(looks: Sequence[Look], given: Sequence[str], known: Mapping[str, Look]) -> tuple[str, ...]:
    """Those who look like someone `known` take that name. The rest take the unused `given` names, then numbers."""
    candidates = [name for name in known if not given or name in given]
    costs = np.array([[min(look.unlikeness(known[name]), 9) for name in candidates] for look in looks])
    fresh = [name for name in given if name not in known]
    names: dict[int, str] = {}
    for person, name in sorted(zip(*linear_sum_assignment(costs), strict=True), key=lambda pair: costs[pair]):
        # The user's list is believed over looks: with no fresh name left, a listed subject has changed clothes.
        if costs[person, name] < 1 or (given and len(names) + len(fresh) < len(looks)):
            names[int(person)] = candidates[name]
    numbered = (name for n in count(1) if (name := f"subject{n:02d}") not in known and name not in given)
    return tuple(names.get(n) or (fresh.pop(0) if fresh else next(numbered)) for n in range(len(looks)))
