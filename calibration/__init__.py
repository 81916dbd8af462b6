"""Where and when each camera saw."""

from .anipose import read_rig, write_rig
from .given import Calibration, calibrate

__all__ = ["Calibration", "calibrate", "read_rig", "write_rig"]
