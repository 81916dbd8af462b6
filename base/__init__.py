"""What every stage shares: the error for bad input, safe file writes, progress and array types."""

from .arrays import Array
from .errors import InputError
from .files import atomic, models_folder, read_arrays, write_arrays
from .progress import Progress, silent

__all__ = ["Array", "InputError", "Progress", "atomic", "models_folder", "read_arrays", "silent", "write_arrays"]
