"""The networks, on single pictures: people's boxes, masks and 2D poses."""

from .crops import Mask, PoseNetwork, Target, find_poses
from .networks import Choices, Networks
from .segmenter import Segmenter

__all__ = ["Choices", "Mask", "Networks", "PoseNetwork", "Segmenter", "Target", "find_poses"]
