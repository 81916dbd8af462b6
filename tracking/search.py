"""Look for a lost limb by its colours, in all the places that it can reach. No network is needed."""

from collections.abc import Sequence

import numpy as np

from ..base import Array
from ..body import JOINTS, BodyModel
from ..body.model import LINEAGE
from ..geometry import length, unit
from ..geometry.skeleton import LIMB_OF, indices
from .agreement import OUTLIERS, Agreement
from .colours import PARTS, part_of
from .view import Render

LIMBS = [
    [f"{side}_{name}" for name in names]
    for names in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
    for side in ("left", "right")
]
"""In the order of `LIMB_OF`."""
ALIEN, MORE_THAN_BODY = 0.3, 1.6
"""A limb is lost when this share of it does not look like it, and that is this many times the whole body's share."""
DIRECTIONS, KEPT = 300, 24
THICKNESS_M = 0.04
STAYING_PER_M = 1.0
"""What moving a joint costs, against the log-odds of one point in one view."""
_UP = 1 - (2 * np.arange(DIRECTIONS) + 1) / DIRECTIONS
_ROUND = np.sqrt(1 - _UP**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(DIRECTIONS))
_SPHERE = np.column_stack([_ROUND.real, _ROUND.imag, _UP])


def lost_limb(agreement: Agreement, person: int) -> int | None:
    seen, alien = agreement.seen[person], agreement.alien[person]
    ends = LINEAGE[:, [JOINTS.index(bend) for _, bend, _ in LIMBS]].numpy()
    shares = alien @ ends / (seen @ ends + 1e-3)
    return (
        int(shares.argmax()) if shares.max() > max(ALIEN, MORE_THAN_BODY * alien.sum() / (seen.sum() + 1e-3)) else None
    )


def without_limb(vertices: Array, model: BodyModel, person: int, limb: int) -> Array:
    vertices = vertices.copy()
    vertices[person, LINEAGE[:, JOINTS.index(LIMBS[limb][0])].numpy()[model.owners] > 0] = np.nan
    return vertices


def search_limb(renders: Sequence[Render], person: int, limb: int) -> Array:
    """The person's keypoints [K, 3] with the limb where it best fills what `renders`, drawn without it, leave over."""
    keypoints, names = renders[0].crowd.keypoints[person].copy(), LIMBS[limb]
    root, bend, end = keypoints[indices(*names)]

    def worth(start: Array, stop: Array, samples: Sequence[tuple[float, str]], was: Array) -> Array:
        gains = (
            _gain(each, start + along * (stop - start), person * PARTS + part_of(joint))
            for each in renders
            for along, joint in samples
        )
        return sum(gains) - STAYING_PER_M * length(stop - was)

    bends = np.vstack([bend, root + length(bend - root) * _SPHERE])
    upper = worth(root, bends, [(0.7, names[0]), (1, names[0])], bend)
    kept = np.append(0, np.argsort(-upper)[:KEPT])
    ends = bends[kept, None] + length(end - bend) * _SPHERE
    both = upper[kept, None] + worth(bends[kept, None], ends, [(0.3, names[1]), (0.7, names[1]), (1.1, names[2])], end)
    both[unit(bends[kept] - root) @ _SPHERE.T < -0.85] = -np.inf
    first, second = np.unravel_index(both.argmax(), both.shape)
    keypoints[limb == LIMB_OF] = np.nan
    keypoints[indices(*names[1:])] = bends[kept[first]], ends[first, second]
    return keypoints


def _gain(render: Render, points: Array, label: int) -> Array:
    """How much likelier the picture is at points [..., 3] if they are of this part; 0 where they would be hidden."""
    view, colours = render.view, render.crowd.colours
    pixels = view.window.project(points)
    x, y = np.moveaxis(np.nan_to_num(pixels).round().clip(0, np.array(view.window.lens.size) - 1).astype(int), -1, 0)
    bins, drawn = view.bins[y, x], render.labels[y, x]
    own, other = colours[label, bins], np.where(drawn < 0, view.room[y, x], colours[drawn, bins])
    shown = view.window.lens.contains(pixels) & (
        length(points - view.window.centre) - THICKNESS_M < render.drawing.depth[y, x]
    )
    return shown * np.log((own + OUTLIERS * other) / (other + OUTLIERS * own))
