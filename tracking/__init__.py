"""Who is where in every frame: association before contact, the forecast-mask-pose loop in it, and smoothing."""

from .looks import Look, choose_names
from .tracks import Tracks, track

__all__ = ["Look", "Tracks", "choose_names", "track"]
