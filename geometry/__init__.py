"""Cameras, rigid transforms, robust triangulation and the skeleton. Arrays in and out; no files."""

from .lens import Lens
from .rig import Camera, Clock, Mount, Rig
from .transforms import frame_from, length, look_at, procrustes, rigid, transform, turn_deg, unit
from .triangulation import Triangulation, ray_distance, triangulate

__all__ = [
    "Camera",
    "Clock",
    "Lens",
    "Mount",
    "Rig",
    "Triangulation",
    "frame_from",
    "length",
    "look_at",
    "procrustes",
    "ray_distance",
    "rigid",
    "transform",
    "triangulate",
    "turn_deg",
    "unit",
]
