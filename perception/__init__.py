"""The networks, on single pictures: people's boxes, masks and 2D poses."""

from dataclasses import dataclass, field

from .detector import PersonDetector
from .pose import Mask, PoseNetwork
from .segmenter import Segmenter
from .weights import ALL_WEIGHTS

__all__ = ["ALL_WEIGHTS", "Mask", "Networks", "PersonDetector", "PoseNetwork", "Segmenter"]


@dataclass(frozen=True)
class Networks:
    """The three that tracking needs. `Networks()` loads the defaults, fetching them if need be."""

    detector: PersonDetector = field(default_factory=PersonDetector)
    segmenter: Segmenter = field(default_factory=Segmenter)
    pose: PoseNetwork = field(default_factory=PoseNetwork)
