"""Bodies from tracks: each subject's shape, the fit with its collision term, and contact."""

from .bodies import Bodies, fit
from .shape import fit_shape

__all__ = ["Bodies", "fit", "fit_shape"]
