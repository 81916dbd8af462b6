"""The annotation store and its exports."""

from .annotations import Annotations
from .npz import export_npz
from .store import load

__all__ = ["Annotations", "export_npz", "load"]
