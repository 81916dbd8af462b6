"""Bodies from tracks: each subject's shape, the fit with its collision term, and contact."""

from .bodies import Bodies
from .contact import Contacts, Event, find_contacts
from .shape import fit_shape
from .window import FitSettings, fit

__all__ = ["Bodies", "Contacts", "Event", "FitSettings", "find_contacts", "fit", "fit_shape"]
