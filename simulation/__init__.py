"""Generated sessions with known truth, for the demo and the tests."""

from .film import ROUGH, Shoot, film, ring
from .scenes import OUTFITS, SCENES, Scene
from .truth import Errors, Truth, measure

__all__ = ["OUTFITS", "ROUGH", "SCENES", "Errors", "Scene", "Shoot", "Truth", "film", "measure", "ring"]
