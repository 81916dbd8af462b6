"""What every stage shares: the error for bad input, safe file writes, progress and array types."""

from .arrays import Array
from .errors import InputError, explained
from .files import atomic, models_folder, read_arrays, write_arrays
from .progress import Progress, silent

__all__ = [
    "Array",
    "InputError",
    "Progress",
    "atomic",
    "explained",
    "models_folder",
    "read_arrays",
    "silent",
    "write_arrays",
]
