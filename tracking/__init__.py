"""Who is where in every frame: association before contact, the forecast-mask-pose loop in it, and smoothing."""

from .tracks import Tracks, track

__all__ = ["Tracks", "track"]
