"""Where and when each camera saw."""

from .anipose import read_rig, write_rig
from .given import given_rig
from .shots import find_shots
from .stage import Calibration, calibrate, what_is_given

__all__ = ["Calibration", "calibrate", "find_shots", "given_rig", "read_rig", "what_is_given", "write_rig"]
