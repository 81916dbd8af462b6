"""Generated sessions with known truth, for the demo and the tests."""

from .film import Shoot, film, ring
from .scenes import film_hug, hug
from .truth import Errors, Truth, measure

__all__ = ["Errors", "Shoot", "Truth", "film", "film_hug", "hug", "measure", "ring"]
