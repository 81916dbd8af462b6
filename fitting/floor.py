"""The floor: where it is in the calibration's world, and the term that keeps bodies above it."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from ..base import Array
from ..body import Planes, Posed, Shaped
from ..body.collision import NEAR_M, Firmness, walls
from ..geometry import Rig, frame_from, unit
from ..geometry.stage import up_direction
from ..tracking import Tracks
from .evidence import starting_body

FRAMES = 40
SAME_FLOOR_M, MAT_M = 0.012, 0.15
TILT_RAD, SOLE_M = 0.05, 0.03
"""How far the cameras' idea of up is from the truth, and a body's lowest point from the floor."""
FIRMNESS = Firmness(0.005, share=1)


def height(floor: Array, points: Array) -> Array:
    return points @ floor[:3] + floor[3]


def find_floor(tracks: Tracks, shapes: Sequence[Shaped], rig: Rig) -> Array:
    """As `Bodies.floor`: z = 0 or a mat on it, or else any plane that the lowest points of the people keep to."""
    up = up_direction(rig.fixed.at(tracks.time_s[0]))
    z_is_up = up[2] > np.cos(0.5)
    up = np.eye(3)[2] if z_is_up else up
    lowest = []
    for person, shaped in enumerate(shapes):
        present = np.flatnonzero(tracks.present[:, person])
        skins = starting_body(shaped, tracks, person, present[:: len(present) // FRAMES + 1]).vertices.numpy()
        lowest.append(skins[np.arange(len(skins)), (skins @ up).argmin(1)])
    points = np.concatenate(lowest)
    level = float(np.quantile(points @ up, 0.35))
    if z_is_up and abs(level) < MAT_M:
        return np.array([0.0, 0, 1, 0 if abs(level) < SAME_FLOOR_M else -level])

    across, centre = frame_from(up, np.eye(3)[np.abs(up).argmin()])[:, 1:], points.mean(0)

    def plane(unknowns: Array) -> Array:
        normal = unit(up + across @ unknowns[:2])
        return np.append(normal, unknowns[2] - normal @ centre)

    def misfit(unknowns: Array) -> Array:
        return np.append(height(plane(unknowns), points) / SOLE_M, unknowns[:2] / TILT_RAD)

    return plane(least_squares(misfit, [0, 0, centre @ up - level], loss="cauchy").x)


def floor_term(floor: Array, body: Posed) -> Planes:
    skin = body.vertices.numpy()
    distance = height(floor.astype(np.float32), skin)
    distance[distance > NEAR_M] = np.inf
    return walls(body.shaped.model, skin, distance, np.broadcast_to(floor[:3], skin.shape), FIRMNESS)
