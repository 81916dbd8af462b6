"""What a generated person looks like: skin, a face, hair, and patterned clothes that may hang loose."""

from dataclasses import dataclass

import numpy as np

from ..base import Array
from ..body import JOINTS, Shaped
from ..geometry import length
from ..geometry.skeleton import indices

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Outfit:
    shirt: Colour
    trousers: Colour
    skin: Colour = (205, 155, 125)
    hair: Colour = (50, 35, 25)


def dress(shaped: Shaped, outfit: Outfit) -> tuple[Array, Array]:
    """The colour [V, 3] of each vertex, and whether cloth covers it [V]."""
    rest, joints = shaped.vertices.numpy(), dict(zip(JOINTS, shaped.joints.numpy(), strict=True))
    nose, left_eye, right_eye = shaped.keypoints.numpy()[indices("nose", "eye")]
    across, height, depth = np.abs(rest[:, 0]), rest[:, 1], rest[:, 2]
    head = np.isin(shaped.model.owners, [JOINTS.index("neck"), JOINTS.index("head")])
    shirt = ~head & (height > joints["pelvis"][1] + 0.04) & (across < joints["left_elbow"][0] - 0.06)
    trousers = ~shirt & (height < joints["pelvis"][1] + 0.05) & (height > joints["left_ankle"][1] + 0.04)

    colours = np.tile(np.array(outfit.skin, float), (len(rest), 1))
    colours[shirt], colours[trousers] = outfit.shirt, outfit.trousers
    colours[height <= joints["left_ankle"][1] + 0.04] = 45
    colours[
        head
        & (height > left_eye[1] + 0.05 - 0.9 * np.maximum(0, left_eye[2] - 0.05 - depth))
        & (height > nose[1] - 0.05)
    ] = outfit.hair
    for eye in (left_eye, right_eye):
        colours[length((rest - eye - [0, 0.022, 0]) / [0.024, 0.006, 0.03]) < 1] = outfit.hair
        colours[length((rest - eye) / [0.015, 0.007, 0.02]) < 1] = 35
    colours[length((rest - nose + [0, 0.035, 0.015]) / [0.025, 0.008, 0.025]) < 1] *= (0.8, 0.5, 0.55)
    return colours, shirt | trousers


def weave(rest: Array) -> Array:
    """A check, as a factor on the colour of cloth, at points [..., 3] of the body at rest."""
    return 0.9 + 0.06 * np.sign(np.sin(90 * rest[..., 1])) + 0.04 * np.sign(np.sin(70 * (rest[..., 0] + rest[..., 2])))


def folds(rest: Array, time_s: float) -> Array:
    """[V], from 0 to 2: how far loose cloth stands off each vertex, in waves that travel over the body."""
    return 1 + 0.6 * np.sin(rest @ [17, 23, 11] + 3 * time_s) + 0.4 * np.sin(rest @ [-31, 9, 27] - 5 * time_s)
