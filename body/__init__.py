"""Body models: shaping, posing, solving for a pose, and drawing one into a camera."""

from .default import default_body
from .model import BETAS, JOINTS, BodyModel, Pose, Posed, Shaped
from .raster import Drawing, draw, vertex_normals
from .solver import Planes, Targets, settle
from .start import first_pose

__all__ = [
    "BETAS",
    "JOINTS",
    "BodyModel",
    "Drawing",
    "Planes",
    "Pose",
    "Posed",
    "Shaped",
    "Targets",
    "default_body",
    "draw",
    "first_pose",
    "settle",
    "vertex_normals",
]
