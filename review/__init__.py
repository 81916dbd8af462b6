"""Results as pictures."""

from .heatmap import write_heat_map
from .preview import write_preview
from .rigplot import write_rig_plot

__all__ = ["write_heat_map", "write_preview", "write_rig_plot"]
