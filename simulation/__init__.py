"""Generated sessions with known truth, for the demo and the tests."""

from .film import Shoot, film, ring
from .scenes import OUTFITS, SCENES, Scene
from .truth import Errors, Truth, measure

__all__ = ["OUTFITS", "SCENES", "Errors", "Scene", "Shoot", "Truth", "film", "measure", "ring"]
