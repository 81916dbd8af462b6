"""Results as pictures."""

from .preview import write_preview

__all__ = ["write_preview"]
