"""Results as pictures."""

from .heatmap import write_heat_map
from .preview import write_preview

__all__ = ["write_heat_map", "write_preview"]
